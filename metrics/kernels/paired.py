"""The paired DeLong test of a challenger's AUC against the champion's."""

import math

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import reasons
from scorewatch.metrics.kernels._placements import auc
from scorewatch.metrics.kernels._rows import Rows
from scorewatch.metrics.stretches import divide

# NumPy and Polars have no erfc, and importing SciPy's takes longer than 100,000 of these calls.
_erfc = np.vectorize(math.erfc, otypes=[float])


def figures(rows: pl.DataFrame) -> pl.DataFrame:
    """Each window's two-sided test, from `score` (the challenger's), `champion_score` and `positive`.

    >>> scores = {"score": [1.0, 2.0, 3.0, 4.0], "champion_score": [1.0, 3.0, 2.0, 4.0]}
    >>> figures(pl.DataFrame({"row": 0, **scores, "positive": [False, False, True, True]}))["auc_difference"].item()
    0.25
    """
    shared = Rows(rows)
    challenger, champion = (auc(shared, shared[name], shared["positive"]) for name in ("score", "champion_score"))
    n1, n0 = challenger.n_positive, challenger.n_negative
    difference = challenger.value - champion.value
    se = np.where((n1 > 1) & (n0 > 1), shared.standard_error(challenger.influence - champion.influence), np.nan)
    # Rounding leaves a trace of variance where there is none.
    se[se < 1e-14] = 0
    z = divide(difference, se)
    found = shared.per_window(
        n_shared=(n1 + n0).astype(np.int64),
        auc=challenger.value,
        champion_auc=champion.value,
        auc_difference=difference,
        se=se,
        z=z,
        p_value=_erfc(np.abs(z) / math.sqrt(2)),
    )
    positives, negatives = pl.lit(pl.Series(n1)), pl.lit(pl.Series(n0))
    notes = {
        "no positives": positives == 0,
        "no negatives": negatives == 0,
        "one positive, so no standard error": (positives == 1) & (negatives > 0),
        "one negative, so no standard error": (negatives == 1) & (positives > 0),
        "the difference has no variance, so no test": col("se") == 0,
    }
    return found.with_columns(note=reasons(notes))
