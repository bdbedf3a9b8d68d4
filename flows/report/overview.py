"""The first screen: a row for each model, worst first."""

from enum import Enum
from typing import Any

import polars as pl
from polars import col

from scorewatch.flows.report.tables import MODEL, Subject, alike
from scorewatch.metrics.glossary import Metric
from scorewatch.metrics.ranking import Z_95
from scorewatch.metrics.windows import WHOLE_POPULATION

Row = dict[str, Any]
SPARKLINE_WINDOWS = 90
SPARKLINE_WIDTH, SPARKLINE_HEIGHT = 140, 30
LEAST_SPARKLINE_RANGE = 0.1  # so that noise in a steady model looks flat
ESTIMATE_TOLERANCE = 0.02  # of AUC, beyond sampling error
USUAL_WAIT = {"day": 3, "week": 7, "month": 31}  # days without predictions


class State(Enum):
    """Worst first."""

    CRITICAL = "Critical"
    FAILED = "Run failed"
    WARNING = "Warning"
    STALE = "No recent data"
    EMPTY = "No history"
    WAITING = "Not judged yet"
    HEALTHY = "No alerts"
    RETIRED = "Retired"


def rows(
    status: pl.DataFrame,
    subjects: dict[str, Subject],
    metrics: pl.DataFrame,
    references: pl.DataFrame,
    alerts: pl.DataFrame,
    days: pl.DataFrame,
) -> list[Row]:
    whole = metrics.filter(WHOLE_POPULATION & col("finest"))
    figures = pl.concat(
        _headline(about.glossary.metrics[about.headline], windows, references.filter(WHOLE_POPULATION))
        for about, windows in alike(whole, subjects)
    )
    critical = alerts.lazy().filter(col("closed").is_null(), severity="critical").select(*MODEL, critical=True)
    gaps = days.lazy().group_by(MODEL).agg(longest_gap=col("day").sort().diff().max().dt.total_days())
    found = status.lazy()
    for more in (figures, critical.unique(), gaps, _estimate(whole)):
        found = found.join(more, on=MODEL, how="left")
    ordered = found.sort("gain", *MODEL, nulls_last=True).collect(engine="in-memory")
    described = [_described(row, subjects[row["monitor"]]) for row in ordered.to_dicts()]
    return sorted(described, key=lambda row: list(State).index(row["state"]))


def _described(row: Row, about: Subject) -> Row:
    row = row if about.has_outcomes else row | {"label_coverage": None}
    words = {"metric": about.glossary.metrics[about.headline], "is_champion": row["model"] == (about.champion or "")}
    return row | words | {"state": _state(row, about), "remark": _remark(row)}


def _state(row: Row, about: Subject) -> State:
    holds = {
        State.CRITICAL: row["critical"],
        State.FAILED: _has_failed(row),
        State.WARNING: row["open_alerts"],
        State.RETIRED: row["retired"],
        # A weekly or monthly batch is not late until it has been quiet for longer than ever before.
        State.STALE: (row["days_behind"] or 0) > max(row["longest_gap"] or 0, USUAL_WAIT[about.grain]),
        State.EMPTY: row["model"] is None,
        State.WAITING: _is_waiting(row),
    }
    return next((state for state, it_holds in holds.items() if it_holds), State.HEALTHY)


def _remark(row: Row) -> str | None:
    if _has_failed(row):
        return f"The last run {row['result']}"
    return f"Not judged by {row['not_judged']}." if _is_waiting(row) else None


def _is_waiting(row: Row) -> bool:
    """The newest windows always wait for labels. This is a model whose headline has never been judged."""
    return bool(row["model"] is not None and row["not_judged"] and not (row["final"] and row["past_reference"]))


def _has_failed(row: Row) -> bool:
    return row["result"] not in (None, "ok")


def _estimate(windows: pl.DataFrame) -> pl.LazyFrame:
    """The estimated AUC of each model's last ended window, if that still waits for labels.

    An estimate that the latest measured AUC has proved wrong would only reassure, and is left out.
    """
    estimate = col("estimated_auc") if "estimated_auc" in windows.columns else pl.lit(None, pl.Float64)
    missed = pl.when("settled").then((estimate - col("auc")).abs() > 3 * col("auc_se") + ESTIMATE_TOLERANCE)
    ended = windows.lazy().filter("ended").with_columns(estimate=estimate, estimate_date="date", missed=missed)
    last = ended.group_by(MODEL).agg(
        col("settled", "estimate", "estimate_date").last(), col("missed").drop_nulls().last()
    )
    return last.filter(~col("settled"), col("missed").ne_missing(True)).drop("settled", "missed")


def _headline(metric: Metric, windows: pl.DataFrame, references: pl.DataFrame) -> pl.LazyFrame:
    """Each model's latest value and sparkline. Windows that may still change count only while it has no other."""
    nothing = pl.lit(None, pl.Float64)
    reference = col(metric.name) if metric.name in references.columns else nothing
    final = col("settled" if metric.needs_labels else "ended")
    defined = (
        windows.lazy()
        .filter(col(metric.name).is_not_null())
        .filter(final | ~final.any().over(MODEL))
        .select(
            *MODEL,
            "grain",
            "date",
            "past_reference",
            value=metric.name,
            se=col(metric.se) if metric.se else nothing,
            final=final,
        )
        .filter(col("date").rank(descending=True).over(MODEL) <= SPARKLINE_WINDOWS)
        .join(references.lazy().select(*MODEL, reference=reference), on=MODEL, how="left", maintain_order="left")
    )
    low = pl.min_horizontal(col("value").min().over(MODEL), "reference")
    high = pl.max_horizontal(col("value").max().over(MODEL), "reference")
    day = col("date").to_physical()

    def height(value: str) -> pl.Expr:
        share = (col(value) - (col("low") + col("high")) / 2) / (col("high") - col("low")).clip(LEAST_SPARKLINE_RANGE)
        return ((0.5 - share) * SPARKLINE_HEIGHT).round(1)

    across = ((day - day.min()) / (day.max() - day.min())).over(MODEL).fill_nan(1) * SPARKLINE_WIDTH
    change = col("value") - col("reference")
    return (
        defined.with_columns(low=low, high=high, x=across.round(1))
        .with_columns(y=height("value"), reference_y=height("reference"))
        .with_columns(point=pl.format("{},{}", "x", "y"))
        .group_by(MODEL)
        .agg(
            col("grain", "date", "past_reference", "value", "se", "final", "reference", "y", "reference_y").last(),
            "point",
        )
        .with_columns(change=change, gain=change * metric.better, margin=col("se") * Z_95 * metric.se_scale)
    )
