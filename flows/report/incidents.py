"""Incidents, each with the segments and features that moved most."""

from collections import defaultdict
from datetime import date
from typing import Any

import polars as pl
from polars import col

from scorewatch.flows.report.tables import CUT, MODEL, WINDOW, Subject, with_windows
from scorewatch.metrics import periods
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.glossary import Metric
from scorewatch.metrics.rules.incidents import BEFORE_QUERY
from scorewatch.metrics.windows import SEGMENT, WHOLE_POPULATION

MOST_EXPLAINED = 60
MOST_LISTED = 5
RULES = {
    "ranking": "Ranking got worse",
    "too_good": "Too good to be true",
    "calibration": "Calibration got worse",
    "cuts": "Worse at a cut",
    "error": "Errors grew",
    "challenger": "A challenger is better",
    "feature_drift": "Features drifted",
    "score_shift": "Scores shifted",
    "volume": "Predictions fell",
    "outcomes": "Outcomes fell",
    "source_loss": "Source rows lost",
    "limit": "Past a limit",
}
FEATURE_PSI = "feature_psi"
_PLACE = ["incident", *SEGMENT]
# One that opened and closed in the same window still covers that window.
_IS_OPEN = (col("date") == col("opened")) | col("date").is_between("opened", col("closed").fill_null(date.max), "left")


def listed(alerts: pl.DataFrame) -> pl.DataFrame:
    """Numbered. Open ones come first, by severity and then oldest first, since a cause precedes its effects."""
    is_open, opened = col("closed").is_null(), col("opened").to_physical()
    is_urgent = is_open & (col("severity") == "critical")
    order = [~is_open, ~is_urgent, pl.when(is_open).then(opened).otherwise(-opened), *MODEL, "metric", "rule"]
    return alerts.sort(order).with_row_index("incident")


def explained(
    alerts: pl.DataFrame,
    subjects: dict[str, Subject],
    metrics: pl.DataFrame,
    confusion: pl.DataFrame,
    features: pl.DataFrame,
) -> list[dict[str, Any]]:
    """Every open incident and the latest closed ones. The first `MOST_EXPLAINED` have `movers` and `features`."""
    if alerts.is_empty():
        return []
    shown = alerts.filter(col("closed").is_null() | (col("incident") < MOST_EXPLAINED))
    described = {row["incident"]: _described(row, subjects[row["monitor"]], metrics) for row in shown.to_dicts()}
    # Lost rows freeze their windows, so no figure shows the loss, and a challenger can be better with nothing moved.
    explicable = alerts.head(MOST_EXPLAINED).filter(~col("rule").is_in(["source_loss", "challenger"]))
    finest = metrics.filter("finest")
    segments, by_metric = finest.filter(~WHOLE_POPULATION), defaultdict(list)
    # Features are measured for the whole population only.
    for number in explicable.filter(col("metric") != FEATURE_PSI)["incident"] if len(segments) else ():
        by_metric[described[number]["compared"]].append(number)
    for metric, numbers in by_metric.items():
        for row in _movers(metric, alerts.filter(col("incident").is_in(numbers)), segments, confusion).to_dicts():
            described[row["incident"]]["movers"].append(row)
    if len(features):
        for row in _drifted(explicable, features.join(finest, on=WINDOW, how="semi")).to_dicts():
            described[row["incident"]]["features"].append(row)
    return list(described.values())


def _described(row: dict[str, Any], about: Subject, metrics: pl.DataFrame) -> dict[str, Any]:
    """A rule or a metric that has no words here shows under its own name, and is `compared` on the headline."""
    account, _, query = (row["message"] or "").partition(BEFORE_QUERY)
    title = RULES.get(row["rule"]) or row["rule"].replace("_", " ").capitalize()
    own = about.glossary.metrics.get(row["metric"])
    is_stored = own and not own.estimated and (own.at_cut or own.name in metrics.columns)
    is_of_features = row["metric"] == FEATURE_PSI
    return row | {
        "title": title,
        "account": account,
        "query": query,
        "label": own.label if own else "Feature PSI" if is_of_features else row["metric"],
        "is_of_features": is_of_features,
        "compared": own if is_stored else about.glossary.metrics[about.headline],
        "movers": [],
        "features": [],
    }


