"""Read a whole table that has its labels beside its scores. Nothing in it counts as a duplicate."""

from collections.abc import Sequence

import polars as pl

from scorewatch.configs.errors import DataError
from scorewatch.warehouse.engine import aliased
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.labels import MOST_LABEL_SPELLINGS, Classes
from scorewatch.warehouse.sources.reader import Reader


def read_rows(reader: Reader, fields: Fields, also: Sequence[str] = ()) -> pl.DataFrame:
    """Rows as `sorting.group` takes them, with their segments and the typed columns named in `also`."""
    parts = list(reader.versions)
    if reader.absence:
        raise reader.absence
    kept = {name: name for name in (*(f"segment{i}" for i in range(len(reader.columns.segments))), *also)}
    with reader.explaining():
        rows = fields.scored(reader.select(parts))
        label = fields.label(_classes(reader, fields, parts) if reader.columns.label else Classes([], []))
        labelled = f"SELECT COLUMNS(lambda name: name <> 'label'), {label} AS label FROM ({rows})"
        selected = {"key": fields.state} | fields.selected | kept
        found = reader.engine.frame(f"SELECT {aliased(selected)} FROM ({labelled})")
    found = fields.checked(found, reader.source.where) if len(found) else found
    if found.is_empty():
        raise DataError(f"{reader.source.where} has no rows. Give it at least one score and label.")
    return found


def _classes(reader: Reader, fields: Fields, parts: list[str]) -> Classes:
    # One of the two columns is mostly a constant NULL, which would double the cost of grouping by the other.
    counts = " UNION ALL ".join(
        f"SELECT min(part) AS part, {column}::VARCHAR AS label, count(*) AS rows FROM ({reader.select(parts)}) "
        f"WHERE {column} IS NOT NULL GROUP BY {column}"
        for column in ("label", "label_number")
    )
    labels = reader.engine.frame(f"{counts} ORDER BY 3 DESC, 2 LIMIT {MOST_LABEL_SPELLINGS + 1}")
    return (
        fields.classify(labels.with_columns(part=pl.Series(parts).gather(labels["part"])))
        if len(labels)
        else Classes([], [])
    )
