"""Performance estimated from scores alone, before labels arrive.

The reference says what share of the rows between two cuts turns out positive. A later window's rows are expected to
do the same, so an estimate follows a shift in the scores but cannot see a change in how outcomes follow from them.

Matrices here have a line per window. Bins run from the least to the most positive, and short lines end in empty bins.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import aggregate
from scorewatch.metrics.lists import Lists
from scorewatch.metrics.stretches import Array, divide

WINDOWS_AT_ONCE = 4_000  # few enough that their matrices stay in the processor's cache


def figures(curves: pl.DataFrame, reference: pl.DataFrame, higher_is_positive: bool = True) -> pl.DataFrame:
    """For each of `curves`: `estimated_auc`, `estimated_positive_rate`, and `estimated_tp` and `_fp` at its `cuts`.

    They are NULL unless windows of `reference` with the same model and cuts have both classes between them.
    """
    width = max(frame.select(col("cuts").list.len().max()).item() or 0 for frame in (curves, reference)) + 1

    def above(total: pl.Series, counts: pl.Series) -> Array:
        """The rows in each bin or a higher one."""
        values, windows = Lists.of(counts if higher_is_positive else counts.list.reverse())
        matrix = np.zeros((len(counts), width))
        matrix[:, 0] = total.to_numpy()
        matrix[:, 1:][np.arange(width - 1) < windows.sizes[:, None]] = values
        return matrix

    pooled = aggregate(_series(reference).with_row_index("at"), ["model", "cuts"], at=col("at"))
    at, pools = Lists.of(pooled["at"])
    members = reference[at]
    positives, labelled = members["n_positive"], members["n_labelled"]
    tp, fp = (
        np.add.reduceat(above(total, members[counts]), pools.starts)
        for total, counts in ((positives, "tp"), (labelled - positives, "fp"))
    )
    rates = np.vstack([_calibrate(tp, tp + fp), np.full(width, np.nan)])
    found = _series(curves).join(pooled.with_row_index(), on=["model", "cuts"], how="left", maintain_order="left")
    lines = curves[["n_predictions", "n_flagged"]].hstack([found["index"].fill_null(len(pooled))])

    def estimated(some: pl.DataFrame) -> pl.DataFrame:
        flagged, cuts = above(some["n_predictions"], some["n_flagged"]), Lists.of(some["n_flagged"]).windows
        tp, auc = _expect(flagged, rates[some["index"].to_numpy()])
        columns = {"estimated_auc": auc, "estimated_positive_rate": divide(tp[:, 0], flagged[:, 0])}
        is_cut, is_calibrated = np.arange(width - 1) < cuts.sizes[:, None], ~np.isnan(tp[:, 0])

        def at_cuts(counts: Array) -> pl.Series:
            lists = Lists(counts[:, 1:][is_cut], cuts).series()
            lists = lists if higher_is_positive else lists.list.reverse()
            return lists if is_calibrated.all() else lists.zip_with(pl.Series(is_calibrated), lists.clear(len(lists)))

        return pl.DataFrame(
            {**columns, "estimated_tp": at_cuts(tp), "estimated_fp": at_cuts(flagged - tp)}, nan_to_null=True
        )

    return pl.concat(map(estimated, _slabs(lines)))


def _slabs(windows: pl.DataFrame) -> Iterable[pl.DataFrame]:
    return windows.iter_slices(WINDOWS_AT_ONCE) if len(windows) else [windows]


def _series(curves: pl.DataFrame) -> pl.DataFrame:
    """Each window's `model` and a hash of its `cuts`. Polars is slow to hash whole lists."""
    lists = (Lists.of(some["cuts"]) for some in _slabs(curves[["cuts"]]))
    hashes = [windows.sum(pl.Series(values).hash().to_numpy()) for values, windows in lists]
    return curves[["model"]].hstack([pl.Series("cuts", np.concatenate(hashes))])


def _expect(above: Array, rates: Array) -> tuple[Array, Array]:
    """The expected positives in each bin or a higher one, and the AUC. Pairs within a bin count as tied."""
    tp = np.empty_like(above)
    seen, positives, won = np.zeros((3, len(above)))
    for at in reversed(range(above.shape[1])):
        in_bin = above[:, at] - seen
        gained = rates[:, at] * in_bin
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
    observed, flattered = (_expect(above, rates)[1] - 0.5 for rates in (raw, fitted))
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
        lowest: Array = np.fmin.accumulate(spans[:, ::-1], axis=1)[:, ::-1]
        fitted[:, start:] = np.fmax(fitted[:, start:], lowest)
    fitted[rows == 0] = np.nan
    lower, higher = np.fmax.accumulate(fitted, axis=1), np.fmin.accumulate(fitted[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((np.fmin(lower, higher) + np.fmax(lower, higher)) / 2)
