"""History outlives its sources."""

import shutil

import polars as pl
import pytest

import scorewatch
from scorewatch.flows import plan
from scorewatch.warehouse.catalog import ZONES
from tests.project import at, cases, day, monitor

SETTINGS = {"grains": ["day", "week", "month"], "segments": ["region"]}


@pytest.fixture
def running(project):
    project.write_days(range(35)).configure(monitor(**SETTINGS)).run(35)
    return project


@pytest.mark.parametrize("table", ["predictions", "outcomes"])
def test_a_purge_erases_nothing_and_keeps_the_reference(running, table):
    running.write_days([35]).run(36)
    whole = running.figures()
    shutil.rmtree(running.history)
    running.run(35)
    running.remove(table, 0, 1, 2)
    assert running.run(36)[0].frozen_days == 3
    running.assert_figures(whole)
    assert running.run(36)[0].rows == 0


def test_a_frozen_day_survives_a_config_edit(running):
    before = running.table("metrics", date=day(0))
    running.remove("outcomes", 0)
    running.configure(monitor({"observable": "region = 'north'"}, **SETTINGS)).run(35)
    assert running.table("metrics", date=day(0)).equals(before)
    assert running.table("metrics", date=day(20), segment_value="south")["n_labelled"].to_list() == [0]


def test_a_config_edit_may_lower_counts(running):
    running.configure(monitor({"observable": "region = 'north'", "model": "region", "timezone": "Asia/Tokyo"}))
    assert running.run(35)[0].frozen_days == 0
    running.assert_equals_fresh_backfill(35)


def compact_and_change_zone(project, table, offsets, zone):
    files = [project.folder / table / f"{day(offset)}.parquet" for offset in offsets]
    project.write(f"{table}/compacted.parquet", pl.read_parquet(files))
    project.remove(table, *offsets)
    return project.configure(monitor({"timezone": "Asia/Dubai"}), timezone=zone).run(40)[0]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Lima"])
@pytest.mark.parametrize("table", ["predictions", "outcomes"])
def test_files_that_are_compacted_as_the_zone_changes_have_lost_nothing(project, table, zone):
    project.write_days([0, 1, 4, 5, 8]).configure(monitor({"timezone": "Asia/Dubai"})).run(40)
    assert compact_and_change_zone(project, table, [0, 1, 4, 5], zone).frozen_days == 0
    project.assert_equals_fresh_backfill(40)


def test_a_catalog_stored_without_zones_gains_them_in_one_run(project):
    project.write_days([0, 1, 4, 5, 8]).configure(monitor({"timezone": "Asia/Dubai"})).run(40)
    [file] = project.history.glob("_state/*/parts.arrow")
    pl.read_ipc(file.read_bytes()).drop(ZONES).write_ipc(file)
    assert project.run(40)[0].windows == 0
    assert compact_and_change_zone(project, "predictions", [0, 1, 4, 5], "Asia/Tokyo").frozen_days == 0
    project.assert_equals_fresh_backfill(40)


@pytest.mark.parametrize("purged", [0, 4])
@pytest.mark.parametrize("table", ["predictions", "outcomes"])
def test_a_purge_still_shows_among_them(project, table, purged):
    project.write_days(range(0, 13, 4)).configure(monitor({"timezone": "Asia/Dubai"})).run(40)
    before = project.table("metrics", date=day(purged))
    project.write_days([16], rows=200).remove(table, purged)
    assert compact_and_change_zone(project, table, [8, 12], "Asia/Tokyo").frozen_days > 0
    assert project.table("metrics", date=day(purged)).equals(before)


@pytest.mark.parametrize("table", ["predictions", "outcomes"])
def test_new_rows_in_the_compacted_file_do_not_hide_a_purge(project, table):
    project.write_days(range(0, 13, 4)).configure(monitor({"timezone": "Asia/Dubai"})).run(40)
    purged = pl.col("date").is_in([day(3), day(4)])  # a day in Dubai is parts of two in UTC
    before = project.table("metrics").filter(purged)
    project.write_days([16], rows=200).remove(table, 4)
    assert compact_and_change_zone(project, table, [0, 8, 12, 16], "Asia/Tokyo").frozen_days == 2
    assert project.table("metrics").filter(purged).equals(before)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Lima"])
@pytest.mark.parametrize("table", ["predictions", "outcomes"])
def test_the_next_days_file_does_not_make_compacted_ones_look_purged(project, table, zone):
    project.write_days([0, 1, 4, 5]).configure(monitor({"timezone": "Asia/Dubai"})).run(40)
    assert compact_and_change_zone(project.write_days([6]), table, [0, 1, 4, 5], zone).frozen_days == 0
    project.assert_equals_fresh_backfill(40)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Lima"])
