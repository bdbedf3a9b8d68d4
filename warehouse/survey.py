"""Bring the catalog up to date by reading the parts that are new or changed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import duckdb
import polars as pl
from polars import col

from scorewatch.warehouse import id_index
from scorewatch.warehouse.catalog import EARLIEST_DAY, PART_KEY, SCHEMAS, ZONES, Catalog, shared_kinds
from scorewatch.warehouse.census import count_rows
from scorewatch.warehouse.feed import Feed, digest
from scorewatch.warehouse.indexing import index
from scorewatch.warehouse.parallel import together
from scorewatch.warehouse.sources.columns import IdKind
from scorewatch.warehouse.tables import schema

# Raised when a release gets other ids, days or labels from the same part. Every part is then read again.
READING_VERSION = 1


def survey(feed: Feed, stored: Catalog) -> Catalog:
    listed = _list_parts(feed)
    indexed = col("shards").list.eval(pl.element().is_in(list(stored.shards))).list.all()
    known = stored.parts.filter(indexed).join(listed, on=listed.columns, how="semi", nulls_equal=True)
    new = _open(feed, listed.join(known, on=PART_KEY, how="anti"))
    id_kinds = shared_kinds([*known["id_kinds"].unique().to_list(), *new["id_kinds"].unique().to_list()])
    if len(known) and id_kinds != stored.id_kinds:  # the stored hashes are of ids spelt another way
        known, new = known.clear(), _open(feed, listed)
    catalog = stored.only(known)
    if new.is_empty():
        return catalog
    found = _counted(feed, new)
    if not feed.outcomes:
        return catalog.plus(**found)
    return _link(_indexed(feed, catalog, found, id_kinds), new)


def _list_parts(feed: Feed) -> pl.DataFrame:
    rows = []
    for side, reader in feed.readers.items():
        reading = digest(
            replace(reader.columns, segments=(), cuts=(), observable=None),
            feed.monitor.joins_outcomes,
            duckdb.__version__,
            READING_VERSION,
        )
        query = digest(getattr(feed.monitor, side).query)
        zones = [getattr(reader.columns, setting) for setting in ZONES]
        rows += [
            (side, part, version, reading, digest(part, version), query, *zones)
            for part, version in reader.versions.items()
        ]
    return pl.DataFrame(rows, schema=list(SCHEMAS["parts"].items())[: 6 + len(ZONES)], orient="row")


def _open(feed: Feed, parts: pl.DataFrame) -> pl.DataFrame:
    for side, reader in feed.readers.items():
        reader.open(parts.filter(side=side)["part"])
    kinds = [feed.readers[side].id_kinds(part) for side, part in parts.select(PART_KEY).iter_rows()]
    return parts.with_columns(id_kinds=_lists(kinds))


def _lists(texts: Sequence[tuple[str, ...]]) -> pl.Series:
    """Polars is slow to take in each list, and these are mostly the same."""
    distinct = {each: position for position, each in enumerate(set(texts))}
    return pl.Series(list(map(list, distinct)), dtype=pl.List(pl.String)).gather([distinct[each] for each in texts])


def _counted(feed: Feed, new: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The catalog's rows for the new parts, as far as they follow from counting."""

    def count(side: str) -> pl.DataFrame:
        reader, names = feed.readers[side], new.filter(side=side)["part"].to_list()
        with reader.explaining():
            return count_rows(feed, reader, names).with_columns(side=pl.lit(side))

    sides = together(*(partial(count, side) for side in new["side"].unique(maintain_order=True)))
    counts, is_prediction = pl.concat(sides).lazy(), col("side") == "predictions"

    def rows_by(wanted: pl.Expr, *keys: str) -> pl.LazyFrame:
        return counts.filter(wanted).group_by(*PART_KEY, *keys).agg(col("rows").sum()).sort("part", *keys)

    day = pl.when(is_prediction).then("day").otherwise("outcome_day")
    sizes = counts.group_by(PART_KEY).agg(col("rows").sum(), first_day=pl.when(day >= EARLIEST_DAY).then(day).min())
    parts = new.lazy().join(sizes, on=PART_KEY, how="left", maintain_order="left")
    found = {
        "parts": parts.with_columns(col("rows").fill_null(0), shards=[]),
        "labels": rows_by(col("label").is_not_null(), "label"),
        "contents": rows_by(is_prediction, "model", "day"),
        "units": rows_by(~is_prediction, "outcome_day"),
        "links": rows_by(is_prediction & col("outcome_day").is_not_null(), "outcome_day", "day"),
    }
    return dict(zip(found, pl.collect_all(found.values(), engine="in-memory"), strict=True))


def _indexed(feed: Feed, catalog: Catalog, found: dict[str, pl.DataFrame], id_kinds: list[IdKind]) -> Catalog:
    indexed = index(feed, found["contents"], found["units"], id_kinds)
    groups = [(each.side, each.parts, [file.stem for file in each.shards], each.no_repeats) for each in indexed]
    columns = schema((pl.String, "side"), (pl.List(pl.String), "part shards"), (pl.Boolean, "no_repeats"))
    placed = pl.DataFrame(groups, columns, orient="row").explode("part")
    parts = found["parts"].drop("shards").join(placed, on=PART_KEY, how="left", maintain_order="left")
    units = pl.concat([pl.DataFrame(), *(each.units for each in indexed)], how="diagonal")
    catalog = catalog.plus(**found | {"parts": parts.with_columns(col("shards").fill_null([])), "units": units})
    return replace(catalog, shards=catalog.shards | {file.stem: file for each in indexed for file in each.shards})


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
