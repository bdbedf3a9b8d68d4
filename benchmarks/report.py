"""Size and speed of the report, on a synthetic year. Needs Chromium on PATH.

python -m benchmarks.report
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Browser, sync_playwright

from tests.project import Project, day, monitor
from tests.report.browser import launch

DAYS, ROWS_A_DAY, REPEATS = 365, 500, 3
# Models, values of one segment, and features. The project with features also has a champion.
SIZES = [(4, 0, 0), (50, 0, 0), (50, 10, 0), (50, 10, 10)]


def write_history(folder: Path, models: int, segment_values: int, features: int) -> Project:
    rng, size = np.random.default_rng(1), DAYS * ROWS_A_DAY
    risk = rng.normal(size=size)
    cases = pl.DataFrame(
        {
            "id": np.arange(size),
            **{f"x{i}": rng.normal(size=size).round(2) for i in range(features)},
            "ts": np.datetime64(day(0)) + (np.arange(size) // ROWS_A_DAY).astype("timedelta64[D]"),
            "region": rng.integers(0, segment_values or 1, size),
            "label": rng.random(size) < 1 / (1 + np.exp(1 - risk)),
        }
    )
    project = Project(folder)
    for model in range(models):
        score = 1 / (1 + np.exp(1 - risk - rng.normal(scale=0.3 + model / 50, size=size)))
        project.write(f"predictions/{model}.parquet", cases.with_columns(model=pl.lit(f"m{model}"), score=score))
    segments = ["region"] if segment_values else []
    more = {"features": [f"x{i}" for i in range(features)], "champion": "m0"} if features else {}
    project.configure(monitor({"model": "model"}, {"source": None, "id": None}, segments=segments, **more))
    project.backfill()
    return project


def seconds_to_write(project: Project, out: Path) -> float:
    start = time.perf_counter()
    project.cli("report", "--out", out, "--as-of", day(DAYS), check=True)
    return time.perf_counter() - start


def seconds_to_open(browser: Browser, out: Path) -> tuple[float, float]:
    """From the start of navigation to the first screen, and to the last chart."""
    with browser.new_page() as page:
        page.goto(out.as_uri())
        drawn = page.wait_for_function("!document.getElementById('loading') && performance.now()").json_value()
        painted = page.wait_for_function("performance.getEntriesByName('first-contentful-paint')[0]?.startTime")
        return painted.json_value() / 1000, drawn / 1000


def measure(project: Project, browser: Browser) -> str:
    out = project.folder / "report.html"
    trials = [(seconds_to_write(project, out), *seconds_to_open(browser, out)) for _ in range(REPEATS)]
    return " | ".join([f"{out.stat().st_size / 1e6:.1f} MB", *(f"{each:.1f} s" for each in np.median(trials, axis=0))])


def main() -> None:
    print("| Models | Segment values | Features | Size | Written in | First screen in | Every chart in |")
    print("|---" * 7 + "|")
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                project = write_history(Path(folder), *size)
                print("|", *(f"{each} |" for each in size), measure(project, browser), "|")


if __name__ == "__main__":
    main()
