"""An AUC with each row's influence on it, from which follows the error of any sum of AUCs."""

from typing import NamedTuple

import numpy as np

from scorewatch.metrics.kernels._rows import Rows
from scorewatch.metrics.stretches import Array, divide


class Auc(NamedTuple):
    """`influence` is per row, and 0 where the AUC is NaN. The rest are per window."""

    value: Array
    influence: Array
    n_positive: Array
    n_negative: Array


def auc(rows: Rows, scores: Array, is_positive: Array) -> Auc:
    """A row's influence is its placement (the share of the other class that it is on the right side of) less the AUC.

    It is scaled so that `Rows.standard_error` gives the error of DeLong, DeLong and Clarke-Pearson (1988), or with
    sample weights that of the infinitesimal jackknife.
    """
    ranks = rows.windows.ranks(scores)
    distinct, cells = ranks.distinct, ranks.of_row + is_positive * ranks.distinct.n_rows
    negatives, positives = np.bincount(cells, rows.weights, 2 * distinct.n_rows).reshape(2, -1)
    positives_so_far, negatives_so_far = distinct.running_sum(positives), distinct.running_sum(negatives)
    last = distinct.ends - 1
    n1, n0 = positives_so_far[last], negatives_so_far[last]
    beaten = negatives_so_far - negatives / 2
    beaten_by = distinct.spread(n1) - positives_so_far + positives / 2
    won = distinct.sum(positives * beaten)

    def influence(wins: Array, own: Array, other: Array) -> Array:
        size = own if rows.is_sampled else np.sqrt(own * (own - 1))
        mean = distinct.spread(divide(won, own, otherwise=0))
        return np.asarray((wins - mean) * distinct.spread(divide(np.ones(len(own)), size * other, otherwise=0)))

    n_positive = rows.windows.sum(rows.copies * is_positive)
    return Auc(
        value=divide(won, won + distinct.sum(positives * (distinct.spread(n0) - beaten))),
        influence=np.concatenate([influence(beaten_by, n0, n1), influence(beaten, n1, n0)])[cells],
        n_positive=n_positive,
        n_negative=rows.windows.sum(rows.copies) - n_positive,
    )
