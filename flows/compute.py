"""Carry out a plan: references first, since every window's bins depend on them, and then the windows."""

import datetime as dt
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.flows import freeze
from scorewatch.flows.ledger import MODEL_DAY, SCHEMAS, Ledger, reference_setting
from scorewatch.flows.plan import Planner, with_periods
from scorewatch.flows.sampler import Sampler
from scorewatch.metrics import measure, reference, samples
from scorewatch.metrics.windows import PERIOD, WINDOW
from scorewatch.warehouse.feed import digest
from scorewatch.warehouse.tables import conform


class Computed(NamedTuple):
    ledger: Ledger
    periods: pl.DataFrame
    """The periods whose stored rows give way, each with its `reason`."""
    tables: dict[str, pl.DataFrame]
    examined: pl.DataFrame


def update_references(planner: Planner, sampler: Sampler, ledger: Ledger) -> Ledger:
    """A reference follows the sources until one of its days freezes."""
    monitor, stale = planner.monitor, planner.stale_references(ledger)
    if stale.is_empty():
        return ledger
    in_span = col("day").is_between(col("start"), col("end"))
    in_stored_span = col("day").is_between(col("stored_start"), col("stored_end"))
    days = _known_days(planner, ledger).join(stale, on="model").filter(in_span | in_stored_span)
    sampler.pull(days, keep=days, use=len)
    examined = freeze.examine(planner, ledger.days, days, sampler.counted)
    held = examined.filter("held").join(stale, on="model").filter(in_stored_span)
    fresh = stale.join(held, on="model", how="anti")
    members = days.filter(in_span).join(fresh, on="model", how="semi").select(MODEL_DAY)
    found = sampler.take(members, ["model"], lambda kept: reference.distribution(kept, monitor))
    setting = reference_setting(monitor)
    references = conform(
        pl.concat(found).with_columns(setting=setting) if found else pl.DataFrame(), SCHEMAS["references"]
    )
    by_model = references.sort(reference.SERIES).drop("setting").partition_by("model", as_dict=True)
    digests = [digest(by_model[key].rows()) if key in by_model else 0 for key in fresh.select("model").rows()]
    pinned = ledger.spans_of(monitor).join(held.filter(~col("rewound")), on="model", how="semi")
    spans = pl.concat(
        [fresh.with_columns(reference=pl.Series(digests, dtype=pl.UInt64)), pinned.drop("inputs")], how="diagonal"
    )
    spans = spans.join(planner.reference_inputs(spans), on="model").with_columns(setting=setting)

    def replaced(stored: pl.DataFrame, models: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
        kept = stored.filter((col("setting") != setting) | ~col("model").is_in(models["model"].implode()))
        return pl.concat([kept, new.select(stored.columns)])

    return replace(
        ledger,
        days=freeze.record(ledger.days, examined),
        spans=replaced(ledger.spans, spans, spans),
        references=replaced(ledger.references, fresh, references),
    )


def compute_windows(planner: Planner, sampler: Sampler, ledger: Ledger, planned: pl.DataFrame) -> Computed:
    monitor, references = planner.monitor, ledger.references_of(planner.monitor)
    members = with_periods(_known_days(planner, ledger)).join(planned, on=PERIOD, how="semi")
    wanted = members.filter(col("grain").is_in(monitor.grains))
    daily, longer = wanted.filter(grain="day"), wanted.filter(col("grain") != "day")

    def tally(found: pl.DataFrame) -> measure.Tallies | None:
        return measure.tally(found, references, monitor) if len(found) else None

    def tally_days(found: pl.DataFrame) -> measure.Tallies | None:
        planned_days = found.select(PERIOD).with_row_index().join(daily, on=PERIOD, how="semi")["index"]
        return tally(found if len(planned_days) == len(found) else found[planned_days])

    tallies = sampler.take(daily.join(sampler.counted, on=MODEL_DAY, how="semi"), PERIOD, tally)
    tallies += sampler.pull(members, keep=longer, use=tally_days)
    tallies += sampler.take(longer, PERIOD, lambda found: tally(samples.pool(found, WINDOW)))

    examined = freeze.examine(planner, ledger.days, members, sampler.counted)
    # A window that was never stored has nothing to protect.
    held = members.join(examined.filter("held"), on=MODEL_DAY).join(ledger.windows, on=PERIOD, how="semi")
    periods = planned.join(held, on=PERIOD, how="anti")
    # A frozen window is marked as done, so that it is looked at again only when its inputs change.
    seen = planned.join(held.filter("rewound"), on=PERIOD, how="anti")
    removed = periods.filter(col("rows").is_null())
    windows = pl.concat(
        [
            ledger.windows.join(seen, on=PERIOD, how="anti"),
            seen.join(removed, on=PERIOD, how="anti").select(ledger.windows.columns),
        ]
    )
    ledger = replace(ledger, windows=windows.sort(PERIOD), days=freeze.record(ledger.days, examined))
    return Computed(ledger, periods, _tables(planner, [found for found in tallies if found], periods, held), examined)


def _known_days(planner: Planner, ledger: Ledger) -> pl.DataFrame:
    return pl.concat([planner.days.select(MODEL_DAY), ledger.days.select(MODEL_DAY)]).unique()


def _tables(
    planner: Planner, tallies: list[measure.Tallies], periods: pl.DataFrame, held: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    if not tallies:
        return dict.fromkeys(measure.Tallies._fields, pl.DataFrame())
    tables = measure.figures(tallies, planner.monitor)._asdict()
    tables["metrics"] = (
        tables["metrics"]
        .join(periods.select(*PERIOD, "mature"), on=PERIOD, maintain_order="left")
        .with_columns(computed_at=dt.datetime.now(dt.UTC))
    )
    return {
        name: rows.join(held, on=PERIOD, how="anti", maintain_order="left") if len(held) and len(rows) else rows
        for name, rows in tables.items()
    }
