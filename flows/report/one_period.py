"""The report of a single table, for `evaluate`."""

import datetime as dt
from pathlib import Path

import polars as pl
from polars import col

from scorewatch.configs.schema import ALL, Scoring
from scorewatch.flows.report import page, payload
from scorewatch.flows.report.tables import COLUMNS, DERIVED, Tables, subject
from scorewatch.metrics import measure, reference
from scorewatch.metrics.sweep import best_thresholds
from scorewatch.warehouse.tables import TABLES, conform


def write(samples: pl.DataFrame, scoring: Scoring, title: str, out: Path) -> None:
    """Each group stands as a model with one window, binned at its own deciles."""
    name = pl.when(col("segment") == ALL).then("model").otherwise(pl.format("{}: {}", "segment", "segment_value"))
    # Two combinations of values can be spelt alike.
    name = name + pl.when(name.is_duplicated()).then(pl.format(" ({})", pl.int_range(1, pl.len() + 1))).otherwise(
        pl.lit("")
    )
    whole = pl.lit(ALL)
    groups = samples.with_columns(
        model=name, grain=pl.lit("day"), date=dt.date.today(), segment=whole, segment_value=whole
    )
    best = groups.select("model", best=best_thresholds(groups, scoring.higher_is_positive))
    own = reference.distribution(groups, scoring).join(best, on="model")
    own = own.with_columns(
        pl.concat_list("cuts", "best").list.drop_nulls(), reference_counts=pl.lit(None, pl.List(pl.Int64))
    )
    found = measure.figures([measure.tally(groups, own, scoring)], scoring, has_reference=False)
    tables = Tables(
        *(
            conform(rows.with_columns(monitor=pl.lit(title), mature=True) if len(rows) else rows, TABLES[table]).select(
                COLUMNS[table]
            )
            for table, rows in zip(Tables._fields, found, strict=False)
        )
    )
    tables = tables._replace(metrics=tables.metrics.with_columns(ended=True, settled=True, frozen=False, **DERIVED))
    subjects = {title: subject(scoring, tables.metrics, "day", has_outcomes=True)}
    data = payload.pack(tables, subjects, {"best_cuts": best})
    page.Shell().write(out, page.Contents(title, payload.offered(tables), data))
