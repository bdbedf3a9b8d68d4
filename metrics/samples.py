"""Samples: one row per window, with a sorted list of scores for each class.

Every binary figure is a search in these lists or a sum over them, for all windows at once. Weights are
lists beside the scores, such as `positive_weight`. Whatever else a figure needs of each row is a detail:
an unsorted list such as `row_decision`.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.frames import aggregate, per_window, size
from scorewatch.metrics.lists import Lists, flat
from scorewatch.metrics.stretches import Array, Windows


class State(IntEnum):
    """What a prediction counts as."""

    NEGATIVE = 0
    POSITIVE = 1
    UNLABELLED = 2
    EXCLUDED = 3
    DUPLICATE = 4


CLASSES = {"negative": State.NEGATIVE, "positive": State.POSITIVE, "unlabelled": State.UNLABELLED}
SET_ASIDE = {"n_excluded": State.EXCLUDED, "n_duplicate": State.DUPLICATE}
WEIGHTS = ("weight", "sample_weight")
_DECODED = {"cell": col("key").cast(pl.UInt32) // len(State), "state": col("key") % len(State)}


def group(rows: pl.DataFrame, by: Sequence[str] = (), details: Sequence[str] = ()) -> pl.DataFrame:
    """Samples from rows of `score` and `key`, which is `cell * len(State) + state`: one for each cell and `by`.

    Sorting bare scores per class is two to three times as fast as sorting rows by score.
    """
    window, weight = ["cell", *by], next((name for name in WEIGHTS if name in rows.columns), None)
    is_one_window = not by and not weight and len(rows) > 0 and (rows["key"] < len(State)).all()
    samples = _one_window(rows) if is_one_window else _windows(rows, by, weight)
    if not details:
        return samples
    counted = rows.with_columns(**_DECODED).filter(col("state") <= State.UNLABELLED)
    names = ["state", "score", *details, *([weight] if weight else [])]
    return samples.join(
        aggregate(counted, window, **{f"row_{name}": col(name) for name in names}), on=window, how="left"
    )


def _windows(rows: pl.DataFrame, by: Sequence[str], weight: str | None) -> pl.DataFrame:
    window = ["cell", *by]
    lists = aggregate(rows, ["key", *by], score=col("score"), **({"weights": col(weight)} if weight else {}))
    found = lists.select(*by, **_DECODED, size=size("score")).with_row_index("list").sort(window)
    numbers = found.select(pl.struct(window).rle_id()).to_series().to_numpy().astype(np.int64)
    samples = found[window][np.flatnonzero(np.diff(numbers, prepend=-1))]
    states, places = found["state"].to_numpy(), found["list"].to_numpy()

    def by_window(values: Array, state: State) -> Array:
        every = np.zeros(len(samples), np.int64)
        every[numbers[states == state]] = values[states == state]
        return every

    sizes, columns = found["size"].to_numpy(), {}
    for name, state in CLASSES.items():
        own, windows = lists[places[states == state]], Windows.of_sizes(by_window(sizes, state))
        columns[name] = _ascending(flat(own["score"]).copy(), windows)
        if weight:
            columns[f"{name}_{weight}"] = Lists(flat(_by_score(own, "score", "weights")), windows).series()
    counts = lists["weights"].list.sum().to_numpy()[places] if weight == "weight" else sizes
    columns |= {name: pl.Series(by_window(counts, state)) for name, state in SET_ASIDE.items()}
    return samples.hstack(pl.DataFrame(columns))


def _one_window(rows: pl.DataFrame) -> pl.DataFrame:
    """Filtering needs a third of the time and memory that grouping does."""
    pieces, columns = list(rows[["key", "score"]].iter_slices(2**17)), {"cell": pl.Series([0], dtype=pl.UInt32)}
    for name, state in (CLASSES | SET_ASIDE).items():
        masks = [piece["key"] == state for piece in pieces]
        windows = Windows.of_sizes(np.array([mask.sum() for mask in masks]))
        if name in SET_ASIDE:
            columns[name] = pl.Series([windows.n_rows])
            continue
        scores = np.empty(windows.n_rows)
        for piece, mask, start, end in zip(pieces, masks, windows.starts, windows.ends, strict=True):
            scores[start:end] = piece["score"].filter(mask).to_numpy()
        columns[name] = _ascending(scores, Windows.of_sizes(np.array([len(scores)])))
    return pl.DataFrame(columns)


def pool(samples: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Merge samples into longer windows."""
    lists = [name for name in samples.columns if name.startswith((*CLASSES, "row_"))]
    pooled = aggregate(
        samples,
        by,
        **{name: col(name).explode(keep_nulls=False) for name in lists},
        **{name: col(name).sum() for name in SET_ASIDE if name in samples.columns},
    )
    for name in CLASSES.keys() & lists:
        weights = [_by_score(pooled, name, f"{name}_{kind}") for kind in WEIGHTS if f"{name}_{kind}" in lists]
        scores, windows = Lists.of(pooled[name])
        pooled = pooled.with_columns(*weights, _ascending(scores.copy(), windows).alias(name))
    return pooled


def _ascending(values: Array, windows: Windows) -> pl.Series:
    """Sort each window in place, and give them as lists."""
    # NumPy sorts with vector instructions, five times as fast as Polars. Each call costs under a microsecond.
    for start, end in zip(windows.starts.tolist(), windows.ends.tolist(), strict=True):
        values[start:end].sort()
    return Lists(values, windows).series()


def _by_score(lists: pl.DataFrame, scores: str, weights: str) -> pl.Series:
    """Ties are ordered by weight, so that sums never depend on the order of the rows."""
    own = col(weights).explode()
    return per_window(lists, **{weights: own.sort_by(col(scores).explode(), own)})[weights]


def among(samples: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """A semi-join on the columns of `keys`, which copies no list if every window is kept."""
    at = samples[keys.columns].with_row_index().join(keys, on=keys.columns, how="semi")["index"].sort()
    return samples if len(at) == len(samples) else samples[at]


def flattened(samples: pl.DataFrame, *details: str) -> pl.DataFrame:
    """The details as rows again, with their `state`, any weight, and the number of their window as `row`."""
    names = [name for name in ("state", *details, *WEIGHTS) if f"row_{name}" in samples.columns]
    lists = samples.select(col(f"row_{name}").alias(name) for name in names).with_row_index("row")
    return lists.explode(names, keep_nulls=False)


def oriented(samples: pl.DataFrame, higher_is_positive: bool) -> pl.DataFrame:
    """The samples with their scores turned, if need be, so that higher means positive."""
    if higher_is_positive:
        return samples
    weights = pl.selectors.by_name([f"{name}_{kind}" for name in CLASSES for kind in WEIGHTS], require_all=False)
    return samples.with_columns(col(*CLASSES).list.eval(-pl.element()).list.reverse(), weights.list.reverse())


def are_probabilities(samples: pl.DataFrame) -> bool:
    within = (col(*CLASSES).list.first() >= 0) & (col(*CLASSES).list.last() <= 1)
    return all(samples.select(within.all()).row(0))
