"""The calendar of windows."""

import datetime as dt
from collections.abc import Iterable

import polars as pl

from scorewatch.configs.schema import ALL
from scorewatch.configs.values import Grain, Span

PERIOD = ["model", "grain", "date"]
SEGMENT = ["segment", "segment_value"]
WINDOW = [*PERIOD, *SEGMENT]
WHOLE_POPULATION = pl.col("segment") == ALL
LENGTHS: dict[Grain, str] = {"day": "1d", "week": "1w", "month": "1mo"}


def first_day(day: pl.Expr, grain: Grain) -> pl.Expr:
    """The first day of the window that holds `day`."""
    return day.dt.truncate(LENGTHS[grain])


def last_day() -> pl.Expr:
    """The last day of each row's window, from its `grain` and `date`."""
    return pl.col("date").dt.offset_by(pl.col("grain").replace_strict(LENGTHS)) - dt.timedelta(days=1)


def later(day: pl.Expr, spans: Iterable[Span]) -> pl.Expr:
    for span in spans:
        day = day.dt.offset_by(f"{span.months}mo{span.days}d")
    return day


def has_matured(day: pl.Expr, waits: Iterable[Span], as_of: dt.date | pl.Expr) -> pl.Expr:
    """Whether every outcome that could belong to a prediction of `day` is visible."""
    return later(day, waits) < as_of
