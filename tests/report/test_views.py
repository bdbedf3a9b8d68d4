"""Use the report's controls, and compare what it shows with `sql`."""

import pytest
from scipy import stats

from scorewatch import report
from scorewatch.metrics.glossary import glossary
from tests.project import Project, day
from tests.report.browser import AS_SHOWN, WHOLE_DAYS, between, number, sql, whole
from tests.report.projects import HOSTILE, store_alerts, write_contest

METRICS = glossary("binary").metrics
MEAN_AUC = "sum(auc * pairs) / sum(pairs)"


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    project = write_contest(Project(tmp_path_factory.mktemp("contest")))
    project.run(45)
    store_alerts(
        project,
        {"model": "fading", "severity": "critical", "opened": day(35), "message": f"AUC fell in {HOSTILE}."},
        {"model": "twin", "metric": "recall", "rule": "cuts", "opened": day(30), "closed": day(33)},
        {"model": "twin", "metric": "n_predictions", "rule": "volume", "opened": day(40)},
    )
    report(project.config, as_of=day(45))
    return project


@pytest.fixture
def shown(contest, visit):
    return visit(contest.history / "report.html")


def test_the_first_screen_lists_models_worst_first_even_without_scripts(contest, visit):
    rows = visit(contest.history / "report.html", java_script_enabled=False).rows("#models")
    assert [(row["Model"], row["Open alerts"]) for row in rows] == [
        ("fading churn", "1"),
        ("twin churn", "1"),
        ("good churn", "0"),
    ]
    assert [row["State"] for row in rows] == ["Critical", "Warning", "No alerts"]
    series = f"FROM metrics WHERE {WHOLE_DAYS} AND model = 'fading' AND mature"
    date, auc, se = sql(contest, f"SELECT date, auc, auc_se {series} ORDER BY date DESC").row(0)
    reference = sql(contest, f"SELECT {MEAN_AUC} {series} AND {between(0, 27)}").item()
    assert rows[0]["Latest"] == f"AUC {auc:.3f} ±{1.96 * se:.3f} {date}"
    assert ["estimated" in row["Latest"] for row in rows] == [False, True, True]  # the labels have refuted the first
    assert rows[0]["Against reference"] == f"\N{MINUS SIGN}{reference - auc:.3f} reference {reference:.3f}"
    assert (rows[0]["Data up to"], rows[0]["Labelled"]) == (f"{day(44)} up to date", "100.0%")


def test_every_metric_over_time_matches_history(contest, shown):
    shown.choose(model="good", grain="week", segment=f"region: {HOSTILE}")
    stored = sql(
        contest,
        f"""SELECT *, n_labelled / n_predictions AS label_coverage FROM metrics
            JOIN confusion USING (monitor, model, grain, date, segment, segment_value)
            WHERE model = 'good' AND grain = 'week' AND segment_value = '{HOSTILE}' AND top = 0.1 ORDER BY date DESC""",
    )
    shown.page.click("#trend-details summary")
    shown.choose(metric="F1", trend_cut="the top 10%")
    offered = [metric for metric in METRICS.values() if metric.label in shown.options("metric")]
    assert {name for name in METRICS if name in stored and stored[name].count()} == {metric.name for metric in offered}
    for metric in offered:
        shown.choose(metric=metric.label)
        rows = shown.rows("#trend-table")
        assert [number(row[metric.label]) for row in rows] == pytest.approx(stored[metric.name].to_list(), abs=AS_SHOWN)
        assert shown.text("#trend-words") == metric.words
        if f"{metric.name}_low" in stored:
            limits = stored.select(f"{metric.name}_low", f"{metric.name}_high").row(0)
            assert [*map(number, rows[0]["95% interval"].split(" to "))] == pytest.approx(limits, abs=AS_SHOWN)


def test_the_chart_marks_the_reference_incidents_and_immature_windows(contest, shown):
    stored = sql(
        contest, f"SELECT auc, mature, n_labelled FROM metrics WHERE {WHOLE_DAYS} AND model = 'fading' ORDER BY date"
    )
    traces = shown.traces("trend")
    assert traces["AUC"]["y"] == pytest.approx([auc if mature else None for auc, mature, _ in stored.rows()])
    assert traces["Immature"]["y"] == pytest.approx([None if mature else auc for auc, mature, _ in stored.rows()])
    assert traces["Labelled"]["y"] == stored["n_labelled"].to_list()
    assert traces["Incident opened"]["x"] == [str(day(35))]
    assert f"Reference, {shown.figures()['AUC']['Reference']}" in traces
    assert shown.text("#period-summary").startswith(f"{day(14)} to {day(41)}: 5,600 predictions")
    shown.choose(period="Last 7 days")
    assert "3 immature days" in shown.text("#period-summary")


