"""Samples: one row per window, with a sorted list of scores for each class.

Every figure is a search in these lists or a sum over them, for all windows at once.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Literal

import polars as pl
from polars import col


class State(IntEnum):
    """What a prediction counts as."""

    NEGATIVE = 0
    POSITIVE = 1
    UNLABELLED = 2
    EXCLUDED = 3
    DUPLICATE = 4


CLASSES = {"negative": State.NEGATIVE, "positive": State.POSITIVE, "unlabelled": State.UNLABELLED}
SET_ASIDE = {"n_excluded": State.EXCLUDED, "n_duplicate": State.DUPLICATE}
NO_SCORES = pl.lit([], pl.List(pl.Float64))


def group(rows: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """Samples from rows of `score` and `key`, which is `cell * len(State) + state`: one for each cell and `by`.

    Sorting bare scores per class is two to three times as fast as sorting rows by score.
    """
    window = ["cell", *by]
    lists = aggregate(rows, ["key", *by], score=col("score").sort()).with_columns(
        cell=col("key") // len(State), state=col("key") % len(State)
    )
    samples = lists.select(window).unique()
    for name, state in (CLASSES | SET_ASIDE).items():
        scores = lists.filter(state=state).select(*window, col("score").alias(name))
        samples = samples.join(scores, on=window, how="left", nulls_equal=True)
    return samples.with_columns(col(*CLASSES).fill_null(NO_SCORES), size(*SET_ASIDE).fill_null(0))


def pool(samples: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Merge samples into longer windows."""
    merged = {name: col(name).explode().sort() for name in CLASSES}
    return aggregate(samples, by, **merged, **{name: col(name).sum() for name in SET_ASIDE})


def oriented(samples: pl.DataFrame, higher_is_positive: bool) -> pl.DataFrame:
    """The samples with their scores turned, if need be, so that higher means positive."""
    if higher_is_positive:
        return samples
    return samples.with_columns(col(*CLASSES).list.eval(-pl.element()).list.reverse())


def size(*lists: str) -> pl.Expr:
    # Polars counts in 32 bits, and products of counts would wrap.
    return col(*lists).list.len().cast(pl.Int64)


def counts() -> dict[str, pl.Expr]:
    return {
        "n_predictions": pl.sum_horizontal(size(*CLASSES)),
        "n_labelled": size("positive") + size("negative"),
        "n_positive": size("positive"),
        "n_negative": size("negative"),
    }


def below(scores: str, values: str, ties: Literal["excluded", "included"]) -> pl.Expr:
    """For `per_window`: how many of the sorted `scores` lie below each of `values`."""
    side: Literal["left", "right"] = "left" if ties == "excluded" else "right"
    return col(scores).explode().search_sorted(col(values).explode(), side).cast(pl.Int64)


def per_window(samples: pl.DataFrame, **figures: pl.Expr) -> pl.DataFrame:
    """Evaluate expressions within each row's lists. The result has the same rows in the same order."""
    return aggregate(samples.with_row_index("row"), ["row"], **figures).drop("row")


def aggregate(frame: pl.DataFrame, by: Sequence[str], **figures: pl.Expr) -> pl.DataFrame:
    # The streaming engine is slower on lists, and its float sums differ from run to run.
    return frame.lazy().group_by(by, maintain_order=True).agg(**figures).collect(engine="in-memory")


def ratio(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    """What is undefined is NULL, never 0 or NaN."""
    return pl.when(bottom != 0).then(top / bottom)


def reasons(cases: dict[str, pl.Expr]) -> pl.Expr:
    """The names of the conditions that hold, joined as a note."""
    named = [pl.when(holds).then(pl.lit(name)) for name, holds in cases.items()]
    return pl.concat_str(named, separator="; ", ignore_nulls=True).replace("", None)
