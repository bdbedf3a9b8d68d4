"""How close scores are to what happened."""

import sys

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.samples import CLASSES, ratio

EPSILON = sys.float_info.epsilon  # scikit-learn's clip, which keeps a certain miss finite


def calibration_sums(samples: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """The sums behind `calibration_figures`, for each row of samples in the user's units."""
    labelled_sum = col("positive").list.sum() + col("negative").list.sum()
    sums = {"score_sum": pl.sum_horizontal(col(*CLASSES).list.sum()), "labelled_sum": labelled_sum}
    if not scoring.is_probability:
        nothing = pl.lit(None, pl.Float64)
        return samples.select(**sums, squared_error=nothing, log_likelihood=nothing)
    ones, zeros = ("positive", "negative") if scoring.higher_is_positive else ("negative", "positive")
    score = pl.element()

    def total(of_ones: pl.Expr, of_zeros: pl.Expr) -> pl.Expr:
        return col(ones).list.eval(of_ones).list.sum() + col(zeros).list.eval(of_zeros).list.sum()

    def log(likelihood: pl.Expr) -> pl.Expr:
        return likelihood.clip(EPSILON, 1 - EPSILON).log()

    return samples.select(
        **sums, squared_error=total((1 - score) ** 2, score**2), log_likelihood=total(log(score), log(1 - score))
    )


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
