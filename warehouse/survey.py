"""Bring the catalog up to date by reading the parts that are new or changed."""

from dataclasses import replace

import duckdb
import polars as pl
from polars import col

from scorewatch.warehouse import id_index
from scorewatch.warehouse.catalog import EARLIEST_DAY, PART_KEY, SCHEMAS, Catalog, shared_kinds
from scorewatch.warehouse.census import count_rows
from scorewatch.warehouse.feed import Feed, digest
from scorewatch.warehouse.indexing import index_outcomes, index_predictions
from scorewatch.warehouse.sources.columns import IdKind
from scorewatch.warehouse.sources.reader import Reader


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
    counts = count_rows(feed, reader, parts["part"].to_list()).with_columns(side=pl.lit(parts["side"][0]))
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
    indexed = (
        index_predictions(feed, found["contents"], id_kinds)
        if is_predictions
        else index_outcomes(feed, reader, rows_by("outcome_day"), id_kinds)
    )
    placed = [(part, [file.stem for file in each.shards], each.no_repeats) for each in indexed for part in each.parts]
    columns = {name: SCHEMAS["parts"][name] for name in ("part", "shards", "no_repeats")}
    parts = parts.join(pl.DataFrame(placed, columns, orient="row"), on="part", how="left", maintain_order="left")
    units = pl.concat([pl.DataFrame(), *(each.units for each in indexed)], how="diagonal")
    catalog = catalog.plus(parts=parts.with_columns(col("shards").fill_null([])), units=units, **found)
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
