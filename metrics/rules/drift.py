"""Follow one figure of every series, and find where it departs from the reference."""

import datetime as dt
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.figures import FIGURES
from scorewatch.configs.schema import ALL
from scorewatch.configs.values import Grain
from scorewatch.metrics.rules import cusum
from scorewatch.metrics.rules.arrays import Flags, Floats, last_where, stretches
from scorewatch.metrics.rules.findings import Finding, Move, Series, counted, shown
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.windows import WHOLE_POPULATION, first_day

STAND_IN_DAYS = {"day": 28, "week": 56, "month": 89}
type Least = Callable[[Track], Floats | float]
NOTHING = pl.lit(None, pl.Float64)
FEWEST_ROWS = 100
NOTABLE = 2.5  # standard errors, for a segment to be named beside the whole population


class Signal(NamedTuple):
    """How to read a figure from a frame of windows. A window is passed over where `value` or `size` is undefined."""

    metric: str
    value: pl.Expr
    size: pl.Expr
    """What the sampling variance is inversely proportional to."""
    variance: pl.Expr
    rows: pl.Expr
    calm: float
    """The standard deviation of `value` that even the steadiest model is allowed."""
    columns: str
    noun: str = "labelled row"
    anchor: pl.Expr = NOTHING
    """The value to expect of a series that has no window in the reference. Otherwise its first windows stand in."""
    anchor_error: pl.Expr = NOTHING
    doubt: float = 0.0
    """The variation between windows to assume of such a series at first."""
    grain: Grain | None = None
    """By default the monitor's finest."""


def change_story(move: Move, usual: float, reference: str) -> str:
    verb = "fell" if move.value < usual else "rose"
    return f"{verb} from {shown(usual)} in {reference} to {shown(move.value)}"


class Watch(NamedTuple):
    """What counts as a departure."""

    rule: str
    least: Least
    """The smallest change that matters."""
    directions: tuple[int, ...] = ()
    """By default those in which the figure gets worse."""
    sudden: cusum.Chart = cusum.SUDDEN
    slow: cusum.Chart = cusum.SLOW
    target: float | None = None
    """An ideal value. A move counts only as far as it leads further from that than the reference was."""
    against: str | None = None
    """A column that says what the figure should be. By default it is the reference's figure."""
    story: Callable[[Move, float, str], str] = change_story
    """Words for a move, given the figure in the reference and a name for the reference."""
    advice: str = ""


def stand_in_end(first: pl.Expr, grain: Grain) -> pl.Expr:
    """The last day of the windows from `first` on that stand in for a reference from `start` to `end`."""
    return first + pl.min_horizontal(col("end") - col("start"), pl.duration(days=STAND_IN_DAYS[grain] - 1))


def follow(record: Record, windows: pl.DataFrame, signal: Signal, *watches: Watch) -> Iterator[Finding]:
    if track := track_of(record, windows, signal):
        for watch in watches:
            yield from track.findings(watch)


def track_of(record: Record, windows: pl.DataFrame, signal: Signal) -> Track | None:
    """`windows` are in order of `series` and `date`."""
    grain = signal.grain or record.monitor.finest_grain
    start = first_day(col("start"), grain)
    usable = windows.lazy().with_columns(_value=signal.value, _size=signal.size, _variance=signal.variance)
    usable = usable.with_columns(_rows=signal.rows).filter(
        col("_value").is_finite(), col("_size") > 0, col("date") >= start, grain=grain
    )
    if record.monitor.segments:  # a long tail of tiny segments would take much memory, and could show nothing
        usable = usable.filter(WHOLE_POPULATION | (col("_rows").sum().over("series") >= FEWEST_ROWS))
    rows = usable.collect(engine="in-memory")
    return Track(record, rows, signal) if len(rows) else None


