"""One path from any source to typed rows."""

import datetime as dt
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock

import duckdb
import polars as pl

from scorewatch.configs.errors import ConfigError, DataError, TransientError
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import QUERY_ERRORS, Engine, aliased, explain_failure, literal, looked_up
from scorewatch.warehouse.sources import parquet, user_sql
from scorewatch.warehouse.sources.base import PART, EmptySource, Scan, Source
from scorewatch.warehouse.sources.cells import Steps, cleaned
from scorewatch.warehouse.sources.columns import Columns, IdKind
from scorewatch.warehouse.sources.conventions import Conventions
from scorewatch.warehouse.sources.conversion import Inferred, Typed, type_columns
from scorewatch.warehouse.sources.evolution import with_later_columns
from scorewatch.warehouse.sources.spool import copy_to, rows_of


@dataclass(eq=False)
class _Opened:
    scan: Scan
    typed: Typed
    expressions: dict[str, str]
    """SQL for each typed column, over the staged file if there is one."""
    staged: Path | None


class Reader:
    """Typed rows of any parts of a source. Parts that are costly to read are staged once, as temporary Parquet."""

    def __init__(self, source: Source, columns: Columns, engine: Engine, *, stage: bool = True) -> None:
        stated = tuple((key, value) for key in Spelling.model_fields if (value := getattr(source.spelling, key)))
        self.source, self.columns, self.engine = source, replace(columns, spelling=stated), engine
        self.absence: EmptySource | None = None
        self._stage = stage
        self._opened: dict[str, tuple[_Opened, int]] = {}
        self._scans: list[Scan] = []
        self._opening = Lock()
        self._conventions = Conventions(source.spelling, engine, columns.section, self._scans_beside)

    @cached_property
    def versions(self) -> dict[str, str]:
        """The parts, as they were when first asked for. If there are none, `absence` says so."""
        try:
            return dict(self.source.parts())
        except EmptySource as error:
            self.absence = error
            return {}

    def open(self, parts: Iterable[str]) -> None:
        with self._opening, self.explaining():
            closed = [part for part in parts if part not in self._opened]
            for scan in self.source.scans(closed, self.columns.wanted) if closed else []:
                self._scans.append(scan)
                opened = self._prepare(scan)
                self._opened |= {part: (opened, position) for position, part in enumerate(scan.parts)}

    def id_kinds(self, part: str) -> tuple[IdKind, ...]:
        return self._opened[part][0].typed.id_kinds

    def select(
        self, parts: Sequence[str], id_kinds: Sequence[IdKind] = (), days: tuple[dt.date, dt.date] | None = None
    ) -> str:
        """A query for the typed columns, and `part`: the position of the row's part in `parts`.

        Ids are spelt so that they join as `id_kinds`. Given `days`, rows outside them may be left out.
        """
        self.open(parts)
        chosen: dict[_Opened, dict[int, int]] = {}
        for index, part in enumerate(parts):
            opened, position = self._opened[part]
            chosen.setdefault(opened, {})[position] = index
        return " UNION ALL ".join(_select(opened, indexes, id_kinds, days) for opened, indexes in chosen.items())

    def row_groups(self, parts: Collection[str]) -> pl.DataFrame:
        """What the statistics of those open parts that are Parquet files say of their days and models."""
        found = [
            parquet.row_groups(each.scan, parts, own["local"], own.get("model"), self.engine)
            for each in {self._opened[part][0] for part in parts}
            if each.scan.files and "local" in (own := each.typed.as_stored)
        ]
        return pl.concat([parquet.ROW_GROUPS.to_frame(), *found])

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a failure to read into a message, and into a retry if the source was changing meanwhile."""
        try:
            yield
        except (*QUERY_ERRORS, DataError) as error:
            if not isinstance(error, TransientError) and self.has_changed():
                raise TransientError(f"{self.source.where} changed while it was read. Run again.") from error
            cause = error.__cause__ if isinstance(error, DataError) else error
            if isinstance(cause, QUERY_ERRORS) and "cannot be read" in str(explain_failure(cause, "")):
                parquet.name_the_damaged(self._scans, self.columns.wanted, self.engine)
            if isinstance(error, DataError):
                raise
            raise explain_failure(error, self.source.where) from error
        except OSError as error:
            raise TransientError(f"{self.source.where}: {error}. Check that it can be read, and run again.") from error

    def has_changed(self) -> bool:
        try:
            return dict(self.source.parts()) != self.versions
        except EmptySource:
            return bool(self.versions)

    def _scans_beside(self, scan: Scan) -> Iterator[Scan]:
        """The source's other parts, the last first, opened only as far as they are asked for."""
        parts, size = sorted(set(self.versions) - set(scan.parts)), 1
        while parts:
            yield from self.source.scans(parts[-size:], self.columns.wanted)
            parts, size = parts[:-size], size * 8

    def _prepare(self, scan: Scan) -> _Opened:
        columns, conventions = self.columns, self._conventions
        scan = with_later_columns(scan, columns.optional, self._scans_beside(scan))
        inferred = Inferred(
            user_sql.infer(scan, f"SELECT {', '.join(columns.conditions.values())}", conventions)
            if columns.conditions
            else {},
            user_sql.holding_numbers(scan, columns.of_kind("feature").values(), conventions),
        )
        for key, condition in columns.conditions.items():
            self._check_condition(key, condition, scan, inferred)
        typed = type_columns(scan, columns, conventions.spelling, inferred)
        if not typed.parses_text and (not self._stage or parquet.are_cheap_to_read_again(scan.files)):
            return _Opened(scan, typed, _tidied(typed.expressions, typed.untidy), None)
        staged = self.engine.temporary_file()

        def typed_now(rows: Scan) -> Typed:
            return type_columns(rows, columns, conventions.spelling, inferred)

        conventions.rows(scan, lambda rows: copy_to(staged, _query(typed_now(rows))))
        stored = _staged_as(typed)
        # Tidying every row is slow, and a look at the few distinct values mostly shows that it is not needed.
        untidy = [column for column in typed.untidy if self._needs_tidying(staged, stored[column])]
        return _Opened(scan, typed, _tidied(stored, untidy), staged)

    def _needs_tidying(self, staged: Path, column: str) -> bool:
        values = f"SELECT DISTINCT {column} FROM ({rows_of(staged)})"
        return bool(
            self.engine.rows(f"SELECT bool_or({column} IS DISTINCT FROM {cleaned(column)}) FROM ({values})")[0][0]
        )

    def _check_condition(self, key: str, condition: str, scan: Scan, inferred: Inferred) -> None:
        rows = user_sql.with_types(Steps(scan.sql), inferred.in_conditions, self._conventions.spelling)
        try:
            self.engine.types(f"SELECT 1 FROM ({rows}) WHERE {condition}")
        except (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException) as error:
            raise ConfigError(
                f"`{key}` in {self.columns.section} is not a SQL condition on {scan.parts[0]}: "
                f"{str(error).splitlines()[0]} Write it like \"action <> 'decline'\"."
            ) from error


