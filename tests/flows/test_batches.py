"""However days are cut into batches and joins, each prediction meets all of its outcomes."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scorewatch
from scorewatch.configs.load import load_config
from scorewatch.flows import batches, plan
from scorewatch.flows.check import check
from scorewatch.warehouse import engine, id_index
from scorewatch.warehouse.parallel import in_even_batches
from scorewatch.warehouse.sources import parquet
from tests.project import at, cases, day, monitor


@given(st.lists(st.integers(1, 30), max_size=40), st.integers(1, 60))
def test_even_batches_keep_the_order_and_the_limit(sizes, limit):
    found = in_even_batches(list(enumerate(sizes)), limit)
    assert [item for batch in found for item in batch] == list(range(len(sizes)))
    assert all(len(batch) == 1 or 0 < sum(sizes[item] for item in batch) <= limit for batch in found)


@pytest.mark.parametrize("are_many", [False, True])
@pytest.mark.parametrize("batch_rows", [30, 150, 10**6])
def test_files_that_feed_several_days_with_copies_in_them(project, monkeypatch, batch_rows, are_many):
    if are_many:
        monkeypatch.setattr(parquet, "MANY_FILES", 1)
        monkeypatch.setattr(engine, "LONG_LIST", 0)
    for name, value in {"BATCH_ROWS": batch_rows, "RESCANNING_BATCH_ROWS": batch_rows, "JOIN_OUTCOMES": 1}.items():
        monkeypatch.setattr(batches, name, value)
    monkeypatch.setattr(id_index, "BLOCK_ENTRIES", 1)
    rows = pl.concat(cases(offset) for offset in range(12))
    logged, labelled = (pl.concat([rows, rows.gather_every(step)]) for step in (37, 41))
    # Days 3 and 5 share a prediction file, and the outcomes of days 7 and 8 come on either day.
    offset = pl.col("id") // 1_000_000
    late = np.random.default_rng(0).integers(7, 9, len(labelled))
    for (name,), own in logged.group_by(file=offset.replace(5, 3)):
        project.write(f"predictions/{name}.parquet", own.drop("label"))
    for (name,), own in labelled.group_by(file=pl.when(offset.is_in([7, 8])).then(pl.Series(late)).otherwise(offset)):
        project.write(f"outcomes/{name}.parquet", own.select("id", "label"))
    project.configure(monitor({"model": "region"})).backfill()

    def by_window(frame, **figures):
        return frame.group_by("region", pl.col("ts").dt.date()).agg(**figures).sort("region", "ts").drop("region", "ts")

    found = project.table("metrics")
    assert found["n_labelled", "n_positive"].rows() == by_window(rows, n=pl.len(), y=pl.col("label").sum()).rows()
    assert (found["n_predictions"] + found["n_duplicate"]).to_list() == by_window(logged, n=pl.len())["n"].to_list()


def test_a_long_backfill_is_stored_in_rounds_and_goes_on_after_a_failure(project, monkeypatch):
    project.write_days(range(20, 70)).configure(monitor(grains=["day", "week", "month"], segments=["region"]))
    project.write(f"predictions/{day(69)}.parquet", cases(69).with_columns(score=2.0))
    with monkeypatch.context() as small:
        small.setattr(plan, "ROUND_WINDOWS", 1)
        with pytest.raises(scorewatch.RunFailed, match="probabilities lie between"):
            project.backfill()
        assert project.table("metrics")["date"].max() == day(58)
        project.write_days([69]).backfill()
        assert project.plan(401).is_empty()
        project.backfill(restate=True)
    assert project.table("revisions").is_empty()
    project.assert_equals_fresh_backfill(401)


def test_check_counts_every_round(project, monkeypatch):
    project.write_days([0, 40, 80]).configure()
    monkeypatch.setattr(plan, "ROUND_WINDOWS", 1)
    found = check(load_config(project.config), "churn", day(99))
    assert (found.models["n_predictions", "n_labelled"].row(0), found.notes) == ((120, 120), [])


@pytest.mark.parametrize("weighted_days", [[], [1]])
def test_a_day_whose_weights_are_all_zero_has_no_window(project, weighted_days):
    for offset in range(2):
        project.write(f"predictions/{offset}.parquet", cases(offset).with_columns(n=int(offset in weighted_days)))
    settings = {"grains": ["day", "week"], "segments": ["region"], "reference": {"start": day(0), "end": day(0)}}
    project.configure(monitor({"weight": "n"}, {"source": None}, **settings)).backfill()
    assert project.table("metrics", grain="day", segment="all")["date"].to_list() == list(map(day, weighted_days))


def test_a_few_days_find_their_corrections_in_one_large_outcome_file(project):
    project.write_days(range(3), tables=["predictions"])
    first = pl.concat(cases(offset) for offset in range(30)).select("id", label=0, seen=at(40))
    project.write("outcomes/all.parquet", pl.concat([first, first[::4].with_columns(label=1, seen=at(41))]))
    project.configure(monitor(outcomes={"time": "seen"})).backfill()
    assert project.table("metrics")["n_labelled", "n_positive"].rows() == [(40, 10)] * 3
