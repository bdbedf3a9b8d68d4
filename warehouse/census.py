"""Count the rows of parts by model, day and label, reading no more of them than that takes."""

import datetime as dt

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.warehouse.engine import aliased, literal
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.indexing import DAY, OUTCOME_DAY
from scorewatch.warehouse.labels import MOST_LABEL_SPELLINGS, SPELLING
from scorewatch.warehouse.sources.reader import Reader
from scorewatch.warehouse.tables import schema

MOST_MODELS = 10_000
COUNTED = schema((pl.String, "part model label"), (pl.Date, "day outcome_day"), (pl.Int64, "rows"))


def count_rows(feed: Feed, reader: Reader, parts: list[str]) -> pl.DataFrame:
    """Rows by part, model, day, outcome day and label. What a table lacks is NULL, and a key may repeat."""
    day, stated = col("day"), reader.row_groups(set(parts))
    dated = stated.filter(day.is_between(dt.date.min, dt.date.max).fill_null(False).all().over("part"))
    has_outcomes = bool(reader.columns.label or reader.columns.outcome_time)
    known = dated.clear() if has_outcomes else dated.filter(col("model").is_not_null().all().over("part"))
    one_day = dated.join(known, on="part", how="anti").select("part", "day").unique().unique("part", keep="none")
    others = sorted({*parts} - {*known["part"], *one_day["part"]})
    found = [
        known,
        _scanned(feed, reader, one_day["part"].to_list(), read_time=False).drop("day").join(one_day, on="part"),
        _scanned(feed, reader, others, read_time=bool(reader.columns.time)),
    ]
    return pl.concat([COUNTED.to_frame(), *found], how="diagonal_relaxed")


def _scanned(feed: Feed, reader: Reader, parts: list[str], *, read_time: bool) -> pl.DataFrame:
    chunks, names = [COUNTED.to_frame()], pl.Series(parts)
    for chunk in feed.engine.chunks(_query(feed, reader, parts, read_time)) if parts else ():
        chunks.append(chunk.with_columns(part=names.gather(chunk["part"])))
        if reader.columns.label and chunk["label"].n_unique() > MOST_LABEL_SPELLINGS:
            feed.fields.classify(chunks[-1])  # refuses them before they fill memory
        if reader.columns.model and chunk["model"].n_unique() > MOST_MODELS:
            raise DataError(
                f'{reader.source.where}: column "{reader.columns.model}" has over {MOST_MODELS:,} values, so it does '
                f"not name models. Mend or remove `model` in [monitors.{feed.name}.predictions]."
            )
    return pl.concat(chunks, how="diagonal_relaxed")


def _query(feed: Feed, reader: Reader, parts: list[str], read_time: bool) -> str:
    columns, keys = reader.columns, {"part": "part"}
    keys |= {"day": DAY} if read_time else {}
    keys |= {"model": "model"} if columns.model else {}
    keys |= {"outcome_day": OUTCOME_DAY} if columns.outcome_time else {}
    keys |= {"label": "label", "label_number": "label_number"} if columns.label else {}
    counted = f"SELECT {aliased(keys)}, count(*) AS rows FROM ({reader.select(parts)}) GROUP BY ALL"
    if columns.label:
        counted = f"SELECT * EXCLUDE (label, label_number), {SPELLING} AS label FROM ({counted})"
    if read_time:  # Python has no dates beyond these years
        pinned = f"least(greatest(day, {literal(dt.date.min)}), {literal(dt.date.max)})"
        counted = f"SELECT * REPLACE (CASE WHEN day IS NOT NULL THEN {pinned} END AS day) FROM ({counted})"
    return f"SELECT * EXCLUDE (own_model) FROM ({feed.with_model(counted)})" if columns.time else counted