def test_the_views_of_a_period_match_history(contest, shown):
    shown.choose(model="good", segment="region: north")
    shown.period(5, 20)
    where = f"WHERE model = 'good' AND grain = 'day' AND segment_value = 'north' AND {between(5, 20)}"
    cells = sql(contest, f"SELECT sum(tp), sum(fp), sum(fn), sum(tn) FROM confusion {where} AND threshold = 0.3")
    assert shown.matrix("#matrix") == cells.row(0)
    pairs = sql(contest, f"SELECT sum(concordant), sum(tied), sum(discordant) FROM metrics {where}").row(0)
    assert tuple(whole(row["Count"]) for row in shown.rows("#pairs")) == pairs
    means = sql(contest, f"SELECT {MEAN_AUC}, wavg(brier, n_labelled), avg(psi) FROM metrics {where}").row(0)
    figures = shown.figures()
    assert [number(figures[name]["Value"]) for name in ("AUC", "Brier score", "PSI")] == pytest.approx(
        means, abs=AS_SHOWN
    )
    assert shown.text("#key-figures dd").startswith(f"{means[0]:.3f}")
    bins = sql(
        contest,
        f"""SELECT sum(n_predictions) AS n, sum(n_positive) AS positives, sum(n_labelled) AS labelled,
            wavg(mean_labelled_score, n_labelled) AS predicted, any_value(reference_share) AS reference
            FROM score_bins {where} GROUP BY bin ORDER BY bin""",
    )
    rate = bins["positives"] / bins["labelled"]
    assert [whole(row["Predictions"]) for row in shown.rows("#bins")] == bins["n"].reverse().to_list()
    assert shown.traces("distribution")["Reference"]["y"] == pytest.approx(bins["reference"].to_list())
    assert shown.traces("distribution")["This period"]["y"] == pytest.approx((bins["n"] / bins["n"].sum()).to_list())
    observed = shown.traces("calibration")["Observed, with 95% interval"]
    assert observed["x"] + observed["y"] == pytest.approx([*bins["predicted"], *rate])
    assert shown.traces("lift")["Model"]["y"] == pytest.approx(
        (rate * bins["labelled"].sum() / bins["positives"].sum()).to_list()
    )
    assert shown.traces("gains")["Model"]["y"] == pytest.approx(
        [0, *bins["positives"].reverse().cum_sum() / bins["positives"].sum()]
    )


def test_the_explorer_is_exact_at_each_cut_and_works_by_keyboard(contest, shown):
    shown.choose(model="good", period="The reference")
    where = f"WHERE model = 'good' AND {WHOLE_DAYS} AND {between(0, 27)}"
    cuts = sql(
        contest,
        f"""WITH total AS (SELECT sum(n_positive) AS p, sum(n_negative) AS n FROM metrics {where}),
            at_cut AS (SELECT cut, sum(tp) AS tp, sum(fp) AS fp
                FROM (SELECT unnest(cuts) AS cut, unnest(tp) AS tp, unnest(fp) AS fp FROM curves {where}) GROUP BY cut)
            SELECT cut, tp, fp, p - tp, n - fp, 2 * tp / (tp + fp + p) AS f1 FROM at_cut, total ORDER BY cut""",
    )
    assert shown.text("#cut-shown") == "scores above 0.3"
    assert shown.traces("roc")["Cuts"]["y"] == pytest.approx([tp / (tp + fn) for _, tp, _, fn, *_ in cuts.rows()])
    shown.page.press("#cut", "Home")
    for cut, *cells, f1 in cuts.head(5).rows():
        assert shown.text("#cut-shown") == f"scores above {cut:g}"
        assert shown.matrix("#explorer-matrix") == tuple(cells)
        assert shown.text("#explorer-matrix .f1") == f"{f1:.3f}"
        shown.page.keyboard.press("ArrowRight")
    shown.page.keyboard.press("Tab")
    shown.page.keyboard.press("Enter")
    cut, tp, fp, fn, tn, f1 = cuts.row(cuts["f1"].arg_max())
    assert shown.matrix("#explorer-matrix") == (tp, fp, fn, tn)
    assert f"{f1:.3f}, flagging scores above {cut:g}." in shown.text("#best-cut")
    assert shown.traces("pr")["This cut"]["y"] == pytest.approx([tp / (tp + fp)])


