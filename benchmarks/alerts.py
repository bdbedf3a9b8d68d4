"""Measure the alert rules on synthetic models: python -m benchmarks.alerts [--seeds 1 2 3]"""

import argparse
import datetime as dt
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

import scorewatch
from benchmarks.alerts_scenarios import FAULTS, FIRST_DAY, HEALTHY, REFERENCE_DAYS, Scenario, simulate

MOST_FALSE_AUC_ALERTS, MOST_FALSE_ALERTS = 0.5, 1.0  # a model-year


def run(name: str, scenario: Scenario, seed: int, folder: Path, sensitivity: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Our alerts, and those of the common rule."""
    config, table = folder / "scorewatch.toml", folder / "rows.parquet"
    if not table.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        models = (simulate(scenario, rng).with_columns(model=pl.lit(f"m{at}")) for at in range(scenario.models))
        pl.concat(models).sort("day").write_parquet(table, compression="lz4")
    config.write_text(
        f"""[monitors.m]
        sensitivity = "{sensitivity}"
        grains = ["{scenario.grain}"]
        segments = {["region"] if scenario.segments else []}
        predictions = {{ source = "rows.parquet", time = "day", score = "score", model = "model" }}
        outcomes = {{ label = "label", delay = "0 days" }}"""
    )
    end = FIRST_DAY + dt.timedelta(scenario.days - 1)
    scorewatch.backfill(config, start=FIRST_DAY, end=end)
    alerts, metrics = (pl.read_parquet(folder / "history" / table / "**/*.parquet") for table in ("alerts", "metrics"))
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


def measure(seeds: list[int], root: Path, sensitivity: str) -> bool:
    def replicates(name: str, scenario: Scenario) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
        return [run(name, scenario, seed, root / f"{name}-{seed}", sensitivity) for seed in seeds]

    met, false_alerts = True, []
    print(f"{'False alerts a model-year':28}{'AUC':>8}{'any':>8}{'3 SD':>8}")
    for name, scenario in HEALTHY.items():
        ours, common = (pl.concat(frames) for frames in zip(*replicates(name, scenario), strict=True))
        false_alerts.append(ours)
        years = scenario.models * len(seeds)
        auc, every = len(ours.filter(metric="auc")) / years, len(ours) / years
        met &= auc <= MOST_FALSE_AUC_ALERTS and every <= MOST_FALSE_ALERTS
        compared = f"{len(common) / years:8.2f}" if scenario.grain == "day" else ""
        print(f"{name:28}{auc:8.2f}{every:8.2f}{compared}", flush=True)
    years = len(seeds) * sum(scenario.models for scenario in HEALTHY.values())
    print(f"\nBy rule, over all {years} model-years")
    for rule, count in pl.concat(false_alerts)["rule"].value_counts(sort=True).rows():
        print(f"{rule:28}{count / years:16.3f}")
    print(f"\n{'Days to find nine in ten':28}{'ours':>8}{'goal':>8}{'3 SD':>8}")
    for name, (scenario, metric, goal) in FAULTS.items():
        found = replicates(name, scenario)
        ours_days, common_days = (
            np.quantile([days for each in tables for days in days_to_find(each, scenario)], 0.9, method="inverted_cdf")
            for tables in ([ours.filter(metric=metric) for ours, _ in found], [common for _, common in found])
        )
        met &= bool(ours_days <= goal)
        print(f"{name:28}{ours_days:8.0f}{goal:8}" + (f"{common_days:8.0f}" if metric == "auc" else ""), flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--sensitivity", choices=["low", "normal", "high"], default="normal")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the data, 2 GB a seed, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(options.seeds, options.keep or Path(scratch), options.sensitivity) else 1)


if __name__ == "__main__":
    main()
