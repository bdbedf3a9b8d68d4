"""Each example config gives the figures that its user would work out by hand."""

import datetime as dt
import shutil
from importlib.resources import files

import numpy as np
import polars as pl
import pytest
from scipy.stats import somersd
from sklearn.metrics import cohen_kappa_score, confusion_matrix, f1_score, roc_auc_score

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


def week_of_cases(rng, id_column, time_column):
    """300 rows from Monday 5 January to the Wednesday after."""
    times = [dt.datetime(2026, 1, 5 + i % 3) for i in range(300)]
    return pl.DataFrame({id_column: np.arange(300), time_column: times}), rng.normal(size=300)


def test_tickets_routed_to_queues(project):
    rng, queues = np.random.default_rng(4), np.array(["101", "billing", "other"])
    tickets, _ = week_of_cases(rng, "ticket_id", "routed_at")
    chances = rng.dirichlet([1, 1, 1], 300)
    queue = queues[(chances.cumsum(1) < rng.random((300, 1))).sum(1)]
    project.write(
        "routed/all.parquet", tickets.with_columns(**{f"p_{name}": chances[:, i] for i, name in enumerate(queues)})
    )
    closed = tickets.select("ticket_id", queue=queue, closed_at=dt.datetime(2026, 1, 9))
    project.write("closed/first.parquet", closed.with_columns(queue=pl.lit("open"), closed_at=dt.datetime(2026, 1, 8)))
    project.write("closed/last.parquet", closed.with_columns(pl.col("queue").str.to_titlecase()))
    run_example(project, "multiclass", "2026-01-09", "2026-01-12")
    predicted, matrix = queues[chances.argmax(1)], project.table("confusion", grain="week").row(0, named=True)
    assert project.table("metrics", grain="week")["auc"].item() == pytest.approx(
        roc_auc_score(queue, chances, multi_class="ovr")
    )
    assert (matrix["macro_f1"], matrix["kappa"]) == pytest.approx(
        (f1_score(queue, predicted, average="macro"), cohen_kappa_score(queue, predicted))
    )
    assert (
        project.table("class_matrix", grain="week")["n"].to_list()
        == confusion_matrix(queue, predicted).ravel().tolist()
    )


def test_a_predicted_class_alone_may_meet_a_new_class(project):
    rows = {"ts": [dt.date(2026, 1, 1)] * 3 + [dt.date(2026, 3, 1)] * 2, "guess": ["101", "other", None, "101", "new"]}
    project.write("rows.csv", rows | {"truth": ["101.0", "101", "other", "", "new"]})
    tables = {"predictions": {"source": "rows.csv", "time": "ts", "score": "guess"}, "outcomes": {"label": "truth"}}
    project.configure({"task": "multiclass"} | tables).backfill()
    assert project.table("class_matrix").select("actual", "predicted", "n").rows() == [
        ("101", "101", 1),
        ("101", "other", 1),
        ("new", "new", 1),
    ]
    found = project.table("metrics")
    assert found.select("n_predictions", "n_labelled", "n_excluded", "mean_score").rows() == [
        (2, 2, 1, None),
        (2, 1, 0, None),
    ]
    assert found["psi"][0] == 0 < found["psi"][1]


def test_delivery_times(project):
    rng = np.random.default_rng(5)
    orders, signal = week_of_cases(rng, "order_id", "quoted_at")
    predicted, minutes = (30 + 5 * signal).round(), (31 + 5 * signal + rng.normal(0, 4, 300)).round()
    project.write("quotes/all.parquet", orders.with_columns(predicted_minutes=predicted))
    project.write("deliveries/all.parquet", pl.concat([orders.select("order_id", minutes=minutes)] * 2))
    run_example(project, "regression", "2026-01-12")
    row = project.table("metrics", grain="week").row(0, named=True)
    assert (row["n_labelled"], row["n_positive"], row["auc"]) == (300, None, None)
    assert (row["somers_d"], row["mae"]) == pytest.approx(
        (somersd(minutes, predicted).statistic, abs(minutes - predicted).mean())
    )


def test_contracts_with_censoring(project):
    rng = np.random.default_rng(6)
    contracts, risk = week_of_cases(rng, "contract_id", "signed_at")
    lasts = rng.exponential(40 * np.exp(-risk)).round()
    project.write("signups/all.parquet", contracts.with_columns(risk=risk))
    for days in (20, 50):
        snapshot = {
            "ended": lasts <= days,
            "days_active": lasts.clip(0, days),
            "checked_at": dt.date(2026, 1, 8) + dt.timedelta(days),
        }
        project.write(f"follow_up/{days}.parquet", contracts.select("contract_id", **snapshot))
    run_example(project, "survival", "2026-02-01", "2026-04-01")
    comparable = (lasts <= 50)[:, None] & (lasts[:, None] < lasts)
    row = project.table("metrics", grain="week").row(0, named=True)
    assert (row["n_positive"], row["pairs"]) == (sum(lasts <= 50), comparable.sum())
    assert row["c_index"] == pytest.approx((risk[:, None] > risk)[comparable].mean())
