"""Spread batches over threads. DuckDB, Polars and NumPy all release the interpreter lock."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from operator import call

import polars as pl

MOST_WORKERS = 3  # each holds a batch in memory


def cores() -> int:
    """Polars' count heeds containers' limits and POLARS_MAX_THREADS."""
    return min(pl.thread_pool_size(), os.cpu_count() or 1)


def workers_for(most: int) -> int:
    return max(1, min(most, MOST_WORKERS, cores()))


def spread[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int = MOST_WORKERS
) -> Iterator[Result]:
    """Like `map`, with only a few results waiting at any time."""
    workers = workers_for(most)
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(work, items, buffersize=2 * workers - 1)


def together[Result](*jobs: Callable[[], Result]) -> list[Result]:
    """Run a few jobs at once, each on a thread of its own."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(call, jobs))


def in_batches[Item](sized: Iterable[tuple[Item, int]], limit: int) -> list[list[Item]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item is a run of its own."""
    batches: list[list[Item]] = []
    held = 0
    for item, size in sized:
        if not batches or held + size > limit:
            batches.append([])
            held = 0
        batches[-1].append(item)
        held += size
    return batches


def in_even_batches[Item](sized: Sequence[tuple[Item, int]], limit: int) -> list[list[Item]]:
    """Like `in_batches`, but about equal and as many for each thread, so that none idles at the end."""
    batches, total = in_batches(sized, limit), sum(size for _, size in sized)
    if len(batches) <= 1:
        return batches
    count = len(batches) + -len(batches) % workers_for(MOST_WORKERS)
    shares: dict[int, list[tuple[Item, int]]] = {}
    for (item, size), end in zip(sized, accumulate(size for _, size in sized), strict=True):
        shares.setdefault((end - size // 2 - 1) * count // total, []).append((item, size))
    even = [batch for share in shares.values() for batch in in_batches(share, limit)]
    return even if len(even) <= count else batches
