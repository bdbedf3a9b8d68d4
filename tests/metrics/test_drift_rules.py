import numpy as np
import polars as pl
import pytest
from polars import col

import scorewatch
from scorewatch.metrics.rules import cusum
from scorewatch.metrics.rules.arrays import stretches
from tests.alerting import OFFSET, broken, changed, during, judged, model, spans
from tests.project import day

EVEN = {"prevalence": 0.3}


def test_the_capped_sum_is_that_of_the_plain_recurrence():
    change = np.random.default_rng(0).normal(0.4, 2, (100, 30))
    one = np.ones_like(change)
    expected, total = [], np.zeros(30)
    for step in change:
        total = np.clip(total + np.minimum(step - 0.5, 2) / 4, 0, 1)
        expected.append(total)
    found = cusum.evidence(change, one, 0 * one, 0 * one, cusum.Chart(slack=0.5, alarm=4, longest_step=2))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_an_incident_holds_until_something_closes_it():
    steps = np.array([list("o..c.oo."), list("c......c")]).T
    assert stretches(steps == "o", steps == "c") == [(0, 0, 3), (0, 5, 8)]


@pytest.mark.parametrize(
    "traits",
    [{}, {"rows": 150}, {"wobble": 0.03}, {"prevalence": 0.002}, {"segments": 20}, {"drop": -0.04}],
    ids=str,
)
def test_healthy_models_are_left_alone(project, traits):
    rows = pl.concat(model(days=120, seed=seed, name=f"m{seed}", **traits) for seed in range(3))
    assert judged(project, rows, segments=["region"] if "segments" in traits else []).is_empty()


def test_a_sudden_drop_opens_at_once_and_closes_after_recovery(project):
    [incident] = judged(project, broken(model(days=90), during(45, 54))).filter(rule="ranking").to_dicts()
    assert incident["opened"] == day(45)
    assert day(55) < incident["closed"] <= day(80)
    auc = project.table("metrics")["auc"]
    assert (incident["value"], incident["expected"]) == pytest.approx((auc[45], auc[:28].mean()), abs=0.001)
    assert f"from {incident['expected']:.3f} in the reference (2026-01-01 to 2026-01-28)" in incident["message"]
    assert f"to {incident['value']:.3f} since {day(45)}, on 1,500 labelled rows" in incident["message"]


def test_a_small_lasting_drop_is_one_incident(project):
    [(opened, closed)] = spans(judged(project, model(days=150, rows=2_000, drop=0.03)), rule="ranking")
    assert 46 < opened < 59
    assert closed is None


def test_a_change_too_small_to_matter_is_ignored_however_certain(project):
    same_day = model(days=1, rows=30_000, **EVEN).drop("day")
    rows = same_day.join(pl.DataFrame({"day": [day(offset) for offset in range(45)]}), how="cross")
    found = judged(project, broken(rows, during(30) & (pl.int_range(pl.len()) % 53 == 0)))
    auc = project.table("metrics")["auc"]
    assert 0.003 < auc[0] - auc[30:].mean() < 0.008
    assert found.is_empty()


