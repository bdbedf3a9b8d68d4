"""A path that cannot be looked at gets a message, whichever option or key names it."""

import pytest
from typer.testing import CliRunner

from scorewatch import ScorewatchError
from scorewatch.cli import app
from scorewatch.flows.serve import local_server
from tests.project import cases, monitor

NO_HOME, TOO_LONG = "~no-such-user/a.csv", "x" * 300 + ".csv"


@pytest.fixture(autouse=True)
def _in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)


def refusal(*arguments):
    with pytest.raises(ScorewatchError) as raised:
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    return str(raised.value)


@pytest.mark.parametrize(("path", "cause"), [(NO_HOME, "home of an unknown user"), (TOO_LONG, "name too long")])
def test_paths_that_are_read_or_written(project, path, cause):
    assert cause in refusal("init", "--predictions", path)
    assert cause in refusal("evaluate", path, "--score", "p", "--label", "y")
    project.configure(monitor({"source": path}))
    assert cause in refusal("report", "--out", path)
    assert cause in refusal("check")
    assert cause in refusal("run")
    project.configure(history=path)
    assert cause in refusal("run")
    assert cause in refusal("status")


def test_places_that_cannot_be_made(project):
    file = project.write("a.csv", cases(0))
    assert "Name another folder" in refusal("demo", TOO_LONG)
    assert "Name another file" in refusal("init", "--predictions", file.name, "--config", TOO_LONG)
    with pytest.raises(ScorewatchError, match="Make that folder writable"), local_server(file / ".prefect", port=0):
        pass
