"""Synthetic models whose true quality is known. Each scenario is a monitor, and each of its models a replicate."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import polars as pl

FIRST_DAY = dt.date(2025, 1, 1)
REFERENCE_DAYS, FAULT_DAY = 28, 58
CLASS_SHARES = np.array([0.5, 0.3, 0.15, 0.05])


@dataclass(frozen=True)
class Scenario:
    rows: Callable[[int], float] = lambda day: 2_000
    days: int = REFERENCE_DAYS + 365
    models: int = 20
    auc: float = 0.78
    prevalence: float = 0.1
    wobble: float = 0.0
    """The standard deviation of the true AUC between days."""
    swing: float = 0.0
    """The standard deviation of the log-odds of a positive between days, which the scores do not know of."""
    memory: float = 0.0
    """The correlation of both from one day to the next."""
    irregular: float = 0.0
    """The standard deviation of the logarithm of a day's rows."""
    segments: int = 0
    grain: str = "day"
    task: str = "binary"
    weight: str | None = None
    """The config key for uneven weights, if there are any."""
    features: int = 0
    challengers: bool = False
    """Whether the models score the same cases as a champion that never breaks."""
    developed: bool = False
    """Whether the reference is a development sample."""
    fault_day: int = FAULT_DAY
    drop: float = 0.0
    """The true AUC lost from the fault day on."""
    shift: float = 0.0
    """What is added to every score's logit from then on."""
    kept: float = 1.0
    """The share of rows that is left from then on."""
    odds: float = 1.0
    """What the odds of a positive are multiplied by from then on."""
    drifting: int = 0
    """How many features move by half a standard deviation from then on."""
    labelled: float = 1.0
    """The share of rows that get a label from then on."""


BASIC = {
    "steady": Scenario(),
    "small": Scenario(lambda day: 200),
    "weekends": Scenario(lambda day: 300 if day % 7 > 4 else 3_000),
    "wobbly": Scenario(lambda day: 4_000, wobble=0.02),
    "fading": Scenario(lambda day: 3_000 * 0.994**day),
}
HARDER = {
    "rare_positives": Scenario(prevalence=0.002, auc=0.93),
    "correlated_days": Scenario(wobble=0.02, swing=0.15, memory=0.7),
    "closed_weekends": Scenario(lambda day: 0 if day % 7 > 4 else 1_000, irregular=0.1),
    "many_segments": Scenario(lambda day: 4_000, segments=30, models=10, irregular=0.05),
    "monthly_batch": Scenario(lambda day: 20_000 * ((FIRST_DAY + dt.timedelta(day)).day == 1), wobble=0.005),
    "erratic_volume": Scenario(lambda day: 500, irregular=0.4),
    "trickle": Scenario(lambda day: 3, irregular=1.0, prevalence=0.3),
    "by_week": Scenario(lambda day: 500, grain="week", wobble=0.02),
    "by_month": Scenario(lambda day: 500, grain="month", wobble=0.01, memory=0.9),
}
_VARYING = Scenario(lambda day: 500, wobble=0.015, memory=0.3, irregular=0.1)
BEYOND_BINARY = {
    "multiclass": replace(_VARYING, task="multiclass"),
    "regression": replace(_VARYING, task="regression"),
    "survival": replace(_VARYING, task="survival"),
    "frequency_weights": replace(_VARYING, weight="weight"),
    "sample_weights": replace(_VARYING, weight="sample_weight"),
    "development_sample": replace(_VARYING, developed=True),
    "equal_challengers": replace(_VARYING, challengers=True),
    "fifty_features": replace(_VARYING, features=50, models=5),
}
HEALTHY = BASIC | HARDER | BEYOND_BINARY
_BRIEF = Scenario(days=FAULT_DAY + 60, models=40)
_SMALL = replace(_BRIEF, rows=lambda day: 500, models=20)
# Each with the metric that should report it, and the days within which nine replicates in ten should.
FAULTS = {
    "auc_down_0.10": (replace(_BRIEF, drop=0.10), "auc", 2),
    "auc_down_0.03": (replace(_BRIEF, drop=0.03), "auc", 14),
    "auc_down_0.02": (replace(_BRIEF, drop=0.02), "auc", 45),
    "scores_shifted": (replace(_BRIEF, shift=0.6, models=20), "psi", 1),
    "volume_halved": (replace(_BRIEF, kept=0.5, models=20), "n_predictions", 1),
    "labels_halved": (replace(_BRIEF, labelled=0.5, models=20), "n_labelled", 1),
    "auc_up_to_0.95": (replace(_BRIEF, drop=-0.17, models=20), "auc", 3),
    "positives_up_by_half": (replace(_BRIEF, odds=1.5, models=20), "positive_rate", 7),
    "shift_by_flagged_share": (replace(_BRIEF, shift=0.6, models=20), "flagged_share", 7),
    "drop_by_recall": (replace(_BRIEF, drop=0.10, models=20), "recall", 21),
    "multiclass_down_0.05": (replace(_SMALL, task="multiclass", drop=0.05), "auc", 7),
    "drop_by_accuracy": (replace(_SMALL, task="multiclass", drop=0.05), "accuracy", 14),
    "regression_down_0.05": (replace(_SMALL, task="regression", drop=0.05), "c_index", 7),
    "drop_by_mae": (replace(_SMALL, task="regression", drop=0.05), "mae", 14),
    "regression_biased": (replace(_SMALL, task="regression", shift=0.3), "bias", 7),
    "survival_down_0.05": (replace(_SMALL, task="survival", drop=0.05), "c_index", 7),
    "below_development_0.03": (replace(_BRIEF, developed=True, drop=0.03, models=20), "auc", 14),
    "challenger_up_0.02": (replace(_BRIEF, challengers=True, drop=-0.02, models=20), "auc_difference", 14),
    "five_features_of_fifty": (replace(_SMALL, features=50, drifting=5, models=10), "feature_psi", 7),
}


