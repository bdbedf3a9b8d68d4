"""Gather a report's contents from history."""

import datetime as dt
from concurrent.futures import Executor
from functools import partial

import polars as pl
from polars import col

from scorewatch.configs.schema import Config, Monitor
from scorewatch.configs.values import GRAINS, Grain
from scorewatch.flows.ledger import Ledger
from scorewatch.flows.report import incidents, overview, payload, reference
from scorewatch.flows.report.page import Contents
from scorewatch.flows.report.tables import MODEL, Subject, Tables, columns, subject, windows_and_cuts
from scorewatch.flows.request import today
from scorewatch.flows.status import status
from scorewatch.metrics.rules.record import with_coverage
from scorewatch.metrics.windows import WHOLE_POPULATION, first_day, last_day
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.history import History
from scorewatch.warehouse.parallel import in_batches

# These keep the file small enough to mail. The first holds a year of 50 models by day, week and month.
MOST_WHOLE_WINDOWS = 22_000
MOST_SEGMENT_WINDOWS = 12_000
# This many rows of `class_matrix` and of `features` take as much room as a window.
CELLS_A_WINDOW, FEATURES_A_WINDOW = 100, 25
BYTES_AT_ONCE = 4_000_000
_TRACK = [*MODEL, "grain", "whole"]


def describe_history(
    config: Config, history: History, as_of: dt.date | None, aside: Executor, *, full: bool
) -> Contents:
    as_of = as_of or _last_as_of(config, history)
    states = aside.submit(_status, config, as_of)
    ledgers = {name: Ledger.load(history, name) for name in config.monitors}
    subjects = {name: _subject(name, monitor) for name, monitor in config.monitors.items()}

    def read(name: str, table: str) -> pl.DataFrame:
        return history.read(table, name, columns(table, subjects[name]))

    stored = {name: windows_and_cuts(partial(read, name), about) for name, about in subjects.items()}
    subjects = {
        name: about._replace(grain=_finest(config.monitors[name], stored[name][0])) for name, about in subjects.items()
    }
    metrics, confusion = (pl.concat(frames, how="diagonal") for frames in zip(*stored.values(), strict=True))
    classes, class_matrix, features = (
        pl.concat((read(name, table) for name in subjects), how="diagonal")
        for table in ("classes", "class_matrix", "features")
    )
    days = _together({name: ledger.days for name, ledger in ledgers.items()})
    spans = _together({name: ledgers[name].spans_of(monitor) for name, monitor in config.monitors.items()})
    spans = spans.select(*MODEL, "start", "end")
    developed = _together({name: ledgers[name].baseline_of(each).developed for name, each in config.monitors.items()})
    metrics = _marked(metrics, subjects, days, spans)
    alerts = incidents.listed(pl.concat(history.read("alerts", name) for name in config.monitors))

    references = reference.figures(subjects, metrics, developed)
    since = None if full else _since(metrics, class_matrix, features)
    shown = Tables(
        _recent(metrics.drop("finest", "in_reference", "past_reference"), since),
        _recent(confusion, since),
        *(_read_recent(subjects, history, table, since) for table in ("score_bins", "curves")),
        *(_recent(rows, since) for rows in (classes, class_matrix, features)),
    )
    context = {
        "references": references,
        "reference_matrices": reference.matrices(subjects, metrics, confusion),
        "reference_classes": reference.classes(metrics, classes),
        "spans": spans,
        "incidents": alerts.drop("message"),
    }
    return Contents(
        title="Model report",
        as_of=as_of,
        data=payload.pack(shown, subjects, context) if len(metrics) else [],
        overview=overview.rows(states.result(), subjects, metrics, references, alerts, days),
        incidents=incidents.explained(alerts, subjects, metrics, confusion, features),
        windows_left_out=len(metrics) - len(shown.metrics),
    )


def _last_as_of(config: Config, history: History) -> dt.date:
    latest = [file for name in config.monitors for file in history.files("runs", name)[-1:]]
    runs = history.read_files("runs", latest, ["started_at", "as_of"])
    return runs.sort("started_at").item(-1, "as_of") if len(runs) else today(config)


def _status(config: Config, as_of: dt.date) -> pl.DataFrame:
    retired = (
        (col("monitor") == name) & col("model").is_in(monitor.retired) for name, monitor in config.monitors.items()
    )
    return status(config, as_of).with_columns(retired=pl.any_horizontal(retired))


