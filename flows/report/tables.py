"""What a report is made from: rows of history's tables, for all of its monitors together."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.configs.values import Grain, Task
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.glossary import Glossary, Metric, glossary
from scorewatch.metrics.periods import CELLS
from scorewatch.metrics.windows import SEGMENT
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.tables import TABLES

MODEL = ["monitor", "model"]
SERIES = [*MODEL, "grain", *SEGMENT]
WINDOW = [*SERIES, "date"]
CUT = ["threshold", "top"]
PAIRS = ["concordant", "discordant", "tied"]
_COUNTS = ["n_predictions", "n_labelled", "n_positive"]
_COLUMNS = {
    "metrics": ["mature", "note", *_COUNTS, *PAIRS, "auc", "auc_se", "auc_change_p"],
    "confusion": [*CUT, *CELLS, "n_flagged"],
    "score_bins": ["upper", "reference_share", *_COUNTS, "mean_labelled_score"],
    "curves": ["cuts", "tp", "fp"],
    "classes": ["class", *CELLS, "auc"],
    "class_matrix": ["actual", "predicted", "n"],
    "features": [
        "feature",
        "n_rows",
        "feature_psi",
        "missing_share",
        "reference_missing_share",
        "new_share",
        "new_categories",
    ],
    "comparisons": ["champion", "n_shared", "auc_difference", "se"],
    "estimates": ["threshold", "estimated_auc", "estimated_positive_rate", *(f"estimated_{cell}" for cell in CELLS)],
}


class Tables(NamedTuple):
    metrics: pl.DataFrame
    confusion: pl.DataFrame
    score_bins: pl.DataFrame
    curves: pl.DataFrame
    classes: pl.DataFrame
    class_matrix: pl.DataFrame
    features: pl.DataFrame


class Subject(NamedTuple):
    """What the page must know of a monitor."""

    task: Task
    headline: str
    has_outcomes: bool
    is_probability: bool
    higher_is_positive: bool
    graded: bool
    sample_weighted: bool
    grain: Grain = "day"
    """The finest."""
    champion: str | None = None

    @property
    def glossary(self) -> Glossary:
        return glossary(self.task, sample_weighted=self.sample_weighted)


def subject(scoring: Scoring, fields: Fields, *, has_outcomes: bool) -> Subject:
    headline = scoring.rank_index if fields.has_scores else "accuracy"
    return Subject(
        scoring.task,
        headline if has_outcomes else "psi",
        has_outcomes,
        scoring.is_probability,
        scoring.higher_is_positive,
        graded=bool(scoring.bins),
        sample_weighted=bool(fields.sample_weight),
    )


def columns(table: str, about: Subject) -> list[str]:
    """Those that the page needs. It works most ratios out from counts, but cannot under sample weights."""
    wanted = list(_COLUMNS[table])
    if table == "metrics" or (table == "confusion" and about.task == "multiclass"):
        wanted += declared(about.glossary.metrics.values())
    if about.sample_weighted and table in ("confusion", "score_bins", "classes"):
        wanted += [name for name, dtype in TABLES[table].items() if dtype == pl.Float64]
    return [name for name in dict.fromkeys([*WINDOW, *wanted]) if name in TABLES[table]]


def declared(metrics: Iterable[Metric]) -> list[str]:
    """The columns that these metrics are made from."""
    return [name for metric in metrics for name in (metric.name, metric.weight, metric.se) if name]


def windows_and_cuts(read: Callable[[str], pl.DataFrame], about: Subject) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A monitor's `metrics` and `confusion`, each with the figures of the other tables that have the same keys."""
    windows = read("metrics").with_columns(label_coverage=ratio(col("n_labelled"), col("n_predictions")))
    cuts = read("confusion")
    if about.task == "multiclass":
        windows = windows.join(cuts.drop(_COLUMNS["confusion"]), on=WINDOW, how="left")
        return windows, cuts.select(*WINDOW, *_COLUMNS["confusion"]).clear()
    if about.champion:
        # Frozen windows may have been tested against an earlier champion.
        tests = read("comparisons").filter(champion=about.champion).drop("champion")
        windows = windows.join(tests.rename({"se": "auc_difference_se"}), on=WINDOW, how="left").with_columns(
            shared_pairs=col("pairs") * ratio(col("n_shared"), col("n_labelled")) ** 2
        )
    if len(estimates := read("estimates")):
        of_window = ["estimated_auc", "estimated_positive_rate"]
        windows = windows.join(estimates.select(*WINDOW, *of_window).unique(WINDOW), on=WINDOW, how="left")
        cuts = cuts.join(estimates.drop(of_window), on=[*WINDOW, "threshold"], how="left")
    return windows, cuts


def alike(rows: pl.DataFrame, subjects: dict[str, Subject]) -> Iterator[tuple[Subject, pl.DataFrame]]:
    """The rows of each set of monitors that share a glossary and a headline."""
    kinds: dict[tuple[object, ...], list[str]] = {}
    for name, about in subjects.items():
        kinds.setdefault((about.task, about.sample_weighted, about.headline), []).append(name)
    for names in kinds.values():
        yield subjects[names[0]], rows if len(kinds) == 1 else rows.filter(col("monitor").is_in(names))


def with_windows(confusion: pl.DataFrame, metrics: pl.DataFrame, extra: Iterable[str] = ()) -> pl.DataFrame:
    """The rows of `confusion` that belong to these windows, with what pooling them needs."""
    return confusion.join(metrics.select(*WINDOW, "mature", "n_predictions", "n_labelled", *extra), on=WINDOW)
