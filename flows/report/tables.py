"""What a report is made from: rows of history's tables, for all of its monitors together."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.configs.values import Grain
from scorewatch.metrics.glossary import HEADLINE_WITHOUT_OUTCOMES, HEADLINES, METRICS, Metric
from scorewatch.metrics.periods import CELLS
from scorewatch.metrics.samples import ratio
from scorewatch.metrics.windows import SEGMENT
from scorewatch.warehouse.tables import TABLES

MODEL = ["monitor", "model"]
SERIES = [*MODEL, "grain", *SEGMENT]
WINDOW = [*SERIES, "date"]
CUT = ["threshold", "top"]
PAIRS = ["concordant", "discordant", "tied"]
DERIVED = {"label_coverage": ratio(col("n_labelled"), col("n_predictions"))}
_DECLARED = {name for metric in METRICS.values() for name in (metric.name, metric.weight, metric.se)}
COLUMNS = {
    "metrics": [*WINDOW, "mature", "note", *PAIRS, *(name for name in TABLES["metrics"] if name in _DECLARED)],
    "confusion": [*WINDOW, *CUT, *CELLS, "n_flagged"],
    "score_bins": [
        *WINDOW,
        *("upper", "reference_share", "n_predictions", "n_labelled", "n_positive", "mean_labelled_score"),
    ],
    "curves": [*WINDOW, "cuts", "tp", "fp"],
}


class Tables(NamedTuple):
    metrics: pl.DataFrame
    confusion: pl.DataFrame
    score_bins: pl.DataFrame
    curves: pl.DataFrame


class Subject(NamedTuple):
    """What the page must know of a monitor."""

    grain: Grain
    """The finest."""
    headline: str
    has_outcomes: bool
    is_probability: bool
    higher_is_positive: bool
    graded: bool


def subject(scoring: Scoring, metrics: pl.DataFrame, grain: Grain, *, has_outcomes: bool) -> Subject:
    headline = next((name for name in HEADLINES if metrics[name].count()), HEADLINES[0])
    return Subject(
        grain,
        headline if has_outcomes else HEADLINE_WITHOUT_OUTCOMES,
        has_outcomes,
        scoring.is_probability,
        scoring.higher_is_positive,
        graded=bool(scoring.bins),
    )


def measured(metrics: pl.DataFrame) -> list[Metric]:
    """The metrics that some window has a value for, other than those at a cut."""
    return [metric for name, metric in METRICS.items() if name in metrics.columns and metrics[name].count()]


def with_windows(confusion: pl.DataFrame, metrics: pl.DataFrame, extra: Iterable[str] = ()) -> pl.DataFrame:
    """The rows of `confusion` that belong to these windows, with what pooling them needs."""
    return confusion.join(metrics.select(*WINDOW, "mature", "n_predictions", *extra), on=WINDOW)
