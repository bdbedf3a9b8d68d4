"""What a backfill costs the writer and the Dask workers: python -m benchmarks.cluster [NAME...]"""

import json
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.timing import DATA, REPEATS, cost, workload


def costs(folder: Path, workers: int) -> dict[str, float]:
    """One backfill in this process, whose children are the workers."""
    from scorewatch.configs.load import load_config
    from scorewatch.flows import pipeline, steps
    from scorewatch.flows.request import Request, today
    from scorewatch.warehouse import id_index

    found = {}

    def counted(name, work):
        before = time.process_time()
        value = work()
        found[name] = found.get(name, 0) + time.process_time() - before
        return value

    for step in ("plan", "link", "update_references", "measure", "store"):
        module = id_index if step == "link" else steps
        work = getattr(module, step)
        setattr(module, step, lambda *given, step=step, work=work: counted(step, lambda: work(*given)))
    config, started = load_config(folder / "scorewatch.toml"), time.perf_counter()
    shutil.rmtree(config.history_folder, ignore_errors=True)
    [result] = pipeline.execute(config, Request("backfill", today(config), workers=workers))
    found["measure"] -= found["update_references"]
    own, children = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    found["on_workers"] = children.ru_utime + children.ru_stime
    millions, per_gigabyte = result.rows / 1e6, 1e9 if sys.platform == "darwin" else 1e9 / 1024
    return {f"{name}, CPU s per million": seconds / millions for name, seconds in found.items()} | {
        "seconds": time.perf_counter() - started,
        "writer, GB": own.ru_maxrss / per_gigabyte,
        "largest worker, GB": children.ru_maxrss / per_gigabyte,
        "id index, MB per million": sum(f.stat().st_size for f in config.history_folder.rglob("*.ids")) / result.rows,
    }


def crowded() -> Path:
    """One model with two days of 10 million predictions, which shows the memory that a large window takes."""
    folder = DATA / "crowded"
    if not (folder / ".complete").exists():
        script = "from benchmarks.workloads import *; write(Shape(1, 2, 10**7), Path(sys.argv[1]), 1)"
        cost(sys.executable, "-c", script, folder)
        (folder / ".complete").touch()
    return folder


def main(names: list[str]) -> None:
    for name in names:
        command = [
            sys.executable,
            "-m",
            "benchmarks.cluster",
            "--once",
            crowded() if name == "crowded" else workload(name),
        ]
        rounds = [[json.loads(subprocess.check_output([*command, n])) for n in "12"] for _ in range(REPEATS)]
        print(f"{name:42}{'1 process':>10}{'2 workers':>10}")
        for figure in rounds[0][0]:
            medians = (statistics.median(run[figure] for run in runs) for runs in zip(*rounds, strict=True))
            print(f"  {figure:40}" + "".join(f"{median:10.3f}" for median in medians), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--once"]:
        print(json.dumps(costs(Path(sys.argv[2]), int(sys.argv[3]))))
    else:
        main(sys.argv[1:] or ["tall", "tied", "crowded"])
