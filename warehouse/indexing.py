"""Read the ids of new parts into the id index, a group of parts to a shard."""

from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.warehouse import id_index
from scorewatch.warehouse.catalog import EARLIEST_DAY, LATEST_DAY
from scorewatch.warehouse.engine import literal, looked_up
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.id_index import TAGS
from scorewatch.warehouse.parallel import in_even_batches, spread
from scorewatch.warehouse.sources.columns import IdKind

DAY = "local::DATE"
# Stray dates are pinned to the ends, so that one part never has more dates than the index has tags.
OUTCOME_DAY = (
    f"CASE WHEN outcome_local IS NOT NULL THEN "
    f"least(greatest(outcome_local::DATE, {literal(EARLIEST_DAY)} - 1), {literal(LATEST_DAY)}) END"
)
_Written = tuple[list[Path], bool, pl.DataFrame]


class Indexed(NamedTuple):
    side: str
    parts: list[str]
    shards: list[Path]
    no_repeats: bool
    """Whether it is certain that, in these parts, no model scored an id twice on one day."""
    units: pl.DataFrame


def index(feed: Feed, contents: pl.DataFrame, dates: pl.DataFrame, id_kinds: list[IdKind]) -> list[Indexed]:
    """`contents` has the `rows` of prediction parts and `dates` those of outcome parts, both ordered by part."""

    def work(job: tuple[str, list[str]]) -> Indexed:
        side, parts = job
        write, counts = (_of_predictions, contents) if side == "predictions" else (_of_outcomes, dates)
        with feed.readers[side].explaining():
            rows = feed.readers[side].select(parts, id_kinds)
            return Indexed(side, parts, *write(feed, rows, parts, counts.filter(col("part").is_in(parts))))

    sides = {"predictions": contents, "outcomes": dates}
    return list(spread(work, [(side, parts) for side in sides for parts in _in_groups(sides[side])]))


def _of_predictions(feed: Feed, rows: str, parts: list[str], held: pl.DataFrame) -> _Written:
    """Entries are first tagged with their day and model, so that the sort which the index needs also shows repeats."""
    numbers = held["day"].to_physical().fill_null(0).clip(0, TAGS - 1).to_numpy()
    models, first, last = held["model"].unique().to_list(), int(numbers.min()), int(numbers.max())
    model_bits = (len(models) - 1).bit_length()
    has_room = (last - first + 1) << model_bits <= TAGS
    model_bits = model_bits if has_room else 0
    days = set(zip(held["part"], numbers.tolist(), strict=True))
    if len(days) == len(parts):
        day_of = dict(days)
        tag = looked_up(((day_of[part] - first) << model_bits for part in parts), "part", "UBIGINT")
    else:
        tag = f"((least(greatest({_number(DAY)}, 0), {TAGS - 1}) - {first}) * {2**model_bits})::UBIGINT"
    tags = [tag, feed.model_number(models, kind="UBIGINT")] if model_bits else [tag]
    shards, distinct = _write(feed, held, feed.with_model(rows), tags, model_bits, first)
    return shards, distinct and has_room, pl.DataFrame()


def _of_outcomes(feed: Feed, rows: str, parts: list[str], held: pl.DataFrame) -> _Written:
    """Each part and outcome date is a unit with a tag of its own."""
    tag = "part"
    if len(held) > len(parts):
        position = col("part").replace_strict(parts, range(len(parts)), return_dtype=pl.Int64)
        keys = held.select(position * TAGS + col("outcome_day").to_physical().fill_null(0)).to_series().to_list()
        tags = f"SELECT unnest(keys) AS key, unnest(range(len(keys))) AS tag FROM (SELECT '{keys}'::BIGINT[] AS keys)"
        rows, tag = f"FROM ({rows}) JOIN ({tags}) ON key = part::BIGINT * {TAGS} + {_number(OUTCOME_DAY)}", "tag"
    shards, _ = _write(feed, held, rows, [f"{tag}::UBIGINT"])
    return shards, False, held.with_row_index("tag")


def _in_groups(counts: pl.DataFrame) -> list[list[str]]:
    # Counting a line as this many rows keeps a group within the index's tags.
    size = pl.max_horizontal(col("rows").sum(), pl.len() * (id_index.SHARD_ENTRIES // TAGS + 1))
    sizes: list[tuple[str, int]] = counts.group_by("part", maintain_order=True).agg(size=size).rows()
    return in_even_batches(sizes, id_index.SHARD_ENTRIES)


def _write(
    feed: Feed, held: pl.DataFrame, rows: str, tags: list[str], dropped_bits: int = 0, first_tag: int = 0
) -> tuple[list[Path], bool]:
    entries = feed.engine.arrays(f"SELECT {id_index.entry(feed.ids, tags)} FROM ({rows}) WHERE {feed.has_id}")
    return id_index.write_shards(entries, int(held["rows"].sum()), feed.engine.temporary_file, dropped_bits, first_tag)


def _number(day: str) -> str:
    return f"coalesce({day} - DATE '1970-01-01', 0)"
