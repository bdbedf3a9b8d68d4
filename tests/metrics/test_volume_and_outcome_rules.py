import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars import col

from scorewatch import alerts
from tests.alerting import OFFSET, broken, changed, during, judged, model, spans
from tests.project import day, monitor


def of_volume(project, rows, days=100, **options):
    return judged(project, model(days, rows), as_of=days, outcomes=None, **options)


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(lambda at: 0 if day(at).weekday() > 4 else 300, id="closed weekends"),
        pytest.param(lambda at: 30 if day(at).weekday() > 4 else 300, id="quiet weekends"),
        pytest.param(lambda at: 500 * (day(at).day == 1), id="monthly batch"),
        pytest.param(lambda at: 50 + 2_000 * (day(at).day < 3), id="monthly peak"),
        pytest.param(lambda at: 500 * (at % 14 == 0), id="fortnightly batch"),
        pytest.param(lambda at: 1_000 * 0.98**at, id="slow decline"),
        pytest.param(lambda at: 50 * 1.02**at, id="growth"),
        pytest.param(lambda at: np.random.default_rng(at).poisson(0.6), id="trickle"),
    ],
)
def test_ordinary_patterns_of_volume_are_no_fault(project, rows):
    assert of_volume(project, rows, days=160).is_empty()


def test_a_stop_stays_open_until_data_returns(project):
    found = of_volume(project, lambda at: 0 if 40 <= at < 90 else 300)
    assert spans(found, "severity", "value", "expected") == [("critical", 0, 300, 40, 90)]


def test_a_fall_closes_once_it_is_the_new_normal(project):
    found = of_volume(project, lambda at: 300 if at < 40 else 150)
    assert spans(found, "severity", "value", "expected") == [("warning", 150, 300, 40, 54)]


def test_a_stop_during_a_fall_is_a_new_incident(project):
    found = of_volume(project, lambda at: 300 if at < 40 else 100 * (at < 45))
    assert spans(found, "severity") == [("warning", 40, 45), ("critical", 45, None)]


def test_a_long_outage_does_not_hide_the_next(project):
    assert spans(of_volume(project, lambda at: 0 if 40 <= at < 60 or at >= 80 else 300)) == [(40, 60), (82, None)]


def test_a_missed_monthly_batch_is_found(project):
    found = of_volume(project, lambda at: 500 * (day(at).day == 1 and at < 100), days=140)
    assert spans(found, "metric") == [("n_predictions", 129, None)]


def test_a_week_is_judged_once_it_has_ended(project):
    assert of_volume(project, lambda at: 100 * (at < 60), days=66, grains=["week"]).is_empty()
    assert spans(of_volume(project, lambda at: 100 * (at < 60), days=67, grains=["week"])) == [(60, None)]


def test_a_day_whose_scores_are_all_missing_is_a_stop(project):
    assert spans(judged(project, changed(model(rows=200), during(50, 51), score=None)), "rule") == [("volume", 50, 52)]


@pytest.mark.parametrize(("successor_starts", "expected"), [(50, []), (30, []), (53, [("v1", 50, 53)])])
def test_a_model_may_hand_over(project, successor_starts, expected):
    old, new = model(50, 200), model(100, 200, seed=1, name="v2").filter(during(successor_starts))
    assert spans(judged(project, pl.concat([old, new]), outcomes=None), "model") == expected


def test_a_model_that_stops_beside_another_is_a_fault_unless_retired(project):
    rows = pl.concat([broken(model(50), during(40)), model(120, 200, name="v2")])
    assert spans(judged(project, rows), "model", rule="volume") == [("v1", 50, None)]
    found = judged(project, rows, retired=["v1"])
    assert "volume" not in found["rule"]
    assert spans(found, rule="ranking") == [(40, 50)]


def test_incidents_of_a_replaced_model_do_not_stay_open_for_ever(project):
    rows = pl.concat([broken(model(50), during(40)), model(100, name="v2").filter(during(50))])
    assert spans(judged(project, rows), rule="ranking") == [(40, 94)]


def test_one_segment_that_stops_is_found(project):
    rows = model(segments=8).filter(~(during(50) & (col("region") == 3)))
    assert spans(judged(project, rows, segments=["region"]), "segment_value") == [("3", 50, None)]


def test_weekly_versions_as_a_segment_are_no_fault(project):
    assert judged(project, model(120, 300).with_columns(version=OFFSET // 7), segments=["version"]).is_empty()


def test_a_stray_date_is_not_a_stop(project):
    rows = model(rows=300)
    assert judged(project, pl.concat([rows.head(1).with_columns(day=dt.date(1980, 1, 1)), rows])).is_empty()


@pytest.mark.parametrize(
    ("unlabelled", "outcomes", "expected"),
    [
        pytest.param(during(65), {}, [], id="a few days' lag"),
        pytest.param((pl.int_range(pl.len()) % 30) < OFFSET - 40, {}, [], id="labels trickle in for a month"),
        pytest.param(during(55), {}, [(55, None)], id="stopped"),
        pytest.param(during(55), {"delay": "20 days"}, [], id="a declared lag"),
        pytest.param(during(66), {"delay": "2 days"}, [(66, None)], id="later than declared"),
        pytest.param(during(50, 51), {}, [(50, 52)], id="a hole"),
        pytest.param(during(58) & (pl.int_range(pl.len()) % 3 > 0), {}, [(58, None)], id="fell"),
    ],
)
def test_missing_labels(project, unlabelled, outcomes, expected):
    found = judged(project, changed(model(rows=300), unlabelled, label=None), outcomes=outcomes)
    assert spans(found, "metric") == [("n_labelled", *span) for span in expected]


def test_dated_outcomes_show_their_own_lag(project):
    rows = model(rows=300).with_columns(known=col("day") + dt.timedelta(days=20))
    assert judged(project, rows, outcomes={"time": "known"}).is_empty()


@pytest.mark.parametrize(("stalls_on", "as_of"), [(200, 130), (100, 104), (100, 130)])
def test_a_stalled_events_table_is_not_good_news(project, stalls_on, as_of):
    rows = model(130, 600).with_row_index("id").rename({"day": "ts"})
    events = rows.filter("label").select("id", known=col("ts") + pl.duration(days=col("id") % 20))
    project.write("predictions/all.parquet", rows.drop("label"))
    project.write("outcomes/all.parquet", events.filter(col("known") < day(stalls_on)))
    project.configure(monitor(outcomes={"label": None, "time": "known", "horizon": "20 days"})).run(as_of)
    found = alerts(project.config).select("rule", "metric", "closed").unique().rows()
    assert found == ([("outcomes", "n_positive", None)] if stalls_on < as_of else [])


def test_source_loss_alerts_unless_it_is_retention(project):
    project.configure().write_days(range(10)).run(10)
    project.remove("predictions", 0, 1)
    project.run(10)
    assert alerts(project.config).is_empty()
    project.remove("predictions", 5)
    project.run(10)
    assert spans(alerts(project.config), "rule") == [("source_loss", 5, None)]
    project.write_days([5]).run(10)
    assert alerts(project.config).is_empty()
