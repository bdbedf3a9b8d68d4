"""Turn days into samples, in batches of bounded memory. No day is pulled twice."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import product
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.schema import ALL
from scorewatch.flows.batches import BATCH_ROWS, Batch, cut
from scorewatch.flows.grouping import Grouper
from scorewatch.flows.ledger import COUNTS, MODEL_DAY, SCHEMAS
from scorewatch.flows.plan import Planner
from scorewatch.metrics import samples, weights
from scorewatch.metrics.windows import PERIOD, WHOLE_POPULATION
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.parallel import in_batches
from scorewatch.warehouse.pull import Puller
from scorewatch.warehouse.spill import Spill

ROWS_AT_ONCE = 3_000_000


class _Job[Result](NamedTuple):
    load: Callable[[], pl.DataFrame]
    use: Callable[[pl.DataFrame], list[Result]]
    held: int
    """About the most rows that it holds at once."""
    pulled: int


class Sampler:
    def __init__(self, feed: Feed, planner: Planner, advance: Callable[[int], None]) -> None:
        self._feed, self._planner, self._advance = feed, planner, advance
        self._puller = Puller(feed, planner.catalog, planner.request.as_of)
        self._spill = Spill(feed.engine.temporary_file)
        self.counted = SCHEMAS["days"].to_frame().select(*MODEL_DAY, *COUNTS)
        """The whole-population counts of each model and day pulled so far."""
        self._grouper = Grouper(feed.fields, feed.monitor.segments, f"[monitors.{feed.name}]", feed.pairing)
        # Rows that carry many columns come in smaller batches.
        self._width = 1 + (len(feed.fields.selected) + len(feed.segments) + len(feed.pairing)) // 3

    def pull[Result](
        self,
        days: pl.DataFrame,
        keep: pl.DataFrame,
        use: Callable[[pl.DataFrame], Result],
        again: pl.DataFrame | None = None,
    ) -> list[Result]:
        """Pull those of `days` not yet pulled, and `use` each batch's samples. Those in `keep` can be taken again.

        The kept days among the periods `again` are used too, in the same threads.
        """
        taking = [] if again is None else self._taking(again.join(self.counted, on=MODEL_DAY, how="semi"), PERIOD, use)
        days = self._planner.days.join(days, on=MODEL_DAY, how="semi").join(self.counted, on=MODEL_DAY, how="anti")
        batches = list(cut(self._planner, days, self._width))
        largest = max((batch.rows for batch in batches), default=0)
        self._make_room(largest, self._width, "The largest day of one model")
        pulls = [pull for batch in batches for pull in batch.pulls]
        for reader, parts in (
            (self._feed.predictions, {part for pull in pulls for part in pull.prediction_parts}),
            (self._feed.outcomes, {part for pull in pulls for part in pull.outcome_parts}),
        ):
            if reader:
                reader.open(sorted(parts))

        wanted, kept = (each.select("model", date="day") for each in (days, days.join(keep, on=MODEL_DAY, how="semi")))
        counted: list[pl.DataFrame] = []

        def work(batch: Batch, rows: pl.DataFrame) -> list[Result]:
            found = self._samples(batch, rows)
            found = samples.among(found, wanted) if batch.wanted_rows < batch.rows else found
            if len(kept) and len(to_keep := samples.among(found, kept)):
                self._spill.keep(to_keep)
            counted.append(found[["model", "segment", "date"]].hstack(weights.counts(found)))
            return [use(found)]

        jobs = [
            _Job(partial(self._puller.rows, batch.pulls), partial(work, batch), batch.rows, batch.wanted_rows)
            for batch in batches
        ]
        results = self._run(taking + jobs)
        if counted:
            whole = pl.concat(counted).filter(WHOLE_POPULATION).rename({"date": "day"})
            self.counted = pl.concat([self.counted, whole[self.counted.columns]])
        return results

    def take[Result](self, days: pl.DataFrame, by: list[str], use: Callable[[pl.DataFrame], Result]) -> list[Result]:
        """`use` the kept samples of `days`, with `by` joined to them.

        A batch never splits a group `by`, except that a large one comes a segment at a time.
        """
        return self._run(self._taking(days, by, use))

    def _taking[Result](
        self, days: pl.DataFrame, by: list[str], use: Callable[[pl.DataFrame], Result]
    ) -> list[_Job[Result]]:
        if days.is_empty():
            return []
        days = days.join(self._planner.days.select(*MODEL_DAY, "rows"), on=MODEL_DAY)
        groups = days.group_by(by).agg(col("rows").sum()).sort(by[::-1])
        segments, largest = [ALL, *self._feed.monitor.segments], groups.select(col("rows").max()).item() or 0
        # Pairing a challenger's rows with the champion's copies both.
        self._make_room(largest, self._width + bool(self._feed.pairing), "The largest week, month or reference")
        limit = BATCH_ROWS // (self._width + len(segments) - 1)

        def load(chosen: list[int], segment: str | None) -> pl.DataFrame:
            wanted = days.join(groups[chosen], on=by, how="semi").drop("rows")
            found = self._spill.take(wanted.select("model", date="day"), segment)
            if found.is_empty():
                return found
            keys = found.select("model", day="date").with_row_index().join(wanted, on=MODEL_DAY, maintain_order="left")
            found = found if len(keys) == len(found) else found[keys["index"]]
            return found.drop("grain", "date").hstack(keys.drop("index", "model"))

        def work(found: pl.DataFrame) -> list[Result]:
            return [use(found)] if len(found) else []

        pieces = product(in_batches(enumerate(groups["rows"]), limit), segments if largest > limit else [None])
        held = largest // 2 if self._feed.has_bare_scores else largest  # half the memory of rows in a join
        return [_Job(partial(load, *piece), work, held, 0) for piece in pieces]

    def _run[Result](self, jobs: list[_Job[Result]]) -> list[Result]:
        if not jobs:
            return []
        results = []
        for job, found in zip(jobs, self._done(jobs), strict=True):
            results += found
            self._advance(job.pulled)
        return results

    def _done[Result](self, jobs: list[_Job[Result]]) -> Iterator[list[Result]]:
        """Small jobs run side by side. Larger ones are loaded one at a time, by every core."""
        spread, largest = self._feed.engine.spread, max(job.held for job in jobs) * self._width
        at_once = ROWS_AT_ONCE // max(largest, BATCH_ROWS)
        if at_once == 1:  # there is still room to load the next while this one is used
            with closing(spread(lambda job: job.load(), jobs, 1)) as loaded:
                yield from (job.use(next(loaded)) for job in jobs)
        else:
            yield from spread(lambda job: job.use(job.load()), jobs, max(at_once, 1))

    def _make_room(self, rows: int, width: int, what: str) -> None:
        if rows * width > ROWS_AT_ONCE:
            from scorewatch.warehouse.memory import require_room

            self._feed.engine.allow(require_room(rows, width, what))

    def _samples(self, batch: Batch, rows: pl.DataFrame) -> pl.DataFrame:
        found = self._grouper.group(rows, self._feed.predictions.source.where)
        if self._feed.monitor.is_probability and not samples.are_probabilities(found):
            for pull in batch.pulls:
                self._puller.refuse_improbable_scores(pull)
        return found.hstack(batch.cells.named(found["cell"])).drop("cell").with_columns(grain=pl.lit("day"))
