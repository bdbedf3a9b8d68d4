"""A run or backfill from end to end: plan, pull and measure, store, judge, notify."""

import datetime as dt
import logging
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import polars as pl
from polars import col

from scorewatch import __version__
from scorewatch.configs.errors import ConfigError, HistoryError, ScorewatchError, TransientError, suggest
from scorewatch.configs.schema import Config
from scorewatch.flows import report, steps
from scorewatch.flows.judge import judge
from scorewatch.flows.notify import notify, notify_failure
from scorewatch.flows.request import Request
from scorewatch.metrics.windows import PERIOD
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.feed import open_feed
from scorewatch.warehouse.history import History
from scorewatch.warehouse.transaction import writing

if TYPE_CHECKING:
    from scorewatch.flows.cluster import Cluster

log = logging.getLogger(__name__)
RETRY_SECONDS = (1, 5)


class StepRunner(Protocol):
    def __call__[Value](self, step: str, subject: str, work: Callable[[], Value], /) -> Value: ...


@dataclass
class MonitorResult:
    """What a run did for one monitor."""

    monitor: str
    rows: int = 0
    """Predictions pulled."""
    windows: int = 0
    """Rows of `metrics` written."""
    frozen_days: int = 0
    open_alerts: int = 0
    seconds: float = 0.0
    error: ScorewatchError | None = None
    models: list[str] = field(default_factory=list)


class RunFailed(ScorewatchError):
    """Part of a run failed. The rest is stored, and `results` covers every monitor."""

    planned: pl.DataFrame | None = None
    """In a dry run, the plans of the monitors that did not fail."""

    def __init__(self, failures: list[str], results: list[MonitorResult]) -> None:
        super().__init__("\n".join(failures))
        self.failures, self.results = failures, results
        self.exit_code = max((result.error.exit_code for result in results if result.error), default=1)

    def __reduce__(self) -> tuple[object, ...]:
        return RunFailed, (self.failures, self.results)


def directly[Value](step: str, subject: str, work: Callable[[], Value], /) -> Value:
    return work()


def execute(config: Config, request: Request, run_step: StepRunner = directly) -> list[MonitorResult]:
    names, cluster = request.monitors_in(config), _cluster(config, request, in_flow=run_step is not directly)
    results: list[MonitorResult] = []
    failures, undelivered = [], []
    try:
        history = History(config.history_folder)
        with history.lock(), ThreadPoolExecutor(1) as aside:
            aside.submit(import_module, "pyarrow")  # while DuckDB starts, and before any query waits for it
            if request.command == "run":
                aside.submit(report.preload)
            with cluster.connected(history.scratch) if cluster else nullcontext():
                results = [_update(config, name, history, request, run_step, cluster) for name in names]
            failures = _failures(results)
            if request.command == "run":
                undelivered = run_step("notify", "alerts", lambda: notify(config, history, names))
                if history.exists:
                    run_step("report", "history", lambda: report.refresh(config, history))
    except ScorewatchError as error:
        failures.append(str(error))
    if failures and request.command == "run":
        undelivered += notify_failure(config, failures)
    if failures or undelivered:
        raise RunFailed([*failures, *dict.fromkeys(undelivered)], results)
    _check_models(request, results)
    return results


def preview(config: Config, request: Request) -> pl.DataFrame:
    """What `execute` would compute, and why. It writes nothing."""
    history, planned, results = History(config.history_folder), [], []
    with history.lock() if history.exists else nullcontext(), tempfile.TemporaryDirectory() as elsewhere:
        for name in request.monitors_in(config):
            try:
                with Engine(history.scratch if history.exists else Path(elsewhere)) as engine:
                    plan = steps.plan(open_feed(config, name, engine), history, request)
            except Exception as error:
                results.append(MonitorResult(name, error=as_message(error)))
                continue
            results.append(MonitorResult(name, models=plan.models))
            periods = plan.periods().select(*PERIOD, col("rows").fill_null(0), "reason")
            planned.append(periods.select(pl.lit(name).alias("monitor"), pl.all()))
    if failures := _failures(results):
        failed = RunFailed(failures, results)
        failed.planned = pl.concat(planned) if planned else None
        raise failed
    _check_models(request, results)
    return pl.concat(planned)


