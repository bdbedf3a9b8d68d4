"""Turn a source's own columns into the typed columns that everything else reads.

id0, id1...                     BIGINT or VARCHAR
local, utc                      the prediction's time on the project's wall clock, and in UTC
score                           DOUBLE, NULL where it is missing or NaN
model, segment0, segment1...    VARCHAR
observable                      BOOLEAN
label                           VARCHAR
outcome_local, outcome_utc      the outcome's time
whole_day                       whether the outcome's time is only a date
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from scorewatch.configs.errors import DataError, suggest
from scorewatch.warehouse.engine import literal, literals, name, refuse
from scorewatch.warehouse.sources.base import PART, Scan
from scorewatch.warehouse.zones import to_local, to_utc, without_zone

IdKind = Literal["integer", "number", "text"]
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>")
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
_NUMBERS = (*_INTEGERS, "UBIGINT", "HUGEINT", "UHUGEINT", "FLOAT", "DOUBLE", "DECIMAL")
_INSTANT = "TIMESTAMP WITH TIME ZONE"


@dataclass(frozen=True)
class Columns:
    """The columns wanted from a source, by their own names."""

    section: str
    """Where the user named them, for messages."""
    zone: str = "UTC"
    source_zone: str | None = None
    outcome_zone: str | None = None
    ids: tuple[str, ...] = ()
    time: str | None = None
    score: str | None = None
    model: str | None = None
    segments: tuple[str, ...] = ()
    observable: str | None = None
    label: str | None = None
    outcome_time: str | None = None


class Typed(NamedTuple):
    expressions: dict[str, str]
    """SQL over the scan for each typed column."""
    id_kinds: tuple[IdKind, ...]
    parses_text: bool
    """Whether reading costs enough to be worth doing only once."""
    raw_time: str | None
    """The prediction time as stored, if a filter on it lets Parquet skip row groups."""


def type_columns(scan: Scan, columns: Columns) -> Typed:
    def find(wanted: str) -> _Column:
        return _Column(scan, columns, wanted)

    ids = [find(wanted) for wanted in columns.ids]
    found = {f"id{i}": column.id() for i, column in enumerate(ids)}
    found |= {f"segment{i}": find(wanted).text() for i, wanted in enumerate(columns.segments)}
    parsed, raw_time = [], None
    if columns.time:
        parsed.append(time := find(columns.time))
        found["local"], found["utc"] = time.times(columns.source_zone)
        raw_time = None if time.is_text else time.sql
    if columns.score:
        parsed.append(score := find(columns.score))
        found["score"] = score.number()
    if columns.model:
        found["model"] = find(columns.model).text()
    if columns.observable:
        found["observable"] = f"coalesce(({columns.observable}\n)::BOOLEAN, false)"
    if columns.label:
        found["label"] = find(columns.label).label()
    if columns.outcome_time:
        parsed.append(time := find(columns.outcome_time))
        found["outcome_local"], found["outcome_utc"] = time.times(columns.outcome_zone)
        found["whole_day"] = time.whole_day()
    return Typed(found, tuple(column.id_kind for column in ids), any(column.is_text for column in parsed), raw_time)


class _Column:
    def __init__(self, scan: Scan, columns: Columns, wanted: str) -> None:
        alike = [own for own in scan.types if own.strip().casefold() == wanted.strip().casefold()]
        if not alike:
            raise DataError(
                f'{scan.parts[0]}: there is no column "{wanted}", which {columns.section} names. '
                + suggest(wanted, scan.types, "columns")
            )
        self._own = wanted if wanted in alike else alike[0]
        self._scan, self._zone = scan, columns.zone
        self._type = scan.types[self._own].split("(")[0]
        self.is_text = self._type in ("VARCHAR", "ENUM", '"NULL"', "NULL")
        self.sql = f"{name(self._own)}::VARCHAR" if self.is_text else name(self._own)

    @property
    def id_kind(self) -> IdKind:
        return "integer" if self._type in _INTEGERS else "number" if self._type in _NUMBERS else "text"

    def id(self) -> str:
        return f"{self.sql}::BIGINT" if self.id_kind == "integer" else self.text()

    def text(self) -> str:
        """The same text whichever type a writer chose: 7, 7.0 and "7" are one value."""
        if self._type in ("FLOAT", "DOUBLE", "DECIMAL"):
            return rf"nullif(regexp_replace({self.sql}::VARCHAR, '\.0+$', ''), 'nan')"
        if self._type.startswith("TIMESTAMP"):
            return f"replace({self.sql}::TIMESTAMP::VARCHAR, ' 00:00:00', '')"
        return f"nullif({self.sql}::VARCHAR, '')"

    def label(self) -> str:
        if self._type in _INTEGERS:  # formatting every number would cost more than reading it
            return f"CASE {self.sql} WHEN 0 THEN '0' WHEN 1 THEN '1' ELSE {self.sql}::VARCHAR END"
        return self.text()

    def number(self) -> str:
        if self.is_text:
            value = self._parsed(f"try_cast({self.sql} AS DOUBLE)", "a number")
        elif self._type in (*_NUMBERS, "BOOLEAN"):
            value = f"{self.sql}::DOUBLE"
        else:
            raise self._wrong_type("numbers")
        return f"nullif({value}, 'NaN'::DOUBLE)"

    def times(self, source_zone: str | None) -> tuple[str, str]:
        """The time on the project's wall clock, and in UTC."""
        own_zone = source_zone or self._zone

        def from_wall_clock(time: str, zone: str) -> tuple[str, str]:
            utc = to_utc(time, zone)
            return time if zone == self._zone else to_local(utc, self._zone), utc

        if self._type == "DATE":
            return from_wall_clock(f"{self.sql}::TIMESTAMP", self._zone)
        if self._type == _INSTANT:
            return from_wall_clock(without_zone(self.sql), "UTC")
        if self._type.startswith("TIMESTAMP"):
            return from_wall_clock(f"{self.sql}::TIMESTAMP", own_zone)
        if not self.is_text:
            raise self._wrong_type("dates or timestamps")
        expected = "a date or time such as 2026-01-31 09:30:00"
        wall_clock = self._parsed(f"try_cast({self.sql} AS TIMESTAMP)", expected)
        instant = without_zone(self._parsed(f"try_cast({self.sql} AS TIMESTAMPTZ)", expected))
        has_zone = rf"regexp_matches({self.sql}, ':\d\d(\.\d*)?\s*[A-Za-z+-]')"
        local, utc = (
            f"CASE WHEN {has_zone} THEN {zoned} WHEN {self.whole_day()} THEN {day} ELSE {plain} END"
            for zoned, day, plain in zip(
                from_wall_clock(instant, "UTC"),
                from_wall_clock(wall_clock, self._zone),
                from_wall_clock(wall_clock, own_zone),
                strict=True,
            )
        )
        return local, utc

    def whole_day(self) -> str:
        return f"NOT contains({self.sql}, ':')" if self.is_text else str(self._type == "DATE")

    def _parsed(self, attempt: str, expected: str) -> str:
        complaint = refuse(
            f"[{literals(self._scan.parts)}][{PART} + 1]",
            literal(f': column "{self._own}" holds "'),
            f"left({self.sql}, 80)",
            literal(f'", which is not {expected}. Mend that value, or leave it empty.'),
        )
        present = f"lower(trim({self.sql})) NOT IN ({literals(MISSING_WORDS)})"
        return f"coalesce({attempt}, CASE WHEN {present} THEN {complaint} END)"

    def _wrong_type(self, expected: str) -> DataError:
        return DataError(
            f'{self._scan.parts[0]}: column "{self._own}" holds {self._type} values, not {expected}. '
            "Name another column, or convert this one."
        )
