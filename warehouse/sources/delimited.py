"""CSV files. Every cell is read as text, since DuckDB's guesses at types misread silently."""

import csv
from pathlib import Path

from scorewatch.warehouse.engine import Engine, file_list, literal
from scorewatch.warehouse.sources.base import PART, Scan


def scans(files: dict[str, str], engine: Engine) -> list[Scan]:
    found = []
    for name, file in files.items():
        with Path(file).open(encoding="utf-8-sig", newline="") as text:
            types = dict.fromkeys(next(csv.reader(text)), "VARCHAR")
        columns = ", ".join(f"{literal(column)}: 'VARCHAR'" for column in types)
        options = f"""columns = {{{columns}}}, header = true, auto_detect = false, quote = '"', escape = '"'"""
        found.append(Scan([name], f"SELECT *, 0 AS {PART} FROM read_csv({file_list([file])}, {options})", types))
    return found
