"""A table behind SQL, cut into parts that its own engine counts and hashes.

Rows with a time are cut by day. Others are cut by the start of their id, so that ids which grow leave old parts alone.
The SQL here means the same in PostgreSQL, SQLite and DuckDB.
"""

import datetime as dt
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from scorewatch.configs.errors import ConfigError, listing, suggest
from scorewatch.configs.sources import SourceConfig, Spelling
from scorewatch.warehouse.engine import Engine, as_subquery, literal, literals, name
from scorewatch.warehouse.sources.base import PART, EmptySource, Part, Scan, Wanted, column_key
from scorewatch.warehouse.sources.columns import Columns, find_column
from scorewatch.warehouse.zones import INSTANT

KEY = "__key"
_DAY = re.compile(r"[12]\d{3}-\d\d-\d\d")


class SlicedTable(ABC):
    def __init__(self, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> None:
        self.where = f"{where}, {config.table}" if config.table else where
        self.spelling: Spelling = config
        self._config, self._columns, self._engine = config, columns, engine

    @abstractmethod
    def tables(self) -> dict[str, str]:
        """SQL for each name that a table or view goes by."""

    @abstractmethod
    def _describe(self, relation: str) -> dict[str, str]:
        """The columns, with DuckDB's names for DATE and TIMESTAMP types."""

    @abstractmethod
    def _hash_sum(self, columns: list[str]) -> str:
        """An aggregate that changes when these columns of any row do."""

    @abstractmethod
    def _rows(self, query: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def _fetch(self, query: str) -> str:
        """Copy a query's rows, and return a query for them that the engine can run."""

    def _fetched(self, column: str) -> str:
        """SQL for a column, in a type that travels without loss."""
        return name(column)

    def _is_untyped(self, column: str) -> bool:
        return False

    def _wall_clock(self, instant: str) -> str:
        return f"timezone({literal(self._columns.zone)}, {instant})"

    def parts(self) -> list[Part]:
        if not self._parts:
            raise EmptySource(f"{self.where}: there are no rows. Restore them, or mend the config.", awaited=True)
        return [part for part, _ in self._parts.values()]

    def scans(self, parts: Sequence[str], wanted: Wanted) -> list[Scan]:
        keys = [self._parts[part][1] for part in parts]
        columns = ", ".join(f"{self._fetched(column)} AS {name(column)}" for column in self._needed)
        key = _as_key(self._key)
        condition = f"{self._date_range(keys)} AND {key} IN ({literals(keys)})"
        rows = self._fetch(f"SELECT {columns}, {key} AS {KEY} FROM {self._relation} WHERE {condition}")
        types = self._engine.types(f"SELECT * EXCLUDE ({KEY}) FROM ({rows})")
        position = f"enum_code({KEY}::VARCHAR::ENUM({literals(keys)}))::INTEGER"
        untyped = [column for column, kind in types.items() if kind == "VARCHAR" and self._is_untyped(column)]
        return [Scan(parts, f"SELECT * EXCLUDE ({KEY}), {position} AS {PART} FROM ({rows})", types, untyped=untyped)]

    def sample(self, rows: int) -> str:
        """A query for some rows, with every column."""
        columns = ", ".join(f"{self._fetched(column)} AS {name(column)}" for column in self._types)
        return self._fetch(f"SELECT {columns} FROM {self._relation} LIMIT {rows}")

    @cached_property
    def _parts(self) -> dict[str, tuple[Part, str]]:
        """Listed once, since a live table never stops changing. The rows that are fetched are kept for the run."""
        version = f"count(*) AS n, {self._hash_sum(self._needed)} AS h"
        grouped = f"SELECT {self._key} AS {KEY}, {version} FROM {self._relation} GROUP BY 1"
        label, found = self._config.table or "the query", {}
        for key, rows, hashed in sorted(self._rows(f"SELECT {_as_key(KEY)}, n, CAST(h AS TEXT) FROM ({grouped}) AS g")):
            part = f"{label} ({key})" if self._time else f"{label} (id group {key})"
            found[part] = Part(part, f"{rows}:{hashed}"), key
        return found

    @cached_property
    def _relation(self) -> str:
        if self._config.query:
            return f"({as_subquery(self._config.query)}) AS source"
        tables, table, section = self.tables(), self._config.table, self._columns.section
        if table is None:
            raise ConfigError(
                f"{self.where} is a database, so set `table` or `query` in {section}. "
                f"Its tables are {listing(tables) or 'none'}."
            )
        plain = column_key(table.replace('"', ""))
        for known in [table, *(known for known in tables if column_key(known) == plain)]:
            if known in tables:
                return tables[known]
        raise ConfigError(f"{self.where}: there is no such table. {suggest(table, tables, 'tables')}")

    @cached_property
    def _types(self) -> dict[str, str]:
        return self._describe(self._relation)

    @cached_property
    def _needed(self) -> list[str]:
        for wanted in self._columns.wanted.names:
            self._own(wanted)
        return self._columns.wanted.among(self._types)

    @cached_property
    def _time(self) -> str | None:
        wanted = self._columns.time or self._columns.outcome_time
        return self._own(wanted) if wanted else None

    @cached_property
    def _key(self) -> str:
        if self._time:
            time, kind = name(self._time), self._types[self._time]
            if kind.startswith(("DATE", "TIMESTAMP")):
                return f"CAST({self._wall_clock(time) if kind == INSTANT else time} AS DATE)"
            text = f"CAST({time} AS TEXT)"
            # Whatever its unit, an epoch time's first five digits last about a day.
            return f"""CASE WHEN {text} LIKE '____-__-__%' THEN substr({text}, 1, 10)
                WHEN ltrim({text}, '0123456789.') <> '' THEN 'other times'
                WHEN length({text}) = 8 THEN {text} ELSE substr({text}, 1, 5) END"""
        if not self._columns.ids:
            return "CAST('all' AS TEXT)"
        number = f"ltrim(CAST({name(self._own(self._columns.ids[0]))} AS TEXT), '{string.ascii_letters}0-_')"
        return f"CAST(length({number}) AS TEXT) || ':' || substr({number}, 1, 2)"

    def _date_range(self, keys: list[str]) -> str:
        """A plain condition on the time, which an index or a partition can serve."""
        if not self._time or not self._types[self._time].startswith(("DATE", "TIMESTAMP", "ISO")):
            return "1 = 1"
        try:
            first, last = (dt.date.fromisoformat(day) for day in (min(keys), max(keys)))
        except ValueError:
            return "1 = 1"
        if not all(map(_DAY.fullmatch, keys)):
            return "1 = 1"
        time = name(self._time)
        return f"{time} >= '{first - dt.timedelta(days=1)}' AND {time} < '{last + dt.timedelta(days=2)}'"

    def _own(self, wanted: str) -> str:
        return find_column(wanted, self._types, self.where, self._columns.section)

    def _bad_query(self, error: object) -> ConfigError:
        cause = str(error).splitlines()[0].rstrip(".")
        return ConfigError(
            f"{self.where}: `query` in {self._columns.section} fails: {cause}. Write one SELECT that runs."
        )


def table_names(tables: Sequence[tuple[Any, ...]]) -> dict[str, str]:
    """From each table's schema, its name and whether that name alone finds it."""
    qualified = {f"{schema}.{table}": f"{name(schema)}.{name(table)}" for schema, table, _ in tables}
    return {table: qualified[f"{schema}.{table}"] for schema, table, visible in tables if visible} | qualified


def _as_key(value: str) -> str:
    return f"coalesce(CAST({value} AS TEXT), 'none')"
