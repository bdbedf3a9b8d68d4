"""Figures for one table, with no config and no history."""

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.configs.schema import ALL, MISSING
from scorewatch.metrics import samples
from scorewatch.warehouse.labels import MOST_LABEL_SPELLINGS, LabelRules, classify
from scorewatch.warehouse.matching import state_of
from scorewatch.warehouse.sources.reader import Reader


def read_samples(reader: Reader, rules: LabelRules) -> pl.DataFrame:
    """A sample for each combination of the reader's segments, or one of all rows. Nothing counts as a duplicate."""
    by, engine = reader.columns.segments, reader.engine
    parts = list(reader.versions)
    if reader.absence:
        raise reader.absence
    segments = [f"segment{i}" for i in range(len(by))]
    with reader.explaining():
        rows = reader.select(parts)
        labels = engine.frame(
            f"SELECT min(part) AS part, label, count(*) AS rows FROM ({rows}) GROUP BY label "
            f"ORDER BY rows DESC, label LIMIT {MOST_LABEL_SPELLINGS + 1}"
        )
        if labels.is_empty():
            raise DataError(f"{reader.source.where} has no rows. Give it at least one score and label.")
        classes = classify(labels.with_columns(part=pl.Series(parts).gather(labels["part"])), rules)
        key = f"{state_of(classes.sql())}::UTINYINT AS key"
        found = engine.frame(f"SELECT {', '.join([key, 'coalesce(score, 0) AS score', *segments])} FROM ({rows})")
    grouped = samples.group(found.with_columns(col(segments).fill_null(MISSING)), segments).sort("cell", *segments)
    return grouped.with_columns(
        model=pl.lit(reader.columns.score),
        grain=pl.lit(ALL),
        date=pl.lit(None, pl.Date),
        segment=pl.lit(", ".join(by) or ALL),
        segment_value=pl.concat_str(segments, separator=", ") if by else pl.lit(ALL),
    )
