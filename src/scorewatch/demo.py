"""A synthetic churn project in which one of two models breaks."""

import datetime as dt
import shutil
from pathlib import Path

import numpy as np
import polars as pl

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.paths import exists

DAYS, CUSTOMERS_A_DAY, BROKEN_DAYS = 120, 3_000, 25
REGIONS = ["north", "south", "east", "west"]
MARKER = ".scorewatch-demo"
CONFIG = """\
# Two churn models score the same customers. One of them breaks near the end.

[monitors.churn]
grains = ["day", "week"]
segments = ["region"]
thresholds = [0.3, { top = 0.1 }]

[monitors.churn.predictions]
source = "predictions/*.parquet"
id = "case_id"
time = "scored_at"
score = "p_churn"
model = "model"

[monitors.churn.outcomes]
source = "outcomes/*.parquet"
id = "case_id"
label = "churned"
time = "observed_at"
horizon = "3 days"

[[monitors.churn.limits]]
metric = "somers_d"
below = 0.25
severity = "critical"
"""


def write_project(folder: Path, today: dt.date) -> dt.date:
    """Write the config and the tables, which end yesterday. Returns the day on which the model `v2` breaks."""
    _clear(folder)
    (folder / "scorewatch.toml").write_text(CONFIG)
    rng, first = np.random.default_rng(7), today - dt.timedelta(days=DAYS)
    day = np.repeat(np.arange(DAYS), CUSTOMERS_A_DAY)
    size, region = len(day), rng.choice(REGIONS, len(day))
    usage, billing = rng.normal(size=(2, size))
    # A billing feed goes wrong in two regions: its values look as before but belong to other customers.
    broken = (day >= DAYS - BROKEN_DAYS) & np.isin(region, ["south", "west"])
    seen_billing = np.where(broken, rng.permutation(billing), billing)
    scored_at = np.datetime64(first, "us") + (day * 86_400 + rng.integers(0, 86_400, size)).astype("timedelta64[s]")
    cases = pl.DataFrame({"case_id": np.arange(size), "scored_at": scored_at, "region": region})
    scores = {"v1": _probability(0.88 * usage - 1.76), "v2": _probability(usage + 0.9 * seen_billing - 2)}
    predictions = pl.concat(cases.with_columns(model=pl.lit(model), p_churn=score) for model, score in scores.items())
    outcomes = cases.select(
        "case_id",
        churned=rng.random(size) < _probability(usage + 0.9 * billing - 2),
        observed_at=pl.col("scored_at") + dt.timedelta(days=2),
    )
    for table, rows, time in (("predictions", predictions, "scored_at"), ("outcomes", outcomes, "observed_at")):
        (folder / table).mkdir()
        for (month,), part in rows.filter(pl.col(time) < today).group_by(pl.col(time).dt.strftime("%Y-%m")):
            part.write_parquet(folder / table / f"{month}.parquet")
    return today - dt.timedelta(days=BROKEN_DAYS)


def _probability(logit: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-logit)))


def _clear(folder: Path) -> None:
    """Only an earlier demo that still has its own config is ever replaced."""
    config, marker = folder / "scorewatch.toml", folder / MARKER
    try:
        is_demo = marker.is_file() and config.is_file() and config.read_bytes() == marker.read_bytes()
        if exists(folder) and any(folder.iterdir()) and not is_demo:
            raise ConfigError(f"{folder} holds files that are not an unchanged demo. Name a new or empty folder.")
        for made in ("predictions", "outcomes", "history"):
            shutil.rmtree(folder / made, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_text(CONFIG)
    except OSError as error:
        raise ConfigError(f"Cannot write the demo to {folder}: {error.strerror}. Name another folder.") from error
