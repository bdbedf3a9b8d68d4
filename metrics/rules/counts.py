"""Find where counts stop or fall. Arrays have a row per window of the calendar and a column per series.

A count is NaN where it is unknown, which is not the same as zero.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scorewatch.metrics.rules.arrays import Flags, Floats, last_where, stretches

LIKE_WINDOWS = 4
FELL, RECOVERED = 0.6, 0.75  # shares of the expected count
POISSON_ERRORS, SPREADS = 5.0, 4.0
WIDEST_RATIO = 1.5  # as a logarithm
SPREAD_WINDOWS, REMEMBERED_GAPS = 56, 60
SPARSE = 10  # rows in a window that has any


class Shortfall(NamedTuple):
    series: int
    since: int
    opened: int
    closed: int
    expected: float


def like_windows(counts: Floats, period: int) -> Floats:
    """What to expect: the second lowest of the last four like windows, or the lowest of two or three.

    A low one follows a slow decline and is zero between batches. The second lowest ignores one outage.
    """
    lowest, second, known = np.full_like(counts, np.inf), np.full_like(counts, np.inf), np.zeros_like(counts)
    for lag in range(period, (LIKE_WINDOWS + 1) * period, period):
        earlier, is_known = counts[:-lag], ~np.isnan(counts[:-lag])
        earlier = np.where(is_known, earlier, np.inf)
        higher = np.maximum(lowest[lag:], earlier)
        second[lag:] = np.minimum(second[lag:], higher)
        lowest[lag:] = np.minimum(lowest[lag:], earlier)
        known[lag:] += is_known
    return np.where(known == LIKE_WINDOWS, second, np.where(known >= 2, lowest, np.nan))


def is_low(counts: Floats, expected: Floats, noise: Floats | float, size: float) -> Flags:
    """Far below what is expected, by more than chance and the series' own irregularity explain."""
    ratio = np.clip(np.log((counts + 1) / (expected + 1)), -WIDEST_RATIO, WIDEST_RATIO)
    telling = ~np.isnan(ratio) & (counts + expected > 0)
    spread = 1.25 * recent(np.where(telling, np.abs(ratio), 0)) / np.maximum(recent(telling.astype(float)), 1)
    beyond_chance = 2 * (np.sqrt(expected) - np.sqrt(counts)) > POISSON_ERRORS * noise
    return np.asarray((counts < FELL**size * expected) & beyond_chance & (ratio < -SPREADS * noise * spread))


def shortfalls(counts: Floats, expected: Floats, low: Flags, patience: Floats | float) -> list[Shortfall]:
    """Stretches that begin with a `low` count or an overlong silence, and end when counts are about as expected."""
    overdue = _overdue(counts, np.broadcast_to(patience, counts.shape[1]))
    found = []
    for series, opened, closed in stretches(low | overdue, (counts > 0) & ~(counts < RECOVERED * expected)):
        if low[opened, series]:
            # A stop is news even during a fall, unless the fall was only its first, partial window.
            stops = opened + np.flatnonzero(
                (counts[opened:closed, series] == 0) & (expected[opened:closed, series] > 0)
            )
            turns = [opened, int(stops[0]), closed] if len(stops) and stops[0] > opened + 1 else [opened, closed]
            found += [Shortfall(series, at, at, end, expected[at, series]) for at, end in pairwise(turns)]
        else:
            active = np.flatnonzero(counts[:opened, series] > 0)
            usual = np.median(counts[active[-LIKE_WINDOWS:], series])
            found.append(Shortfall(series, int(active[-1]) + 1, opened, closed, float(usual)))
    return found


def _overdue(counts: Floats, patience: Floats) -> Flags:
    """Silent for clearly longer than lately. This finds what like windows cannot, such as a missed monthly batch."""
    overdue = np.zeros(counts.shape, bool)
    silence = np.arange(len(counts))[:, None] - last_where(counts != 0)
    for series in np.flatnonzero(silence.max(axis=0) > 2):
        active = np.flatnonzero(counts[:, series] > 0)
        if len(active) < 3:
            continue
        gaps = np.pad(silence[active[1:] - 1, series] + 1, (REMEMBERED_GAPS, 0))
        # The very longest may have been an outage.
        longest = np.sort(np.lib.stride_tricks.sliding_window_view(gaps, REMEMBERED_GAPS), axis=1)[:, -2]
        seen = np.arange(1, len(active) + 1)
        # Rows that come one by one leave gaps of any length, but a batch keeps to its schedule.
        margin = np.where(counts[active, series].cumsum() / seen < SPARSE, 1.5 + 30 / seen, 0.25)
        allowed = np.where(seen >= 3, longest + np.maximum(margin * longest, 1.5) * patience[series], np.inf)
        latest = np.searchsorted(active, np.arange(len(counts)), side="right") - 1
        overdue[:, series] = (latest >= 0) & (silence[:, series] > allowed[latest])
    return overdue


def recent(values: Floats) -> Floats:
    """The sum over the windows just before each one."""
    total: Floats = values.cumsum(axis=0) - values
    total[SPREAD_WINDOWS:] = total[SPREAD_WINDOWS:] - total[:-SPREAD_WINDOWS]
    return total
