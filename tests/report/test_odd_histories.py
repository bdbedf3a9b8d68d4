"""Histories with little in them, or with settings that turn figures round."""

import polars as pl
import pytest

import scorewatch
from scorewatch import report
from scorewatch.flows.report import stored
from tests.project import cases, day, monitor
from tests.report.browser import AS_SHOWN, number, sql, whole
from tests.report.projects import HOSTILE, store_alerts


def written(project, as_of, **options):
    return report(project.config, as_of=day(as_of), **options)


def test_empty_history_says_what_to_do(project, visit):
    shown = visit(written(project.configure(), 1))
    assert shown.text("h2") == "There is no history yet"
    assert shown.rows("#models")[0]["State"] == "No history"


def test_one_window_beside_a_monitor_that_failed(project, visit):
    broken = monitor({"source": "nowhere/*.parquet"})
    project.write_days([0]).configure(monitors={HOSTILE: monitor(), "broken": broken})
    assert project.cli("run", "--as-of", day(1)).returncode == 1
    shown = visit(project.history / "report.html")
    assert [row["Model"] for row in shown.rows("#models")] == ["broken", HOSTILE]
    assert shown.rows("#models")[0]["State"] == "Run failed"
    assert "nowhere" in shown.text(".remark")
    assert shown.figures()["AUC"]["Value"] == f"{project.table('metrics')['auc'].item():.3f}"
    assert shown.text("#detail-title") == HOSTILE
    assert not shown.shows("#leaderboard")


def test_without_labels_the_figures_are_absent_and_say_why(project, visit):
    rows = pl.concat(cases(offset).with_columns(model=pl.lit(name)) for offset in range(3) for name in "ab")
    project.write("predictions/all.parquet", rows.with_columns(label=pl.lit(None, pl.Int8)))
    project.configure(monitor({"model": "model"}, {"source": None, "id": None})).run(3)
    shown = visit(project.history / "report.html")
    assert shown.rows("#models")[0]["Latest"] == "AUC n/a"
    assert "No window has a value: no labels" in shown.text("#trend-words")
    assert "No model has a figure" in shown.text("#board-verdict")
    cards = ("distribution", "calibration", "matrix", "pairs", "explorer")
    assert [card for card in cards if shown.shows(f"#{card}-card")] == ["distribution"]


def test_windows_short_of_labels_do_not_pass_for_the_latest(project, visit):
    project.write_days(range(4), rows=200).write_days([4], rows=200, tables=["predictions"])
    early = cases(4, 200).filter((pl.col("label") == 1) | (pl.col("score") < 0.1))
    project.write("outcomes/early.parquet", early.select("id", "label"))
    project.configure().run(5)
    shown = visit(project.history / "report.html")
    [row] = shown.rows("#models")
    assert (row["State"], row["Latest"].split()[3]) == ("Not judged yet", str(day(3)))
    assert shown.text("#period-summary").startswith(f"{day(0)} to {day(3)}:")
    assert [y is not None for y in shown.traces("trend")["Immature or short of labels"]["y"]] == [False] * 4 + [True]


def test_a_monthly_monitor_without_outcomes_leads_with_psi(project, visit):
    project.write_days(range(0, 150, 30), tables=["predictions"])
    project.configure(monitor(grains=["month"], score_type="rank") | {"outcomes": None}).run(135)
    store_alerts(project)
    shown = visit(project.history / "report.html")
    psi = project.table("metrics")["psi"][-2]  # May has not ended
    [row] = shown.rows("#models")
    assert row["Latest"] == f"PSI {psi:.3f} month from 2026-04-01"
    assert row["State"] == "No alerts"
    assert shown.text("#trend-title") == "PSI by month"
    assert not {"AUC", "Labelled", "Flagged"} & set(shown.options("metric"))
    assert visit(written(project, 200), java_script_enabled=False).rows("#models")[0]["State"] == "No recent data"
    project.configure(monitor(grains=["month"], retired=["churn"]))
    assert visit(written(project, 200), java_script_enabled=False).rows("#models")[0]["State"] == "Retired"


def test_scorecard_points_run_from_the_low_grades_up(project, visit):
    rows = pl.concat(cases(offset) for offset in range(14)).with_columns(score=(800 - 400 * pl.col("score")).round())
    project.write("predictions/all.parquet", rows)
    settings = {"score_type": "rank", "higher_is_positive": False, "bins": [500, 600, 700], "grains": ["week"]}
    project.configure(monitor(outcomes={"source": None, "id": None}, **settings)).run(30)
    shown = visit(project.history / "report.html")
    assert [row["Scores"] for row in shown.rows("#bins")] == ["≤ 500", "> 500, ≤ 600", "> 600, ≤ 700", "> 700"]
    assert number(shown.rows("#bins")[0]["Lift"]) > 1.5
    assert shown.text("#calibration-title") == "Outcomes by score"
    assert not shown.shows("#matrix-card")
    flagged = rows.filter(pl.col("score") < float(shown.text("#cut-shown").removeprefix("scores below ")))
    assert shown.matrix("#explorer-matrix")[:2] == (flagged["label"].sum(), (1 - flagged["label"]).sum())


