"""Figures for more than two classes, from the predicted class and, if there are any, the probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.calibration import EPSILON
from scorewatch.metrics.confusion import wilson
from scorewatch.metrics.frames import ratio, reasons
from scorewatch.metrics.kernels._placements import auc
from scorewatch.metrics.kernels._rows import Rows
from scorewatch.metrics.stretches import Array, Windows, divide

PER_CLASS = ["precision", "recall", "f1"]


class Figures(NamedTuple):
    metrics: pl.DataFrame
    confusion: pl.DataFrame
    classes: pl.DataFrame
    class_matrix: pl.DataFrame


def figures(rows: pl.DataFrame, classes: Sequence[str]) -> Figures:
    """Each window's figures from `actual`, `predicted` and `p0`, `p1`..., the probability of each of `classes`.

    A window's classes are those that are actual or predicted in it. A precision or recall that is undefined is NULL
    for its class, and counts as 0 in the averages, as in scikit-learn: never predicting a class must not raise them.

    >>> rows = pl.DataFrame({"row": 0, "actual": ["a", "b", "c", "c"], "predicted": ["a", "c", "c", "c"]})
    >>> figures(rows, []).classes["recall"].to_list()
    [1.0, 0.0, 1.0]
    """
    seen = rows.select(col("actual", "predicted").unique().implode()).row(0)
    names = pl.Enum(sorted({*classes, *seen[0], *seen[1]}))
    labelled = Rows(rows.cast({"actual": names, "predicted": names}))
    matrix = _matrix(labelled)
    margins = _margins(matrix)
    metrics, aucs = _from_probabilities(labelled, classes) if classes else _without_probabilities(labelled)
    per_class = margins.with_columns(col("class").cast(pl.String)).join(
        aucs, on=["row", "class"], how="left", maintain_order="left"
    )
    return Figures(
        metrics=metrics,
        confusion=_confusion(labelled, margins),
        classes=per_class.select("row", "class", "tp", "fp", "fn", "tn", *PER_CLASS, "auc"),
        class_matrix=matrix.select("row", col("actual", "predicted").cast(pl.String), "n"),
    )


def _group_sums(frame: pl.DataFrame, keys: list[str], **values: Array) -> pl.DataFrame:
    """Sums by `row` and further keys, which are Enums. Rows are added in the order given, so rounding is repeatable."""
    windows = Windows.of(frame["row"])
    code = np.zeros(len(frame))
    for key in keys:
        codes = frame[key].to_physical().to_numpy()
        code = code * (int(codes.max(initial=0)) + 1) + codes
    groups = windows.ranks(code)
    example = np.empty(groups.distinct.n_rows, np.int64)
    example[groups.of_row] = np.arange(len(frame))
    sums = {name: groups.mass(each) for name, each in values.items()}
    return frame.select("row", *keys)[example].hstack(pl.DataFrame(sums))


def _matrix(rows: Rows) -> pl.DataFrame:
    cells = _group_sums(rows.frame, ["actual", "predicted"], n=rows.copies, weight=rows.weights)
    return cells.cast({"n": pl.Int64})


def _margins(matrix: pl.DataFrame) -> pl.DataFrame:
    """A row per window and class, with its counts, their weights and its ratios."""
    is_right = col("actual") == col("predicted")
    sides = pl.concat(
        [
            matrix.select("row", "n", "weight", col("actual").alias("class"), tp=is_right, fn=~is_right, fp=False),
            matrix.select("row", "n", "weight", col("predicted").alias("class"), tp=False, fn=False, fp=~is_right),
        ]
    ).sort("row", maintain_order=True)
    parts = sides.select(
        col("tp", "fp", "fn") * col("n"), (col("tp", "fp", "fn") * col("weight")).name.suffix("_weight")
    )
    margins = _group_sums(sides, ["class"], **{part.name: part.to_numpy() for part in parts})
    tp, fp, fn = col("tp_weight"), col("fp_weight"), col("fn_weight")
    return margins.cast(dict.fromkeys(["tp", "fp", "fn"], pl.Int64)).with_columns(
        tn=(col("tp") + col("fn")).sum().over("row") - col("tp") - col("fp") - col("fn"),
        precision=ratio(tp, tp + fp),
        recall=ratio(tp, tp + fn),
        f1=ratio(2 * tp, 2 * tp + fp + fn),
    )


def _confusion(rows: Rows, margins: pl.DataFrame) -> pl.DataFrame:
    windows = Windows.of(margins["row"])
    tp, fp, fn = (margins[f"{name}_weight"].to_numpy() for name in ("tp", "fp", "fn"))
    actual, predicted = tp + fn, tp + fp
    total, wrong = windows.sum(actual), windows.sum(fn)
    ratios = {name: margins[name].fill_null(0).to_numpy() for name in PER_CLASS}

    def disagreement(one: Array, other: Array) -> Array:
        """The weight of the pairs, one row drawn by each margin, whose classes differ."""
        return windows.sum(one * windows.sum_before(other) + other * windows.sum_before(one))

    by_chance = disagreement(actual, predicted)
    beyond_chance = by_chance - wrong * total
    spread = np.sqrt(disagreement(actual, actual) * disagreement(predicted, predicted))
    found = rows.per_window(
        accuracy=windows.sum(tp) / total,
        # Kish's effective sample size.
        n=total**2 / rows.windows.sum(rows.weights**2) if rows.is_sampled else total,
        balanced_accuracy=windows.sum(ratios["recall"]) / windows.sum(actual > 0),
        mcc=divide(beyond_chance, spread).clip(-1, 1),
        kappa=divide(beyond_chance, by_chance),
        **{f"macro_{name}": windows.sum(each) / windows.sizes for name, each in ratios.items()},
        **{f"weighted_{name}": windows.sum(each * actual) / total for name, each in ratios.items()},
    )
    accuracy = col("accuracy")
    low, high = wilson(accuracy * col("n"), col("n"))
    return found.select(
        "row",
        accuracy,
        low.clip(0, accuracy).alias("accuracy_low"),
        high.clip(accuracy, 1).alias("accuracy_high"),
        pl.exclude("row", "accuracy", "n"),
    )


def _from_probabilities(rows: Rows, classes: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Figures per window, and the AUC per window and class. A class with no column has probability 0 and no AUC."""
    windows = rows.windows
    influence, likelihood, squared_error = np.zeros((3, windows.n_rows))
    auc_sum, n_aucs = np.zeros((2, len(rows.keys)))
    has_lone_row, has_column = np.zeros(len(rows.keys), bool), np.zeros(windows.n_rows, bool)
    aucs = []
    for index, name in enumerate(classes):
        probability, is_actual = rows[f"p{index}"], (rows.frame["actual"] == name).to_numpy()
        against_rest = auc(rows, probability, is_actual)
        aucs.append(rows.per_window(auc=against_rest.value).with_columns(pl.lit(name).alias("class")))
        auc_sum += np.nan_to_num(against_rest.value)
        n_aucs += ~np.isnan(against_rest.value)
        influence += against_rest.influence
        has_lone_row |= np.minimum(against_rest.n_positive, against_rest.n_negative) == 1
        has_column |= is_actual
        np.copyto(likelihood, probability, where=is_actual)
        squared_error += (probability - is_actual) ** 2
    found = rows.per_window(
        auc=divide(auc_sum, n_aucs),
        auc_se=np.where(has_lone_row, np.nan, divide(rows.standard_error(influence), n_aucs)),
        log_loss=rows.mean(-np.log(likelihood.clip(EPSILON, 1 - EPSILON))),
        brier=rows.mean(squared_error + ~has_column),
    )
    lacks_column = pl.lit(pl.Series(windows.sum(~has_column) > 0))
    notes = {
        "one class, so no AUC": col("auc").is_null() & ~lacks_column,
        "a class has one row, so no standard error": pl.lit(pl.Series(has_lone_row)),
        "an actual class has no probability column": lacks_column,
    }
    return found.with_columns(note=reasons(notes)), pl.concat(aucs)


def _without_probabilities(rows: Rows) -> tuple[pl.DataFrame, pl.DataFrame]:
    nothing = pl.lit(None, pl.Float64)
    metrics = rows.keys.with_columns(
        auc=nothing, auc_se=nothing, log_loss=nothing, brier=nothing, note=pl.lit(None, pl.String)
    )
    return metrics, metrics.select("row", "auc", col("note").alias("class")).clear()