def _subject(name: str, monitor: Monitor) -> Subject:
    about = subject(monitor, Fields.of(name, monitor), has_outcomes=monitor.outcomes is not None)
    return about._replace(champion=monitor.champion)


def _finest(monitor: Monitor, metrics: pl.DataFrame) -> Grain:
    # History may not have caught up with an edit to `grains`.
    stored = set(metrics["grain"].unique())
    return next((grain for grain in (*monitor.grains, *GRAINS) if grain in stored), monitor.finest_grain)


def _together(of_monitors: dict[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(rows.with_columns(monitor=pl.lit(name)) for name, rows in of_monitors.items())


def _marked(
    metrics: pl.DataFrame, subjects: dict[str, Subject], days: pl.DataFrame, spans: pl.DataFrame
) -> pl.DataFrame:
    """The windows in order of date, with what the page needs to know of each.

    One is `settled` when its labels are final as the alert rules see it: mature, and not short of its usual share.
    """
    period = [*MODEL, "grain", "date"]
    lost = days.filter("frozen").lazy()
    frozen = pl.concat(
        lost.select(*MODEL, grain=pl.lit(grain), date=first_day(col("day"), grain), frozen=True) for grain in GRAINS
    )
    whole = metrics.filter(WHOLE_POPULATION).select(*period, "mature", "n_labelled", "n_predictions").sort(period)
    covered = with_coverage(whole.with_columns(series=pl.struct(*MODEL, "grain").rle_id())).select(*period, "covered")
    unlabelled = [name for name, about in subjects.items() if not about.has_outcomes]
    finest = col("grain") == col("monitor").replace_strict({name: about.grain for name, about in subjects.items()})
    return (
        metrics.lazy()
        .join(spans.lazy(), on=MODEL, how="left")
        .join(days.lazy().group_by("monitor").agg(col("as_of").max()), on="monitor", how="left")
        .join(frozen.unique(), on=period, how="left")
        .join(covered.lazy(), on=period, how="left")
        .with_columns(
            col("frozen").fill_null(False),
            ended=col("mature") | (last_day() < col("as_of")),
            settled=col("mature") & (col("covered") | col("monitor").is_in(unlabelled)),
            finest=finest,
            # A development sample has no dates.
            in_reference=(finest & (col("date") <= col("end")) & (last_day() >= col("start"))).fill_null(False),
            past_reference=(col("date") > col("end")).fill_null(True),
        )
        .drop("start", "end", "as_of", "covered")
        .sort("date")
        .collect(engine="in-memory")
    )


def _since(metrics: pl.DataFrame, class_matrix: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame | None:
    """The first date to show of each model and grain, for the whole population and for segments. None shows all.

    Every series keeps the same number of its latest windows, and at least one.
    """
    rows = pl.concat(
        table.select(*MODEL, "grain", "date", whole=WHOLE_POPULATION).with_columns(size=1 / per_window)
        for table, per_window in ((metrics, 1), (class_matrix, CELLS_A_WINDOW), (features, FEATURES_A_WINDOW))
    )
    room = pl.when("whole").then(MOST_WHOLE_WINDOWS).otherwise(MOST_SEGMENT_WINDOWS)
    if rows.select((col("size").sum().over("whole") <= room).all()).item():
        return None
    dates = rows.group_by(*_TRACK, "date").agg(col("size").sum())
    dates = dates.with_columns(age=col("date").rank(descending=True).over(_TRACK))
    ages = dates.group_by("whole", "age").agg(col("size").sum()).sort("age")
    fitting = ages.filter((col("size").cum_sum().over("whole") <= room) | (col("age") == 1))
    return dates.join(fitting, on=["whole", "age"], how="semi").group_by(_TRACK).agg(since=col("date").min())


def _recent(rows: pl.DataFrame, since: pl.DataFrame | None) -> pl.DataFrame:
    if since is None:
        return rows
    dated = rows.lazy().with_columns(whole=WHOLE_POPULATION).join(since.lazy(), on=_TRACK, maintain_order="left")
    return dated.filter(col("date") >= col("since")).drop("whole", "since").collect()


def _read_recent(
    subjects: dict[str, Subject], history: History, table: str, since: pl.DataFrame | None
) -> pl.DataFrame:
    """A few files at a time, since the whole table may not fit in memory."""
    parts = (
        _recent(history.read_files(table, batch, columns(table, about)), since)
        for name, about in subjects.items()
        for batch in in_batches(((file, file.stat().st_size) for file in history.files(table, name)), BYTES_AT_ONCE)
        or [[]]
    )
    return pl.concat(parts, how="diagonal")
