"""Score bins, and the population stability index over them."""

import math

import polars as pl
from polars import col

from scorewatch.metrics.calibration import mean_scores
from scorewatch.metrics.samples import CLASSES, aggregate, below, per_window, size

EMPTY_BIN = 0.5  # rows


def bin_sizes(samples: pl.DataFrame, scores: str) -> pl.Series:
    """For each window, how many `scores` fall in each bin that its `edges` make. Bins are closed on the right."""
    ends = per_window(samples.select(scores, "edges"), ends=below(scores, "edges", "included"))
    bounds = pl.concat_list(pl.lit(0, pl.Int64), "ends", size(scores))
    return samples.select(scores).hstack(ends).select(bounds.list.diff(null_behavior="drop")).to_series()


def bin_lists(samples: pl.DataFrame) -> pl.DataFrame:
    """For each window, lists of the counts and score sums of its bins."""
    most = int(samples.select(size("edges").max()).item() or 0) + 1
    binned = samples.with_columns(bin_sizes(samples, name).alias(f"n_{name}") for name in CLASSES)
    binned = binned.with_columns(
        col(f"n_{name}").list.eval(pl.element().cum_sum() - pl.element()).alias(f"{name}_from") for name in CLASSES
    )

    def sums(name: str) -> pl.Expr:
        def of(column: str, index: int) -> pl.Expr:
            return col(column).list.get(index, null_on_oob=True).fill_null(0)

        each = (col(name).list.slice(of(f"{name}_from", i), of(f"n_{name}", i)).list.sum() for i in range(most))
        return pl.concat_list(each).list.head(size("edges") + 1).alias(name)

    labelled_sum, labelled = col("positive") + col("negative"), col("n_positive") + col("n_negative")
    return binned.with_columns(sums(name) for name in CLASSES).select(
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


def psi(lists: pl.DataFrame) -> pl.Series:
    """The sum of (a - e) ln(a / e) for each row of `bin_lists`. An empty bin counts as half a row."""

    def shares(counts: str) -> pl.Expr:
        return col(counts).list.eval(pl.element().cast(pl.Float64).clip(EMPTY_BIN)) / col(counts).list.sum()

    defined = (col("n_predictions").list.sum() > 0) & col("reference_counts").is_not_null()
    bins = (
        lists.with_row_index("row")
        .filter(defined)
        .select("row", a=shares("n_predictions"), e=shares("reference_counts"))
    )
    terms = bins.explode("a", "e").select("row", psi=(col("a") - col("e")) * (col("a") / col("e")).log())
    found = aggregate(terms, ["row"], psi=col("psi").sum())
    return pl.repeat(None, len(lists), dtype=pl.Float64, eager=True).scatter(found["row"], found["psi"]).alias("psi")
