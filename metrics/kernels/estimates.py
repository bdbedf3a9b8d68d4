"""Performance estimated from scores alone, before labels arrive.

The reference says what share of the rows between two cuts turns out positive. A later window's rows are expected to
do the same, so an estimate follows a shift in the scores but cannot see a change in how outcomes follow from them.

Matrices here have a line per window. Bins run from the least to the most positive, and short lines end in empty bins.
"""

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import aggregate
from scorewatch.metrics.lists import Lists
from scorewatch.metrics.stretches import Array, divide


def figures(curves: pl.DataFrame, reference: pl.DataFrame, higher_is_positive: bool = True) -> pl.DataFrame:
    """For each of `curves`: `estimated_auc`, `estimated_positive_rate`, and `estimated_tp` and `_fp` at its `cuts`.

    They are NULL unless windows of `reference` with the same model and cuts have both classes between them.
    """
    width = max(frame.select(col("cuts").list.len().max()).item() or 0 for frame in (curves, reference)) + 1
    series = [col("model"), col("cuts").hash()]

    def above(frame: pl.DataFrame, total: pl.Expr, counts: str) -> Array:
        """The rows in each bin or a higher one."""
        values, windows = Lists.of(frame[counts] if higher_is_positive else frame[counts].list.reverse())
        matrix = np.zeros((len(frame), width))
        matrix[:, 0] = frame.select(total).to_series().to_numpy()
        matrix[:, 1:][np.arange(width - 1) < windows.sizes[:, None]] = values
        return matrix

    pooled = aggregate(reference.select(series).with_row_index("at"), ["model", "cuts"], at=col("at"))
    sizes, members = pooled["at"].list.len().cast(pl.Int64).to_numpy(), pooled["at"].explode(empty_as_null=False)
    positives, negatives = (
        np.add.reduceat(above(reference[members], total, counts), sizes.cumsum() - sizes)
        for total, counts in ((col("n_positive"), "tp"), (col("n_labelled") - col("n_positive"), "fp"))
    )
    rates = np.vstack([_calibrate(positives, positives + negatives), np.full(width, np.nan)])
    found = curves.select(series).join(pooled.with_row_index(), on=["model", "cuts"], how="left", maintain_order="left")

    flagged = above(curves, col("n_predictions"), "n_flagged")
    tp, auc = _expect(flagged, rates, found["index"].fill_null(len(pooled)).to_numpy())
    ratios = {"estimated_auc": auc, "estimated_positive_rate": divide(tp[:, 0], flagged[:, 0])}

    cuts = Lists.of(curves["cuts"]).windows

    def at_cuts(counts: Array) -> pl.Expr:
        lists = pl.lit(Lists(counts[:, 1:][np.arange(width - 1) < cuts.sizes[:, None]], cuts).series())
        is_calibrated = pl.lit(pl.Series(~np.isnan(tp[:, 0])))
        return pl.when(is_calibrated).then(lists if higher_is_positive else lists.list.reverse())

    fp = np.subtract(flagged, tp, out=flagged)
    return pl.DataFrame(ratios, nan_to_null=True).with_columns(estimated_tp=at_cuts(tp), estimated_fp=at_cuts(fp))


def _expect(above: Array, rates: Array, line_of_rates: Array) -> tuple[Array, Array]:
    """The expected positives in each bin or a higher one, and the AUC. Pairs within a bin count as tied."""
    tp = np.empty_like(above)
    seen, positives, won = np.zeros((3, len(above)))
    for at in reversed(range(above.shape[1])):
        in_bin = above[:, at] - seen
        gained = rates[:, at].take(line_of_rates) * in_bin
        won += (in_bin - gained) * (positives + gained / 2)
        seen += in_bin
        positives += gained
        tp[:, at] = positives
    return tp, divide(won, positives * (seen - positives)).clip(0, 1)


def _calibrate(positives_above: Array, above: Array) -> Array:
    """Each bin's chance of a positive: NaN without both classes, and otherwise rising and strictly inside (0, 1).

    An isotonic fit flatters the AUC, most of all with few positives. It is drawn towards the overall rate until it
    gives back the reference's own AUC, and by at least one row's worth of the rarer class.
    """
    positives, rows = (-np.diff(each, append=0) for each in (positives_above, above))
    n1, n0 = positives_above[:, 0], above[:, 0] - positives_above[:, 0]
    raw, fitted = divide(positives, rows, otherwise=0), _isotonic(positives, rows)
    observed, flattered = (_expect(above, rates, np.arange(len(rows)))[1] - 0.5 for rates in (raw, fitted))
    rarer = np.minimum(n1, n0)
    kept = divide(observed, flattered).clip(0, rarer / (rarer + 1))
    overall = np.where(rarer > 0, divide(n1, n1 + n0), np.nan)[:, None]
    return np.asarray(overall + np.nan_to_num(kept)[:, None] * (fitted - overall))


def _isotonic(positives: Array, rows: Array) -> Array:
    """The rising rates nearest to the observed ones. An empty bin lies midway between its neighbours."""
    fitted = np.full(rows.shape, np.nan)
    # A bin's rate is the highest over starts, of the lowest over ends, of the rates of the spans that hold it.
    for start in range(rows.shape[1]):
        spans = divide(positives[:, start:].cumsum(axis=1), rows[:, start:].cumsum(axis=1))
        fitted[:, start:] = np.fmax(fitted[:, start:], np.fmin.accumulate(spans[:, ::-1], axis=1)[:, ::-1])
    fitted[rows == 0] = np.nan
    lower, higher = np.fmax.accumulate(fitted, axis=1), np.fmin.accumulate(fitted[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((np.fmin(lower, higher) + np.fmax(lower, higher)) / 2)
