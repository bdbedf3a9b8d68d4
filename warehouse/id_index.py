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

Entries = NDArray[np.uint64]
TAGS = 2**16
SHARD_ENTRIES = 2_000_000
SLICE_ENTRIES = 600_000  # small enough that a slice's join stays in the processor's cache
MOST_PAIRS_PER_ID = 64


def entry(ids: Sequence[str], tag: str) -> str:
    """SQL for a row's entry."""
    return f"(hash({', '.join(ids)}) & {2**64 - TAGS}::UBIGINT) | ({tag})::UBIGINT"


def write_shards(chunks: Iterable[pl.DataFrame], new_file: Callable[[], Path]) -> list[Path]:
    """Save entries as files of sorted, distinct values."""
    shards = []
    for arrays in _gathered(chunk.to_series().to_numpy() for chunk in chunks):
        entries = np.concatenate(arrays)
        entries.sort()
        shards.append(new_file())
        shards[-1].write_bytes(entries[_starts_run(entries)].astype("<u8", copy=False).data)
    return shards


def has_repeats(hashes: pl.Series) -> bool:
    return not _starts_run(np.sort(hashes.to_numpy())).all()


def link(
    predictions: Sequence[Path], outcomes: Sequence[tuple[Path, int]], spread: Callable[..., Iterable[pl.DataFrame]]
) -> pl.DataFrame:
    """The distinct pairs of a prediction tag (`day`) and an outcome tag plus its shard's offset (`unit`).

    `spread` is a parallel `map`.
    """
    if not predictions or not outcomes:
        return pl.DataFrame(schema={"day": pl.UInt32, "unit": pl.UInt32})
    files = [*predictions, *(file for file, _ in outcomes)]
    slices = sum(file.stat().st_size for file in files) // (8 * SLICE_ENTRIES) + 1
    cuts = np.array([2**48 * i // slices * TAGS for i in range(1, slices)], dtype=np.uint64)
    bounds = {file: _bounds(file, cuts) for file in files}

    def read(shards: Iterable[tuple[Path, int]], index: int) -> tuple[Entries, NDArray[np.uint32]]:
        pieces, tags = [], []
        for file, offset in shards:
            start, end = bounds[file][index : index + 2]
            pieces.append(np.fromfile(file, "<u8", count=end - start, offset=8 * start))
            tags.append(np.add(pieces[-1].view("<u2")[::4], offset, dtype=np.uint32))
        return np.concatenate(pieces) >> np.uint64(16), np.concatenate(tags)

    def link_slice(index: int) -> pl.DataFrame:
        days, units = read(((file, 0) for file in predictions), index), read(outcomes, index)
        return _pairs(_frame(days, "day", likely_in=units[0]), _frame(units, "unit", likely_in=days[0]))

    return pl.concat(spread(link_slice, range(slices))).unique()


def _frame(entries: tuple[Entries, NDArray[np.uint32]], tag: str, likely_in: Entries) -> pl.DataFrame:
    hashes, tags = entries
    if len(likely_in) * 8 < len(hashes):
        # A night's few new ids meet all the old ones, most of which a small bitmap rules out.
        seen = np.zeros(2**20, dtype=np.bool_)
        seen[likely_in.view(np.int64) & (len(seen) - 1)] = True
        kept = np.flatnonzero(seen.take(hashes.view(np.int64) & (len(seen) - 1)))
        hashes, tags = hashes[kept], tags[kept]
    return pl.DataFrame({"hash": hashes, tag: tags})


def _pairs(days: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
    found = []
    if has_repeats(units["hash"]):
        # An id scored and labelled every day would give days x days pairs. Link such ids' tags wholesale.
        repeats = units.group_by("hash").len().join(days.group_by("hash").len(), on="hash")
        busy = repeats.filter(col("len").cast(pl.Int64) * col("len_right") > MOST_PAIRS_PER_ID)
        tags = [side.join(busy, on="hash", how="semi").drop("hash").unique() for side in (days, units)]
        found.append(tags[0].join(tags[1], how="cross"))
        days = days.join(busy, on="hash", how="anti")
    joined = days.lazy().join(units.lazy(), on="hash")
    pair = joined.select(pair=col("unit").cast(pl.UInt64) * TAGS + col("day")).unique().collect(engine="in-memory")
    return pl.concat([*found, pair.select(day=col("pair") % TAGS, unit=col("pair") // TAGS).cast(pl.UInt32)])


def _bounds(file: Path, cuts: Entries) -> list[int]:
    entries = np.memmap(file, "<u8", mode="r")
    return [0, *np.searchsorted(entries, cuts).tolist(), len(entries)]


def _gathered(arrays: Iterable[Entries]) -> Iterator[list[Entries]]:
    held, size = [], 0
    for array in arrays:
        held.append(array)
        size += len(array)
        if size >= 2 * SHARD_ENTRIES:
            yield held
            held, size = [], 0
    if size:
        yield held


def _starts_run(ascending: Entries) -> NDArray[np.bool_]:
    starts = np.ones(len(ascending), dtype=np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=starts[1:])
    return starts
