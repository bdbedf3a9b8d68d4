"""Pull some days through DuckDB, as narrow rows: an integer key, the score and any segments."""

import datetime as dt
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.errors import DataError, TransientError
from scorewatch.metrics.samples import CLASSES, State
from scorewatch.metrics.sorting import REPEATS
from scorewatch.warehouse.catalog import Catalog
from scorewatch.warehouse.engine import aliased, literal, literals, looked_up
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.id_index import repeated
from scorewatch.warehouse.matching import Matcher
from scorewatch.warehouse.sources.spool import copy_to, rows_of

# Scorecards give few distinct scores. DuckDB then counts equal rows faster than it hands them all over.
LEAST_REPEATS = 32
FEWEST_SCORES = 10
SAMPLED_ROWS = 8192
REPEATED_OUTCOMES_AT_ONCE = 750_000  # DuckDB holds them, and beyond its limit may fail instead of spilling
_TYPES = {"key": pl.Int32, "score": pl.Float64, "disputed": pl.Boolean, REPEATS: pl.Int64}


class Cells(NamedTuple):
    """Numbers for models on days: each day from `first_day` on has one for every model."""

    models: list[str]
    first_day: dt.date

    def named(self, cell: pl.Series) -> pl.DataFrame:
        offset, model = np.divmod(cell.to_numpy(), len(self.models))
        day = np.datetime64(self.first_day) + offset.astype("timedelta64[D]")
        return pl.DataFrame({"model": pl.Series(self.models).gather(model), "date": day})


class Pull(NamedTuple):
    """Every model of `cells` on every listed day, and where its rows are."""

    cells: Cells
    days: list[dt.date]
    rows: int
    prediction_parts: list[str]
    outcome_parts: list[str]
    outcome_rows: int
    """All that those parts hold."""


