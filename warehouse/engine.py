"""DuckDB, set up so that neither the host nor the network matters."""

import datetime as dt
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewatch.configs.errors import DataError, HistoryError
from scorewatch.warehouse.parallel import MOST_WORKERS, cores, spread, workers_for

MEMORY_LIMIT = 500 * 10**6  # beyond it DuckDB spills to the scratch folder
ARRAY_ROWS = 2**16  # few enough that one array's memory serves the next
LONG_LIST = 1_000
_REFUSAL = "scorewatch says: "


def connect(**settings: str | bool | int) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    connection = duckdb.connect(config={**offline, **settings})
    # Parquet's statistics leave NaN out, and DuckDB would conclude from them that no value is NaN.
    connection.execute("SET GLOBAL parquet_can_have_nan = true")
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


class Engine:
    """One in-memory database that any thread may query. `scratch` takes its temporary files."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._frames: dict[str, object] = {}
        scratch.mkdir(parents=True, exist_ok=True)
        self.connection = connect(
            memory_limit=f"{MEMORY_LIMIT}B",
            temp_directory=str(scratch / "spill"),
            threads=cores(),
            async_threads=0,  # files are local, and handing a read to another thread costs more than the read
            preserve_insertion_order=False,
            enable_external_file_cache=False,
            allocator_bulk_deallocation_flush_threshold="64MB",  # or what a join freed stays taken while Polars works
        )
        self.connection.execute("SET GLOBAL disable_parquet_prefetching = true")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def allow(self, size: int) -> None:
        """Let DuckDB use this many bytes, for a window that is too large for the usual limit."""
        self.rows(f"SET memory_limit = '{max(size, MEMORY_LIMIT)}B'")

    def spread[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], most: int = MOST_WORKERS
    ) -> Generator[Result]:
        """Map work that runs queries. A thread runs its own query, so DuckDB adds threads only for the other cores."""
        workers = workers_for(min(most, len(items)))
        self.rows(f"SET threads = {cores() - workers + 1}")
        try:
            yield from spread(work, items, workers)
        finally:
            self.rows(f"SET threads = {cores()}")

    def temporary_file(self) -> Path:
        return self.scratch / f"{uuid4().hex}.tmp"

    def register(self, frame: object) -> str:
        """Make a frame in memory a table, and return its name."""
        table = f"frame_{uuid4().hex}"
        self._frames = {**self._frames, table: frame}
        return table

    def cursor(self, sql: str = "", **frames: object) -> duckdb.DuckDBPyConnection:
        cursor = self.connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        for table, frame in (self._frames | frames).items():
            if table in sql:
                cursor.register(table, frame)
        return cursor

    def rows(self, sql: str, **frames: object) -> list[tuple[Any, ...]]:
        with self.cursor(sql, **frames) as cursor:
            return cursor.execute(sql).fetchall()

    def types(self, sql: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE {sql}")}

    def frame(self, sql: str, **frames: object) -> pl.DataFrame:
        """`frames` are tables for this query alone."""
        with self.cursor(sql, **frames) as cursor:
            return pl.DataFrame(cursor.sql(sql))

    def chunks(self, sql: str) -> Iterator[pl.DataFrame]:
        with self.cursor(sql) as cursor:
            yield from pl.scan_arrow_c_stream(cursor.sql(sql)).collect_batches()

    def arrays(self, sql: str) -> Iterator[NDArray[Any]]:
        """The one column of a query, which holds numbers and no NULL."""
        with self.cursor(sql) as cursor:
            try:
                for batch in cursor.sql(sql).to_arrow_reader(ARRAY_ROWS):
                    yield np.from_dlpack(batch.column(0))
            except OSError as error:  # how Arrow passes on a query's failure
                raise duckdb.Error(str(error)) from error


# A query that fails while Polars is reading its result surfaces as one of Polars' errors.
QUERY_ERRORS = (duckdb.Error, pl.exceptions.ComputeError)


def refuse(*message: str) -> str:
    """SQL that stops the query with a message for the user, joined from SQL text expressions."""
    return f"error(concat({', '.join([literal(_REFUSAL), *message])}))"


def explain_failure(error: Exception, where: str) -> DataError | HistoryError:
    text = str(error)
    if _REFUSAL in text:
        return DataError(text.split(_REFUSAL, 1)[1].split("\n\n")[0])
    cause = re.sub(r"^.*?Error: ", "", text.split("\n\n")[0], count=1)
    if "No space left" in text or "File too large" in text:
        return HistoryError(f"Cannot write a temporary file: {cause}. Free some space and run again.")
    if "Out of Memory Error" in text:
        return DataError(
            f"{where}: DuckDB ran out of memory: {cause.splitlines()[0]}. Simplify any `query`, or set "
            "POLARS_MAX_THREADS=1 so that it works on one batch at a time."
        )
    return DataError(f"{where}: cannot be read: {cause}. Mend or remove the file, and run again.")


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def aliased(expressions: dict[str, str]) -> str:
    return ", ".join(f"{sql} AS {column}" for column, sql in expressions.items())


def literal(value: str | Path | dt.date) -> str:
    if isinstance(value, dt.date):
        return f"DATE '{value.isoformat()}'"
    return "'" + str(value).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(values: Iterable[str | Path | dt.date]) -> str:
    return ", ".join(map(literal, values))


def looked_up(numbers: Iterable[int], position: str, kind: str = "INTEGER") -> str:
    """SQL for the number at a zero-based position. As text, a long list is quick to parse."""
    listed = list(numbers)
    # DuckDB builds a constant anew for each chunk of rows, and the result of a subquery once.
    once = "SELECT " if len(listed) > LONG_LIST else ""
    return f"({once}'{listed}'::{kind}[])[{position} + 1]"


def file_list(paths: Iterable[Path | str]) -> str:
    """A SQL list of exactly these files. DuckDB would otherwise read [, * and ? in a name as a pattern."""
    return f"[{literals(str(path).replace('[', '[[]').replace('*', '[*]').replace('?', '[?]') for path in paths)}]"


def as_subquery(query: str) -> str:
    """Between brackets a statement can only be one that reads. It may have ended in a semicolon or a comment."""
    return re.sub(r";\s*(--[^\n']*\s*)*$", "", query) + "\n"
