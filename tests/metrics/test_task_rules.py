import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars import col

import scorewatch
from benchmarks.alerts_scenarios import FIRST_DAY, Scenario, development_sample, monitor, table
from tests.alerting import broken, during, judged, model, one_table, spans

BASE = Scenario(lambda _: 500, days=60, models=1, prevalence=0.3, wobble=0.005, fault_day=45)


def run(project, settings="", edit=lambda rows: rows, **traits):
    """The alerts, with `on` for the offset of their opening. Each one's SQL must show that window."""
    scenario, rng = replace(BASE, **traits), np.random.default_rng(3)
    project.write("rows.parquet", edit(table(scenario, rng)))
    if scenario.developed:
        project.write("development.parquet", development_sample(replace(scenario, auc=BASE.auc), rng))
    project.config.write_text(f"[monitors.m]\n{settings}\n{monitor(scenario)}")
    scorewatch.run(project.config, as_of=FIRST_DAY + dt.timedelta(scenario.days))
    found = scorewatch.alerts(project.config)
    for opened, message in found.select("opened", "message").rows():
        assert opened in scorewatch.sql(message.split("Look further: ")[1], project.config)["date"]
    return found.with_columns(on=(col("opened") - FIRST_DAY).dt.total_days())


@pytest.mark.parametrize(
    "traits",
    [
        {"task": "multiclass"},
        {"task": "regression"},
        {"task": "survival"},
        {"weight": "weight"},
        {"weight": "sample_weight"},
        {"weight": "sample_weight", "developed": True, "rows": lambda _: 200},
        {"developed": True},
        {"challengers": True, "models": 3},
        {"features": 20},
    ],
    ids=lambda traits: " ".join(map(str, [*traits, next(iter(traits.values()))])),
)
def test_healthy_models_are_left_alone(project, traits):
    assert run(project, **traits).is_empty()
    assert scorewatch.status(project.config)["not_judged"].is_null().all()


@pytest.mark.parametrize(
    ("traits", "metrics"),
    [
        ({"task": "multiclass", "drop": 0.1}, {"auc", "accuracy"}),
        ({"task": "regression", "drop": 0.1}, {"c_index", "mae", "rmse"}),
        ({"task": "regression", "shift": -0.4}, {"bias", "psi"}),
        ({"task": "survival", "drop": 0.1}, {"c_index"}),
        ({"weight": "sample_weight", "drop": 0.25}, {"auc"}),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_each_task_finds_its_fault(project, traits, metrics):
    found = run(project, **traits)
    assert metrics <= set(found.filter(col("on") < 52)["metric"])
    assert found["on"].min() >= 45


def test_a_predicted_class_shifts_as_a_feature(project):
    rows = model(rows=400).with_columns(score=pl.when(col("score") > 0.15).then(pl.lit("a")).otherwise(pl.lit("b")))
    rows = rows.with_columns(label="score", score=pl.when(during(45)).then(pl.lit("b")).otherwise("score"))
    found = judged(project, rows, task="multiclass")
    assert spans(found, "metric") == [("accuracy", 45, None), ("feature_psi", 46, None)]
    assert scorewatch.status(project.config)["not_judged"][0] is None


@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("multiclass", ["auc", "kappa", "macro_f1", "accuracy"]),
        ("regression", ["c_index", "r2", "tau_b"]),
        ("survival", ["c_index", "somers_d"]),
    ],
)
def test_limits_take_each_tasks_figures(project, task, metrics):
    limits = [
        f'{{ metric = "{name}", below = 0.99, whole_interval = {str(name == metrics[0]).lower()} }}' for name in metrics
    ]
    assert set(run(project, f"limits = [{', '.join(limits)}]", task=task, days=3)["metric"]) == set(metrics)


def test_a_development_sample_judges_the_first_windows(project):
    [incident] = run(project, developed=True, auc=0.66, days=6).filter(rule="ranking").to_dicts()
    assert incident["on"] <= 2
    assert incident["expected"] == project.table("metrics")["reference_auc"][0]


def test_only_a_better_challenger_is_an_alert(project):
    assert run(project, challengers=True, drop=0.03, fault_day=0).is_empty()
    for file in project.history.glob("*/*/*"):
        file.unlink()
    [incident] = run(project, challengers=True, drop=-0.03, fault_day=0).to_dicts()
    assert (incident["model"], incident["rule"], incident["closed"]) == ("m0", "challenger", None)
    assert incident["on"] < 14
    assert incident["value"] == pytest.approx(0.03, abs=0.015)


def test_a_challenger_that_only_tells_days_apart_is_found_by_the_longer_grain(project):
    blind = model(days=42, prevalence=0.3, swing=1.0).with_row_index("id")
    aware = blind.with_columns(score=col("score") * col("label").mean().over("day"), model=pl.lit("v2"))
    predictions = one_table()["predictions"] | {"id": "id"}
    found = judged(project, pl.concat([blind, aware]), predictions=predictions, champion="v1", grains=["day", "week"])
    assert found.filter(rule="challenger").select("model", "grain", "closed").rows() == [("v2", "week", None)]


def test_many_drifting_features_are_one_incident_that_ranks_them(project):
    def worst_is_f3(rows):
        return rows.with_columns(col("f3") + (col("day") >= FIRST_DAY + dt.timedelta(45)))

    [incident] = run(project, edit=worst_is_f3, features=20, drifting=12).to_dicts()
    assert (incident["rule"], incident["segment"], incident["on"]) == ("feature_drift", "all", 46)
    assert "drift in 12 features" in incident["message"]
    assert "by PSI: f3 (" in incident["message"]


def test_another_incident_names_the_features_that_moved(project):
    found = run(project, 'rules_off = ["feature_drift"]', features=8, drifting=1, drop=0.2)
    assert "feature_drift" not in found["rule"]
    [line] = [line for line in found.filter(rule="ranking")["message"][0].splitlines() if line.startswith("Features")]
    assert [at for at in range(8) if f"f{at} (" in line] == [0]


def test_the_logged_decision_is_a_cut_of_its_own(project):
    rows = model(prevalence=0.3)
    rows = rows.with_columns(called=broken(rows, during(45))["score"] > 0.4)
    predictions = one_table()["predictions"] | {"decision": "called"}
    limits = [{"metric": "precision", "below": 0.45, "decision": True}]
    found = judged(project, rows, predictions=predictions, limits=limits).filter(metric="precision")
    assert spans(found, "rule") == [("cuts", 45, None), ("limit", 45, None)]
    for message in found["message"]:
        assert "precision of the decisions taken" in message
        assert scorewatch.sql(message.split("Look further: ")[1], project.config)["date"].is_unique().all()
