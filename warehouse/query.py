"""Read-only SQL over history."""

import time

import duckdb
import polars as pl

from scorewatch.configs.errors import ConfigError, HistoryError, listing
from scorewatch.warehouse.engine import QUERY_ERRORS, connect, file_list, literal, name
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import TABLES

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
        # This also stops the table functions that would write a log or a profile to a file.
        connection.execute("SET lock_configuration = true")
        rows = connection.sql(_as_query(connection, sql))
        names: list[str] = []
        for column in rows.columns:
            names.append(column if column not in names else f"{column}_{len(names) + 1}")
        casts = (_PORTABLE.get(str(kind).split("(")[0]) for kind in rows.types)
        columns = (
            f"#{i}{f'::{cast}' if cast else ''} AS {name(new)}"
            for i, (cast, new) in enumerate(zip(casts, names, strict=True), 1)
        )
        return pl.DataFrame(rows.project(", ".join(columns)))


def _as_query(connection: duckdb.DuckDBPyConnection, sql: str) -> str:
    kinds = [statement.type for statement in connection.extract_statements(sql)]
    if kinds == [duckdb.StatementType.SELECT]:
        return sql
    if kinds == [duckdb.StatementType.MULTI]:  # any statement with a PIVOT; only a query parses as a subquery
        return f"FROM ({sql.strip().rstrip(';')}\n)"
    raise ConfigError(
        "`sql` runs one query, such as SELECT, and cannot change history. "
        "To save rows, add --format csv and redirect them."
    )


def _stamps(history: History) -> list[int]:
    """Replacing a file changes its folder's modification time."""
    return [folder.stat().st_mtime_ns for folder in sorted(history.root.glob("*/*/")) if folder.parent.name in TABLES]
