"""Counts laid out over the calendar, so that a window that is absent shows as a gap."""

import datetime as dt
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.values import Grain
from scorewatch.metrics.rules.arrays import Floats
from scorewatch.metrics.rules.counts import Shortfall
from scorewatch.metrics.rules.findings import Finding, Move, Series, shown, when
from scorewatch.metrics.rules.record import YEAR, Record
from scorewatch.metrics.windows import LENGTHS, first_day

LIKE_EVERY: dict[Grain, int] = {"day": 7, "week": 1, "month": 1}  # windows: a day is like the same weekday


class Calendar:
    """Every ended window of the finest grain, stored or not, for the series of `windows`."""

    def __init__(self, record: Record, windows: pl.DataFrame) -> None:
        self.record, self.grain = record, record.monitor.finest_grain
        # Stray dates lie long before any reference, and nothing changes long after the last window.
        self.windows = windows.filter(col("date") >= (col("start").min() - YEAR).fill_null(dt.date.min))
        self.heads = self.windows.filter(col("series").is_first_distinct())
        self._columns = self.windows["series"].rle_id().to_numpy()
        ended = first_day(pl.lit(record.until + dt.timedelta(days=1)), self.grain)
        end = pl.min_horizontal(ended, col("date").max() + 2 * YEAR)
        dates = pl.date_range(col("date").min().fill_null(end), end, LENGTHS[self.grain], closed="left")
        self.dates = self.windows.select(dates).to_series().to_numpy()
        self._steps = np.searchsorted(self.dates, self.windows["date"].to_numpy())
        self.starts = np.searchsorted(self.dates, self.heads["date"].to_numpy())

    @cached_property
    def series(self) -> list[Series]:
        return [Series(*row) for row in self.heads.select(Series._fields[:4]).rows()]

    def of(self, figure: pl.Expr, absent: float = np.nan) -> Floats:
        grid: Floats = np.where(np.arange(len(self.dates))[:, None] < self.starts, np.nan, absent)
        grid[self._steps, self._columns] = self.windows.select(figure.cast(pl.Float64)).to_series().to_numpy()
        return grid

    def date(self, step: int) -> dt.date:
        day: dt.date = self.dates[step].item()
        return day

    def finding(self, rule: str, metric: str, fall: Shortfall, value: float, advice: str = "") -> Finding:
        since, usual = self.date(fall.since), shown(round(fall.expected))
        fall_date = when(self.grain, since)
        account = (
            f"fell to {shown(value)} {fall_date}, from about {usual} in recent like windows."
            if value
            else f"stopped: none since {since}, where recent like windows had about {usual}."
        )
        return Finding(
            rule=rule,
            metric=metric,
            move=Move(self.series[fall.series], value, fall.expected),
            since=since,
            opened=self.date(fall.opened),
            closed=self.date(fall.closed) if fall.closed < len(self.dates) else None,
            latest=self.date(fall.closed - 1),
            account=account + advice,
            columns="n_predictions, n_excluded, n_labelled, n_positive",
            severity="critical" if value == 0 and self.series[fall.series].is_whole else "warning",
        )
