"""Backfills against hand-written scripts, and a night against a backfill: python -m benchmarks.backfill [NAME...]"""

import shutil
import sys
from functools import partial
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.timing import SCOREWATCH, Cost, cost, side_by_side, workload

SCRIPTED = ("small", "tall", "wide", "tied")  # the scripts hold every row in memory
LATE_DAYS, NEW_DAY = ("2026-03-10", "2026-07-20", "2026-11-30"), "2026-12-31"


def backfill(folder: Path) -> Cost:
    shutil.rmtree(folder / "history", ignore_errors=True)
    return cost(
        SCOREWATCH, "backfill", "--start", "2026-01-01", "--end", "2026-12-31", "--as-of", "2027-01-01", cwd=folder
    )


def night(folder: Path) -> Cost:
    """One new day, and the outcomes of three old ones."""
    files = [
        folder / f"predictions/{NEW_DAY}.parquet",
        *(folder / f"outcomes/{day}.parquet" for day in (NEW_DAY, *LATE_DAYS)),
    ]
    shutil.rmtree(folder / "history", ignore_errors=True)
    held = [file.rename(file.with_suffix(".held")) for file in files]
    try:
        cost(SCOREWATCH, "run", "--as-of", NEW_DAY, cwd=folder)
    finally:
        for file in held:
            file.rename(file.with_suffix(".parquet"))
    return cost(SCOREWATCH, "run", "--as-of", "2027-01-01", cwd=folder)


def check_agreement(folder: Path) -> None:
    script = pl.read_parquet(folder / "baseline-polars.parquet").sort("model", "date")
    metrics, confusion = (
        pl.read_parquet(folder / f"history/{table}/**/*.parquet") for table in ("metrics", "confusion")
    )
    ours = metrics.join(confusion, on=["model", "date"]).sort("model", "date").select(script.columns)
    assert_frame_equal(ours, script, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-12)


def main(names: list[str]) -> None:
    for name in names:
        folder = workload(name)
        scripts = ["polars", "sklearn", "floor"] if name in SCRIPTED else []
        others = {
            each: partial(cost, sys.executable, Path(__file__).with_name("baselines.py"), each, folder)
            for each in scripts
        }
        others |= {"night": partial(night, folder)} if name == "year" else {}
        costs = side_by_side(backfill=partial(backfill, folder), **others)
        for who, (seconds, gigabytes) in costs.items():
            ratio = seconds / costs["backfill"].seconds
            print(f"{name:10}{who:9}{seconds:7.2f} s{gigabytes:6.2f} GB{ratio:7.2f} x backfill", flush=True)
    for name in set(names) & set(SCRIPTED):  # last, since a process inherits its parent's peak memory
        check_agreement(workload(name))


if __name__ == "__main__":
    main(sys.argv[1:] or ["tall", "wide", "tied", "year", "tall10", "scattered"])
