"""Parquet files."""

from collections.abc import Sequence
from pathlib import Path

from scorewatch.warehouse.engine import Engine, file_list
from scorewatch.warehouse.sources.base import PART, Scan


def select(files: Sequence[str]) -> str:
    scan = f"read_parquet({file_list(files)}, hive_types_autocast = false)"
    return f"SELECT *, file_index::INTEGER AS {PART} FROM {scan}"


def scans(files: dict[str, str], engine: Engine) -> list[Scan]:
    """One scan per schema. Read together, later files would silently take the first one's types."""
    fields = "list((name, type, converted_type, logical_type, scale, precision) ORDER BY column_id)"
    described = f"parquet_schema({file_list(files.values())})"
    schemas = dict(engine.rows(f"SELECT file_name, hash({fields}) FROM {described} GROUP BY file_name"))
    alike: dict[tuple[object, ...], list[str]] = {}
    for name, file in files.items():
        partition_keys = (folder.split("=")[0] for folder in Path(file).parent.parts if "=" in folder)
        alike.setdefault((schemas[file], *partition_keys), []).append(name)
    found = []
    for names in alike.values():
        paths = [files[name] for name in names]
        types = engine.types(select(paths[:1]))
        del types[PART]
        found.append(Scan(names, select(paths), types, paths))
    return found
