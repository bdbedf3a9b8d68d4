"""The Prefect flows. Their parameters are a path and dates, so no secret reaches the server."""

import datetime as dt
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from scorewatch.flows.prefect_setup import turn_telemetry_off

turn_telemetry_off()

from prefect import flow, get_client, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from scorewatch.configs.errors import ScorewatchError
from scorewatch.configs.load import load_config
from scorewatch.configs.schema import Config
from scorewatch.configs.secrets import mask
from scorewatch.flows.notify import notify_failure
from scorewatch.flows.pipeline import MonitorResult, RunFailed, execute
from scorewatch.flows.request import Request, today


@flow(name="scorewatch-run", persist_result=False)
def run_flow(config: str = "scorewatch.toml", as_of: dt.date | None = None) -> list[MonitorResult]:
    """Bring history up to the day before `as_of`, judge it and notify."""
    return _execute(config, lambda loaded: Request("run", as_of or _scheduled_day(loaded)))


@flow(name="scorewatch-backfill", persist_result=False)
def backfill_flow(
    start: dt.date,
    end: dt.date,
    config: str = "scorewatch.toml",
    as_of: dt.date | None = None,
    monitors: list[str] | None = None,
    models: list[str] | None = None,
    restate: bool = False,
    workers: int | None = None,
) -> list[MonitorResult]:
    """Compute the days from `start` to `end`, both included. It stores alerts and sends none."""
    chosen = tuple(monitors or ()), tuple(models or ()), restate, workers
    return _execute(config, lambda loaded: Request("backfill", as_of or today(loaded), start, end, *chosen))


def start_flow(config: Config, request: Request) -> list[MonitorResult]:
    try:
        check_server()
    except ScorewatchError as error:
        undelivered = notify_failure(config, [str(error)]) if request.command == "run" else []
        raise RunFailed([str(error), *undelivered], []) from error
    if request.command == "run":
        return run_flow(str(config.path), request.as_of)
    chosen = list(request.monitors), list(request.models), request.restate, request.workers
    return backfill_flow(request.start, request.end, str(config.path), request.as_of, *chosen)


def check_server() -> None:
    client = get_client(sync_client=True)
    try:
        with client:
            client.hello()
    except Exception as error:
        raise ScorewatchError(
            f"The Prefect API at {client.api_url} does not answer ({error}). "
            "Start it, or set PREFECT_API_URL to nothing to run without Prefect."
        ) from error


def _scheduled_day(config: Config) -> dt.date:
    # A run may start a little before midnight for a tick at midnight. One that starts late should catch up.
    return max(today(config), today(config, flow_run.scheduled_start_time))


def _execute(path: str, request_for: Callable[[Config], Request]) -> list[MonitorResult]:
    try:
        config = load_config(path)
        with _logging_to_run():
            results = execute(config, request_for(config), _as_task)
    except ScorewatchError as error:
        if isinstance(error, RunFailed):
            _summarise(error.results)
        # Returning the state fails the run and raises the error for the caller, without logging a traceback.
        return cast("list[MonitorResult]", Failed(message=str(error), data=error))
    _summarise(results)
    return results


def _as_task[Value](step: str, subject: str, work: Callable[[], Value], /) -> Value:
    """Run a step as a task. Its frames stay out of Prefect, which would walk through them."""
    values: list[Value] = []
    errors: list[Exception] = []

    @task(
        name=step,
        task_run_name=f"{step} {subject}".replace("{", "(").replace("}", ")"),
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def run_step() -> State[None]:
        try:
            values.append(work())
        except Exception as error:
            errors.append(error)
            return Failed(message=mask(str(error)))
        return Completed()

    run_step(return_state=True)
    if errors:
        raise errors[0]
    return values[0]


@contextmanager
def _logging_to_run() -> Iterator[None]:
    logger, handler = logging.getLogger("scorewatch"), APILogHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _summarise(results: list[MonitorResult]) -> None:
    lines = ["| Monitor | Rows | Windows | Frozen days | Open alerts | Seconds | Result |", "|---" * 7 + "|"]
    for result in results:
        cells = [result.monitor, result.rows, result.windows, result.frozen_days, result.open_alerts]
        cells += [round(result.seconds, 1), result.error or "ok"]
        lines.append(f"| {' | '.join(map(_markdown_text, cells))} |")
    create_markdown_artifact("\n".join(lines), key="scorewatch-summary", description="What the run did")


def _markdown_text(value: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&~])", r"\\\1", " ".join(str(value).split()))
