"""Synthetic models whose true quality is known. Each scenario is a monitor, and each of its models a replicate."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import polars as pl

FIRST_DAY = dt.date(2025, 1, 1)
REFERENCE_DAYS, FAULT_DAY = 28, 58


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
    fault_day: int = FAULT_DAY
    drop: float = 0.0
    """The true AUC lost from the fault day on."""
    shift: float = 0.0
    """What is added to every score's logit from then on."""
    kept: float = 1.0
    """The share of rows that is left from then on."""
    odds: float = 1.0
    """What the odds of a positive are multiplied by from then on."""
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
HEALTHY = BASIC | HARDER
_BRIEF = Scenario(days=FAULT_DAY + 60, models=40)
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
    "flagged_share_tripled": (replace(_BRIEF, shift=0.6, models=20), "flagged_share", 7),
    "recall_halved": (replace(_BRIEF, drop=0.10, models=20), "recall", 21),
}


def simulate(scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    """One model's rows. Each class is normal, and the scores are calibrated while nothing wobbles or breaks."""
    broken = np.arange(scenario.days) >= scenario.fault_day
    rows = np.array([scenario.rows(day) for day in range(scenario.days)]) * np.where(broken, scenario.kept, 1)
    day = np.repeat(
        np.arange(scenario.days), np.rint(rows * rng.lognormal(0, scenario.irregular, len(rows))).astype(int)
    )
    true_auc = scenario.auc + scenario.wobble * _noise(scenario, rng) - scenario.drop * broken
    log_odds = np.log(scenario.prevalence / (1 - scenario.prevalence))
    luck = rng.logistic(size=len(day))
    true_log_odds = log_odds + scenario.swing * _noise(scenario, rng) + np.log(scenario.odds) * broken
    label = luck < true_log_odds[day]
    evidence = rng.normal(label * np.array([_gap(auc) for auc in true_auc])[day])
    gap = _gap(scenario.auc)
    logit = log_odds + gap * (evidence - gap / 2) + scenario.shift * broken[day]
    columns = {"day": np.datetime64(FIRST_DAY) + day, "score": 1 / (1 + np.exp(-logit)), "label": label}
    found = pl.DataFrame(columns | {"region": rng.integers(0, max(scenario.segments, 1), len(day), dtype=np.int16)})
    known = ~broken[day] | (rng.random(len(day)) < scenario.labelled)
    return found.with_columns(pl.when(pl.Series(known)).then("label"))


def _gap(auc: float) -> float:
    """The distance between two unit normals that gives this AUC."""
    return np.sqrt(2) * NormalDist().inv_cdf(auc)


def _noise(scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(size=scenario.days)
    for day in range(1, scenario.days):
        noise[day] = scenario.memory * noise[day - 1] + np.sqrt(1 - scenario.memory**2) * noise[day]
    return noise
