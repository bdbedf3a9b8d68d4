"""Within a flow run, each group of periods is a Prefect task on prefect-dask's runner."""

import logging
from contextvars import copy_context
from functools import cached_property
from typing import Any

from distributed import Future
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Failed
from prefect_dask.task_runners import DaskTaskRunner

from scorewatch.configs.errors import ScorewatchError
from scorewatch.configs.schema import Config
from scorewatch.flows.cluster import Cluster
from scorewatch.flows.job import Done, Job


@task(name="measure group", task_run_name="measure {job.subject}", cache_policy=NO_CACHE, persist_result=False)
def measure_group(job: Job) -> Done | State[Any]:
    outcome = job.run()
    return Failed(message=str(outcome), data=outcome) if isinstance(outcome, ScorewatchError) else outcome


class PrefectCluster(Cluster):
    def __init__(self, config: Config, workers: int | None) -> None:
        super().__init__(config, workers)
        # Submitted from within a step, a task would take that step and its open sources along.
        self._in_flow = copy_context()

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        client = self._client
        assert client.scheduler is not None
        runner = DaskTaskRunner(address=client.scheduler.address, client_kwargs={"security": client.security})
        runner.logger.setLevel(logging.WARNING)  # it would announce a dashboard that is not there
        self._open.enter_context(runner)
        return runner

    def _submit(self, job: Job) -> Future[Any]:
        return self._in_flow.run(lambda: self._runner.submit(measure_group, {"job": job})).wrapped_future

    def _unwrap(self, result: State[Any]) -> Done | ScorewatchError:
        outcome = result.result(raise_on_failure=False)
        return outcome if isinstance(outcome, Done | ScorewatchError) else ScorewatchError(str(result.message))
