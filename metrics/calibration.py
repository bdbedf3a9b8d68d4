"""How close scores are to what happened."""

import sys

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.samples import ratio
from scorewatch.metrics.weights import times_weight

EPSILON = sys.float_info.epsilon  # scikit-learn's clip, which keeps a certain miss finite


def calibration_sums(samples: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """The sums behind `calibration_figures`, for each row of samples in the user's units."""
    score = pl.element()

    def summed(name: str, term: pl.Expr | None = None) -> pl.Expr:
        return times_weight(samples, name, col(name) if term is None else col(name).list.eval(term)).list.sum()

    def log(likelihood: pl.Expr) -> pl.Expr:
        return likelihood.clip(EPSILON, 1 - EPSILON).log()

    sums = samples.select(labelled_sum=summed("positive") + summed("negative"), score_sum=summed("unlabelled"))
    sums = sums.with_columns(col("score_sum") + col("labelled_sum"))
    if not (scoring.is_probability and scoring.task == "binary"):
        return sums.with_columns(pl.lit(None, pl.Float64).alias(name) for name in ("squared_error", "log_likelihood"))
    ones, zeros = ("positive", "negative") if scoring.higher_is_positive else ("negative", "positive")
    errors = samples.select(
        squared_error=summed(ones, (1 - score) ** 2) + summed(zeros, score**2),
        log_likelihood=summed(ones, log(score)) + summed(zeros, log(1 - score)),
    )
    return sums.hstack(errors)


def calibration_figures(sums: pl.DataFrame) -> pl.DataFrame:
    labelled = col("n_labelled")
    return sums.with_columns(
        **mean_scores(),
        positive_rate=ratio(col("n_positive"), labelled),
        brier=ratio(col("squared_error"), labelled),
        log_loss=ratio(-col("log_likelihood"), labelled),
    )


def mean_scores() -> dict[str, pl.Expr]:
    # Infinite ranks of both signs have no mean.
    return {
        "mean_score": ratio(col("score_sum"), col("n_predictions")).fill_nan(None),
        "mean_labelled_score": ratio(col("labelled_sum"), col("n_labelled")).fill_nan(None),
    }
