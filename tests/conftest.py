import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from scorewatch.flows import pipeline
from scorewatch.flows.prefect_setup import turn_telemetry_off
from tests.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep the developer's own Prefect server and profile out of the tests."""
    for variable in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[variable]
    home = tempfile.TemporaryDirectory(prefix="prefect-")
    config.add_cleanup(home.cleanup)
    os.environ["PREFECT_HOME"] = home.name
    turn_telemetry_off()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _no_pause_between_retries(monkeypatch):
    monkeypatch.setattr(pipeline, "RETRY_SECONDS", (0, 0))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project")
