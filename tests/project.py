"""A project in a temporary folder, driven as a user would drive it."""

import datetime as dt
import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import scorewatch

FIRST_DAY = dt.date(2026, 1, 1)
WINDOW = ["monitor", "model", "grain", "date", "segment", "segment_value"]
FIGURES = {
    "metrics": [],
    "confusion": ["threshold", "top"],
    "score_bins": ["bin"],
    "curves": [],
    "classes": ["class"],
    "class_matrix": ["actual", "predicted"],
    "comparisons": [],
    "features": ["feature"],
    "estimates": ["threshold"],
}
SCOREWATCH = str(Path(sys.executable).with_name("scorewatch"))


def day(offset):
    return FIRST_DAY + dt.timedelta(days=offset)


def at(offset, hour=12):
    return dt.datetime.combine(day(offset), dt.time(hour))


def cli(*arguments, cwd=None, **options):
    return subprocess.run([SCOREWATCH, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)


@contextmanager
def failing_disk(pattern):
    """The paths that match can be neither looked at nor listed. Permissions would not stop root."""

    def failing(look):
        def looking(path, **options):
            if fnmatch(str(path).rstrip("/"), str(pattern)):
                raise OSError(errno.EIO, os.strerror(errno.EIO), str(path))
            return look(path, **options)

        return looking

    with patch("os.stat", failing(os.stat)), patch("os.scandir", failing(os.scandir)):
        yield


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items() if each is not None) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return value.isoformat() if isinstance(value, dt.date) else json.dumps(value, ensure_ascii=False)


def monitor(predictions=(), outcomes=(), **settings):
    """A monitor of the tables that `Project.write_days` writes. A key set to None is left out."""
    return settings | {
        "predictions": {"source": "predictions/*.parquet", "id": "id", "time": "ts", "score": "score"}
        | dict(predictions),
        "outcomes": {"source": "outcomes/*.parquet", "id": "id", "label": "label"} | dict(outcomes),
    }


def cases(offset, rows=40):
    """One day's rows, the same on every call."""
    rng = np.random.default_rng(offset + 1_000)
    score = rng.random(rows).round(2)
    return pl.DataFrame(
        {
            "id": offset * 1_000_000 + np.arange(rows),
            "ts": np.datetime64(at(offset, 0), "us") + rng.integers(0, 86_400, rows).astype("timedelta64[s]"),
            "region": rng.choice(["north", "south"], rows),
            "score": score,
            "label": (rng.random(rows) < score).astype("int8"),
        }
    )


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "scorewatch.toml"
        self.history = folder / "history"

    def configure(self, churn=None, **settings):
        """Write a config whose one monitor is "churn", unless `monitors` is given."""
        settings.setdefault("monitors", {"churn": churn or monitor()})
        lines = (f"{key} = {toml(value)}\n" for key, value in settings.items())
        self.config.write_text("".join(lines), encoding="utf-8")
        return self

    def write(self, name, rows):
        file, rows = self.folder / name, pl.DataFrame(rows)
        file.parent.mkdir(parents=True, exist_ok=True)
        (rows.write_csv if file.suffix == ".csv" else rows.write_parquet)(file)
        return file

    def write_days(self, offsets, rows=40, tables=("predictions", "outcomes")):
        for offset in offsets:
            found = cases(offset, rows)
            for table in tables:
                kept = found.drop("label") if table == "predictions" else found.select("id", "label")
                self.write(f"{table}/{day(offset)}.parquet", kept)
        return self

    def remove(self, table, *offsets):
        for offset in offsets:
            (self.folder / table / f"{day(offset)}.parquet").unlink()

    def run(self, as_of):
        return scorewatch.run(self.config, as_of=day(as_of))

    def backfill(self, start=-400, end=400, as_of=401, **options):
        return scorewatch.backfill(self.config, start=day(start), end=day(end), as_of=day(as_of), **options)

    def plan(self, as_of, **options):
        return scorewatch.plan(self.config, as_of=day(as_of), **options)

    def cli(self, *arguments, **options):
        return cli(*arguments, cwd=self.folder, **options)

    def table(self, name, **equal_to):
        """A table as any engine would read it."""
        rows = pl.read_parquet(self.history / name / "**/*.parquet")
        rows = rows.filter(**equal_to) if equal_to else rows
        return rows.sort(*WINDOW, *FIGURES[name]) if name in FIGURES else rows

    def figures(self):
        return {name: self.table(name).drop("computed_at", strict=False) for name in FIGURES}

    def assert_figures(self, expected):
        for name, rows in self.figures().items():
            assert_frame_equal(rows, expected[name], check_exact=True)

    def assert_equals_fresh_backfill(self, as_of):
        fresh = Project(self.folder.with_name(f"{self.folder.name}-fresh"))
        shutil.rmtree(fresh.folder, ignore_errors=True)
        shutil.copytree(self.folder, fresh.folder, ignore=shutil.ignore_patterns("history"))
        fresh.backfill(end=as_of, as_of=as_of)
        self.assert_figures(fresh.figures())
