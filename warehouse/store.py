"""Replace windows in history, and keep what their figures were before."""

import datetime as dt

import polars as pl
from polars import col

from scorewatch.metrics.windows import PERIOD, WINDOW
from scorewatch.warehouse.history import History
from scorewatch.warehouse.parallel import spread
from scorewatch.warehouse.tables import HEADLINE, TABLES, conform
from scorewatch.warehouse.transaction import Transaction

MONTH = col("date").dt.month_start()
ROUNDING = 1e-12  # a sum in another order is not a revision


def replace_windows(
    history: History, change: Transaction, monitor: str, periods: pl.DataFrame, tables: dict[str, pl.DataFrame]
) -> None:
    """Put the rows of `tables` in place of all that is stored for `periods`."""
    months = periods.select(MONTH.unique().sort()).to_series().to_list()
    tables = {
        table: conform(rows.with_columns(monitor=pl.lit(monitor)) if len(rows) else rows, TABLES[table])
        for table, rows in tables.items()
    }
    by_month = {table: _by_month(rows) for table, rows in tables.items()}

    def rewrite(job: tuple[str, dt.date]) -> pl.DataFrame | None:
        table, month = job
        file, rows = history.file(table, monitor, month), by_month[table].get(month, tables[table].clear())
        superseded = None
        if history.has(file):
            stored = history.read_files(table, [file])
            rows = pl.concat([stored.join(periods, on=PERIOD, how="anti", maintain_order="left"), rows])
            superseded = stored.join(periods.select(*PERIOD, "reason"), on=PERIOD) if table == "metrics" else None
        history.write(change, table, file, rows)
        return superseded

    held = {table: {*history.months(table, monitor), *by_month[table]} for table in tables}
    jobs = [(table, month) for table in tables for month in months if month in held[table]]
    superseded = [rows for rows in spread(rewrite, jobs) if rows is not None]
    if superseded and len(revised := _revisions(pl.concat(superseded), tables["metrics"])):
        now = dt.datetime.now(dt.UTC)
        history.append(change, "revisions", monitor, now.date(), revised.with_columns(revised_at=now))


def stored_months(history: History, monitor: str, tables: list[str]) -> frozenset[dt.date]:
    """The months that have a file in each of `tables`."""
    return frozenset.intersection(*(frozenset(history.months(table, monitor)) for table in tables))


def _by_month(rows: pl.DataFrame) -> dict[dt.date, pl.DataFrame]:
    """Batches come in order of date, so a month is a few slices and no row is copied."""
    slices: dict[dt.date, list[pl.DataFrame]] = {}
    start = 0
    for length, month in rows.select(MONTH.rle()).unnest("date").rows() if len(rows) else ():
        slices.setdefault(month, []).append(rows.slice(start, length))
        start += length
    return {month: pl.concat(found) for month, found in slices.items()}


def _revisions(superseded: pl.DataFrame, fresh: pl.DataFrame) -> pl.DataFrame:
    def moved(name: str) -> pl.Expr:
        before, after = col(name), col(f"{name}_now")
        differs = before.ne_missing(after)
        return (
            differs & ~before.is_close(after, rel_tol=ROUNDING).fill_null(False)
            if HEADLINE[name] == pl.Float64
            else differs
        )

    both = superseded.join(fresh.select(*WINDOW, *HEADLINE), on=WINDOW, how="left", suffix="_now")
    return both.filter(pl.any_horizontal(map(moved, HEADLINE))).sort(WINDOW)
