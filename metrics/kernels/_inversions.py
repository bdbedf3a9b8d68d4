"""The inversions of a permutation, row by row, in O(n log n).

This is a radix sort from the top bit. Rows stand in groups of `width` consecutive places, and each pass splits every
group into its low and its high half, both still in row order. A low row is inverted with the high rows it overtakes.
"""

import numpy as np

from scorewatch.metrics.stretches import Array, Block, Windows, inverse

WORD = 64
FITS_IN_CACHE = 2**15


def higher_before(windows: Windows, places: Array, weights: Array | None) -> Array:
    """For each row, the weight (or number) of its window's earlier rows that have a higher place.

    `places` permutes the rows of each window.
    """
    if weights is None:
        # Heavy ties leave long stretches of consecutive places, each of which acts as one row with a weight.
        stretches = windows.runs(places - np.arange(len(places)))
        if len(stretches) < len(places) / 4:
            merged = inverse(places[stretches.starts].argsort())
            return stretches.spread(higher_before(windows.among(stretches), merged, stretches.sizes))

    def of_block(block: Block) -> Array:
        n_windows, longest = block.filled.shape
        width = 1 << (longest - 1).bit_length()
        filled = (np.arange(width) < block.sizes[:, None]).ravel()
        moved = places[block.rows] + np.repeat(np.arange(n_windows) * width - block.starts, block.sizes)
        # Padding comes last and keeps its place, so it is in no inversion.
        padded = np.arange(len(filled), dtype=np.uint32)
        padded[filled] = moved
        padded_weights = None
        if weights is not None:
            padded_weights = np.zeros(len(filled))
            padded_weights[filled] = weights[block.rows]
        found = np.zeros(len(filled), np.uint32 if weights is None else float)
        by_place = np.zeros_like(found)
        _sort(padded, found, padded_weights, width, by_place)
        return np.asarray(by_place[moved], float)

    return windows.by_block(of_block)


def _sort(places: Array, found: Array, weights: Array | None, width: int, by_place: Array) -> None:
    """Add the inversions within groups to those already `found`, and store the sums in `by_place`."""
    if len(places) > max(width, FITS_IN_CACHE):
        step = max(width, FITS_IN_CACHE)
        for start in range(0, len(places), step):
            part = slice(start, start + step)
            _sort(places[part], found[part], None if weights is None else weights[part], width, by_place)
    elif width == 1 or (width > WORD and (places[1:] > places[:-1]).all()):
        by_place[places] = found
    elif weights is None and width <= WORD:
        # The last passes at once: a group's places so far are the bits of one word.
        bits = (places & (width - 1)).astype(np.uint64).reshape(-1, width)
        seen = np.bitwise_or.accumulate(1 << bits, axis=1)
        by_place[places] = found + (np.bitwise_count(seen >> bits).ravel() - 1)
    else:
        half = width // 2
        is_high = (places & half) != 0
        lows = np.flatnonzero(~is_high)
        order = np.concatenate([lows, np.flatnonzero(is_high)])
        overtaken: Array = (lows.astype(np.uint32) - np.arange(len(lows), dtype=np.uint32)).reshape(-1, half)
        overtaken -= np.arange(0, len(lows), half, dtype=np.uint32)[:, None]
        found = found.take(order)
        if weights is None:
            found[: len(lows)] += overtaken.ravel()
        else:
            weights = weights.take(order)
            running = np.zeros((len(overtaken), half + 1))
            weights[len(lows) :].reshape(-1, half).cumsum(axis=1, out=running[:, 1:])
            starts: Array = np.arange(0, running.size, half + 1)[:, None]
            found[: len(lows)] += running.take(overtaken + starts).ravel()
        _sort(places.take(order), found, weights, half, by_place)
