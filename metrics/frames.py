"""Small steps on frames that many figures share."""

from collections.abc import Sequence

import polars as pl
from polars import col


def size(*lists: str) -> pl.Expr:
    # Polars counts in 32 bits, and products of counts would wrap.
    return col(*lists).list.len().cast(pl.Int64)


def by_row(samples: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """Figures that are keyed by `row`, lined up with the samples. A window without any gets NULLs."""
    every = pl.int_range(len(samples), dtype=pl.UInt32, eager=True).to_frame("row")
    return every.join(found, on="row", how="left", maintain_order="left").drop("row")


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
