"""Which outcomes may belong to which prediction days.

Outcomes carry no prediction date, so a day's outcomes can be in any file. The index keeps, for each
distinct id, 48 bits of its hash above a 16-bit tag: a day for predictions, a part and date for outcomes.
Equal hashes link two tags. A link only says where to look; joins use the real ids, so a false link costs
time and never changes a figure.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from scorewatch.warehouse.parallel import spread
from scorewatch.warehouse.transaction import writing

Entries = NDArray[np.uint64]
Shard = Path | Entries
TAGS = 2**16
SHARD_ENTRIES = 2_000_000
SLICE_ENTRIES = 500_000  # small enough that a slice stays in the processor's cache
BLOCK_ENTRIES = 30_000  # and a block in its fastest one
MOST_PAIRS_PER_ID = 64
BITMAP_BITS = 24


def entry(ids: Sequence[str], tags: Sequence[str]) -> str:
    """SQL for a row's entry. `tags` are UBIGINTs that fill different bits of its tag."""
    return " | ".join([f"(hash({', '.join(ids)}) & {2**64 - TAGS}::UBIGINT)", *tags])


def write_shards(
    arrays: Iterable[Entries], expected: int, new_file: Callable[[], Path], dropped_bits: int = 0, first_tag: int = 0
) -> tuple[list[Path], bool]:
    """Save entries as files of sorted, distinct values, and say whether they were distinct for certain.

    A tag is stored without its lowest `dropped_bits`, and counts from `first_tag`.
    """

    def stored(entries: Entries) -> memoryview:
        tags = entries & (TAGS - 1)
        return np.asarray(entries - tags + (tags >> dropped_bits) + first_tag, "<u8").data

    shards: list[Path] = []
    distinct = True
    for entries in _gathered(arrays, min(expected, 2 * SHARD_ENTRIES)):
        distinct = not shards
        entries.sort()
        shards.append(new_file())
        with writing(shards[-1].parent), shards[-1].open("wb") as file:
            file.write(stored(entries[:1]))
            for start in range(1, len(entries), BLOCK_ENTRIES):
                block = entries[start - 1 : start + BLOCK_ENTRIES]
                changes = block[1:] ^ block[:-1]
                distinct &= bool(changes.min() > 0)
                file.write(stored(block[1:].compress(changes >= 1 << dropped_bits)))
    return shards, distinct


def repeated(hashes: pl.Series) -> pl.Series:
    """The values that occur more than once."""
    ascending = np.concatenate([piece.to_numpy() for piece in hashes.get_chunks()])
    ascending.sort()
    return pl.Series(ascending[~_starts_run(ascending)]).unique()


