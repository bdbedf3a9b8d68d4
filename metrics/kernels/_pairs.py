"""Concordant, discordant and tied pairs between scores and outcomes that may be censored."""

from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import ratio
from scorewatch.metrics.kernels._inversions import higher_before
from scorewatch.metrics.kernels._rows import Rows
from scorewatch.metrics.stretches import Array, Windows, divide, inverse

COUNTS = ["pairs", "concordant", "discordant", "tied"]
RATIOS = ["concordance", "discordance", "tied_share", "c_index", "c_index_se", "somers_d", "gamma"]
LEAD = col("concordant_weight") - col("discordant_weight")


class Partners(NamedTuple):
    """For each row, the weight of the rows with which it makes each kind of pair."""

    pairs: Array
    concordant: Array
    discordant: Array
    tied: Array


class Running:
    """The weight on either side of a row, within its window."""

    def __init__(self, windows: Windows, weights: Array) -> None:
        self.through = windows.running_sum(weights)
        self.before = windows.previous(self.through)
        self.total = windows.spread(self.through[windows.ends - 1])

    def before_run(self, runs: Windows) -> Array:
        return self.before if len(runs) == runs.n_rows else runs.spread(self.before[runs.starts])

    def through_run(self, runs: Windows) -> Array:
        return self.through if len(runs) == runs.n_rows else runs.spread(self.through[runs.ends - 1])


class Pairs:
    """Two rows make a pair if their outcomes differ and the lower one is `observed`, which by default all are.

    A row that is not observed lies just above the observed ones with the same outcome. With the rows sorted by
    outcome and then score, the discordant pairs are the inversions of the scores.
    """

    def __init__(self, rows: Rows, scores: Array, outcomes: Array, observed: Array | None = None) -> None:
        self.rows, windows = rows, rows.windows
        by_score, self.same_score = windows.sort(scores)
        if observed is not None:
            outcomes = windows.ranks(outcomes).of_row * 2.0 + ~observed
        places, self.same_outcome = windows.sort(outcomes[by_score])
        # From here on the rows stand in `order`, which `by_score` turns into score order and `places` turns back.
        self.order = by_score[places]
        self.by_score = self.same_score.break_ties(inverse(places))
        self.places = places if len(self.same_score) == windows.n_rows else inverse(self.by_score)
        self.observed = None if observed is None else observed[self.order]
        self.weights = rows.weights[self.order] if rows.is_weighted else rows.weights

    def sums(self) -> pl.DataFrame:
        """Per window: the counts, each also as a `_weight`, and `c_index_se`."""
        rows, windows, weights = self.rows, self.rows.windows, self.weights
        has_copies = rows.is_weighted and not rows.is_sampled
        counted = weighed = self._partners(weights if has_copies else None)
        if rows.is_sampled:
            # Rounding must leave no weight where there is no pair.
            rough = zip(self._partners(weights), counted, strict=True)
            weighed = Partners(*(np.where(count > 0, weight.clip(0), 0) for weight, count in rough))
        totals = Partners(*(windows.sum(weights * each) / 2 for each in weighed))
        # Each pair is counted from both of its rows, which an unsigned sum has room for.
        copies = weights.astype(np.uint64) if has_copies else np.uint64(1)
        counts = ((windows.sum(copies * each.astype(np.uint64)) // 2).astype(np.int64) for each in counted)

        c_index = divide(totals.concordant + totals.tied / 2, totals.pairs, otherwise=0)
        influence = weighed.concordant + weighed.tied / 2 - windows.spread(c_index) * weighed.pairs
        sums = rows.per_window(
            **dict(zip(COUNTS, counts, strict=True)),
            **{f"{name}_weight": total for name, total in zip(COUNTS, totals, strict=True)},
            c_index_se=divide(np.sqrt(windows.sum(rows.squares(influence, weights))), totals.pairs),
        )
        return sums.with_columns(pl.when(col("pairs_weight") < 0.999 * 2**63).then(col(COUNTS)))

    def _partners(self, weights: Array | None) -> Partners:
        """Without weights, the number of partners."""
        windows, observed, places = self.rows.windows, self.observed, self.places
        inverted = higher_before(windows, places, weights)
        if weights is None:
            weights = np.ones(windows.n_rows)
            higher = higher_by_score = Running(windows, weights)
        else:
            higher, higher_by_score = Running(windows, weights), Running(windows, weights[self.by_score])
        inverted_after = inverted + higher_by_score.before[places] - higher.before
        lower, lower_by_score = higher, higher_by_score
        if observed is not None:
            weights = weights * observed
            inverted = higher_before(windows, places, weights)
            lower, lower_by_score = Running(windows, weights), Running(windows, weights[self.by_score])

        def both_ways(lower_partners: Array, higher_partners: Array) -> Array:
            return np.asarray(lower_partners + (higher_partners if observed is None else higher_partners * observed))

        pairs = both_ways(lower.before_run(self.same_outcome), higher.total - higher.through_run(self.same_outcome))
        discordant = both_ways(inverted, inverted_after)
        tied = np.zeros(windows.n_rows)
        if len(self.same_score) < windows.n_rows:
            same_both = self.same_score.runs(self.same_outcome.numbers()[self.by_score])
            tied = both_ways(
                (lower_by_score.before_run(same_both) - lower_by_score.before_run(self.same_score))[places],
                (higher_by_score.through_run(self.same_score) - higher_by_score.through_run(same_both))[places],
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
