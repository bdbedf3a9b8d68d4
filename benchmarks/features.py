"""Each feature through the CLI, the API and a Prefect flow, at two sizes: python -m benchmarks.features [NAME...]"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import SCOREWATCH, Cost, cost, side_by_side
from benchmarks.variants import VARIANTS
from scorewatch.flows.serve import local_server

SIZES = (60_000, 6_000_000)
CLI = [SCOREWATCH, "backfill", "--start", "2026-01-01", "--end", "2026-12-31"]
API = [sys.executable, "-c", "import scorewatch; scorewatch.backfill(start='2026-01-01', end='2026-12-31')"]


def afresh(folder: Path, *command: str) -> Cost:
    shutil.rmtree(folder / "history", ignore_errors=True)
    return cost(*command, cwd=folder)


def timed(name: str, rows: int, commands: dict[str, list[str]]) -> list[Cost]:
    with tempfile.TemporaryDirectory() as folder:
        cost(sys.executable, "-m", "benchmarks.variants", name, rows, folder)
        runs = {way: partial(afresh, Path(folder), *command) for way, command in commands.items()}
        return list(side_by_side(**runs).values())


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home, local_server(Path(home), port=0) as url:
        commands = {"CLI": CLI, "API": API, "flow": ["env", f"PREFECT_API_URL={url}", *CLI]}
        for name in names:
            small, large = (timed(name, rows, commands) for rows in SIZES)
            times = (" / ".join(f"{each.seconds:.1f}" for each in costs) for costs in (small, large))
            print(f"| {name}", *times, f"{max(each.gigabytes for each in large):.2f} GB |", sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(VARIANTS))
