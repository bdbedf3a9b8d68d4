"""The confusion matrix at each cut, and its ratios."""

from fractions import Fraction

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring, Top
from scorewatch.metrics.frames import aggregate, by_row, ratio, reasons
from scorewatch.metrics.lists import Lists, flat, search
from scorewatch.metrics.quantiles import merged, scores_at
from scorewatch.metrics.ranking import Z_95
from scorewatch.metrics.samples import CLASSES, State, flattened
from scorewatch.metrics.weights import before, counts, row_weight, total
from scorewatch.metrics.windows import WINDOW

_tp, _fp, _fn, _tn = col("tp"), col("fp"), col("fn"), col("tn")
PROPORTIONS = {
    "accuracy": (_tp + _tn, _tp + _fp + _fn + _tn),
    "precision": (_tp, _tp + _fp),
    "recall": (_tp, _tp + _fn),
    "specificity": (_tn, _tn + _fp),
    "npv": (_tn, _tn + _fn),
    "flagged_share": (col("n_flagged"), col("n_predictions")),
}


def flagged(samples: pl.DataFrame, cuts: pl.Expr, *, with_ties: bool = False) -> pl.DataFrame:
    """Lists of `tp`, `fp` and `n_flagged` for a list of cuts per window. Samples and cuts are oriented."""
    at = Lists.of(samples.select(cuts).to_series())
    windows, kept = at.windows, search(samples[list(CLASSES)], at, "excluded" if with_ties else "included")
    weighed = (before(samples, name, windows, positions) for name, positions in zip(CLASSES, kept, strict=True))
    fp, tp, unlabelled = (windows.spread(in_all) - below for below, in_all in weighed)
    found = {"tp": tp, "fp": fp, "n_flagged": tp + fp + unlabelled}
    return pl.DataFrame({name: Lists(counted, windows).series() for name, counted in found.items()})


def cut_scores(samples: pl.DataFrame, scoring: Scoring) -> list[pl.Series]:
    """Where each cut falls in each window of oriented samples."""
    return [
        _lowest_of_top(samples, cut.top)
        if isinstance(cut, Top)
        else pl.repeat(scoring.sign * cut, len(samples), eager=True)
        for cut in scoring.cuts
    ]


def confusion_counts(
    samples: pl.DataFrame, curves: pl.DataFrame, scoring: Scoring, cuts: list[pl.Series]
) -> pl.DataFrame:
    """One row per window and cut, from oriented samples and what is `flagged` at their `cuts`, thresholds among them.

    A logged decision has neither `threshold` nor `top`.
    """
    windows = samples[WINDOW].hstack(counts(samples))
    matrices = []
    for cut, at in zip(scoring.cuts, cuts, strict=True):
        threshold, top = (None, cut.top) if isinstance(cut, Top) else (cut, None)
        if top is None:
            places = np.flatnonzero(flat(samples["cuts"]) == threshold)
            found = pl.DataFrame({counted.name: flat(counted)[places] for counted in curves})
        else:
            found = flagged(samples.with_columns(at=at), pl.concat_list(col("at").fill_null(0)), with_ties=True)
            found = found.select(pl.all().list.first())
        matrices.append(
            windows.hstack(found).with_columns(
                threshold=pl.lit(threshold, pl.Float64), top=pl.lit(top, pl.Float64), cut_score=scoring.sign * at
            )
        )
    if "row_decision" in samples.columns:
        no_cut = dict.fromkeys(["threshold", "top", "cut_score"], pl.lit(None, pl.Float64))
        matrices.append(windows.hstack(_decided(samples)).with_columns(**no_cut))
    return pl.concat(matrices) if matrices else pl.DataFrame()


def _decided(samples: pl.DataFrame) -> pl.DataFrame:
    rows = flattened(samples, "decision").filter("decision")
    rows = rows.with_columns(weight=row_weight(rows)).sort("row", "weight")
    tp, fp = (col("weight").filter(state=state).sum() for state in (State.POSITIVE, State.NEGATIVE))
    return by_row(samples, aggregate(rows, ["row"], tp=tp, fp=fp, n_flagged=col("weight").sum())).fill_null(0)


def _lowest_of_top(samples: pl.DataFrame, share: float) -> pl.Series:
    # In floats 0.07 * 100 is a little over 7, which would round up to 8.
    numerator, denominator = Fraction(str(share)).limit_denominator(10**9).as_integer_ratio()
    wanted = ((total(samples, *CLASSES) * numerator + denominator - 1) // denominator).clip(1)
    tails = [f"{name}{kind}" for name in CLASSES for kind in ("", "_weight") if f"{name}{kind}" in samples.columns]
    highest = merged(samples.select(col(tails).list.tail(wanted)).with_row_index("row"), ["row"])
    highest = highest.with_columns(wanted=samples.select(wanted).to_series())
    return scores_at(highest, pl.concat_list(total(highest, "unlabelled") - col("wanted"))).list.first()


def confusion_figures(matrices: pl.DataFrame) -> pl.DataFrame:
    """Add `fn`, `tn` and the ratios to `tp`, `fp`, `n_flagged` and a window's counts."""
    matrices = matrices.with_columns(fn=col("n_positive") - _tp, tn=col("n_negative") - _fp)
    tp, fp, fn, tn = (count.cast(pl.Float64) for count in (_tp, _fp, _fn, _tn))
    proportions: dict[str, pl.Expr] = {}
    for name, (hits, trials) in PROPORTIONS.items():
        low, high = wilson(hits, trials)
        proportions |= {name: ratio(hits, trials), f"{name}_low": low, f"{name}_high": high}
    labelled = col("n_labelled") > 0
    return matrices.with_columns(**proportions).with_columns(
        f1=ratio(2 * _tp, 2 * _tp + _fp + _fn),
        mcc=ratio(_tp * _tn - _fp * _fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)).sqrt()),
        balanced_accuracy=(col("recall") + col("specificity")) / 2,
        lift=ratio(col("precision") * col("n_labelled"), col("n_positive")),
        cut_note=reasons(
            {
                "no labelled row is flagged": labelled & (_tp + _fp == 0),
                "every labelled row is flagged": labelled & (_tn + _fn == 0),
            }
        ),
    )


def wilson(hits: pl.Expr, trials: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Wilson's (1927) 95% interval for a proportion."""
    centre = (hits + Z_95**2 / 2) / (trials + Z_95**2)
    reach = Z_95 * (ratio(hits * (trials - hits).clip(0), trials) + Z_95**2 / 4).sqrt() / (trials + Z_95**2)
    # Rounding must not leave a share of 0 or 1 outside its own interval.
    share = ratio(hits, trials)
    return (centre - reach).clip(0, share), (centre + reach).clip(share, 1)
