"""Read-only SQL over history."""

import time

import duckdb
import polars as pl

from scorewatch.configs.errors import ConfigError, HistoryError, listing
from scorewatch.warehouse.engine import QUERY_ERRORS, connect, file_list, literal, name
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import TABLES

# Table functions that a SELECT could use to write a file or to run other statements.
_WRITERS = ("enable_logging", "enable_profiling", "json_execute_serialized_sql", "create_external_resource")
# Types that Polars lacks, or that JSON would show as text.
_PORTABLE = {"HUGEINT": "BIGINT", "UHUGEINT": "BIGINT", "DECIMAL": "DOUBLE", "INTERVAL": "VARCHAR", "UUID": "VARCHAR"}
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
        for function in _WRITERS:
            connection.execute(f"CREATE MACRO {function}() AS TABLE SELECT error('sql only reads')")
        connection.execute("SET lock_configuration = true")
        _refuse_writes(connection, sql)
        rows = connection.sql(sql)
        names: list[str] = []
        for column in rows.columns:
            names.append(column if column not in names else f"{column}_{len(names) + 1}")
        casts = (_PORTABLE.get(str(kind).split("(")[0]) for kind in rows.types)
        columns = (
            f"#{i}{f'::{cast}' if cast else ''} AS {name(new)}"
            for i, (cast, new) in enumerate(zip(casts, names, strict=True), 1)
        )
        return pl.DataFrame(rows.project(", ".join(columns)))


def _refuse_writes(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    statements = connection.extract_statements(sql)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise ConfigError(
            "`sql` runs one query, such as SELECT, and cannot change history. "
            "To save rows, add --format csv and redirect them."
        )


def _stamps(history: History) -> list[int]:
    """Replacing a file changes its folder's modification time."""
    return [folder.stat().st_mtime_ns for folder in sorted(history.root.glob("*/*/")) if folder.parent.name in TABLES]
