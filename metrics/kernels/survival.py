"""Harrell's C: how well scores order the times to an event, some of which are censored."""

import polars as pl
from polars import col

from scorewatch.metrics.frames import reasons
from scorewatch.metrics.kernels._pairs import COUNTS, RATIOS, Pairs, pair_notes, pair_ratios
from scorewatch.metrics.kernels._rows import Rows


def figures(rows: pl.DataFrame) -> pl.DataFrame:
    """Each window's figures from `score` (higher means an earlier event), `duration` and `event`.

    As in R's `survival::concordance`, events at the same time make no pair, a row censored at the time of an event
    outlived it, and `c_index_se` is the infinitesimal jackknife's.

    >>> rows = pl.DataFrame({"row": 0, "score": [3.0, 1.0, 2.0], "duration": [1, 1, 5], "event": [True, False, True]})
    >>> figures(rows).select("pairs", "c_index").row(0)
    (2, 1.0)
    """
    labelled = Rows(rows.cast({"duration": pl.Float64}))
    windows, events = labelled.windows, labelled["event"]
    sums = Pairs(labelled, -labelled["score"], labelled["duration"], events).sums()
    has_events = pl.lit(pl.Series(windows.sum(events) > 0))
    notes = {
        "no events": ~has_events,
        "no row is known to outlive an event": has_events & (col("pairs_weight") == 0),
        **pair_notes(),
    }
    return sums.with_columns(**pair_ratios()).select("row", *COUNTS, *RATIOS, note=reasons(notes))