def _failures(results: list[MonitorResult]) -> list[str]:
    return [f"{result.monitor}: {result.error}" for result in results if result.error]


def as_message(error: Exception) -> ScorewatchError:
    if isinstance(error, ScorewatchError):
        return error
    log.debug("The traceback:", exc_info=error)
    return ScorewatchError(f"{type(error).__name__}: {error}. Set SCOREWATCH_DEBUG=1 for a traceback.")


def _cluster(config: Config, request: Request, in_flow: bool) -> Cluster | None:
    if request.workers == 1 or not (request.workers or config.dask_scheduler):
        return None
    try:
        if in_flow:
            from scorewatch.flows.prefect_cluster import PrefectCluster

            return PrefectCluster(config, request.workers)
        from scorewatch.flows.cluster import Cluster
    except ImportError as error:
        asked = "--workers" if request.workers else "`dask_scheduler`"
        raise ConfigError(f"{asked} needs Dask. Install it with: pip install prefect-dask") from error
    return Cluster(config, request.workers)


def _update(
    config: Config, name: str, history: History, request: Request, run_step: StepRunner, cluster: Cluster | None
) -> MonitorResult:
    result, started_at, clock = MonitorResult(name), dt.datetime.now(dt.UTC), time.perf_counter()
    try:
        for pause in (*RETRY_SECONDS, None):
            try:
                _attempt(config, history, request, run_step, cluster, result)
                break
            except TransientError as error:
                if pause is None:
                    raise
                log.warning("%s: trying again in %d s, after: %s", name, pause, error)
                time.sleep(pause)
    except Exception as error:  # a fault in one monitor must not stop the others
        result.error = as_message(error)
    result.seconds = time.perf_counter() - clock
    # A full disk that failed the run fails its record too, and has been reported.
    with suppress(HistoryError) if result.error else nullcontext():
        _record(history, request, result, started_at)
    return result


def _attempt(
    config: Config,
    history: History,
    request: Request,
    run_step: StepRunner,
    cluster: Cluster | None,
    result: MonitorResult,
) -> None:
    name, result.rows, result.windows = result.monitor, 0, 0

    def measure_and_store(plan: steps.Plan) -> steps.Plan | None:
        computed, rows, rest = run_step("measure", name, lambda: steps.measure(plan, cluster))
        run_step("store", name, lambda: steps.store(plan, computed, history))
        result.rows += rows
        result.windows += len(computed.tables["metrics"])
        result.frozen_days = computed.ledger.days.filter("frozen")["day"].n_unique()
        return rest

    with writing(history.root), Engine(history.scratch) as engine:
        plan = run_step("plan", name, lambda: steps.plan(open_feed(config, name, engine), history, request))
        rest = measure_and_store(plan)
        while rest:
            rest = measure_and_store(rest)
    result.models = plan.models
    alerts = run_step("judge", name, lambda: judge(history, name, plan.feed.monitor, request))
    result.open_alerts = alerts["closed"].null_count()
    if plan.absence:
        raise plan.absence


def _record(history: History, request: Request, result: MonitorResult, started_at: dt.datetime) -> None:
    if result.error and not history.exists:
        return
    is_backfill = request.command == "backfill"
    row = {
        "monitor": result.monitor,
        "started_at": started_at,
        "command": request.command,
        "as_of": request.as_of,
        "start_date": request.start if is_backfill else None,
        "end_date": request.end if is_backfill else None,
        "rows": result.rows,
        "windows": result.windows,
        "seconds": result.seconds,
        "result": "failed" if result.error else "ok",
        "message": str(result.error) if result.error else None,
        "version": __version__,
    }
    with history.transaction() as change:
        history.append(change, "runs", result.monitor, started_at.date(), pl.DataFrame([row]))


def _check_models(request: Request, results: list[MonitorResult]) -> None:
    known = sorted({model for result in results for model in result.models})
    for model in request.models:
        if model not in known:
            raise ConfigError(f'No prediction is by the model "{model}". {suggest(model, known, "models")}')
