"""The confusion matrix at each cut, and its ratios."""

from fractions import Fraction

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring, Top
from scorewatch.metrics.ranking import Z_95
from scorewatch.metrics.samples import CLASSES, below, counts, per_window, ratio, reasons, size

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
    searches = {f"{name}_kept": below(name, "at", "excluded" if with_ties else "included") for name in CLASSES}
    kept = per_window(samples.select(*CLASSES).with_columns(samples.with_columns(at=cuts)["at"]), **searches)
    above = {name: size(name) - col(f"{name}_kept") for name in CLASSES}
    return samples.hstack(kept).select(
        tp=above["positive"],
        fp=above["negative"],
        n_flagged=above["positive"] + above["negative"] + above["unlabelled"],
    )


def confusion_counts(samples: pl.DataFrame, scoring: Scoring, keys: list[str]) -> pl.DataFrame:
    """One row per window and cut, from oriented samples."""
    sign = 1.0 if scoring.higher_is_positive else -1.0
    windows = samples.select(*keys, **counts())
    matrices = []
    for cut in scoring.cuts:
        threshold, top = (None, cut.top) if isinstance(cut, Top) else (cut, None)
        at = (
            _lowest_of_top(samples, cut.top)
            if isinstance(cut, Top)
            else pl.repeat(sign * cut, len(samples), eager=True)
        )
        found = flagged(samples.with_columns(at=at), pl.concat_list("at"), with_ties=top is not None)
        matrices.append(
            windows.hstack(found.select(pl.all().list.first().fill_null(0))).with_columns(
                threshold=pl.lit(threshold, pl.Float64), top=pl.lit(top, pl.Float64), cut_score=sign * at
            )
        )
    return pl.concat(matrices) if matrices else pl.DataFrame()


def _lowest_of_top(samples: pl.DataFrame, share: float) -> pl.Series:
    # In floats 0.1 * 30 is a little over 3, which would round up to 4.
    numerator, denominator = Fraction(str(share)).limit_denominator(10**9).as_integer_ratio()
    wanted = ((counts()["n_predictions"] * numerator + denominator - 1) // denominator).clip(1)
    highest = pl.concat_list(col(name).list.tail(wanted) for name in CLASSES)
    candidates = samples.select(highest=highest, wanted=wanted)
    ranked = per_window(candidates, highest=col("highest").explode().sort(), wanted=col("wanted").first())
    return ranked.select(col("highest").list.get(-col("wanted"), null_on_oob=True)).to_series()


def confusion_figures(matrices: pl.DataFrame) -> pl.DataFrame:
    """Add `fn`, `tn` and the ratios to `tp`, `fp`, `n_flagged` and a window's counts."""
    matrices = matrices.with_columns(fn=col("n_positive") - _tp, tn=col("n_negative") - _fp)
    tp, fp, fn, tn = (count.cast(pl.Float64) for count in (_tp, _fp, _fn, _tn))
    proportions: dict[str, pl.Expr] = {}
    for name, (hits, total) in PROPORTIONS.items():
        low, high = wilson(hits, total)
        proportions |= {name: ratio(hits, total), f"{name}_low": low, f"{name}_high": high}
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


def wilson(hits: pl.Expr, total: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Wilson's (1927) 95% interval for a proportion."""
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    reach = Z_95 * (ratio(hits * (total - hits), total) + Z_95**2 / 4).sqrt() / (total + Z_95**2)
    # Rounding must not leave a share of 0 or 1 outside its own interval.
    share = ratio(hits, total)
    return (centre - reach).clip(0, share), (centre + reach).clip(share, 1)
