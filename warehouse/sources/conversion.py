"""SQL that turns a source's own columns into typed ones."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from scorewatch.configs.errors import DataError
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import literals, name
from scorewatch.warehouse.sources.base import Scan
from scorewatch.warehouse.sources.cells import MISSING_WORDS, Cells, Steps, trimmed
from scorewatch.warehouse.sources.columns import Columns, IdKind, find_column
from scorewatch.warehouse.sources.numbers import read_number
from scorewatch.warehouse.sources.times import Form, Time, read_numeric_time, read_time
from scorewatch.warehouse.sources.user_sql import evaluate
from scorewatch.warehouse.zones import as_timestamp, has_zone, to_local, to_utc

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
_NUMBERS = (*_INTEGERS, "UBIGINT", "HUGEINT", "UHUGEINT", "FLOAT", "DOUBLE", "DECIMAL")


class Typed(NamedTuple):
    rows: str
    expressions: dict[str, str]
    """SQL over `rows` for each typed column."""
    id_kinds: tuple[IdKind, ...]
    parses_text: bool
    """Whether reading costs enough to be worth doing only once. If not, `rows` is the scan itself."""
    untidy: list[str]
    """The typed columns that are untyped text as it stands, and may need trimming."""
    raw_time: str | None
    """The prediction time as stored, if a filter on it lets Parquet skip row groups."""
    as_stored: dict[str, str]
    """The own column behind `local` and behind `model`, where its stored values need no change."""


class Inferred(NamedTuple):
    """What a scan's untyped columns turn out to hold, where the config does not say."""

    in_conditions: dict[str, str]
    numeric_features: Collection[str]


def type_columns(scan: Scan, columns: Columns, spelling: Spelling, inferred: Inferred) -> Typed:
    steps = Steps(scan.sql)

    def find(wanted: str) -> _Column:
        own = find_column(wanted, scan.types, scan.parts[0], columns.section)
        return _Column(scan, own, columns.zone, spelling, steps)

    ids = [find(wanted) for wanted in columns.ids]
    found = {f"id{i}": column.id(alone=len(ids) == 1) for i, column in enumerate(ids)}
    found |= {f"segment{i}": find(wanted).text() for i, wanted in enumerate(columns.segments)}
    raw_time, as_stored = None, {}
    if columns.time:
        time = find(columns.time)
        found["local"], found["utc"] = time.times(columns.source_zone)
        raw_time = time.sql
        if found["local"] == as_timestamp(time.sql, scan.types[time.own]):
            as_stored["local"] = time.own
    if columns.score:
        found["score"] = find(columns.score).score(columns.cuts)
    if columns.model:
        model = find(columns.model)
        found["model"] = model.text(empty_is_null=False)
        if scan.types[model.own] == "VARCHAR":
            as_stored["model"] = model.own
    for typed, sql in columns.conditions.items():
        found[typed] = evaluate(sql, inferred.in_conditions, spelling, steps)
    found |= {typed: find(own).number() for typed, own in columns.of_kind("number").items()}
    found |= {typed: find(own).text() for typed, own in columns.of_kind("text").items()}
    found |= {typed: find(own).feature(inferred.numeric_features) for typed, own in columns.of_kind("feature").items()}
    if columns.label:
        found["label"], found["label_number"] = find(columns.label).label()
    if columns.outcome_time:
        time = find(columns.outcome_time)
        found["outcome_local"], found["outcome_utc"] = time.times(columns.outcome_zone)
        found["whole_day"] = time.whole_day()
    untyped = {f"{name(own)}::VARCHAR" for own in scan.untyped}
    untidy = [typed for typed, sql in found.items() if sql in untyped]
    id_kinds = tuple(column.id_kind for column in ids)
    return Typed(steps.rows, found, id_kinds, steps.count > 0, untidy, raw_time, as_stored)


