"""The report of a single table, for `evaluate`."""

import datetime as dt
from pathlib import Path

import polars as pl
from polars import col

from scorewatch.configs.schema import ALL, Scoring
from scorewatch.flows.report import page, payload
from scorewatch.flows.report.tables import Tables, columns, subject, windows_and_cuts
from scorewatch.metrics import measure, reference
from scorewatch.metrics.comparison import against_champion
from scorewatch.metrics.sweep import best_thresholds
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.tables import TABLES, conform


def write(
    samples: pl.DataFrame, scoring: Scoring, fields: Fields, bin_width: float | None, title: str, out: Path
) -> None:
    """Each sample stands as a model with one window, binned at its own deciles. The first score is the champion."""
    scores = samples["model"].unique(maintain_order=True)
    about = subject(scoring, fields, has_outcomes=True)._replace(champion=scores[0] if len(scores) > 1 else None)
    names, whole = _names(samples, title, has_rivals=len(scores) > 1), pl.lit(ALL)
    # Numbers stand in for the names until the figures are known.
    numbered = samples.with_columns(
        model=names["number"], grain=pl.lit("day"), date=dt.date.today(), segment=whole, segment_value=whole
    )
    found, best = _measured(numbered, scoring, fields, bin_width)
    if about.champion:
        rivals = numbered.with_columns(segment_value=names["monitor"], rival=names["model"])
        champion, *challengers = rivals.partition_by("rival")
        tests = pl.concat(against_champion(each, champion, ["case"], scoring) for each in challengers)
        found["comparisons"] = tests.with_columns(segment_value=whole, champion=pl.lit(about.champion))

    def named(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.rename({"model": "number"}).join(names, on="number", maintain_order="left").drop("number")

    def read(table: str) -> pl.DataFrame:
        rows = found.get(table, pl.DataFrame())
        rows = named(rows).with_columns(mature=True) if len(rows) else rows
        return conform(rows, TABLES[table]).select(columns(table, about))

    metrics, confusion = windows_and_cuts(read, about)
    metrics = metrics.with_columns(ended=True, settled=True, frozen=False)
    tables = Tables(metrics, confusion, *map(read, Tables._fields[2:]))
    subjects = dict.fromkeys(names["monitor"], about)
    page.Shell().write(out, page.Contents(title, payload.pack(tables, subjects, {"best_cuts": named(best)})))


def _names(samples: pl.DataFrame, title: str, *, has_rivals: bool) -> pl.DataFrame:
    """Rival scores are the models of a monitor for each group. With one score, the groups are the models."""
    alone = pl.lit(title) if has_rivals else col("model")
    group = pl.when(col("segment") == ALL).then(alone).otherwise(pl.format("{}: {}", "segment", "segment_value"))
    # Two combinations of values can be spelt alike.
    mark = pl.when(group.is_duplicated()).then(pl.format(" ({})", pl.int_range(1, pl.len() + 1))).over("model")
    group = pl.concat_str(group, mark, ignore_nulls=True)
    return samples.select(
        number=pl.int_range(pl.len()).cast(pl.String),
        monitor=group if has_rivals else pl.lit(title),
        model="model" if has_rivals else group,
    )


def _measured(
    samples: pl.DataFrame, scoring: Scoring, fields: Fields, bin_width: float | None
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Rows for history's tables, and each model's `best` threshold, which is among the explorer's cuts."""
    is_binary = scoring.task == "binary"
    best = samples.select(
        "model", best=best_thresholds(samples, scoring.higher_is_positive) if is_binary else pl.lit(None, pl.Float64)
    )
    nothing = pl.lit(None, pl.List(pl.Int64))
    own = reference.distribution(samples, scoring).join(best, on="model")
    own = own.with_columns(
        pl.concat_list("cuts", "best").list.drop_nulls(), reference_counts=nothing, reference_weights=nothing
    )
    tallies = measure.tally(samples, own, scoring, fields.classes, bin_width)
    found = measure.figures([tallies], scoring, has_reference=False)
    if not fields.has_scores:
        found = found._replace(metrics=measure.without_scores(found.metrics), score_bins=pl.DataFrame())
    return found._asdict(), best
