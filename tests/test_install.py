"""The product works outside the checkout, from a wheel and from a git URL."""

import ast
import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scorewatch

ROOT = Path(__file__).parents[1]
LAYERS = {"configs": 0, "metrics": 1, "warehouse": 2, "flows": 3}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that changes not yet committed are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("src", *LAYERS):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test"],
    ):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_demo(origin, repository, scripts, tmp_path):
    if origin == "wheel":  # by way of the source distribution
        run(sys.executable, "-m", "build", "--outdir", tmp_path, repository)
    requirement = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{repository.as_uri()}"
    run(scripts / "pip", "uninstall", "--yes", "scorewatch")
    run(scripts / "pip", "install", "--no-compile", requirement)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert "AUC" in run(scripts / "scorewatch", "demo", "demo", cwd=tmp_path, env=environment)
    query = "SELECT DISTINCT model FROM alerts WHERE metric = 'auc'"
    assert (
        run(scripts / "scorewatch", "sql", query, "--format", "csv", cwd=tmp_path / "demo", env=environment)
        == "model\nv2\n"
    )


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_downward(layer):
    allowed = {f"scorewatch.{other}" for other in LAYERS if LAYERS[other] <= LAYERS[layer]} | {"scorewatch.__version__"}
    imported = set()
    for file in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {".".join((prefix + alias.name).split(".")[:2]) for alias in node.names}
    assert {name for name in imported if name.startswith("scorewatch")} <= allowed
    if layer == "metrics":
        assert not {name for name in imported if name.startswith(("duckdb", "prefect"))}


def test_help_imports_nothing_heavy():
    script = (
        "import sys, scorewatch.cli; print({'polars', 'duckdb', 'pydantic', 'numpy', 'prefect'} & set(sys.modules))"
    )
    assert run(sys.executable, "-c", script) == "set()\n"


@pytest.mark.parametrize("name", [name for name in scorewatch.__all__ if name.islower() and name[0] != "_"])
def test_public_signatures_can_be_inspected(name):
    """As Prefect and editors do. It evaluates the annotations, which fails on a name that only mypy imports."""
    assert inspect.signature(getattr(scorewatch, name)).return_annotation is not inspect.Signature.empty
