"""What a table's columns hold, judged from a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from scorewatch.configs.errors import DataError
from scorewatch.warehouse.engine import Engine, name
from scorewatch.warehouse.sources.base import Scan, Source, Wanted
from scorewatch.warehouse.sources.cells import Cells, cleaned
from scorewatch.warehouse.sources.conventions import Conventions
from scorewatch.warehouse.sources.sliced import SlicedTable
from scorewatch.warehouse.sources.spool import copy_to, rows_of
from scorewatch.warehouse.sources.user_sql import kind_of

SAMPLE_ROWS = 100_000
SAMPLE_PARTS = 5
_JUDGED_VALUES = 2_000


@dataclass(frozen=True)
class Profile:
    where: str
    rows: pl.DataFrame
    """The sample, as text."""
    kinds: dict[str, set[str]]
    """What each column's values look like: integer, number, boolean, date, timestamp, instant or text."""

    def holding(self, *kinds: str) -> list[str]:
        return [column for column, seen in self.kinds.items() if seen and seen <= set(kinds)]

    def values(self, column: str) -> pl.Series:
        return self.rows[column].drop_nulls().unique(maintain_order=True)

    def tells_apart(self, columns: Sequence[str]) -> bool:
        return not self.rows.select(map(pl.selectors.by_name, columns)).drop_nulls().is_duplicated().any()


def profile(source: Source, engine: Engine, section: str) -> Profile:
    if isinstance(source, SlicedTable):
        rows = source.sample(SAMPLE_ROWS)
        scans = [Scan([source.where], rows, engine.types(rows))]
    else:
        parts = [part.name for part in source.parts()]
        scans = source.scans(parts[:: -(len(parts) // SAMPLE_PARTS + 1)], Wanted())
    conventions, files = Conventions(source.spelling, engine, section), list[Path]()

    def copy_text(scan: Scan) -> str:
        texts = ", ".join(f"{cleaned(f'{name(column)}::VARCHAR')} AS {name(column)}" for column in scan.types)
        return copy_to(files[-1], f"SELECT {texts} FROM ({scan.sql}) LIMIT {SAMPLE_ROWS}")

    for scan in scans:
        files.append(engine.temporary_file())
        conventions.rows(scan, copy_text)
    rows = " UNION ALL BY NAME ".join(map(rows_of, files))
    sample = engine.frame(rows)
    if sample.is_empty():
        raise DataError(f"{source.where} has no rows to look at. Run this again once it has some.")
    seen = ", ".join(f"list(DISTINCT {kind_of(Cells(column, name(column)))})" for column in sample.columns)
    [kinds] = engine.rows(f"SELECT {seen} FROM ({rows}) USING SAMPLE reservoir({_JUDGED_VALUES} ROWS) REPEATABLE (1)")
    found = {column: set(each) - {None, "missing"} for column, each in zip(sample.columns, kinds, strict=True)}
    return Profile(source.where, sample, found)
