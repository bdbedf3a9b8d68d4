"""One backfill through the CLI, the Python API and a Prefect flow: python -m benchmarks.interfaces"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import SCOREWATCH, Cost, cost, side_by_side, workload
from scorewatch.flows.serve import local_server

CLI = [SCOREWATCH, "backfill", "--start", "2026-01-01", "--end", "2026-12-31"]
API = [sys.executable, "-c", "import scorewatch; scorewatch.backfill(start='2026-01-01', end='2026-12-31')"]


def afresh(folder: Path, *command: str) -> Cost:
    shutil.rmtree(folder / "history", ignore_errors=True)
    return cost(*command, cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, local_server(Path(home), port=0) as url:
        commands = {"CLI": CLI, "API": API, "flow": ["env", f"PREFECT_API_URL={url}", *CLI]}
        for name in ("small", "tall"):
            costs = side_by_side(**{way: partial(afresh, workload(name), *each) for way, each in commands.items()})
            print(name, *(f"{way} {seconds:.2f} s" for way, (seconds, _) in costs.items()), sep="   ")