class Track:
    """The usable windows of each series, packed side by side, so that gaps and calendars play no part."""

    def __init__(self, record: Record, rows: pl.DataFrame, signal: Signal) -> None:
        self.record, self.rows, self.signal = record, rows, signal
        self.lengths = rows["series"].rle().struct.field("len").to_numpy().astype(np.intp)
        self.firsts = self.lengths.cumsum() - self.lengths
        self.heads = rows[self.firsts]
        steps = np.arange(self.lengths.max())[:, None]
        self._cells = np.where(steps < self.lengths, steps + self.firsts, len(rows))
        self._packed: dict[str, Floats] = {}
        self.days, self.value = self.packed("date"), self.packed("_value")
        end, level, error = (
            self.heads.with_columns(
                _end=self._reference_end().to_physical(), _level=signal.anchor, _error=signal.anchor_error
            )[["_end", "_level", "_error"]]
            .fill_null(0)
            .to_numpy()
            .T
        )
        self.in_reference = self.days <= end
        anchor = cusum.Anchor(level, error, signal.doubt)
        self.baseline = cusum.fit(
            self.value, self.packed("_size"), self.packed("_variance"), self.in_reference, signal.calm, anchor
        )

    def packed(self, column: str) -> Floats:
        """A column of the windows, with a row per step and a column per series."""
        if column not in self._packed:
            values = self.rows[column].to_physical().cast(pl.Float64).to_numpy()
            self._packed[column] = np.append(values, np.nan)[self._cells]
        return self._packed[column]

    @cached_property
    def usual(self) -> Floats:
        """Each series' figure in the reference."""
        mean = cusum.mean(self.packed(self.signal.metric), self.baseline.weights * self.in_reference)
        return np.where(self.in_reference[0], mean, self.baseline.level)

    @cached_property
    def noise(self) -> Floats:
        return self.record.noise(self.heads)

    @cached_property
    def is_daily_segment(self) -> Flags:
        return np.array([not each.is_whole and each.grain == "day" for each in self.series])

    @cached_property
    def series(self) -> list[Series]:
        return [Series(*row) for row in self.heads.select(col(*(n for n in Series._fields if n in self.heads))).rows()]

    def findings(self, watch: Watch) -> Iterator[Finding]:
        if watch.rule not in self.record.monitor.rules_off:
            for direction in watch.directions or FIGURES[self.signal.metric].worse:
                yield from self._departures(watch, direction)

    def _departures(self, watch: Watch, direction: int) -> Iterator[Finding]:
        base, noise = self.baseline, self.noise
        level = base.level if watch.target is None else watch.target + direction * np.abs(base.level - watch.target)
        change = np.where(self.in_reference, np.nan, direction * (self.value - level))
        least, error = np.asarray(watch.least(self)) * self.record.strictness.size, base.error * noise
        # With many segments, one or another always has a wild day. It takes two.
        longest_step = np.where(self.is_daily_segment, 0.6 * watch.sudden.alarm, watch.sudden.longest_step)
        sudden_chart = watch.sudden._replace(longest_step=longest_step)
        sudden = cusum.evidence(change, base.spread * noise, error, least, sudden_chart)
        slow = cusum.evidence(change, base.lasting_spread * noise, error, least, watch.slow)
        strongest = np.maximum(sudden, slow)
        for series, opened, closed in stretches(strongest >= 1, strongest <= 0):
            fired = sudden if sudden[opened, series] >= 1 else slow
            since = int(last_where(fired[:opened, series] <= 0).max(initial=-1)) + 1
            yield self._finding(watch, change, series, since, opened, closed)

    def _finding(self, watch: Watch, change: Floats, series: int, since: int, opened: int, closed: int) -> Finding:
        def date(step: int) -> dt.date:
            day: dt.date = self.rows["date"][int(self.firsts[series]) + step]
            return day

        days = self.days[since, series], self.days[opened, series]
        [move] = self.moves([series], change, days, watch.against, notable=-np.inf)
        others = self.moves(self._segments_of(series), change, days, watch.against)
        first = int(self.firsts[series])
        rows = counted(self.rows["_rows"][first + since : first + opened + 1].to_numpy().sum(), self.signal.noun)
        n_reference = int(self.in_reference[:, series].sum())
        reference = f"the reference ({date(0)} to {date(n_reference - 1)})" if n_reference else "the reference"
        return Finding(
            rule=watch.rule,
            metric=self.signal.metric,
            move=move,
            since=date(since),
            opened=date(opened),
            closed=date(closed) if closed < self.lengths[series] else None,
            latest=date(min(closed, int(self.lengths[series])) - 1),
            account=f"{watch.story(move, self.usual[series], reference)} since {date(since)}, on {rows}.{watch.advice}",
            columns=self.signal.columns,
            others=tuple(others),
        )

    def moves(
        self,
        chosen: list[int],
        change: Floats,
        days: tuple[float, float],
        against: str | None = None,
        notable: float = NOTABLE,
    ) -> list[Move]:
        """The moves of those `chosen` series whose `change` stands out over the days, worst first."""
        during = (self.days[:, chosen] >= days[0]) & (self.days[:, chosen] <= days[1]) & ~self.in_reference[:, chosen]
        weights = np.where(during, self.baseline.weights[:, chosen], 0)

        def mean(packed: Floats) -> Floats:
            return cusum.mean(packed[:, chosen], weights)

        values, changes = mean(self.packed(self.signal.metric)), mean(change)
        expected = mean(self.packed(against)) if against else self.usual[chosen]
        stands_out = changes * np.sqrt(weights.sum(axis=0)) > notable * self.noise[chosen]
        return [
            Move(self.series[chosen[at]], values[at], expected[at]) for at in np.argsort(-changes) if stands_out[at]
        ]

    def _segments_of(self, series: int) -> list[int]:
        whole = self.series[series]
        return [
            at
            for at, each in enumerate(self.series if whole.is_whole else [])
            if not each.is_whole and each._replace(segment=ALL, segment_value=ALL) == whole
        ]

    def _reference_end(self) -> pl.Expr:
        """Where the reference has no usable window, a series' first windows stand in for it."""
        stand_in = stand_in_end(col("date"), self.record.monitor.finest_grain)
        return pl.when((col("date") <= col("end")) | self.signal.anchor.is_not_null()).then("end").otherwise(stand_in)
