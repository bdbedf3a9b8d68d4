"""Wanted minus done. Pure: it decides what to compute and why, and reads nothing."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

import polars as pl
from polars import col

from scorewatch.configs.schema import Monitor, Scoring
from scorewatch.configs.values import GRAINS, Grain
from scorewatch.flows.ledger import INPUTS, MODEL_DAY, Ledger
from scorewatch.flows.request import Request
from scorewatch.metrics.windows import PERIOD, first_day, has_matured, last_day, later
from scorewatch.warehouse.catalog import EARLIEST_DAY, Catalog
from scorewatch.warehouse.feed import digest
from scorewatch.warehouse.parallel import in_batches

# Raised when a release gets other figures from the same rows. Stored windows then give way as after a config edit.
FIGURES_VERSION = 3
REFERENCE_LENGTH: dict[Grain, str] = {"day": "28d", "week": "8w", "month": "3mo"}
# A few rows that stand this long before the rest are a stray or a trial, and do not start the reference.
STRAY_GAP, STRAY_SHARE = dt.timedelta(days=366), 0.01
ROUND_WINDOWS = 40_000  # each takes about 7 kB until it is stored
REASONS = {
    "settings": "config changed",
    "predictions": "predictions changed",
    "outcomes": "outcomes changed or became visible",
    "reference": "reference changed",
    "mature": "matured",
}


@dataclass(frozen=True)
class Planner:
    monitor: Monitor
    zone: str
    catalog: Catalog
    request: Request
    stored_months: frozenset[dt.date]
    """The months that have a file in every table of history that they should."""
    development: int | None
    """A digest of the development sample's files, if that is the reference and is still there."""

    @cached_property
    def counting(self) -> int:
        """A digest of the settings that decide which rows count on which day."""
        tables = self.monitor.model_dump(mode="json", include={"predictions", "outcomes"}, exclude_defaults=True)
        return digest(FIGURES_VERSION, self.zone, tables)

    @cached_property
    def _shape(self) -> dict[str, object]:
        """The settings that decide what is measured."""
        keys = {*Scoring.model_fields, "segments", "features"}
        return self.monitor.model_dump(mode="json", include=keys, exclude_defaults=True)

    @cached_property
    def links(self) -> pl.DataFrame:
        """The catalog's links that can label a prediction today."""
        monitor, as_of, dated = self.monitor, self.request.as_of, col("outcome_day")
        usable = (dated >= col("day")) & (dated < as_of)
        if monitor.horizon:
            usable &= dated <= later(col("day"), [monitor.horizon])
        links = self.catalog.links.filter(col("day").is_between(EARLIEST_DAY, as_of, closed="left"))
        if monitor.events_only:
            return links.filter(usable, has_matured(col("day"), monitor.waits, as_of))
        return links.filter(usable | dated.is_null())

    @cached_property
    def days(self) -> pl.DataFrame:
        """The `rows` of each visible model and day, and digests of the `predictions` and `outcomes` that feed it."""
        catalog, as_of, part = self.catalog, self.request.as_of, ["side", "part"]
        signatures = catalog.parts.select(*part, "signature")
        outcomes = (
            self.links.join(signatures, on=part).group_by("day").agg(outcomes=_digest("signature", "outcome_day"))
        )
        days = (
            catalog.contents.filter(col("day").is_between(EARLIEST_DAY, as_of, closed="left"))
            .join(signatures, on=part)
            .group_by(MODEL_DAY)
            .agg(col("rows").sum(), predictions=col("signature").sum())
            .join(outcomes, on="day", how="left")
        )
        # With events only, a day's labels all appear as it matures, also within an unfinished week.
        labelled = has_matured(col("day"), self.monitor.waits, as_of) & self.monitor.events_only
        return days.with_columns(col("outcomes").fill_null(0) + labelled.cast(pl.UInt64)).sort("day", "model")

    def known_days(self, ledger: Ledger) -> pl.DataFrame:
        """Each model and day that the sources have, or had."""
        return pl.concat([self.days.select(MODEL_DAY), ledger.days.select(MODEL_DAY)]).unique()

    def stale_references(self, ledger: Ledger) -> pl.DataFrame:
        """The models whose reference may have changed, with its `start` and `end`, and the stored ones."""
        stored = ledger.spans_of(self.monitor).select("model", "inputs", stored_start="start", stored_end="end")
        spans = self._spans().join(stored, on="model", how="left").filter(self.request.has_model())
        in_stored = col("day").is_between(col("stored_start"), col("stored_end"))
        pinned = spans.join(ledger.days.filter("frozen"), on="model").filter(in_stored)["model"].implode()
        now = self.reference_inputs(spans.select("model", start="stored_start", end="stored_end"))
        moved = col("start").ne_missing(col("stored_start")) & ~col("model").is_in(pinned)
        restated = self.request.overlaps(col("stored_start"), col("stored_end")) & self.request.restate
        stale = moved | col("inputs").ne_missing(col("inputs_now")) | restated
        if self.monitor.development_sample and self.development is None:  # history outlives it
            stale = col("inputs").is_null()
        return spans.join(now, on="model", suffix="_now").filter(stale).drop("inputs", "inputs_now")

    def reference_inputs(self, spans: pl.DataFrame) -> pl.DataFrame:
        """A digest of what each model's reference is computed from. Outcomes play no part in it."""
        inside = spans.join(self.days, on="model").filter(col("day").is_between(col("start"), col("end")))
        found = inside.group_by("model").agg(inputs=_digest("predictions", "day"))
        settings = pl.lit(digest(self.counting, self.development, self._shape), pl.UInt64)
        return spans.join(found, on="model", how="left").select("model", col("inputs").fill_null(0) + settings)

    def windows(self, ledger: Ledger, since: dt.date | None = None) -> pl.DataFrame:
        """The periods to compute, with their `rows`, their inputs and the `reason`. One that is gone has no rows."""
        request = self.request
        both = self._wanted(ledger).join(ledger.windows, on=PERIOD, how="full", coalesce=True, suffix="_done")
        both = both.filter(request.overlaps(col("date"), last_day()), (col("date") < request.as_of) | request.restate)
        both = both.filter(col("date") >= since) if since else both
        changes = (pl.when(col(name) != col(f"{name}_done")).then(pl.lit(text)) for name, text in REASONS.items())
        reason = (
            pl.when(col("settings_done").is_null())
            .then(pl.lit("new"))
            .when(request.restate)
            .then(pl.lit("restated"))
            .when(col("rows").is_not_null())
            .then(pl.concat_str(changes, separator="; ", ignore_nulls=True))
            .when(~col("grain").is_in(self.monitor.grains))
            .then(pl.lit(REASONS["settings"]))
            .when(col("predictions_done").is_not_null())
            .then(pl.lit("predictions are gone"))
        )
        missing = col("rows").is_not_null() & ~col("date").dt.month_start().is_in(list(self.stored_months))
        why = reason.replace("", None).fill_null(pl.when(missing).then(pl.lit("its file in history is missing")))
        planned = both.select(*PERIOD, "rows", *INPUTS, reason=why).drop_nulls("reason")
        return planned.with_columns(col("settings").fill_null(0)).sort("date", "grain", "model")

    def _wanted(self, ledger: Ledger) -> pl.DataFrame:
        monitor = self.monitor
        periods = (
            with_periods(self.days, monitor.grains)
            .group_by(PERIOD)
            .agg(col("rows").sum(), predictions=_digest("predictions", "day"), outcomes=_digest("outcomes", "day"))
        )
        if monitor.champion:  # a challenger's comparison depends on the champion's rows too
            champion = periods.filter(model=monitor.champion).select("grain", "date", champion="predictions")
            periods = periods.join(champion, on=["grain", "date"], how="left")
            periods = periods.with_columns(col("predictions") + col("champion").fill_null(0) * 2).drop("champion")
        return periods.join(ledger.spans_of(monitor).select("model", "reference"), on="model", how="left").with_columns(
            col("reference").fill_null(0),
            settings=pl.lit(digest(self.counting, self._shape, monitor.champion), pl.UInt64),
            mature=has_matured(last_day(), monitor.waits, self.request.as_of),
        )

    def _spans(self) -> pl.DataFrame:
        reference, grain = self.monitor.reference, self.monitor.finest_grain
        if reference:
            models = self.days.select(col("model").unique())
            return models.with_columns(start=pl.lit(reference.start, pl.Date), end=pl.lit(reference.end, pl.Date))
        rows_before = col("rows").cum_sum() - col("rows")
        after_strays = (col("day").diff() > STRAY_GAP) & (rows_before < STRAY_SHARE * col("rows").sum())
        first = self.days.group_by("model").agg(col("day").filter(after_strays.fill_null(True)).max())
        start = first_day(col("day"), grain)
        return first.select(
            "model", start=start, end=start.dt.offset_by(REFERENCE_LENGTH[grain]) - dt.timedelta(days=1)
        )


def next_round(planned: pl.DataFrame, references: pl.DataFrame) -> dt.date | None:
    """The month at which the planned windows become too many to hold at once, if they do.

    A period is taken to have a window for each of its model's references, which are by segment value.
    """
    each = max(1, len(references) / max(references["model"].n_unique(), 1))
    months: list[tuple[dt.date, int]] = planned.group_by(col("date").dt.month_start()).len().sort("date").rows()
    rounds = in_batches(months, int(ROUND_WINDOWS / each))
    return rounds[1][0] if len(rounds) > 1 else None


def with_periods(days: pl.DataFrame, grains: list[Grain] | tuple[Grain, ...] = GRAINS) -> pl.DataFrame:
    """Each `day` once per grain, with the `grain` and `date` of the period that holds it."""
    return pl.concat(days.with_columns(grain=pl.lit(grain), date=first_day(col("day"), grain)) for grain in grains)


def _digest(signature: str, day: str) -> pl.Expr:
    """Combine signatures in any order. The sum wraps, and an odd factor ties each signature to its day."""
    return (col(signature) * (col(day).to_physical().fill_null(0).cast(pl.UInt64) * 2 + 1)).sum()
