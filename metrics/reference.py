"""The reference: the score distribution that later windows are compared with."""

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.bins import bin_lists
from scorewatch.metrics.frames import size
from scorewatch.metrics.quantiles import merged, scores_at
from scorewatch.metrics.weights import reweighted, total
from scorewatch.metrics.windows import SEGMENT

SERIES = ["model", *SEGMENT]
DECILES = range(100, 1000, 100)
# Cuts for the threshold explorer, in thousandths. The tails are finer because rare events are cut there.
CURVE_QUANTILES = (1, 5, 10, *range(25, 1000, 25), 990, 995, 999)
ROUND_PROBABILITIES = [tenths / 10 for tenths in range(1, 10)]


def distribution(samples: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """The `edges`, `reference_counts` and `cuts` of each model and segment value, over all the samples given."""
    every = merged(samples, SERIES).filter(size("unlabelled") > 0)

    def quantiles(thousandths: range | tuple[int, ...]) -> pl.Series:
        return scores_at(every, pl.concat_list(total(every, "unlabelled") * step // 1000 for step in thousandths))

    tidy = quantiles(CURVE_QUANTILES).list.eval(pl.element().filter(pl.element().is_finite()).round_sig_figs(4))
    edges = _floats(scoring.bins) if scoring.bins else quantiles(DECILES).list.unique().list.sort()
    every = every.with_columns(edges=edges, cuts=tidy, reference_counts=None)
    weighted = reweighted(every)
    return every.select(
        *SERIES,
        "edges",
        "cuts",
        reference_counts=bin_lists(every)["n_predictions"],
        reference_weights=pl.lit(None, pl.List(pl.Float64))
        if weighted is None
        else bin_lists(weighted)["n_predictions"],
    )


def attach(samples: pl.DataFrame, references: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Give each window its reference. One that has none keeps the configured bins, or else a single bin."""
    fixed = _floats(sorted({*scoring.fixed_cuts, *(ROUND_PROBABILITIES if scoring.is_probability else [])}))
    references = references.with_columns(
        cuts=pl.concat_list(col("cuts").fill_null([]), fixed).list.unique().list.sort()
    )
    found = samples.select(SERIES).join(references, on=SERIES, how="left", maintain_order="left")
    edges = col("edges").fill_null(_floats(scoring.bins))
    return samples.hstack(found.select("reference_counts", "reference_weights", col("cuts").fill_null(fixed), edges))


def _floats(values: list[float] | None) -> pl.Expr:
    return pl.lit(values or [], pl.List(pl.Float64))
