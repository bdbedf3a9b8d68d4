"""Spread batches over threads. DuckDB, Polars and NumPy all release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

MOST_WORKERS = 3  # each holds a batch in memory
Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Polars' count heeds containers' limits and POLARS_MAX_THREADS."""
    return min(pl.thread_pool_size(), os.cpu_count() or 1)


def workers_for(most: int) -> int:
    return max(1, min(most, MOST_WORKERS, cores()))


def spread(work: Callable[[Item], Result], items: Iterable[Item], most: int = MOST_WORKERS) -> Iterator[Result]:
    """Like `map`, with only a few results waiting at any time."""
    workers = workers_for(most)
    pool, started = ThreadPoolExecutor(workers), deque[Future[Result]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_batches(sized: Iterable[tuple[Item, int]], limit: int) -> list[list[Item]]:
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
