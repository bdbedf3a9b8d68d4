"""How well scores order and match a numeric or ordinal outcome."""

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.figures import REGRESSION_ERRORS
from scorewatch.metrics.frames import ratio, reasons
from scorewatch.metrics.kernels._pairs import COUNTS, LEAD, RATIOS, Pairs, pair_notes, pair_ratios
from scorewatch.metrics.kernels._rows import Rows
from scorewatch.metrics.stretches import Array, Windows


def figures(rows: pl.DataFrame) -> pl.DataFrame:
    """Each window's figures from `score` and `outcome`. Pairs are those whose outcomes differ.

    `c_index_se` is the infinitesimal jackknife's, as in R's `survival::concordance`. `bias` is score minus outcome.

    >>> rows = pl.DataFrame({"row": 0, "score": [1.0, 3.0, 2.0], "outcome": [1.0, 2.0, 3.0]})
    >>> figures(rows).select("concordant", "discordant", "bias").row(0)
    (2, 1, 0.0)
    """
    labelled = Rows(rows)
    windows = labelled.windows
    pairs = Pairs(labelled, labelled["score"], labelled["outcome"])
    weights, total = pairs.weights, windows.sum(labelled.weights)
    sums = pairs.sums().with_columns(
        all_pairs=_weight_of_pairs(windows, weights) if labelled.is_sampled else total * (total - 1) / 2,
        score_pairs=_weight_of_pairs(windows.among(pairs.same_score), pairs.same_score.sum(weights[pairs.by_score])),
        **_errors(windows, labelled["score"][pairs.order], labelled["outcome"][pairs.order], weights),
    )
    varies = col("pairs_weight") > 0
    notes = {
        "every outcome is the same": ~varies,
        **pair_notes(),
        "infinite scores, so no MAE, RMSE, bias or R²": col("rmse").is_null(),
    }
    return (
        sums.with_columns(
            **pair_ratios(),
            tau_a=ratio(LEAD, col("all_pairs")).clip(-1, 1),
            tau_b=ratio(LEAD, (col("pairs_weight") * col("score_pairs")).sqrt()).clip(-1, 1),
            rmse=col("squared_error").sqrt(),
            r2=pl.when(varies).then(1 - col("squared_error") / col("variance")),
        )
        .with_columns(pl.when(col(REGRESSION_ERRORS).is_finite()).then(col(REGRESSION_ERRORS)))
        .select("row", *COUNTS, *RATIOS, "tau_a", "tau_b", *REGRESSION_ERRORS, note=reasons(notes))
    )


def _weight_of_pairs(windows: Windows, weights: Array) -> Array:
    return windows.sum(weights * windows.sum_before(weights))


@np.errstate(invalid="ignore", over="ignore")
def _errors(windows: Windows, scores: Array, outcomes: Array, weights: Array) -> dict[str, Array]:
    total, errors = windows.sum(weights), scores - outcomes

    def mean(values: Array) -> Array:
        return np.asarray(windows.sum(values * weights) / total + 0.0)  # never -0.0

    return {
        "mae": mean(np.abs(errors)),
        "squared_error": mean(errors**2),
        "bias": mean(errors),
        "variance": mean((outcomes - windows.spread(mean(outcomes))) ** 2),
    }
