"""Scores by their position among all of a window's predictions, labelled or not."""

from collections.abc import Sequence

import polars as pl
from polars import col

from scorewatch.metrics.lists import Lists, search
from scorewatch.metrics.samples import CLASSES, SCORE_LISTS
from scorewatch.metrics.sorting import pool
from scorewatch.metrics.weights import LABELLED, is_weighted, running_total


def merged(samples: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """A sample for each `by` in which every prediction is unlabelled."""
    every = pool(samples.select(*by, SCORE_LISTS), by, {"unlabelled": list(CLASSES)})
    return every.with_columns(
        col(column).list.head(0).alias(column.replace("unlabelled", name))
        for column in every.select(SCORE_LISTS).columns
        for name in LABELLED
    )


def scores_at(every: pl.DataFrame, positions: pl.Expr) -> pl.Series:
    """The scores of `merged` samples at a list of zero-based positions. A row of weight n fills n of them."""
    found = every.with_columns(at=positions)
    if is_weighted(every):
        at = Lists.of(found["at"])
        [after] = search(found.select(running_total("unlabelled")), at, "included")
        found = found.with_columns(at=Lists(after - 1, at.windows).series())
    return found.select(col("unlabelled").list.gather(col("at"), null_on_oob=True)).to_series()
