"""Incidents, each with the segments that moved most."""

from typing import Any

import polars as pl
from polars import col

from scorewatch.flows.report.tables import CUT, MODEL, Subject, with_windows
from scorewatch.metrics import periods
from scorewatch.metrics.glossary import METRICS, Metric
from scorewatch.metrics.windows import SEGMENT, WHOLE_POPULATION

MOST_EXPLAINED = 60
MOST_SEGMENTS = 5
RULES = {
    "ranking": "Ranking got worse",
    "too_good": "Too good to be true",
    "calibration": "Calibration got worse",
    "cuts": "Worse at a cut",
    "score_shift": "Scores shifted",
    "volume": "Predictions fell",
    "outcomes": "Outcomes fell",
    "source_loss": "Source rows lost",
    "limit": "Past a limit",
}
_PLACE = ["incident", *SEGMENT]


def listed(alerts: pl.DataFrame) -> pl.DataFrame:
    """Numbered. Open ones come first, by severity and then oldest first, since a cause precedes its effects."""
    is_open, opened = col("closed").is_null(), col("opened").to_physical()
    is_urgent = is_open & (col("severity") == "critical")
    order = [~is_open, ~is_urgent, pl.when(is_open).then(opened).otherwise(-opened), *MODEL, "metric", "rule"]
    return alerts.sort(order).with_row_index("incident")


def explained(
    alerts: pl.DataFrame, subjects: dict[str, Subject], metrics: pl.DataFrame, confusion: pl.DataFrame
) -> list[dict[str, Any]]:
    """Every open incident and the latest closed ones. The first `MOST_EXPLAINED` have their `movers`."""
    if alerts.is_empty():
        return []
    known = [name for name, metric in METRICS.items() if metric.at_cut or name in metrics.columns]
    headline = col("monitor").replace_strict({name: about.headline for name, about in subjects.items()})
    alerts = alerts.with_columns(compared=pl.when(col("metric").is_in(known)).then("metric").otherwise(headline))
    segments = metrics.filter(~WHOLE_POPULATION & col("finest"))
    movers: dict[int, list[dict[str, Any]]] = {}
    # Lost rows freeze their windows, so no segment's figures show the loss.
    explicable = alerts.head(MOST_EXPLAINED if len(segments) else 0).filter(col("rule") != "source_loss")
    for (name,), incidents in explicable.group_by("compared"):
        for row in _movers(METRICS[name], incidents, segments, confusion).to_dicts():
            movers.setdefault(row["incident"], []).append(row)
    shown = alerts.filter(col("closed").is_null() | (col("incident") < MOST_EXPLAINED))
    return [_described(row, movers.get(row["incident"], [])) for row in shown.to_dicts()]


def _described(row: dict[str, Any], movers: list[dict[str, Any]]) -> dict[str, Any]:
    account, _, query = (row["message"] or "").partition("\nLook further: ")
    words = {"title": RULES.get(row["rule"], row["rule"]), "account": account, "query": query}
    return row | words | {"compared": METRICS[row["compared"]], "movers": movers}


def _movers(metric: Metric, incidents: pl.DataFrame, segments: pl.DataFrame, confusion: pl.DataFrame) -> pl.DataFrame:
    """Each segment value's figure `before`, in the reference, and `during` the incident.

    An incident does not record its cut, so the one at which a segment moved most stands for it.
    """
    windows = segments.join(incidents.select(*MODEL, "incident", "opened", "closed"), on=MODEL)
    # One that opened and closed in the same window still covers that window.
    lasts = (col("date") < col("closed")) | (col("date") == col("opened"))
    during = windows.filter((col("date") >= col("opened")) & lasts.fill_null(True))
    keys = [*_PLACE, *CUT] if metric.at_cut else _PLACE
    before = _figure(metric, windows.filter("in_reference"), confusion).select(
        *keys, before="value", rows_before="rows"
    )
    after = _figure(metric, during, confusion).select(*keys, during="value", rows="rows")
    both = before.join(after, on=keys, how="full", coalesce=True, nulls_equal=True)
    if metric.style == "count":  # a value that vanished or appeared has moved
        both = both.with_columns(col("before", "during", "rows").fill_null(0))
    change = col("during") - col("before")
    # Without an allowance for size, the smallest segments would top every list by chance alone.
    evidence = change.abs() * (1 if metric.style == "count" else (1 / col("rows") + 1 / col("rows_before")) ** -0.5)
    return (
        both.with_columns(change=change, evidence=evidence)
        .drop_nulls("change")
        .sort("evidence", *keys, descending=[True] + [False] * len(keys))
        .filter(*(col(name).eq_missing(col(name).first().over("incident")) for name in CUT if name in keys), True)
        .filter(pl.int_range(pl.len()).over("incident") < MOST_SEGMENTS)
    )


def _figure(metric: Metric, windows: pl.DataFrame, confusion: pl.DataFrame) -> pl.DataFrame:
    """The metric's `value` over the windows of each incident and segment value, and the `rows` behind it."""
    rows = "n_labelled" if metric.needs_labels and metric.style != "count" else "n_predictions"
    if metric.at_cut:
        found = periods.pooled_ratios(with_windows(confusion, windows, ["incident"]), [*_PLACE, *CUT])
        return found.with_columns(value=metric.name, rows=rows)
    counted = windows.filter(col("mature") | (not metric.needs_labels))
    if metric.style == "count":  # a window in which the value is absent counts as 0
        counted = counted.with_columns(value=col(metric.name) / col("date").n_unique().over("incident"))
        return counted.group_by(_PLACE).agg(col("value").sum(), rows=col(rows).sum())
    sizes = counted.group_by(_PLACE).agg(rows=col(rows).sum())
    return periods.means(counted, _PLACE, [metric]).rename({metric.name: "value"}).join(sizes, on=_PLACE)
