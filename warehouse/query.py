"""Read-only SQL over history."""

import re
import time

import duckdb
import polars as pl
from duckdb.sqltypes import DuckDBPyType

from scorewatch.configs.errors import ConfigError, HistoryError, listing
from scorewatch.warehouse.engine import QUERY_ERRORS, as_subquery, connect, file_list, literal, name
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import TABLES

_AS_NUMBER = {"hugeint": "BIGINT", "uhugeint": "BIGINT", "decimal": "DOUBLE"}  # JSON would show these as text
_AS_IT_IS = re.compile(r"boolean|u?(tiny|small|big)int|u?integer|float|double|enum|date|time|timestamp.*|.?null.?")
ATTEMPTS = 3


def query(history: History, sql: str, zone: str) -> pl.DataFrame:
    if not history.exists:
        raise HistoryError(f"There is no history in {history.root} yet. Make some with `scorewatch run`.")
    attempt = 1
    while True:
        before = _stamps(history)
        try:
            return _query(history, sql, zone)
        except QUERY_ERRORS as error:
            if attempt < ATTEMPTS and _stamps(history) != before:  # a run replaced a file under the query
                attempt += 1
                time.sleep(0.1)
            elif str(history.root) in str(error):
                raise HistoryError(f"{error}\nRestore that file from a backup, or delete it and run again.") from error
            else:
                raise ConfigError(f"{str(error).strip()}\nThe tables are {listing(TABLES)}.") from error


def _query(history: History, sql: str, zone: str) -> pl.DataFrame:
    with connect(temp_directory="", autoload_known_extensions=False) as connection:
        connection.execute(f"SET TimeZone = {literal(zone)}")
        for table in TABLES:
            files = file_list([history.empty_file(table), *history.files(table)])
            connection.execute(f"CREATE VIEW {table} AS FROM read_parquet({files}, hive_partitioning = false)")
        # This also stops the table functions that would write a log or a profile to a file.
        connection.execute("SET lock_configuration = true")
        rows = connection.sql(_as_query(connection, sql))
        columns = (
            f"{_exported(f'#{position}', kind)} AS {name(column)}"
            for position, (column, kind) in enumerate(zip(_distinct(rows.columns), rows.types, strict=True), 1)
        )
        return pl.DataFrame(rows.project(", ".join(columns)))


def _distinct(columns: list[str]) -> list[str]:
    names: list[str] = []
    for position, column in enumerate(columns, 1):
        while column in names:
            column = f"{column}_{position}"
        names.append(column)
    return names


def _exported(column: str, kind: DuckDBPyType) -> str:
    if kind.id.startswith(("date", "timestamp")):
        refusal = f"error('The date ' || {column} || ' is outside the years 1 to 9999. Cast it to VARCHAR.')"
        return f"CASE WHEN {column} IS NULL OR year({column}) BETWEEN 1 AND 9999 THEN {column} ELSE {refusal} END"
    return f"{column}::{_portable(kind)}"


def _portable(kind: DuckDBPyType) -> str:
    """The nearest type that Polars can hold and print in every format. For most that it cannot, that is text."""
    if kind.id in ("list", "array", "map", "struct"):
        inner = {field: _portable(each) for field, each in kind.children if isinstance(each, DuckDBPyType)}
        if kind.id == "struct":
            return f"STRUCT({', '.join(f'{name(field)} {each}' for field, each in inner.items())})"
        return f"MAP(VARCHAR, {inner['value']})" if kind.id == "map" else f"{inner['child']}[]"
    return str(kind) if _AS_IT_IS.fullmatch(kind.id) else _AS_NUMBER.get(kind.id, "VARCHAR")


def _as_query(connection: duckdb.DuckDBPyConnection, sql: str) -> str:
    kinds = [statement.type for statement in connection.extract_statements(sql)]
    if kinds == [duckdb.StatementType.SELECT]:
        return sql
    if kinds == [duckdb.StatementType.MULTI]:  # any statement with a PIVOT; only a query parses as a subquery
        return f"FROM ({as_subquery(sql)})"
    raise ConfigError(
        "`sql` runs one query, such as SELECT, and cannot change history. "
        "To save rows, add --format csv and redirect them."
    )


def _stamps(history: History) -> list[int]:
    """Replacing a file changes its folder's modification time."""
    return [folder.stat().st_mtime_ns for folder in sorted(history.root.glob("*/*/")) if folder.parent.name in TABLES]