class Puller:
    """Most tables repeat neither outcomes nor predictions, so days are first pulled as if none did.

    Too many rows show that outcomes repeat. Those days are pulled again with a slower join, as are all later ones.
    A hash per row shows which predictions may be copies, and only those are looked at again.
    """

    def __init__(self, feed: Feed, catalog: Catalog, as_of: dt.date) -> None:
        self._feed, self._catalog, self._id_kinds = feed, catalog, catalog.id_kinds
        classes = feed.fields.classify(catalog.labels)
        outcome_rows = catalog.parts.filter(side="outcomes")["rows"].sum()
        known = catalog.labels.filter(col("label").is_in([*classes.positive, *classes.negative]))["rows"].sum()
        self._matcher = Matcher(feed, classes, as_of, every_label_known=known == outcome_rows)
        self._outcomes_repeat = False
        self._scores_repeat: bool | None = None if feed.has_bare_scores else False
        as_read = {name: name for name in (*feed.segments, *feed.pairing)}
        self._columns = {"key": "first_key + state"} | feed.fields.selected | as_read
        held = catalog.contents.group_by("part").agg(col("day", "model").unique()).rows()
        self._days_in: dict[str, list[dt.date | None]] = {part: days for part, days, _ in held}
        self._models_in: dict[str, list[str]] = {part: models for part, _, models in held}
        self._may_repeat = set(catalog.days_that_may_repeat()) if feed.ids else set()

    def rows(self, pulls: list[Pull]) -> pl.DataFrame:
        """Rows of `key`, `score` and segments, as `sorting.group` takes them."""
        return _stacked(map(self._rows, pulls))

    def _rows(self, pull: Pull) -> pl.DataFrame:
        with self._feed.explaining():
            predictions, grouped = self._predictions(pull), self._outcomes_repeat and bool(pull.outcome_parts)
            rows = self._first_look(pull, predictions, grouped)
            if _count(rows) > pull.rows and pull.outcome_parts and not grouped:
                grouped = self._outcomes_repeat = True
                rows = self._first_look(pull, predictions, grouped)
            self._require_all(pull, rows)
            if "disputed" in rows.columns and rows["disputed"].any():
                self._refuse_ambiguous_ids(pull)
            if "row_hash" in rows.columns and len(suspects := repeated(rows["row_hash"])):
                others = rows.filter(~col("row_hash").is_in(suspects.implode()))[list(self._columns)]
                rows = pl.concat([others, self._with_copies_marked(pull, predictions, grouped, suspects)])
                self._require_all(pull, rows)
        wanted = [column for column in rows if column.name in (*self._columns, REPEATS)]
        return self._feed.fields.checked(pl.DataFrame(wanted), self._where(pull))

    def refuse_improbable_scores(self, pull: Pull) -> None:
        """If the pull has any."""
        predictions = self._predictions(pull)
        found = self._feed.engine.rows(
            f"""SELECT part, arg_max(score, abs(score)), count(*) FROM ({predictions})
            WHERE score NOT BETWEEN 0 AND 1 GROUP BY part ORDER BY part LIMIT 1"""
        )
        if not found:
            return
        [(part, score, rows)] = found
        raise DataError(
            f'{pull.prediction_parts[part]}: column "{self._feed.monitor.predictions.score}" holds {score!r}, but '
            f"probabilities lie between 0 and 1 ({rows:,} {'row is' if rows == 1 else 'rows are'} outside). Mend the "
            f'scores, or set score_type = "rank" in [monitors.{self._feed.name}] if they are points or logits.'
        )

    def _first_look(self, pull: Pull, predictions: str, grouped: bool) -> pl.DataFrame:
        columns = self._columns | ({"disputed": "disputed"} if grouped and not self._feed.monitor.horizon else {})
        columns |= {} if self._may_repeat.isdisjoint(pull.days) else {"row_hash": self._matcher.row_hash}

        def looked(labelled: str) -> pl.DataFrame:
            # One row too many shows that the join multiplies rows, and all of them might not fit in memory.
            query = f"SELECT {aliased(columns)} FROM ({self._matcher.with_state(labelled)}) LIMIT {pull.rows + 1}"
            if "row_hash" not in columns and self._has_few_scores(pull, predictions):
                most = pull.rows // LEAST_REPEATS
                tallied = self._feed.engine.rows(f"SELECT *, count(*) FROM ({query}) GROUP BY ALL LIMIT {most + 1}")
                if 0 < len(tallied) <= most:
                    types = {name: _TYPES.get(name, pl.String) for name in (*columns, REPEATS)}
                    return pl.DataFrame(list(zip(*tallied, strict=True)), types, orient="col")
                self._scores_repeat = False
            return self._feed.engine.frame(query)

        return _stacked(map(looked, self._labelled(pull, predictions, grouped)))

    def _has_few_scores(self, pull: Pull, predictions: str) -> bool:
        """A guess from the first rows of the first large pull. A wrong one costs a pull, and changes no figure."""
        lists = len(pull.cells.models) * len(pull.days) * len(CLASSES)
        most = min(pull.rows // (lists * LEAST_REPEATS), SAMPLED_ROWS // 4)
        if most < FEWEST_SCORES:
            return False
        if self._scores_repeat is None:
            values = ", ".join(["score", *self._feed.segments])
            sample = f"SELECT DISTINCT {values} FROM (FROM ({predictions}) LIMIT {SAMPLED_ROWS})"
            self._scores_repeat = self._feed.engine.rows(f"SELECT count(*) FROM ({sample})")[0][0] <= most
        return self._scores_repeat

    def _with_copies_marked(self, pull: Pull, predictions: str, grouped: bool, hashes: pl.Series) -> pl.DataFrame:
        suspects = f"FROM ({predictions}) SEMI JOIN suspects ON suspect = {self._matcher.row_hash}"
        frames = {"suspects": hashes.to_frame("suspect")}
        marked = map(self._matcher.with_copies_marked, self._labelled(pull, suspects, grouped, **frames))
        queries = (f"SELECT {aliased(self._columns)} FROM ({rows})" for rows in marked)
        return pl.concat(self._feed.engine.frame(query, **frames) for query in queries)

    def _require_all(self, pull: Pull, rows: pl.DataFrame) -> None:
        if _count(rows) != pull.rows or rows["key"].has_nulls():
            raise TransientError(f"{self._feed.predictions.source.where} changed while it was read. Run again.")

    def _labelled(self, pull: Pull, predictions: str, grouped: bool, **frames: object) -> Iterator[str]:
        """Queries that between them label each prediction. Each must be run before the next is asked for."""
        reader, matcher = self._feed.outcomes, self._matcher
        if reader is None:
            yield matcher.in_own_rows(predictions)
            return
        outcomes = reader.select(pull.outcome_parts, self._id_kinds) if pull.outcome_parts else None
        if not (outcomes and grouped):
            yield matcher.joined_once(predictions, outcomes)
        elif pull.outcome_rows <= REPEATED_OUTCOMES_AT_ONCE:
            yield matcher.joined_repeatedly(predictions, outcomes)
        else:
            yield from starmap(matcher.joined_repeatedly, self._by_share_of_ids(predictions, outcomes, frames))

    def _by_share_of_ids(self, predictions: str, outcomes: str, frames: dict[str, object]) -> Iterator[tuple[str, str]]:
        """Most of the outcomes may be other days', or each id may have one for every day of its horizon."""
        engine, ids, file = self._feed.engine, ", ".join(self._feed.ids), self._feed.engine.temporary_file()
        try:
            [(own,)] = engine.rows(
                copy_to(file, f"FROM ({outcomes}) SEMI JOIN ({predictions}) USING ({ids})"), **frames
            )
            shares = own // REPEATED_OUTCOMES_AT_ONCE + 1
            for share in range(shares):
                chosen = f"hash(hash({ids})) % {shares} = {share}"  # the join needs all bits of the first hash to vary
                yield f"FROM ({predictions}) WHERE {chosen}", f"FROM ({rows_of(file)}) WHERE {chosen}"
        finally:
            file.unlink(missing_ok=True)

    def _predictions(self, pull: Pull) -> str:
        (models, origin), parts, first, last = pull.cells, pull.prediction_parts, pull.days[0], pull.days[-1]
        held = [self._days_in[part] for part in parts]
        unwanted = set().union(*held) - set(pull.days)
        between = {day for day in unwanted if day and first <= day <= last}
        days = (first, last) if unwanted - between else None
        needed = {
            f"local::DATE BETWEEN {literal(first)} AND {literal(last)}": days,
            f"local::DATE IN ({literals(pull.days)})": between,
            f"model IN ({literals(models)})": set().union(*(self._models_in[part] for part in parts)) - set(models),
        }
        conditions = [condition for condition, is_needed in needed.items() if is_needed] or ["true"]
        keys_a_day = len(models) * len(State)
        if all(len(each) == 1 for each in held):  # no time needs reading
            day = looked_up(((each - origin).days * keys_a_day for [each] in held if each), "part")
        else:
            day = f"(local::DATE - {literal(origin)})::INTEGER * {keys_a_day}"
        rows = self._scored(self._feed.predictions.select(parts, self._id_kinds, days))
        first_key = f"{day} + {self._feed.model_number(models, len(State))}"
        return f"SELECT *, {first_key} AS first_key FROM ({rows}) WHERE {' AND '.join(conditions)}"

    def _scored(self, predictions: str) -> str:
        return self._feed.fields.scored(self._feed.with_model(predictions))

    def _where(self, pull: Pull) -> str:
        parts = [*pull.prediction_parts, *pull.outcome_parts]
        sources = " or ".join(reader.source.where for reader in self._feed.readers.values())
        return " or ".join(parts) if len(parts) <= 2 else f"{sources}, for {pull.days[0]} to {pull.days[-1]}"

    def _refuse_ambiguous_ids(self, pull: Pull) -> None:
        """Without a horizon, a later label is a correction only if each model scored the id once."""
        feed, catalog, ids = self._feed, self._catalog, ", ".join(self._feed.ids)
        days = catalog.links.filter(col("part").is_in(pull.outcome_parts))["day"]
        parts = catalog.contents.filter(col("day").is_in(days.implode()))["part"].unique().to_list()
        predictions = self._scored(feed.predictions.select(parts, self._id_kinds))
        found = sorted(
            row
            for labelled in self._labelled(pull, self._predictions(pull), grouped=True)
            for row in feed.engine.rows(
                f"""SELECT {feed.shown_id}, model FROM ({predictions})
                SEMI JOIN (FROM ({labelled}) WHERE disputed) USING ({ids})
                WHERE local < {literal(self._matcher.as_of)} AND score IS NOT NULL
                GROUP BY {ids}, model HAVING min(utc) < max(utc) ORDER BY ALL LIMIT 1"""
            )
        )
        if found and feed.outcomes:
            raise DataError(
                f'{feed.outcomes.source.where}: id "{found[0][0]}" has conflicting labels, and model "{found[0][1]}" '
                f"scored it at several times, so it is unclear which label belongs to which prediction. Set `horizon` "
                f"in [monitors.{feed.name}.outcomes], or add a column to `id` that tells the predictions apart."
            )


def _stacked(found: Iterable[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(found, how="diagonal")
    return rows.with_columns(col(REPEATS).fill_null(1)) if REPEATS in rows.columns else rows


def _count(rows: pl.DataFrame) -> int:
    return int(rows[REPEATS].sum()) if REPEATS in rows.columns else len(rows)
