"""Pull a batch of days through DuckDB, as narrow rows: an integer key, the score and any segments."""

import datetime as dt
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError, TransientError
from scorewatch.metrics.samples import State
from scorewatch.warehouse.catalog import Catalog, only_days
from scorewatch.warehouse.engine import aliased, literal, literals, looked_up
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.id_index import has_repeats
from scorewatch.warehouse.matching import Matcher


class Batch(NamedTuple):
    """Every listed model on every listed day, and where its rows are."""

    models: list[str]
    days: list[dt.date]
    rows: int
    prediction_parts: list[str]
    outcome_parts: list[str]
    contents: pl.DataFrame
    """All that the prediction parts hold, as in the catalog."""

    def cells(self, cell: pl.Series) -> pl.DataFrame:
        """The model and day that each cell number stands for."""
        offset = (cell // len(self.models)).cast(pl.Int32)
        day = (pl.Series([self.days[0]]).to_physical() + offset).cast(pl.Date)
        return pl.DataFrame({"model": pl.Series(self.models).gather(cell % len(self.models)), "date": day})


class Puller:
    """Most tables repeat neither outcomes nor predictions, so a batch is first pulled as if none did.

    A count and a hash per row show when that was wrong. The batch is then pulled again, as are all later ones.
    """

    def __init__(self, feed: Feed, catalog: Catalog, as_of: dt.date) -> None:
        self._feed, self._catalog, self._id_kinds = feed, catalog, catalog.id_kinds
        self._matcher = Matcher(feed, feed.fields.classify(catalog.labels), as_of)
        self._outcomes_repeat = self._predictions_repeat = False
        clean = catalog.parts.filter("no_repeats", side="predictions")
        self._clean_shard = dict(clean.select("part", col("shards").list.first()).rows())

    def pull(self, batch: Batch) -> pl.DataFrame:
        """Rows of `key`, `score` and segments, as `samples.group` takes them."""
        may_repeat = self._may_repeat(batch)
        with self._feed.explaining():
            while True:
                grouped = self._outcomes_repeat and bool(batch.outcome_parts)
                deduplicated = may_repeat and self._predictions_repeat
                rows = self._feed.engine.frame(
                    self._query(batch, grouped, deduplicated, hashed=may_repeat and not deduplicated)
                )
                if len(rows) > batch.rows and batch.outcome_parts and not grouped:
                    self._outcomes_repeat = True
                elif len(rows) != batch.rows or rows["key"].has_nulls():
                    raise TransientError(f"{self._feed.predictions.source.where} changed while it was read. Run again.")
                elif "row_hash" in rows.columns and has_repeats(rows["row_hash"]):
                    self._predictions_repeat = True
                else:
                    break
            if "disputed" in rows.columns and rows["disputed"].any():
                self._refuse_ambiguous_ids(batch)
        return self._feed.fields.checked(rows.drop("row_hash", "disputed", strict=False), self._where(batch))

    def refuse_improbable_scores(self, batch: Batch) -> None:
        predictions = self._predictions(batch)
        [(part, score, rows)] = self._feed.engine.rows(
            f"""SELECT part, arg_max(score, abs(score)), count(*) FROM ({predictions})
            WHERE score NOT BETWEEN 0 AND 1 GROUP BY part ORDER BY part LIMIT 1"""
        )
        raise DataError(
            f'{batch.prediction_parts[part]}: column "{self._feed.monitor.predictions.score}" holds {score!r}, but '
            f"probabilities lie between 0 and 1 ({rows:,} {'row is' if rows == 1 else 'rows are'} outside). Mend the "
            f'scores, or set score_type = "rank" in [monitors.{self._feed.name}] if they are points or logits.'
        )

    def _query(self, batch: Batch, grouped: bool, deduplicated: bool, *, hashed: bool) -> str:
        feed, matcher = self._feed, self._matcher
        columns = [
            "first_key + state AS key",
            aliased(feed.fields.selected),
            *feed.segments,
            *feed.pairing,
        ]
        if hashed:
            columns.append(f"{matcher.row_hash} AS row_hash")
        if grouped and not feed.monitor.horizon:
            columns.append("disputed")
        rows = matcher.with_state(self._labelled(batch, grouped), deduplicate=deduplicated)
        # One row too many shows that the join multiplies rows, and all of them might not fit in memory.
        return f"SELECT {', '.join(columns)} FROM ({rows}) LIMIT {batch.rows + 1}"

    def _labelled(self, batch: Batch, grouped: bool) -> str:
        predictions, reader = self._predictions(batch), self._feed.outcomes
        if reader is None:
            return self._matcher.in_own_rows(predictions)
        if not batch.outcome_parts:
            return self._matcher.joined_once(predictions, None)
        join = self._matcher.joined_repeatedly if grouped else self._matcher.joined_once
        return join(predictions, reader.select(batch.outcome_parts, self._id_kinds))

    def _predictions(self, batch: Batch) -> str:
        first, last, held = batch.days[0], batch.days[-1], batch.contents
        between = held.filter(col("day").is_between(first, last))
        days = (first, last) if len(between) < len(held) else None
        needed = {
            f"local::DATE BETWEEN {literal(first)} AND {literal(last)}": days,
            f"local::DATE IN ({literals(batch.days)})": not set(between["day"].unique()) <= set(batch.days),
            f"model IN ({literals(batch.models)})": not set(between["model"].unique()) <= set(batch.models),
        }
        conditions = [condition for condition, is_needed in needed.items() if is_needed] or ["true"]
        keys_a_day = len(batch.models) * len(State)
        if only := only_days(held, batch.prediction_parts):
            day = looked_up(((each - first).days * keys_a_day for each in only), "part")
        else:
            day = f"(local::DATE - {literal(first)})::INTEGER * {keys_a_day}"
        rows = self._scored(self._feed.predictions.select(batch.prediction_parts, self._id_kinds, days))
        first_key = f"{day} + {self._feed.model_number(batch.models, len(State))}"
        return f"SELECT *, {first_key} AS first_key FROM ({rows}) WHERE {' AND '.join(conditions)}"

    def _may_repeat(self, batch: Batch) -> bool:
        """The id index rules repeats out if it found none, and saw each day's parts together."""
        if not self._feed.ids:
            return False
        shards = {part: self._clean_shard.get(part) for part in batch.prediction_parts}
        if None in shards.values():
            return True
        seen = batch.contents.select("model", "day", col("part").replace_strict(shards)).unique()
        return len(set(shards.values())) > 1 and seen.select("model", "day").is_duplicated().any()

    def _scored(self, predictions: str) -> str:
        return self._feed.fields.scored(self._feed.with_model(predictions))

    def _where(self, batch: Batch) -> str:
        parts = [*batch.prediction_parts, *batch.outcome_parts]
        sources = " or ".join(reader.source.where for reader in self._feed.readers.values())
        return " or ".join(parts) if len(parts) <= 2 else f"{sources}, for {batch.days[0]} to {batch.days[-1]}"

    def _refuse_ambiguous_ids(self, batch: Batch) -> None:
        """Without a horizon, a later label is a correction only if each model scored the id once."""
        feed, catalog, ids = self._feed, self._catalog, ", ".join(self._feed.ids)
        days = catalog.links.filter(col("part").is_in(batch.outcome_parts))["day"]
        parts = catalog.contents.filter(col("day").is_in(days.implode()))["part"].unique().to_list()
        predictions = self._scored(feed.predictions.select(parts, self._id_kinds))
        found = feed.engine.rows(
            f"""SELECT {feed.shown_id}, model FROM ({predictions})
            SEMI JOIN (FROM ({self._labelled(batch, grouped=True)}) WHERE disputed) USING ({ids})
            WHERE local < {literal(self._matcher.as_of)} AND score IS NOT NULL
            GROUP BY {ids}, model HAVING min(utc) < max(utc) ORDER BY ALL LIMIT 1"""
        )
        if found and feed.outcomes:
            raise DataError(
                f'{feed.outcomes.source.where}: id "{found[0][0]}" has conflicting labels, and model "{found[0][1]}" '
                f"scored it at several times, so it is unclear which label belongs to which prediction. Set `horizon` "
                f"in [monitors.{feed.name}.outcomes], or add a column to `id` that tells the predictions apart."
            )
