"""Try a monitor as a first run would, without touching history, and say what looks wrong."""

import datetime as dt
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.configs.schema import Config
from scorewatch.flows import steps
from scorewatch.flows.request import Request
from scorewatch.metrics.windows import WHOLE_POPULATION
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.feed import Feed, open_feed
from scorewatch.warehouse.history import History
from scorewatch.warehouse.join_check import JoinCheck
from scorewatch.warehouse.labels import Classes
from scorewatch.warehouse.tables import TABLES, conform

LOW_RATE = 0.8
REVERSED_Z = -3
CLASSES_SHOWN = 20


@dataclass(frozen=True)
class Findings:
    monitor: str
    sources: list[str]
    """A line about each table."""
    labels: list[str]
    """Each value, with its rows and what it counts as."""
    models: pl.DataFrame
    notes: list[str]


def check(config: Config, name: str, as_of: dt.date) -> Findings:
    with tempfile.TemporaryDirectory(prefix="scorewatch-") as folder, Engine(Path(folder, "scratch")) as engine:
        feed = open_feed(config, name, engine)
        plan = steps.plan(feed, History(Path(folder, "history")), Request("backfill", as_of))
        catalog, days = plan.planner.catalog, plan.planner.days
        if days.is_empty():
            raise DataError(
                f"{feed.predictions.source.where}: none of its {catalog.contents['rows'].sum():,} rows has a time "
                f"before {as_of}. Check `time` in [monitors.{name}.predictions], or give a later --as-of."
            )
        spans = days.group_by("model").agg(first_day=col("day").min(), last_day=col("day").max())
        models = spans.join(_totals(pl.concat(_whole_windows(plan))), on="model", how="left")
        notes, rates = _score_notes(feed, models), {}
        if feed.outcomes and feed.outcomes.versions:
            with feed.explaining():
                join = JoinCheck(feed, feed.outcomes, catalog, as_of)
                rates = {model: joined / rows for model, (joined, rows) in join.by_model.items()}
                notes = [*_join_notes(join, int(models["n_labelled"].sum())), *notes]
        models = models.with_columns(
            join_rate=col("model").replace_strict(rates, default=None, return_dtype=pl.Float64)
        )
        shown = models.select(
            "model", "first_day", "last_day", "n_predictions", "join_rate", "n_labelled", "n_positive", "index"
        )
        shown = shown.rename({"index": feed.monitor.rank_index}).sort("model")
        return Findings(name, _sources(feed, catalog.parts), _labels(feed, catalog.labels), shown, notes)


def _whole_windows(plan: steps.Plan | None) -> Iterator[pl.DataFrame]:
    while plan:
        grain = plan.feed.monitor.finest_grain
        computed, _, plan = steps.measure(plan)
        yield conform(computed.tables["metrics"], TABLES["metrics"]).filter(WHOLE_POPULATION, grain=grain)


def _totals(windows: pl.DataFrame) -> pl.DataFrame:
    """`index`, the AUC or C index, counts pairs within windows. `z` is its standard errors from chance."""
    pairs = (col("concordant") + col("discordant") + col("tied")).cast(pl.Float64)
    lead = (col("concordant") - col("discordant")).cast(pl.Float64).sum() / 2
    return windows.group_by("model").agg(
        col("n_predictions", "n_labelled", "n_positive", "n_excluded", "n_duplicate").sum(),
        index=pl.when(pairs.sum() > 0).then(0.5 + lead / pairs.sum()),
        z=(lead / (pairs * (col("n_labelled") + 1) / 12).sum().sqrt()).fill_nan(None),
    )


def _sources(feed: Feed, parts: pl.DataFrame) -> list[str]:
    sample = [f"reference: {feed.development.open()[0].source.where}"] if feed.development else []
    return [
        f"{side}: {parts.filter(side=side)['rows'].sum():,} rows in {reader.source.where}"
        for side, reader in feed.readers.items()
    ] + sample


def _labels(feed: Feed, found: pl.DataFrame) -> list[str]:
    if feed.monitor.task == "multiclass":
        return _classes(feed)
    classes = feed.fields.classify(found)
    counts_as = dict.fromkeys(classes.positive, "positive") | dict.fromkeys(classes.negative, "negative")
    totals = found.group_by("label").agg(col("rows").sum()).sort("rows", "label", descending=[True, False])
    return [f'"{label}" {rows:,} ({counts_as.get(label, "not yet known")})' for label, rows in totals.iter_rows()]


def _classes(feed: Feed) -> list[str]:
    reader = feed.outcomes or feed.predictions
    if not feed.fields.rules or not reader.versions:
        return []
    labelled = f"SELECT {feed.fields.label(Classes([], []))} AS label FROM ({reader.select(list(reader.versions))})"
    found = feed.engine.rows(
        f"SELECT label, count(*) FROM ({labelled}) WHERE label NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    more = [f"and {len(found) - CLASSES_SHOWN:,} more"] if len(found) > CLASSES_SHOWN else []
    return [f'"{label}" {rows:,}' for label, rows in found[:CLASSES_SHOWN]] + more


def _join_notes(join: JoinCheck, labelled: int) -> list[str]:
    notes, events_only = [], join.feed.monitor.events_only
    # Most cases have no event, so in a table of events only a complete miss is telling.
    if not join.joined or (join.joined < LOW_RATE * join.rows and not events_only):
        notes.append(f"Only {join.joined / join.rows:.1%} of the predictions join an outcome. {join.why_ids_miss()}")
    if labelled < LOW_RATE * join.joined and not events_only:
        causes = join.why_labels_miss() or ["The others have no score, or a label that is missing or not yet known."]
        notes.append(f"Of the {join.joined:,} predictions that join, {labelled:,} get a label. {' '.join(causes)}")
    return notes


def _score_notes(feed: Feed, models: pl.DataFrame) -> list[str]:
    notes, monitor = [], feed.monitor
    has_positive = monitor.task in ("binary", "survival")
    check_label = "Check that `positive` is the label that it predicts, or set" if has_positive else "Set"
    mend = (
        f"{check_label} higher_is_positive = {str(not monitor.higher_is_positive).lower()} in [monitors.{feed.name}]."
    )
    for model, index in models.filter(col("z") < REVERSED_Z).select("model", "index").sort("model").iter_rows():
        notes.append(
            f'The score of "{model}" looks reversed: its {"AUC" if monitor.task == "binary" else "C index"} is '
            f"{index:.3f}, and would be {1 - index:.3f} the other way round. {mend}"
        )
    for column, fault in (("n_excluded", "have no score"), ("n_duplicate", "are logged twice")):
        if count := models[column].sum():
            notes.append(f"{count:,} rows {fault}, and are counted only in {column}.")
    if has_positive and models["n_labelled"].sum() and not models["n_positive"].sum():
        notes.append(f"No prediction has a positive label. Check `positive` in [monitors.{feed.name}.outcomes].")
    return notes