def test_one_fault_does_not_hide_the_next(project):
    rows = broken(model(days=140, rows=2_000, drop=0.04, fault_day=120), during(45, 65))
    assert [opened // 20 for opened, _ in spans(judged(project, rows), rule="ranking")] == [2, 6]


def test_leaked_labels_are_too_good_to_be_true(project):
    rows = changed(model(), during(45), score=col("score") / 2 + col("label") / 3)
    assert spans(judged(project, rows), "rule", metric="auc") == [("too_good", 45, None)]


@pytest.mark.parametrize("higher_is_positive", [True, False])
def test_calibration_is_judged_on_the_scores_own_terms(project, higher_is_positive):
    rows = model(**EVEN).filter(~(during(45) & col("label") & (pl.int_range(pl.len()) % 2 == 0)))
    rows = rows.with_columns(score=col("score") if higher_is_positive else 1 - col("score"))
    [incident] = judged(project, rows, higher_is_positive=higher_is_positive).filter(rule="calibration").to_dicts()
    assert day(45) <= incident["opened"] <= day(48)
    assert (incident["value"], incident["expected"]) == pytest.approx((0.176, 0.275), abs=0.02)


def test_calibration_that_improves_is_no_alert(project):
    found = judged(project, changed(model(**EVEN), during(0, 44), score=col("score") / 2))
    assert set(found["rule"]) <= {"score_shift", "cuts"}
    assert spans(found, metric="psi") == [(45, None)]


def test_a_moving_tail_is_found_where_psi_stays_still(project):
    rows = changed(model(), during(45) & (col("score") > 0.3), score=col("score") / 2 + 0.5)
    found = judged(project, rows, outcomes=None)
    assert found["metric"].to_list() == ["flagged_share"]
    assert found["opened"][0] <= day(47)


def test_precision_and_recall_name_their_cut(project):
    found = judged(project, broken(model(**EVEN), during(45)), thresholds=[{"top": 0.2}]).filter(rule="cuts")
    assert spans(found, "metric") == [("precision", 45, None), ("recall", 45, None)]
    assert "recall in the top 20% fell" in found["message"][1]


def test_a_fault_everywhere_is_one_incident_however_many_segments(project):
    found = judged(project, broken(model(rows=4_000, segments=4), during(45)), segments=["region"])
    assert spans(found, "segment", metric="auc") == [("all", 45, None)]
    assert found.filter(metric="auc")["message"][0].splitlines()[1].endswith("and 1 more.")


def test_a_fault_in_one_segment_is_one_incident_that_names_it(project):
    rows = broken(model(rows=4_000, segments=10, **EVEN), during(45) & (col("region") == 7))
    [message] = judged(project, rows, segments=["region"]).filter(metric="auc")["message"]
    assert message.count("region = 7") == message.count("region = ") == 1


def test_an_old_fault_in_a_segment_does_not_hide_a_new_one_everywhere(project):
    rows = broken(model(days=80, rows=6_000, segments=40, **EVEN), (during(35) & (col("region") == 7)) | during(70))
    found = judged(project, rows, segments=["region"]).filter(metric="auc")
    assert found["segment_value"].to_list() == ["7", "all"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: changed(rows, OFFSET.is_in([0, 5, 44]), label=False),
        lambda rows: changed(rows, during(0, 29), label=None),
        lambda rows: broken(rows, during(9, 9)),
    ],
    ids=["days without positives", "no labels in the reference", "a bad day in the reference"],
)
def test_a_spoilt_reference_does_not_silence_the_rule(project, spoil):
    rows = spoil(model(days=75, rows=2_000, drop=0.12, fault_day=65))
    [(opened, _)] = spans(judged(project, rows), rule="ranking")
    assert 65 <= opened <= 67


def test_partly_labelled_windows_wait(project):
    early = during(60) & ~col("label") & (pl.int_range(pl.len()) % 70 < OFFSET - 20)
    assert judged(project, changed(model(), early, label=None)).is_empty()
    assert "label rules: 10 days short of labels" in scorewatch.status(project.config)["not_judged"][0]


def test_immature_windows_wait(project):
    found = judged(project, model(drop=0.2), as_of=55, outcomes={"delay": "10 days"})
    assert not {"ranking", "cuts", "calibration"} & set(found["rule"])
    assert scorewatch.status(project.config)["not_judged"][0] == "label rules: 10 days not yet mature"


@pytest.mark.parametrize(("grains", "opened"), [(["day", "week"], 130), (["week", "month"], 130), (["month"], 120)])
def test_only_the_finest_grain_is_judged(project, grains, opened):
    found = judged(project, broken(model(days=152, rows=600), during(130)), grains=grains)
    assert spans(found, "grain", rule="ranking") == [(grains[0], opened, None)]


def test_a_monthly_batch_is_judged_from_its_second_month(project):
    rows = model(days=100, rows=lambda offset: 8_000 * (day(offset).day == 1), drop=0.15)
    assert spans(judged(project, rows), rule="ranking") == [(59, None)]


def test_rank_scores_without_cuts_are_judged(project):
    rows = model(drop=0.2).with_columns(score=-1_000 * col("score"))
    found = judged(project, rows, score_type="rank", higher_is_positive=False)
    assert spans(found, "rule") == [("ranking", 45, None)]


def test_sensitivity_orders_the_delay(project):
    rows = model(days=110, rows=2_000, drop=0.035)
    delays = [
        spans(judged(project, rows, sensitivity=each), rule="ranking")[0][0] for each in ("high", "normal", "low")
    ]
    assert 45 <= delays[0] < delays[1] < delays[2]


def test_a_rule_can_be_turned_off(project):
    rows = model(drop=0.2, shift=0.8, kept=0.4)
    every = set(judged(project, rows)["rule"])
    assert every == {"ranking", "calibration", "cuts", "score_shift", "volume"}
    assert set(judged(project, rows, rules_off=["ranking", "volume"])["rule"]) == every - {"ranking", "volume"}


def test_every_message_has_sql_that_runs(project):
    rows = model(drop=0.2, shift=0.8, kept=0.4, name="o'brien; --")
    limits = [{"metric": "precision", "below": 0.3}, {"metric": "gamma", "below": 0.4}]
    found = judged(project, rows, limits=limits, thresholds=[0.3, {"top": 0.1}])
    assert found["metric"].n_unique() >= 6
    for metric, opened, message in found.select("metric", "opened", "message").rows():
        shown = scorewatch.sql(message.split("Look further: ")[1], project.config)
        assert metric in shown.columns
        assert shown["date"].to_list().count(opened) == 1
