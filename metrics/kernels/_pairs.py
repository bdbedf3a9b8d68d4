"""Concordant, discordant and tied pairs between scores and outcomes that may be censored."""

from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.kernels._inversions import higher_before
from scorewatch.metrics.kernels._rows import Rows, divide
from scorewatch.metrics.kernels._windows import Array, Ranks, stable_order
from scorewatch.metrics.samples import ratio

COUNTS = ["pairs", "concordant", "discordant", "tied"]
RATIOS = ["concordance", "discordance", "tied_share", "c_index", "c_index_se", "somers_d", "gamma"]
LEAD = col("concordant_weight") - col("discordant_weight")


class Partners(NamedTuple):
    """For each row, the weight of the rows with which it makes each kind of pair."""

    pairs: Array
    concordant: Array
    discordant: Array
    tied: Array


class Pairs:
    """Two rows make a pair if their outcomes differ and the lower one is `observed`, which by default all are.

    With the rows sorted by outcome and then score, the discordant pairs are the inversions of the scores.
    """

    def __init__(self, rows: Rows, scores: Ranks, outcomes: Ranks, observed: Array | None = None) -> None:
        by_score = stable_order(scores.of_row)
        self.rows, self.order = rows, by_score[stable_order(outcomes.of_row[by_score])]
        self.scores, self.outcomes = scores.take(self.order), outcomes.take(self.order)
        self.observed = None if observed is None else observed[self.order]
        self.by_score = stable_order(self.scores.of_row)
        self.places = np.empty_like(self.by_score)
        self.places[self.by_score] = np.arange(len(self.places))

    def sums(self) -> pl.DataFrame:
        """Per window: the counts, each also as a `_weight`, and `c_index_se`."""
        rows, windows = self.rows, self.rows.windows
        weights, copies = rows.weights[self.order], rows.copies[self.order]
        counted = self._partners(copies, are_ones=rows.is_sampled or not rows.is_weighted)
        weighed = counted
        if rows.is_sampled:
            # Rounding must leave no weight where there is no pair.
            rough = zip(self._partners(weights, are_ones=False), counted, strict=True)
            weighed = Partners(*(np.where(count > 0, weight.clip(0), 0) for weight, count in rough))
        totals = Partners(*(windows.sum(weights * each) / 2 for each in weighed))

        c_index = divide(totals.concordant + totals.tied / 2, totals.pairs, otherwise=0)
        influence = np.empty(windows.n_rows)
        influence[self.order] = weighed.concordant + weighed.tied / 2 - windows.spread(c_index) * weighed.pairs
        whole = copies.astype(np.uint64)
        counts = ((windows.sum(whole * each.astype(np.uint64)) // 2).astype(np.int64) for each in counted)
        sums = rows.per_window(
            **dict(zip(COUNTS, counts, strict=True)),
            **{f"{name}_weight": total for name, total in zip(COUNTS, totals, strict=True)},
            c_index_se=divide(rows.standard_error(influence), totals.pairs),
        )
        fits = windows.sum(copies * counted.pairs) / 2 < 0.999 * 2**63
        return sums.with_columns(pl.when(pl.Series(fits)).then(col(COUNTS)))

    def _partners(self, weights: Array, *, are_ones: bool) -> Partners:
        windows, observed = self.rows.windows, self.observed
        as_lower = weights if observed is None else weights * observed

        def both_ways(lower_partners: Array, higher_partners: Array) -> Array:
            return np.asarray(lower_partners + (higher_partners if observed is None else higher_partners * observed))

        before = higher_before(windows, self.places, None if are_ones else weights)
        after = before + windows.sum_before(weights[self.by_score])[self.places] - windows.sum_before(weights)
        discordant = both_ways(before if observed is None else higher_before(windows, self.places, as_lower), after)
        pairs = both_ways(self.outcomes.below(as_lower), self.outcomes.above(weights))
        tied = np.zeros(windows.n_rows)
        if self.scores.distinct.n_rows < windows.n_rows:
            scores = self.scores.take(self.by_score)
            cells = windows.ranks_of_sorted(scores.of_row, self.outcomes.of_row[self.by_score])
            lower, higher = as_lower[self.by_score], weights[self.by_score]
            tied = both_ways(
                (cells.below(lower) - scores.below(lower))[self.places],
                (cells.above(higher) - scores.above(higher))[self.places],
            )
        return Partners(pairs, pairs - discordant - tied, discordant, tied)


def pair_ratios() -> dict[str, pl.Expr]:
    concordant, discordant, tied = col("concordant_weight"), col("discordant_weight"), col("tied_weight")
    pairs = concordant + discordant + tied
    return {
        "concordance": ratio(concordant, pairs),
        "discordance": ratio(discordant, pairs),
        "tied_share": ratio(tied, pairs),
        "c_index": ratio(concordant + tied / 2, pairs),
        "somers_d": ratio(LEAD, pairs),
        "gamma": ratio(LEAD, concordant + discordant),
    }


def pair_notes() -> dict[str, pl.Expr]:
    return {
        "every pair is tied, so no gamma": col("c_index").is_not_null() & col("gamma").is_null(),
        "too many pairs to count in 64 bits": col("pairs").is_null(),
    }
