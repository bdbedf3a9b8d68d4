"""Figures of a period, from the stored figures of its windows."""

from collections.abc import Iterable, Sequence

import polars as pl
from polars import col

from scorewatch.metrics.confusion import confusion_figures
from scorewatch.metrics.frames import aggregate
from scorewatch.metrics.glossary import Metric

CELLS = ["tp", "fp", "fn", "tn"]


def means(windows: pl.DataFrame, by: Sequence[str], metrics: Iterable[Metric]) -> pl.DataFrame:
    """Each metric's weighted mean over the windows where it is defined. Those that need labels use mature ones.

    For a mean over rows, such as the Brier score, that is the figure of the pooled rows. AUC so becomes the share
    of pairs in the right order among the pairs that lie within one window.
    """
    terms: dict[str, pl.Expr] = {}
    found: dict[str, pl.Expr] = {}
    for metric in (metric for metric in metrics if metric.name in windows.columns):
        counts = col(metric.name).is_not_null() & (col("mature") | (not metric.needs_labels))
        weight = pl.when(counts).then(col(metric.weight).cast(pl.Float64) if metric.weight else 1.0)
        value = col(metric.name) ** 2 if metric.is_root else col(metric.name)
        terms |= {metric.name: value * weight, f"{metric.name}_weight": weight}
        mean = (col(metric.name) / col(f"{metric.name}_weight")).fill_nan(None)
        found[metric.name] = mean.sqrt() if metric.is_root else mean
    sums = windows.select(*by, **terms).group_by(by).sum()
    return sums.select(*by, **found)


def pooled_matrices(matrices: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The sum of the mature windows' confusion matrices, and of every window's flagged predictions."""
    cells = {name: col(name).filter("mature").sum() for name in CELLS}
    return aggregate(matrices, by, **cells, n_flagged=col("n_flagged").sum(), n_predictions=col("n_predictions").sum())


def pooled_ratios(matrices: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """`pooled_matrices` with the ratios of the `confusion` table."""
    positives, negatives = col("tp") + col("fn"), col("fp") + col("tn")
    pooled = pooled_matrices(matrices, by)
    return confusion_figures(
        pooled.with_columns(n_positive=positives, n_negative=negatives, n_labelled=positives + negatives)
    )
