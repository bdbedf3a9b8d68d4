"""Count rows that carry weights.

Searches give positions in the sorted scores. Without weights a position is a count of rows, and with them
the running total of the weights turns it into one, so a weight of a million costs no more than a weight of one.
"""

import polars as pl
from polars import col

from scorewatch.metrics.frames import size
from scorewatch.metrics.lists import Lists, flat, sizes
from scorewatch.metrics.samples import CLASSES
from scorewatch.metrics.stretches import Array, Windows

PREDICTIONS = tuple(CLASSES)
LABELLED = ("negative", "positive")


def is_weighted(samples: pl.DataFrame) -> bool:
    return "positive_weight" in samples.columns


def total(samples: pl.DataFrame, *classes: str) -> pl.Expr:
    return pl.sum_horizontal(
        col(f"{name}_weight").list.sum() if is_weighted(samples) else size(name) for name in classes
    )


def counts(samples: pl.DataFrame) -> pl.DataFrame:
    def of(name: str) -> Array:
        # Polars adds a list in order, as `running_total` does, so that a share of all rows comes to exactly 1.
        return samples[f"{name}_weight"].list.sum().to_numpy() if is_weighted(samples) else sizes(samples[name])

    negative, positive, unlabelled = map(of, CLASSES)
    labelled = negative + positive
    return pl.DataFrame(
        {"n_predictions": labelled + unlabelled, "n_labelled": labelled, "n_positive": positive, "n_negative": negative}
    )


def running_total(name: str, power: int = 1) -> pl.Expr:
    """A list of the weight before each position in a class's scores, up to and including the end."""
    return pl.concat_list(pl.lit(0, pl.Int64), col(f"{name}_weight").list.eval(pl.element().pow(power).cum_sum()))


def before(samples: pl.DataFrame, name: str, windows: Windows, *positions: Array, power: int = 1) -> list[Array]:
    """How many of a class's rows come before each of `positions`, which lie in `windows`. Last, each window's total."""
    if not is_weighted(samples):
        return [*positions, sizes(samples[name])]
    totals, own = Lists.of(samples.select(running_total(name, power)).to_series())
    first = windows.spread(own.starts)
    return [*(totals.take(first + each) for each in positions), totals.take(own.ends - 1)]


def times_weight(samples: pl.DataFrame, name: str, values: Array) -> Array:
    """`values` has an item for each of a class's scores, window after window."""
    return values * flat(samples[f"{name}_weight"]) if is_weighted(samples) else values


def row_weight(rows: pl.DataFrame, *, sampling: bool = False) -> pl.Expr:
    """What each of some `flattened` rows counts as."""
    name = "sample_weight" if sampling and "sample_weight" in rows.columns else "weight"
    return col(name) if name in rows.columns else pl.repeat(1, pl.len(), dtype=pl.Int64)


def reweighted(samples: pl.DataFrame) -> pl.DataFrame | None:
    """The samples with their sample weights as fractional `weight`s, or None if they have none.

    A window's weights are scaled to add up to Kish's effective size, so that an interval or an empty
    bin's half row means the same whatever unit the weights are in.
    """
    if "positive_sample_weight" not in samples.columns:
        return None

    def scale(*classes: str) -> pl.Expr:
        weights = [col(f"{name}_sample_weight") for name in classes]
        sums = (
            pl.sum_horizontal(each.list.eval(pl.element().pow(power)).list.sum() for each in weights)
            for power in (1, 2)
        )
        return (next(sums) / next(sums)).fill_nan(None)

    factor = pl.coalesce(scale(*LABELLED), scale(*PREDICTIONS), 1.0)
    lists = [name for name in (*CLASSES, "row") if f"{name}_sample_weight" in samples.columns]
    return samples.with_columns((col(f"{name}_sample_weight") * factor).alias(f"{name}_weight") for name in lists)


def with_ratios(plain: pl.DataFrame, weighted: pl.DataFrame) -> pl.DataFrame:
    """Counts from the one and ratios from the other. What the counts leave undefined stays so."""
    ratios = [name for name, dtype in plain.schema.items() if dtype == pl.Float64]
    return plain.with_columns(
        pl.when(col(name).is_not_null()).then(weighted[name].fill_nan(None)).alias(name) for name in ratios
    )