def table(scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    """The rows of all of a scenario's models."""
    cases = rng.integers(2**32) if scenario.challengers else None
    models = {f"m{at}": scenario for at in range(scenario.models)}
    models |= {"champion": replace(scenario, drop=0)} if scenario.challengers else {}
    return pl.concat(simulate(each, rng, cases).with_columns(model=pl.lit(name)) for name, each in models.items())


def development_sample(scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    sample = replace(scenario, rows=lambda day: 20_000, days=1, fault_day=1, wobble=0, irregular=0)
    return table(sample, rng).drop("day")


def monitor(scenario: Scenario) -> str:
    """The keys of a monitor of rows.parquet and, if need be, development.parquet."""
    score = "{ " + ", ".join(f'{at} = "p{at}"' for at in range(len(CLASS_SHARES))) + " }"
    keys = [
        (True, f'task = "{scenario.task}"\ngrains = ["{scenario.grain}"]'),
        (scenario.segments, 'segments = ["region"]'),
        (scenario.features, f"features = {[f'f{at}' for at in range(scenario.features)]}"),
        (scenario.challengers, 'champion = "champion"\npredictions.id = "id"'),
        (scenario.developed, 'reference.source = "development.parquet"'),
        (True, 'predictions.source = "rows.parquet"\npredictions.time = "day"\npredictions.model = "model"'),
        (True, "predictions.score = " + (score if scenario.task == "multiclass" else '"score"')),
        (scenario.weight, f'predictions.{scenario.weight} = "weight"'),
        (True, 'outcomes.label = "label"\noutcomes.delay = "0 days"'),
        (scenario.task == "survival", 'outcomes.duration = "duration"'),
    ]
    return "\n".join(line for applies, line in keys if applies)


def simulate(scenario: Scenario, rng: np.random.Generator, cases: int | None = None) -> pl.DataFrame:
    """One model's rows. Models with the same seed for their `cases` share labels, and most of their errors."""
    world = rng if cases is None else np.random.default_rng(cases)
    broken = np.arange(scenario.days) >= scenario.fault_day
    rows = np.array([scenario.rows(day) for day in range(scenario.days)]) * np.where(broken, scenario.kept, 1)
    rows = np.rint(rows * world.lognormal(0, scenario.irregular, len(rows))).astype(int)
    day = np.repeat(np.arange(scenario.days), rows)
    quality = scenario.auc + scenario.wobble * _noise(scenario, rng) - scenario.drop * broken
    if scenario.task == "binary":
        columns = _binary(scenario, quality, day, rng, world)
    else:
        columns = (_multiclass if scenario.task == "multiclass" else _continuous)(scenario, quality, day, rng)
    columns["region"] = rng.integers(0, max(scenario.segments, 1), len(day), dtype=np.int16)
    if scenario.challengers:
        columns["id"] = np.arange(len(day))
    if scenario.weight:
        columns["weight"] = np.ceil(rng.lognormal(1, 1.2, len(day))).astype(int)
    for at in range(scenario.features):
        centre = 0.05 * _noise(scenario, rng) + 0.5 * broken * (at < scenario.drifting)
        columns[f"f{at}"] = rng.normal(centre[day]).astype(np.float32)
    found = pl.DataFrame({"day": np.datetime64(FIRST_DAY) + day.astype("timedelta64[D]"), **columns})
    known = ~broken[day] | (rng.random(len(day)) < scenario.labelled)
    return found.with_columns(pl.when(pl.Series(known)).then("label"))


def _binary(
    scenario: Scenario, auc: np.ndarray, day: np.ndarray, rng: np.random.Generator, world: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each class is normal, and the scores are calibrated while nothing wobbles or breaks."""
    broken, log_odds = day >= scenario.fault_day, np.log(scenario.prevalence / (1 - scenario.prevalence))
    luck = world.logistic(size=len(day))
    label = luck < log_odds + scenario.swing * _noise(scenario, world)[day] + np.log(scenario.odds) * broken
    error = world.normal(size=len(day))
    if world is not rng:
        error = np.sqrt(0.85) * error + np.sqrt(0.15) * rng.normal(size=len(day))
    evidence, gap = error + label * np.array([_gap(each) for each in auc])[day], _gap(scenario.auc)
    logit = log_odds + gap * (evidence - gap / 2) + scenario.shift * broken
    return {"score": 1 / (1 + np.exp(-logit)), "label": label}


def _multiclass(
    scenario: Scenario, auc: np.ndarray, day: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    label = rng.choice(len(CLASS_SHARES), len(day), p=CLASS_SHARES)
    evidence = rng.normal(np.eye(len(CLASS_SHARES))[label] * np.array([_gap(each) for each in auc])[day, None])
    odds = CLASS_SHARES * np.exp(_gap(scenario.auc) * evidence)
    return {"label": label, **{f"p{at}": column for at, column in enumerate(odds.T / odds.sum(axis=1))}}


def _continuous(
    scenario: Scenario, c_index: np.ndarray, day: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Score and truth have about the correlation that gives the concordance. Errors are heavy-tailed."""
    score, correlation = rng.normal(size=len(day)), np.sin(np.pi * (c_index - 0.5))[day]
    truth = correlation * score + np.sqrt(1 - correlation**2) * rng.standard_t(4, len(day)) / np.sqrt(2)
    if scenario.task == "regression":
        estimate = np.sin(np.pi * (scenario.auc - 0.5)) * score + scenario.shift * (day >= scenario.fault_day)
        return {"score": estimate, "label": truth}
    lifetime, follow_up = np.exp(-truth), rng.exponential(1.5, len(day))
    return {"score": score, "label": lifetime <= follow_up, "duration": np.minimum(lifetime, follow_up)}


def _gap(auc: float) -> float:
    """The distance between two unit normals that gives this AUC."""
    return np.sqrt(2) * NormalDist().inv_cdf(auc)


def _noise(scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(size=scenario.days)
    for day in range(1, scenario.days):
        noise[day] = scenario.memory * noise[day - 1] + np.sqrt(1 - scenario.memory**2) * noise[day]
    return noise
