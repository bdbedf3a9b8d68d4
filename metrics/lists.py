"""Polars' list columns as flat arrays and back, without copying, and searches in sorted ones.

Polars' own list expressions copy at every step, and pay again for each list.
"""

from types import SimpleNamespace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import per_window
from scorewatch.metrics.stretches import Array, Windows

LONG_LISTS = 10**6  # bytes a window, beyond which a loop costs less than the copy that a grouped search makes


class Lists(NamedTuple):
    values: Array
    windows: Windows

    @classmethod
    def of(cls, lists: pl.Series) -> "Lists":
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


def search(scores: pl.DataFrame, values: pl.Series, ties: Literal["excluded", "included"]) -> list[Array]:
    """For each column of sorted lists: how many of a window's scores lie below each of its `values`, flat."""
    side: Literal["left", "right"] = "left" if ties == "excluded" else "right"
    if len(scores) and scores.estimated_size() > LONG_LISTS * len(scores):
        return [
            np.concatenate([own.search_sorted(at, side) for own, at in zip(lists, values, strict=True)], dtype=np.int64)
            for lists in scores
        ]
    at = col("values").explode()
    below = {f"below_{name}": col(name).explode().search_sorted(at, side) for name in scores.columns}
    return [flat(found).astype(np.int64) for found in per_window(scores.hstack([values.alias("values")]), **below)]
