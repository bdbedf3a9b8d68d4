"""Polars' list columns as flat arrays and back, without copying, and searches in sorted ones.

Polars' own list expressions copy at every step, and pay again for each list.
"""

from types import SimpleNamespace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from scorewatch.metrics.stretches import Array, Windows

MANY_VALUES = 1_000  # to search for in each window, beyond which a call for each costs little
VALUES_AT_ONCE = 2**15  # few enough for the processor's cache, and enough that threads seldom trade the interpreter


class Lists(NamedTuple):
    values: Array
    windows: Windows

    @classmethod
    def of(cls, lists: pl.Series) -> Lists:
        """From lists of numbers, with no NULL in or among them."""
        arrow = lists.to_arrow()
        offsets = np.from_dlpack(arrow.offsets)
        values = np.from_dlpack(arrow.values[offsets[0] : offsets[-1]])
        return cls(values, Windows(offsets[:-1] - offsets[0], len(values)))

    def series(self) -> pl.Series:
        import pyarrow as pa

        # pa.array would import pandas, and Polars would import pyarrow.compute if it saw whose array this is.
        def shared(array: Array) -> pa.Array:
            buffer = pa.py_buffer(np.ascontiguousarray(array))
            return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, buffer])

        offsets = np.append(self.windows.starts, self.windows.n_rows).astype(np.int64, copy=False)
        lists = pa.LargeListArray.from_arrays(shared(offsets), shared(self.values))
        return pl.Series(SimpleNamespace(__arrow_c_array__=lists.__arrow_c_array__))


def flat(lists: pl.Series) -> Array:
    return Lists.of(lists).values


def sizes(lists: pl.Series) -> Array:
    return Lists.of(lists).windows.sizes


def search(scores: pl.DataFrame, wanted: Lists, ties: Literal["excluded", "included"]) -> list[Array]:
    """For each column of sorted lists: how many of a window's scores lie below each of its `wanted` values, flat."""
    if len(wanted.values) <= MANY_VALUES * len(scores):
        return [_bisect(Lists.of(lists), wanted, np.less if ties == "excluded" else np.less_equal) for lists in scores]
    side: Literal["left", "right"] = "left" if ties == "excluded" else "right"
    values = wanted.series()
    return [
        np.concatenate([own.search_sorted(at, side) for own, at in zip(lists, values, strict=True)], dtype=np.int64)
        for lists in scores
    ]


def _bisect(scores: Lists, wanted: Lists, is_below: np.ufunc) -> Array:
    """Binary searches in every window at once: each step takes all of them half as far as the last."""
    before, lengths = (wanted.windows.spread(each) for each in (scores.windows.starts - 1, scores.windows.sizes))
    found = before.copy()  # the last score that is known to be below
    for start in range(0, len(found), VALUES_AT_ONCE):
        some = slice(start, start + VALUES_AT_ONCE)
        at, last = found[some], before[some] + lengths[some]
        for power in reversed(range(int(lengths[some].max()).bit_length())):
            step = at + 2**power
            np.minimum(step, last, out=step)
            passes = is_below(scores.values.take(step), wanted.values[some])
            step -= at
            step *= passes
            at += step
    found -= before
    return found
