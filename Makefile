PYTHON ?= python3
BIN := .venv/bin
# Tests and benchmarks start many processes, which should not each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench programs schema

demo: .venv/.product
	$(BIN)/scorewatch demo

# By default files with few tests go last, and those are the ones that wait for servers.
test: .venv/.dev programs
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench programs
	$(BIN)/python -m benchmarks.backfill
	$(BIN)/python -m benchmarks.interactive
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.tasks
	$(BIN)/python -m benchmarks.sources
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.report

programs: .venv/.dev
	.ci/install-programs

schema: .venv/.product
	$(BIN)/scorewatch schema > scorewatch.schema.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.bench: .venv/.dev
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/.product
