"""Every figure of a set of windows, in two stages.

`tally` reads the scores, and runs once per batch. `figures` needs only the tallies, and takes many batches.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics import bins, reference
from scorewatch.metrics.calibration import calibration_figures, calibration_sums
from scorewatch.metrics.confusion import confusion_counts, confusion_figures, cut_scores, flagged
from scorewatch.metrics.frames import reasons
from scorewatch.metrics.lists import flat
from scorewatch.metrics.ranking import rank_figures, rank_limits, rank_notes, rank_sums
from scorewatch.metrics.samples import CLASSES, SET_ASIDE, oriented
from scorewatch.metrics.stretches import LARGE_BATCH
from scorewatch.metrics.weights import counts, reweighted, with_ratios
from scorewatch.metrics.windows import WHOLE_POPULATION, WINDOW

_NOTHING = pl.DataFrame()


class Tables(NamedTuple):
    """One frame for each history table of the same name."""

    metrics: pl.DataFrame = _NOTHING
    confusion: pl.DataFrame = _NOTHING
    score_bins: pl.DataFrame = _NOTHING
    curves: pl.DataFrame = _NOTHING
    classes: pl.DataFrame = _NOTHING
    class_matrix: pl.DataFrame = _NOTHING


class Tallies(NamedTuple):
    plain: Tables
    weighted: Tables | None
    """The same again under the sample weights, if there are any."""
    of_task: Tables
    """Finished figures of a task that is not binary."""


def tally(
    samples: pl.DataFrame,
    references: pl.DataFrame,
    scoring: Scoring,
    classes: Sequence[str] = (),
    bin_width: float | None = None,
) -> Tallies:
    """`classes` are those with a probability column. `bin_width` rounds scores down before pairs are counted."""
    # Only the whole population has a curve, so a segment needs no cuts beyond the fixed ones.
    samples = reference.attach(samples, references.with_columns(pl.when(WHOLE_POPULATION).then("cuts")), scoring)
    cuts = cut_scores(oriented(samples, scoring.higher_is_positive), scoring) if scoring.cuts else []
    plain, weighted, of_task = _tally(samples, scoring, cuts, bin_width), reweighted(samples), {}
    if weighted is not None:
        weighted = weighted.with_columns(reference_counts=pl.coalesce("reference_weights", "reference_counts"))
    if scoring.task != "binary":
        from scorewatch.metrics.tasks import task_tables

        of_task = task_tables(samples, scoring, list(classes))
    return Tallies(plain, None if weighted is None else _tally(weighted, scoring, cuts, bin_width), Tables(**of_task))


def _tally(samples: pl.DataFrame, scoring: Scoring, cuts: list[pl.Series], bin_width: float | None) -> Tables:
    if scoring.task != "binary":
        return _of_scores(samples, scoring)
    paired = ranked = oriented(samples, scoring.higher_is_positive)
    if bin_width:
        rounded = samples.with_columns(col(*CLASSES).list.eval((pl.element() * (1 / bin_width)).floor()))
        paired = oriented(rounded, scoring.higher_is_positive)
    is_large = len(flat(paired["negative"])) > LARGE_BATCH
    with ThreadPoolExecutor(1) as beside:
        ranks = beside.submit(rank_sums, paired).result if is_large else partial(rank_sums, paired)
        tables, curves = _of_scores(samples, scoring), flagged(ranked, col("cuts") * scoring.sign)
    return tables._replace(
        metrics=tables.metrics.hstack(ranks()),
        confusion=confusion_counts(ranked, curves, scoring, cuts),
        curves=samples[[*WINDOW, "cuts"]].hstack(curves).filter(WHOLE_POPULATION),
    )


def _of_scores(samples: pl.DataFrame, scoring: Scoring) -> Tables:
    """What every task has: counts, calibration and bins."""
    windows, binned = samples[WINDOW], bins.bin_lists(samples)
    sums = [*samples[list(SET_ASIDE)], *counts(samples), *calibration_sums(samples, scoring), bins.psi(binned)]
    return Tables(windows.hstack(sums), score_bins=windows.hstack(binned))


def figures(batches: Sequence[Tallies], scoring: Scoring, *, has_reference: bool = True) -> Tables:
    tables = _figures(_joined([batch.plain for batch in batches]), scoring)
    if batches[0].weighted is not None:
        weighted = _figures(_joined([batch.weighted for batch in batches if batch.weighted]), scoring)
        tables = Tables(*map(with_ratios, tables, weighted, strict=True))
    scored = col("n_predictions") > 0
    notes = {"no scores": ~scored, "no labels": scored & (col("n_labelled") == 0)}
    if scoring.task == "binary":
        notes |= rank_notes()
        tables = tables._replace(metrics=tables.metrics.with_columns(note=pl.lit(None, pl.String)))
    else:
        tables = _with_task(tables, _joined([batch.of_task for batch in batches]), scoring)
    notes["no reference, so no PSI"] = scored & col("psi").is_null() & has_reference
    note = pl.concat_str(reasons(notes), "note", separator="; ", ignore_nulls=True).replace("", None)
    return tables._replace(metrics=tables.metrics.with_columns(**rank_limits(scoring.rank_index), note=note))


def _figures(tallies: Tables, scoring: Scoring) -> Tables:
    metrics, binned = calibration_figures(tallies.metrics), bins.bin_rows(tallies.score_bins, WINDOW)
    if scoring.task != "binary":
        return Tables(metrics, score_bins=binned)
    return tallies._replace(
        metrics=rank_figures(metrics),
        confusion=confusion_figures(tallies.confusion) if len(tallies.confusion) else _NOTHING,
        score_bins=bins.grade_figures(binned, scoring),
    )


def _with_task(tables: Tables, of_task: Tables, scoring: Scoring) -> Tables:
    """A survival task counts events as positives. The others have none."""
    absent = [] if scoring.task == "survival" else ["n_positive", "n_negative", "positive_rate"]
    metrics = tables.metrics.drop(absent).with_columns(somers_d=pl.lit(None, pl.Float64)).with_columns(of_task.metrics)
    pair_counts = pl.selectors.by_name("pairs", "concordant", "discordant", "tied", require_all=False)
    return of_task._replace(
        metrics=metrics.with_columns(pair_counts.fill_null(0)), score_bins=tables.score_bins.drop(absent, strict=False)
    )


def without_scores(metrics: pl.DataFrame) -> pl.DataFrame:
    """Drop what means nothing when a class is predicted with no probability."""
    return metrics.drop("mean_score", "mean_labelled_score", "psi")


def _joined(batches: Sequence[Tables]) -> Tables:
    return Tables(*(pl.concat(frames, rechunk=False) for frames in zip(*batches, strict=True)))
