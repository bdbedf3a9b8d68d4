"""Bring the catalog up to date by reading the parts that are new or changed."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.warehouse import id_index
from scorewatch.warehouse.catalog import EARLIEST_DAY, LATEST_DAY, PART_KEY, SCHEMAS, Catalog, shared_kinds
from scorewatch.warehouse.engine import aliased, literal
from scorewatch.warehouse.feed import Feed, digest
from scorewatch.warehouse.labels import MOST_LABEL_SPELLINGS
from scorewatch.warehouse.parallel import in_batches, spread
from scorewatch.warehouse.sources.columns import IdKind
from scorewatch.warehouse.sources.reader import Reader

MOST_MODELS = 10_000
DAY = "local::DATE"
# Stray dates are pinned to the ends, so that one part never has more dates than the index has tags.
OUTCOME_DAY = (
    f"CASE WHEN outcome_local IS NOT NULL THEN "
    f"least(greatest(outcome_local::DATE, {literal(EARLIEST_DAY)} - 1), {literal(LATEST_DAY)}) END"
)
_INDEXED_DAY = col("day").to_physical().fill_null(0).clip(0, id_index.TAGS - 1)


def survey(feed: Feed, stored: Catalog) -> Catalog:
    listed = _list_parts(feed)
    indexed = col("shards").list.eval(pl.element().is_in(list(stored.shards))).list.all()
    known = stored.parts.filter(indexed).join(listed, on=["side", "part", "version", "reading", "query"], how="semi")
    new = _open(feed, listed.join(known, on=PART_KEY, how="anti"))
    id_kinds = shared_kinds([*known["id_kinds"].unique().to_list(), *new["id_kinds"].unique().to_list()])
    if len(known) and id_kinds != stored.id_kinds:  # the stored hashes are of ids spelt another way
        known, new = known.clear(), _open(feed, listed)
    catalog = stored.only(known)
    for side, reader in feed.readers.items():
        parts = new.filter(side=side)
        if len(parts):
            with reader.explaining():
                catalog = _add(feed, reader, catalog, parts, id_kinds)
    return _link(catalog, new) if feed.outcomes and len(new) else catalog


def _list_parts(feed: Feed) -> pl.DataFrame:
    rows = []
    for side, reader in feed.readers.items():
        reading = digest(
            replace(reader.columns, segments=(), cuts=(), observable=None),
            feed.monitor.joins_outcomes,
            duckdb.__version__,
        )
        query = digest(getattr(feed.monitor, side).query)
        rows += [
            (side, part, version, reading, digest(part, version), query) for part, version in reader.versions.items()
        ]
    return pl.DataFrame(rows, schema=list(SCHEMAS["parts"].items())[:6], orient="row")


def _open(feed: Feed, parts: pl.DataFrame) -> pl.DataFrame:
    for side, reader in feed.readers.items():
        reader.open(parts.filter(side=side)["part"])
    kinds = [list(feed.readers[side].id_kinds(part)) for side, part in parts.select("side", "part").iter_rows()]
    return parts.with_columns(id_kinds=pl.Series(kinds, dtype=pl.List(pl.String)))


def _add(feed: Feed, reader: Reader, catalog: Catalog, parts: pl.DataFrame, id_kinds: list[IdKind]) -> Catalog:
    counts = _count(feed, reader, parts)
    is_predictions = reader is feed.predictions

    def rows_by(*keys: str) -> pl.DataFrame:
        return counts.group_by("side", "part", *keys).agg(col("rows").sum()).sort("part", *keys)

    day = col("day" if is_predictions else "outcome_day")
    sizes = counts.group_by("part").agg(col("rows").sum(), first_day=day.filter(day >= EARLIEST_DAY).min())
    parts = parts.join(sizes, on="part", how="left", maintain_order="left").with_columns(col("rows").fill_null(0))
    found = {"labels": rows_by("label").drop_nulls("label")}
    if is_predictions:
        found["contents"] = rows_by("model", "day")
    if not feed.outcomes:
        found["links"] = rows_by("outcome_day", "day").drop_nulls("outcome_day")
        return catalog.plus(parts=parts.with_columns(shards=[]), **found)
    shards, units = _index(feed, reader, parts, rows_by("day" if is_predictions else "outcome_day"), id_kinds)
    names = pl.Series([[file.stem for file in shards[part]] for part in parts["part"]], dtype=pl.List(pl.String))
    catalog = catalog.plus(parts=parts.with_columns(shards=names), units=units, **found)
    return replace(catalog, shards=catalog.shards | {file.stem: file for files in shards.values() for file in files})


def _count(feed: Feed, reader: Reader, parts: pl.DataFrame) -> pl.DataFrame:
    """Rows by part, model, day, outcome day and label. What a table lacks is NULL."""
    columns, rows = reader.columns, reader.select(parts["part"].to_list())
    keys = {"day": DAY} if columns.time else {}
    keys |= {"model": "model"} if columns.model else {}
    keys |= {"outcome_day": OUTCOME_DAY} if columns.outcome_time else {}
    keys |= {"label": "label"} if columns.label else {}
    grouped = f"SELECT {aliased({'part': 'part'} | keys)}, count(*) AS rows FROM ({rows}) GROUP BY ALL"
    if columns.time:  # Python has no dates beyond these years
        pinned = (
            f"CASE WHEN day IS NOT NULL THEN least(greatest(day, {literal(dt.date.min)}), {literal(dt.date.max)}) END"
        )
        grouped = f"SELECT * REPLACE ({pinned} AS day) FROM ({feed.with_model(grouped)})"
    chunks = []
    for chunk in feed.engine.chunks(grouped):
        chunks.append(chunk.with_columns(part=parts["part"].gather(chunk["part"])))
        if "label" in keys and chunk["label"].n_unique() > MOST_LABEL_SPELLINGS:
            feed.fields.classify(chunks[-1])  # refuses them before they fill memory
        if "model" in keys and chunk["model"].n_unique() > MOST_MODELS:
            raise DataError(
                f'{reader.source.where}: column "{columns.model}" has over {MOST_MODELS:,} values, so it does not '
                f"name models. Mend or remove `model` in [monitors.{feed.name}.predictions]."
            )
    every_key = {"part": pl.String, "model": pl.String, "day": pl.Date, "outcome_day": pl.Date, "label": pl.String}
    counts = pl.concat([pl.DataFrame(schema=every_key | {"rows": pl.Int64}), *chunks], how="diagonal_relaxed")
    return counts.with_columns(side=pl.lit(parts["side"][0]))


def _index(
    feed: Feed, reader: Reader, parts: pl.DataFrame, dates: pl.DataFrame, id_kinds: list[IdKind]
) -> tuple[dict[str, list[Path]], pl.DataFrame]:
    """Index parts in groups, given the `dates` in each. Returns each part's shards, and the outcome units."""
    # Counting a date as this many rows keeps a group within the index's tags.
    size = pl.max_horizontal(col("rows").sum(), pl.len() * (id_index.SHARD_ENTRIES // id_index.TAGS + 1))
    sizes = dict(dates.group_by("part", maintain_order=True).agg(size=size).rows())
    groups = in_batches(sizes.items(), id_index.SHARD_ENTRIES)

    def index_group(group: list[str]) -> tuple[list[Path], pl.DataFrame]:
        held = dates.filter(col("part").is_in(group))
        if reader is feed.predictions:
            day, tags = DAY, held.select("part", "day", tag=_INDEXED_DAY)
            units = SCHEMAS["units"].to_frame()
        else:
            units = held.with_row_index("tag")
            day, tags = OUTCOME_DAY, units.select("part", "tag", day="outcome_day")
        tag, join = _tag(group, tags, day, by_day=reader is feed.predictions)
        has_id = " AND ".join(f"{column} IS NOT NULL" for column in feed.ids)
        query = f"SELECT {id_index.entry(feed.ids, tag)} FROM ({reader.select(group, id_kinds)}) {join} WHERE {has_id}"
        entries = feed.engine.chunks(query) if sizes[group[0]] > id_index.SHARD_ENTRIES else [feed.engine.frame(query)]
        return id_index.write_shards(entries, feed.engine.temporary_file), units

    indexed = list(spread(index_group, groups))
    shards = {part: files for group, (files, _) in zip(groups, indexed, strict=True) for part in group}
    units = pl.concat([found for _, found in indexed]) if indexed else pl.DataFrame()
    return {part: shards.get(part, []) for part in parts["part"]}, units


def _tag(group: list[str], tags: pl.DataFrame, day: str, *, by_day: bool) -> tuple[str, str]:
    """SQL for each row's tag, and any join that it needs. `tags` has one for each part and day, in that order."""
    if len(tags) == len(group):  # each part has one day, so no time needs reading
        return f"({literal(str(tags['tag'].to_list()))}::INTEGER[])[part + 1]", ""
    number = f"coalesce({day} - DATE '1970-01-01', 0)"
    if by_day:
        return f"least(greatest({number}, 0), {id_index.TAGS - 1})", ""
    position = col("part").replace_strict(group, range(len(group)), return_dtype=pl.Int64)
    keys = tags.select(position * id_index.TAGS + col("day").to_physical().fill_null(0)).to_series().to_list()
    listed = f"SELECT {literal(str(keys))}::BIGINT[] AS keys"
    table = f"SELECT unnest(keys) AS key, unnest(range(len(keys))) AS tag FROM ({listed})"
    return "tag", f"JOIN ({table}) ON key = part::BIGINT * {id_index.TAGS} + {number}"


def _link(catalog: Catalog, new: pl.DataFrame) -> Catalog:
    """Link new predictions to all outcomes, and old predictions to new outcomes."""
    added, every = catalog.parts.join(new, on=PART_KEY, how="semi"), catalog.parts
    kept = every.join(new, on=PART_KEY, how="anti")
    found = [catalog.links]
    for predictions, outcomes in ((added, every), (kept, added)):
        shards = outcomes.filter(side="outcomes").select("part", shard="shards").explode("shard")
        offsets = shards.select(col("shard").unique()).with_row_index("offset")
        offsets = offsets.with_columns(col("offset") * id_index.TAGS)
        pairs = id_index.link(
            [catalog.shards[shard] for shard in predictions.filter(side="predictions")["shards"].explode().unique()],
            [catalog.shards[shard] for shard in offsets["shard"]],
        )
        units = catalog.units.join(shards, on="part").join(offsets, on="shard")
        linked = units.with_columns(unit=col("offset") + col("tag")).join(pairs, on="unit")
        found.append(linked.select("side", "part", "outcome_day", col("day").cast(pl.Int32).cast(pl.Date)))
    return replace(catalog, links=pl.concat(found).unique())
