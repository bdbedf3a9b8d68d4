"""The rows that `evaluate` returns."""

import datetime as dt

import polars as pl
from polars import col

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.schema import Scoring
from scorewatch.evaluation.reading import Evaluation
from scorewatch.flows.ledger import SCHEMAS
from scorewatch.metrics import measure
from scorewatch.metrics.sweep import threshold_table
from scorewatch.metrics.windows import WINDOW
from scorewatch.warehouse.tables import TABLES, conform


def figures(evaluation: Evaluation, *, sweep: bool = False) -> pl.DataFrame:
    samples, scoring, fields, by, bin_width = evaluation
    # Numbers stand in for the groups' names, which two combinations of values could share.
    numbered = samples.with_columns(date=pl.int_range(pl.len(), dtype=pl.Int32).cast(pl.Date))
    tallies = measure.tally(
        numbered, SCHEMAS["references"].to_frame().drop("setting"), scoring, fields.classes, bin_width
    )
    found = measure.figures([tallies], scoring, has_reference=False)
    metrics = found.metrics if fields.has_scores else measure.without_scores(found.metrics)
    rows = conform(metrics.with_columns(computed_at=dt.datetime.now(dt.UTC)), TABLES["metrics"])
    matrices = _beside(found.confusion, "confusion")
    if sweep:
        _needs_binary(scoring, "--sweep")
        others = matrices.filter(col("threshold").is_null()).with_columns(best_f1=False)
        matrices = pl.concat([conform(threshold_table(numbered, scoring), others.schema), others])
    own = {name: samples[f"segment{i}"] for i, name in enumerate(by) if name not in {*rows.columns, *matrices.columns}}
    rows = rows.with_columns(**own).select(*map(pl.selectors.by_name, own), pl.selectors.by_name(*TABLES["metrics"]))
    beside = [matrices]
    if "row_case" in samples.columns:
        beside.append(_beside(_comparisons(numbered, scoring), "comparisons"))
    if scoring.task == "multiclass":
        lists = {name: _beside(getattr(found, name), name) for name in ("classes", "class_matrix")}
        beside += [each.group_by("date").agg(pl.struct(pl.exclude("date")).alias(name)) for name, each in lists.items()]
    for each in beside:
        rows = rows.join(each, on="date", how="left", maintain_order="left_right")
    return rows.with_columns(date=pl.lit(None, pl.Date), grain=pl.lit(None, pl.String))


def _comparisons(numbered: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Every score has the same groups in the same order, and the first score is the champion."""
    from scorewatch.metrics.comparison import against_champion

    champion, *challengers = numbered.partition_by("model")
    found = (against_champion(each, champion.with_columns(each["date"]), ["case"], scoring) for each in challengers)
    return pl.concat(found).with_columns(champion=pl.lit(champion["model"][0]))


def _beside(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    """A table's own columns, and the `date` that numbers their group."""
    return conform(rows, TABLES[table]).drop("monitor", *(key for key in WINDOW if key != "date"))


def _needs_binary(scoring: Scoring, option: str) -> None:
    if scoring.task != "binary":
        raise ConfigError(f"{option} is for a binary task. Leave it out.")
