"""Tell rows that a source has lost from rows that it has only moved, by comparing two catalogs."""

import datetime as dt

import polars as pl
from polars import col

from scorewatch.warehouse.catalog import LATEST_DAY, PART_KEY, Catalog

_TOTALS = col("rows").sum(), col("first_day").min()
_SHRANK = col("rows_now").fill_null(0) < col("rows")
_STARTS_LATER = (col("first_day_now").fill_null(LATEST_DAY) > col("first_day")).fill_null(False)


def lost_days(earlier: Catalog, now: Catalog) -> pl.Series:
    """The days that have lost source rows, as a purge would leave them, whatever the config makes of those rows."""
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
    if not now.parts.filter(side="predictions")["reading"].is_in(earlier.parts["reading"].implode()).all():
        days = days.join(_moved_whole(fed, earlier, now), on="side", how="anti")
    # An edited query may well choose fewer rows. Only a day that is left with none can be told from that.
    requeried = now.parts.join(earlier.parts, on=["side", "query"], how="anti")["side"].unique().implode()
    return days.filter(_SHRANK | _STARTS_LATER, ~col("side").is_in(requeried) | col("rows_now").is_null())["day"]


def _moved_whole(fed: pl.DataFrame, earlier: Catalog, now: Catalog) -> pl.DataFrame:
    """Each `side` on which new parts hold as much as those that were cut short, and for the same days.

    After an edit to `timezone` rows may belong to the day before or after, so no day can be compared by itself.
    """
    new = now.only(now.parts.join(earlier.parts, on=[*PART_KEY, "version"], how="anti"))
    successors = _feeds(new).join(fed, on=["side", "day"], how="semi")
    before, after = (each.unique(PART_KEY).group_by("side").agg(*_TOTALS, parts=pl.len()) for each in (fed, successors))
    # Where one export only replaces another, a later start is more likely its oldest day being dropped.
    shifted = (col("parts_now") < col("parts")) & (col("first_day_now") <= col("first_day") + dt.timedelta(days=1))
    return before.join(after, on="side", suffix="_now").filter(~_SHRANK, ~_STARTS_LATER | shifted)


def _feeds(catalog: Catalog) -> pl.DataFrame:
    """Each part, once for each prediction `day` that it feeds."""
    feeds = pl.concat(frame.select(*PART_KEY, "day") for frame in (catalog.contents, catalog.links)).unique()
    return feeds.join(catalog.parts, on=PART_KEY)