def test_a_rolling_export_loses_its_oldest_day_as_the_zone_changes(project, zone):
    project.write("predictions/0.parquet", pl.concat(map(cases, range(4))))
    project.configure(monitor(outcomes={"source": None})).run(9)
    before = project.table("metrics", date=day(0))
    project.write("predictions/0.parquet", pl.concat(map(cases, range(1, 5))))
    assert project.configure(monitor(outcomes={"source": None}), timezone=zone).run(9)[0].frozen_days == 1
    assert project.table("metrics", date=day(0)).equals(before)


@pytest.mark.parametrize("table", ["predictions", "outcomes"])
def test_an_empty_mount_freezes_until_it_is_back(running, table):
    before, folder = running.figures(), running.folder / table
    folder.rename(running.folder / "elsewhere")
    folder.mkdir()
    with pytest.raises(scorewatch.RunFailed, match="no file is there"):
        running.run(36)
    running.assert_figures(before)
    assert scorewatch.status(running.config)["frozen_days"].item() == 35
    with pytest.raises(scorewatch.RunFailed, match="no file is there"):
        running.backfill(restate=True)
    running.assert_figures(before)
    (running.folder / "elsewhere").replace(folder)
    assert running.write_days([35]).run(37)[0].frozen_days == 0
    running.assert_equals_fresh_backfill(37)


def test_an_outcome_folder_may_start_empty(project):
    (project.folder / "outcomes").mkdir()
    project.write_days([0], tables=["predictions"]).configure().run(1)
    assert project.table("metrics").select("n_predictions", "note").rows() == [(40, "no labels")]


def test_restate_overwrites_frozen_days_and_keeps_a_revision(running):
    running.remove("predictions", 0, 30)
    running.run(35)
    running.backfill(as_of=35, restate=True)
    running.assert_equals_fresh_backfill(35)
    assert running.table("revisions", date=day(30), grain="day", segment="all").select(
        "n_predictions", "reason"
    ).rows() == [(40, "restated")]


def test_restate_leaves_days_outside_its_range(running):
    running.remove("predictions", 29, 33)
    running.backfill(start=33, end=33, restate=True)
    dates = running.table("metrics", grain="day")["date"]
    assert (day(29) in dates, day(33) in dates) == (True, False)


def test_purged_events_do_not_turn_into_negatives(project):
    project.write_days(range(6), tables=["predictions"])
    events = pl.concat(cases(i).filter(label=1).select("id", seen=pl.lit(at(i + 1))) for i in range(6))
    project.write("outcomes/all.parquet", events)
    project.configure(monitor(outcomes={"label": None, "time": "seen", "horizon": "3 days"})).run(20)
    positives = project.table("metrics")["n_positive"].to_list()
    project.write("outcomes/all.parquet", events[:-1])  # one event is withdrawn, which is a correction
    project.run(21)
    positives[-1] -= 1
    assert project.table("metrics")["n_positive"].to_list() == positives
    project.write("outcomes/all.parquet", events[:-1].filter(pl.col("seen") > at(2)))
    assert project.run(22)[0].frozen_days == 2
    assert project.table("metrics")["n_positive"].to_list() == positives


def test_an_earlier_as_of_loses_nothing(running):
    before = running.figures()
    assert running.run(10)[0].frozen_days == 0
    running.assert_figures(before)


def test_an_edited_query_may_choose_fewer_rows_while_a_purge_still_freezes(project):
    project.write_days(range(3)).configure(monitor({"query": "from source"})).run(3)
    project.remove("predictions", 0)
    assert project.configure(monitor({"query": "from source where region = 'north'"})).run(3)[0].frozen_days == 1
    assert project.table("metrics")["n_predictions"].to_list() == [
        40,
        *(len(cases(i).filter(region="north")) for i in (1, 2)),
    ]


def test_days_stay_frozen_when_the_state_is_lost(running):
    before = running.table("metrics", date=day(0))
    shutil.rmtree(running.history / "_state")
    running.remove("outcomes", 0)
    assert running.run(35)[0].frozen_days == 1
    assert running.table("metrics", date=day(0)).equals(before)
    assert running.run(35)[0].rows == 0


def test_a_release_with_other_figures_recomputes_what_it_can_and_keeps_the_rest(project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(plan, "FIGURES_VERSION", plan.FIGURES_VERSION - 1)
        project.write_days(range(4)).configure().run(4)
    before = project.figures()
    project.remove("predictions", 0)
    [result] = project.run(4)
    assert (result.windows, result.frozen_days) == (3, 1)
    project.assert_figures(before)
