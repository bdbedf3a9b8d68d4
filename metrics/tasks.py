"""The figures of multiclass, regression and survival windows, from the details of their rows."""

import polars as pl
from polars import col

from scorewatch.configs.figures import REGRESSION_ERRORS
from scorewatch.configs.schema import Scoring
from scorewatch.metrics.frames import by_row
from scorewatch.metrics.kernels import multiclass, regression, survival
from scorewatch.metrics.samples import State, flattened
from scorewatch.metrics.windows import WINDOW

_LABELLED = col("state") != State.UNLABELLED


def task_tables(samples: pl.DataFrame, scoring: Scoring, classes: list[str]) -> dict[str, pl.DataFrame]:
    """Rows for the tables of history. Those for `metrics` line up with the samples, and have no window columns."""
    if scoring.task == "multiclass":
        return _multiclass(samples, classes)
    rows = (
        flattened(samples, "score", "outcome", "duration").filter(_LABELLED).with_columns(col("score") * scoring.sign)
    )
    if scoring.task == "survival":
        found = survival.figures(rows.with_columns(event=col("state") == State.POSITIVE).drop("state"))
    else:
        found = regression.figures(rows.drop("state"))
        # A score that falls as the outcome rises is a ranking, and no estimate of the outcome.
        found = found if scoring.higher_is_positive else found.drop(REGRESSION_ERRORS)
    return {"metrics": by_row(samples, found)}


def _multiclass(samples: pl.DataFrame, classes: list[str]) -> dict[str, pl.DataFrame]:
    rows = flattened(samples, "actual", "predicted", *(f"p{i}" for i in range(len(classes)))).filter(_LABELLED)
    found = multiclass.figures(_spelt_alike(rows.drop("state"), classes), classes)._asdict()
    windows = samples.select(WINDOW)
    tables = {name: windows[table["row"]].hstack(table.drop("row")) for name, table in found.items()}
    return tables | {
        "metrics": by_row(samples, found["metrics"]),
        "confusion": windows.hstack(by_row(samples, found["confusion"])),
    }


def _spelt_alike(rows: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """Classes that differ only in case take the config's spelling, or else the first of the window's own."""
    spellings = pl.concat(
        [rows["actual"].unique(), rows["predicted"].unique(), pl.Series(classes, dtype=pl.String)]
    ).unique()
    if spellings.str.to_lowercase().is_unique().all():
        return rows
    seen = pl.concat(rows.select("row", spelling=name).unique() for name in ("actual", "predicted"))
    key = col("spelling").str.to_lowercase()
    configured = key.replace_strict({name.lower(): name for name in classes}, default=None, return_dtype=pl.String)
    seen = seen.unique().with_columns(chosen=configured.fill_null(col("spelling").min().over("row", key)))
    for name in ("actual", "predicted"):
        rows = rows.join(seen, left_on=["row", name], right_on=["row", "spelling"], maintain_order="left")
        rows = rows.drop(name).rename({"chosen": name})
    return rows
