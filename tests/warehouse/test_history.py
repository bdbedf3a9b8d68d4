"""History stays whole through kills, full disks and runs at the same time."""

import json
import resource
import shutil
import signal
import subprocess
import sys

import duckdb
import polars as pl
import pytest

import scorewatch
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import TABLES
from tests.project import FIGURES, SCOREWATCH, WINDOW, cases, day, failing_disk, monitor

AS_OF = 34
KILLED_AT_NTH_CHANGE = """
import os, signal, sys
from scorewatch.cli import main

left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    is_write = event == "open" and "+" in str(arguments[1])
    if (event in ("os.rename", "os.remove") or is_write) and "history" in str(arguments[0]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
main()
"""


@pytest.fixture
def night(project):
    """A project with a new day and a correction waiting, and the history that a clean run ends with."""
    project.write_days(range(28, 33)).configure(monitor(reference={"start": day(28), "end": day(29)})).run(33)
    project.write_days([33]).write(f"outcomes/{day(30)}.parquet", cases(30).select("id", label=1 - pl.col("label")))
    shutil.copytree(project.history, project.folder / "before")
    project.run(AS_OF)
    clean = project.figures()
    rewind(project)
    return project, clean


def rewind(project):
    shutil.rmtree(project.history)
    shutil.copytree(project.folder / "before", project.history)


def assert_readable(project):
    for name, keys in FIGURES.items():
        assert project.table(name).select(*WINDOW, *keys).is_unique().all()
    assert scorewatch.sql("SELECT count(*) FROM metrics", project.config).item() in (5, 6)


def assert_recovers(project, clean):
    assert_readable(project)
    project.run(AS_OF)
    project.assert_figures(clean)
    assert project.table("revisions")["date"].to_list() == [day(30)]
    assert not (project.history / "_tmp").exists()


def test_a_kill_at_any_point_is_mended_by_the_next_run(night):
    project, clean = night
    for nth in range(1, 200, 3):
        command = [sys.executable, "-c", KILLED_AT_NTH_CHANGE, str(nth), "run", "--as-of", str(day(AS_OF))]
        code = subprocess.run(command, cwd=project.folder, capture_output=True).returncode
        assert_recovers(project, clean)
        if code != -signal.SIGKILL:
            break
        rewind(project)
    assert (code, nth > 20) == (0, True)


@pytest.mark.parametrize("most_bytes", [0, 1_000, 8_000])
def test_a_full_disk_changes_nothing(night, most_bytes):
    project, clean = night
    before = project.figures()
    failed = project.cli(
        "run", "--as-of", day(AS_OF), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes,) * 2)
    )
    assert (failed.returncode, "Free some space" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    project.assert_figures(before)
    assert_recovers(project, clean)


@pytest.mark.parametrize(
    "hidden",
    [
        "format.json",
        "runs/*/*.parquet",
        "metrics/churn",
        "metrics/*/*",
        "_state/churn",
        "_state/*/*.arrow",
        "_tmp/*.tmp",
        "_tmp/*.json",
    ],
)
def test_what_a_failing_disk_hides_is_not_taken_for_absent(night, hidden):
    project, clean = night
    first_run = project.table("runs")
    with failing_disk(project.history / hidden), pytest.raises(scorewatch.ScorewatchError, match="Input/output error"):
        project.run(AS_OF)
    assert_recovers(project, clean)
    assert project.table("runs").sort("started_at").head(1).equals(first_run)


def test_runs_at_the_same_time_take_turns_while_queries_work(night):
    project, clean = night
    command = [SCOREWATCH, "run", "--as-of", str(day(AS_OF))]
    with History(project.history).lock():
        runs = [
            subprocess.Popen(command, cwd=project.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            for _ in range(2)
        ]
        assert all(b"Waiting" in run.stderr.readline() for run in runs)
    while any(run.poll() is None for run in runs):
        assert scorewatch.sql("SELECT count(DISTINCT date) = count(*) FROM metrics", project.config).item()
    assert [(run.communicate()[1], run.returncode) for run in runs] == [(b"", 0)] * 2
    assert project.table("runs").sort("started_at")["windows"].to_list() == [5, 2, 0]
    assert_recovers(project, clean)


def test_every_table_reads_with_one_glob_in_any_engine(project):
    project.write_days(range(29, 33)).configure().run(33)
    for name, schema in TABLES.items():
        assert {
            tuple(pl.read_parquet_schema(file).items()) for file in (project.history / name).rglob("*.parquet")
        } == {tuple(schema.items())}
        assert duckdb.connect().read_parquet(f"{project.history}/{name}/**/*.parquet").columns == list(schema)
    assert [file.name for file in sorted((project.history / "metrics/churn").iterdir())] == [
        "2026-01.parquet",
        "2026-02.parquet",
    ]


@pytest.mark.parametrize("command", [["run"], ["status"], ["sql", "from metrics"]])
def test_a_newer_format_is_refused(project, command):
    project.write_days([0]).configure().run(1)
    (project.history / "format.json").write_text(json.dumps({"version": 99}))
    refused = project.cli(*command)
    assert (refused.returncode, "format 99" in refused.stderr, "Upgrade" in refused.stderr) == (1, True, True)
    assert len(project.table("runs")) == 1
