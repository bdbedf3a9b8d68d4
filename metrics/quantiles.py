"""Scores by their position among all of a window's predictions, labelled or not."""

from collections.abc import Sequence

import polars as pl
from polars import col

from scorewatch.metrics.lists import Lists, search
from scorewatch.metrics.samples import CLASSES, WEIGHTS
from scorewatch.metrics.sorting import pool
from scorewatch.metrics.weights import is_weighted, running_total


def merged(samples: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """A sample for each `by` in which every prediction is unlabelled."""
    lists: dict[str, pl.Expr] = {}
    for suffix in ("", *(f"_{kind}" for kind in WEIGHTS if f"positive_{kind}" in samples.columns)):
        lists |= {name + suffix: col(name + suffix).list.head(0) for name in CLASSES}
        lists[f"unlabelled{suffix}"] = pl.concat_list(name + suffix for name in CLASSES)
    return pool(samples.select(*by, **lists), by)


def scores_at(every: pl.DataFrame, positions: pl.Expr) -> pl.Series:
    """The scores of `merged` samples at a list of zero-based positions. A row of weight n fills n of them."""
    found = every.with_columns(at=positions)
    if is_weighted(every):
        at = Lists.of(found["at"])
        [after] = search(found.select(running_total("unlabelled")), at, "included")
        found = found.with_columns(at=Lists(after - 1, at.windows).series())
    return found.select(col("unlabelled").list.gather(col("at"), null_on_oob=True)).to_series()