def link(predictions: Sequence[Path], outcomes: Sequence[Path]) -> pl.DataFrame:
    """The distinct pairs of a prediction tag (`day`) and a `unit`: an outcome tag plus TAGS per earlier shard.

    Hashes are taken a range at a time. Their leading bits are then all the same, which makes room for
    a wider tag, so that one sort of bare integers puts both sides' equal hashes next to each other.
    """
    if not predictions or not outcomes:
        return pl.DataFrame(schema={"day": pl.UInt32, "unit": pl.UInt32})
    sides = _likely_to_match(predictions, outcomes), _likely_to_match(outcomes, predictions)
    shards = [*((shard, 0) for shard in sides[0]), *((shard, TAGS * i) for i, shard in enumerate(sides[1], 1))]
    size = sum(_length(shard) for shard, _ in shards)
    spare_bits = max((size // SLICE_ENTRIES).bit_length(), len(outcomes).bit_length())
    cuts = np.array([i << (64 - spare_bits) for i in range(1, 2**spare_bits)], dtype=np.uint64)
    bounds = [_bounds(shard, cuts) for shard, _ in shards]

    def link_slice(index: int) -> pl.DataFrame:
        pieces = []
        for (shard, offset), ends in zip(shards, bounds, strict=True):
            piece = _read(shard, ends[index], ends[index + 1])
            tags = piece & (TAGS - 1)
            piece ^= tags
            piece <<= spare_bits
            piece += tags
            piece += offset
            pieces.append(piece)
        entries = np.concatenate(pieces)
        entries.sort()
        return _pairs(entries, TAGS << spare_bits)

    found = pl.concat(spread(link_slice, range(2**spare_bits))).unique()
    return found.with_columns(col("unit") - TAGS)


def _pairs(entries: Entries, tags: int) -> pl.DataFrame:
    """Pairs of tags from sorted entries of both sides. Outcomes' tags start at TAGS."""
    changes = entries[1:] ^ entries[:-1]
    if not changes.all():  # several shards hold an id on one day, as when each model has its own files
        return _pairs(entries.compress(_starts_run(entries)), tags)
    same = changes < tags  # whether the next entry has the same hash
    # Nearly every id is scored on one day and has one outcome, so that the two are neighbours.
    first = np.flatnonzero(same)
    packed: Entries = entries.take(first)
    packed &= tags - 1
    packed |= entries[1:].take(first) << 32
    packed &= (tags << 32) - 1
    middle = np.flatnonzero(same[:-1] & same[1:]) + 1
    if len(middle):
        longer = np.zeros(len(entries), dtype=np.bool_)
        longer[middle - 1] = longer[middle] = longer[middle + 1] = True
        packed = np.concatenate([_distinct(packed), *_packed_in_longer_runs(entries.compress(longer), tags)])
    units, days = np.divmod(_distinct(packed), 2**32)
    linking = (days < TAGS) & (units >= TAGS)
    return pl.DataFrame({"day": days[linking], "unit": units[linking]}).cast(pl.UInt32)


def _packed_in_longer_runs(entries: Entries, tags: int) -> Iterator[Entries]:
    """Each unit above each day that has its hash. In a run of one hash, the days come first."""
    tag = entries & (tags - 1)
    starts, is_day = np.flatnonzero(_starts_run(entries ^ tag)), tag < TAGS
    sizes, days = np.diff(starts, append=len(entries)), np.add.reduceat(is_day, starts, dtype=np.int64)
    # An id scored and labelled every day would give days x days pairs. Link such ids' tags wholesale.
    is_busy = np.repeat(days * (sizes - days) > MOST_PAIRS_PER_ID, sizes)
    yield np.add.outer(_distinct(tag[is_busy & is_day]), _distinct(tag[is_busy & ~is_day]) << 32).ravel()
    pairs = np.repeat(days, sizes)
    pairs[is_day | is_busy] = 0
    shifts = np.repeat(starts, sizes) - (pairs.cumsum() - pairs)
    partners = np.repeat(shifts, pairs)
    partners += np.arange(len(partners))
    yield np.repeat(tag << 32, pairs) | tag.take(partners)


def _likely_to_match(shards: Sequence[Path], others: Sequence[Path]) -> Sequence[Shard]:
    """A night's few new ids meet all the old ones, of which a bitmap of the new hashes rules out nearly all."""
    few = sum(map(_length, others))
    if few > min(sum(map(_length, shards)) // 8, 2**BITMAP_BITS // 16):
        return shards

    def places(entries: Entries) -> NDArray[np.int64]:
        return (entries >> (64 - BITMAP_BITS)).view(np.int64)

    seen = np.zeros(2**BITMAP_BITS, dtype=np.bool_)
    for other in others:
        seen[places(_read(other, 0, _length(other)))] = True

    def sift(shard: Path) -> Entries:
        entries = np.asarray(np.memmap(shard, "<u8", mode="r"))
        blocks = (entries[start : start + BLOCK_ENTRIES] for start in range(0, len(entries), BLOCK_ENTRIES))
        return np.concatenate([block.compress(seen.take(places(block))) for block in blocks])

    return list(spread(sift, shards))


def _length(shard: Shard) -> int:
    return shard.stat().st_size // 8 if isinstance(shard, Path) else len(shard)


def _read(shard: Shard, start: int, end: int) -> Entries:
    return (
        np.fromfile(shard, "<u8", count=end - start, offset=8 * start)
        if isinstance(shard, Path)
        else shard[start:end].copy()
    )


def _bounds(shard: Shard, cuts: Entries) -> list[int]:
    entries = np.memmap(shard, "<u8", mode="r") if isinstance(shard, Path) else shard
    return [0, *np.searchsorted(entries, cuts).tolist(), len(entries)]


def _gathered(arrays: Iterable[Entries], size: int) -> Iterator[Entries]:
    """The same entries, `size` at a time. One array takes them all in turn, since fresh memory is slow to touch."""
    held, filled = np.empty(max(size, 1), np.uint64), 0
    for array in arrays:
        while len(array):
            room = min(len(array), len(held) - filled)
            held[filled : filled + room], array = array[:room], array[room:]
            filled = (filled + room) % len(held)
            if not filled:
                yield held
    if filled:
        yield held[:filled]


def _distinct(values: Entries) -> Entries:
    """`values` are sorted in place."""
    values.sort()
    return values.compress(_starts_run(values))


def _starts_run(ascending: Entries) -> NDArray[np.bool_]:
    starts = np.ones(len(ascending), dtype=np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=starts[1:])
    return starts
