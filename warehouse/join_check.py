"""How well a monitor's outcomes meet its predictions, and why they do not."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

from scorewatch.warehouse.catalog import Catalog
from scorewatch.warehouse.engine import literal
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.matching import later
from scorewatch.warehouse.sources.reader import Reader

# Ways in which two systems spell one id, each as SQL that removes the difference.
_RESPELLINGS = {
    "case or spaces": "lower(trim({}))",
    "leading zeros": "ltrim(trim({}), '0')",
    "a prefix or punctuation": r"nullif(ltrim(regexp_replace({}, '\.0+$|\D', '', 'g'), '0'), '')",
}


@dataclass(frozen=True)
class JoinCheck:
    feed: Feed
    outcomes: Reader
    catalog: Catalog
    as_of: dt.date

    @cached_property
    def by_model(self) -> dict[str, tuple[int, int]]:
        """The predictions whose id is among the outcomes, and all of them."""
        found = self.feed.engine.rows(
            f"""SELECT model, count(*) FILTER (({self._ids}) IN (SELECT ({self._ids}) FROM {self._outcomes})), count(*)
            FROM {self._predictions} GROUP BY model"""
        )
        return {model: (joined, rows) for model, joined, rows in found}

    @property
    def joined(self) -> int:
        return sum(joined for joined, _ in self.by_model.values())

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.by_model.values())

    def why_ids_miss(self) -> str:
        engine, predictions, outcomes = self.feed.engine, self._predictions, self._outcomes
        [(without_id,)] = engine.rows(f"SELECT count(*) FROM {predictions} WHERE NOT ({self.feed.has_id})")
        unmatched = self.rows - self.joined
        if 2 * without_id > unmatched:
            return f"{without_id:,} predictions have no id. Log it, or name another column as `id`."
        left = f"(FROM {predictions} ANTI JOIN {outcomes} USING ({self._ids}))"
        spare = f"(FROM {outcomes} ANTI JOIN {predictions} USING ({self._ids}))"
        for difference, respell in _RESPELLINGS.items():
            key = " || '|' || ".join(respell.format(f"{column}::VARCHAR") for column in self.feed.ids)
            [(more, ours, theirs)] = engine.rows(
                f"""SELECT count(*), min(ours), arg_min(theirs, ours)
                FROM (SELECT {key} AS key, {self.feed.shown_id} AS ours FROM {left})
                JOIN (SELECT {key} AS key, min({self.feed.shown_id}) AS theirs FROM {spare} GROUP BY 1) USING (key)"""
            )
            if 4 * more > unmatched:
                return (
                    f'{more:,} more would join if the ids did not differ by {difference}, as "{ours}" and "{theirs}" '
                    "do. Spell them alike, or convert one side with `query`."
                )
        if not self.joined:
            ours, theirs = (
                engine.rows(f"SELECT min({self.feed.shown_id}) FROM {side}")[0][0] for side in (left, spare)
            )
            return (
                f'Ids look like "{ours}" in the predictions and "{theirs}" in the outcomes. '
                "Check that `id` names the same thing in both, and that they cover the same period."
            )
        return self._why_days_miss(unmatched)

    def why_labels_miss(self) -> list[str]:
        """Why predictions that join have no label."""
        feed, causes = self.feed, {}
        if feed.monitor.predictions.observable:
            causes["are not `observable`"] = "NOT observable"
        if feed.dates_outcomes:
            causes["have an outcome dated before them, so check `time` and `timezone`"] = "outcome_local < local::DATE"
            causes["have an outcome that is dated today or later"] = f"outcome_local >= {literal(self.as_of)}"
            if horizon := feed.monitor.horizon:
                causes["have an outcome after their `horizon`"] = f"outcome_local > {later('local', [horizon])}"
        if not causes:
            return []
        time = "max(outcome_local)" if feed.dates_outcomes else "max(NULL)"
        latest = f"(SELECT {self._ids}, {time} AS outcome_local FROM {self._outcomes} GROUP BY ALL)"
        counts = ", ".join(f"count(*) FILTER ({condition})" for condition in causes.values())
        [found] = feed.engine.rows(f"SELECT {counts} FROM {self._predictions} JOIN {latest} USING ({self._ids})")
        return [f"{count:,} {cause}." for cause, count in zip(causes, found, strict=True) if count]

    def _why_days_miss(self, unmatched: int) -> str:
        [(first, last, outside)] = self.feed.engine.rows(
            f"""WITH span AS (SELECT min(local)::DATE AS first, max(local)::DATE AS last
                FROM {self._predictions} SEMI JOIN {self._outcomes} USING ({self._ids}))
            SELECT first, last, count(*) FILTER (local::DATE NOT BETWEEN first AND last)
            FROM {self._predictions}, span GROUP BY ALL"""
        )
        if 2 * outside > unmatched:
            return (
                f"Only predictions from {first} to {last} have outcomes. That is expected if later ones are still "
                "to come; otherwise the outcome table is cut short."
            )
        return (
            "The others are spread over the whole period. If the table lists only the cases in which the event "
            "happened, remove `label` and set `time` and `horizon`. If some cases cannot have one, set `observable`."
        )

    @property
    def _ids(self) -> str:
        return ", ".join(self.feed.ids)

    @cached_property
    def _predictions(self) -> str:
        return (
            f"(FROM ({self.feed.with_model(self._select(self.feed.predictions))}) WHERE local < {literal(self.as_of)})"
        )

    @cached_property
    def _outcomes(self) -> str:
        return f"({self._select(self.outcomes)})"

    def _select(self, reader: Reader) -> str:
        return reader.select(list(reader.versions), self.catalog.id_kinds)
