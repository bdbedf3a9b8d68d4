"""The projects that the report's tests look at. Their outcomes and inputs change on day 35."""

import numpy as np
import polars as pl
from polars import col

from scorewatch.configs.load import load_config
from scorewatch.warehouse.history import History
from tests.project import cases, day, monitor

HOSTILE = "</script><b>x</b>"
DAYS, CHANGE = 45, 35
CLASSES = np.array(["101", "billing", HOSTILE])


def all_rows():
    rows = pl.concat(cases(offset, 300) for offset in range(DAYS))
    rng, size, late = np.random.default_rng(1), len(rows), (rows["ts"].dt.date() >= day(CHANGE)).to_numpy()
    score, chances = rows["score"].to_numpy(), rng.dirichlet([2, 1, 0.5], size)
    actual = CLASSES[(chances.cumsum(1) < rng.random((size, 1))).sum(1).clip(0, 2)]
    lasts = rng.exponential(40 * np.exp(-2 * score)).round()
    return rows.with_columns(
        rough=(0.7 * score + 0.2 * rng.random(size)).round(3),
        age=pl.Series(np.where(late & (rng.random(size) < 0.2), np.nan, rng.normal(40 + 8 * late, 10))).fill_nan(None),
        plan=np.where(late & (rng.random(size) < 0.05), HOSTILE, rng.choice(["basic", "plus"], size)),
        steady=rng.normal(size=size),
        w=np.where(rows["label"] == 1, 1.0, 2 + 6 * rng.random(size)),
        **{f"p{i}": chances[:, i] for i in range(3)},
        guess=CLASSES[chances.argmax(1)],
        queue=np.where(late & (rng.random(size) < 0.3), "new", actual),
        quoted=(20 + 30 * score).round(),
        minutes=(20 + 30 * score + rng.normal(0, np.where(late, 15, 5))).round(),
        ended=lasts <= 30,
        days=lasts.clip(0, 30),
    )


def rows_of(start, end):
    return all_rows().filter(col("ts").dt.date().is_between(day(start), day(end)))


def write_every_kind(project):
    rows = all_rows()
    project.write("rows.parquet", rows)
    project.write("development.parquet", cases(99, 2_000).with_columns(rough=col("score") * 0.9))
    rivals = {"old": "rough", "new": "score", "same": "rough"}
    scored = pl.concat(rows.with_columns(score=score, model=pl.lit(name)) for name, score in rivals.items())
    project.write("rivals.parquet", scored.filter((col("model") != "new") | (col("id") % 7 > 0)))

    def of(predictions=(), outcomes=(), **settings):
        predictions, outcomes = (
            {"source": "rows.parquet"} | dict(predictions),
            {"source": None, "id": None} | dict(outcomes),
        )
        return monitor(predictions, outcomes, grains=["day", "week"], segments=["region"], **settings)

    contest = {"source": "rivals.parquet", "model": "model", "decision": "region = 'north'"}
    chances = {str(name): f"p{i}" for i, name in enumerate(CLASSES)}
    monitors = {
        "contest": of(contest, {"delay": "3 days"}, champion="old", features=["steady", "age", "plan"]),
        "graded": of({"score": "rough"}, bins=[0.2, 0.4, 0.6], reference={"source": "development.parquet"}),
        "sampled": of({"sample_weight": "w"}, bins=[0.3, 0.6]),
        "routing": of({"score": chances}, {"label": "queue"}, task="multiclass"),
        "guesses": of({"score": "guess"}, {"label": "queue"}, task="multiclass"),
        "delivery": of({"score": "quoted"}, {"label": "minutes"}, task="regression"),
        "tenure": of({}, {"label": "ended", "duration": "days"}, task="survival"),
    }
    return project.configure(monitors=monitors)


def write_contest(project):
    """Three models: `good`, its near `twin`, and `fading`, which turns to noise in one segment on day 35."""
    rows = pl.concat(cases(offset, 200) for offset in range(DAYS))
    rows = rows.with_columns(col("region").replace("south", HOSTILE))
    score, noise = col("score"), col("score").shuffle(seed=1)
    broken = (col("ts") >= day(CHANGE)) & (col("region") == HOSTILE)
    scores = {
        "good": score,
        "twin": (0.99 * score + 0.01 * noise).round(4),
        "fading": pl.when(broken).then(noise).otherwise(score),
    }
    predictions = pl.concat(rows.with_columns(score=each, model=pl.lit(name)) for name, each in scores.items())
    project.write("predictions/all.parquet", predictions.drop("label"))
    project.write("outcomes/all.parquet", rows.select("id", "label", known="ts"))
    settings = {"grains": ["day", "week"], "segments": ["region"], "thresholds": [0.3, {"top": 0.1}]}
    return project.configure(monitor({"model": "model"}, {"time": "known", "horizon": "3 days"}, **settings))


def store_alerts(project, *incidents):
    """Put these in place of the incidents that the rules found."""
    usual = {"monitor": "churn", "model": "churn", "grain": "day", "segment": "all", "segment_value": "all"}
    usual |= {"metric": "auc", "rule": "ranking", "severity": "warning", "closed": None, "message": "It moved."}
    history = History(project.history)
    with history.lock(), history.transaction() as change:
        rows = pl.DataFrame([usual | incident for incident in incidents], infer_schema_length=None)
        for name in load_config(project.config).monitors:
            own = rows.filter(monitor=name) if incidents else rows
            history.write(change, "alerts", history.file("alerts", name), own)
