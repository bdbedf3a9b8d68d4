"""From a table to a monitor: init, check and completion."""

import datetime as dt
import json
import os
import tomllib

import polars as pl
import pytest
from polars import col
from typer.testing import CliRunner

from scorewatch import ConfigError, ScorewatchError
from scorewatch.cli import app
from scorewatch.first_config import _without_password
from tests import tables
from tests.project import cases, day, monitor

ROWS = pl.concat(cases(offset, 100) for offset in range(4))


@pytest.fixture(autouse=True)
def _in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)


def invoke(*arguments, answers=""):
    return CliRunner().invoke(app, list(arguments), input=answers, catch_exceptions=False)


def init(project, predictions, outcomes=None, *options, answers=""):
    """The one monitor that is written, and the questions that were asked."""
    options = ["--predictions", project.write("p.csv", predictions).name, *options]
    options += [] if outcomes is None else ["--outcomes", project.write("o.csv", outcomes).name]
    asked = invoke("init", *options, answers=answers).stderr
    [written] = tomllib.loads(project.config.read_text())["monitors"].values()
    return written, asked


def test_plain_tables_need_no_question(project):
    predictions = ROWS.select(
        col("id").alias("Customer ID"), "region", scored_at="ts", tenure=col("id") % 50, p_churn="score"
    )
    predictions = predictions.with_columns(signed_up=day(-9), model=pl.lit("v1"), income=col("p_churn") * 1e4 + 0.5)
    outcomes = ROWS.select(customer_id="id", churned=col("label") == 1, observed=day(9))
    written, asked = init(project, predictions, outcomes)
    assert asked == ""
    assert written == {
        "predictions": {
            "source": "p.csv",
            "id": ["Customer ID"],
            "time": "scored_at",
            "score": "p_churn",
            "model": "model",
        },
        "outcomes": {"source": "o.csv", "id": ["customer_id"], "label": "churned", "time": "observed"},
    }
    assert '# segments = ["region"]' in project.config.read_text()
    project.backfill()
    assert project.table("metrics", monitor="churned")["n_labelled"].sum() == 400


def test_it_asks_about_what_it_cannot_tell(project):
    odd = 'x "1".é'
    rows = ROWS[:200].select(col("ts").dt.strftime("%d/%m/%Y"), col("score").alias(odd), x2="score")
    rows = rows.with_columns(outcome=pl.Series(["kept", "kept", "left", "Left", "pending", "moved", "kept", "NA"] * 25))
    written, asked = init(project, rows, answers=f"{odd}\n1\nleft\nkept\n")
    assert asked.count("?") == 4
    assert written["predictions"] == {"source": "p.csv", "date_format": "day first", "time": "ts", "score": odd}
    assert written["outcomes"] == {"label": "outcome", "positive": "Left", "unlabelled": ["pending", "moved"]}


def test_without_answers_it_names_the_option_and_writes_nothing(project):
    rows = ROWS.rename({"score": "a"}).with_columns(b="a")
    with pytest.raises(ConfigError, match="Answer it with --score"):
        init(project, rows)
    with pytest.raises(ConfigError, match='no column "c", which --score names'):
        init(project, rows, None, "--score", "c")
    with pytest.raises(ConfigError, match="not a time zone"):
        init(project, rows, None, "--score", "b", "--timezone", "Mars")
    assert not project.config.exists()


def test_events_points_and_ids_by_other_names(project):
    predictions = ROWS.select("ts", account_no="id", points=(col("score") * 800).cast(pl.Int32))
    events = ROWS.filter(label=1).select(ref="id", charged_back=col("ts") + dt.timedelta(days=3))
    written, _ = init(project, predictions, events, answers="30 days\n")
    assert written["score_type"] == "rank"
    assert written["outcomes"] == {"source": "o.csv", "id": ["ref"], "time": "charged_back", "horizon": "30 days"}


def test_a_column_of_infinities_is_no_probability(project):
    written, asked = init(project, ROWS.select("ts", ratio=float("inf"), chance="score"))
    assert (written["predictions"]["score"], asked) == ("chance", "")


def test_a_case_that_recurs_gets_a_second_id_column(project):
    rows = ROWS.with_columns(col("id") % 1000, period=col("id") // 1_000_000)
    written, _ = init(project, rows.drop("label", "region"), rows.select("id", "period", "label"))
    assert written["predictions"]["id"] == ["id", "period"]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "xlsx", "delta", "hive"])
def test_a_config_elsewhere_finds_its_source(project, kind):
    source = tables.store(kind, project.folder, "scores", ROWS)["source"]
    invoke("init", "--predictions", source, "--config", "deep/er.toml")
    [row] = json.loads(invoke("check", "--config", "deep/er.toml", "--format", "json").stdout)
    assert row["n_labelled"] == 400


def test_init_never_overwrites(project):
    project.config.write_text("mine")
    with pytest.raises(ConfigError, match="never overwritten"):
        init(project, ROWS)
    assert project.config.read_text() == "mine"


