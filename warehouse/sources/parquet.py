"""Parquet files."""

from collections.abc import Iterable, Sequence

import duckdb

from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine, explain_failure, file_list, literals, name
from scorewatch.warehouse.sources.base import PART, Scan, Wanted
from scorewatch.warehouse.sources.hive import partitions


def select(files: Sequence[str], columns: Iterable[str] = ()) -> str:
    """`columns` are the files' own. One named file_index hides DuckDB's."""
    scan = f"{file_list(files)}, hive_types_autocast = false"
    if "file_index" not in map(str.lower, columns):
        return f"SELECT *, file_index::INTEGER AS {PART} FROM read_parquet({scan})"
    position = f"list_position([{literals(files)}], {PART}) - 1"
    return f"SELECT * REPLACE ({position} AS {PART}) FROM read_parquet({scan}, filename = '{PART}')"


def scans(files: dict[str, str], wanted: Wanted, spelling: Spelling, engine: Engine) -> list[Scan]:
    """One scan per schema. Read together, later files would silently take the first one's types."""
    fields = "list((name, type, converted_type, logical_type, scale, precision) ORDER BY column_id)"
    described = f"parquet_schema({file_list(files.values())})"
    try:
        schemas = dict(engine.rows(f"SELECT file_name, hash({fields}) FROM {described} GROUP BY file_name"))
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
