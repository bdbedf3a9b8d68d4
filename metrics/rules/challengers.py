"""The rule that a challenger is reliably better than the champion."""

import datetime as dt
from collections.abc import Iterator

import polars as pl
from polars import col

from scorewatch.metrics.rules.cusum import Chart
from scorewatch.metrics.rules.drift import Signal, Watch, follow
from scorewatch.metrics.rules.findings import Finding, Move, shown
from scorewatch.metrics.rules.quality import RANKING_SIZES
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.windows import WHOLE_POPULATION

LEAST_GAIN = 0.005
# Good news can wait for a second window.
SUDDEN, SLOW = Chart(slack=2.0, alarm=4.0, longest_step=2.5), Chart(slack=0.3, alarm=10.0, longest_step=2.5)


def challenger(record: Record) -> Iterator[Finding]:
    """A p-value looked at every day soon falls below any level, so the differences are summed in a CUSUM instead."""
    champion, shared = record.monitor.champion, col("n_shared")
    if champion is None:
        return

    def story(move: Move, usual: float, reference: str) -> str:
        return f"shows that it is reliably better than the champion, {champion}: ahead by {shown(move.value)}"

    # The champion is the reference, so every window is judged.
    windows = record.beside("comparisons").filter("covered", WHOLE_POPULATION)
    windows = windows.with_columns(start=dt.date(1970, 1, 1), end=dt.date(1970, 1, 1))
    size = RANKING_SIZES["binary"] * shared / col("n_labelled")
    variance = (col("se") ** 2 + 1 / (12 * size**2)).fill_null(1 / (6 * size))
    columns = "n_shared, challenger_auc, champion_auc, auc_difference, p_value"
    signal = Signal(
        "auc_difference", col("auc_difference"), size, variance, shared, 0.002, columns, "shared labelled row"
    )
    watch = Watch("challenger", lambda _: LEAST_GAIN, sudden=SUDDEN, slow=SLOW, story=story)
    # A model may rank no better within a day, and yet be far better at telling days apart.
    for grain in record.monitor.grains:
        yield from follow(record, windows, signal._replace(anchor=pl.lit(0.0), doubt=0.01, grain=grain), watch)
