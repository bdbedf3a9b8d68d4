"""Sums, sorts and ranks within each window of a flat array.

Polars' grouped ranks and running sums are several times slower, and its float sums depend on how rows are chunked.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
PIECE_ROWS = 2**15
LONG_WINDOW = 400  # rows, beyond which a call for each window costs little
LARGE_BATCH = 3_000_000  # rows. Such a batch is measured alone, so it has a second core to itself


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
    """Consecutive stretches of an array. Only those that are sorted or summed cumulatively must not be empty."""

    def __init__(self, starts: Array, n_rows: int) -> None:
        self.starts, self.n_rows = starts, n_rows

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def ends(self) -> Array:
        return np.append(self.starts, self.n_rows)[1:]

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.ends - self.starts)

    @classmethod
    def of(cls, numbers: pl.Series) -> Windows:
        """From each row's window number."""
        return cls.of_sizes(numbers.rle().struct.field("len").to_numpy())

    @classmethod
    def of_sizes(cls, sizes: Array) -> Windows:
        return cls(sizes.cumsum(dtype=np.int64) - sizes, int(sizes.sum()))

    @cached_property
    def is_filled(self) -> Array:
        return np.asarray(self.sizes > 0)

    def spread(self, per_window: Array) -> Array:
        if len(self) == 1:
            return np.broadcast_to(per_window, self.n_rows)
        return per_window if len(self) == self.n_rows and self.is_filled.all() else np.repeat(per_window, self.sizes)

    def numbers(self) -> Array:
        return self.spread(np.arange(len(self)))

    def sum(self, values: Array) -> Array:
        return self._reduce(np.add, values)

    def max(self, values: Array) -> Array:
        return self._reduce(np.maximum, values)

    def _reduce(self, combine: np.ufunc, values: Array) -> Array:
        """An empty window gives 0."""
        found = combine.reduceat(values, self.starts[self.is_filled])
        every = np.zeros(len(self), found.dtype)
        every[self.is_filled] = found
        return every

    def sum_of(self, terms: Callable[..., Array], *columns: Array) -> Array:
        """`sum(terms(*columns))`, a slice of the rows at a time, so that the work stays in the processor's cache."""
        return self._reduce_in_pieces(np.add, terms, columns)

    def max_of(self, terms: Callable[..., Array], *columns: Array) -> Array:
        return self._reduce_in_pieces(np.maximum, terms, columns)

    def _reduce_in_pieces(self, combine: np.ufunc, terms: Callable[..., Array], columns: Sequence[Array]) -> Array:
        pieces, starts, slices = self._pieces
        found = [
            combine.reduceat(terms(*(each[rows] for each in columns)), starts[own] - rows.start) for own, rows in slices
        ]
        return pieces._reduce(combine, np.concatenate(found) if found else terms(*columns))

    @cached_property
    def _pieces(self) -> tuple[Windows, Array, list[tuple[slice, slice]]]:
        """The windows over their pieces, where each piece starts, and the pieces and rows of each slice.

        Pieces count from their window's start, so rounding does not depend on the windows beside it.
        """
        pieces = Windows.of_sizes(-(-self.sizes // PIECE_ROWS))
        starts = pieces.spread(self.starts - pieces.starts * PIECE_ROWS) + np.arange(pieces.n_rows) * PIECE_ROWS
        firsts = np.flatnonzero(np.diff(starts // PIECE_ROWS, prepend=-1))
        own, rows = (
            starmap(slice, pairwise(each)) for each in ([*firsts, len(starts)], [*starts[firsts], self.n_rows])
        )
        return pieces, starts, list(zip(own, rows, strict=True))

    def sum_in_any_order(self, values: Array) -> Array:
        """A sum whose rounding does not depend on the order of the rows."""
        return self.sum(self.ascending(values.copy()))

    def ascending(self, values: Array) -> Array:
        """Each window's floats in order. `values` may be overwritten."""
        # NumPy sorts with vector instructions, five times as fast as Polars.
        if self.n_rows < LONG_WINDOW * len(self):
            filled = Windows(self.starts[self.is_filled], self.n_rows)
            return filled.by_block(lambda block: block.flat(np.sort(block.matrix(values, np.inf))))
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            _sort(values[start:end])
        return values

    def running_sum(self, values: Array) -> Array:
        return self.by_block(lambda block: block.flat(block.matrix(values, 0).cumsum(axis=1)))

    def sum_before(self, values: Array) -> Array:
        return self.previous(self.running_sum(values))

    def previous(self, values: Array) -> Array:
        """Each row's predecessor, and 0 for a window's first."""
        shifted = np.roll(values, 1)
        shifted[self.starts[self.is_filled]] = 0
        return shifted

    def order(self, values: Array) -> Array:
        """The rows that sort each window's floats. Ties come in any order."""

        def of_block(block: Block) -> Array:
            order = block.matrix(values, np.inf).argsort()
            # Padding can tie with real infinities, so it is known by where it came from.
            is_real = order < block.sizes[:, None]
            order += block.starts[:, None]
            return np.asarray(order.ravel() if is_real.all() else order[is_real])

        return self.by_block(of_block)

    def runs(self, *keys: Array) -> Windows:
        """The stretches within windows over which all the keys stay the same."""
        is_new = np.zeros(self.n_rows, bool)
        is_new[self.starts[self.is_filled]] = True
        for key in keys:
            is_new[1:] |= key[1:] != key[:-1]
        return Windows(np.flatnonzero(is_new), self.n_rows)

    def among(self, runs: Windows) -> Windows:
        """These windows, over an array that has one value per run."""
        return Windows(np.searchsorted(runs.starts, self.starts), len(runs))

    def ranks(self, values: Array) -> Ranks:
        order = self.order(values)
        runs = self.runs(values[order])
        of_row = np.empty_like(order)
        of_row[order] = runs.numbers()
        return Ranks(of_row, self.among(runs))

    def sort(self, values: Array) -> tuple[Array, Windows]:
        """The rows that sort each window's floats with ties in row order, and the runs of ties."""
        order = self.order(values)
        runs = self.runs(values[order])
        return runs.break_ties(order), runs

    def break_ties(self, order: Array) -> Array:
        """`order` with the rows of each of these stretches ascending."""
        if len(self) == self.n_rows:
            return order
        # Sorting plain integers is several times as fast as a stable argsort.
        packed = self.numbers() << 32 | order
        packed.sort()
        return np.asarray(packed & (2**32 - 1))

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
        for power in np.flatnonzero(np.bincount(powers)) if self.n_rows else [0]:
            chosen = powers == power
            sizes = self.sizes[chosen]
            rows = slice(None) if chosen.all() else np.flatnonzero(self.spread(chosen))
            blocks.append(Block(rows, self.starts[chosen], sizes, np.arange(sizes.max(initial=1)) < sizes[:, None]))
        return blocks


class Ranks(NamedTuple):
    """Dense ranks that count on from one window to the next, and the windows of the distinct values."""

    of_row: Array
    distinct: Windows

    def mass(self, weights: Array) -> Array:
        """The weight at each distinct value."""
        return np.bincount(self.of_row, weights, self.distinct.n_rows).astype(float, copy=False)


def _sort(values: Array) -> None:
    if len(values) <= LARGE_BATCH:
        values.sort()
        return
    values.partition(half := len(values) // 2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(np.ndarray.sort, [values[:half], values[half:]]))


def inverse(order: Array) -> Array:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def divide(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(top), otherwise, float), where=bottom != 0))
