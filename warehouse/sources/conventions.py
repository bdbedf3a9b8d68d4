"""Run queries over a source's text, settling on the way what one cell cannot tell.

A source has one order of day and month, and one decimal mark. Unless the config states them, they are
learnt from its values, in whichever part those are.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import duckdb

from scorewatch.configs.errors import ConfigError, DataError
from scorewatch.configs.sources import DATE_FORMATS, Spelling
from scorewatch.warehouse.engine import Engine, name
from scorewatch.warehouse.sources.base import PART, Scan, Unsettled, column_key
from scorewatch.warehouse.sources.cells import LONGEST_SHOWN, BadCell
from scorewatch.warehouse.sources.numbers import UNCLEAR, decimal_shown
from scorewatch.warehouse.sources.times import USUAL_SPELLINGS, order_shown

_SHOWN_BY = {"date_format": order_shown, "decimal": decimal_shown}
_CHOICES = {"date_format": DATE_FORMATS, "decimal": (".", ",")}
_BAD_PATTERN = re.compile(r"Failed to parse format specifier (.*)")
_SET_ORDER = 'Set `date_format` to "day first", "month first" or "year first"'


class Conventions:
    """`others` gives scans of the source's parts outside a scan, likeliest first. `section` is for messages."""

    def __init__(
        self, spelling: Spelling, engine: Engine, section: str, others: Callable[[Scan], Iterable[Scan]] = lambda _: ()
    ) -> None:
        self.spelling, self.engine = spelling, engine
        self._section, self._others = section, others

    def rows(self, scan: Scan, query: Callable[[Scan], str]) -> list[tuple[Any, ...]]:
        """Run a query, which is built again whenever the scan is tidied or `spelling` grows."""
        while True:
            try:
                return self.engine.rows(query(scan))
            except duckdb.Error as error:
                if pattern := _BAD_PATTERN.search(str(error)):
                    raise ConfigError(
                        f"`date_format` in {self._section} is not a pattern for dates ({pattern[1]}). "
                        'Write one such as "%d/%m/%Y %H:%M".'
                    ) from error
                cell = BadCell.behind(error)
                if cell is None and scan.recover:
                    scan = scan.recover(error)
                elif cell is None:
                    raise
                elif cell.problem == USUAL_SPELLINGS:
                    self.spelling = self.spelling.model_copy(update={"date_format": USUAL_SPELLINGS})
                elif cell.problem in _SHOWN_BY and getattr(self.spelling, cell.problem) in (None, USUAL_SPELLINGS):
                    self.spelling = self.spelling.model_copy(update={cell.problem: self._settle(scan, cell)})
                else:
                    raise self._complaint(scan, cell) from error

    def _settle(self, scan: Scan, cell: BadCell) -> str:
        shown = dict(self._evidence(scan, cell))
        # Parts that were read on earlier nights agree with each other, so one that tells speaks for them all.
        for other in self._others(scan):
            if found := dict(self._evidence(other, cell)):
                shown = found | shown
                break
        if len(shown) == 1:
            return next(iter(shown))
        if cell.problem == "decimal":
            return UNCLEAR
        if not shown:
            raise self._complaint(scan, cell)
        raise DataError(
            f'Column "{cell.column}" has dates with the day first ({shown["day first"]}) and with the month first '
            f"({shown['month first']}). Write them all one way, best as 2026-01-31."
        )

    def _evidence(self, scan: Scan, cell: BadCell) -> Iterator[tuple[str, str]]:
        """Each convention that a value shows, with an example."""
        for own in [own for own in scan.types if column_key(own) == column_key(cell.column)][:1]:
            text = f"{name(own)}::VARCHAR"
            select = f"SELECT {_SHOWN_BY[cell.problem](text)}, min(({PART}, {text}))"
            for convention, (position, value) in self.rows(scan, _grouped(select, own)):
                if convention:
                    yield convention, f'"{value}" in {scan.parts[position]}'

    def _complaint(self, scan: Scan, cell: BadCell) -> DataError:
        problem = cell.problem
        if problem == "date_format":
            problem = f"can be read as more than one date, and no other value settles the order. {_SET_ORDER}"
        line = scan.line_of and scan.line_of(cell.position, cell.column, cell.value)
        where = scan.parts[cell.position] + (f", line {line:,}" if line else "")
        value = cell.value + ("..." if len(cell.value) == LONGEST_SHOWN else "")
        message = f'{where}: column "{cell.column}" holds "{value}", which {problem}'
        for key, choices in _CHOICES.items():
            if f"`{key}`" in problem:
                named = [choice for choice in choices if f'"{choice}"' in problem]
                return Unsettled(f"{message} in {self._section}.", key, named)
        return DataError(f"{message}.")


def _grouped(select: str, column: str) -> Callable[[Scan], str]:
    return lambda scan: f"{select} FROM ({scan.sql}) WHERE {name(column)} IS NOT NULL GROUP BY 1"
