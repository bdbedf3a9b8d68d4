"""Samples: one row per window, with a sorted list of scores for each class.

Every binary figure is a search in these lists or a sum over them, for all windows at once. Weights are
lists beside the scores, such as `positive_weight`. Whatever else a figure needs of each row is a detail:
an unsorted list such as `row_decision`.
"""

from enum import IntEnum

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.lists import Lists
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
SCORE_LISTS = pl.selectors.starts_with(*CLASSES)  # with their weights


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
    def ends(scores: Array, windows: Windows) -> Array:
        return scores.take(np.append(windows.starts[windows.is_filled], windows.ends[windows.is_filled] - 1))

    extremes = np.concatenate([ends(*Lists.of(samples[name])) for name in CLASSES])
    return bool(((extremes >= 0) & (extremes <= 1)).all())
