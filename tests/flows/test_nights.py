"""Each night recomputes just what changed, and says why."""

import json
import os
import shutil

import polars as pl
import pytest

import scorewatch
from scorewatch.flows import steps
from tests.project import at, cases, day, monitor

REFERENCE = {"start": day(0), "end": day(2)}


@pytest.fixture
def running(project):
    project.write_days(range(12)).configure(monitor(reference=REFERENCE, grains=["day", "week"])).run(12)
    return project


def planned(project, as_of):
    return {
        (grain, (date - day(0)).days): reason
        for grain, date, reason in project.plan(as_of).select("grain", "date", "reason").rows()
    }


def test_a_corrected_outcome_moves_its_day_and_week_only(running):
    before = running.table("metrics")
    running.write(f"outcomes/{day(1)}.parquet", cases(1).select("id", label=1 - pl.col("label")))
    assert planned(running, 12) == dict.fromkeys([("day", 1), ("week", -3)], "outcomes changed or became visible")
    running.run(12)
    assert (running.table("metrics")["computed_at"] != before["computed_at"]).sum() == 2
    revision = running.table("revisions", grain="day").row(0, named=True)
    assert (revision["date"], revision["auc"], revision["reason"]) == (
        day(1),
        before["auc"][1],
        "outcomes changed or became visible",
    )
    running.assert_equals_fresh_backfill(12)


def test_a_file_replaced_with_the_same_size_and_time_is_noticed(running):
    file = running.folder / f"outcomes/{day(5)}.parquet"
    cases(5).select("id", "label").write_parquet(file, compression="uncompressed")
    running.run(12)
    seen = file.stat()
    cases(5).select(pl.col("id").reverse(), "label").write_parquet(file, compression="uncompressed")
    os.utime(file, ns=(seen.st_atime_ns, seen.st_mtime_ns))
    assert file.stat().st_size == seen.st_size
    assert ("day", 5) in planned(running, 12)


def test_a_late_prediction_in_the_reference_recomputes_psi_everywhere(running):
    running.write("predictions/late.parquet", {"id": [-1], "ts": [at(1)], "score": [0.99]})
    assert planned(running, 12)["day", 9] == "reference changed"
    running.run(12)
    running.assert_equals_fresh_backfill(12)


def test_touching_a_reference_file_recomputes_only_its_own_windows(running):
    running.write_days([1], tables=["predictions"])
    assert running.run(12)[0].windows == 2


def test_an_outcome_counts_from_the_day_after_its_time(project):
    project.write_days(range(3), tables=["predictions"])
    project.write(
        "outcomes/all.parquet", pl.concat(cases(i).select("id", "label", seen=pl.lit(at(i + 5))) for i in range(3))
    )
    project.configure(monitor(outcomes={"time": "seen", "horizon": "10 days"})).run(6)
    assert project.table("metrics")["n_labelled"].to_list() == [40, 0, 0]
    assert planned(project, 7) == {("day", 1): "outcomes changed or became visible"}
    project.run(10)
    assert planned(project, 11) == {("day", 0): "matured"}


def test_a_dry_run_writes_nothing(project):
    project.write_days(range(3)).configure()
    shown = project.cli("backfill", "--start", day(0), "--end", day(1), "--dry-run", "--format", "json")
    assert [(row["date"], row["rows"], row["reason"]) for row in json.loads(shown.stdout)] == [
        (str(day(i)), 40, "new") for i in (0, 1)
    ]
    assert (
        project.cli("run", "--dry-run").stdout.splitlines()[2].split()
        == f"churn churn day {day(0)} {day(2)} 3 120 new".split()
    )
    assert not project.history.exists()


def test_a_deleted_table_is_computed_again(running):
    before = running.figures()
    shutil.rmtree(running.history / "metrics")
    running.run(12)
    running.assert_figures(before)


def test_a_source_that_changes_while_it_is_read_is_tried_again(running, monkeypatch):
    measure, attempts = steps.measure, []

    def interrupted(plan, *others):
        if not attempts:
            running.write_days([12], rows=50)
        attempts.append(plan)
        return measure(plan, *others)

    monkeypatch.setattr(steps, "measure", interrupted)
    running.write_days([12]).run(13)
    assert len(attempts) == 2
    assert running.table("metrics", grain="day")["n_labelled"][-1] == 50


def test_bad_data_is_not_tried_again(running, caplog):
    running.write("outcomes/odd.parquet", {"id": [1], "label": [2]})
    with pytest.raises(scorewatch.RunFailed):
        running.run(13)
    assert "trying again" not in caplog.text


def test_status_shows_freshness_coverage_and_frozen_days(running):
    running.remove("predictions", 0, 1)
    running.write_days([12], tables=["predictions"]).run(13)
    [row] = json.loads(running.cli("status", "--as-of", day(16), "--format", "json").stdout)
    assert (row["result"], row["latest_day"], row["days_behind"], row["frozen_days"]) == ("ok", str(day(12)), 3, 2)
    assert row["label_coverage"] == pytest.approx(12 / 13)
