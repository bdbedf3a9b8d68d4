"""The confusion matrix over a range of thresholds, and the threshold with the best F1."""

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics import reference
from scorewatch.metrics.confusion import confusion_figures, flagged
from scorewatch.metrics.frames import size
from scorewatch.metrics.lists import Lists, search
from scorewatch.metrics.samples import CLASSES, oriented
from scorewatch.metrics.weights import counts, reweighted, total, with_ratios


def best_thresholds(samples: pl.DataFrame, higher_is_positive: bool) -> pl.Series:
    """For each window, a threshold with the highest F1 of all there are, or NULL where it has no positives.

    Flagging one more negative never raises F1, so only the cuts just beside a positive are tried.
    Of equally good cuts, the one that flags least wins.

    >>> scores = {"positive": [[0.4, 0.9]], "negative": [[0.1, 0.3, 0.6]], "unlabelled": [[0.2]]}
    >>> best_thresholds(pl.DataFrame(scores), higher_is_positive=True).item()
    0.3
    """
    ranked = oriented(samples if (weighted := reweighted(samples)) is None else weighted, higher_is_positive)
    # No threshold flags a score of minus infinity.
    reachable = pl.element().filter(pl.element() > float("-inf"))
    ranked = ranked.with_columns(lowest=col("positive").list.eval(reachable.unique(maintain_order=True).reverse()))
    tried = ranked.hstack(flagged(ranked, col("lowest"), with_ties=True))
    f1 = col("tp") * 2.0 / (col("tp") + col("fp") + total(ranked, "positive"))
    best = tried.select(*CLASSES, lowest=pl.concat_list(col("lowest").list.get(f1.list.arg_max(), null_on_oob=True)))
    wanted = Lists.of(best["lowest"].list.eval(pl.element().fill_null(0)))
    kept = zip(CLASSES, search(best[list(CLASSES)], wanted, "excluded"), strict=True)
    highest_kept = pl.max_horizontal(col(name).list.head(pl.lit(pl.Series(n))).list.last() for name, n in kept)
    lowest = col("lowest").list.first()
    whole_number_below = pl.when(lowest.is_finite()).then(
        pl.min_horizontal(lowest.ceil() - 1, lowest - lowest.abs() * 1e-15)
    )
    threshold = pl.coalesce(pl.when(highest_kept.is_finite()).then(highest_kept), whole_number_below, 0.0)
    sign = 1.0 if higher_is_positive else -1.0
    return best.select(best=pl.when(lowest.is_not_null()).then(threshold * sign + 0.0)).to_series()


def threshold_table(samples: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Rows of `confusion` at each window's own quantiles, the usual cuts and the one that has the `best_f1`."""
    # Every window is a series of its own, whatever its name.
    apart = samples.with_columns(model=pl.int_range(pl.len()).cast(pl.String))
    windows = reference.attach(apart, reference.distribution(apart, scoring), scoring)
    windows = windows.with_columns(best_thresholds(samples, scoring.higher_is_positive))
    windows = windows.with_columns(pl.concat_list("cuts", "best").list.drop_nulls().list.unique().list.sort())
    plain, weighted = _at_cuts(windows, scoring), reweighted(windows)
    return plain if weighted is None else with_ratios(plain, _at_cuts(weighted, scoring))


def _at_cuts(windows: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    found = flagged(oriented(windows, scoring.higher_is_positive), col("cuts") * scoring.sign)
    rows = windows.select("date", "best", threshold="cuts").hstack([*counts(windows), *found])
    rows = rows.filter(size("threshold") > 0).explode("threshold", *found.columns)
    return confusion_figures(rows.with_columns(cut_score="threshold", best_f1=col("threshold").eq_missing(col("best"))))
