import datetime as dt

import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

import scorewatch
from scorewatch import alerts
from scorewatch.demo import write_project
from tests.alerting import broken, changed, during, judged, model, one_table, spans
from tests.project import Project, day


def test_any_sequence_of_nights_gives_the_incidents_of_a_backfill(project, tmp_path):
    rows = broken(model(80, 600, segments=3, shift=0.7, fault_day=70), during(40, 50)).filter(~during(60, 61))
    rows = rows.with_columns(known=col("day") + pl.duration(days=pl.int_range(pl.len()) % 4))
    settings = one_table({"time": "known"}, segments=["region"], limits=[{"metric": "auc", "below": 0.6}])
    fresh = Project(tmp_path)
    for each in (project, fresh):
        each.configure(settings).write("rows.parquet", rows)
    for as_of in (10, 41, 44, 45, 61, 63, 84):
        project.run(as_of)
    fresh.backfill(end=83, as_of=84)
    assert {"ranking", "limit", "volume", "score_shift"} <= set(alerts(fresh.config)["rule"])
    assert_frame_equal(*(alerts(each.config).drop("detected_at") for each in (project, fresh)))


def test_an_incident_keeps_its_detection_time_when_late_labels_move_it(project):
    rows = broken(model(), during(45))
    before = judged(project, changed(rows, during(45, 47), label=None)).filter(rule="ranking")
    after = judged(project, rows).filter(rule="ranking")
    assert (spans(before), spans(after)) == ([(48, None)], [(45, None)])
    assert after["detected_at"][0] == before["detected_at"][0]


def test_judging_again_writes_nothing(project):
    def stamps():
        files = [*project.history.glob("alerts/*/*"), *project.history.glob("_state/*/*")]
        return {file: file.stat().st_mtime_ns for file in files}

    assert len(judged(project, model(drop=0.2)))
    before = stamps()
    project.run(70)
    assert stamps() == before


def test_a_backfill_judges_no_day_after_its_end_and_keeps_later_incidents(project):
    project.configure(one_table()).write("rows.parquet", model(drop=0.2))
    project.backfill(end=44)
    assert alerts(project.config).is_empty()
    project.run(75)
    found = alerts(project.config)
    assert {"ranking", "volume"} <= set(found["rule"])
    project.backfill(start=3, end=10, as_of=11, restate=False)
    assert_frame_equal(alerts(project.config), found)


@pytest.mark.parametrize("grain", ["day", "week"])
def test_days_that_were_never_computed_are_not_a_stop(project, grain):
    rows = pl.concat([model(120, 200), model(120, 200, seed=1, name="v2")])
    project.configure(one_table(grains=[grain])).write("rows.parquet", rows)
    project.backfill(end=61, as_of=62)
    project.backfill(start=100, end=119, as_of=120, model="v2")
    assert alerts(project.config).is_empty()


def test_a_shift_is_found_when_the_reference_was_not_backfilled(project):
    project.configure(one_table()).write("rows.parquet", model(shift=0.8))
    project.backfill(start=50, end=69)
    assert spans(alerts(project.config), metric="psi") == [(50, None)]


def test_a_model_that_starts_after_the_reference_is_judged_on_its_own_first_days(project):
    rows = model(110, drop=0.2, fault_day=90).filter(during(40))
    found = judged(project, rows, reference={"start": day(0), "end": day(27)})
    assert spans(found, rule="ranking") == [(90, None)]
    assert scorewatch.status(project.config)["not_judged"][0] == "PSI: the reference has no predictions"


@pytest.mark.parametrize(
    ("days", "settings", "expected"),
    [
        (40, {}, None),
        (40, {"bins": [at / 200 for at in range(1, 150)]}, "PSI: no window has 300 predictions"),
        (10, {}, "drift rules: the reference runs until 2026-01-28"),
        (40, {"outcomes": None}, "label rules: the monitor has no outcomes"),
        (10, {"grains": ["month"]}, "all rules: no month has ended"),
    ],
)
def test_status_says_what_is_not_judged(project, days, settings, expected):
    judged(project, model(days, 200), **settings)
    assert scorewatch.status(project.config)["not_judged"].to_list() == [expected]


@pytest.mark.parametrize("today", [dt.date(2026, 3, 1), dt.date(2026, 11, 5)], ids=str)
def test_the_demo_finds_its_planted_drift_and_nothing_else(tmp_path, today):
    broke_on = write_project(tmp_path, today)
    scorewatch.run(tmp_path / "scorewatch.toml", as_of=today)
    found = alerts(tmp_path / "scorewatch.toml")
    assert set(found["model"]) == {"v2"}
    assert found["opened"].min() >= broke_on
    [message] = found.filter(rule="ranking")["message"]
    assert [region for region in ("north", "south", "east", "west") if region in message] == ["south", "west"]
