"""Cut the days to pull into batches that fit in memory, and those into joins that fit in the processor's cache."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import polars as pl
from polars import col

from scorewatch.flows.plan import Planner
from scorewatch.warehouse.parallel import in_batches, in_even_batches
from scorewatch.warehouse.pull import Cells, Pull

BATCH_ROWS = 1_000_000
# Files that feed many days are scanned again for each batch, which is worth larger batches.
RESCANNING_BATCH_ROWS = 2_400_000
JOIN_OUTCOMES = 120_000


class Batch(NamedTuple):
    cells: Cells
    pulls: list[Pull]
    wanted_rows: int
    """The pulls cover each of their models on each of their days, which may be more."""

    @property
    def rows(self) -> int:
        return sum(pull.rows for pull in self.pulls)


class _Feeders:
    """The parts of one side that feed each day."""

    def __init__(self, feeds: pl.DataFrame, parts: pl.DataFrame) -> None:
        self._of_day: dict[dt.date, list[str]] = dict(feeds.group_by("day").agg(col("part").unique()).rows())
        self._rows: dict[str, int] = dict(parts.select("part", "rows").rows())

    def parts(self, days: Iterable[dt.date]) -> set[str]:
        return {part for day in days for part in self._of_day.get(day, ())}

    def rows(self, days: Iterable[dt.date]) -> int:
        return sum(self._rows[part] for part in self.parts(days))


def cut(planner: Planner, days: pl.DataFrame, width: int) -> Iterator[Batch]:
    """`days` has the `rows` of each wanted model and day. Rows that are `width` times as wide come in fewer."""
    contents, parts = planner.catalog.contents.join(days, on="day", how="semi"), planner.catalog.parts
    predictions = _Feeders(contents, parts.filter(side="predictions"))
    outcomes = _Feeders(planner.links.filter(side="outcomes"), parts.filter(side="outcomes"))
    held, wanted = _by_day(contents, "model", "part", "rows"), _by_day(days, "model", "rows")

    def scanned(runs: list[list[dt.date]]) -> int:
        return sum(side.rows(dates) for side in (predictions, outcomes) for dates in runs)

    def pull(cells: Cells, dates: list[dt.date]) -> Pull:
        models, own_parts, own_rows = set(cells.models), set[str](), 0
        for names, parts, rows in map(held.__getitem__, dates):
            is_wanted = list(map(models.__contains__, names))
            own_parts.update(compress(parts, is_wanted))
            own_rows += sum(compress(rows, is_wanted))
        return Pull(cells, dates, own_rows, sorted(own_parts), sorted(outcomes.parts(dates)), outcomes.rows(dates))

    per_day = [(day, sum(wanted[day][1])) for day in sorted(wanted)]
    small, large = in_even_batches(per_day, BATCH_ROWS // width), in_batches(per_day, RESCANNING_BATCH_ROWS // width)
    for dates in large if scanned(small) > 1.5 * scanned(large) else small:
        per_model = Counter[str]()
        for day in dates:
            per_model.update(dict(zip(*wanted[day], strict=True)))
        apart = _sharing_nothing(dates, predictions, outcomes)
        joins = in_batches(((run, outcomes.rows(run)) for run in apart), JOIN_OUTCOMES)
        for models in in_batches(sorted(per_model.items()), RESCANNING_BATCH_ROWS // width):
            cells = Cells(models, dates[0])
            pulls = [pull(cells, [day for run in runs for day in run]) for runs in joins]
            yield Batch(cells, [each for each in pulls if each.rows], sum(per_model[model] for model in models))


def _by_day(rows: pl.DataFrame, *columns: str) -> dict[dt.date, list[list[Any]]]:
    return {day: lists for day, *lists in rows.group_by("day").agg(columns).rows()}


def _sharing_nothing(dates: list[dt.date], *sides: _Feeders) -> list[list[dt.date]]:
    """The shortest runs of days such that no part feeds two of them."""
    last_fed = [{part: day for day in dates for part in side.parts([day])} for side in sides]
    runs: list[list[dt.date]] = []
    end = dt.date.min
    for day in dates:
        if day > end:
            runs.append([])
        runs[-1].append(day)
        for side, last in zip(sides, last_fed, strict=True):
            end = max([end, *(last[part] for part in side.parts([day]))])
    return runs
