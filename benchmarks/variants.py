"""One project for each feature that costs time: python -m benchmarks.variants NAME ROWS DIR"""

import datetime as dt
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from tests.project import Project, at, day, monitor

MODELS, DAYS = 3, 40
NONE: Mapping = {}
Change = Callable[[pl.DataFrame], pl.DataFrame]


def unchanged(rows: pl.DataFrame) -> pl.DataFrame:
    return rows


class Variant(NamedTuple):
    settings: Mapping = NONE
    predictions: Mapping = NONE
    outcomes: Mapping = NONE
    timezone: str = "UTC"
    change: Change = unchanged
    """Made to both tables."""
    file: pl.Expr = col("ts").dt.date()
    outcome_file: pl.Expr | None = None


VARIANTS = {
    "plain": Variant(),
    "a segment": Variant({"segments": ["region"]}),
    "weeks and months": Variant({"grains": ["day", "week", "month"]}),
    "a time zone": Variant(predictions={"timezone": "UTC"}, timezone="America/New_York"),
    "composite text ids": Variant(
        predictions={"id": ["id", "region"]},
        outcomes={"id": ["id", "region"]},
        change=lambda rows: rows.with_columns(pl.format("app-{}", "id").alias("id")),
    ),
    "one file": Variant(file=pl.lit("all")),
    "a file for each model": Variant(
        file=pl.format("{}-{}", "model", col("ts").dt.date()), outcome_file=col("ts").dt.date()
    ),
    "10,000 files": Variant(file=col("case") * 5_000 // (col("case").max() + 1)),
    "late outcomes and a horizon": Variant(
        outcomes={"time": "seen", "horizon": "21 days"}, outcome_file=col("seen").dt.date()
    ),
    "the same ids every day, with a horizon": Variant(
        outcomes={"time": "seen", "horizon": "7 days"},
        change=lambda rows: rows.with_columns(id=col("ts").dt.time().to_physical()),
        outcome_file=col("seen").dt.date(),
    ),
    "copies in both tables": Variant(change=lambda rows: pl.concat([rows, rows.gather_every(1_000)])),
    "a champion": Variant({"champion": "m0"}),
    "two features": Variant({"features": ["region", "amount"]}),
    "sample weights": Variant(predictions={"sample_weight": "amount"}),
    "multiclass": Variant({"task": "multiclass"}, {"score": {"0": "rest", "1": "score"}}),
    "regression": Variant({"task": "regression"}, outcomes={"label": "amount"}),
    "survival": Variant({"task": "survival"}, outcomes={"duration": "amount"}),
}


def write(variant: Variant, rows: int, folder: Path) -> None:
    """Unlike the backfill workloads, ids grow, the models' rows are interleaved and files use zstd."""
    rng, n = np.random.default_rng(7), rows // MODELS
    risk = rng.normal(size=n)
    cases = pl.DataFrame(
        {
            "case": np.arange(n),
            "id": 10**9 + 7 * np.arange(n),
            "ts": np.datetime64(at(0, 0), "us") + (np.arange(n) * DAYS * 86_400 // n).astype("timedelta64[s]"),
            "region": pl.Series(["north", "south", "east", "west", "central"])[rng.integers(0, 5, n)],
            "amount": np.exp(3 - risk + rng.normal(size=n)).round(2),
            "label": (rng.random(n) < 1 / (1 + np.exp(2 - risk))).astype(np.int64),
        }
    ).with_columns(seen=col("ts") + pl.Series(rng.random(n)) * dt.timedelta(days=30))
    scores = (1 / (1 + np.exp(2 - risk + rng.normal(size=n) / 2)) for _ in range(MODELS))
    scored = pl.concat(cases.with_columns(model=pl.lit(f"m{i}"), score=score) for i, score in enumerate(scores))
    tables = {
        "predictions": (scored.sort("case").with_columns(rest=1 - col("score")), variant.file),
        "outcomes": (cases.sample(fraction=0.9, shuffle=True, seed=7), variant.outcome_file),
    }
    project = Project(folder)
    for table, (found, file) in tables.items():
        found = variant.change(found).with_columns(file=variant.file if file is None else file)
        for (name,), own in found.partition_by("file", as_dict=True, include_key=False).items():
            project.write(f"{table}/{name}.parquet", own)
    settings = {"reference": {"start": day(0), "end": day(6)}} | variant.settings
    churn = monitor({"model": "model"} | variant.predictions, variant.outcomes, **settings)
    project.configure(churn, timezone=variant.timezone)


if __name__ == "__main__":
    write(VARIANTS[sys.argv[1]], int(sys.argv[2]), Path(sys.argv[3]))
