"""Arrays with a row per step in time and a column per series."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def last_where(flags: Flags) -> Indices:
    """For each step along the first axis, the latest step so far at which the flag is set, or -1."""
    steps = np.arange(len(flags)).reshape(-1, *[1] * (flags.ndim - 1))
    return np.maximum.accumulate(np.where(flags, steps, -1), axis=0)


def stretches(opens: Flags, closes: Flags) -> list[tuple[int, int, int]]:
    """The series, first step and closing step of each incident, from flags of shape (steps, series).

    A step with neither flag changes nothing. An incident that is still open closes one step past the end.
    """
    active = np.flatnonzero(opens.any(axis=0))
    is_open = last_where(opens[:, active]) > last_where(closes[:, active] & ~opens[:, active])
    series, steps = np.nonzero(np.diff(is_open.T, prepend=False, append=False))
    return list(zip(active[series[::2]].tolist(), steps[::2].tolist(), steps[1::2].tolist(), strict=True))
