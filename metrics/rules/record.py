"""What is known of a monitor, in the shape that the rules read."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.alerts import Sensitivity
from scorewatch.configs.figures import Table
from scorewatch.configs.schema import Monitor
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.ranking import Z_95
from scorewatch.metrics.reference import SERIES
from scorewatch.metrics.rules.arrays import Floats
from scorewatch.metrics.windows import PERIOD, WHOLE_POPULATION, WINDOW

CUT = ["threshold", "top"]
COVERAGE_WINDOWS = {"day": 90, "week": 26, "month": 12}
ABOUT_USUAL = 0.9
YEAR = dt.timedelta(days=366)


class Strictness(NamedTuple):
    noise: float
    """Multiplies every allowance for chance."""
    size: float
    """Multiplies the smallest change that matters."""


STRICTNESS: dict[Sensitivity, Strictness] = {
    "low": Strictness(1.3, 1.3),
    "normal": Strictness(1.0, 1.0),
    "high": Strictness(0.8, 0.6),
}


@dataclass(frozen=True)
class Record:
    monitor: Monitor
    until: dt.date
    """The last day to judge."""
    metrics: pl.DataFrame
    """The windows that have ended by then."""
    tables: Mapping[Table, pl.DataFrame]
    """The other tables of history."""
    spans: pl.DataFrame
    """The `start` and `end` of each model's reference. NULL for a development sample."""
    references: pl.DataFrame
    """The `reference_counts` of each model and segment value."""
    developed: pl.DataFrame
    """The `reference_auc` and `reference_auc_se` of each model and segment value in a development sample."""
    uncomputed: pl.DataFrame
    """Each `model` and `date` of the finest grain that has predictions in the source, but no window in history."""
    arrivals: pl.DataFrame
    """The `rows` of the outcome table on each `day`. Empty unless its rows are dated."""
    losses: pl.DataFrame
    """Each `model` and `day` that the sources have lost, ordinary retention aside."""
    lag: dt.timedelta
    """How long after a prediction its outcome usually comes. Zero where outcomes have no dates."""
    stalled: pl.Expr | None = None
    """The windows whose labels cannot be trusted, however complete they look."""

    @property
    def strictness(self) -> Strictness:
        return STRICTNESS[self.monitor.sensitivity]

    def noise(self, series: pl.DataFrame) -> Floats:
        """What to multiply each series' allowance for chance by, so that many segments are as quiet as a few."""
        segments = (~WHOLE_POPULATION).sum().over("model")
        widening = pl.when(WHOLE_POPULATION).then(1.0).otherwise((1 + (2.0 * segments).log() / 5).sqrt())
        return series.select(widening * self.strictness.noise).to_series().to_numpy()

    @cached_property
    def reference_dates(self) -> pl.DataFrame:
        """Each model's `start` and `end`. A development sample counts as the year before the model's first window."""
        if not self.monitor.development_sample:
            return self.spans.select("model", "start", "end")
        dates = col("date").sort()
        first = dates.filter((dates.diff() > YEAR).fill_null(True)).max()  # stray dates aside
        return self.metrics.group_by("model").agg(start=first - YEAR, end=first - dt.timedelta(days=1))

    @cached_property
    def windows(self) -> pl.DataFrame:
        """`metrics` in order, with a number for each `series`, the reference's dates and the `usual_coverage`."""
        keys = ["grain", *SERIES]
        ordered = self.metrics.sort(*keys, "date").with_columns(series=pl.struct(keys).rle_id())
        windows = ordered.join(self.reference_dates, on="model", how="left", maintain_order="left")
        windows = self._with_design_effect(windows)
        whole = with_coverage(windows.filter(WHOLE_POPULATION))
        if self.stalled is not None:
            whole = whole.with_columns(col("covered") & ~self.stalled)
        if len(whole) == len(windows):
            return whole
        return windows.join(whole.select(*PERIOD, "usual_coverage", "covered"), on=PERIOD, maintain_order="left")

    @cached_property
    def finest(self) -> pl.DataFrame:
        return self.windows.filter(grain=self.monitor.finest_grain)

    @cached_property
    def cuts(self) -> pl.DataFrame:
        return self.beside("confusion", *CUT).with_columns(
            decision=pl.all_horizontal(col(CUT).is_null()) & (self.monitor.task == "binary")
        )

    def beside(self, table: Table, *keys: str) -> pl.DataFrame:
        """A table beside `windows`, in order, with a `series` for each of its own keys."""
        both = self.windows.join(self.tables[table], on=WINDOW).sort("series", *keys, "date")
        return both.with_columns(series=pl.struct("series", *keys).rle_id())

    def _with_design_effect(self, windows: pl.DataFrame) -> pl.DataFrame:
        """Sample weights make a window count as fewer rows than it has. Its Wilson interval tells how many."""
        if not self.monitor.predictions.sample_weight or "confusion" not in self.tables:
            return windows.with_columns(design_effect=1.0)

        def effect(share: str, rows: str) -> pl.Expr:
            end = pl.when(col(share) < 0.5).then(f"{share}_high").otherwise(f"{share}_low")
            return (col(rows) * (end - col(share)) ** 2 / (Z_95**2 * end * (1 - end))).fill_nan(None)

        found = pl.coalesce(effect("flagged_share", "n_predictions"), effect("accuracy", "n_labelled"), 1.0)
        cuts = self.tables["confusion"].sort(CUT).unique(WINDOW, keep="first")
        both = windows.join(cuts, on=WINDOW, how="left", maintain_order="left")
        return both.select(*windows.columns, design_effect=found.clip(1))


def with_coverage(whole: pl.DataFrame) -> pl.DataFrame:
    """A window is `covered` when it is mature and has about its usual share of labels.

    The usual share is a high quantile over many windows, so that it does not follow the slope of labels that are
    still arriving, and yet a lasting change does not silence the rules for good.
    """
    coverage, usual = ratio(col("n_labelled"), col("n_predictions")), col("usual_coverage")
    settled = pl.when(col("mature") & (col("n_labelled") > 0)).then(coverage)
    grains = {"day", *whole["grain"].unique()}
    quantile = pl.coalesce(
        pl.when(col("grain") == grain).then(
            settled.rolling_quantile(0.75, "higher", length, min_samples=1).over("series")
        )
        for grain, length in COVERAGE_WINDOWS.items()
        if grain in grains
    )
    chance = 2 * (usual * (1 - usual) / col("n_predictions")).sqrt()
    return whole.with_columns(usual_coverage=quantile).with_columns(
        covered=(settled >= ABOUT_USUAL * usual - chance).fill_null(False)
    )
