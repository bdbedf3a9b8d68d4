"""Parquet files."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

import duckdb
import polars as pl

from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine, explain_failure, file_list, literal, literals, name
from scorewatch.warehouse.sources.base import PART, Scan, Wanted, column_key
from scorewatch.warehouse.sources.hive import partitions
from scorewatch.warehouse.zones import as_timestamp

LEAST_BYTES_TO_ASK = 10**6
MANY_FILES = 200
SMALL_FILE_BYTES = 20_000
MOST_STAGED_BYTES = 10**8  # if the files' names are not in order of time, each pull scans all that is staged
ROW_GROUPS = pl.Schema({"part": pl.String, "rows": pl.Int64, "day": pl.Date, "model": pl.String})


def select(files: Sequence[str], columns: Iterable[str] = ()) -> str:
    """`columns` are the files' own. One named file_index hides DuckDB's."""
    scan = f"{file_list(files)}, hive_types_autocast = false"
    if "file_index" not in map(str.lower, columns):
        return f"SELECT *, file_index::INTEGER AS {PART} FROM read_parquet({scan})"
    position = f"list_position([{literals(files)}], {PART}) - 1"
    return f"SELECT * REPLACE ({position} AS {PART}) FROM read_parquet({scan}, filename = '{PART}')"


def scans(files: dict[str, str], wanted: Wanted, spelling: Spelling, engine: Engine) -> list[Scan]:
    """One scan per schema. Read together, later files would silently take the first one's types."""
    fields = "hash(column_id, name, type, converted_type, logical_type, scale, precision)"
    described = f"parquet_schema({file_list(files.values())})"
    try:
        schemas = dict(engine.rows(f"SELECT file_name, sum(hash({fields})) FROM {described} GROUP BY file_name"))
    except duckdb.Error:
        _try_each(files, "count(*)", engine)
        raise
    alike: dict[tuple[object, tuple[str, ...]], list[str]] = {}
    for part, file in files.items():
        alike.setdefault((schemas[file], tuple(partitions(file))), []).append(part)
    found = []
    for (_, keys), parts in alike.items():
        paths = [files[part] for part in parts]
        types = engine.types(f"FROM read_parquet({file_list(paths[:1])}, hive_types_autocast = false)")
        found.append(
            Scan(parts, select(paths, types), types, paths, [key for key in keys if types.get(key) == "VARCHAR"])
        )
    return found


def are_cheap_to_read_again(files: Sequence[str]) -> bool:
    """Opening a small file costs more than copying its rows."""
    if len(files) < MANY_FILES:
        return bool(files)
    return sum(map(os.path.getsize, files)) > min(SMALL_FILE_BYTES * len(files), MOST_STAGED_BYTES)


def row_groups(scan: Scan, parts: Collection[str], time: str, model: str | None, engine: Engine) -> pl.DataFrame:
    """The `part` and `rows` of each row group, and the `day` and `model` that its statistics show all rows to share.

    Files that are quicker to scan than to ask are left out.
    """
    files = {
        file: part
        for part, file in zip(scan.parts, scan.files, strict=True)
        if part in parts and Path(file).stat().st_size >= LEAST_BYTES_TO_ASK
    }

    def shared(column: str | None, kind: Literal["DATE", "VARCHAR"]) -> str:
        # DuckDB takes a column from a folder's name, as in day=2026-01-31/, even if the file has one too.
        if column is None or column_key(column) in map(column_key, partitions(scan.files[0])):
            return f"NULL::{kind}"
        ends = (f"try_cast(stats_{end}_value AS {scan.types[column]})" for end in ("min", "max"))
        low, high = (f"{as_timestamp(end, scan.types[column])}::DATE" if kind == "DATE" else end for end in ends)
        return f"min({low}) FILTER (path_in_schema = {literal(column)} AND stats_null_count = 0 AND {low} = {high})"

    if not files:
        return ROW_GROUPS.to_frame()
    found = engine.frame(
        f"""SELECT file_name AS part, min(row_group_num_rows) AS rows, {shared(time, "DATE")} AS day,
            nullif({shared(model, "VARCHAR")}, '') AS model
        FROM parquet_metadata({file_list(files)}) WHERE row_group_num_rows > 0 GROUP BY file_name, row_group_id"""
    )
    return found.with_columns(pl.col("part").replace_strict(files))


def name_the_damaged(scans: Iterable[Scan], wanted: Wanted, engine: Engine) -> None:
    """DuckDB does not say which file holds a page that it cannot decode."""
    for scan in scans:
        columns = ", ".join(map(name, wanted.among(scan.types)))
        _try_each(dict(zip(scan.parts, scan.files, strict=False)), f"max(hash({columns}))", engine)


def _try_each(files: dict[str, str], aggregate: str, engine: Engine) -> None:
    for part, file in files.items():
        try:
            engine.rows(f"SELECT {aggregate} FROM read_parquet({file_list([file])}, hive_types_autocast = false)")
        except duckdb.Error as error:
            raise explain_failure(error, part) from None
