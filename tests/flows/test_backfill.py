import datetime as dt
import logging
import math

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import scorewatch
from scorewatch.flows import batches, compute, sampler
from scorewatch.metrics import lists, measure, stretches
from scorewatch.metrics.kernels import estimates
from scorewatch.warehouse import id_index, memory, spill
from scorewatch.warehouse.sources import parquet
from tests import brute_force
from tests.project import at, cases, day, monitor

EVERYTHING = {
    "grains": ["day", "week", "month"],
    "segments": ["region"],
    "features": ["score"],
    "thresholds": [0.3, {"top": 0.2}],
}


def test_every_window_is_computed_from_its_own_rows(project):
    project.write_days(range(40)).configure(monitor(**EVERYTHING)).backfill()
    rows = pl.concat(cases(offset) for offset in range(40))
    lengths = {"day": "1d", "week": "1w", "month": "1mo"}
    found = project.table("metrics")
    assert len(found) == (40 + 7 + 2) * 3
    for window in found.iter_rows(named=True):
        population = rows if window["segment"] == "all" else rows.filter(region=window["segment_value"])
        own = population.filter(pl.col("ts").dt.date().dt.truncate(lengths[window["grain"]]) == window["date"])
        first = population.filter(pl.col("ts") < at(28, 0))["score"].to_list()
        assert window["n_predictions"] == len(own)
        assert window["auc"] == pytest.approx(roc_auc_score(own["label"], own["score"]))
        assert window["psi"] == pytest.approx(
            brute_force.psi(own["score"].to_list(), first, brute_force.deciles(first))
        )


def test_batch_sizes_and_spilling_change_no_figure(project, monkeypatch):
    project.write_days(range(35)).configure(monitor({"model": "region"}, **EVERYTHING)).backfill()
    for module, name, value in [
        (sampler, "BATCH_ROWS", 300),
        (batches, "BATCH_ROWS", 300),
        (batches, "RESCANNING_BATCH_ROWS", 200),
        (batches, "JOIN_OUTCOMES", 50),
        (lists, "MANY_VALUES", 0),
        (stretches, "LONG_WINDOW", 0),
        (estimates, "WINDOWS_AT_ONCE", 3),
        (measure, "LARGE_BATCH", 0),
        (stretches, "LARGE_BATCH", 5),
        (id_index, "BLOCK_ENTRIES", 7),
        (parquet, "LEAST_BYTES_TO_ASK", 0),
        (spill, "IN_MEMORY_BYTES", 2_000),
        (spill, "APART_BYTES", 100),
        (id_index, "SHARD_ENTRIES", 300),
        (id_index, "SLICE_ENTRIES", 200),
    ]:
        monkeypatch.setattr(module, name, value)
    project.assert_equals_fresh_backfill(401)


@pytest.mark.parametrize("rows_at_once", [200, 400])
def test_large_batches_that_go_one_at_a_time_change_no_figure(project, monkeypatch, rows_at_once):
    project.write_days(range(35)).configure(monitor({"model": "region"}, **EVERYTHING)).backfill()
    monkeypatch.setattr(sampler, "ROWS_AT_ONCE", rows_at_once)
    for module in (sampler, batches):
        monkeypatch.setattr(module, "BATCH_ROWS", 300)
    project.assert_equals_fresh_backfill(401)

    project.write(f"predictions/{day(20)}.parquet", cases(20).with_columns(score=7.0))
    with pytest.raises(scorewatch.RunFailed, match=f"{day(20)}.parquet.* holds 7.0"):
        project.backfill(restate=True)


def test_weeks_and_months_pull_no_row_again(project):
    [result] = project.write_days(range(40)).configure(monitor(**EVERYTHING)).backfill()
    assert result.rows == 40 * 40


def test_running_twice_changes_nothing(project):
    project.write_days(range(5)).configure().backfill()
    before = project.table("metrics")
    [again] = project.backfill()
    assert (again.rows, again.windows) == (0, 0)
    assert project.table("metrics").equals(before)
    project.backfill(restate=True)
    assert project.table("metrics").drop("computed_at").equals(before.drop("computed_at"))
    assert project.table("revisions").is_empty()


def test_a_range_keeps_the_models_own_reference_and_whole_months(project):
    project.write_days(range(45)).configure(monitor(grains=["day", "month"])).backfill(start=35, end=36)
    partial = project.table("metrics").drop("computed_at")
    assert partial.select("date", "n_predictions").rows() == [(day(35), 40), (day(36), 40), (day(31), 14 * 40)]
    project.backfill(restate=True)
    whole = project.table("metrics").drop("computed_at")
    assert whole.join(partial, on=["grain", "date"], how="semi", maintain_order="left").equals(partial)


def test_one_model_can_be_backfilled(project):
    project.write_days(range(2)).configure(monitor({"model": "region"})).backfill(model="north")
    assert project.table("metrics")["model"].to_list() == ["north", "north"]
    with pytest.raises(scorewatch.ConfigError, match='Did you mean "south"'):
        project.backfill(model="soth")


def test_a_model_without_reference_rows_has_no_psi(project):
    project.write_days([40]).configure(monitor(reference={"start": day(0), "end": day(6)})).backfill()
    assert project.table("metrics").select("psi", "note").rows() == [(None, "no reference, so no PSI")]


