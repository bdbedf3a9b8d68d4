"""Follow one figure of every series, and find where it departs from the reference."""

import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.figures import FIGURES
from scorewatch.metrics.rules import cusum
from scorewatch.metrics.rules.arrays import Flags, Floats, last_where, stretches
from scorewatch.metrics.rules.findings import Finding, Move, Series, counted, shown
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.windows import WHOLE_POPULATION, first_day

STAND_IN_DAYS = {"day": 28, "week": 56, "month": 89}
FEWEST_ROWS = 100
NOTABLE = 2.5  # standard errors, for a segment to be named beside the whole population


@dataclass(frozen=True)
class Signal:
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
    zero_without_reference: bool = False
    """The value is itself a distance from the reference, and so needs none of the reference's windows."""


@dataclass(frozen=True)
class Watch:
    """What counts as a departure."""

    rule: str
    least: Callable[["Track"], Floats | float]
    """The smallest change that matters."""
    directions: tuple[int, ...] = ()
    """By default those in which the figure gets worse."""
    sudden: cusum.Chart = cusum.SUDDEN
    slow: cusum.Chart = cusum.SLOW
    target: float | None = None
    """An ideal value. A move counts only as far as it leads further from that than the reference was."""
    against: str | None = None
    """A column that says what the figure should be. By default it is the reference's figure."""
    advice: str = ""


def follow(record: Record, windows: pl.DataFrame, signal: Signal, *watches: Watch) -> Iterator[Finding]:
    """`windows` are in order of `series` and `date`."""
    watches = tuple(watch for watch in watches if watch.rule not in record.monitor.rules_off)
    start = first_day(col("start"), record.monitor.finest_grain)
    usable = windows.lazy().with_columns(_value=signal.value, _size=signal.size, _variance=signal.variance)
    usable = usable.with_columns(_rows=signal.rows).filter(
        col("_value").is_finite(), col("_size") > 0, col("date") >= start, grain=record.monitor.finest_grain
    )
    if record.monitor.segments:  # a long tail of tiny segments would take much memory, and could show nothing
        usable = usable.filter(WHOLE_POPULATION | (col("_rows").sum().over("series") >= FEWEST_ROWS))
    if watches and len(rows := usable.collect(engine="in-memory")):
        track = Track(record, rows, signal)
        for watch in watches:
            for direction in watch.directions or FIGURES[signal.metric].worse:
                yield from track.departures(watch, direction)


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
        self.in_reference = self.days <= self.heads.select(self._reference_end().to_physical()).to_series().to_numpy()
        self.baseline = cusum.fit(
            self.value, self.packed("_size"), self.packed("_variance"), self.in_reference, signal.calm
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
        return cusum.mean(self.packed(self.signal.metric), self.baseline.weights * self.in_reference)

    @cached_property
    def noise(self) -> Floats:
        return self.record.noise(self.heads)

    @cached_property
    def is_daily_segment(self) -> Flags:
        return np.array([not each.is_whole and each.grain == "day" for each in self.series])

    @cached_property
    def series(self) -> list[Series]:
        return [Series(*row) for row in self.heads.select(col(*(n for n in Series._fields if n in self.heads))).rows()]

    def departures(self, watch: Watch, direction: int) -> Iterator[Finding]:
        base, noise = self.baseline, self.noise
        level = base.level if watch.target is None else watch.target + direction * np.abs(base.level - watch.target)
        change = np.where(self.in_reference, np.nan, direction * (self.value - level))
        least, error = np.asarray(watch.least(self)) * self.record.strictness.size, base.error * noise
        # With many segments, one or another always has a wild day. It takes two.
        sudden_chart = watch.sudden._replace(
            longest_step=np.where(self.is_daily_segment, 0.6 * watch.sudden.alarm, np.inf)
        )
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

        move, *others = self._moves(watch, change, series, self.days[since, series], self.days[opened, series])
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
            account=f"{self._story(watch, move, series, reference)} since {date(since)}, on {rows}.{watch.advice}",
            columns=self.signal.columns,
            others=tuple(others),
        )

    def _moves(self, watch: Watch, change: Floats, series: int, first: float, last: float) -> list[Move]:
        """The series' move over those days, and then those of its segments that stand out, worst first."""
        family = self._family(series)
        days = self.days[:, family]
        during = (days >= first) & (days <= last) & ~self.in_reference[:, family]
        weights = np.where(during, self.baseline.weights[:, family], 0)

        def mean(packed: Floats) -> Floats:
            return cusum.mean(packed[:, family], weights)

        values, changes = mean(self.packed(self.signal.metric)), mean(change)
        expected = mean(self.packed(watch.against)) if watch.against else self.usual[family]
        notable = changes * np.sqrt(weights.sum(axis=0)) > NOTABLE * self.noise[family]
        chosen = [0, *(at for at in np.argsort(-changes) if at and notable[at])]
        return [Move(self.series[family[at]], values[at], expected[at]) for at in chosen]

    def _story(self, watch: Watch, move: Move, series: int, reference: str) -> str:
        verb = "fell" if move.value < move.expected else "rose"
        if watch.against:
            return (
                f"was {shown(self.usual[series])} in {reference}, and has been {shown(move.value)} "
                f"where the scores predict {shown(move.expected)}"
            )
        return f"{verb} from {shown(move.expected)} in {reference} to {shown(move.value)}"

    def _family(self, series: int) -> list[int]:
        """A series and, if it is a whole population, its segments."""
        whole = self.series[series]
        segments = (
            at
            for at, each in enumerate(self.series if whole.is_whole else [])
            if not each.is_whole and (each.model, each.threshold, each.top) == (whole.model, whole.threshold, whole.top)
        )
        return [series, *segments]

    def _reference_end(self) -> pl.Expr:
        """Where the reference has no usable window, a series' first windows stand in for it."""
        if self.signal.zero_without_reference:
            return col("end")
        longest = dt.timedelta(days=STAND_IN_DAYS[self.record.monitor.finest_grain] - 1)
        stand_in = col("date") + pl.min_horizontal(col("end") - col("start"), pl.lit(longest))
        return pl.when(col("date") <= col("end")).then("end").otherwise(stand_in)
