"""The rules that compare a model with its reference."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.figures import FIGURES, UP
from scorewatch.metrics.confusion import PROPORTIONS
from scorewatch.metrics.reference import SERIES
from scorewatch.metrics.rules.arrays import Floats
from scorewatch.metrics.rules.cusum import SLOW, Chart
from scorewatch.metrics.rules.drift import Signal, Track, Watch, follow
from scorewatch.metrics.rules.findings import Finding
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.samples import ratio

LEAST_AUC_CHANGE = 0.01
LEAST_PSI = 0.1
ROWS_PER_BIN = 2
# Rates and scores follow the seasons, and have wild days, such as a storm or a sale, that are no fault of the model.
patient_watch = partial(Watch, sudden=Chart(slack=3.5, alarm=3.5), slow=Chart(slack=0.75, alarm=7.0, longest_step=2.5))
EFFECTIVE_PAIRS = ratio(col("n_positive") * col("n_negative"), col("n_labelled"))


def ranking(
    record: Record, value: str = "auc", error: str = "auc_se", size: pl.Expr = EFFECTIVE_PAIRS
) -> Iterator[Finding]:
    """The ranking got worse, or is too good to be true."""
    # The variance of a random ranking stands in for a missing error, and lifts one that is too small by luck.
    random = 1 / (12 * size)
    variance = (col(error) ** 2 + random / size).fill_null(random)
    signal = Signal(value, col(value), size, variance, col("n_labelled"), 0.003, f"n_labelled, {value}, {error}")
    too_good = Watch(
        "too_good",
        lambda track: np.maximum(0.4 * (FIGURES[value].highest - track.usual), 2 * LEAST_AUC_CHANGE),
        directions=UP,
        advice=" That is too good to be true: look for leaked labels, or for training rows being scored.",
    )
    return follow(
        record, record.windows.filter("covered"), signal, Watch("ranking", lambda _: LEAST_AUC_CHANGE), too_good
    )


def calibration(record: Record) -> Iterator[Finding]:
    """The positive rate moved further from what the scores predict."""
    if not record.monitor.is_probability:
        return
    score, rows = col("mean_labelled_score"), col("n_labelled")
    windows = record.windows.filter("covered")
    windows = windows.with_columns(predicted=score if record.monitor.higher_is_positive else 1 - score)
    gap, columns = col("positive_rate") - col("predicted"), "n_labelled, positive_rate, mean_labelled_score"
    signal = Signal("positive_rate", gap, rows, _binomial(col("n_positive"), rows), rows, 0.0003, columns)
    watch = patient_watch("calibration", _share_of_rarer_side, slow=SLOW, target=0, against="predicted")
    yield from follow(record, windows, signal, watch)


def cuts(record: Record) -> Iterator[Finding]:
    """Precision or recall fell at a cut."""
    watch = patient_watch("cuts", lambda track: np.clip(0.3 * track.usual, 0.01, 0.05))
    for metric, noun in (("precision", "flagged row"), ("recall", "positive")):
        yield from follow(record, record.cuts.filter("covered"), _proportion(metric, noun, 0.005), watch)


def psi(record: Record) -> Iterator[Finding]:
    """The scores' distribution moved. The root of PSI is a distance, whose sampling error is nearly normal."""
    counts, rows = col("reference_counts"), col("n_predictions")
    references = record.references.select(*SERIES, bins=counts.list.len(), reference_rows=counts.list.sum())
    windows = record.finest.join(references, on=SERIES, maintain_order="left").filter(
        rows >= ROWS_PER_BIN * col("bins")
    )
    # Sampling alone gives PSI a chi-squared distribution, scaled by this.
    scale = 1 / rows + pl.when(col("date") > col("end")).then(1 / col("reference_rows")).otherwise(0)
    windows = windows.with_columns(by_chance=(col("bins") - 1.5).clip(0) * scale)
    distance = col("psi").sqrt() - col("by_chance").sqrt()
    columns = "n_predictions, psi, mean_score"
    signal = Signal("psi", distance, 1 / scale, scale / 2, rows, 0.015, columns, "prediction", True)

    def least(track: Track) -> Floats:
        by_chance = track.packed("by_chance")
        to_notable = np.sqrt(LEAST_PSI + by_chance) - np.sqrt(by_chance) - track.baseline.level
        return np.asarray(np.maximum(to_notable, 0.1))

    return follow(record, windows, signal, patient_watch("score_shift", least, sudden=Chart(slack=2.5, alarm=3.0)))


def flagged_share(record: Record) -> Iterator[Finding]:
    """A tail of the scores moved across a threshold, which can leave PSI at zero."""
    signal = _proportion("flagged_share", "prediction", 0.0003)
    watch = patient_watch("score_shift", _share_of_rarer_side)
    return follow(record, record.cuts.filter(col("top").is_null()), signal, watch)


def _proportion(metric: str, noun: str, calm: float) -> Signal:
    hits, total = PROPORTIONS[metric]
    columns = f"tp, fp, fn, n_flagged, {metric}"
    return Signal(metric, col(metric), total, _binomial(hits, total), total, calm, columns, noun)


def _binomial(hits: pl.Expr, total: pl.Expr) -> pl.Expr:
    """The variance of a proportion, which the added rows keep above zero."""
    share = (hits + 1) / (total + 2)
    return share * (1 - share) / total


def _share_of_rarer_side(track: Track) -> Floats:
    """A fifth of a common rate, rising to half of a rare one."""
    rate = np.minimum(track.usual, 1 - track.usual)
    return np.asarray(np.maximum(0.2 * rate + np.minimum(0.3 * rate, 0.003), 0.0005))