def test_names_stay_text(project):
    names = ["o'b\"; drop --", "../é/[x]*", None]
    project.write("we[i]rd's/p.parquet", {"a'\"b": names, "ts": [at(0)] * 3, "sc ore": [0.1, 0.2, 0.3]})
    predictions = {"source": "we[i]rd's", "time": "ts", "score": "sc ore", "model": "a'\"b"}
    project.configure(monitors={"../x.y": {"predictions": predictions, "segments": ["a'\"b"]}}).backfill()
    found = project.table("metrics", segment="a'\"b").select("model", "segment_value", "mean_score").rows()
    assert sorted(found, key=lambda row: row[2]) == [
        (names[0], names[0], 0.1),
        (names[1], names[1], 0.2),
        ("(missing)", "(missing)", 0.3),
    ]
    assert [folder.name for folder in (project.history / "metrics").glob("*/")] == ["%2E%2E%2Fx%2Ey"]


def test_stray_times_are_reported_and_never_the_reference(project, caplog):
    project.write_days(range(3)).configure()
    strays = [dt.datetime(1970, 1, 1), dt.datetime(9999, 12, 31), None, dt.datetime(2001, 1, 1)]
    project.write("predictions/strays.parquet", {"id": [-1, -2, -3, -4], "ts": strays, "score": [0.5] * 4})
    with caplog.at_level(logging.WARNING):
        project.run(3)
    assert all(word in caplog.text for word in ("1970", "9999", "no time", "strays.parquet"))
    found = project.table("metrics")
    assert found["date"].to_list() == [dt.date(2001, 1, 1), day(0), day(1), day(2)]
    assert found["psi"].null_count() == 0


def test_challengers_need_not_fit_in_memory_together(project, monkeypatch):
    project.write_days(range(3), tables=["outcomes"])
    for model in range(6):
        rows = pl.concat(map(cases, range(3))).with_columns(pl.col("score").shift(model, fill_value=0.5), model=model)
        project.write(f"predictions/{model}.parquet", rows)
    project.configure(monitor({"model": "model"}, champion="2", **EVERYTHING)).backfill()
    assert project.table("comparisons", grain="month", segment="all")["n_shared"].to_list() == [120] * 5
    monkeypatch.setattr(compute, "BATCH_ROWS", 100)
    monkeypatch.setattr(sampler, "ROWS_AT_ONCE", 1_000)
    monkeypatch.setattr(memory, "available", lambda: 1_500 * memory.BYTES_PER_ROW)
    project.assert_equals_fresh_backfill(401)


def test_a_window_too_large_for_memory_is_refused(project, monkeypatch):
    monkeypatch.setattr(sampler, "ROWS_AT_ONCE", 100)
    monkeypatch.setattr(memory, "available", lambda: 500 * memory.BYTES_PER_ROW)
    with pytest.raises(scorewatch.RunFailed, match="1,000 rows, which need about"):
        project.write_days([0], rows=1_000).configure().backfill()


def test_columns_may_have_the_names_that_queries_use(project):
    for offset in range(2):
        own = {
            "part": "id",
            "local": "ts",
            "cell": "score",
            "label": "region",
            "file_index": pl.lit(0),
            "said": "label",
        }
        project.write(f"predictions/{offset}.parquet", cases(offset).select(**own))
        project.write(f"outcomes/{offset}.parquet", cases(offset).select(score="id", said="label", file_index=0))
    project.configure(
        monitor({"id": "part", "time": "local", "score": "cell"}, {"id": "score", "label": "said"})
    ).backfill()
    assert project.table("metrics")["n_positive"].to_list() == [cases(offset)["label"].sum() for offset in range(2)]


def test_a_32_bit_score_at_the_threshold_is_not_flagged(project):
    project.write_days([0]).write(f"predictions/{day(0)}.parquet", cases(0).with_columns(score=pl.lit(0.3, pl.Float32)))
    project.configure(monitor(thresholds=[0.3], bins=[0.3])).backfill()
    assert project.table("confusion")["n_flagged"].to_list() == [0]
    assert project.table("score_bins")["n_predictions"].to_list() == [40, 0]


def test_an_empty_range_and_an_absent_champion_are_pointed_out(project, caplog):
    project.write_days([0]).configure(monitor({"model": "region"}, champion="nroth")).backfill(start=5, end=6)
    assert f"They run from {day(0)} to {day(0)}" in caplog.text
    assert 'Did you mean "north"' in caplog.text


@pytest.mark.parametrize("through_arrow", [False, True])
def test_nan_that_a_files_statistics_leave_out_is_still_missing(project, through_arrow):
    rows = pl.DataFrame({"ts": at(0), "score": [0.1, math.nan, 0.5, 0.7], "label": [0, 1, 1, 0]})
    file = project.folder / "rows.parquet"
    rows.with_columns(x=pl.col("score")).write_parquet(file, use_pyarrow=through_arrow)
    project.configure(monitor({"source": file.name, "id": None}, {"source": None, "id": None}, features=["x"]))
    project.backfill()
    for found in (project.table("metrics"), scorewatch.evaluate(file, "score", "label")):
        assert found.select("n_predictions", "n_excluded", "auc").row(0) == (3, 1, 0.5)
    rows.with_columns(score=0.5, x=pl.col("score")).write_parquet(file, use_pyarrow=through_arrow)
    project.backfill()
    assert project.table("features")["missing_share"].item() == 0.25