class _Column:
    def __init__(self, scan: Scan, own: str, zone: str, spelling: Spelling, steps: Steps) -> None:
        self._scan, self.own, self._zone, self._spelling, self._steps = scan, own, zone, spelling, steps
        self._type = scan.types[own].split("(")[0]
        self._is_text = self._type in ("VARCHAR", "ENUM", '"NULL"', "NULL")
        self._cells = Cells(own, f"{name(own)}::VARCHAR")
        self.sql = self._cells.sql if self._is_text else name(own)

    @property
    def id_kind(self) -> IdKind:
        return "integer" if self._type in _INTEGERS else "number" if self._type in _NUMBERS else "text"

    def id(self, *, alone: bool) -> str:
        if self.own not in self._scan.untyped:
            return f"{self.sql}::BIGINT" if self.id_kind == "integer" else self.text()
        own, text = self.sql, trimmed(self.sql)
        shortened = self._cells.refuse("is an id that a spreadsheet has shortened. Export the ids again, as text")
        missing = MISSING_WORDS if alone else [""]  # beside another id column, NA may well be a country
        could_be_missing = f"{own} >= '<' AND strlen({own}) <= 4"  # the longer words start with punctuation
        is_odd = (
            f"{own} < '0' OR {could_be_missing} OR contains({own}, '.') OR contains({own}, ',') OR suffix({own}, ' ')"
        )
        return self._steps.add(
            rf"""CASE WHEN NOT ({is_odd}) THEN {own}
            WHEN lower({text}) IN ({literals(missing)}) THEN NULL
            WHEN regexp_full_match({text}, '\d[.,]\d{{1,9}}E\+\d\d') THEN {shortened}
            ELSE regexp_replace({text}, '^(\d+)\.0$', '\1') END"""
        )

    def text(self, *, empty_is_null: bool = True) -> str:
        """The same text whichever type a writer chose: 7, 7.0 and "7" are one value."""
        if self.own in self._scan.untyped:
            return self.sql
        if self._type in ("FLOAT", "DOUBLE", "DECIMAL"):
            return rf"nullif(regexp_replace({self.sql}::VARCHAR, '\.0+$', ''), 'nan')"
        if self._type.startswith("TIMESTAMP"):
            return f"replace({as_timestamp(self.sql, self._type)}::VARCHAR, ' 00:00:00', '')"
        return f"nullif({self._cells.sql}, '')" if empty_is_null else self._cells.sql

    def label(self) -> tuple[str, str]:
        """As text or as a number. Formatting every number would cost more than reading it."""
        if self._type in (*_INTEGERS, "BOOLEAN"):
            return "NULL::VARCHAR", self.sql
        if self._type in ("FLOAT", "DOUBLE"):  # as pandas stores integers that have gaps
            number = f"CASE WHEN {self.sql} = 0 THEN 0::TINYINT WHEN {self.sql} = 1 THEN 1::TINYINT END"
            return f"CASE WHEN {self.sql} <> 0 AND {self.sql} <> 1 THEN {self.text()} END", number
        return self.text(), "NULL::BOOLEAN"

    def feature(self, numeric: Collection[str]) -> str:
        return self.number() if self._type in _NUMBERS or self.own in numeric else self.text()

    def score(self, cuts: tuple[float, ...]) -> str:
        """A 32-bit 0.3 is a little over 0.3, but is not above a threshold of 0.3. Its rank stays the same."""
        near = [cut for cut in cuts if abs(cut) < 1e38]
        if self._type != "FLOAT" or not near:
            return self.number()
        cases = " ".join(f"WHEN '{cut!r}'::FLOAT THEN '{cut!r}'::DOUBLE" for cut in near)
        return f"CASE {self.sql} {cases} ELSE {self.number()} END"

    def number(self) -> str:
        if self._is_text:
            value = self._steps.add(read_number(self._cells, self._steps, self._spelling.decimal))
        elif self._type in (*_NUMBERS, "BOOLEAN"):
            value = f"{self.sql}::DOUBLE"
        else:
            raise self._wrong_type("numbers")
        return f"nullif({value}, 'NaN'::DOUBLE)"

    def times(self, source_zone: str | None) -> tuple[str, str]:
        """The time on the project's wall clock, and in UTC."""
        zones = {Form.DAY: self._zone, Form.WALL_CLOCK: source_zone or self._zone, Form.INSTANT: "UTC"}

        def from_wall_clock(time: str, form: Form) -> tuple[str, str]:
            utc = to_utc(time, zones[form])
            return time if zones[form] == self._zone else to_local(utc, self._zone), utc

        if self._type.startswith(("DATE", "TIMESTAMP")):
            typed = Form.DAY if self._type == "DATE" else Form.INSTANT if has_zone(self._type) else Form.WALL_CLOCK
            return from_wall_clock(as_timestamp(self.sql, self._type), typed)
        at, form = self._parsed_time
        if len(set(zones.values())) == 1:
            return at, at
        local, utc = (
            f"CASE {form} WHEN {Form.DAY:d} THEN {day} WHEN {Form.WALL_CLOCK:d} THEN {plain} ELSE {zoned} END"
            for day, plain, zoned in zip(*(from_wall_clock(at, each) for each in Form), strict=True)
        )
        return local, utc

    def whole_day(self) -> str:
        if self._type.startswith(("DATE", "TIMESTAMP")):
            return str(self._type == "DATE")
        return f"{self._parsed_time.form} = {Form.DAY:d}"

    @cached_property
    def _parsed_time(self) -> Time:
        if self._is_text:
            return read_time(self._cells, self._steps, self._spelling.date_format)
        if self._type in _NUMBERS:
            return read_numeric_time(self._cells, self.sql, self._steps, self._spelling.date_format)
        raise self._wrong_type("dates or timestamps")

    def _wrong_type(self, expected: str) -> DataError:
        return DataError(
            f'{self._scan.parts[0]}: column "{self.own}" holds {self._type} values, not {expected}. '
            "Name another column, or convert this one."
        )
