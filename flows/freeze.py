"""Decide whether fresh counts may replace stored ones. Pure."""

import polars as pl
from polars import col

from scorewatch.flows.ledger import COUNTS, MODEL_DAY, SCHEMAS
from scorewatch.flows.plan import Planner


def examine(planner: Planner, stored: pl.DataFrame, days: pl.DataFrame, counted: pl.DataFrame) -> pl.DataFrame:
    """For each model and day in `days`, its new ledger row and whether its stored figures are `held`.

    A day is held when its counts would fall. It is frozen, unless that is only because it was stored
    with a later as-of day. A fall that the user asked for, by `restate` or by an edit to the config
    while the sources lost nothing, is accepted.
    """
    request = planner.request
    both = (
        days.select(MODEL_DAY)
        .unique()
        .join(counted, on=MODEL_DAY, how="left")
        .join(stored.rename({name: f"{name}_stored" for name in COUNTS}), on=MODEL_DAY, how="left")
        .with_columns(col(COUNTS).fill_null(0), col("source_lost", "frozen").fill_null(False))
    )

    def fell(count: str) -> pl.Expr:
        return col(count) < col(f"{count}_stored")

    # When events are purged, positives turn into negatives and no other count falls.
    events_lost = fell("n_positive") & col("source_lost") & planner.monitor.events_only
    restated = request.overlaps(col("day"), col("day")) & request.restate
    reconfigured = (col("counting") != pl.lit(planner.counting, pl.UInt64)) & ~col("source_lost") & ~col("frozen")
    held = ((fell("n_predictions") | fell("n_labelled") | events_lost) & ~restated & ~reconfigured).fill_null(False)

    def unless_held(name: str, fresh: pl.Expr, stored_name: str | None = None) -> pl.Expr:
        return pl.when(held).then(col(stored_name or name)).otherwise(fresh).alias(name)

    rewound = held & (col("as_of") > request.as_of) & ~col("source_lost")
    return both.select(
        *MODEL_DAY,
        *(unless_held(name, col(name), f"{name}_stored") for name in COUNTS),
        unless_held("counting", pl.lit(planner.counting, pl.UInt64)),
        unless_held("as_of", pl.lit(request.as_of)),
        unless_held("source_lost", pl.lit(False)),
        frozen=pl.when(rewound).then(col("frozen")).otherwise(held),
        held=held,
        rewound=rewound,
    )


def record(stored: pl.DataFrame, examined: pl.DataFrame) -> pl.DataFrame:
    """The ledger's days after an examination."""
    fresh = examined.filter(col("n_predictions") > 0).select(list(SCHEMAS["days"]))
    return pl.concat([stored.join(examined, on=MODEL_DAY, how="anti"), fresh]).sort(MODEL_DAY)
