"""Print rows as a table, CSV or JSON."""

import datetime as dt
import json
import shutil
import sys

import polars as pl
from rich.cells import cell_len

from scorewatch.cli.console import printable
from scorewatch.cli.options import Format

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def print_rows(rows: pl.DataFrame, form: Format) -> None:
    if form == Format.JSON:
        print(rows.write_json())
    elif form == Format.CSV:
        sys.stdout.write(_csv(rows))
    else:
        print(table(rows))


def table(rows: pl.DataFrame) -> str:
    """Aligned columns or, if those would wrap on the terminal, a block for each row. Nothing is cut off."""
    columns = [[printable(column.name), *map(shown, column.to_list())] for column in rows]
    widths = [max(map(cell_len, column)) for column in columns]
    if len(rows) and sys.stdout.isatty() and sum(widths) + 2 * len(widths) - 2 > shutil.get_terminal_size().columns:
        width = max(cell_len(column[0]) for column in columns)
        blocks = (
            "\n".join(f"{column[0]:{width}}  {column[row + 1]}" for column in columns) for row in range(len(rows))
        )
        return "\n\n".join(blocks)
    for column, width, dtype in zip(columns, widths, rows.dtypes, strict=True):
        column.insert(1, "-" * width)
        padding = (" " * (width - cell_len(cell)) for cell in column)
        column[:] = [
            pad + cell if dtype.is_numeric() else cell + pad for pad, cell in zip(padding, column, strict=True)
        ]
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def shown(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.3g}"
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "seconds")
    return printable(str(value)).replace("\n", " ")


def _csv(rows: pl.DataFrame) -> str:
    def cells(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            texts = [None if value is None else json.dumps(value, default=str) for value in column.to_list()]
            return pl.Series(column.name, texts, dtype=pl.String)
        return _inert(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column

    header = pl.DataFrame([_inert(pl.Series(rows.columns)).to_list()], orient="row")
    return header.write_csv(include_header=False) + pl.DataFrame([cells(column) for column in rows]).write_csv(
        include_header=False
    )


def _inert(texts: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = texts.str.contains(_FORMULA_START) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(is_formula.fill_null(False), texts).alias(texts.name)
