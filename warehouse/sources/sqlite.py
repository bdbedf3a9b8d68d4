"""A table or query in a SQLite file, opened read-only."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from scorewatch.configs.errors import DataError, TransientError
from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.engine import Engine, file_list, name
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.sliced import SlicedTable

BATCH_ROWS = 200_000


class SqliteTable(SlicedTable):
    """Any cell may hold any type, so a column's type is found from the rows that are fetched."""

    def __init__(self, file: Path, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> None:
        super().__init__(config, columns, engine, where)
        self._file = file

    def tables(self) -> dict[str, str]:
        found = self._rows(
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        return {table: name(table) for (table,) in found}

    def _describe(self, relation: str) -> dict[str, str]:
        with self._connection() as connection:
            # Times are text here, and in ISO form they compare as dates do.
            return {column[0]: "ISO" for column in connection.execute(f"SELECT * FROM {relation} LIMIT 0").description}

    def _hash_sum(self, columns: list[str]) -> str:
        # SQLite has no hash function, and one call into Python for each row would cost more than the rest.
        row = " || ',' || ".join(f"quote({name(column)})" for column in columns)
        return f"digest(CAST(group_concat({row}) AS BLOB))"

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._connection() as connection:
            return connection.execute(query).fetchall()

    def _fetch(self, query: str) -> str:
        files: list[Path] = []
        with self._connection() as connection:
            cursor = connection.execute(query)
            names = [column[0] for column in cursor.description]
            while (rows := cursor.fetchmany(BATCH_ROWS)) or not files:
                columns = zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True)
                files.append(self._engine.temporary_file())
                pl.DataFrame([_series(*column) for column in columns]).write_parquet(
                    files[-1], compression="uncompressed"
                )
        return f"SELECT * FROM read_parquet({file_list(files)}, union_by_name = true, hive_partitioning = false)"

    def _is_untyped(self, column: str) -> bool:
        return True

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self._file.resolve().as_uri()}?mode=ro", uri=True)) as connection:
                connection.create_function(
                    "digest", 1, lambda data: hashlib.sha1(data, usedforsecurity=False).hexdigest()
                )
                yield connection
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
            if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR")):
                raise TransientError(f"{self.where}: {error}. Run again once the writer is done.") from error
            if self._config.query and code == "SQLITE_ERROR":
                raise self._bad_query(error) from error
            raise DataError(f"{self.where}: cannot be read: {error}. Mend or restore the file.") from error


def _series(column: str, values: tuple[object, ...]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds != {int, float}:
        return pl.Series(column, [None if value is None else str(value) for value in values])
    return pl.Series(column, values, dtype=pl.Float64 if float in kinds else None)
