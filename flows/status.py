"""The state of each monitor and model, from history alone."""

import datetime as dt

import polars as pl
from polars import col

from scorewatch.configs.schema import Config
from scorewatch.flows.judge import not_judged
from scorewatch.flows.ledger import Ledger
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.windows import has_matured
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import Moment, conform, schema

COVERAGE_DAYS = dt.timedelta(days=28)
SCHEMA = schema(
    (pl.String, "monitor model"),
    (Moment, "last_run"),
    (pl.String, "result"),
    (pl.Date, "latest_day"),
    (pl.Int64, "days_behind"),
    (pl.Float64, "label_coverage"),
    (pl.Int64, "frozen_days open_alerts"),
    (pl.String, "not_judged"),
)


def status(config: Config, as_of: dt.date) -> pl.DataFrame:
    history = History(config.history_folder)
    return pl.concat(conform(_of_monitor(config, name, history, as_of), SCHEMA) for name in config.monitors)


def _of_monitor(config: Config, name: str, history: History, as_of: dt.date) -> pl.DataFrame:
    monitor, days = config.monitors[name], Ledger.load(history, name).days
    last_run = history.read_files("runs", history.files("runs", name)[-1:]).sort("started_at").tail(1)
    about_run = {
        "monitor": pl.lit(name),
        "last_run": pl.lit(last_run["started_at"].first()),
        "result": pl.lit(
            last_run.select(pl.concat_str("result", "message", separator=": ", ignore_nulls=True)).to_series().first()
        ),
    }
    if days.is_empty():
        return pl.select(not_judged=pl.lit("no history yet")).with_columns(**about_run)
    # Days that still wait for outcomes would make coverage look worse than it is.
    settled = has_matured(col("day"), monitor.waits, col("as_of"))
    recent = settled & (col("day") > col("day").filter(settled).max() - COVERAGE_DAYS)
    models = days.group_by("model").agg(
        latest_day=col("day").max(),
        label_coverage=ratio(col("n_labelled").filter(recent).sum(), col("n_predictions").filter(recent).sum()),
        frozen_days=col("frozen").sum(),
    )
    alerts = history.read("alerts", name, ["model", "closed"]).filter(col("closed").is_null())
    return (
        models.join(alerts.group_by("model").len("open_alerts"), on="model", how="left")
        .join(not_judged(history, name, monitor), on="model", how="left")
        .with_columns(
            col("open_alerts").fill_null(0), days_behind=(as_of - col("latest_day")).dt.total_days() - 1, **about_run
        )
        .sort("model")
    )
