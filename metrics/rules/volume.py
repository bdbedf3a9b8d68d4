"""The rules about predictions that stopped, fell or were lost from the sources."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.schema import MISSING
from scorewatch.metrics.rules import counts
from scorewatch.metrics.rules.arrays import Floats
from scorewatch.metrics.rules.calendars import LIKE_EVERY, Calendar
from scorewatch.metrics.rules.counts import Shortfall
from scorewatch.metrics.rules.findings import Finding, Move, Series, counted
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.windows import WHOLE_POPULATION

SMALLEST_SEGMENT = 20  # rows in its largest window
NEWCOMER = np.timedelta64(90, "D")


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
    expected = counts.like_windows(rows, LIKE_EVERY[calendar.grain])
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


def source_loss(record: Record) -> Iterator[Finding]:
    """The sources no longer hold days that history has."""
    lost = record.losses.group_by("model").agg(
        first=col("day").min(), last=col("day").max(), days=pl.len(), rows=col("n_predictions").sum()
    )
    for model, first, last, days, rows in lost.iter_rows():
        dates = f"{first}" if first == last else f"between {first} and {last}"
        account = (
            f"or its labels are gone from the sources for {counted(days, 'day')} ({dates}), which had "
            f"{counted(rows, 'prediction')}. History keeps its figures. Restore the rows, or accept the loss with "
            f"`scorewatch backfill --start {first} --end {last} --restate`."
        )
        move = Move(Series(model, record.monitor.finest_grain), float("nan"), rows)
        columns = "n_predictions, n_labelled, computed_at"
        yield Finding("source_loss", "n_predictions", move, first, first, None, last, account, columns)
