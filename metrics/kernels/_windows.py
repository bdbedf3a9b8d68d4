"""Sums, sorts and ranks within each window of a flat array.

Polars' grouped ranks and running sums are several times slower, and its float sums depend on how rows are chunked.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]


class Block(NamedTuple):
    """Windows of like size as the lines of a matrix, so that NumPy treats them all in one call."""

    rows: Array | slice
    starts: Array
    sizes: Array
    filled: Array

    def matrix(self, values: Array, padding: float) -> Array:
        values = values[self.rows]
        if len(values) == self.filled.size:
            return values.reshape(self.filled.shape)
        matrix = np.full(self.filled.shape, padding, values.dtype)
        matrix[self.filled] = values
        return matrix

    def flat(self, matrix: Array) -> Array:
        return matrix.ravel() if self.filled.all() else matrix[self.filled]


class Windows:
    """Consecutive stretches of an array, none of them empty."""

    def __init__(self, starts: Array, n_rows: int) -> None:
        self.starts, self.n_rows = starts, n_rows
        self.sizes = np.diff(starts, append=n_rows)

    @classmethod
    def of(cls, numbers: pl.Series) -> "Windows":
        """From each row's window number."""
        sizes = numbers.rle().struct.field("len").cast(pl.Int64).to_numpy()
        return cls(sizes.cumsum() - sizes, len(numbers))

    def spread(self, per_window: Array) -> Array:
        return np.repeat(per_window, self.sizes)

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def sum_in_any_order(self, values: Array) -> Array:
        """A sum whose rounding does not depend on the order of the rows."""
        return self.sum(self.by_block(lambda block: block.flat(np.sort(block.matrix(values, np.inf)))))

    def running_sum(self, values: Array) -> Array:
        return self.by_block(lambda block: block.flat(block.matrix(values, 0).cumsum(axis=1)))

    def sum_before(self, values: Array) -> Array:
        before = np.roll(self.running_sum(values), 1)
        before[self.starts] = 0
        return before

    def order(self, values: Array) -> Array:
        """The rows that sort each window's floats. Ties come in any order."""

        def of_block(block: Block) -> Array:
            order = block.matrix(values, np.inf).argsort()
            # Padding can tie with real infinities, so it is known by where it came from.
            return np.asarray((order + block.starts[:, None])[order < block.sizes[:, None]])

        return self.by_block(of_block)

    def ranks(self, values: Array) -> "Ranks":
        order = self.order(values)
        return self.ranks_of_sorted(values[order]).unsorted(order)

    def ranks_of_sorted(self, *keys: Array) -> "Ranks":
        is_new = np.zeros(self.n_rows, bool)
        is_new[self.starts] = True
        for key in keys:
            is_new[1:] |= key[1:] != key[:-1]
        ranks = is_new.astype(np.int64).cumsum() - 1
        return Ranks(ranks, Windows(ranks[self.starts], int(np.count_nonzero(is_new))))

    def by_block(self, compute: Callable[[Block], Array]) -> Array:
        """Put together a value per row from each block's."""
        found = [compute(block) for block in self._blocks]
        if len(found) == 1:
            return found[0]
        whole = np.empty(self.n_rows, found[0].dtype)
        for block, values in zip(self._blocks, found, strict=True):
            whole[block.rows] = values
        return whole

    @cached_property
    def _blocks(self) -> list[Block]:
        """One block for each power of two that sizes round up to, so padding never doubles the work."""
        _, powers = np.frexp(self.sizes - 1)
        blocks = []
        for power in np.unique(powers) if self.n_rows else [0]:
            chosen = powers == power
            sizes = self.sizes[chosen]
            rows = slice(None) if chosen.all() else np.flatnonzero(self.spread(chosen))
            blocks.append(Block(rows, self.starts[chosen], sizes, np.arange(sizes.max(initial=1)) < sizes[:, None]))
        return blocks


class Ranks(NamedTuple):
    """Dense ranks that count on from one window to the next, and the windows of the distinct values."""

    of_row: Array
    distinct: Windows

    def unsorted(self, order: Array) -> "Ranks":
        of_row = np.empty_like(self.of_row)
        of_row[order] = self.of_row
        return self._replace(of_row=of_row)

    def take(self, rows: Array) -> "Ranks":
        return self._replace(of_row=self.of_row[rows])

    def mass(self, weights: Array) -> Array:
        """The weight at each distinct value."""
        return np.bincount(self.of_row, weights, self.distinct.n_rows).astype(float, copy=False)

    def below(self, weights: Array) -> Array:
        """For each row, the weight of its window's rows that rank lower."""
        return np.asarray(self.distinct.sum_before(self.mass(weights))[self.of_row])

    def above(self, weights: Array) -> Array:
        distinct = self.distinct
        running = distinct.running_sum(self.mass(weights))
        return np.asarray((distinct.spread(running[distinct.starts + distinct.sizes - 1]) - running)[self.of_row])


def stable_order(ranks: Array) -> Array:
    # Sorting ranks with the row packed beside them is several times as fast as a stable argsort.
    packed = ranks << 32
    packed |= np.arange(len(ranks))
    packed.sort()
    packed &= 2**32 - 1
    return packed
