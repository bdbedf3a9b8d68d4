"""A backfill from each kind of source at two sizes, and CSV against DuckDB's own read.

python -m benchmarks.sources [--rows N] [KIND... | large-csv]
"""

import argparse
import datetime as dt
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.backfill import backfill
from benchmarks.timing import SCOREWATCH, cost, side_by_side
from tests import servers, tables
from tests.project import Project

DAYS, LARGE_ROWS = 100, 10_000_000
MONITOR = {"id": "id", "time": "ts", "score": "score", "model": "model"}
DUCKDB = "import duckdb, sys; duckdb.connect().execute(sys.argv[1])"


def predictions(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    score = rng.random(rows)
    seconds = pl.int_range(rows, dtype=pl.Int64) * DAYS * 86_400 // rows
    return pl.select(
        id=pl.int_range(rows),
        ts=dt.datetime(2026, 1, 1) + pl.duration(seconds=seconds),
        model=pl.when(pl.int_range(rows) % 2 == 0).then(pl.lit("champion")).otherwise(pl.lit("challenger")),
        score=score.round(6),
        label=(rng.random(rows) < score).astype("int16"),
    )


def project(folder: Path, kind: str, rows: pl.DataFrame, **places: object) -> Project:
    folder.mkdir()
    source = tables.store(kind, folder, "scores", rows, **places)
    if kind == "csv":  # as most writers spell times
        rows.write_csv(folder / source["source"], datetime_format="%Y-%m-%d %H:%M:%S")
    return Project(folder).configure({"predictions": MONITOR | source, "outcomes": {"label": "label"}})


def time_kinds(kinds: list[str], sizes: list[int], root: Path) -> None:
    print(f"{'source':10}{'rows':>12}{'backfill':>10}{'unchanged':>11}")
    with servers.postgres() as postgres, servers.s3() as s3:
        for size in sizes:
            rows, expected = predictions(size), None
            for kind in kinds:
                made = project(root / f"{kind}-{size}", kind, rows, postgres=postgres, s3=s3)
                again = partial(cost, SCOREWATCH, "run", "--as-of", "2026-04-11", cwd=made.folder)
                first, night = side_by_side(backfill=partial(backfill, made.folder), night=again).values()
                print(f"{kind:10}{size:12,}{first.seconds:8.2f} s{night.seconds:9.2f} s", flush=True)
                made.assert_figures(expected := expected or made.figures())
                shutil.rmtree(made.folder)


def time_large_csv(root: Path) -> None:
    rows = predictions(LARGE_ROWS)
    csv, parquet = (project(root / kind, kind, rows).folder for kind in ("csv", "parquet"))
    costs = side_by_side(
        csv=partial(backfill, csv),
        parquet=partial(backfill, parquet),
        read=partial(cost, sys.executable, "-c", DUCKDB, "CREATE TABLE t AS FROM read_csv('scores.csv')", cwd=csv),
        start=partial(cost, sys.executable, "-c", DUCKDB, "SELECT 1"),
    )
    extra, read = costs["csv"].seconds - costs["parquet"].seconds, costs["read"].seconds - costs["start"].seconds
    print(
        f"{LARGE_ROWS:,} rows: {costs['csv'].seconds:.2f} s from CSV, {costs['parquet'].seconds:.2f} s from Parquet. "
        f"The difference is {extra / read:.2f} x DuckDB's typed read of {read:.2f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=[*tables.KINDS, "large-csv"])
    parser.add_argument("--rows", type=int, default=500_000, help="the larger size; a sheet holds about a million")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if kinds := [kind for kind in options.kinds if kind != "large-csv"]:
            time_kinds(kinds, [options.rows // 10, options.rows], Path(root))
        if "large-csv" in options.kinds:
            time_large_csv(Path(root))


if __name__ == "__main__":
    main()