def _drifted(incidents: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """The features with the highest mean PSI while each incident was open."""
    during = features.join(incidents.select(*MODEL, "incident", "opened", "closed"), on=MODEL).filter(_IS_OPEN)
    shares = col("missing_share", "reference_missing_share", "new_share")
    found = during.group_by("incident", "feature").agg(
        col("feature_psi").mean(),
        ratio((shares * col("n_rows")).sum(), col("n_rows").sum()),
        col("new_categories").sort_by("date").drop_nulls().last(),
    )
    ranked = found.drop_nulls("feature_psi").sort("feature_psi", "feature", descending=[True, False])
    return ranked.filter(pl.int_range(pl.len()).over("incident") < MOST_LISTED)


def _movers(metric: Metric, incidents: pl.DataFrame, segments: pl.DataFrame, confusion: pl.DataFrame) -> pl.DataFrame:
    """Each segment value's figure `before`, in the reference, and `during` the incident.

    If no window is in the reference, as with a development sample, those before the incident stand in.
    An incident does not record its cut, so the one at which a segment moved most stands for it.
    """
    windows = segments.join(incidents.select(*MODEL, "incident", "opened", "closed"), on=MODEL)
    windows = windows.with_columns(stands_in=~col("in_reference").any().over("incident"))
    earlier = windows.filter(col("in_reference") | (col("stands_in") & (col("date") < col("opened"))))
    keys = [*_PLACE, *CUT] if metric.at_cut else _PLACE
    before = _figure(metric, earlier, confusion).select(*keys, before="value", rows_before="rows")
    after = _figure(metric, windows.filter(_IS_OPEN), confusion).select(*keys, during="value", rows="rows")
    both = before.join(after, on=keys, how="full", coalesce=True, nulls_equal=True)
    if metric.style == "count":  # a value that vanished or appeared has moved
        both = both.with_columns(col("before", "during", "rows").fill_null(0))
    change = col("during") - col("before")
    # Without an allowance for size, the smallest segments would top every list by chance alone.
    evidence = change.abs() * (1 if metric.style == "count" else (1 / col("rows") + 1 / col("rows_before")) ** -0.5)
    return (
        both.with_columns(change=change, evidence=evidence)
        .drop_nulls("change")
        .join(windows.select("incident", "stands_in").unique(), on="incident")
        .sort("evidence", *keys, descending=[True] + [False] * len(keys))
        .filter(*(col(name).eq_missing(col(name).first().over("incident")) for name in CUT if name in keys), True)
        .filter(pl.int_range(pl.len()).over("incident") < MOST_LISTED)
    )


def _figure(metric: Metric, windows: pl.DataFrame, confusion: pl.DataFrame) -> pl.DataFrame:
    """The metric's `value` over the windows of each incident and segment value, and the `rows` behind it."""
    rows = "n_labelled" if metric.needs_labels and metric.style != "count" else "n_predictions"
    keys = [*_PLACE, *CUT] if metric.at_cut else _PLACE
    if metric.at_cut:
        windows = with_windows(confusion, windows, ["incident"])
    if metric.at_cut and metric.pooled:
        return periods.pooled_ratios(windows, keys).with_columns(value=metric.name, rows=rows)
    counted = windows.filter(col("mature") | (not metric.needs_labels))
    if metric.style == "count":  # a window in which the value is absent counts as 0
        counted = counted.with_columns(value=col(metric.name) / col("date").n_unique().over("incident"))
        return counted.group_by(keys).agg(col("value").sum(), rows=col(rows).sum())
    sizes = counted.group_by(keys).agg(rows=col(rows).sum())
    return periods.means(counted, keys, [metric]).rename({metric.name: "value"}).join(sizes, on=keys, nulls_equal=True)