def test_an_empty_grade_is_not_flagged_under_sample_weights(project, visit):
    project.write("predictions/all.parquet", cases(0, 200).with_columns(pl.col("score") * 0.8, w=1.5))
    project.configure(monitor({"sample_weight": "w"}, {"source": None, "id": None}, bins=[0.4, 0.9])).run(1)
    empty, _, lowest = visit(project.history / "report.html").rows("#bins")
    assert (empty["Labelled"], empty["Jeffreys p"]) == ("0", "n/a")
    assert lowest["Jeffreys p"] == f"{project.table('score_bins')['jeffreys_p'][0]:.3f}"


def test_frozen_windows_are_marked_and_never_added_to_those_with_other_cuts(project, visit):
    project.write_days(range(6)).configure().run(6)
    project.remove("predictions", 0, 1)
    project.configure(monitor(bins=[0.5], thresholds=[0.123])).run(6)
    shown = visit(project.history / "report.html")
    assert [y is not None for y in shown.traces("trend")["Frozen"]["y"]] == [True] * 2 + [False] * 4
    assert "2 frozen days" in shown.text("#period-summary")
    assert "leaves out 2 windows" in shown.text("#distribution-words")
    assert "leaves out 2 windows" in shown.text("#explorer-words")
    assert sum(whole(row["Predictions"]) for row in shown.rows("#bins")) == 4 * 40
    assert sum(shown.matrix("#explorer-matrix")) == sum(shown.matrix("#matrix")) == 4 * 40


def test_a_large_history_keeps_its_latest_windows_and_its_reference(project, visit, monkeypatch):
    monkeypatch.setattr(stored, "MOST_WHOLE_WINDOWS", 10)
    monkeypatch.setattr(stored, "MOST_SEGMENT_WINDOWS", 7)
    project.write_days(range(12)).configure(monitor(segments=["region"], reference={"start": day(0), "end": day(1)}))
    project.run(12)
    shown = visit(project.history / "report.html")
    assert "20 older windows are left out" in shown.text("#left-out")
    assert shown.traces("trend")["Labelled"]["x"] == [str(day(offset)) for offset in range(2, 12)]
    shown.choose(segment="region: north")
    assert shown.traces("trend")["Labelled"]["x"] == [str(day(offset)) for offset in range(9, 12)]
    reference = sql(
        project, f"SELECT wavg(auc, pairs) FROM metrics WHERE segment_value = 'north' AND date < '{day(2)}'"
    )
    assert number(shown.figures()["AUC"]["Reference"]) == pytest.approx(reference.item(), abs=AS_SHOWN)
    assert 'id="left-out"' not in written(project, 12, full=True).read_text(encoding="utf-8")


def test_evaluate_gives_the_views_of_one_period_for_each_group(tmp_path, visit):
    rows = cases(0, 900).with_columns(pl.col("region").replace("south", HOSTILE), score=pl.col("score") ** 1.1)
    found = scorewatch.evaluate(rows, "score", "label", by="region", sweep=True, report=tmp_path / "one.html")
    shown = visit(tmp_path / "one.html")
    assert not shown.shows("#trend")
    assert found["best_f1"].sum() == 2
    for best in found.filter("best_f1").to_dicts():
        shown.choose(model=f"region: {best['region']}")
        shown.page.click("#to-best")
        assert shown.matrix("#explorer-matrix") == (best["tp"], best["fp"], best["fn"], best["tn"])
        assert f"The best F1 of any threshold is {best['f1']:.3f}" in shown.text("#best-cut")
        assert shown.figures()["AUC"]["95% interval"] == f"{best['auc_low']:.3f} to {best['auc_high']:.3f}"
        assert len(shown.rows("#bins")) == 10


def test_evaluate_reports_infinite_ranks_and_rows_without_a_score(tmp_path, visit):
    rows = pl.DataFrame({"s": [float("inf"), 2, float("-inf"), None], "y": [1, 0, 0, 1], "g": list("aaab")})
    scorewatch.evaluate(rows, "s", "y", by="g", report=tmp_path / "odd.html")
    shown = visit(tmp_path / "odd.html")
    assert shown.matrix("#explorer-matrix") == (1, 0, 0, 2)
    shown.choose(model="g: b")
    assert "no scores" in shown.text("#period-summary")
