"""Measure on Dask: on processes of this machine, or on a cluster that is already running."""

# mypy: allow-untyped-calls

import logging
import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import dask.config
import polars as pl
from distributed import Client, Future, KilledWorker, LocalCluster

from scorewatch.configs.environment import expand
from scorewatch.configs.errors import ConfigError, ScorewatchError
from scorewatch.configs.schema import Config
from scorewatch.flows import groups, progress
from scorewatch.flows.compute import Measured
from scorewatch.flows.job import Done, Job
from scorewatch.flows.ledger import Baseline
from scorewatch.flows.plan import Planner

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
# More groups even out the load and lose less to a killed worker, but each lists the sources again.
GROUPS_PER_THREAD = 3
SECONDS_TO_CONNECT, SECONDS_WITHOUT_WORKERS = 10, 120
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "logging.distributed": "critical",
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ": {"OPENBLAS_NUM_THREADS": 1},
}


class Cluster:
    """`workers` processes of this machine, or without a number the cluster that the config names."""

    def __init__(self, config: Config, workers: int | None) -> None:
        self._config, self._workers, self._open = config, workers, ExitStack()
        self._address = None if workers else _address(config)
        self._name = "The local Dask cluster" if workers else f"The Dask scheduler at {self._address}"
        # A new worker imports the caller's script. Were it to backfill too, it would wait for the lock for ever.
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            raise SystemExit('A script that uses `workers` must call backfill under `if __name__ == "__main__":`.')

    @contextmanager
    def connected(self, scratch: Path) -> Iterator[Self]:
        """Workers of this machine keep their temporary files in `scratch`, and end with the block."""
        with self._open:
            if not log.isEnabledFor(logging.DEBUG):  # Dask logs tracebacks for what it mends, or what is told here
                for chatter in map(logging.getLogger, ("distributed", "distributed.client")):
                    self._open.callback(chatter.setLevel, chatter.level)
                    chatter.setLevel(logging.CRITICAL)
            try:
                target = self._start(self._workers, scratch) if self._workers else self._address
                self._client = Client(target, timeout=SECONDS_TO_CONNECT, set_as_default=False)
            except (OSError, RuntimeError, ValueError, TypeError) as error:
                mend = "Leave out --workers" if self._workers else "Start it or mend `dask_scheduler`, or remove that"
                raise ScorewatchError(
                    f"{self._name} does not answer ({error}). {mend} to work in one process."
                ) from error
            self._open.callback(self._client.close)
            yield self

    def measure(self, monitor: str, planner: Planner, baseline: Baseline, members: pl.DataFrame) -> Measured:
        """What `measure_periods` gives in one process."""
        futures: list[Future[Any]] = []
        try:
            parts = groups.split(planner, members, GROUPS_PER_THREAD * self._threads())
            jobs = [Job(self._config, monitor, planner, baseline, part) for part in parts]
            sizes = [int(job.days["rows"].sum()) for job in jobs]
            futures += map(self._submit, jobs)
            done = []
            with progress.working(f"{monitor}: measuring on Dask") as bar:
                bar.expect(lambda: sum(sizes))
                # In order of time, so that of several errors the first is told, as in one process.
                for job, future, rows in zip(jobs, futures, sizes, strict=True):
                    done.append(self._wait(job, future))
                    bar.advance(rows)
        except (OSError, CancelledError) as error:
            raise ScorewatchError(f"{self._name} was lost. Check it, and run again. History is intact.") from error
        finally:
            for future in futures:
                future.release()
        for warning in dict.fromkeys(warning for each in done for warning in each.warnings):
            log.warning("%s", warning)
        return groups.unite([each.measured for each in done])

    def _submit(self, job: Job) -> Future[Any]:
        return self._client.submit(Job.run, job, pure=False)

    def _unwrap(self, result: Any) -> Done | ScorewatchError:
        assert isinstance(result, Done | ScorewatchError)
        return result

    def _wait(self, job: Job, future: Future[Any]) -> Done:
        """Dask gives the group of a worker that dies to another, and would wait for one without end."""
        while True:
            try:
                outcome = self._unwrap(future.result(timeout=SECONDS_TO_CONNECT))
            except TimeoutError:
                self._threads()
                continue
            except KilledWorker as error:
                raise ScorewatchError(
                    f"Every Dask worker that measured {job.subject} died, most likely for lack of memory. "
                    "Give each more memory, or use fewer workers."
                ) from error
            if isinstance(outcome, ScorewatchError):
                raise outcome
            return outcome

    def _threads(self) -> int:
        if self._client.status != "running":
            raise ConnectionError
        with suppress(TimeoutError):
            self._client.wait_for_workers(1, timeout=SECONDS_WITHOUT_WORKERS)
        if threads := sum(self._client.nthreads().values()):
            return int(threads)
        raise ScorewatchError(
            f"{self._name} has had no workers for {SECONDS_WITHOUT_WORKERS} s. Start some, and run again."
        )

    def _start(self, workers: int, scratch: Path) -> LocalCluster:
        self._open.enter_context(dask.config.set(_LOCAL_SETTINGS | {"temporary-directory": str(scratch)}))
        local = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK,
            security=True,  # keys of its own, since whoever can reach a scheduler can run code on it
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            memory_limit=0,  # batches bound the memory, and Dask would pause a worker that it cannot relieve
            silence_logs=logging.CRITICAL,
            env={"POLARS_MAX_THREADS": max(1, pl.thread_pool_size() // workers)},
        )
        self._open.enter_context(local)
        return local


def _address(config: Config) -> str:
    address = expand(config.dask_scheduler or "", "`dask_scheduler`")
    if not re.fullmatch(r"((tcp|tls)://)?[\w.:\[\]-]+:\d+", address):
        raise ConfigError(
            f'{config.path.name}: `dask_scheduler` is not the address of a scheduler. Write it as "tcp://host:8786".'
        )
    return address
