"""How well scores rank positives above negatives, by sorted rank counting.

Each distinct positive score is searched for in the sorted negatives. That gives the negatives
below it and tied with it, from which every figure here follows in O(n log n), with exact counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import ratio
from scorewatch.metrics.lists import Lists, search
from scorewatch.metrics.stretches import Array, Windows, divide
from scorewatch.metrics.weights import before

Z_95 = 1.959963984540054
Pair = tuple[Array, Array]


class _Place(NamedTuple):
    """For each distinct positive score, a class's rows below it (lo), at it, and not above it (hi)."""

    lo: Array
    at: Array
    hi: Array
    total: Array
    """Of each window."""


def rank_sums(samples: pl.DataFrame) -> pl.DataFrame:
    """Pair counts, and the sums behind `rank_figures`, for each row of oriented samples."""
    steps, positions = _positions(samples)
    p, n = _weighed(samples, steps, positions)
    n1, n0 = steps.spread(p.total), steps.spread(n.total)
    not_lower = n1 - p.lo
    concordant, tied = steps.sum_of(np.multiply, p.at, n.lo), steps.sum_of(np.multiply, p.at, n.at)
    auc = divide(concordant + tied / 2, p.total * n.total, otherwise=0)
    # DeLong counts a row by its frequency, and the infinitesimal jackknife by its squared sample weight.
    jackknife = samples.schema.get("positive_weight") == pl.List(pl.Float64)
    p_repeats, n_repeats = _weighed(samples, steps, positions, power=2) if jackknife else (p, n)

    # The variances are those of each row's placement: the share of the other class that it outranks.
    def spread_of(beaten: Array, repeats: Array, other: _Place) -> Array:
        squares = steps.sum_of(_squares, beaten, steps.spread(auc * other.total), repeats)
        return divide(squares, other.total**2.0, otherwise=0)

    between, above_all = n_repeats.lo - steps.previous(n_repeats.hi), n_repeats.total - steps.max(n_repeats.hi)
    negative_spread = spread_of(not_lower, between, p) + above_all * auc**2
    if has_ties := n.at.any():
        negative_spread += spread_of(not_lower - p.at / 2, n_repeats.at, p)
    sums = {
        "concordant": concordant,
        "tied": tied,
        "positive_spread": spread_of(n.at / 2 + n.lo if has_ties else n.lo, p_repeats.at, n),
        "negative_spread": negative_spread,
        "precision_sum": steps.sum_of(_precisions, p.at, not_lower, n0, n.lo),
        "widest_gap": steps.max_of(_gaps, p.lo, p.hi, n1, n.lo, n.hi, n0),
        "lost_freedom": np.full(len(samples), 0 if jackknife else 1),
    }
    return pl.DataFrame(sums)


def _squares(beaten: Array, mean: Array, repeats: Array) -> Array:
    return np.asarray((beaten - mean) ** 2 * repeats)


def _precisions(positives: Array, not_lower: Array, n0: Array, negatives_below: Array) -> Array:
    return np.asarray(positives * divide(not_lower, not_lower + (n0 - negatives_below), otherwise=0))


def _gaps(p_lo: Array, p_hi: Array, n1: Array, n_lo: Array, n_hi: Array, n0: Array) -> Array:
    """How far apart the classes' distribution functions are just below or at a score, times the pairs."""
    below, at = n_lo * n1 - p_lo * n0, p_hi * n0 - n_hi * n1
    widest: Array = np.maximum(below, at)
    return widest


def _positions(samples: pl.DataFrame) -> tuple[Windows, dict[str, Pair]]:
    """The windows of the distinct positive scores, and where those stand among the positives and the negatives."""
    positive, negative = Lists.of(samples["positive"]), Lists.of(samples["negative"])
    runs = positive.windows.runs(positive.values)
    steps, distinct = positive.windows.among(runs), positive.values.take(runs.starts)

    lo = hi = search(samples[["negative"]], Lists(distinct, steps), "excluded")[0]
    # Only a score that equals the next negative needs a second search.
    next_at = lo + steps.spread(negative.windows.starts)
    if len(negative.values) and (is_tied := negative.values.take(next_at, mode="clip") == distinct).any():
        hi = lo.copy()
        tied = Lists(distinct[is_tied], Windows.of_sizes(steps.sum(is_tied)))
        hi[is_tied] = search(samples[["negative"]], tied, "included")[0]
    first = steps.spread(positive.windows.starts)
    return steps, {"positive": (runs.starts - first, runs.ends - first), "negative": (lo, hi)}


def _weighed(samples: pl.DataFrame, steps: Windows, positions: dict[str, Pair], power: int = 1) -> Iterator[_Place]:
    """Positions as the weight of the rows before them."""
    for name, ends in positions.items():
        lo, hi, total = before(samples, name, steps, *ends, power=power)
        yield _Place(lo, hi - lo, hi, total)


def rank_figures(sums: pl.DataFrame) -> pl.DataFrame:
    """Add the ratios. `auc_se` is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    n1, n0, n, lost = col("n_positive"), col("n_negative"), col("n_labelled"), col("lost_freedom")
    pairs, concordant, discordant, tied = col("pairs"), col("concordant"), col("discordant"), col("tied")
    variance = col("positive_spread") / (n1 * (n1 - lost)) + col("negative_spread") / (n0 * (n0 - lost))
    return sums.with_columns(pairs=n1 * n0, discordant=(n1 * n0 - concordant - tied).clip(0)).with_columns(
        concordance=ratio(concordant, pairs),
        discordance=ratio(discordant, pairs),
        tied_share=ratio(tied, pairs),
        auc=ratio(concordant + tied / 2, pairs).clip(0, 1),
        auc_se=pl.when((n1 > lost) & (n0 > lost)).then(variance.sqrt()),
        somers_d=ratio(concordant - discordant, pairs),
        gamma=ratio(concordant - discordant, concordant + discordant),
        tau_a=ratio(concordant - discordant, n * (n - 1) / 2),
        ks=ratio(col("widest_gap"), pairs),
        average_precision=ratio(col("precision_sum"), n1),
    )


def rank_limits(index: str) -> dict[str, pl.Expr]:
    """95% limits of `auc` or `c_index`, and of Somers' D, which is twice that less one."""
    low, high = ((col(index) + sign * Z_95 * col(f"{index}_se")).clip(0, 1) for sign in (-1, 1))
    defined = col("somers_d").is_not_null()
    of_somers_d = {
        f"somers_d_{end}": pl.when(defined).then(2 * limit - 1) for end, limit in (("low", low), ("high", high))
    }
    return {f"{index}_low": low, f"{index}_high": high, **of_somers_d}


def rank_notes() -> dict[str, pl.Expr]:
    labelled, paired = col("n_labelled") > 0, col("pairs") > 0
    return {
        "no positives": labelled & (col("n_positive") == 0),
        "no negatives": labelled & (col("n_negative") == 0),
        "one positive, so no standard error": paired & (col("n_positive") == 1),
        "one negative, so no standard error": paired & (col("n_negative") == 1),
        "every pair is tied, so no gamma": paired & (col("tied") == col("pairs")),
    }