def test_a_password_stays_out_of_the_config():
    assert _without_password("postgresql://ada:p@s s/1@db:5432/ml", "DB") == "postgresql://ada:${DB}@db:5432/ml"
    assert _without_password("postgresql://db:5432/ml?user=a@b&password=x", "DB").endswith(
        "5432/ml?user=a@b&password=${DB}"
    )


@pytest.mark.parametrize(("password", "written"), [("hunter2", "${DB}"), ("${MINE}", "${MINE}")])
@pytest.mark.parametrize("url", ["postgresql://${USER}:PW@${HOST}/ml", "postgresql://${HOST}/ml?password=PW"])
def test_other_variables_in_a_url_do_not_keep_its_password_in(url, password, written):
    assert _without_password(url.replace("PW", password), "DB") == url.replace("PW", written)


def check(project, predictions=ROWS, outcomes=ROWS, churn=None):
    project.write("predictions/a.parquet", predictions.drop("label"))
    project.write("outcomes/a.parquet", outcomes)
    project.configure(churn)
    return invoke("check", "--as-of", str(day(99))).stdout


def test_check_shows_the_tables_and_writes_nothing(project):
    shown = " ".join(check(project, outcomes=ROWS[40:]).split())
    positives = ROWS[40:]["label"].sum()
    assert "predictions: 400 rows in predictions/*.parquet outcomes: 360 rows" in shown
    assert f'"1" {positives} (positive)' in shown
    assert f"churn 2026-01-01 2026-01-04 400 90.0% 360 {positives}" in shown
    assert shown.endswith("Nothing looks wrong.")
    assert not project.history.exists()


TEXT_IDS = ROWS.with_columns(id=pl.format("C{}", "id"))


@pytest.mark.parametrize(
    ("predictions", "outcomes", "note"),
    [
        (TEXT_IDS, TEXT_IDS.with_columns(col("id").str.to_lowercase()), 'differ by case or spaces, as "C0" and "c0"'),
        (TEXT_IDS, ROWS, "differ by a prefix"),
        (ROWS, ROWS.with_columns(col("id") + 500), 'Only 0.0% of the predictions join an outcome. Ids look like "0"'),
        (ROWS, ROWS[:200], "Only predictions from 2026-01-01 to 2026-01-02 have outcomes"),
        (ROWS, ROWS.filter(label=1), "lists only the cases in which the event happened"),
        (ROWS.with_columns(id=pl.when(col("score") > 0.5).then("id")), ROWS, "predictions have no id"),
        (ROWS, ROWS.with_columns(ts=day(-5)), "400 have an outcome dated before them"),
        (ROWS, ROWS.with_columns(ts=day(50)), "400 have an outcome after their `horizon`"),
        (ROWS.with_columns(score=1 - col("score")), ROWS, "looks reversed: its AUC is 0.1"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_check_explains(project, predictions, outcomes, note):
    assert note in check(project, predictions, outcomes, monitor(outcomes={"time": "ts", "horizon": "9 days"}))


@pytest.mark.parametrize(
    ("task", "score", "outcomes", "shown"),
    [
        ("regression", "score", {"label": "left"}, "looks reversed: its C index is 0.000"),
        ("survival", "left", {"duration": "left"}, "looks reversed: its C index is 0.000"),
        ("multiclass", "region", {"label": "region"}, f'"north" {(ROWS["region"] == "north").sum()}'),
    ],
)
def test_check_other_tasks(project, task, score, outcomes, shown):
    rows = (
        ROWS.with_columns(left=1 - col("score")).unique("score", maintain_order=True) if task != "multiclass" else ROWS
    )
    assert shown in check(project, rows, rows, monitor({"score": score}, outcomes, task=task))


def test_check_tries_a_development_sample(project):
    churn = monitor(reference={"source": project.write("sample.csv", ROWS).name})
    assert "reference: sample.csv" in check(project, churn=churn)
    project.write("sample.csv", ROWS.drop("score"))
    with pytest.raises(ScorewatchError, match=r'sample\.csv: there is no column "score"'):
        check(project, churn=churn)


def test_check_goes_on_after_a_monitor_fails(project):
    project.write_days([0]).configure(monitors={"bad": monitor({"score": "nope"}), "good": monitor()})
    done = project.cli("check")
    assert (done.returncode, "good" in done.stdout) == (1, True)
    assert done.stderr.startswith('Error: bad: predictions/2026-01-01.parquet: there is no column "nope"')
    with pytest.raises(ScorewatchError, match=r"good: .*none of its 40 rows has a time before 2025-01-01"):
        invoke("check", "--as-of", "2025-01-01")


def test_shell_completion(project):
    asking = {"_SCOREWATCH_COMPLETE": "complete_bash", "COMP_WORDS": "scorewatch init --pre", "COMP_CWORD": "2"}
    assert project.cli(env=os.environ | asking).stdout.split() == ["--predictions"]
