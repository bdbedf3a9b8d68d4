"""One path from any source to typed rows."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import duckdb

from scorewatch.configs.errors import ConfigError, DataError, TransientError
from scorewatch.warehouse.engine import QUERY_ERRORS, Engine, aliased, explain_failure, file_list, literal
from scorewatch.warehouse.sources import parquet
from scorewatch.warehouse.sources.base import PART, EmptySource, Scan, Source
from scorewatch.warehouse.sources.columns import Columns, IdKind, Typed, type_columns


@dataclass(eq=False)
class _Opened:
    scan: Scan
    typed: Typed
    staged: Path | None


class Reader:
    """Typed rows of any parts of a source. Parts that are costly to read are staged once, as temporary Parquet."""

    def __init__(self, source: Source, columns: Columns, engine: Engine, *, stage: bool = True) -> None:
        self.source, self.columns, self.engine = source, columns, engine
        self.absence: EmptySource | None = None
        self._stage = stage
        self._opened: dict[str, tuple[_Opened, int]] = {}
        self._opening = Lock()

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
            for scan in self.source.scans(closed) if closed else []:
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

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a failure to read into a message, and into a retry if the source was changing meanwhile."""
        try:
            yield
        except (*QUERY_ERRORS, DataError) as error:
            if not isinstance(error, TransientError) and self.has_changed():
                raise TransientError(f"{self.source.where} changed while it was read. Run again.") from error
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

    def _prepare(self, scan: Scan) -> _Opened:
        typed = type_columns(scan, self.columns)
        query = f"SELECT {aliased(typed.expressions)}, {PART} FROM ({scan.sql})"
        if self.columns.observable:
            try:
                self.engine.types(query)
            except (duckdb.BinderException, duckdb.ParserException) as error:
                raise ConfigError(
                    f"`observable` in {self.columns.section} is not a SQL condition on {scan.parts[0]}: "
                    f"{str(error).splitlines()[0]} Write it like \"action <> 'decline'\"."
                ) from error
        if not self._stage or (scan.files and not typed.parses_text):
            return _Opened(scan, typed, None)
        staged = self.engine.temporary_file()
        self.engine.rows(f"COPY ({query}) TO {literal(staged)} (FORMAT parquet, COMPRESSION uncompressed)")
        return _Opened(scan, typed, staged)


def _select(
    opened: _Opened, indexes: dict[int, int], id_kinds: Sequence[IdKind], days: tuple[dt.date, dt.date] | None
) -> str:
    scan, typed = opened.scan, opened.typed
    expressions, time, conditions = typed.expressions, typed.raw_time, ["true"]
    if scan.files and not opened.staged:
        rows, part_indexes = parquet.select([scan.files[position] for position in indexes]), list(indexes.values())
    else:
        rows, part_indexes = scan.sql, [indexes.get(position, -1) for position in range(len(scan.parts))]
        if len(indexes) < len(scan.parts):
            conditions.append(f"{PART} IN ({', '.join(map(str, indexes))})")
    if opened.staged:
        rows = f"FROM read_parquet({file_list([opened.staged])}, hive_partitioning = false)"
        expressions, time = {column: column for column in expressions}, "local"
    if days and time:
        # Two days either side cover any pair of zones.
        conditions.append(f"{time} >= {literal(days[0])} - 2 AND {time} < {literal(days[1])} + 3")
    for i, (own, shared) in enumerate(zip(typed.id_kinds, id_kinds, strict=False)):
        if shared == "number" != own:
            expressions = expressions | {f"id{i}": _as_number(expressions[f"id{i}"], own)}
    in_order = part_indexes == list(range(len(part_indexes)))
    part = PART if in_order else f"({literal(str(part_indexes))}::INTEGER[])[{PART} + 1]"
    return f"SELECT {aliased(expressions)}, {part} AS part FROM ({rows}) WHERE {' AND '.join(conditions)}"


def _as_number(column: str, kind: IdKind) -> str:
    """An id as the text of its number. Where one table holds numbers, 007 in the other can only mean 7."""
    return f"{column}::VARCHAR" if kind == "integer" else rf"regexp_replace({column}, '^0*(\d+)(\.0*)?$', '\1')"
