"""Score bins and rating grades, and the population stability index over them."""

import math
from itertools import pairwise

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.calibration import mean_scores
from scorewatch.metrics.confusion import wilson
from scorewatch.metrics.samples import CLASSES, aggregate, below, by_row, per_window, ratio, size
from scorewatch.metrics.weights import before, times_weight

EMPTY_BIN = 0.5  # rows


def bin_lists(samples: pl.DataFrame) -> pl.DataFrame:
    """For each window, lists of the counts and score sums of the bins that its `edges` make, closed on the right."""
    most = int(samples.select(size("edges").max()).item() or 0) + 1
    ends = per_window(
        samples.select(*CLASSES, "edges"), **{f"{name}_at": below(name, "edges", "included") for name in CLASSES}
    )
    binned = samples.hstack(ends).with_columns(
        *(pl.concat_list(pl.lit(0, pl.Int64), f"{name}_at", size(name)).alias(f"{name}_at") for name in CLASSES),
        *(times_weight(samples, name, col(name)) for name in CLASSES),
    )

    def rows(name: str) -> pl.Expr:
        return before(samples, name, col(f"{name}_at")).list.diff(null_behavior="drop").alias(f"n_{name}")

    def sums(name: str) -> pl.Expr:
        if most == 1:  # a slice is a copy
            return pl.concat_list(col(name).list.sum())
        bounds = [col(f"{name}_at").list.get(i, null_on_oob=True).fill_null(size(name)) for i in range(most + 1)]
        each = (col(name).list.slice(start, end - start).list.sum() for start, end in pairwise(bounds))
        return pl.concat_list(each).list.head(size("edges") + 1).alias(name)

    labelled_sum, labelled = col("positive") + col("negative"), col("n_positive") + col("n_negative")
    return binned.with_columns(*map(sums, CLASSES), *map(rows, CLASSES)).select(
        "edges",
        "reference_counts",
        "n_positive",
        n_labelled=labelled,
        n_predictions=labelled + col("n_unlabelled"),
        labelled_sum=labelled_sum,
        score_sum=labelled_sum + col("unlabelled"),
    )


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

    def shares(counts: str) -> pl.Expr:
        filled = pl.when(pl.element() > 0).then(pl.element().cast(pl.Float64)).otherwise(EMPTY_BIN)
        return col(counts).list.eval(filled) / col(counts).list.sum()

    defined = (col("n_predictions").list.sum() > 0) & (col("reference_counts").list.sum() > 0)
    bins = lists.select("n_predictions", "reference_counts").with_row_index("row").filter(defined)
    bins = bins.select("row", a=shares("n_predictions"), e=shares("reference_counts")).explode("a", "e")
    terms = bins.select("row", psi=(col("a") - col("e")) * (col("a") / col("e")).log())
    return by_row(lists, aggregate(terms, ["row"], psi=col("psi").sum()))["psi"]
