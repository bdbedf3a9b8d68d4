"""Challengers, development samples, grades, decisions, features and estimates, through a backfill."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import scorewatch
from tests import brute_force
from tests.project import cases, day, monitor

REFERENCE = {"start": day(0), "end": day(1)}


def rescored(rows):
    return rows.with_columns(score=(pl.col("score") + (pl.col("id") % 5) / 10) / 1.5)


def test_a_challenger_is_tested_on_shared_labelled_ids(project):
    project.write_days(range(3), tables=["outcomes"])
    rows = pl.concat(cases(offset) for offset in range(3))
    project.write("predictions/old.parquet", rows.filter(pl.col("id") % 7 > 0).with_columns(model=pl.lit("old")))
    project.write("predictions/new.parquet", rescored(rows).with_columns(model=pl.lit("new")))
    project.configure(monitor({"model": "model"}, champion="old", grains=["day", "month"], segments=["region"])).run(3)
    shared = rows.with_columns(new=rescored(rows)["score"]).filter(pl.col("id") % 7 > 0, region="north")
    expected = scorewatch.evaluate(shared, ["score", "new"], "label")
    figures = ["n_shared", "auc_difference", "se", "z", "p_value"]
    found = project.table("comparisons", grain="month", segment_value="north")
    assert found.select("model", "champion").rows() == [("new", "old")]
    assert found.select(figures).row(0) == pytest.approx(expected.select(figures).row(1))
    assert found["auc_difference"].item() == pytest.approx(expected["auc"][1] - expected["auc"][0])
    project.write("predictions/late.parquet", rows.filter(pl.col("id") % 7 == 0).with_columns(model=pl.lit("old")))
    project.run(3)
    assert project.table("comparisons", grain="month", segment="all")["n_shared"].item() == 120


def test_a_development_sample_is_the_reference(project):
    sample = cases(99, 300)
    file = project.write("development.csv", sample.select(p="score", bad="label"))
    reference = {"source": "development.csv", "score": "p", "label": "bad"}
    project.write_days(range(2)).configure(monitor(reference=reference, segments=["region"])).run(2)
    row, developed = (
        project.table("metrics", segment="all").row(0, named=True),
        scorewatch.evaluate(sample, "score", "label").row(0, named=True),
    )
    scores = sample["score"].to_list()
    z = (row["auc"] - developed["auc"]) / math.hypot(row["auc_se"], developed["auc_se"])
    assert row["psi"] == pytest.approx(
        brute_force.psi(cases(0)["score"].to_list(), scores, brute_force.deciles(scores))
    )
    assert (row["reference_auc"], row["auc_change_z"], row["auc_change_p"]) == pytest.approx(
        (developed["auc"], z, 2 * stats.norm.sf(abs(z)))
    )
    assert (row["somers_d_low"], row["somers_d_high"]) == pytest.approx(
        (2 * row["auc_low"] - 1, 2 * row["auc_high"] - 1)
    )
    assert project.table("estimates")["estimated_auc"].to_list() == pytest.approx([developed["auc"]] * 2, abs=0.1)
    file.unlink()
    project.write_days([2]).run(3)
    assert project.table("metrics", segment="all")["reference_auc"].to_list() == [developed["auc"]] * 3


def test_each_grade_gets_a_jeffreys_test(project):
    project.write_days([0], rows=200).configure(monitor(bins=[0.3, 0.6])).run(1)
    grade = cases(0, 200).filter(pl.col("score").is_between(0.3, 0.6, closed="right"))
    n, bad = len(grade), grade["label"].sum()
    row = project.table("score_bins", bin=2).row(0, named=True)
    assert row["jeffreys_p"] == pytest.approx(stats.beta.cdf(grade["score"].mean(), bad + 0.5, n - bad + 0.5))
    assert (row["positive_rate_low"], row["positive_rate_high"]) == pytest.approx(
        tuple(stats.binomtest(bad, n).proportion_ci(method="wilson"))
    )


def test_the_logged_decision_has_a_matrix_of_its_own(project):
    project.write_days([0]).configure(monitor({"decision": "region = 'north'"})).run(1)
    called = cases(0).filter(region="north")
    found = project.table("confusion").filter(pl.col("threshold").is_null())
    assert found.select("tp", "fp", "flagged_share").rows() == [
        (called["label"].sum(), (1 - called["label"]).sum(), len(called) / 40)
    ]


def test_features_are_ranked_by_their_drift(project):
    rng = np.random.default_rng(0)
    days = [
        cases(offset, 400).with_columns(age=rng.normal(40, 10, 400), steady=rng.normal(size=400)) for offset in range(3)
    ]
    days[2] = days[2].with_columns(
        age=pl.when(pl.col("id") % 4 > 0).then(pl.col("age") + 10),
        region=pl.when(pl.col("id") % 20 > 0).then("region").otherwise(pl.lit("moon")),
    )
    project.write("predictions/all.csv", pl.concat(days))
    project.configure(
        monitor(
            {"source": "predictions"},
            {"source": None, "id": None},
            features=["steady", "age", "region"],
            reference=REFERENCE,
        )
    ).run(3)
    age, region, steady = project.table("features", date=day(2)).sort("rank").rows(named=True)
    assert (age["feature"], age["kind"], age["missing_share"], age["reference_missing_share"]) == (
        "age",
        "numeric",
        0.25,
        0,
    )
    assert (region["kind"], region["new_share"], region["new_categories"]) == ("categorical", 0.05, "moon")
    before = pl.concat(days[:2])["steady"].to_list()
    unused = (0.5 / 400 - 0.5 / 800) * math.log(2)  # the bin for missing values is empty in both
    assert steady["feature_psi"] == pytest.approx(
        brute_force.psi(days[2]["steady"].to_list(), before, brute_force.deciles(before)) + unused
    )


def test_estimates_need_no_labels_and_follow_the_references(project):
    project.write_days(range(2), rows=3_000).write_days([2], rows=3_000, tables=["predictions"])
    project.configure(monitor(reference=REFERENCE)).run(3)
    truth, estimate = scorewatch.evaluate(cases(2, 3_000), "score", "label"), project.table("estimates", date=day(2))
    assert project.table("metrics", date=day(2))["auc"].item() is None
    assert estimate["estimated_auc"].item() == pytest.approx(truth["auc"].item(), abs=0.02)
    assert estimate["estimated_tp"].item() == pytest.approx(truth["tp"].item(), rel=0.05)
    project.write(f"outcomes/{day(0)}.parquet", cases(0, 3_000).select("id", label=pl.col("id") % 2))
    assert project.run(3)[0].rows == 3_000
    assert project.table("estimates", date=day(2))["estimated_auc"].item() < truth["auc"].item() - 0.1
    project.assert_equals_fresh_backfill(3)
