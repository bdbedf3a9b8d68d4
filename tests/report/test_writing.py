"""Where the report goes, and what happens when it cannot be written."""

import logging
import subprocess
import sys

from tests.project import cli, day


def test_a_run_refreshes_the_report_and_a_backfill_does_not(project):
    page = project.write_days(range(3)).configure().history / "report.html"
    project.backfill(end=0, as_of=1)
    assert not page.exists()
    for as_of in (2, 3):
        project.run(as_of)
        assert f"As of {day(as_of)}" in page.read_text(encoding="utf-8")


def test_a_refreshed_report_stays_as_private_as_it_was(project):
    page = project.write_days([0]).configure().history / "report.html"
    project.run(1)
    page.chmod(0o600)
    private = page.stat().st_mode
    project.run(2)
    assert page.stat().st_mode == private


def test_a_run_neither_imports_plotly_nor_packs_it_again(project):
    project.write_days(range(2)).configure().run(2)
    script = f"""
import sys, scorewatch
from scorewatch.flows.report import page
scorewatch.run(as_of="{day(3)}")
print("plotly" in sys.modules, page._packed.cache_info().misses)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=project.folder, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False 0\n", "")


def test_a_run_whose_report_cannot_be_written_warns_and_succeeds(project, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("scorewatch"), "propagate", True)
    (project.write_days([0]).configure().history / "report.html").mkdir(parents=True)
    [result] = project.run(1)
    assert result.windows == 1
    assert "The report was not refreshed. Cannot write the report to" in caplog.text
    assert not list(project.history.rglob("*.tmp"))


def test_the_command_prints_the_path_and_never_overwrites_other_files(project):
    project.write_days([0]).configure().run(1)
    done = project.cli("report", "--out", "mail/march.html")
    assert (done.returncode, done.stdout.strip().replace("\\", "/")) == (0, "mail/march.html")
    assert (project.folder / "mail/march.html").stat().st_size < 5_000_000

    config = project.config.read_bytes()
    refused = project.cli("report", "--out", "scorewatch.toml")
    assert (refused.returncode, project.config.read_bytes()) == (2, config)
    assert "is not an HTML file" in refused.stderr

    failed = project.cli("report", "--out", "scorewatch.toml/report.html")
    assert failed.returncode == 1
    assert failed.stderr.startswith("Error: Cannot write the report to scorewatch.toml")


def test_the_demo_ends_with_the_path_of_its_report(tmp_path):
    last_line = cli("demo", tmp_path / "demo").stdout.splitlines()[-1]
    page = tmp_path / "demo" / "history" / "report.html"
    assert last_line == f"Open the report: {page}"
    assert 'data-model="v2"' in page.read_text(encoding="utf-8")
