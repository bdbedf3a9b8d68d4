"""Find a table among the rows of a sheet or a CSV file, below any title."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from scorewatch.configs.errors import DataError
from scorewatch.warehouse.engine import literals, name
from scorewatch.warehouse.sources.base import PART, Wanted, column_key
from scorewatch.warehouse.sources.cells import Cells

MOST_TITLE_ROWS = 100
_TOTALS = ("Total", "TOTAL", "total", "Totals", "Grand Total", "Grand total")
_TELLING_COLUMNS = 8  # a row that is empty in these and the wanted ones is empty


class Header(NamedTuple):
    hits: int
    """How many of the wanted columns it has."""
    fit: int
    """How many cells it has, if the next row has as many."""
    row: int
    cells: list[str]


def find_header(rows: Iterable[Sequence[str]], wanted: Wanted) -> Header | None:
    """The first row with the most of the wanted columns, or else the first that is as full as the rows below it."""
    seen: list[list[str]] = []
    for row in islice(rows, MOST_TITLE_ROWS):
        seen.append([cell.strip() for cell in row])
        if wanted.are_in(seen[-1]):
            return Header(wanted.found_in(seen[-1]), len(row), len(seen) - 1, seen[-1])
    filled = [sum(map(bool, row)) for row in seen]
    if not any(filled):
        return None
    full = max(max(filled) - 1, min(max(filled), 2))  # pandas leaves its index without a name

    def likelihood(row: int) -> tuple[int, bool]:
        values = sum(bool(re.fullmatch(r"[\d\W]+", cell)) for cell in seen[row])
        return wanted.found_in(seen[row]), filled[row] >= full and 2 * values < filled[row]

    best = max((row for row in range(len(seen)) if filled[row]), key=likelihood)
    below = next((row for row in seen[best + 1 :] if any(row)), seen[best])
    return Header(likelihood(best)[0], len(below) if len(below) == len(seen[best]) else 0, best, seen[best])


def column_names(cells: Sequence[str], wanted: Wanted, part: str) -> list[str]:
    """A distinct name for each column."""
    names: dict[str, str] = {}
    for position, cell in enumerate(cells, 1):
        column = cell.replace("\0", "") or f"column{position}"
        if column.casefold() in names:
            if column_key(column) in map(column_key, wanted.names):
                raise DataError(f'{part}: two columns are named "{column}". Rename or remove one.')
            column = f"{column} ({position})"
        names[column.casefold()] = column
    return list(names.values())


def data_rows(rows: str, columns: Sequence[str], wanted: Wanted) -> str:
    """Without empty rows. A row of totals would pass for a prediction, and is refused."""
    telling = [name(column) for column in dict.fromkeys([*columns[:_TELLING_COLUMNS], *wanted.among(columns)])]
    first = Cells(columns[0], f"{telling[0]}::VARCHAR")
    has_gap = " OR ".join(f"{column} IS NULL" for column in telling)
    has_value = " OR ".join(f"{column} IS NOT NULL" for column in telling)
    totals = first.refuse("starts a row of totals. Remove that row")
    return f"""SELECT {", ".join(map(name, columns))}, {PART} FROM ({rows}) WHERE CASE WHEN NOT ({has_gap}) THEN true
        WHEN {first.sql} IN ({literals(_TOTALS)}) THEN {totals} ELSE {has_value} END"""
