"""Tell rows that a source has lost from rows that it has only moved, by comparing two catalogs."""

from dataclasses import replace

import polars as pl
from polars import col

from scorewatch.warehouse.catalog import LATEST_DAY, PART_KEY, ZONES, Catalog
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.sources.reader import Reader
from scorewatch.warehouse.survey import survey

_TOTALS = col("rows").sum(), col("first_day").min()
_SHRANK = col("rows_now").fill_null(0) < col("rows")
_STARTS_LATER = (col("first_day_now").fill_null(LATEST_DAY) > col("first_day")).fill_null(False)


def lost_days(feed: Feed, earlier: Catalog, now: Catalog) -> pl.Series:
    """The days that have lost source rows, as a purge would leave them, whatever the config makes of those rows."""
    if earlier.parts.join(now.parts, on=[*PART_KEY, "version"], how="anti").is_empty():
        return pl.Series(dtype=pl.Date)
    if (as_before := _in_zones_of(earlier, feed)).readers != feed.readers:
        now = survey(as_before, earlier)
    # Dated outcomes that shrink while the oldest stay were corrected, not purged.
    dated_outcomes = (col("side") == "outcomes") & col("first_day").is_not_null()
    cut_short = earlier.parts.join(now.parts, on=PART_KEY, how="left", suffix="_now").filter(
        col("version").ne_missing(col("version_now")), _STARTS_LATER | (_SHRANK & ~dated_outcomes)
    )
    if cut_short.is_empty():
        return pl.Series(dtype=pl.Date)
    # Rows that only moved to another part, as when files are compacted, are not lost.
    fed = _feeds(earlier.only(cut_short))
    before, after = (_feeds(each).group_by("side", "day").agg(_TOTALS) for each in (earlier, now))
    days = before.join(fed, on=["side", "day"], how="semi").join(after, on=["side", "day"], how="left", suffix="_now")
    # An edited query may well choose fewer rows. Only a day that is left with none can be told from that.
    requeried = now.parts.join(earlier.parts, on=["side", "query"], how="anti")["side"].unique().implode()
    return days.filter(_SHRANK | _STARTS_LATER, ~col("side").is_in(requeried) | col("rows_now").is_null())["day"]


def _in_zones_of(earlier: Catalog, feed: Feed) -> Feed:
    """An edit to a `timezone` moves rows between days, so days can be compared only as they were cut before."""
    readers = dict(feed.readers)
    for side, *zones in earlier.parts.select("side", *ZONES).drop_nulls("zone").unique().rows():
        if reader := readers.get(side):
            columns = replace(reader.columns, **dict(zip(ZONES, zones, strict=True)))
            readers[side] = reader if columns == reader.columns else Reader(reader.source, columns, feed.engine)
    return replace(feed, predictions=readers["predictions"], outcomes=readers.get("outcomes"))


def _feeds(catalog: Catalog) -> pl.DataFrame:
    """Each part, once for each prediction `day` that it feeds."""
    feeds = pl.concat(frame.select(*PART_KEY, "day") for frame in (catalog.contents, catalog.links)).unique()
    return feeds.join(catalog.parts, on=PART_KEY)
