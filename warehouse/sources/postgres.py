"""A table or query in PostgreSQL, read in read-only transactions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from scorewatch.configs.errors import DataError, ScorewatchError, TransientError
from scorewatch.configs.secrets import URL_PASSWORD
from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.engine import Engine, name
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.drivers import needing
from scorewatch.warehouse.sources.sliced import SlicedTable, table_names
from scorewatch.warehouse.sources.spool import spool
from scorewatch.warehouse.zones import INSTANT

with needing("adbc-driver-postgresql", "PostgreSQL"):
    from adbc_driver_postgresql import dbapi

_SESSION = [
    "TRANSACTION READ ONLY",
    "LOCAL TimeZone = 'UTC'",
    "LOCAL DateStyle = 'ISO'",
    "LOCAL extra_float_digits = 3",
    "LOCAL standard_conforming_strings = on",
]
# Lost connections, conflicts, lack of resources, locks and shutdowns, by SQLSTATE.
_PASSING = ("08", "40", "53", "55P03", "57")
_REFUSED = re.compile("authentication failed|no password|does not exist|pg_hba|permission denied|invalid")


class PostgresTable(SlicedTable):
    def __init__(self, url: str, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> None:
        super().__init__(config, columns, engine, where)
        # People paste passwords unescaped, and the driver would then show pieces of them as a host or a port.
        url = URL_PASSWORD.sub(lambda found: f"{found[1]}{quote(unquote(found[2]), safe='')}@", url)
        self._url = "postgresql://" + url.partition("://")[2]
        if "connect_timeout=" not in url:
            self._url += f"{'&' if '?' in self._url else '?'}connect_timeout=15"

    def tables(self) -> dict[str, str]:
        found = self._rows(
            """SELECT nspname::text, relname::text, pg_table_is_visible(c.oid)
            FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2"""
        )
        return table_names(found)

    def _describe(self, relation: str) -> dict[str, str]:
        with self._cursor() as cursor:
            cursor.execute(f"SELECT * FROM {relation} LIMIT 0")
            return {field.name: _kind(field) for field in cursor.fetch_arrow_table().schema}

    def _hash_sum(self, columns: list[str]) -> str:
        return f"sum(hashtextextended(ROW({', '.join(map(name, columns))})::text, 0))"

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())

    def _fetch(self, query: str) -> str:
        with self._cursor() as cursor:
            cursor.execute(query)
            return spool(cursor.fetch_record_batch(), self._engine)

    def _fetched(self, column: str) -> str:
        kind, own = self._types[column], name(column)
        if kind.startswith(("DATE", "TIMESTAMP")):  # Arrow has no infinite times
            return f"CASE WHEN {own} IS NOT NULL THEN least(greatest({own}, '0002-01-01'), '9999-01-01') END"
        return f"{own}::text" if kind in ("VARCHAR", "OTHER") else own

    def _is_untyped(self, column: str) -> bool:
        return self._types[column] == "OTHER"

    @contextmanager
    def _cursor(self) -> Iterator[dbapi.Cursor]:
        try:
            connection = dbapi.connect(self._url)
        except dbapi.Error as error:
            kind = DataError if _REFUSED.search(str(error)) else TransientError
            raise kind(f"{self.where}: cannot connect: {_cause(error)}. Check the URL and the server.") from None
        try:
            with connection, connection.cursor() as cursor:
                for setting in _SESSION:
                    cursor.execute(f"SET {setting}")
                yield cursor
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> ScorewatchError:
        state = getattr(error, "sqlstate", None) or ""
        if state.startswith(_PASSING) or (not state and isinstance(error, OSError | dbapi.OperationalError)):
            return TransientError(f"{self.where}: {_cause(error)}. Check the server, and run again.")
        if self._config.query:
            return self._bad_query(_cause(error))
        return DataError(f"{self.where}: cannot be read: {_cause(error)}. Check the table and the user's rights.")


def _kind(field: pa.Field) -> str:
    if pa.types.is_timestamp(field.type):
        return INSTANT if field.type.tz else "TIMESTAMP"
    if pa.types.is_date(field.type):
        return "DATE"
    if pa.types.is_integer(field.type) or pa.types.is_floating(field.type) or pa.types.is_boolean(field.type):
        return "NATIVE"
    is_numeric = (field.metadata or {}).get(b"ADBC:postgresql:typname") == b"numeric"
    return "VARCHAR" if pa.types.is_string(field.type) and not is_numeric else "OTHER"


def _cause(error: Exception) -> str:
    return re.sub(r"^.*(ERROR|FATAL|Failed to connect): +", "", str(error).splitlines()[0]).rstrip(".")
