"""SQL that decides which outcome each prediction gets, and what it then counts as.

Every route gives a prediction two times: that of its latest positive outcome and that of its latest
negative one. The later wins. Outcomes without a time share one that is earlier than any other.
"""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass

from scorewatch.configs.values import Span
from scorewatch.metrics.samples import State
from scorewatch.warehouse.engine import literal, refuse
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.labels import Classes

UNDATED = "TIMESTAMP '-infinity'"
_FIELDS = ("outcome_utc", "outcome_local", "whole_day")


@dataclass(frozen=True)
class Matcher:
    feed: Feed
    classes: Classes
    as_of: dt.date

    def in_own_rows(self, predictions: str) -> str:
        """Predictions with `label`, which is 1, 0 or NULL, for outcomes that stand in the prediction table."""
        if not self.feed.monitor.outcomes:
            return _unlabelled(predictions)
        return self._labelled(f"SELECT * FROM (SELECT *, {self._class} AS class FROM ({predictions}))", "class")

    def joined_once(self, predictions: str, outcomes: str | None) -> str:
        """Predictions with `label`, by a plain join. An id with several outcomes multiplies its rows."""
        if outcomes is None:
            return self._labelled(f"SELECT *, NULL AS outcome FROM ({predictions})", "outcome", decided=True)
        joined = f"FROM ({predictions}) AS p LEFT JOIN ({self._usable(outcomes)}) AS o USING ({self._ids})"
        return self._labelled(joined, "class")

    def joined_repeatedly(self, predictions: str, outcomes: str) -> str:
        """Predictions with `label` and `disputed`, however many outcomes an id has."""
        feed, horizon = self.feed, self.feed.monitor.horizon
        if feed.dates_outcomes and horizon:
            fields = ", ".join(f"{field} := {field}" for field in ("class", *_FIELDS))
            gathered = f"list(struct_pack({fields})) AS found"
            times = [
                f"list_max([{self._time('o.')} FOR o IN found IF o.class = {value} AND {self._belongs('o.')}])"
                for value in (1, 0)
            ]
        else:
            gathered = ", ".join(f"max({self._time()}) FILTER (class = {value}) AS time{value}" for value in (1, 0))
            times = ["time1", "time0"]
            if feed.dates_outcomes:
                gathered += "".join(
                    f", max(coalesce(outcome_local, 'infinity')) FILTER (class = {value}) AS local{value}"
                    for value in (1, 0)
                )
                times = [f"CASE WHEN local{value} >= local::DATE THEN time{value} END" for value in (1, 0)]
        # The semi-join keeps the grouping as small as the batch, however large the outcome table is.
        relevant = f"({self._usable(outcomes)}) AS o SEMI JOIN p USING ({self._ids})"
        timed = f"""WITH p AS MATERIALIZED ({predictions})
            SELECT p.*, {times[0]} AS positive_at, {times[1]} AS negative_at
            FROM p LEFT JOIN (SELECT {self._ids}, {gathered} FROM {relevant} GROUP BY ALL) USING ({self._ids})"""
        outcome = f"""CASE WHEN NOT {self._observable} THEN NULL
            WHEN positive_at = negative_at THEN {self._conflict()}
            WHEN positive_at > negative_at OR (negative_at IS NULL AND positive_at IS NOT NULL) THEN 1
            WHEN negative_at IS NOT NULL THEN 0 END"""
        disputed = f"positive_at IS NOT NULL AND negative_at IS NOT NULL AND {self._observable}"
        return self._labelled(
            f"SELECT *, {outcome} AS outcome, {disputed} AS disputed FROM ({timed})", "outcome", decided=True
        )

    def with_state(self, labelled: str, *, deduplicate: bool = False) -> str:
        """Add `state`, the State that a prediction counts as."""
        state = state_of("label")
        if not deduplicate:
            return f"SELECT *, {state} AS state FROM ({labelled})"
        same = f"{self._ids}, cell, utc, score"
        has_id = " AND ".join(f"{column} IS NOT NULL" for column in self.feed.ids)
        own_time = ["outcome_utc DESC NULLS LAST"] if self.feed.dates_outcomes and not self.feed.outcomes else []
        order = ", ".join(["label IS NULL", *own_time, *self.feed.segments])
        rival = "outcome_utc IS NOT DISTINCT FROM first(outcome_utc) OVER copies AND " if own_time else ""
        # Windows are slow, so only rows whose hash repeats go through one.
        return f"""WITH every AS MATERIALIZED (
                SELECT *, {self.row_hash} AS row_hash, {has_id} AND score IS NOT NULL AS comparable FROM ({labelled})
            ), repeated AS MATERIALIZED (SELECT row_hash FROM every WHERE comparable GROUP BY ALL HAVING count(*) > 1)
            SELECT *, {state} AS state FROM every ANTI JOIN repeated USING (row_hash)
            UNION ALL
            SELECT *, CASE WHEN NOT comparable OR row_number() OVER copies = 1 THEN {state}
                WHEN {rival}label <> first(label) OVER copies THEN {self._conflict()}
                ELSE {State.DUPLICATE:d} END
            FROM every SEMI JOIN repeated USING (row_hash) WINDOW copies AS (PARTITION BY {same} ORDER BY {order})"""

    @property
    def row_hash(self) -> str:
        """Equal for the copies of a prediction that was logged twice."""
        return f"hash({self._ids}, cell, local, score)"

    @property
    def shown_id(self) -> str:
        return f"concat_ws(', ', {self._ids})"

    @property
    def _ids(self) -> str:
        return ", ".join(self.feed.ids)

    @property
    def _observable(self) -> str:
        return "observable" if self.feed.monitor.predictions.observable else "true"

    @property
    def _class(self) -> str:
        """An outcome row's label, or NULL if it is unknown or not yet visible."""
        visible = f"outcome_local < {literal(self.as_of)}"
        if self.feed.monitor.events_only:
            return f"CASE WHEN {visible} THEN 1 END"
        if self.feed.dates_outcomes:
            return f"CASE WHEN coalesce({visible}, true) THEN {self.classes.sql()} END"
        return self.classes.sql()

    def _usable(self, outcomes: str) -> str:
        fields = "".join(f", {field}" for field in _FIELDS) if self.feed.dates_outcomes else ""
        return f"FROM (SELECT {self._ids}, {self._class} AS class{fields} FROM ({outcomes})) WHERE class IS NOT NULL"

    def _time(self, of: str = "") -> str:
        return f"coalesce({of}outcome_utc, {UNDATED})" if self.feed.dates_outcomes else UNDATED

    def _belongs(self, of: str = "") -> str:
        """Whether an outcome's time lets it label the prediction."""
        horizon = self.feed.monitor.horizon
        if not self.feed.dates_outcomes:
            return "true"
        from_the_day = f"{of}outcome_local >= local::DATE"
        if horizon is None:
            return f"coalesce({from_the_day}, true)"
        # A bare date on the prediction's own day is not known to be before the prediction.
        starts = f"CASE WHEN {of}whole_day THEN {from_the_day} ELSE {of}outcome_utc >= utc END"
        return f"coalesce({starts} AND {of}outcome_local <= {_later('local', [horizon])}, true)"

    def _labelled(self, rows: str, outcome: str, *, decided: bool = False) -> str:
        monitor = self.feed.monitor
        label = outcome if decided else f"CASE WHEN {self._belongs()} THEN {outcome} END"
        if monitor.events_only:
            has_id = " AND ".join(
                ["true", *(f"{column} IS NOT NULL" for column in self.feed.ids if self.feed.outcomes)]
            )
            matured = f"{_later('local', monitor.waits)} < {literal(self.as_of)}"
            label = f"CASE WHEN {matured} AND {has_id} THEN coalesce({label}, 0) END"
        kept = "COLUMNS(lambda name: name <> 'label')"
        return f"SELECT {kept}, (CASE WHEN {self._observable} THEN {label} END)::UTINYINT AS label FROM ({rows})"

    def _conflict(self) -> str:
        feed = self.feed
        mend = (
            "give the right one a later time"
            if feed.dates_outcomes
            else (f"set `time` in [monitors.{feed.name}.outcomes] so that the latest wins")
        )
        return refuse(
            literal(f'{(feed.outcomes or feed.predictions).source.where}: id "'),
            self.shown_id,
            literal(f'" has conflicting labels, and neither is the latest. Remove the wrong one, or {mend}.'),
        )


def state_of(label: str) -> str:
    """SQL for the State of a row with a `score`, given SQL for its label."""
    return f"(CASE WHEN score IS NULL THEN {State.EXCLUDED:d} ELSE coalesce({label}, {State.UNLABELLED:d}) END)"


def _unlabelled(predictions: str) -> str:
    return f"SELECT *, NULL::UTINYINT AS label FROM ({predictions})"


def _later(time: str, spans: Iterable[Span]) -> str:
    steps = (f" + INTERVAL {span.months} MONTH" if span.months else f" + INTERVAL {span.days} DAY" for span in spans)
    return f"({time}{''.join(steps)})"
