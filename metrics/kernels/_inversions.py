"""The inversions of a permutation, row by row, in O(n log n)."""

import numpy as np

from scorewatch.metrics.kernels._windows import Array, Block, Windows


def higher_before(windows: Windows, places: Array, weights: Array | None) -> Array:
    """For each row, the weight (or number) of its window's earlier rows that have a higher place.

    `places` permutes the rows of each window.
    """

    def of_block(block: Block) -> Array:
        n_windows, longest = block.filled.shape
        width = 1 << (longest - 1).bit_length()
        filled = np.arange(width) < block.sizes[:, None]
        # Padding comes last and keeps its place, so it is in no inversion.
        padded = np.arange(filled.size, dtype=np.uint32)
        moved = places[block.rows] + np.repeat(np.arange(n_windows) * width - block.starts, block.sizes)
        padded[filled.ravel()] = moved
        if weights is None:
            return np.asarray(_count(padded, width)[moved])
        padded_weights = np.zeros(filled.size)
        padded_weights[filled.ravel()] = weights[block.rows]
        return np.asarray(_weigh(padded, padded_weights, width)[moved])

    return windows.by_block(of_block)


def _split(places: Array, half: int) -> tuple[Array, Array]:
    """One pass of a radix sort from the top bit: the new order, and how many high rows each low row overtakes.

    Rows stand in groups of `2 * half` places. Each group splits into its low and its high half, both still in row
    order. All the low halves come first.
    """
    is_high = (places & half) != 0
    lows, highs = np.flatnonzero(~is_high), np.flatnonzero(is_high)
    order = np.concatenate([lows, highs])
    return order, (lows.reshape(-1, half) & (2 * half - 1)) - np.arange(half)


def _count(places: Array, width: int) -> Array:
    """The answer by place, without weights."""
    found = np.zeros(len(places), np.int32)
    while width > 64:
        width //= 2
        order, overtaken = _split(places, width)
        places, found = places.take(order), found.take(order)
        found[: overtaken.size] += overtaken.ravel()
    # The last six passes at once: a group's places so far are the bits of one word.
    bits = (places & (width - 1)).astype(np.uint64).reshape(-1, width)
    seen = np.bitwise_or.accumulate(1 << bits, axis=1)
    by_place = np.empty(len(places))
    by_place[places] = found + np.bitwise_count(seen >> bits).ravel() - 1
    return by_place


def _weigh(places: Array, weights: Array, width: int) -> Array:
    """The answer by place, with weights."""
    found = np.zeros(len(places))
    while width > 1:
        width //= 2
        order, overtaken = _split(places, width)
        places, found, weights = places.take(order), found.take(order), weights.take(order)
        running = np.zeros((len(overtaken), width + 1))
        weights[overtaken.size :].reshape(-1, width).cumsum(axis=1, out=running[:, 1:])
        found[: overtaken.size] += np.take_along_axis(running, overtaken, axis=1).ravel()
    by_place = np.empty(len(places))
    by_place[places] = found
    return by_place
