"""Every figure of a set of windows, in two stages.

`tally` reads the scores, and runs once per batch. `figures` needs only the tallies, and runs once for all batches.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics import bins, reference
from scorewatch.metrics.calibration import calibration_figures, calibration_sums
from scorewatch.metrics.confusion import confusion_counts, confusion_figures, flagged
from scorewatch.metrics.ranking import rank_figures, rank_notes, rank_sums
from scorewatch.metrics.samples import SET_ASIDE, counts, oriented, reasons
from scorewatch.metrics.windows import WHOLE_POPULATION, WINDOW


class Tallies(NamedTuple):
    """One frame for each history table of the same name."""

    metrics: pl.DataFrame
    confusion: pl.DataFrame
    score_bins: pl.DataFrame
    curves: pl.DataFrame


def tally(samples: pl.DataFrame, references: pl.DataFrame, scoring: Scoring) -> Tallies:
    samples = reference.attach(samples, references, scoring)
    ranked = oriented(samples, scoring.higher_is_positive)
    windows, binned = samples.select(WINDOW), bins.bin_lists(samples)
    sums = [samples.select(*SET_ASIDE, **counts()), rank_sums(ranked), calibration_sums(samples, scoring)]
    whole = ranked.filter(WHOLE_POPULATION)
    curves = flagged(whole, col("cuts") if scoring.higher_is_positive else col("cuts") * -1.0)
    return Tallies(
        metrics=pl.concat([windows, *sums, bins.psi(binned).to_frame()], how="horizontal"),
        confusion=confusion_counts(ranked, scoring, WINDOW),
        score_bins=windows.hstack(binned),
        curves=whole.select(*WINDOW, "cuts").hstack(curves.select("tp", "fp")),
    )


def figures(batches: Sequence[Tallies], scoring: Scoring, *, has_reference: bool = True) -> Tallies:
    tallies = Tallies(*(pl.concat(frames, rechunk=True) for frames in zip(*batches, strict=True)))
    scored = col("n_predictions") > 0
    notes = {"no scores": ~scored, **rank_notes()}
    notes["no reference, so no PSI"] = scored & col("psi").is_null() & has_reference
    return tallies._replace(
        metrics=calibration_figures(rank_figures(tallies.metrics)).with_columns(note=reasons(notes)),
        confusion=confusion_figures(tallies.confusion) if scoring.cuts else tallies.confusion,
        score_bins=bins.bin_rows(tallies.score_bins, WINDOW),
    )
