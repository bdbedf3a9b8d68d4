"""JSON Lines files. Every value is read as text, so that no sample decides its type."""

import json
import re
from functools import partial
from typing import NoReturn

import duckdb

from scorewatch.configs.errors import DataError
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine, file_list, literal, name
from scorewatch.warehouse.sources.base import PART, Scan, Wanted
from scorewatch.warehouse.sources.cells import LONGEST_SHOWN
from scorewatch.warehouse.sources.text_files import as_utf8, lines, tidied

_OPTIONS = "format = 'newline_delimited', hive_partitioning = false, compression = 'uncompressed'"


def scans(files: dict[str, str], wanted: Wanted, spelling: Spelling, engine: Engine) -> list[Scan]:
    """One scan for all the files with the same keys."""
    texts = {
        part: _without_mark(part, as_utf8(part, file, spelling.encoding, engine), engine)
        for part, file in files.items()
    }
    keys = {part: _first_keys(part, file) for part, file in texts.items()}
    # Writers leave out null values, so a key may first appear on any line.
    unsure = {part: texts[part] for part, first in keys.items() if first and (wanted.sql or not wanted.are_in(first))}
    for part, every in _all_keys(unsure, engine).items():
        keys[part] = list(dict.fromkeys([*keys[part], *every]))
    alike: dict[tuple[str, ...], dict[str, str]] = {}
    for part, found in keys.items():
        distinct = {key.casefold(): key for key in reversed(found) if key}
        if twice := [key for key in wanted.among(found) if key and distinct[key.casefold()] != key]:
            raise DataError(f'{part}: the key "{twice[0]}" is also written in another case. Write it one way.')
        columns = sorted(distinct.values()) or wanted.names or ["column1"]
        alike.setdefault(tuple(dict.fromkeys(columns)), {})[part] = texts[part]
    return [_scan(group, columns) for columns, group in alike.items()]


def _scan(files: dict[str, str], columns: tuple[str, ...]) -> Scan:
    fields = ", ".join(f"{literal(column)}: 'VARCHAR'" for column in columns)
    rows = f"read_json({file_list(files.values())}, columns = {{{fields}}}, records = true, {_OPTIONS})"
    values = ", ".join(f"nullif({name(column)}, '') AS {name(column)}" for column in columns)
    return Scan(
        list(files),
        f"SELECT {values}, file_index::INTEGER AS {PART} FROM {rows}",
        dict.fromkeys(columns, "VARCHAR"),
        untyped=columns,
        recover=partial(_explain, files),
        line_of=partial(_line_of, files),
    )


def _without_mark(part: str, file: str, engine: Engine) -> str:
    """DuckDB takes a byte-order mark for malformed JSON."""
    with open(file, encoding="utf-8", errors="replace") as text:  # noqa: PTH123
        return tidied(part, file, engine, "utf-8-sig") if text.read(1) == "\ufeff" else file


def _first_keys(part: str, file: str) -> list[str]:
    for number, line in enumerate(lines(part, file), 1):
        if line.strip():
            return list(_record(part, number, line))
    return []


def _all_keys(files: dict[str, str], engine: Engine) -> dict[str, list[str]]:
    if not files:
        return {}
    records = f"read_json_objects({file_list(files.values())}, {_OPTIONS})"
    keys = f"SELECT file_index, unnest(json_keys(json)) AS key FROM {records}"
    try:
        found = engine.rows(
            f"SELECT file_index, list(key ORDER BY key) FROM (SELECT DISTINCT * FROM ({keys})) GROUP BY 1"
        )
    except duckdb.Error as error:
        _explain(files, error)
    parts = list(files)
    return {parts[position]: every for position, every in found}


def _explain(files: dict[str, str], error: Exception) -> NoReturn:
    for part, file in files.items():
        if f'"{file}"' in str(error):
            for number, line in enumerate(lines(part, file), 1):
                if line.strip():
                    _record(part, number, line)
            cause = re.sub(r'^.*?",? ', "", str(error).splitlines()[0])
            raise DataError(f"{part}: cannot be read: {cause} Mend the file, or remove it.") from error
    raise error


def _line_of(files: dict[str, str], position: int, column: str, value: str) -> int | None:
    part = list(files)[position]
    for number, line in enumerate(lines(part, files[part]), 1):
        if value in line and str(_record(part, number, line).get(column))[:LONGEST_SHOWN] == value:
            return number
    return None


def _record(part: str, number: int, line: str) -> dict[str, object]:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        record = None
    if not isinstance(record, dict):
        raise DataError(
            f"{part}, line {number:,}: this is not one JSON object. Write each row as one, on its own line."
        )
    return record
