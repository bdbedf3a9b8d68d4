"""Time whole processes side by side."""

import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SCOREWATCH = str(Path(sys.executable).with_name("scorewatch"))
DATA = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).with_name("data")))
REPEATS = 3


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost(*command: object, cwd: Path | None = None) -> Cost:
    started, without_prefect = time.perf_counter(), os.environ | {"PREFECT_API_URL": ""}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), cwd=cwd, env=without_prefect, text=True, **quiet) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{messages}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def call_cost(call: Callable[[], object]) -> Cost:
    """Within this process, whose memory cannot be told apart."""
    started = time.perf_counter()
    call()
    return Cost(time.perf_counter() - started, gigabytes=math.nan)


def side_by_side(**contenders: Callable[[], Cost]) -> dict[str, Cost]:
    """The median time and the peak memory of each, taking turns so that all meet the same machine."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(REPEATS)]
    return {
        name: Cost(
            statistics.median(each[name].seconds for each in rounds), max(each[name].gigabytes for each in rounds)
        )
        for name in contenders
    }


def workload(name: str) -> Path:
    """The workload's folder. It is written once, by another process, whose memory must not count as ours."""
    folder = DATA / name
    if not (folder / ".complete").exists():
        cost(sys.executable, Path(__file__).with_name("workloads.py"), name, folder)
        (folder / ".complete").touch()
    return folder
