"""The flows and the schedule, on a real Prefect server."""

import datetime as dt
import os
import re
import signal
import subprocess
import sys
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from scorewatch.flows.serve import local_server
from tests.project import SCOREWATCH, day, monitor
from tests.servers import PASSWORD, eventually, postgres


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with local_server(tmp_path_factory.mktemp("prefect"), port=0) as url:
        yield url


def read(api, kind, **body):
    return httpx.post(f"{api}/{kind}/filter", json=body, trust_env=False).raise_for_status().json()


def last_run(api):
    [run] = read(api, "flow_runs", sort="START_TIME_DESC", limit=1)
    return run, {"flow_runs": {"id": {"any_": [run["id"]]}}}


def test_a_backfill_is_a_flow_run_with_named_tasks_and_a_summary(project, api):
    project.write_days(range(3)).configure()
    done = project.cli("backfill", "--start", day(0), "--end", day(2), env=os.environ | {"PREFECT_API_URL": api})
    assert done.returncode == 0, done.stderr
    run, its = last_run(api)
    assert (run["state_type"], run["parameters"]["start"]) == ("COMPLETED", str(day(0)))
    expected = {f"{step} churn" for step in ("plan", "measure", "store", "judge")}
    eventually(lambda: {task["name"] for task in read(api, "task_runs", **its)} == expected)
    assert "| churn | 120 | 3 | 0 | 0 |" in read(api, "artifacts", **its)[0]["data"]
    project.assert_equals_fresh_backfill(3)


def test_a_failing_monitor_fails_the_flow_run_without_a_traceback(project, api):
    project.write_days([0]).configure(monitors={"broken": monitor({"time": "when"}), "sound": monitor()})
    (project.folder / "prefect.toml").write_text(f'api.url = "{api}"')
    failed = project.cli("run")
    assert (failed.returncode, "Traceback" in failed.stderr, "Error: broken: " in failed.stderr) == (1, False, True), (
        failed.stderr
    )
    run, its = last_run(api)
    assert (run["state_type"], 'no column "when"' in run["state"]["message"]) == ("FAILED", True)
    assert "| sound | 40 |" in read(api, "artifacts", **its)[0]["data"]


def test_no_password_reaches_the_server(project, api):
    with postgres() as database:
        sources = {"wrong": database.replace(PASSWORD, f"not-{PASSWORD}"), "right": database, "variable": "${DB}"}
        churn = {name: monitor({"source": url, "table": "absent"}, {"source": None}) for name, url in sources.items()}
        environment = os.environ | {"PREFECT_API_URL": api, "DB": sources["wrong"]}
        failed = project.configure(monitors=churn).cli("run", env=environment)
    run, its = last_run(api)
    assert "password authentication failed" in run["state"]["message"]
    assert eventually(lambda: len(read(api, "task_runs", **its)) >= len(sources))
    kept = [read(api, kind) for kind in ("flow_runs", "task_runs", "artifacts", "logs")]
    assert PASSWORD not in f"{kept} {failed.stdout} {failed.stderr}"


def test_the_flows_import_beside_a_users_own_flows_package(project, api):
    (project.write_days([0]).configure().folder / "flows.py").write_text(
        "from prefect import flow\nfrom scorewatch.flows.prefect_flows import run_flow\n"
        "@flow\ndef nightly():\n    return run_flow('scorewatch.toml')\n"
    )
    command = [sys.executable, "-c", "import flows; print(flows.nightly()[0].windows)"]
    done = subprocess.run(
        command, cwd=project.folder, env=os.environ | {"PREFECT_API_URL": api}, capture_output=True, text=True
    )
    assert done.stdout == "1\n", done.stderr


def test_a_server_that_is_down_is_named(project, api):
    failed = project.write_days([0]).configure().cli("run", env=os.environ | {"PREFECT_API_URL": f"{api}/absent"})
    assert (failed.returncode, "does not answer" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)


def test_without_an_api_prefect_is_never_imported(project):
    script = "import scorewatch, sys; scorewatch.run(); print('prefect' in sys.modules)"
    project.write_days([0]).configure()
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True) == "False\n"


def test_serve_fires_in_the_configured_zone_and_leaves_no_process(project):
    hour = dt.datetime.now(ZoneInfo("Asia/Tokyo")).hour
    project.write_days([0]).configure(timezone="Asia/Tokyo", schedule=f"* {hour},{(hour + 1) % 24} * * *")
    log = project.folder / "serve.log"
    with log.open("w") as output:
        serving = psutil.Popen([SCOREWATCH, "serve"], cwd=project.folder, stdout=output, stderr=output)
    try:
        url = eventually(lambda: re.search(r"UI is at (http://127\.0\.0\.1:\d+)", log.read_text()))[1]
        eventually(lambda: any(run["state_type"] == "COMPLETED" for run in read(f"{url}/api", "flow_runs")), 180)
    finally:
        children = serving.children(recursive=True)
        serving.send_signal(signal.SIGTERM)
        code = serving.wait(60)
    assert (code, "Traceback" in log.read_text()) == (0, False), log.read_text()
    assert children
    assert psutil.wait_procs(children, timeout=10)[1] == []
    assert project.table("runs").select("command", "result").row(0) == ("run", "ok")
