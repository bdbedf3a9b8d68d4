"""Keep each model's reference up to date. It comes from the model's own days, or from a development sample."""

from dataclasses import replace

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.configs.schema import Monitor
from scorewatch.flows import freeze
from scorewatch.flows.grouping import Grouper, refuse_overflow
from scorewatch.flows.ledger import MODEL_DAY, SCHEMAS, Baseline, Ledger, reference_setting
from scorewatch.flows.one_off import read_rows
from scorewatch.flows.plan import Planner
from scorewatch.flows.sampler import Sampler
from scorewatch.metrics import features, measure, reference
from scorewatch.metrics.reference import SERIES
from scorewatch.metrics.samples import State
from scorewatch.warehouse.development import Development
from scorewatch.warehouse.feed import Feed, digest
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.tables import conform


def update_references(feed: Feed, planner: Planner, sampler: Sampler, ledger: Ledger) -> Ledger:
    """A reference follows the sources until one of its days freezes."""
    monitor, stale = planner.monitor, planner.stale_references(ledger)
    if stale.is_empty():
        return ledger
    if feed.development:
        return _stored(
            planner, ledger, stale, [_developed(monitor, feed.development, stale["model"])], pinned=stale.clear()
        )
    in_span = col("day").is_between(col("start"), col("end"))
    in_stored_span = col("day").is_between(col("stored_start"), col("stored_end"))
    days = planner.known_days(ledger).join(stale, on="model").filter(in_span | in_stored_span)
    sampler.pull(days, keep=days, use=len)
    examined = freeze.examine(planner, ledger.days, days, sampler.counted)
    held = examined.filter("held").join(stale, on="model").filter(in_stored_span)
    fresh = stale.join(held, on="model", how="anti")
    members = days.filter(in_span).join(fresh, on="model", how="semi").select(MODEL_DAY)
    found = sampler.take(members, ["model"], lambda kept: _distributions(kept, monitor, feed.fields))
    ledger = replace(ledger, days=freeze.record(ledger.days, examined))
    return _stored(planner, ledger, fresh, found, pinned=held.filter(~col("rewound")))


def _distributions(samples: pl.DataFrame, monitor: Monitor, fields: Fields) -> Baseline:
    scores = reference.distribution(samples, monitor) if fields.has_scores else pl.DataFrame()
    details = {detail: name for detail, name in fields.feature_details.items() if f"row_{detail}" in samples.columns}
    return Baseline(scores, features.distribution(samples, details), pl.DataFrame())


def _developed(monitor: Monitor, development: Development, models: pl.Series) -> Baseline:
    """A sample with a model column has a reference for each model in it. One without has the same for all."""
    reader, fields = development.open()
    where, by_model = reader.source.where, reader.columns.model is not None
    rows = read_rows(reader, fields, ["model"] if by_model else [])
    if monitor.is_probability and not rows["score"].is_between(0, 1).all():
        raise DataError(
            f"{where}: some scores lie outside 0 to 1. Mend them, or name the right `score` in the reference."
        )
    if by_model:
        cell = col("model").replace_strict(models, range(len(models)), default=None, return_dtype=pl.UInt32)
        rows = rows.with_columns(key=cell * len(State) + col("key")).drop_nulls("key")
    if rows.is_empty():
        return Baseline(*[pl.DataFrame()] * 3)
    samples = Grouper(fields, reader.columns.segments, reader.columns.section).group(rows, where)
    samples = samples.with_columns(model=models.gather(samples["cell"]), grain=pl.lit("day"), date=pl.date(2000, 1, 1))
    refuse_overflow(samples)
    found = _distributions(samples, monitor, fields)
    if fields.rules and fields.has_scores:
        tables = measure.figures([measure.tally(samples, found.references, monitor, fields.classes)], monitor)
        index = monitor.rank_index
        developed = tables.metrics.with_columns(reference_auc=index, reference_auc_se=f"{index}_se")
        found = found._replace(
            developed=developed.join(tables.curves, on=SERIES, how="left") if len(tables.curves) else developed
        )
    if by_model:
        return found
    return Baseline(*(rows.drop("model").join(models.to_frame(), how="cross") if len(rows) else rows for rows in found))


def _stored(
    planner: Planner, ledger: Ledger, fresh: pl.DataFrame, found: list[Baseline], pinned: pl.DataFrame
) -> Ledger:
    """The ledger with the references of the `fresh` models replaced, and those of the `pinned` ones marked as seen."""
    setting = reference_setting(planner.monitor)
    contents: dict[str, list[object]] = {model: [] for model in fresh["model"]}

    def replaced(name: str, models: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
        kept = getattr(ledger, name).filter(
            (col("setting") != setting) | ~col("model").is_in(models["model"].implode())
        )
        return pl.concat([kept, conform(new.with_columns(setting=setting) if len(new) else new, SCHEMAS[name])])

    frames = {}
    for name in Baseline._fields:
        rows = pl.concat([SCHEMAS[name].to_frame(), *(conform(getattr(each, name), SCHEMAS[name]) for each in found)])
        rows = rows.sort(pl.selectors.string())
        frames[name] = replaced(name, fresh, rows)
        for (model,), own in rows.partition_by("model", as_dict=True).items():
            contents[model].append(own.rows())
    digests = pl.Series([digest(rows) if rows else 0 for rows in contents.values()], dtype=pl.UInt64)
    seen = ledger.spans_of(planner.monitor).join(pinned, on="model", how="semi").drop("inputs")
    spans = pl.concat([fresh.with_columns(reference=digests), seen], how="diagonal")
    spans = spans.join(planner.reference_inputs(spans), on="model")
    return replace(ledger, spans=replaced("spans", spans, spans), **frames)
