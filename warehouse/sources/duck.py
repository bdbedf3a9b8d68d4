"""Tables that DuckDB itself serves: one in a DuckDB file, and a query over files."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb

from scorewatch.configs.errors import DataError, TransientError
from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.engine import Engine, as_subquery, connect, explain_failure, literal, name
from scorewatch.warehouse.sources import user_sql
from scorewatch.warehouse.sources.base import PART, Scan, Source, Wanted, column_key
from scorewatch.warehouse.sources.cells import Steps
from scorewatch.warehouse.sources.columns import Columns, find_column
from scorewatch.warehouse.sources.conventions import Conventions
from scorewatch.warehouse.sources.evolution import with_later_columns
from scorewatch.warehouse.sources.sliced import SlicedTable, table_names
from scorewatch.warehouse.sources.spool import copy_to, rows_of
from scorewatch.warehouse.zones import has_zone, to_local, without_zone

_BAD_SQL = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException, duckdb.ConversionException)


class _DuckTable(SlicedTable):
    @abstractmethod
    def _connection(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]: ...

    def _describe(self, relation: str) -> dict[str, str]:
        return {column: kind for column, kind, *_ in self._rows(f"DESCRIBE FROM {relation}")}

    def _hash_sum(self, columns: list[str]) -> str:
        # Hashed twice, since swapping two rows' labels could leave a sum of combined hashes as it was.
        return f"sum(hash(hash({', '.join(map(name, columns))})))"

    def _wall_clock(self, instant: str) -> str:
        return to_local(without_zone(instant), self._columns.zone)

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._connection() as connection:
            return connection.execute(query).fetchall()

    def _fetch(self, query: str) -> str:
        self._rows(copy_to(file := self._engine.temporary_file(), query))
        return rows_of(file)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            if self._config.query and len(duckdb.extract_statements(self._config.query)) != 1:
                raise self._bad_query("it is not one statement")
            yield
        except duckdb.Error as error:
            if "lock" in str(error).lower() and isinstance(error, duckdb.IOException):
                raise TransientError(f"{self.where} is open for writing in another process. Close it there.") from error
            if self._config.query and isinstance(error, _BAD_SQL):
                raise self._bad_query(error) from error
            raise explain_failure(error, self.where) from error


class DuckFileTable(_DuckTable):
    def __init__(self, file: Path, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> None:
        super().__init__(config, columns, engine, where)
        self._file = file

    def tables(self) -> dict[str, str]:
        listed = "table_schema, table_name, table_schema = 'main' FROM information_schema.tables"
        return table_names(self._rows(f"SELECT {listed} WHERE table_catalog = current_database() ORDER BY ALL"))

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Held only while it is read, since it keeps writers out."""
        [(limit,)] = self._engine.rows("SELECT current_setting('memory_limit')")
        spill = str(self._engine.temporary_file())
        with self._explaining(), connect(memory_limit=limit, temp_directory=spill) as connection:
            connection.execute(f"ATTACH {literal(self._file)} (TYPE duckdb, READ_ONLY)")
            [(database,)] = connection.execute("SELECT database_name FROM duckdb_databases() WHERE readonly").fetchall()
            yield connection.execute(f"USE {name(database)}")


class QueryOverFiles(_DuckTable):
    """The query may join or rank across files, so it runs over all of them. Its result is what is cut into parts."""

    def __init__(self, files: Source, config: SourceConfig, columns: Columns, engine: Engine) -> None:
        super().__init__(config, columns, engine, files.where)
        self._files, self._has_untyped = files, False

    def tables(self) -> dict[str, str]:
        return {}

    def _is_untyped(self, column: str) -> bool:
        return self._has_untyped

    def _fetch(self, query: str) -> str:
        return query

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._explaining(), self._engine.cursor() as cursor:
            yield cursor

    @cached_property
    def _relation(self) -> str:
        query, result = as_subquery(self._config.query or "FROM source"), self._engine.temporary_file()
        conventions = Conventions(self.spelling, self._engine, self._columns.section)
        with self._explaining():
            source = self._united(conventions)
            self._has_untyped = bool(source.untyped)
            kinds = user_sql.infer(source, query, conventions, self._columns.names)

            def over(rows: Scan) -> str:
                typed = user_sql.with_types(Steps(rows.sql), kinds, conventions.spelling)
                return f"WITH source AS (SELECT {', '.join(map(name, rows.types))} FROM ({typed})) FROM ({query})"

            needed = ", ".join(map(name, self._columns.wanted.among(self._engine.types(over(source)))))
            conventions.rows(source, lambda rows: copy_to(result, f"SELECT {needed} FROM ({over(rows)})"))
        return f"({rows_of(result)})"

    def _united(self, conventions: Conventions) -> Scan:
        """All the files as one scan."""
        wanted = Wanted() if self._config.query else self._columns.wanted
        scans = self._files.scans([part.name for part in self._files.parts()], wanted)
        anywhere = {column_key(column): column for scan in reversed(scans) for column in scan.types}
        selects, parts, types = [], list[str](), dict[str, str]()
        for scan in scans:
            # A union would fill a renamed column with NULL.
            filled = with_later_columns(scan, self._columns.optional, scans)
            for column in self._columns.wanted.names:
                if column_key(column) in anywhere:
                    self._check_type(types, filled, column)
            rows = scan.sql
            if scan.recover:  # text is parsed once, and its faults are told by file
                copy = self._engine.temporary_file()
                conventions.rows(scan, partial(_copied, copy))
                rows = rows_of(copy)
            # Columns whose names differ in case or spacing are one, unless a file has both.
            is_distinct = len(set(map(column_key, scan.types))) == len(scan.types)
            own = (f"{name(own)} AS {name(anywhere[column_key(own)] if is_distinct else own)}" for own in scan.types)
            selects.append(f"SELECT {', '.join(own)}, {PART} + {len(parts)} AS {PART} FROM ({rows})")
            parts += scan.parts
        united = " UNION ALL BY NAME ".join(selects)
        found = self._engine.types(f"SELECT * EXCLUDE ({PART}) FROM ({united})")
        untyped = {column_key(column) for scan in scans for column in scan.untyped}
        return Scan(parts, united, found, untyped=[own for own in found if column_key(own) in untyped])

    def _check_type(self, seen: dict[str, str], scan: Scan, wanted: str) -> None:
        kind = scan.types[find_column(wanted, scan.types, scan.parts[0], self._columns.section)]
        if kind.startswith("TIMESTAMP") and has_zone(seen.setdefault(wanted, kind)) != has_zone(kind):
            raise DataError(
                f'{scan.parts[0]}: column "{wanted}" has a time zone in only some files, so one query cannot read '
                "them all. Write them one way, or leave out `query`."
            )


def _copied(file: Path, scan: Scan) -> str:
    return copy_to(file, scan.sql)
