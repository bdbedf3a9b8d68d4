"""Backfills on real Dask clusters of several processes, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
from distributed import Client
from polars import col

import scorewatch
from scorewatch.flows import cluster, steps
from scorewatch.flows.serve import local_server
from tests.project import SCOREWATCH, Project, cases, day, monitor
from tests.servers import eventually

DAYS = range(20, 65)  # weeks straddle both ends of February
BACKFILL = "backfill", "--start", day(0), "--end", day(70), "--as-of", day(71)
RIVALS = monitor(
    {"model": "model"},
    {"source": "outcomes/*.csv"},
    champion="old",
    grains=["day", "week", "month"],
    segments=["region"],
    features=["region"],
    reference={"start": day(20), "end": day(26)},
)


def write_rivals(project):
    for offset in DAYS:
        rows = cases(offset)
        old = rows.drop("label").with_columns(model=pl.lit("old"))
        new = old.with_columns(model=pl.lit("new"), score=(col("score") * 1.7 % 1).round(2))
        project.write(f"predictions/{day(offset)}.parquet", pl.concat([old, new]))
        project.write(f"outcomes/{day(offset)}.csv", rows.select("id", "label"))
    return project


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The same project, backfilled by one process."""
    project = write_rivals(Project(tmp_path_factory.mktemp("alone"))).configure(RIVALS)
    project.output = project.cli(*BACKFILL, check=True).stdout
    assert len(project.table("comparisons"))
    return project


@contextmanager
def dask(*arguments, folder):
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1", "--no-dashboard"]
    with (folder / "dask.log").open("a") as log:
        process = psutil.Popen([*command, "--dashboard-address", "127.0.0.1:0"], stdout=log, stderr=log, cwd=folder)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.communicate()


class Running:
    """A cluster as its owner would start it."""

    def __init__(self, process, client, folder):
        self.process, self.client, self.folder, self.address = process, client, folder, client.scheduler.address

    def worker(self):
        options = "--no-nanny", "--nthreads", 1, "--local-directory", self.folder / "workers"
        return dask("worker", self.address, *options, folder=self.folder)


@contextmanager
def scheduler(folder):
    with (
        dask("scheduler", "--port", 0, "--scheduler-file", folder / "address.json", folder=folder) as process,
        Client(scheduler_file=str(folder / "address.json"), set_as_default=False, timeout=120) as client,
    ):
        yield Running(process, client, folder)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with scheduler(tmp_path_factory.mktemp("dask")) as running, running.worker(), running.worker():
        running.client.wait_for_workers(2, timeout=120)
        yield running


