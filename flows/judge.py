"""Judge a monitor's stored windows, and store its incidents."""

import datetime as dt

import polars as pl
from polars import col

from scorewatch.configs.schema import Monitor
from scorewatch.flows.ledger import Ledger
from scorewatch.flows.request import Request
from scorewatch.metrics.rules import book
from scorewatch.metrics.rules.findings import Finding
from scorewatch.metrics.rules.incidents import message, value
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.rules.waiting import waiting
from scorewatch.metrics.windows import PERIOD, WHOLE_POPULATION, first_day
from scorewatch.warehouse import catalog
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import TABLES, conform, schema

KIND = ["model", "grain", "segment", "segment_value", "metric", "rule", "severity"]
"""Incidents of one kind that overlap are the same incident."""
JUDGED = schema((pl.Date, "until"))
OPEN = schema((pl.String, " ".join(KIND)), (pl.Date, "opened latest"), (pl.String, "message"))
"""The open incidents, each with the `latest` window in which it holds."""
_FOUND = pl.Schema(OPEN | schema((pl.Date, "closed"), (pl.Float64, "value expected")))


def judge(history: History, name: str, monitor: Monitor, request: Request) -> pl.DataFrame:
    """Returns all of the monitor's rows of `alerts`."""
    stored, until = history.read("alerts", name), _until(request, _judged_until(history, name))
    found = _frame(name, book.incidents(_record(history, name, monitor, until)))
    alerts = conform(_with_detection_times(found, stored).with_columns(monitor=pl.lit(name)), TABLES["alerts"])
    states = {"judged": pl.DataFrame({"until": [until]}), "open": conform(found.filter(col("closed").is_null()), OPEN)}
    with history.transaction() as change:
        if not alerts.equals(stored):
            history.write(change, "alerts", history.file("alerts", name), alerts)
        for state, rows in states.items():
            if not rows.equals(history.read_state(name, state, rows.schema)):
                history.write_state(change, name, state, rows)
    return alerts


def not_judged(history: History, name: str, monitor: Monitor) -> pl.DataFrame:
    """For `status`: each `model`, and in `not_judged` what the rules are still waiting for, and why."""
    return waiting(_record(history, name, monitor, _judged_until(history, name), only_metrics=True))


def _judged_until(history: History, name: str) -> dt.date:
    judged = history.read_state(name, "judged", JUDGED)
    return judged.item() if len(judged) else catalog.EARLIEST_DAY


def _until(request: Request, before: dt.date) -> dt.date:
    """A backfill of an old range leaves later days judged, unless they were judged ahead of time."""
    if request.command == "run":
        return request.last_day
    return max(request.last_day, min(before, max(request.as_of, dt.datetime.now(dt.UTC).date())))


def _record(history: History, name: str, monitor: Monitor, until: dt.date, *, only_metrics: bool = False) -> Record:
    ledger = Ledger.load(history, name)
    contents, units = (history.read_state(name, part, catalog.SCHEMAS[part]) for part in ("contents", "units"))
    grains = monitor.grains if monitor.limits or monitor.champion else [monitor.finest_grain]
    tomorrow = pl.lit(until + dt.timedelta(days=1))
    ended = pl.any_horizontal((col("grain") == grain) & (col("date") < first_day(tomorrow, grain)) for grain in grains)
    columns, baseline = book.columns(monitor), ledger.baseline_of(monitor)
    metrics = history.read("metrics", name, columns.pop("metrics")).filter(ended)
    for grain in set(grains) - {"day"}:
        # A week or month that was computed before it ended, and not since, lacks some of its days.
        period = {"grain": pl.lit(grain), "date": first_day(col("day"), grain)}
        seen = ledger.days.with_columns(**period).group_by(PERIOD).agg(col("as_of").max())
        partial = contents.with_columns(**period).join(seen, on=PERIOD).filter(col("day") >= col("as_of"))
        metrics = metrics.join(partial, on=PERIOD, how="anti")
    in_source = contents.select("model", date=first_day(col("day").clip(catalog.EARLIEST_DAY), monitor.finest_grain))
    computed = metrics.filter(WHOLE_POPULATION, grain=monitor.finest_grain)
    losses = ledger.losses().filter(~col("retention")) if ledger.days["frozen"].any() else ledger.days.clear()
    return Record(
        monitor=monitor,
        until=until,
        metrics=metrics,
        tables={} if only_metrics else {table: history.read(table, name, names) for table, names in columns.items()},
        spans=ledger.spans_of(monitor),
        references=baseline.references,
        developed=baseline.developed,
        uncomputed=in_source.join(computed, on=["model", "date"], how="anti"),
        arrivals=units.drop_nulls("outcome_day").group_by(day="outcome_day").agg(col("rows").sum()),
        losses=ledger.days.join(losses, on=["model", "day"], how="semi"),
        lag=_usual_lag(history, name, monitor, until),
    )


def _usual_lag(history: History, name: str, monitor: Monitor, until: dt.date) -> dt.timedelta:
    if monitor.waits or not (monitor.outcomes and monitor.outcomes.time):
        return dt.timedelta()
    links = history.read_state(name, "links", catalog.SCHEMAS["links"]).filter(col("outcome_day") <= until)
    lags = links.filter(col("outcome_day") >= col("day")).unique(["day", "outcome_day"])
    return lags.select((col("outcome_day") - col("day")).median()).item() or dt.timedelta()


def _frame(name: str, incidents: list[Finding]) -> pl.DataFrame:
    rows = [
        (
            *each.move.series[:4],
            *(each.metric, each.rule, each.severity, each.opened, each.latest, message(name, each)),
            *(each.closed, value(each), float(each.move.expected)),
        )
        for each in incidents
    ]
    return pl.DataFrame(rows, schema=_FOUND, orient="row").sort("opened", *KIND, "message")


def _with_detection_times(found: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """An incident keeps the time at which it was first seen, even when late labels move it."""
    found, now = found.with_row_index(), dt.datetime.now(dt.UTC)
    if found.is_empty() or stored.is_empty():
        return found.with_columns(detected_at=now)
    opening = [*KIND, "opened"]
    found = found.join(stored.group_by(opening).agg(col("detected_at").min()), on=opening, how="left")
    moved = stored.join(found, on=opening, how="anti").sort("opened")
    moved = moved.select(*KIND, was_detected="detected_at", was_opened="opened", was_closed="closed")
    # Of those, the one that opened last before an incident's end overlaps it, if any does.
    nearest = found.sort("latest").join_asof(
        moved, left_on="latest", right_on="was_opened", by=KIND, check_sortedness=False
    )
    overlaps = col("was_closed").is_null() | (col("was_closed") > col("opened"))
    inherited = pl.when(overlaps).then("was_detected")
    return nearest.with_columns(detected_at=pl.coalesce("detected_at", inherited, pl.lit(now))).sort("index")
