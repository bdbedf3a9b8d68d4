"""Signals that several rules share."""

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.rules.arrays import Floats
from scorewatch.metrics.rules.cusum import Chart
from scorewatch.metrics.rules.drift import Least, Signal, Track, Watch

LEAST_PSI = 0.1
ROWS_PER_BIN = 2


def patient_watch(rule: str, least: Least) -> Watch:
    """For what follows the seasons, and has wild days, such as a storm or a sale, that are no fault of the model."""
    return Watch(rule, least, sudden=Chart(slack=3.5, alarm=3.5), slow=Chart(slack=0.75, alarm=7.0, longest_step=2.5))


def proportion(metric: str, hits: pl.Expr, total: pl.Expr, calm: float, columns: str, noun: str) -> Signal:
    share, size = (hits + 1) / (total + 2), total / col("design_effect")  # the added rows keep the variance above zero
    return Signal(metric, col(metric), size, share * (1 - share) / size, total, calm, columns, noun)


def psi_parts(windows: pl.DataFrame, metric: str, rule: str, columns: str) -> tuple[pl.DataFrame, Signal, Watch]:
    """`windows` have `n_bins` and `n_reference`. The root of PSI is a distance, whose error is nearly normal."""
    rows = col("n_predictions")
    # Sampling alone gives PSI a chi-squared distribution, scaled by this.
    scale = 1 / rows + pl.when(col("date") > col("end")).then(1 / col("n_reference")).otherwise(0)
    scale *= col("design_effect")
    windows = windows.filter(rows >= ROWS_PER_BIN * col("n_bins"))
    windows = windows.with_columns(by_chance=(col("n_bins") - 1.5).clip(0) * scale)
    distance = col(metric).sqrt() - col("by_chance").sqrt()
    signal = Signal(metric, distance, 1 / scale, scale / 2, rows, 0.015, columns, "prediction", anchor=pl.lit(0.0))
    return windows, signal, patient_watch(rule, _least_distance)._replace(sudden=Chart(slack=2.5, alarm=3.0))


def _least_distance(track: Track) -> Floats:
    by_chance = track.packed("by_chance")
    to_notable = np.sqrt(LEAST_PSI + by_chance) - np.sqrt(by_chance) - track.baseline.level
    return np.asarray(np.maximum(to_notable, 0.1))
