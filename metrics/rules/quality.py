"""The rules that compare a model with its reference."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.figures import FIGURES, UP
from scorewatch.configs.values import Task
from scorewatch.metrics.confusion import PROPORTIONS
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.reference import SERIES
from scorewatch.metrics.rules.arrays import Floats
from scorewatch.metrics.rules.cusum import SLOW
from scorewatch.metrics.rules.drift import Signal, Track, Watch, follow
from scorewatch.metrics.rules.findings import Finding, Move, shown
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.rules.signals import patient_watch, proportion, psi_parts

LEAST_RANK_CHANGE = 0.01
_LABELLED = col("n_labelled")
# A random ranking has a variance of about 1 / (12 size).
RANKING_SIZES: dict[Task, pl.Expr] = {
    "binary": ratio(col("n_positive") * col("n_negative"), _LABELLED),
    "multiclass": _LABELLED / 3,
    "regression": _LABELLED * 0.75,
    "survival": col("n_positive") * 1.0,
}


def ranking(record: Record) -> Iterator[Finding]:
    """The ranking got worse, or is too good to be true."""
    index, size = record.monitor.rank_index, RANKING_SIZES[record.monitor.task] / col("design_effect")
    windows = record.windows.filter("covered")
    # The variance of a random ranking stands in for a missing error, and lifts one that is too small by luck.
    random = 1 / (12 * size)
    variance = (col(f"{index}_se") ** 2 + random / size).fill_null(random)
    signal = Signal(index, col(index), size, variance, _LABELLED, 0.003, f"n_labelled, {index}, {index}_se")
    if len(record.developed):
        developed = record.developed.select(*SERIES, "reference_auc", "reference_auc_se", developed_on="n_labelled")
        windows = windows.join(developed, on=SERIES, how="left", maintain_order="left")
        error = col("reference_auc_se").fill_null((random * _LABELLED / col("developed_on")).sqrt())
        signal = signal._replace(anchor=col("reference_auc"), anchor_error=error, doubt=0.02)
    too_good = Watch(
        "too_good",
        lambda track: np.maximum(0.4 * (FIGURES[index].highest - track.usual), 2 * LEAST_RANK_CHANGE),
        directions=UP,
        advice=" That is too good to be true: look for leaked labels, or for training rows being scored.",
    )
    return follow(record, windows, signal, Watch("ranking", lambda _: LEAST_RANK_CHANGE), too_good)


def calibration(record: Record) -> Iterator[Finding]:
    """The positive rate moved further from what the scores predict."""
    if not record.monitor.is_probability:
        return

    def story(move: Move, usual: float, reference: str) -> str:
        return (
            f"was {shown(usual)} in {reference}, and has been {shown(move.value)} "
            f"where the scores predict {shown(move.expected)}"
        )

    score, columns = col("mean_labelled_score"), "n_labelled, positive_rate, mean_labelled_score"
    windows = record.windows.filter("covered")
    windows = windows.with_columns(predicted=score if record.monitor.higher_is_positive else 1 - score)
    signal = proportion("positive_rate", col("n_positive"), _LABELLED, 0.0003, columns, "labelled row")
    watch = patient_watch("calibration", _share_of_rarer_side)
    yield from follow(
        record,
        windows,
        signal._replace(value=col("positive_rate") - col("predicted")),
        watch._replace(slow=SLOW, target=0, against="predicted", story=story),
    )


def cuts(record: Record) -> Iterator[Finding]:
    """Precision or recall fell at a cut."""
    watch = patient_watch("cuts", lambda track: np.clip(0.3 * track.usual, 0.01, 0.05))
    for metric, noun in (("precision", "flagged row"), ("recall", "positive")):
        yield from follow(record, record.cuts.filter("covered"), _at_cut(metric, 0.005, noun), watch)


def accuracy(record: Record) -> Iterator[Finding]:
    """A multiclass model picks the right class less often."""
    columns = "accuracy, macro_f1, kappa"
    signal = proportion("accuracy", col("accuracy") * _LABELLED, _LABELLED, 0.003, columns, "labelled row")
    watch = Watch("error", lambda track: np.clip(0.1 * (1 - track.usual), 0.003, 0.02))
    return follow(record, record.cuts.filter("covered"), signal, watch)


def regression_error(record: Record) -> Iterator[Finding]:
    """Errors grew, or lean to one side. All three values are free of the outcome's units."""
    windows, size = record.windows.filter("covered"), _LABELLED / col("design_effect")
    tails = (col("rmse") / col("mae")) ** 2  # a few huge errors raise this, and so the allowance for chance
    for metric, value, variance, watch in (
        ("mae", col("mae").log(), (tails - 1 + 2 / size) / size, Watch("error", lambda _: 0.04)),
        ("rmse", col("rmse").log(), tails**2 / 2 / size, patient_watch("error", lambda _: 0.1)),
        ("bias", col("bias") / col("rmse"), 1 / size, patient_watch("error", lambda _: 0.1)._replace(target=0)),
    ):
        signal = Signal(metric, value, size, variance, _LABELLED, 0.01, "n_labelled, mae, rmse, bias")
        yield from follow(record, windows, signal, watch)


def psi(record: Record) -> Iterator[Finding]:
    """The scores' distribution moved."""
    counts = col("reference_counts")
    references = record.references.select(*SERIES, n_bins=counts.list.len(), n_reference=counts.list.sum())
    windows = record.finest.join(references, on=SERIES, maintain_order="left")
    return follow(record, *psi_parts(windows, "psi", "score_shift", "n_predictions, psi, mean_score"))


def flagged_share(record: Record) -> Iterator[Finding]:
    """A tail of the scores moved across a threshold, which can leave PSI at zero."""
    signal, watch = _at_cut("flagged_share", 0.0003, "prediction"), patient_watch("score_shift", _share_of_rarer_side)
    return follow(record, record.cuts.filter(col("top").is_null()), signal, watch)


def _at_cut(metric: str, calm: float, noun: str) -> Signal:
    return proportion(metric, *PROPORTIONS[metric], calm, f"tp, fp, fn, n_flagged, {metric}", noun)


def _share_of_rarer_side(track: Track) -> Floats:
    """A fifth of a common rate, rising to half of a rare one."""
    rate = np.minimum(track.usual, 1 - track.usual)
    return np.asarray(np.maximum(0.2 * rate + np.minimum(0.3 * rate, 0.003), 0.0005))
