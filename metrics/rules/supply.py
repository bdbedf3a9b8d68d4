"""The rules about data that stopped, fell or was lost."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.schema import MISSING
from scorewatch.configs.values import Grain
from scorewatch.metrics.rules import counts
from scorewatch.metrics.rules.arrays import Flags, Floats, last_where, stretches
from scorewatch.metrics.rules.counts import Shortfall
from scorewatch.metrics.rules.findings import Finding, Move, Series, counted, shown, when
from scorewatch.metrics.rules.record import YEAR, Record
from scorewatch.metrics.windows import LENGTHS, WHOLE_POPULATION, first_day, has_matured, last_day, later

PERIODS: dict[Grain, int] = {"day": 7, "week": 1, "month": 1}
YOUNGER: dict[Grain, int] = {"day": 5, "week": 1, "month": 1}  # windows
SMALLEST_SEGMENT = 20  # rows in its largest window
NEWCOMER = np.timedelta64(90, "D")
UNDECLARED_LAG = dt.timedelta(days=7)
ARRIVAL_GRACE = dt.timedelta(days=2)
MEND_LAG = " If outcomes normally take this long, say so with `delay` under outcomes."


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
        grid = np.where(np.arange(len(self.dates))[:, None] < self.starts, np.nan, absent)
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


def volume(record: Record) -> Iterator[Finding]:
    """Predictions stopped or fell, for a model or one of its segments."""
    sizeable = WHOLE_POPULATION | (col("n_predictions").max().over("series") >= SMALLEST_SEGMENT)
    calendar = Calendar(record, record.finest.filter(sizeable))
    if not len(calendar.dates):
        return
    heads, rows = calendar.heads.with_row_index("at"), calendar.of(col("n_predictions"), absent=0)
    is_whole = heads.select(WHOLE_POPULATION).to_series().to_numpy()
    whole = heads.select(col("at").filter(WHOLE_POPULATION).first().over("model")).to_series().to_numpy()
    unknown = record.uncomputed.join(heads.filter(WHOLE_POPULATION).select("model", "at"), on="model")
    unknown = unknown.filter(col("date").is_between(calendar.date(0), calendar.date(-1)))
    rows[np.searchsorted(calendar.dates, unknown["date"].to_numpy()), unknown["at"].to_numpy()] = np.nan
    expected = counts.like_windows(rows, PERIODS[calendar.grain])
    # A segment says nothing new while its whole model is short of rows.
    short = ~(rows > 0) | (rows < counts.RECOVERED * expected)
    rows[short[:, whole] & ~is_whole] = np.nan

    noise = record.noise(heads)
    low = counts.is_low(rows, expected, noise, record.strictness.size)
    for fall in counts.shortfalls(rows, expected, low, noise):
        own = calendar.series[fall.series]
        peers = [at for at, other in enumerate(calendar.series) if _may_succeed(other, own)]
        closed = min(fall.closed, _handed_over(calendar, rows, expected, fall, peers))
        if closed > fall.opened:
            yield calendar.finding(
                "volume", "n_predictions", fall._replace(closed=closed), rows[fall.opened, fall.series]
            )


def _may_succeed(other: Series, own: Series) -> bool:
    """A model may hand over to any other, and a segment value to another value, but not to a missing one."""
    is_peer = other.segment == own.segment and (own.is_whole or other.model == own.model)
    return is_peer and other != own and other.segment_value != MISSING


def _handed_over(calendar: Calendar, rows: Floats, expected: Floats, fall: Shortfall, peers: list[int]) -> int:
    """The first window in which a peer has taken over at least half of the missing rows."""
    half = (fall.expected - rows[fall.opened, fall.series]) / 2
    during = np.s_[fall.since : fall.opened + 1, peers]
    if (rows[during] - expected[during] >= np.maximum(half, expected[during] / 2)).any():
        return fall.opened
    starts = calendar.starts[peers]
    is_new = (starts > calendar.starts[fall.series]) & (calendar.dates[starts] >= calendar.dates[fall.since] - NEWCOMER)
    taken = np.flatnonzero(np.nansum(rows[fall.since :, peers][:, is_new], axis=1) >= half)
    return fall.since + int(taken[0]) if len(taken) else len(rows)


def outcomes(record: Record) -> Iterator[Finding]:
    """Outcomes stopped or fell, by the labels of mature windows and by the outcome table's own dates."""
    if record.monitor.outcomes is None:
        return
    calendar = Calendar(record, record.finest.filter(WHOLE_POPULATION))
    if len(calendar.dates):
        yield from _missing_labels(record, calendar)
        yield from _stalled_table(record, calendar)


