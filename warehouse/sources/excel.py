"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from scorewatch.configs.errors import DataError, listing, suggest
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import PART, Scan, Unsettled, Wanted, column_key
from scorewatch.warehouse.sources.drivers import needing
from scorewatch.warehouse.sources.header import MOST_TITLE_ROWS, column_names, data_rows, find_header
from scorewatch.warehouse.sources.spool import spool

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

MOST_UNPACKED_BYTES = 1_000_000_000
MOST_CELLS = 30_000_000  # a sheet is held in memory from its first cell to its last


def scans(files: dict[str, str], wanted: Wanted, spelling: Spelling, engine: Engine) -> list[Scan]:
    with needing("fastexcel", next(iter(files))):
        import fastexcel

    found = []
    for part, file in files.items():
        try:
            _check_size(part, file)
            cells = _read(part, fastexcel.read_excel(Path(file).read_bytes()), wanted, spelling.sheet)
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            cause = str(error).splitlines()[0]
            raise DataError(f"{part}: not a readable workbook ({cause}). Save it again, without a password.") from error
        rows = spool(cells.with_columns(pl.lit(0).alias(PART)), engine)
        types = engine.types(f"SELECT * EXCLUDE ({PART}) FROM ({rows})")
        untyped = [column for column, kind in types.items() if kind == "VARCHAR"]
        found.append(Scan([part], data_rows(rows, cells.columns, wanted), types, untyped=untyped))
    return found


def _check_size(part: str, file: str) -> None:
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise DataError(f"{part}: the workbook unpacks to over {MOST_UNPACKED_BYTES / 1e9:g} GB. Save it as CSV.")
        for sheet in [entry for entry in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry)]:
            with archive.open(sheet) as xml:
                last = re.search(r'dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096).decode(errors="replace"))
            if last and _column_number(last[1]) * int(last[2]) > MOST_CELLS:
                raise DataError(
                    f"{part}: a sheet reaches to cell {last[1]}{last[2]}, which makes over {MOST_CELLS:,} cells. "
                    "Delete the rows and columns beyond the table, or save it as CSV."
                )


def _column_number(letters: str) -> int:
    return sum(26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters)))


def _read(part: str, book: ExcelReader, wanted: Wanted, chosen: str | None) -> pl.DataFrame:
    sheets = [sheet for sheet in book.sheet_names if chosen is None or column_key(sheet) == column_key(chosen)]
    if chosen and not sheets:
        raise DataError(f'{part}: there is no sheet "{chosen}". {suggest(chosen, book.sheet_names, "sheets")}')
    headers = {}
    for sheet in sheets:
        top = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=MOST_TITLE_ROWS, dtypes="string")
        if header := find_header(top.to_polars().fill_null("").iter_rows(), wanted):
            headers[sheet] = header
    if not headers:
        raise DataError(f"{part}: the workbook is empty, without even a header. Export it again, or remove it.")
    best = [sheet for sheet, header in headers.items() if header.hits == max(each.hits for each in headers.values())]
    if len(best) > 1 and (headers[best[0]].hits or not wanted.names):
        raise Unsettled(
            f"{part}: the table could be on any of the sheets {listing(best)}. Set `sheet` to one.", "sheet", best
        )
    header = headers[best[0]]
    names = column_names(header.cells, wanted, part)

    def load(dtypes: Literal["float"] | None = None) -> ExcelSheet:
        skipped = header.row + 1
        return book.load_sheet(best[0], header_row=None, skip_rows=skipped, schema_sample_rows=None, dtypes=dtypes)

    cells = load().to_polars()
    if cells.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    cells.columns = names
    rounded = [column for column in wanted.among(names) if _may_be_rounded(cells[column]).any()]
    if rounded:
        exact = load("float").to_polars()
        cells = cells.with_columns(_restored(cells[column], exact[:, names.index(column)]) for column in rounded)
    return cells.with_columns(map(_as_typed, cells))


def _may_be_rounded(cells: pl.Series) -> pl.Series:
    """In a column that also has text, such as "n/a", the reader writes numbers with nine decimals."""
    return cells.str.contains(r"^-?(0|\d+\.\d+)$") if cells.dtype == pl.String else pl.Series([False])


def _restored(cells: pl.Series, exact: pl.Series) -> pl.Series:
    lost = _may_be_rounded(cells) & (exact != cells.cast(pl.Float64, strict=False))
    return exact.cast(pl.String).zip_with(lost.fill_null(False), cells).alias(cells.name)


def _as_typed(cells: pl.Series) -> pl.Series:
    """A sheet keeps whole numbers as fractions, and dates as times."""
    if cells.dtype == pl.Null:
        return cells.cast(pl.String)
    if cells.dtype == pl.Float64 and ((cells == cells.floor()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells
