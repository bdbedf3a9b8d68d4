"""Cut the planned periods into groups that need nothing from each other, and put their figures together again."""

import polars as pl
from polars import col

from scorewatch.configs.values import GRAINS
from scorewatch.flows.compute import Measured
from scorewatch.flows.ledger import MODEL_DAY
from scorewatch.flows.plan import Planner
from scorewatch.metrics.windows import first_day
from scorewatch.warehouse.parallel import in_batches


def split(planner: Planner, members: pl.DataFrame, count: int) -> list[pl.DataFrame]:
    """About `count` groups of whole periods, in order of time. `members` are the days of each period.

    A period goes with the longest one in which it starts, so only a week that straddles two months has days in two
    groups. Models share files, and so are parted only where that longest period is too large for one group.
    """
    longest = max(members["grain"].unique(), key=GRAINS.index)
    members = members.with_columns(block=first_day(col("date"), longest))
    days = members.unique([*MODEL_DAY, "block"]).join(planner.days, on=MODEL_DAY, how="left")
    limit = -(-int(days["rows"].sum()) // count)

    def runs(rows: pl.DataFrame, key: str) -> list[list[object]]:
        return in_batches(rows.group_by(key).agg(col("rows").sum()).sort(key).rows(), limit)

    return [
        members.filter(col("block").is_in(blocks), col("model").is_in(models)).drop("block")
        for blocks in runs(days, "block")
        for models in runs(days.filter(col("block").is_in(blocks)), "model")
    ]


def unite(groups: list[Measured]) -> Measured:
    def table(name: str) -> pl.DataFrame:
        filled = [group.tables[name] for group in groups if len(group.tables[name])]
        return pl.concat(filled, how="diagonal_relaxed", rechunk=True) if filled else groups[0].tables[name]

    counted = pl.concat(group.counted for group in groups).unique(MODEL_DAY)
    return Measured({name: table(name) for name in groups[0].tables}, counted)
