"""Score bins and rating grades, and the population stability index over them."""

import math

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.calibration import mean_scores
from scorewatch.metrics.confusion import wilson
from scorewatch.metrics.frames import ratio, size
from scorewatch.metrics.lists import Lists, flat, search
from scorewatch.metrics.samples import CLASSES
from scorewatch.metrics.stretches import Array, Windows, divide
from scorewatch.metrics.weights import is_weighted, times_weight

EMPTY_BIN = 0.5  # rows


@np.errstate(invalid="ignore", over="ignore")  # ranks may be infinite
def bin_lists(samples: pl.DataFrame) -> pl.DataFrame:
    """For each window, lists of the counts and score sums of the bins that its `edges` make, closed on the right."""
    edges = Lists.of(samples["edges"])
    bins, found = Windows.of_sizes(edges.windows.sizes + 1), search(samples[list(CLASSES)], edges, "included")
    follows_edge = np.ones(bins.n_rows, bool)
    follows_edge[bins.starts] = False

    def binned(name: str, ends: Array) -> tuple[Array, Array]:
        scores, windows = Lists.of(samples[name])
        starts = np.repeat(windows.starts, bins.sizes)
        starts[follows_edge] += ends
        each = Windows(starts, windows.n_rows)
        rows = each.sum(flat(samples[f"{name}_weight"])) if is_weighted(samples) else each.sizes
        return rows, each.sum(times_weight(samples, name, scores))

    (n_negative, negative), (n_positive, positive), (n_unlabelled, unlabelled) = map(
        binned, CLASSES, found, strict=True
    )
    columns = {
        "n_positive": n_positive,
        "n_labelled": n_positive + n_negative,
        "n_predictions": n_positive + n_negative + n_unlabelled,
        "labelled_sum": positive + negative,
        "score_sum": positive + negative + unlabelled,
    }
    lists = pl.DataFrame({name: Lists(values, bins).series() for name, values in columns.items()})
    return lists.hstack([samples["edges"], samples["reference_counts"]])


def bin_rows(lists: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """One row per window and bin, from the window's keys beside its `bin_lists`."""
    per_bin = ["bin", "lower", "upper", "n_predictions", "n_labelled", "n_positive", "labelled_sum", "score_sum"]
    return (
        lists.with_columns(
            bin=pl.int_ranges(1, size("edges") + 2),
            lower=pl.concat_list(pl.lit(-math.inf), "edges"),
            upper=pl.concat_list("edges", pl.lit(math.inf)),
            # Zeros give 0/0, which stands for a window without a reference.
            reference_counts=col("reference_counts").fill_null(col("n_predictions") * 0),
        )
        .select(*keys, *per_bin, reference_share=col("reference_counts") / col("reference_counts").list.sum())
        .explode(*per_bin, "reference_share")
        .with_columns(col("reference_share").fill_nan(None), **mean_scores())
    )


def grade_figures(bins: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Add each bin's observed rate and, for rating grades, the Jeffreys test of the predicted one.

    The p-value is the distribution function of Beta(positives + 1/2, negatives + 1/2) at the predicted rate.
    A small one says that the grade understates the risk.
    """
    positives, labelled = col("n_positive"), col("n_labelled")
    low, high = wilson(positives, labelled)
    bins = bins.with_columns(positive_rate=ratio(positives, labelled), positive_rate_low=low, positive_rate_high=high)
    if not (scoring.bins and scoring.is_probability):
        return bins
    from scipy.special import betainc

    predicted = col("mean_labelled_score") if scoring.higher_is_positive else 1 - col("mean_labelled_score")
    arguments = bins.select(a=positives + 0.5, b=labelled - positives + 0.5, x=predicted.clip(0, 1)).to_numpy().T
    return bins.with_columns(jeffreys_p=pl.Series(betainc(*arguments)).fill_nan(None))


def psi(lists: pl.DataFrame) -> pl.Series:
    """The sum of (a - e) ln(a / e) over lists of `n_predictions` and `reference_counts`. An empty bin is half a row."""

    def shares(counts: Lists) -> Array:
        filled = np.where(counts.values > 0, counts.values, EMPTY_BIN)
        return divide(filled, counts.windows.spread(counts.windows.sum(counts.values)))

    defined = lists["reference_counts"].is_not_null()
    actual, expected = (Lists.of(lists[name].filter(defined)) for name in ("n_predictions", "reference_counts"))
    a, e = shares(actual), shares(expected)
    found = np.full(len(lists), np.nan)
    found[defined.to_numpy()] = actual.windows.sum((a - e) * np.log(a / e))
    return pl.Series("psi", found, nan_to_null=True)
