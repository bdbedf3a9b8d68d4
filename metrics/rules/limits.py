"""The user's fixed limits."""

from collections.abc import Iterator

import polars as pl
from polars import col

from scorewatch.configs.alerts import Limit
from scorewatch.configs.figures import Table
from scorewatch.configs.schema import ALL
from scorewatch.metrics.rules.findings import Finding, Move, Series, counted, shown, when
from scorewatch.metrics.rules.record import Record

LIMIT = "limit"
READY = {"scores": pl.lit(True), "labels": col("mature"), "usual labels": col("covered")}


def limits(record: Record) -> Iterator[Finding]:
    for limit in record.monitor.limits:
        scope = {"segment": ALL} | limit.model_dump(include=set(Series._fields), exclude_defaults=True)
        windows = _holding(record, limit.figure.table).filter(READY[limit.figure.needs], **scope)
        low, high = judged_range(limit)
        if limit.below is not None:
            yield from _breaches(windows, limit, "below", limit.below, high < limit.below)
        if limit.above is not None:
            yield from _breaches(windows, limit, "above", limit.above, low > limit.above)


def _holding(record: Record, table: Table) -> pl.DataFrame:
    if table == "metrics":
        return record.windows
    return record.cuts if table == "confusion" else record.beside(table)


def judged_range(limit: Limit) -> tuple[pl.Expr, pl.Expr]:
    """The lowest and highest value that the limit takes a window to have."""
    if not limit.whole_interval:
        return col(limit.metric), col(limit.metric)
    return col(f"{limit.metric}_low"), col(f"{limit.metric}_high")


def _breaches(windows: pl.DataFrame, limit: Limit, side: str, bound: float, is_past: pl.Expr) -> Iterator[Finding]:
    rows, noun = ("n_predictions", "prediction") if limit.figure.needs == "scores" else ("n_labelled", "labelled row")
    judged = windows.with_columns(past=is_past).drop_nulls("past")
    judged = judged.with_columns(
        stretch=pl.struct("series", "past").rle_id(),
        next=pl.when(col("series") == col("series").shift(-1)).then(col("date").shift(-1)),
    )
    found = (
        judged.filter("past")
        .group_by("stretch", maintain_order=True)
        .agg(
            col(*(name for name in Series._fields if name in windows), "date").first(),
            closed=col("next").last(),
            latest=col("date").last(),
            value=col(limit.metric).first(),
            count=col(rows).first(),
        )
    )
    interval = " with its whole 95% interval," if limit.whole_interval else ""
    for _, *series, opened, closed, latest, value, count in found.iter_rows():
        move = Move(Series(*series), value, bound)
        account = (
            f"was {shown(value)} {when(move.series.grain, opened)}, {side} its limit of {bound:,.10g},{interval} "
            f"on {counted(count, noun)}."
        )
        columns = ", ".join(dict.fromkeys([rows, limit.metric] if limit.figure.table == "metrics" else [limit.metric]))
        yield Finding(LIMIT, limit.metric, move, opened, opened, closed, latest, account, columns, limit.severity)
