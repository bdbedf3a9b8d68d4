"""What each model and segment value is compared with: its reference's windows, or a development sample."""

import polars as pl
from polars import col

from scorewatch.flows.report.tables import CUT, MODEL, WINDOW, Subject, alike, with_windows
from scorewatch.metrics import periods
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.windows import SEGMENT

_PLACE = [*MODEL, *SEGMENT]


def figures(subjects: dict[str, Subject], metrics: pl.DataFrame, developed: pl.DataFrame) -> pl.DataFrame:
    """A column for each metric. A development sample has few, and `developed_se` for its AUC or C-index."""
    found = [
        periods.means(windows, _PLACE, about.glossary.metrics.values())
        for about, windows in alike(metrics.filter("in_reference"), subjects)
    ]
    found += [_developed(about, rows) for about, rows in alike(developed, subjects) if len(rows) and about.has_outcomes]
    return pl.concat(found, how="diagonal")


def _developed(about: Subject, rows: pl.DataFrame) -> pl.DataFrame:
    index = col("reference_auc")
    known = {about.headline: index, "somers_d": 2 * index - 1, "developed_se": col("reference_auc_se")}
    if not about.sample_weighted:
        known["positive_rate"] = ratio(col("n_positive"), col("n_labelled"))
    return rows.select(*_PLACE, **known)


def matrices(subjects: dict[str, Subject], metrics: pl.DataFrame, confusion: pl.DataFrame) -> pl.DataFrame:
    """At each cut the summed counts or, under sample weights, the mean of each stored ratio."""
    found = (
        periods.means(rows, [*_PLACE, *CUT], (metric for metric in about.glossary.metrics.values() if metric.at_cut))
        if about.sample_weighted
        else periods.pooled_matrices(rows, [*_PLACE, *CUT])
        for about, rows in alike(with_windows(confusion, metrics.filter("in_reference")), subjects)
    )
    return pl.concat(found, how="diagonal")


def classes(metrics: pl.DataFrame, per_class: pl.DataFrame) -> pl.DataFrame:
    """Each class's summed counts."""
    if per_class.is_empty():
        return per_class
    rows = per_class.join(metrics.filter("in_reference", "mature"), on=WINDOW, how="semi")
    return rows.group_by(*_PLACE, "class").agg(col(periods.CELLS).sum())
