"""The reference: the score distribution that later windows are compared with."""

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.bins import bin_sizes
from scorewatch.metrics.samples import CLASSES, aggregate, size
from scorewatch.metrics.windows import SEGMENT

SERIES = ["model", *SEGMENT]
DECILES = range(100, 1000, 100)
# Cuts for the threshold explorer, in thousandths. The tails are finer because rare events are cut there.
CURVE_QUANTILES = (1, 5, 10, *range(25, 1000, 25), 990, 995, 999)
ROUND_PROBABILITIES = [tenths / 10 for tenths in range(1, 10)]


def distribution(samples: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """The `edges`, `reference_counts` and `cuts` of each model and segment value, over all the samples given."""
    every = samples.select(*SERIES, scores=pl.concat_list(*CLASSES))
    pooled = aggregate(every, SERIES, scores=col("scores").explode().sort()).filter(size("scores") > 0)

    def quantiles(thousandths: range | tuple[int, ...]) -> pl.Expr:
        return col("scores").list.gather(pl.concat_list(size("scores") * step // 1000 for step in thousandths))

    tidy = quantiles(CURVE_QUANTILES).list.eval(pl.element().filter(pl.element().is_finite()).round_sig_figs(4))
    pooled = pooled.with_columns(
        edges=_floats(scoring.bins) if scoring.bins else quantiles(DECILES).list.unique().list.sort(),
        cuts=tidy,
    )
    return pooled.select(*SERIES, "edges", "cuts", reference_counts=bin_sizes(pooled, "scores"))


def attach(samples: pl.DataFrame, references: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Give each window its reference. One that has none keeps the configured bins, or else a single bin."""
    fixed = _floats(sorted({*scoring.fixed_cuts, *(ROUND_PROBABILITIES if scoring.is_probability else [])}))
    references = references.with_columns(cuts=pl.concat_list("cuts", fixed).list.unique().list.sort())
    found = samples.select(SERIES).join(references, on=SERIES, how="left", maintain_order="left")
    return samples.hstack(
        found.select("reference_counts", col("cuts").fill_null(fixed), col("edges").fill_null(_floats(scoring.bins)))
    )


def _floats(values: list[float] | None) -> pl.Expr:
    return pl.lit(values or [], pl.List(pl.Float64))
