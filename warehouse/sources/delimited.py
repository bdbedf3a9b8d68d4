"""CSV and TSV files. Every cell is read as text, since DuckDB's guesses at types misread silently."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scorewatch.configs.errors import DataError
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine, file_list, literal, name
from scorewatch.warehouse.sources.base import PART, Scan, Wanted
from scorewatch.warehouse.sources.cells import LONGEST_SHOWN
from scorewatch.warehouse.sources.header import Header, column_names, data_rows, find_header
from scorewatch.warehouse.sources.text_files import LONGEST_LINE, as_utf8, lines, tidied, too_long

DELIMITERS = ",;\t|"


class _Layout(NamedTuple):
    delimiter: str
    title_rows: int
    cells: tuple[str, ...]


def scans(files: dict[str, str], wanted: Wanted, spelling: Spelling, engine: Engine) -> list[Scan]:
    """One scan for all the files with the same header."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    alike: dict[_Layout, dict[str, str]] = {}
    for part, file in files.items():
        text = as_utf8(part, file, spelling.encoding, engine)
        _refuse_endless_lines(part, text)
        alike.setdefault(_layout(part, text, wanted, spelling.delimiter or DELIMITERS), {})[part] = text
    return [_Group(group, layout, wanted, engine).scan() for layout, group in alike.items()]


@dataclass(frozen=True)
class _Group:
    files: dict[str, str]
    layout: _Layout
    wanted: Wanted
    engine: Engine
    is_tidy: bool = False

    @property
    def columns(self) -> list[str]:
        return column_names(self.layout.cells, self.wanted, next(iter(self.files)))

    def scan(self) -> Scan:
        columns, layout = self.columns, self.layout
        numbered = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(columns)))
        named = ", ".join(f"c{i} AS {name(column)}" for i, column in enumerate(columns))
        rows = f"""SELECT {named}, file_index::INTEGER AS {PART} FROM read_csv({file_list(self.files.values())},
            columns = {{{numbered}}}, delim = {literal(layout.delimiter)}, skip = {layout.title_rows}, header = true,
            quote = '"', escape = '"', auto_detect = false, hive_partitioning = false, compression = 'none',
            max_line_size = {LONGEST_LINE})"""
        types = dict.fromkeys(columns, "VARCHAR")
        sql = data_rows(rows, columns, self.wanted)
        return Scan(list(self.files), sql, types, untyped=columns, recover=self._recover, line_of=self._line_of)

    def _recover(self, error: Exception) -> Scan:
        text = str(error)
        part = next((part for part, file in self.files.items() if f"file = {file}\n" in text), None)
        if part is None:
            raise error
        number = re.search(r"CSV Error on Line: (\d+)", text)
        where = f"{part}, line {int(number[1]):,}" if number else part
        if "Maximum line size" in text:
            raise too_long(where) from error
        if not self.is_tidy:
            copies = {part: tidied(part, file, self.engine) for part, file in self.files.items()}
            return replace(self, files=copies, is_tidy=True).scan()
        if "Expected Number of Columns" in text:
            raise self._ragged(part) or DataError(f"{where}: the row does not have the header's columns. Mend it.")
        raise DataError(
            f"{where}: a quote is not closed, or text follows it. Mend the line; inside a cell, write a quote twice."
        ) from error

    def _ragged(self, part: str) -> DataError | None:
        width = len(self.layout.cells)
        for line, row in self._rows(part):
            if row and (len(row) < width or any(row[width:])):
                advice = "A cell with the separator in it needs quotes" if len(row) > width else "Mend or remove it"
                return DataError(
                    f'{part}, line {line:,}: the row that starts "{row[0][:LONGEST_SHOWN]}" has {len(row)} '
                    f"{'cell' if len(row) == 1 else 'cells'}, but the header has {width}. {advice}."
                )
        return None

    def _line_of(self, position: int, column: str, value: str) -> int | None:
        if column not in self.columns:
            return None
        index, rows = self.columns.index(column), self._rows(list(self.files)[position])
        value = value.lstrip(" ")
        return next((line for line, row in rows if row[index:] and row[index][:LONGEST_SHOWN] == value), None)

    def _rows(self, part: str) -> Iterator[tuple[int, list[str]]]:
        rows = _split(part, self.files[part], self.layout.delimiter)
        return (row for index, row in enumerate(rows) if index > self.layout.title_rows)


def _layout(part: str, file: str, wanted: Wanted, delimiters: str) -> _Layout:
    found: dict[str, Header] = {}
    for delimiter in delimiters:
        if header := find_header((row for _, row in _split(part, file, delimiter)), wanted):
            found[delimiter] = header
            if wanted.are_in(header.cells):
                break
    if not found:
        raise DataError(f"{part}: the file is empty, without even a header. Export it again, or remove it.")
    delimiter = max(found, key=lambda each: (found[each].hits, found[each].fit))
    header = found[delimiter]
    if any("\0" in cell for cell in header.cells):
        raise DataError(
            f'{part}: this is not a table of text. Export it again, or set `encoding`, such as "utf-16-le".'
        )
    while not header.cells[-1]:  # a separator ends the line
        header.cells.pop()
    return _Layout(delimiter, header.row, tuple(header.cells))


def _refuse_endless_lines(part: str, file: str) -> None:
    """DuckDB refuses a long line, but silently drops a last one that is longer than its whole buffer."""
    for offset in range(4 * LONGEST_LINE, Path(file).stat().st_size, 4 * LONGEST_LINE):
        with Path(file).open("rb") as data:
            data.seek(offset)
            if len(line := data.readline(LONGEST_LINE + 1)) > LONGEST_LINE and b"\r" not in line:
                raise too_long(part)


def _split(part: str, file: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, and the line on which it ends."""
    rows = csv.reader(lines(part, file), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            yield rows.line_num, row
    except csv.Error:  # a quote that never closes, which DuckDB reports
        return