def test_the_leaderboard_tells_a_real_gap_from_noise(contest, shown):
    shown.period(35, 41, prefix="board-")
    rows = shown.rows("#board-table")
    assert [row["Verdict"] for row in rows] == ["Leader", "Within noise", "Clearly behind"]
    assert f"its lead over {rows[1]['Model']} is within noise" in shown.text("#board-verdict")
    where = f"WHERE {WHOLE_DAYS} AND {between(35, 41)}"
    aucs = sql(contest, f"SELECT model, {MEAN_AUC} FROM metrics {where} GROUP BY model ORDER BY 2 DESC")
    assert [(row["Model"], row["AUC"]) for row in rows] == [(model, f"{auc:.3f}") for model, auc in aucs.rows()]

    shown.choose(board_metric="F1, flagging scores above 0.3")
    f1s = sql(
        contest,
        f"SELECT model, sum(2 * tp) / sum(2 * tp + fp + fn) FROM confusion {where} AND threshold = 0.3 GROUP BY 1",
    )
    assert {row["Model"]: row["F1"] for row in shown.rows("#board-table")} == {
        model: f"{f1:.3f}" for model, f1 in f1s.rows()
    }

    shown.period(60, 70, prefix="board-")
    assert "No model has a figure" in shown.text("#board-verdict")


def test_the_leaderboards_tests_agree_with_scipy(shown):
    for t, freedom in [(0.3, 1), (2.1, 2), (-2.5, 7), (4, 27), (1.96, 10_000)]:
        assert shown.page.evaluate(f"pValue({t}, {freedom})") == pytest.approx(2 * stats.t.sf(abs(t), freedom))
    ours, theirs = [0.7, 0.74, 0.69, 0.8, 0.72, 0.75, 0.71, 0.7], [0.69, 0.7, 0.7, 0.77, 0.7, 0.75, 0.68, 0.71]

    def p_value(days):
        sides = [
            [{"date": i, "auc": auc, "auc_se": 0.02, "pairs": 9} for i, auc in enumerate(side[:days])]
            for side in (ours, theirs)
        ]
        return shown.page.evaluate("sides => difference(metricNamed({monitor: 'churn'}, 'auc'), ...sides).p", sides)

    assert p_value(8) == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert p_value(2) == pytest.approx(2 * stats.norm.sf(0.025 / 0.02), rel=1e-3)


def test_an_incident_names_the_segment_that_moved_and_text_stays_text(contest, shown):
    first, second = shown.rows(".incident:first-of-type .movers")[:2]
    assert (first["Segment"], second["Segment"]) == (f"region: {HOSTILE}", "region: north")
    series = f"SELECT {MEAN_AUC} FROM metrics WHERE model = 'fading' AND grain = 'day' AND segment_value = '{HOSTILE}'"
    expected = [sql(contest, f"{series} AND {between(*days)}").item() for days in ((0, 27), (35, 41))]
    assert [number(first["Reference"]), number(first["Incident"])] == pytest.approx(expected, abs=AS_SHOWN)
    assert shown.text(".message") == f"AUC fell in {HOSTILE}."
    shown.choose(segment=f"region: {HOSTILE}")
    assert shown.text("#detail-title") == f"churn / fading, region: {HOSTILE}"
    assert (
        shown.page.locator("b", has_text="x").evaluate_all("all => all.filter(b => b.textContent === 'x').length") == 0
    )


def test_links_open_their_model_by_keyboard(shown):
    shown.page.press("#models a[data-model=good]", "Enter")
    shown.wait()
    assert shown.text("#detail-title") == "churn / good"
    shown.page.press("#closed > summary", "Enter")
    shown.page.press("#closed .incident summary", "Enter")
    shown.page.press("#closed a", "Enter")
    shown.wait()
    assert (shown.text("#detail-title"), shown.text("#trend-title")) == ("churn / twin", "Recall by day")
    assert shown.text("#period-summary").startswith(f"{day(30)} to {day(32)}:")


@pytest.mark.parametrize(
    ("subplot", "place", "monday"), [("xy", 2, 11), ("xy3", 0, 32)], ids=["value", "incident in midweek"]
)
def test_a_click_on_the_chart_picks_that_window(shown, subplot, place, monday):
    shown.choose(grain="week")
    point = shown.page.locator(f"#trend .{subplot} .point").nth(place)
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    shown.page.wait_for_selector("#trend .hovertext")
    point.click(force=True)
    assert shown.text("#period-summary").startswith(f"{day(monday)} to {day(monday + 6)}: 1,400 predictions")


def test_it_fits_a_phone_and_prints_its_charts_at_the_width_of_the_paper(contest, visit):
    page = visit(contest.history / "report.html", width=375).page
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.evaluate("addEventListener('beforeprint', () => window.printed = byId('trend').layout.width)")
    assert page.pdf().startswith(b"%PDF")
    assert 600 < page.evaluate("printed") < 700
    assert page.evaluate("byId('trend').layout.width") < 375
