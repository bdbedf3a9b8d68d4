"""Compute the planned windows, and decide which of them may replace what is stored."""

import datetime as dt
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.flows import freeze
from scorewatch.flows.batches import BATCH_ROWS
from scorewatch.flows.grouping import refuse_overflow
from scorewatch.flows.ledger import MODEL_DAY, Baseline, Ledger
from scorewatch.flows.plan import Planner, with_periods
from scorewatch.flows.sampler import Sampler
from scorewatch.metrics import comparison, features, measure, samples, sorting
from scorewatch.metrics.windows import PERIOD, WINDOW
from scorewatch.warehouse.feed import Feed
from scorewatch.warehouse.fields import PREDICTED_CLASS


class Computed(NamedTuple):
    ledger: Ledger
    periods: pl.DataFrame
    """The periods whose stored rows give way, each with its `reason`."""
    tables: dict[str, pl.DataFrame]
    examined: pl.DataFrame


class Measured(NamedTuple):
    tables: dict[str, pl.DataFrame]
    counted: pl.DataFrame
    """The whole-population counts of each model and day that was pulled."""


class _Batch(NamedTuple):
    tallies: measure.Tallies
    features: pl.DataFrame


def settle(
    planner: Planner, ledger: Ledger, planned: pl.DataFrame, members: pl.DataFrame, measured: Measured
) -> Computed:
    """Keep what was measured, except for the periods that have a frozen day among their `members`."""
    tables, counted = measured
    examined = freeze.examine(planner, ledger.days, members, counted)
    # A window that was never stored has nothing to protect.
    held = members.join(examined.filter("held"), on=MODEL_DAY).join(ledger.windows, on=PERIOD, how="semi")
    periods = planned.join(held, on=PERIOD, how="anti")
    # A frozen window is marked as done, so that it is looked at again only when its inputs change.
    seen = planned.join(held.filter("rewound"), on=PERIOD, how="anti")
    done = seen.join(periods.filter(col("rows").is_null()), on=PERIOD, how="anti").select(ledger.windows.columns)
    windows = pl.concat([ledger.windows.join(seen, on=PERIOD, how="anti"), done]).sort(PERIOD)
    for name, rows in tables.items():
        if len(rows) and name == "metrics":
            rows = rows.join(periods.select(*PERIOD, "mature"), on=PERIOD, maintain_order="left")
            tables[name] = rows.with_columns(computed_at=dt.datetime.now(dt.UTC))
        elif len(rows) and len(held):
            tables[name] = rows.join(held, on=PERIOD, how="anti", maintain_order="left")
    return Computed(
        replace(ledger, windows=windows, days=freeze.record(ledger.days, examined)), periods, tables, examined
    )


def measure_periods(
    feed: Feed, planner: Planner, sampler: Sampler, baseline: Baseline, members: pl.DataFrame
) -> Measured:
    """`members` are the days of each planned period."""
    monitor, fields = feed.monitor, feed.fields
    wanted = members.filter(col("grain").is_in(monitor.grains))
    daily, longer, rivals = wanted.filter(grain="day"), wanted.filter(col("grain") != "day"), _rivals(planner, wanted)

    def tally(found: pl.DataFrame) -> _Batch | None:
        if found.is_empty():
            return None
        refuse_overflow(found)
        drift = (
            features.drift(found, baseline.features, fields.feature_details)
            if fields.feature_details
            else pl.DataFrame()
        )
        return _Batch(measure.tally(found, baseline.references, monitor, fields.classes), drift)

    def tally_days(found: pl.DataFrame) -> _Batch | None:
        return tally(samples.among(found, daily[PERIOD]))

    def compare(found: pl.DataFrame) -> pl.DataFrame:
        challengers, champions = (
            sorting.pool(found.select(*WINDOW, "^row_.*$").filter(side), WINDOW, classes={})
            for side in (col("model") != monitor.champion, col("model") == monitor.champion)
        )
        compared = comparison.against_champion(
            challengers.join(wanted, on=PERIOD, how="semi"), champions, feed.ids, monitor
        )
        return compared.with_columns(champion=pl.lit(monitor.champion))

    found = sampler.pull(days_needed(planner, members), keep=pl.concat([longer, rivals]), use=tally_days, again=daily)
    for of_grain in longer.sort("grain").partition_by("grain"):  # weeks may fit side by side where months do not
        found += sampler.take(of_grain, PERIOD, lambda days: tally(sorting.pool(days, WINDOW)))
    compared = sampler.take(
        _in_lots(planner, rivals),
        ["lot", "grain", "date"],
        lambda found: pl.concat(map(compare, found.partition_by("lot"))),
    )
    tables = _tables(feed, baseline, [batch for batch in found if batch])
    return Measured(tables | {"comparisons": pl.concat(compared) if compared else pl.DataFrame()}, sampler.counted)


def days_needed(planner: Planner, members: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([members, _rivals(planner, members.filter(col("grain").is_in(planner.monitor.grains)))])


def _rivals(planner: Planner, wanted: pl.DataFrame) -> pl.DataFrame:
    """The days of the challengers' wanted periods, and the champion's days in the same periods."""
    champion = planner.monitor.champion
    if champion is None:
        return wanted.clear()
    champions = with_periods(planner.days.filter(model=champion).select(MODEL_DAY), planner.monitor.grains)
    challengers = wanted.filter(col("model") != champion).join(champions, on=["grain", "date"], how="semi")
    return pl.concat([challengers, champions.join(challengers, on=["grain", "date"], how="semi")])


def _in_lots(planner: Planner, rivals: pl.DataFrame) -> pl.DataFrame:
    """A period's challengers may not fit in memory together, so each `lot` of them gets the champion's days again."""
    champion = pl.lit(planner.monitor.champion, pl.String)
    challengers = rivals.filter(col("model") != champion).join(planner.days.select(*MODEL_DAY, "rows"), on=MODEL_DAY)
    sizes = challengers.group_by(PERIOD).agg(col("rows").sum()).sort(PERIOD)
    lots = sizes.select(*PERIOD, lot=(col("rows").cum_sum() - col("rows")).over("grain", "date") // BATCH_ROWS)
    return rivals.join(pl.concat([lots, lots.with_columns(model=champion).unique()]), on=PERIOD)


def _tables(feed: Feed, baseline: Baseline, batches: list[_Batch]) -> dict[str, pl.DataFrame]:
    if not batches:
        return measure.Tables()._asdict() | {"features": pl.DataFrame()}
    monitor, drift = feed.monitor, pl.concat(batch.features for batch in batches)
    tables = measure.figures([batch.tallies for batch in batches], monitor, has_reference=feed.fields.has_scores)
    if not feed.fields.has_scores:
        shift = drift.filter(feature=PREDICTED_CLASS).select(*WINDOW, psi="feature_psi")
        metrics = measure.without_scores(tables.metrics).join(shift, on=WINDOW, how="left", maintain_order="left")
        tables = tables._replace(metrics=metrics, score_bins=pl.DataFrame())
    if len(baseline.developed):
        tables = tables._replace(
            metrics=comparison.against_development(tables.metrics, baseline.developed, monitor.rank_index)
        )
    return tables._asdict() | {"features": drift}
