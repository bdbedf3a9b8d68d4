"""The Python API for a project with a config. Each function does what the command of the same name does."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

import scorewatch
from scorewatch.configs.errors import ConfigError, HistoryError
from scorewatch.configs.load import load_config
from scorewatch.configs.schema import Config
from scorewatch.flows.prefect_setup import api_url
from scorewatch.flows.request import Request, today

ConfigPath = str | PathLike[str]
Day = dt.date | str
DEFAULT_CONFIG = "scorewatch.toml"


def run(config: ConfigPath = DEFAULT_CONFIG, *, as_of: Day | None = None) -> list[scorewatch.MonitorResult]:
    """Bring history up to the day before `as_of` (today by default), judge it and notify.

    Raises RunFailed, once the other monitors are done, if a monitor or a delivery fails.
    """
    loaded = load_config(config)
    return _start(loaded, Request("run", as_of_day(loaded, as_of)))


def backfill(
    config: ConfigPath = DEFAULT_CONFIG,
    *,
    start: Day,
    end: Day,
    as_of: Day | None = None,
    monitor: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
    restate: bool = False,
    workers: int | None = None,
) -> list[scorewatch.MonitorResult]:
    """Compute the days from `start` to `end`, both included. It stores alerts and sends none.

    `restate` also overwrites frozen windows. `workers` measures on that many Dask processes.
    Raises RunFailed as `run` does.
    """
    loaded = load_config(config)
    return _start(loaded, replace(_request(loaded, start, end, as_of, monitor, model, restate), workers=workers))


def plan(
    config: ConfigPath = DEFAULT_CONFIG,
    *,
    start: Day = dt.date.min,
    end: Day = dt.date.max,
    as_of: Day | None = None,
    monitor: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
    restate: bool = False,
) -> pl.DataFrame:
    """What `backfill` would compute and why or, without dates, what `run` would. It writes nothing."""
    from scorewatch.flows.pipeline import preview

    loaded = load_config(config)
    return preview(loaded, _request(loaded, start, end, as_of, monitor, model, restate))


def sql(query: str, config: ConfigPath = DEFAULT_CONFIG) -> pl.DataFrame:
    """Run a read-only DuckDB query, with a view for each table of history."""
    from scorewatch.warehouse import query as queries
    from scorewatch.warehouse.history import History

    loaded = load_config(config)
    return queries.query(History(loaded.history_folder), query, loaded.timezone)


def status(config: ConfigPath = DEFAULT_CONFIG, *, as_of: Day | None = None) -> pl.DataFrame:
    """One row per monitor and model: the last run, freshness, label coverage, frozen days and open alerts."""
    from scorewatch.flows.status import status as read_status

    loaded = load_config(config)
    return read_status(loaded, as_of_day(loaded, as_of))


def alerts(
    config: ConfigPath = DEFAULT_CONFIG, *, monitor: str | Sequence[str] = (), open_only: bool = False
) -> pl.DataFrame:
    """The incidents of the config's monitors, oldest first. `closed` is null while one is open."""
    from scorewatch.warehouse.history import History

    loaded = load_config(config)
    names = Request("run", today(loaded), monitors=_names(monitor)).monitors_in(loaded)
    history = History(loaded.history_folder)
    if not history.exists:  # an empty list would pass for good news
        raise HistoryError(f"Nothing has been judged, since {history.root} has no history. Try `scorewatch run`.")
    rows = pl.concat(history.read("alerts", name) for name in names).sort("opened", maintain_order=True)
    return rows.filter(pl.col("closed").is_null()) if open_only else rows


def report(
    config: ConfigPath = DEFAULT_CONFIG,
    *,
    out: str | PathLike[str] | None = None,
    as_of: Day | None = None,
    full: bool = False,
) -> Path:
    """Write one self-contained HTML file, by default report.html in the history folder, and return its path.

    Freshness is counted from `as_of`, today by default. A large history is cut to its latest windows unless `full`.
    """
    from scorewatch.flows import report as reports
    from scorewatch.warehouse.history import History

    loaded = load_config(config)
    path = reports.default_path(loaded) if out is None else reports.chosen_path(out)
    reports.write(loaded, History(loaded.history_folder), path, as_of_day(loaded, as_of), full=full)
    return path


def _start(config: Config, request: Request) -> list[scorewatch.MonitorResult]:
    request.monitors_in(config)
    if api_url():
        from scorewatch.flows.prefect_flows import start_flow

        return start_flow(config, request)
    from scorewatch.flows.pipeline import execute

    return execute(config, request)


def _request(
    config: Config,
    start: Day,
    end: Day,
    as_of: Day | None,
    monitor: str | Sequence[str],
    model: str | Sequence[str],
    restate: bool,
) -> Request:
    days = _day(start, "--start"), _day(end, "--end")
    return Request("backfill", as_of_day(config, as_of), *days, _names(monitor), _names(model), restate)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def as_of_day(config: Config, as_of: Day | None) -> dt.date:
    return today(config) if as_of is None else _day(as_of, "--as-of")


def _day(value: Day, option: str) -> dt.date:
    if isinstance(value, dt.date):
        return dt.date(value.year, value.month, value.day)
    try:
        return dt.date.fromisoformat(value)
    except ValueError:
        raise ConfigError(f'{option} "{value}" is not a date. Write it as 2026-01-31.') from None
