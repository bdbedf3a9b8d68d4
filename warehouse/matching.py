"""SQL that decides which outcome each prediction gets, and what it then counts as."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass

from scorewatch.configs.values import Span
from scorewatch.metrics.samples import State
from scorewatch.warehouse.engine import literal, refuse
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.labels import Classes

UNDATED, NEVER = "TIMESTAMP '-infinity'", "TIMESTAMP 'infinity'"
_FIELDS = ("outcome_utc", "outcome_local", "whole_day")


@dataclass(frozen=True)
class Matcher:
    feed: Feed
    classes: Classes
    as_of: dt.date
    every_label_known: bool

    def in_own_rows(self, predictions: str) -> str:
        """Predictions with their `label`, for outcomes that stand in the prediction table."""
        return self._labelled(f"SELECT *, {self._said} AS said FROM ({predictions})", self._if_it_belongs)

    def joined_once(self, predictions: str, outcomes: str | None) -> str:
        """Predictions with their `label`, by a plain join. An id with several outcomes multiplies its rows."""
        if outcomes is None:
            return self._labelled(predictions, self.feed.fields.no_label)
        # An outcome that says nothing does no harm here, except that it makes its id look repeated.
        # Behind a filter DuckDB expects few outcomes, and would hold them in memory even if they are the larger side.
        is_tidy = self.every_label_known or self.feed.monitor.events_only
        outcomes = self._saying(outcomes) if is_tidy else self._usable(outcomes)
        joined = f"FROM ({predictions}) AS p LEFT JOIN ({outcomes}) AS o USING ({self._ids})"
        return self._labelled(joined, self._if_it_belongs)

    def joined_repeatedly(self, predictions: str, outcomes: str) -> str:
        """Predictions with their `label` and whether it is `disputed`, however many outcomes an id has.

        Deciding for each prediction is slow, and for most ids the outcomes alone show which one can win.
        """
        ids, horizon, usable = self._ids, self.feed.monitor.horizon, self._usable(outcomes)
        clear, unclear = (f"FROM ({predictions}) {kind} JOIN unclear USING ({ids})" for kind in ("ANTI", "SEMI"))
        if horizon and self.feed.dates_outcomes:
            tables = f"o AS MATERIALIZED ({self._in_sequence(usable)}), known AS NOT MATERIALIZED (FROM o)"
            joined = self._last_until(clear, "known", horizon)
        else:
            tables = f"o AS MATERIALIZED ({usable}), known AS MATERIALIZED ({self._as_one('FROM o')})"
            joined = f"FROM ({clear}) LEFT JOIN known USING ({ids})"
        decided = self._decided(unclear, f"FROM o SEMI JOIN unclear USING ({ids})")
        return f"""WITH {tables},
            unclear AS MATERIALIZED (SELECT DISTINCT {ids} FROM known WHERE is_clear IS NOT TRUE)
            {self._labelled(joined, self._if_it_belongs)}
            UNION ALL BY NAME
            {self._labelled(decided, f"CASE WHEN undecided THEN {self._conflict()} ELSE said END")}"""

    def _as_one(self, outcomes: str) -> str:
        """Without a horizon, an id's outcomes that agree are as good as the one that is in range the longest."""
        time = ", CASE WHEN count(outcome_local) = count(*) THEN max(outcome_local) END AS outcome_local"
        return f"""SELECT {self._ids}, min(said) AS said, min(said) = max(said) AS is_clear
            {time if self.feed.dates_outcomes else ""} FROM ({outcomes}) GROUP BY {self._ids}"""

    def _in_sequence(self, outcomes: str) -> str:
        """Each outcome with the `next_time` of its id. It is clear if the next one always takes its place.

        That fails for a conflict at one time, for dates among times or blanks, and in an hour that a clock repeats.
        """
        time, whole_day, said = (f"lead({field}) OVER by_time" for field in ("outcome_utc", "whole_day", "said"))
        replaces = f"{time} > outcome_utc OR {time} IS NOT DISTINCT FROM outcome_utc AND {said} = said"
        return f"""SELECT *, lead(outcome_local, 1, {NEVER}) OVER by_time AS next_time,
                next_time = {NEVER} OR ({replaces}) AND {whole_day} IS NOT DISTINCT FROM whole_day AS is_clear
            FROM ({outcomes}) WINDOW by_time AS (PARTITION BY {self._ids} ORDER BY outcome_local NULLS LAST)"""

    def _last_until(self, predictions: str, outcomes: str, horizon: Span) -> str:
        """Predictions, each with the last outcome in sequence that is not past its horizon."""
        same_id = " AND ".join(f"p.{column} = s.{column}" for column in self.feed.ids)
        return f"""SELECT p.*, s.* EXCLUDE ({self._ids})
            FROM (SELECT *, {later("local", [horizon])} AS until FROM ({predictions})) AS p
            LEFT JOIN {outcomes} AS s
            ON {same_id} AND coalesce(outcome_local, {UNDATED}) <= until AND until < next_time"""

    def _decided(self, predictions: str, outcomes: str) -> str:
        """Of the outcomes that belong to a prediction the latest wins. Any with a time is later than one without."""
        seen = f"coalesce(outcome_utc, {UNDATED})" if self.feed.dates_outcomes else UNDATED
        return f"""WITH p AS MATERIALIZED (SELECT *, row_number() OVER () AS nth FROM ({predictions})),
            own AS MATERIALIZED (
                SELECT nth, {seen} AS seen, said FROM p JOIN ({outcomes}) USING ({self._ids})
                WHERE {self._observable} AND {self._belongs()}
            ),
            latest AS (SELECT nth, max(seen) AS seen, min(said) <> max(said) AS disputed FROM own GROUP BY nth),
            decided AS (
                SELECT nth, disputed, min(said) AS said, min(said) <> max(said) AS undecided
                FROM own JOIN latest USING (nth, seen) GROUP BY nth, disputed
            )
            FROM p LEFT JOIN decided USING (nth)"""

    def with_state(self, labelled: str) -> str:
        """Add `state`, the State that a prediction counts as."""
        return f"SELECT *, {self.feed.fields.state} AS state FROM ({labelled})"

    def with_copies_marked(self, labelled: str) -> str:
        """Like `with_state`, but all copies of a prediction save one count as duplicates. This is slow."""
        same = f"{self._ids}, first_key, utc, score"
        own_time = ["outcome_utc DESC NULLS LAST"] if self.feed.dates_outcomes and not self.feed.outcomes else []
        order = ", ".join(["label IS NULL", *own_time, *self.feed.segments, *self.feed.fields.selected.values()])
        rival = "outcome_utc IS NOT DISTINCT FROM first(outcome_utc) OVER copies AND " if own_time else ""
        comparable = f"{self.feed.has_id} AND score IS NOT NULL"
        return f"""SELECT *, CASE WHEN NOT ({comparable}) OR row_number() OVER copies = 1 THEN {self.feed.fields.state}
                WHEN {rival}label <> first(label) OVER copies THEN {self._conflict()}
                ELSE {State.DUPLICATE:d} END AS state
            FROM ({labelled}) WINDOW copies AS (PARTITION BY {same} ORDER BY {order})"""

    @property
    def row_hash(self) -> str:
        """Equal for the copies of a prediction that was logged twice."""
        return f"hash({self._ids}, first_key, local, score)"

    @property
    def _ids(self) -> str:
        return ", ".join(self.feed.ids)

    @property
    def _observable(self) -> str:
        return "observable" if self.feed.monitor.predictions.observable else "true"

    @property
    def _said(self) -> str:
        """What an outcome row says, or NULL if that is unknown or not yet visible."""
        visible, label = f"outcome_local < {literal(self.as_of)}", self.feed.fields.label(self.classes)
        if self.feed.monitor.events_only:
            return f"CASE WHEN {visible} THEN 1::UTINYINT END"
        return f"CASE WHEN coalesce({visible}, true) THEN {label} END" if self.feed.dates_outcomes else label

    @property
    def _if_it_belongs(self) -> str:
        return _only_if(self._belongs(), "said")

    def _saying(self, outcomes: str) -> str:
        fields = "".join(f", {field}" for field in _FIELDS) if self.feed.dates_outcomes else ""
        return f"SELECT {self._ids}, {self._said} AS said{fields} FROM ({outcomes})"

    def _usable(self, outcomes: str) -> str:
        return f"FROM ({self._saying(outcomes)}) WHERE said IS NOT NULL"

    def _belongs(self) -> str:
        """Whether an outcome's time lets it label the prediction."""
        horizon = self.feed.monitor.horizon
        if not self.feed.dates_outcomes:
            return "true"
        from_the_day = "outcome_local >= local::DATE"
        if horizon is None:
            return f"coalesce({from_the_day}, true)"
        # A bare date on the prediction's own day is not known to be before the prediction.
        starts = f"CASE WHEN whole_day THEN {from_the_day} ELSE outcome_utc >= utc END"
        return f"coalesce({starts} AND outcome_local <= {later('local', [horizon])}, true)"

    def _labelled(self, rows: str, label: str) -> str:
        monitor = self.feed.monitor
        if monitor.events_only:
            has_id = self.feed.has_id if self.feed.outcomes else "true"
            matured = f"{later('local', monitor.waits)} < {literal(self.as_of)}"
            label = f"CASE WHEN {matured} AND {has_id} THEN coalesce({label}, 0) END"
        kept = "* EXCLUDE (label)" if self.feed.predictions.columns.label else "*"
        return f"SELECT {kept}, {_only_if(self._observable, label)} AS label FROM ({rows})"

    def _conflict(self) -> str:
        feed = self.feed
        mend = (
            "give the right one a later time"
            if feed.dates_outcomes
            else (f"set `time` in [monitors.{feed.name}.outcomes] so that the latest wins")
        )
        return refuse(
            literal(f'{(feed.outcomes or feed.predictions).source.where}: id "'),
            feed.shown_id,
            literal(f'" has conflicting labels, and neither is the latest. Remove the wrong one, or {mend}.'),
        )


def _only_if(condition: str, value: str) -> str:
    """DuckDB would drop a condition that is always true, but each query pays for planning it."""
    return value if condition == "true" else f"CASE WHEN {condition} THEN {value} END"


def later(time: str, spans: Iterable[Span]) -> str:
    steps = (f" + INTERVAL {span.months} MONTH" if span.months else f" + INTERVAL {span.days} DAY" for span in spans)
    return f"({time}{''.join(steps)})"