def _query(typed: Typed) -> str:
    kept = {column: typed.expressions[column] for column in _staged_as(typed).values()}
    return f"SELECT {aliased(kept)}, {PART} FROM ({typed.rows})"


def _staged_as(typed: Typed) -> dict[str, str]:
    """Equal columns, such as the local time and UTC often are, are written once."""
    first: dict[str, str] = {}
    return {column: first.setdefault(sql, column) for column, sql in typed.expressions.items()}


def _tidied(expressions: dict[str, str], untidy: list[str]) -> dict[str, str]:
    return expressions | {column: cleaned(expressions[column]) for column in untidy}


def _select(
    opened: _Opened, indexes: dict[int, int], id_kinds: Sequence[IdKind], days: tuple[dt.date, dt.date] | None
) -> str:
    scan, typed = opened.scan, opened.typed
    expressions, time, conditions = opened.expressions, typed.raw_time, ["true"]
    if scan.files and not opened.staged:
        rows, part_indexes = (
            parquet.select([scan.files[position] for position in indexes], scan.types),
            list(indexes.values()),
        )
    else:
        rows, part_indexes = scan.sql, [indexes.get(position, -1) for position in range(len(scan.parts))]
        if len(indexes) < len(scan.parts):
            conditions.append(f"{PART} IN ({', '.join(map(str, indexes))})")
    if opened.staged:
        rows, time = rows_of(opened.staged), "local"
    if days and time:
        margin = 0 if opened.staged or "local" in typed.as_stored else 2  # days, which cover any pair of zones
        conditions.append(f"{time} >= {literal(days[0])} - {margin} AND {time} < {literal(days[1])} + {margin + 1}")
    for i, (own, shared) in enumerate(zip(typed.id_kinds, id_kinds, strict=False)):
        if shared == "number" != own:
            expressions = expressions | {f"id{i}": _as_number(expressions[f"id{i}"], own)}
    in_order = part_indexes == list(range(len(part_indexes)))
    part = PART if in_order else looked_up(part_indexes, PART)
    return f"SELECT {aliased(expressions)}, {part} AS part FROM ({rows}) WHERE {' AND '.join(conditions)}"


def _as_number(column: str, kind: IdKind) -> str:
    """An id as the text of its number. Where one table holds numbers, 007 in the other can only mean 7."""
    return f"{column}::VARCHAR" if kind == "integer" else rf"regexp_replace({column}, '^0*(\d+)(\.0*)?$', '\1')"