@contextmanager
def started(project, *arguments, **options):
    command, piped = [SCOREWATCH, *map(str, arguments)], {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen(command, cwd=project.folder, text=True, **piped, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def stop_midway(project, process):
    """Suspend a worker while it is measuring a group, which is when its folder holds one for the group."""

    def attempt():
        for child in process.children():
            with suppress(psutil.NoSuchProcess):
                locks = [Path(file.path) for file in child.open_files() if file.path.endswith(".dirlock")]
                if locks and any(locks[0].with_suffix("").glob("tmp*")):
                    child.suspend()
                    eventually(lambda child=child: child.status() == psutil.STATUS_STOPPED)
                    if any(locks[0].with_suffix("").glob("tmp*")):
                        return child
                    child.resume()
        assert process.poll() is None, process.communicate()
        return None

    worker = eventually(attempt)
    assert not (project.history / "metrics").exists()
    return worker


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_local_workers_give_the_same_history_though_one_is_killed(project, alone):
    write_rivals(project).configure(RIVALS)
    with started(project, *BACKFILL, "--workers", 2) as process:
        victim = stop_midway(project, process)
        everyone = [process, *process.children(recursive=True)]
        sockets = [each for member in everyone for each in member.net_connections()]
        victim.kill()
        output, messages = process.communicate()
    assert (process.returncode, output, "Traceback" in messages) == (0, alone.output, False), messages
    project.assert_figures(alone.figures())
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    eventually(lambda: not any(map(is_alive, everyone)))
    assert not (project.history / "_tmp").exists()
    assert project.plan(71).is_empty()


def test_a_killed_backfill_takes_its_workers_with_it(project):
    write_rivals(project).configure(RIVALS)
    with started(project, *BACKFILL, "--workers", 2) as process:
        stop_midway(project, process).resume()
        workers = process.children(recursive=True)
        process.kill()
    eventually(lambda: not any(map(is_alive, workers)))
    project.backfill(end=21)
    assert not (project.history / "_tmp").exists()


def test_a_running_cluster_gives_the_same_history(project, alone, running):
    write_rivals(project).configure(RIVALS, dask_scheduler=running.address)
    before = len(running.client.get_task_stream())
    [result] = project.backfill(end=70, as_of=71)
    assert result.rows == len(DAYS) * 80
    project.assert_figures(alone.figures())
    tasks = running.client.get_task_stream()[before:]
    assert len({task["worker"] for task in tasks}) == 2
    assert not list(running.folder.glob("workers/*/worker-*/tmp*"))


def test_a_night_on_a_cluster_freezes_and_revises_as_one_process_does(project, running, tmp_path):
    project.write_days(range(10)).configure(monitor(grains=["day", "week"])).run(10)
    project.write_days([10, 11]).remove("predictions", 0)
    project.write(f"outcomes/{day(8)}.parquet", cases(8).select("id", label=1 - col("label")))
    single = Project(shutil.copytree(project.folder, tmp_path / "single"))
    project.configure(monitor(grains=["day", "week"]), dask_scheduler=running.address)
    [result], [expected] = project.run(12), single.run(12)
    assert result.frozen_days == expected.frozen_days == 1
    project.assert_figures(single.figures())
    assert len(project.table("revisions")) == len(single.table("revisions")) > 0


def test_a_workers_error_reads_as_it_does_in_one_process(project, running):
    settings = monitor(reference={"start": day(0), "end": day(0)})
    project.write_days(range(6)).configure(settings, dask_scheduler=running.address)
    project.write(f"predictions/{day(4)}.parquet", cases(4).drop("label").with_columns(score=1.5))
    there, here = project.cli(*BACKFILL), project.cli(*BACKFILL, "--workers", 1)
    assert there.returncode == here.returncode == 1
    assert there.stderr.splitlines()[-1] == here.stderr.splitlines()[-1]
    assert "holds 1.5" in there.stderr
    assert "Traceback" not in there.stderr + (running.folder / "dask.log").read_text()


def test_a_file_that_changes_after_the_plan_is_planned_again(project, running, monkeypatch, caplog):
    settings = monitor(reference={"start": day(0), "end": day(0)})
    project.write_days(range(6)).configure(settings, dask_scheduler=running.address)
    plan, corrections = steps.plan, [cases(4).select("id", label=1 - col("label"))]

    def plan_and_correct(*arguments):
        planned = plan(*arguments)
        if corrections:
            project.write(f"outcomes/{day(4)}.parquet", corrections.pop())
        return planned

    monkeypatch.setattr(steps, "plan", plan_and_correct)
    project.backfill()
    assert f"outcomes/{day(4)}.parquet changed while it was read" in caplog.text
    assert project.plan(401).is_empty()
    project.configure(settings).assert_equals_fresh_backfill(401)


def test_a_variable_is_read_on_the_worker_and_not_sent_to_it(project, running, monkeypatch):
    monkeypatch.setenv("SCORES", "predictions")
    project.write_days([0]).configure(monitor({"source": "${SCORES}/*.parquet"}), dask_scheduler=running.address)
    with pytest.raises(scorewatch.RunFailed, match=r"\$\{SCORES\}, which is not set") as failure:
        project.backfill()
    assert failure.value.exit_code == 2


def test_groups_are_prefect_tasks_in_a_flow_run_and_outlive_a_worker(project, alone, tmp_path):
    write_rivals(project).configure(RIVALS)
    with local_server(tmp_path / "prefect", port=0) as api:
        with started(project, *BACKFILL, "--workers", 2, env=os.environ | {"PREFECT_API_URL": api}) as process:
            stop_midway(project, process).kill()
            output, messages = process.communicate()
        assert (process.returncode, output, "Traceback" in messages) == (0, alone.output, False), messages

        def completed():
            tasks = httpx.post(f"{api}/task_runs/filter", json={}, trust_env=False).json()
            names = [task["name"] for task in tasks if task["state_type"] == "COMPLETED"]
            return "judge churn" in names and len(names) == len(tasks) and names

        assert f"measure churn {day(20)} to {day(31)}" in eventually(completed)
    project.assert_figures(alone.figures())


def test_a_scheduler_that_does_not_answer_is_named(project, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        project.write_days([0]).configure(dask_scheduler=address)
        with pytest.raises(scorewatch.RunFailed, match=f"scheduler at {address} does not answer"):
            project.backfill()
        assert project.backfill(workers=1)[0].windows == 1


def test_a_cluster_that_has_no_workers_or_is_lost_ends_the_run(project, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_WITHOUT_WORKERS", 0.1)
    with scheduler(tmp_path) as empty:
        write_rivals(project).configure(RIVALS, dask_scheduler=empty.address)
        with pytest.raises(scorewatch.RunFailed, match="has had no workers"):
            project.backfill()
        with empty.worker(), started(project, *BACKFILL) as process:
            eventually(lambda: any(empty.client.processing().values()))
            empty.client.close()
            empty.process.kill()
            messages = process.communicate()[1]
    assert (process.returncode, "was lost" in messages, "Traceback" in messages) == (1, True, False), messages


def test_bad_settings_are_refused(project):
    project.write_days([0]).configure(dask_scheduler="http://127.0.0.1:8787/status")
    with pytest.raises(scorewatch.ConfigError, match="Write it as"):
        project.backfill()
    with pytest.raises(scorewatch.ConfigError, match="Give 1 or more"):
        project.backfill(workers=0)


def test_dask_is_imported_only_when_it_is_asked_for(project):
    script = (
        "import scorewatch, sys; sys.modules['dask'] = sys.modules['distributed'] = None; scorewatch.run(); "
        "print('ran'); scorewatch.backfill(start='2026-01-01', end='2026-01-01', workers=2)"
    )
    project.write_days([0]).configure()
    done = subprocess.run([sys.executable, "-c", script], cwd=project.folder, capture_output=True, text=True)
    assert (done.stdout, "Install it with: pip install" in done.stderr) == ("ran\n", True)


def test_a_script_without_a_main_guard_is_told_to_add_one(project):
    script = project.write_days([0]).configure().folder / "script.py"
    script.write_text("import scorewatch\nscorewatch.backfill(start='2026-01-01', end='2026-01-01', workers=2)")
    done = subprocess.run([sys.executable, script], cwd=project.folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, 'under `if __name__ == "__main__":`' in done.stderr) == (1, True)
