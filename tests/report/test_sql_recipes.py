"""Run each recipe of the manual on the demo, or on a project with the setting it needs, and check it by the rows."""

import datetime as dt
import re
from pathlib import Path

import polars as pl
import pytest
from polars import col

import scorewatch
from scorewatch.demo import write_project
from tests.project import day
from tests.report.projects import DAYS, rows_of

PAGE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
RECIPES = re.findall(r"^## (.+?)\n(.*?)```sql\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL)
TODAY, LAST_MATURE = dt.date(2026, 6, 4), dt.date(2026, 5, 31)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_project(folder, TODAY)
    for as_of in (TODAY - dt.timedelta(days=1), TODAY):
        scorewatch.run(folder / "scorewatch.toml", as_of=as_of)
    return folder


@pytest.fixture(scope="module")
def answers(demo, kinds):
    return {
        title: scorewatch.sql(query, kinds.config if "Needs " in words else demo / "scorewatch.toml")
        for title, words, query in RECIPES
    }


@pytest.fixture(scope="module")
def rows(demo):
    """The mature predictions of v1, with their labels."""
    predictions, outcomes = (pl.read_parquet(demo / table) for table in ("predictions", "outcomes"))
    return predictions.filter(col("scored_at").dt.date() <= LAST_MATURE, model="v1").join(outcomes, on="case_id")


def measured(rows, threshold=0.3):
    return scorewatch.evaluate(rows, "p_churn", "churned", threshold=threshold)


def test_every_recipe_gives_rows(answers):
    assert len(answers) == PAGE.count("```sql")
    assert [title for title, found in answers.items() if found.is_empty()] == []


def test_latest_auc(answers, rows):
    latest = answers["Latest AUC of each model"].filter(model="v1")
    assert latest["auc"].item() == measured(rows.filter(col("scored_at").dt.date() == LAST_MATURE))["auc"].item()


def test_counts_over_a_period(answers, rows):
    columns = ["tp", "fp", "fn", "tn", "precision", "recall", "f1"]
    march = answers["Confusion matrix by month"].filter(model="v1", month=dt.date(2026, 3, 1))
    expected = measured(rows.filter(col("scored_at").dt.month() == 3))
    assert march.select(columns).row(0) == pytest.approx(expected.select(columns).row(0))
    cut, *best, _ = answers["Best thresholds by F1"].row(0)
    assert best == pytest.approx(measured(rows, cut).select("tp", "fp", "f1").row(0))


def test_calibration(answers, rows):
    for lower, upper, *figures in answers["Calibration by bin or rating grade"].rows():
        in_bin = rows.filter(col("p_churn").is_between(lower, upper, closed="right"))
        assert figures == pytest.approx([len(in_bin), in_bin["p_churn"].mean(), in_bin["churned"].mean()])


def test_the_planted_fault_shows(answers):
    weakest = answers["Weakest segments in the latest week"].head(2)
    assert set(weakest.select("model", "segment_value").rows()) == {("v2", "south"), ("v2", "west")}
    gaps = answers["Two models side by side"]["gap"]
    assert gaps[-1] < gaps[1] - 0.03
    assert set(answers["Open incidents"]["model"]) == {"v2"}
    assert answers["Leaderboard of the last 28 days"]["days"].to_list() == [28, 28]
    assert answers["Where the scores shifted"]["share"].sum() == pytest.approx(1)
    assert answers["Days that still wait for labels"]["date"].min() > LAST_MATURE
    assert answers["Estimates for the days that wait"]["date"].equals(
        answers["Days that still wait for labels"]["date"]
    )


def test_challengers_and_validation(answers):
    week = rows_of(4, 10)
    paired = scorewatch.evaluate(week.filter(col("id") % 7 > 0), ["rough", "score"], "label")
    found = answers["Challengers against the champion"].filter(model="new", week=day(4))
    assert found.select("auc_difference", "p_value").row(0) == pytest.approx(
        paired.select("auc_difference", "p_value").row(1)
    )
    change = answers["Change since the development sample"].filter(week=day(4))
    auc = scorewatch.evaluate(week, "rough", "label")["auc"].item()
    assert (change["reference_auc"] + change["auc_change"]).item() == pytest.approx(auc)
    grades = answers["Grades that understate the risk"]
    assert (grades["observed"] > grades["predicted"]).all()
    called = rows_of(0, DAYS - 4).filter(region="north")["label"]
    decided = answers["What was really decided"]
    assert set(decided["monitor"]) == {"contest"}
    assert decided.filter(model="old").select("tp", "fp").row(0) == (called.sum(), len(called) - called.sum())
    assert answers["Features that drifted most"].filter(model="old")["feature"].to_list() == ["age", "plan", "steady"]


def test_classes_and_errors(answers):
    rows, january = rows_of(0, DAYS), rows_of(0, 30)
    billing = answers["Precision and recall by class"].filter(col("class") == "billing", model="guesses")
    assert billing["recall"].item() == pytest.approx((rows.filter(queue="billing")["guess"] == "billing").mean())
    *_, actual, predicted, cases = answers["Commonest mistakes"].row(0)
    assert (actual, predicted, cases) == ("billing", "101", len(rows.filter(queue="billing", guess="101")))
    error = january["quoted"] - january["minutes"]
    assert answers["Regression errors by month"].select("mae", "rmse", "bias").row(0) == pytest.approx(
        (error.abs().mean(), (error**2).mean() ** 0.5, error.mean())
    )
