"""Measure the alert rules on synthetic models: python -m benchmarks.alerts [--seeds 1 2 3]"""

import argparse
import datetime as dt
import re
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

import scorewatch
from benchmarks.alerts_scenarios import (
    BEYOND_BINARY,
    FAULTS,
    FIRST_DAY,
    HEALTHY,
    REFERENCE_DAYS,
    Scenario,
    development_sample,
    monitor,
    table,
)

MOST_FALSE_AUC_ALERTS, MOST_FALSE_ALERTS = 0.5, 1.0  # a model-year


def run(name: str, scenario: Scenario, seed: int, folder: Path, sensitivity: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Our alerts, and those of the common rule."""
    config, rows = folder / "scorewatch.toml", folder / "rows.parquet"
    if not rows.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        table(scenario, rng).sort("day").write_parquet(rows, compression="lz4")
        if scenario.developed:
            development_sample(scenario, rng).write_parquet(folder / "development.parquet")
    config.write_text(f'[monitors.m]\nsensitivity = "{sensitivity}"\n{monitor(scenario)}')
    end = FIRST_DAY + dt.timedelta(scenario.days - 1)
    scorewatch.backfill(config, start=FIRST_DAY, end=end)
    alerts, metrics = (pl.read_parquet(folder / "history" / each / "**/*.parquet") for each in ("alerts", "metrics"))
    return alerts, three_sigma(metrics.filter(segment="all"))


def three_sigma(metrics: pl.DataFrame) -> pl.DataFrame:
    """The common rule: an alert whenever the AUC leaves the mean +- 3 SD of the first 28 days."""
    early = col("date") < FIRST_DAY + dt.timedelta(REFERENCE_DAYS)
    reference = col("auc").filter(early)
    outside = ~early & ((col("auc") - reference.mean()).abs() > 3 * reference.std(ddof=0))
    leaves = (outside & ~outside.shift(fill_value=False)).over("model")
    return metrics.drop_nulls("auc").sort("date").filter(leaves).select("model", opened="date")


def days_to_find(alerts: pl.DataFrame, scenario: Scenario) -> list[float]:
    """For each replicate. The fault's own day counts as 1."""
    start = FIRST_DAY + dt.timedelta(scenario.fault_day)
    first = alerts.filter(col("opened") >= start).group_by("model").agg(col("opened").min())["opened"]
    return [(day - start).days + 1 for day in first] + [np.inf] * (scenario.models - len(first))


def measure(seeds: list[int], root: Path, sensitivity: str, only: str) -> bool:
    def replicates(name: str, scenario: Scenario) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
        return [run(name, scenario, seed, root / f"{name}-{seed}", sensitivity) for seed in seeds]

    healthy, faults = ({name: each[name] for name in each if re.search(only, name)} for each in (HEALTHY, FAULTS))
    met, rules = True, Counter[str]()
    print(f"{'False alerts a model-year':28}{'ranking':>8}{'any':>8}{'3 SD':>8}")
    for name, scenario in healthy.items():
        ours, common = (pl.concat(frames) for frames in zip(*replicates(name, scenario), strict=True))
        rules.update(ours["rule"])
        years = scenario.models * len(seeds)
        auc, every = len(ours.filter(col("metric").is_in(["auc", "c_index"]))) / years, len(ours) / years
        met &= auc <= MOST_FALSE_AUC_ALERTS and every <= MOST_FALSE_ALERTS
        compared = f"{len(common) / years:8.2f}" if scenario.grain == "day" and name not in BEYOND_BINARY else ""
        print(f"{name:28}{auc:8.2f}{every:8.2f}{compared}", flush=True)
    years = len(seeds) * sum(scenario.models for scenario in healthy.values())
    print(f"\nBy rule, over all {years} model-years")
    for rule, count in rules.most_common():
        print(f"{rule:28}{count / years:16.3f}")
    print(f"\n{'Days to find nine in ten':28}{'ours':>8}{'goal':>8}{'3 SD':>8}")
    for name, (scenario, metric, goal) in faults.items():
        found = replicates(name, scenario)
        ours_days, common_days = (
            np.quantile([days for each in tables for days in days_to_find(each, scenario)], 0.9, method="inverted_cdf")
            for tables in ([ours.filter(metric=metric) for ours, _ in found], [common for _, common in found])
        )
        met &= bool(ours_days <= goal)
        print(
            f"{name:28}{ours_days:8.0f}{goal:8}" + (f"{common_days:8.0f}" if name.startswith("auc") else ""), flush=True
        )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--sensitivity", choices=["low", "normal", "high"], default="normal")
    parser.add_argument("--only", default="", help="a pattern for the names of the scenarios to run")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the data for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(options.seeds, options.keep or Path(scratch), options.sensitivity, options.only) else 1)


if __name__ == "__main__":
    main()
