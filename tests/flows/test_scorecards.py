"""Few distinct scores are counted in DuckDB, which changes no figure."""

import math

import polars as pl
import pytest
from polars import col
from sklearn.metrics import roc_auc_score

from scorewatch.warehouse import pull
from scorewatch.warehouse.engine import Engine
from tests.project import cases, day, monitor

ROWS = 6_000
SETTINGS = {"grains": ["day", "week"], "segments": ["region"], "thresholds": [0.5, {"top": 0.1}]}


def graded(offset):
    rows = cases(offset, ROWS)
    score = pl.when(col("id") % 97 == 0).then(math.nan).otherwise((col("score") * 4).round() / 4)
    return rows.with_columns(pl.when(col("id") % 89 > 0).then("region"), score=score)


def deliver(project, offset, predictions, outcomes=None):
    outcomes = predictions.filter(col("id") % 10 > 0) if outcomes is None else outcomes
    project.write(f"predictions/{day(offset)}.parquet", predictions.drop("label"))
    project.write(f"outcomes/{day(offset)}.parquet", outcomes.select("id", "label"))


ODD_DAYS = {
    "like the others": lambda rows: (rows,),
    "no labels": lambda rows: (rows, rows.clear()),
    "distinct scores": lambda rows: (rows.with_columns(score=col("id") % ROWS / ROWS),),
    "predictions logged twice": lambda rows: (pl.concat([rows, rows[:50]]), rows),
    "outcomes logged twice": lambda rows: (rows, pl.concat([rows, rows[:50]])),
}


@pytest.mark.parametrize("odd_day", ODD_DAYS)
def test_counted_rows_give_the_figures_of_plain_ones(project, monkeypatch, odd_day):
    monkeypatch.setattr("scorewatch.flows.batches.JOIN_OUTCOMES", 1)
    monkeypatch.setattr("scorewatch.warehouse.id_index.SHARD_ENTRIES", ROWS)
    for offset in (0, 1, 3):
        deliver(project, offset, graded(offset))
    deliver(project, 2, *ODD_DAYS[odd_day](graded(2)))
    queries, rows = [], Engine.rows
    monkeypatch.setattr(Engine, "rows", lambda engine, sql: queries.append(sql) or rows(engine, sql))
    project.configure(monitor(**SETTINGS)).backfill()
    assert sum(sql.startswith("SELECT *, count(*)") for sql in queries) >= 3

    labelled = graded(0).filter(col("id") % 10 > 0, col("score").is_not_nan())
    first = project.table("metrics", grain="day", segment="all").row(0, named=True)
    assert (first["n_labelled"], first["n_excluded"]) == (len(labelled), math.ceil(ROWS / 97))
    assert first["auc"] == pytest.approx(roc_auc_score(labelled["label"], labelled["score"]), abs=1e-15)
    monkeypatch.setattr(pull, "LEAST_REPEATS", ROWS)
    project.assert_equals_fresh_backfill(401)