def _missing_labels(record: Record, calendar: Calendar) -> Iterator[Finding]:
    monitor, rows = record.monitor, calendar.of(col("n_predictions"))
    due = col("mature") & (col("n_predictions") > 0) & (True if monitor.waits else _overdue_labels(record))
    metric = _outcome_count(record)
    labels = calendar.of(pl.when(due).then(metric))
    if monitor.events_only:
        share = counts.recent(np.nan_to_num(labels)) / np.maximum(counts.recent(np.where(labels >= 0, rows, 0)), 1)
    else:
        usual = calendar.of(col("usual_coverage"))
        share = np.take_along_axis(usual, np.maximum(last_where(~np.isnan(usual)), 0), axis=0)
        # Outcomes may never come for some weekdays.
        share = np.minimum(share, np.nan_to_num(counts.like_windows(labels / rows, PERIODS[calendar.grain]), nan=1))
    expected = share * rows
    low = counts.is_low(labels, expected, record.strictness.noise, record.strictness.size)
    low |= _drought(labels, expected, record.strictness.noise)
    for series, opened, closed in stretches(low, (labels > 0) & (labels >= counts.RECOVERED * expected)):
        since = opened
        if labels[opened, series] == 0:
            since = int(last_where(labels[:opened, series] > 0).max(initial=-1)) + 1
        fall = Shortfall(series, since, opened, closed, expected[opened, series])
        yield calendar.finding(
            "outcomes", metric, fall, labels[opened, series], MEND_LAG if closed == len(rows) else ""
        )


def _outcome_count(record: Record) -> str:
    """With events only, a row that lacks its event is labelled all the same, as a negative."""
    return "n_positive" if record.monitor.events_only else "n_labelled"


def _overdue_labels(record: Record) -> pl.Expr:
    """Where the config does not say how late labels come.

    A window's are due once a later window has its own, or once they are past their usual lag and no longer growing.
    """
    coverage, last_covered = col("n_labelled") / col("n_predictions"), col("date").filter("covered").max()
    younger = coverage.shift(-YOUNGER[record.monitor.finest_grain]).fill_null(coverage.last())
    waited = last_day() <= record.until - max(UNDECLARED_LAG, record.lag + ARRIVAL_GRACE)
    return ((col("date") < last_covered).fill_null(False) | waited & (coverage <= 1.15 * younger)).over("series")


def _drought(labels: Floats, expected: Floats, noise: float) -> Flags:
    """No outcome for several windows, in which many were due although each window expects few."""
    due = np.nan_to_num(np.where(labels == 0, expected, 0)).cumsum(axis=0)
    dry = (labels == 0).cumsum(axis=0)
    last = np.maximum(last_where(labels > 0), 0)
    missed, windows = (total - np.take_along_axis(total, last, axis=0) for total in (due, dry))
    return np.asarray((labels == 0) & (windows >= 3) & (missed > 15 * noise))


def _stalled_table(record: Record, calendar: Calendar) -> Iterator[Finding]:
    """A table without new rows shows at once what mature windows would show only a horizon later."""
    assert record.monitor.outcomes
    delay = record.monitor.outcomes.delay
    days = pl.date_range(calendar.date(0), min(record.until, calendar.date(-1) + YEAR), eager=True).to_frame("day")
    days = days.filter(has_matured(col("day"), [delay] if delay else [], record.until - ARRIVAL_GRACE))
    days = days.join(record.arrivals, on="day", how="left", maintain_order="left").fill_null(0)
    days = days.filter(col("rows").cum_sum() > 0)
    if days.is_empty():
        return
    rows, noise = days.select(col("rows").cast(pl.Float64)).to_numpy(), record.strictness.noise
    expected = counts.like_windows(rows, PERIODS["day"])
    stopped = counts.is_low(rows, expected, noise, 1) & (rows == 0)
    steps = np.searchsorted(calendar.dates, days["day"].to_numpy(), side="right") - 1
    scored = calendar.of(col("n_predictions")) > 0
    reach = pl.select(later(pl.lit(pl.Series(calendar.dates)), record.monitor.waits)).to_series().to_numpy()
    metric = _outcome_count(record)
    for fall in counts.shortfalls(rows, expected, stopped, noise):
        since, opened = int(steps[fall.since]), int(steps[fall.opened])
        closed = max(int(steps[fall.closed]), opened + 1) if fall.closed < len(steps) else len(calendar.dates)
        account = (
            f"is at risk: the outcome table has had no rows since {days['day'][fall.since]}, where recent like days "
            f"had about {shown(round(fall.expected))}.{MEND_LAG}"
        )
        # Only a model with predictions within a horizon of the stall, or after it, is waiting for outcomes.
        waiting = scored[reach >= calendar.dates[since]].any(axis=0) & (calendar.starts <= since)
        for series in np.flatnonzero(waiting).tolist():
            found = calendar.finding("outcomes", metric, Shortfall(series, since, opened, closed, fall.expected), 0)
            yield replace(found, account=account)


def source_loss(record: Record) -> Iterator[Finding]:
    """The sources no longer hold days that history has."""
    lost = record.losses.group_by("model").agg(
        first=col("day").min(), last=col("day").max(), days=pl.len(), rows=col("n_predictions").sum()
    )
    for model, first, last, days, rows in lost.iter_rows():
        when = f"{first}" if first == last else f"between {first} and {last}"
        account = (
            f"or its labels are gone from the sources for {counted(days, 'day')} ({when}), which had "
            f"{counted(rows, 'prediction')}. History keeps its figures. Restore the rows, or accept the loss with "
            f"`scorewatch backfill --start {first} --end {last} --restate`."
        )
        move = Move(Series(model, record.monitor.finest_grain), float("nan"), rows)
        columns = "n_predictions, n_labelled, computed_at"
        yield Finding("source_loss", "n_predictions", move, first, first, None, last, account, columns)
