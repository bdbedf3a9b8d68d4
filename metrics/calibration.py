"""How close scores are to what happened."""

import sys
from collections.abc import Callable

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.lists import Lists, flat
from scorewatch.metrics.samples import CLASSES
from scorewatch.metrics.stretches import Array
from scorewatch.metrics.weights import is_weighted

EPSILON = sys.float_info.epsilon  # scikit-learn's clip, which keeps a certain miss finite


@np.errstate(invalid="ignore", over="ignore")  # ranks may be infinite
def calibration_sums(samples: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """The sums behind `calibration_figures`, for each row of samples in the user's units."""
    lists = {name: Lists.of(samples[name]) for name in CLASSES}

    def summed(name: str, term: Callable[[Array], Array]) -> Array:
        scores, windows = lists[name]
        if is_weighted(samples):
            return windows.sum_of(lambda some, weights: term(some) * weights, scores, flat(samples[f"{name}_weight"]))
        return windows.sum_of(term, scores)

    def errors(name: str, *, is_one: bool) -> tuple[Array, Array]:
        return (
            summed(name, lambda scores: np.square(1 - scores if is_one else scores)),
            summed(name, lambda scores: np.log((scores if is_one else 1 - scores).clip(EPSILON, 1 - EPSILON))),
        )

    negative, positive, unlabelled = (summed(name, np.asarray) for name in CLASSES)
    sums = pl.DataFrame({"labelled_sum": positive + negative, "score_sum": positive + negative + unlabelled})
    if not (scoring.is_probability and scoring.task == "binary"):
        return sums.with_columns(pl.lit(None, pl.Float64).alias(name) for name in ("squared_error", "log_likelihood"))
    higher = scoring.higher_is_positive
    squared, likelihood = np.add(errors("positive", is_one=higher), errors("negative", is_one=not higher))
    return sums.hstack(pl.DataFrame({"squared_error": squared, "log_likelihood": likelihood}))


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
