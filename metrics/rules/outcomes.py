"""The rule about outcomes that stopped or fell."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.values import Grain
from scorewatch.metrics.rules import counts
from scorewatch.metrics.rules.arrays import Flags, Floats, last_where, stretches
from scorewatch.metrics.rules.calendars import LIKE_EVERY, Calendar
from scorewatch.metrics.rules.counts import Shortfall
from scorewatch.metrics.rules.findings import Finding, shown
from scorewatch.metrics.rules.record import YEAR, Record
from scorewatch.metrics.windows import WHOLE_POPULATION, has_matured, last_day, later

YOUNGER: dict[Grain, int] = {"day": 5, "week": 1, "month": 1}  # windows
UNDECLARED_LAG = dt.timedelta(days=7)
ARRIVAL_GRACE = dt.timedelta(days=2)
MEND_LAG = " If outcomes normally take this long, say so with `delay` under outcomes."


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
        share = np.minimum(share, np.nan_to_num(counts.like_windows(labels / rows, LIKE_EVERY[calendar.grain]), nan=1))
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
    expected = counts.like_windows(rows, LIKE_EVERY["day"])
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
