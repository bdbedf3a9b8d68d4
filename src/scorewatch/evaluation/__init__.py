"""One-off figures for a frame or a file."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from scorewatch.configs.values import Task
from scorewatch.evaluation.question import Question
from scorewatch.evaluation.reading import Data, Evaluation, prepare
from scorewatch.evaluation.rows import figures


def evaluate(
    data: Data,
    score: str | Sequence[str] | Mapping[str, str],
    label: str,
    *,
    task: Task = "binary",
    positive: str | float | None = None,
    unlabelled: str | Sequence[str] = (),
    duration: str | None = None,
    threshold: float | Sequence[float] = (),
    top: float | Sequence[float] = (),
    decision: str | None = None,
    by: str | Sequence[str] = (),
    weight: str | None = None,
    sample_weight: str | None = None,
    bin_width: float | None = None,
    higher_is_positive: bool = True,
    reading: Mapping[str, str | None] | None = None,
    sweep: bool = False,
    report: str | PathLike[str] | None = None,
) -> pl.DataFrame:
    """One row per score, group and cut, with the columns of the `metrics` and `confusion` tables.

    Scores that all lie in [0, 1] are probabilities, and are cut at 0.5 unless `threshold` or `top` is given.
    Other scores are ranks. Of several scores the first is the champion, and the others' rows also get the columns of
    `comparisons`. A multiclass `score` is the predicted class or a mapping from class to probability column, and
    its rows also get lists of `classes` and `class_matrix`.

    `reading` takes the keys of a source in the config, such as `decimal` or `table`. `sweep` adds a range of
    thresholds, and marks in `best_f1` the best of all there are. `report` names an HTML file to write as well.

    >>> rows = pl.DataFrame({"p": [0.9, 0.5, 0.5], "y": [1, 1, 0]})
    >>> evaluate(rows, score="p", label="y").select("concordant", "tied", "auc").row(0)
    (1, 1, 0.75)
    """
    labels, cuts, weights = (task, positive, unlabelled, duration), (threshold, top, decision), (weight, sample_weight)
    prepared = prepare(
        data, Question(score, label, *labels, *cuts, by, *weights, bin_width, higher_is_positive, reading)
    )
    if report is not None:
        write_report(prepared, data, report)
    return figures(prepared, sweep=sweep)


def write_report(evaluation: Evaluation, data: Data, out: str | PathLike[str]) -> None:
    from scorewatch.flows.report import chosen_path, one_period

    # Only the last part of a location, since a URL may hold a password or a token.
    title = Path(urlsplit(fspath(data)).path).name if isinstance(data, str | PathLike) else ""
    samples, scoring, fields, _, bin_width = evaluation
    one_period.write(samples, scoring, fields, bin_width, title or "Evaluation", chosen_path(out))
