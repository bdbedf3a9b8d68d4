"""Gather a report's contents from history."""

import datetime as dt
from concurrent.futures import Executor

import polars as pl
from polars import col

from scorewatch.configs.schema import Config, Monitor
from scorewatch.configs.values import GRAINS
from scorewatch.flows.ledger import Ledger
from scorewatch.flows.report import incidents, overview, payload
from scorewatch.flows.report.page import Contents
from scorewatch.flows.report.tables import (
    COLUMNS,
    CUT,
    DERIVED,
    MODEL,
    Subject,
    Tables,
    measured,
    subject,
    with_windows,
)
from scorewatch.flows.request import today
from scorewatch.flows.status import status
from scorewatch.metrics import periods
from scorewatch.metrics.rules.record import with_coverage
from scorewatch.metrics.windows import SEGMENT, WHOLE_POPULATION, first_day, last_day
from scorewatch.warehouse.history import History
from scorewatch.warehouse.parallel import in_batches

# These keep the file small enough to mail. The first holds a year of 50 models by day, week and month.
MOST_WHOLE_WINDOWS = 22_000
MOST_SEGMENT_WINDOWS = 12_000
BYTES_AT_ONCE = 4_000_000
_TRACK = [*MODEL, "grain", "whole"]


def describe_history(
    config: Config, history: History, as_of: dt.date | None, aside: Executor, *, full: bool
) -> Contents:
    as_of = as_of or _last_as_of(config, history)
    states = aside.submit(_status, config, as_of)
    ledgers = {name: Ledger.load(history, name) for name in config.monitors}
    stored = {name: history.read("metrics", name, COLUMNS["metrics"]) for name in config.monitors}
    subjects = {name: _subject(monitor, stored[name]) for name, monitor in config.monitors.items()}
    days = _together({name: ledger.days for name, ledger in ledgers.items()})
    spans = _together({name: ledgers[name].spans_of(monitor) for name, monitor in config.monitors.items()})
    spans = spans.select(*MODEL, "start", "end")
    metrics = _marked(pl.concat(stored.values()), subjects, days, spans)
    confusion = pl.concat(history.read("confusion", name, COLUMNS["confusion"]) for name in config.monitors)
    alerts = incidents.listed(pl.concat(history.read("alerts", name) for name in config.monitors))

    in_reference = metrics.filter("in_reference")
    references = periods.means(in_reference, [*MODEL, *SEGMENT], measured(metrics))
    matrices = periods.pooled_matrices(with_windows(confusion, in_reference), [*MODEL, *SEGMENT, *CUT])
    since = None if full else _since(metrics)
    shown = Tables(
        _recent(metrics, since),
        _recent(confusion, since),
        _read_recent(config, history, "score_bins", since),
        _read_recent(config, history, "curves", since),
    )
    context = {
        "references": references,
        "reference_matrices": matrices,
        "spans": spans,
        "incidents": alerts.drop("message"),
    }
    return Contents(
        title="Model report",
        as_of=as_of,
        metrics=payload.offered(shown),
        data=payload.pack(shown, subjects, context),
        overview=overview.rows(states.result(), subjects, metrics, references, alerts, days),
        incidents=incidents.explained(alerts, subjects, metrics, confusion),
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


def _subject(monitor: Monitor, metrics: pl.DataFrame) -> Subject:
    # History may not have caught up with an edit to `grains`.
    stored = set(metrics["grain"].unique())
    grain = next((grain for grain in (*monitor.grains, *GRAINS) if grain in stored), monitor.finest_grain)
    return subject(monitor, metrics, grain, has_outcomes=monitor.outcomes is not None)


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
            in_reference=finest & (col("date") <= col("end")) & (last_day() >= col("start")),
            past_reference=col("date") > col("end"),
            **DERIVED,
        )
        .drop("start", "end", "as_of", "covered")
        .sort("date")
        .collect(engine="in-memory")
    )


def _since(metrics: pl.DataFrame) -> pl.DataFrame | None:
    """The first date to show of each model and grain, for the whole population and for segments. None shows all.

    Every series keeps the same number of its latest windows, and at least one.
    """
    windows = metrics.select(*MODEL, "grain", "date", whole=WHOLE_POPULATION)
    whole = int(windows["whole"].sum())
    if whole <= MOST_WHOLE_WINDOWS and len(windows) - whole <= MOST_SEGMENT_WINDOWS:
        return None
    dates = windows.group_by(*_TRACK, "date").len().with_columns(age=col("date").rank(descending=True).over(_TRACK))
    ages = dates.group_by("whole", "age").agg(col("len").sum()).sort("age")
    room = pl.when("whole").then(MOST_WHOLE_WINDOWS).otherwise(MOST_SEGMENT_WINDOWS)
    fitting = ages.filter((col("len").cum_sum().over("whole") <= room) | (col("age") == 1))
    return dates.join(fitting, on=["whole", "age"], how="semi").group_by(_TRACK).agg(since=col("date").min())


def _recent(rows: pl.DataFrame, since: pl.DataFrame | None) -> pl.DataFrame:
    if since is None:
        return rows
    dated = rows.lazy().with_columns(whole=WHOLE_POPULATION).join(since.lazy(), on=_TRACK, maintain_order="left")
    return dated.filter(col("date") >= col("since")).drop("whole", "since").collect()


def _read_recent(config: Config, history: History, table: str, since: pl.DataFrame | None) -> pl.DataFrame:
    """A few files at a time, since the whole table may not fit in memory."""
    files = [file for name in config.monitors for file in history.files(table, name)]
    batches = in_batches(((file, file.stat().st_size) for file in files), BYTES_AT_ONCE) or [[]]
    return pl.concat(_recent(history.read_files(table, batch, COLUMNS[table]), since) for batch in batches)
