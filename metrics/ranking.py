"""How well scores rank positives above negatives, by sorted rank counting.

Each distinct positive score is searched for in the sorted negatives. That gives the negatives
below it and tied with it, from which every figure here follows in O(n log n), with exact counts.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.lists import Lists, flat
from scorewatch.metrics.samples import Ties, below, per_window, ratio
from scorewatch.metrics.stretches import Array, Windows, divide
from scorewatch.metrics.weights import is_weighted, running_total

Z_95 = 1.959963984540054


class _Place(NamedTuple):
    """For each distinct positive score, the rows of one class that lie below it (lo) and not above it (hi)."""

    lo: Array
    hi: Array
    total: Array
    """Of each window."""


def rank_sums(samples: pl.DataFrame) -> pl.DataFrame:
    """Pair counts, and the sums behind `rank_figures`, for each row of oriented samples."""
    steps, *positions = _positions(samples)
    p, n = _weighed(samples, steps, *positions)
    n1, n0 = steps.spread(p.total), steps.spread(n.total)
    positives, not_lower = p.hi - p.lo, n1 - p.lo
    concordant, tied = steps.sum(positives * n.lo), steps.sum(positives * (n.hi - n.lo))
    auc = divide(concordant + tied / 2, p.total * n.total, otherwise=0)
    # DeLong counts a row by its frequency, and the infinitesimal jackknife by its squared sample weight.
    jackknife = samples.schema.get("positive_weight") == pl.List(pl.Float64)
    repeated_p, repeated_n = _weighed(samples, steps, *positions, power=2) if jackknife else (p, n)
    # The variances are those of each row's placement: the share of the other class that it outranks.
    beats = (n.lo + n.hi) / 2 - steps.spread(auc * n.total)
    beaten_by = not_lower - steps.spread(auc * p.total)
    between, on_a_tie = repeated_n.lo - steps.previous(repeated_n.hi), repeated_n.hi - repeated_n.lo
    negative_spread = steps.sum(between * beaten_by**2 + on_a_tie * (beaten_by - positives / 2) ** 2)
    above_all = repeated_n.total - steps.max(repeated_n.hi)
    sums = {
        "concordant": concordant,
        "tied": tied,
        "positive_spread": divide(steps.sum((repeated_p.hi - repeated_p.lo) * beats**2), n.total**2.0, otherwise=0),
        "negative_spread": divide(negative_spread, p.total**2.0, otherwise=0) + above_all * auc**2,
        "precision_sum": steps.sum(positives * divide(not_lower, not_lower + (n0 - n.lo), otherwise=0)),
        "widest_gap": steps.max(np.maximum(n.lo * n1 - p.lo * n0, p.hi * n0 - n.hi * n1)),
        "lost_freedom": np.full(len(samples), 0 if jackknife else 1),
    }
    return pl.DataFrame(sums)


def _positions(samples: pl.DataFrame) -> tuple[Windows, _Place, _Place]:
    """The windows of the distinct positive scores, and where those stand among the positives and the negatives."""
    positive, negative = Lists.of(samples["positive"]), Lists.of(samples["negative"])
    runs = positive.windows.runs(positive.values)
    steps, distinct = positive.windows.among(runs), positive.values.take(runs.starts)

    def search(scores: Lists, ties: Ties) -> Array:
        lists = pl.DataFrame({"negative": samples["negative"], "scores": scores.series()})
        return flat(per_window(lists, at=below("negative", "scores", ties))["at"])

    lo = hi = search(Lists(distinct, steps), "excluded")
    # Only a score that equals the next negative needs a second search.
    next_at = lo + steps.spread(negative.windows.starts)
    is_tied = negative.values.take(next_at, mode="clip") == distinct if len(negative.values) else np.False_
    if is_tied.any():
        hi = lo.copy()
        hi[is_tied] = search(Lists(distinct[is_tied], Windows.of_sizes(steps.sum(is_tied))), "included")
    first = steps.spread(positive.windows.starts)
    among_positives = _Place(runs.starts - first, runs.ends - first, positive.windows.sizes)
    return steps, among_positives, _Place(lo, hi, negative.windows.sizes)


def _weighed(samples: pl.DataFrame, steps: Windows, p: _Place, n: _Place, power: int = 1) -> tuple[_Place, _Place]:
    """Positions as the weight of the rows before them."""

    def weighed(name: str, place: _Place) -> _Place:
        totals, windows = Lists.of(samples.select(running_total(name, power)).to_series())
        first = steps.spread(windows.starts)
        return _Place(totals[first + place.lo], totals[first + place.hi], totals[windows.ends - 1])

    return (weighed("positive", p), weighed("negative", n)) if is_weighted(samples) else (p, n)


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
