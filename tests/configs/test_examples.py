"""Each example config gives the figures that its user would work out by hand."""

import datetime as dt
import shutil
from importlib.resources import files

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import scorewatch


def run_example(project, name, *nights):
    shutil.copy(files("scorewatch.configs") / "examples" / f"{name}.toml", project.config)
    for as_of in nights:
        scorewatch.run(project.config, as_of=as_of)


def assert_window(row, labels, scores):
    assert (row["mature"], row["n_labelled"], row["n_positive"]) == (True, len(labels), sum(labels))
    assert row["auc"] == pytest.approx(roc_auc_score(labels, scores))


def test_monthly_churn_against_cancellations(project):
    rng, customers, cancellations, truth = np.random.default_rng(1), np.arange(600), [], []
    for month in range(1, 5):
        score = rng.random(len(customers)) / 3
        left = rng.random(len(customers)) < score
        rows = {
            "customer_id": customers,
            "scored_at": dt.datetime(2026, month, 1, 6),
            "p_churn": score,
            "plan": "basic",
        }
        project.write(f"scores/{month}.parquet", rows)
        cancellations += [(id, dt.datetime(2026, month, rng.integers(2, 28))) for id in customers[left].tolist()]
        truth.append((left, score))
        customers = customers[~left]
    project.write(
        "cancellations.csv", pl.DataFrame(cancellations, schema=["customer_id", "cancelled_at"], orient="row")
    )
    run_example(project, "churn", "2026-02-10", "2026-05-03")
    *settled, waiting = project.table("metrics", segment="all").rows(named=True)
    for row, (left, score) in zip(settled, truth[:3], strict=True):
        assert_window(row, left, score)
    assert (waiting["mature"], waiting["n_labelled"], waiting["positive_rate"]) == (False, 0, None)


def test_a_scorecard_with_a_twelve_month_outcome(project):
    rng, ids = np.random.default_rng(2), np.arange(800)
    points = rng.integers(520, 720, len(ids))
    accepted, bad = points > 540, rng.random(len(ids)) < (720 - points) / 400
    rows = {"application_id": ids, "applied_on": dt.date(2024, 3, 15), "points": points}
    project.write("applications.parquet", rows | {"decision": np.where(accepted, "accept", "reject")})
    snapshots = {
        dt.date(2024, 9, 15): np.where(bad & (ids % 2 == 0), "bad", "open"),
        dt.date(2025, 3, 15): np.where(bad, "bad", "good"),
        dt.date(2025, 9, 15): np.full(len(ids), "bad"),  # too late to count
    }
    for day, status in snapshots.items():
        project.write(f"performance/{day}.parquet", {"application_id": ids, "status": status, "reported_on": day})
    run_example(project, "credit", "2024-10-01")
    assert project.table("metrics").select("mature", "auc").rows() == [(False, None)]
    run_example(project, "credit", "2026-01-01")
    assert_window(project.table("metrics").row(0, named=True), bad[accepted], -points[accepted])
    assert project.table("confusion")["tp"].item() == sum(bad & accepted & (points < 600))
    assert project.table("score_bins")["n_predictions"][0] == sum(points <= 560)


def test_weekly_retrained_fraud_with_chargebacks(project):
    rng, truth = np.random.default_rng(3), []
    for week in range(3):
        ids, score, paid_at = np.arange(500) + week * 500, rng.random(500), dt.datetime(2026, 1, 5 + 7 * week, 9)
        declined, fraud, lag = score > 0.9, rng.random(500) < score / 2, rng.integers(1, 120, 500)
        rows = {"payment_id": ids, "paid_at": paid_at, "p_fraud": score, "model_version": f"w{week}"}
        project.write(f"payments/{week}.parquet", rows | {"action": np.where(declined, "decline", "approve")})
        chargebacks = pl.DataFrame(
            {"payment_id": ids, "received_at": [paid_at + dt.timedelta(int(days)) for days in lag]}
        )
        project.write(f"chargebacks/{week}.parquet", chargebacks.filter(fraud & ~declined))
        truth.append(((fraud & (lag <= 90))[~declined], score[~declined]))
    run_example(project, "fraud", "2026-02-01", "2026-04-10", "2026-06-01")
    weeks = project.table("metrics", grain="week", segment="model_version")
    assert weeks.select("model", "segment_value", "n_predictions").rows() == [("fraud", f"w{i}", 500) for i in range(3)]
    for row, (labels, scores) in zip(weeks.rows(named=True), truth, strict=True):
        assert_window(row, labels, scores)
