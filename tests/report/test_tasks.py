"""Challengers, validation, the other tasks, features and estimates, against `sql` and the rows themselves."""

import pytest
from polars import col
from scipy import stats
from sklearn import metrics as sk

import scorewatch
from scorewatch.configs.figures import FIGURES
from scorewatch.flows.report import stored
from scorewatch.metrics.glossary import glossary
from tests.project import day
from tests.report.browser import AS_SHOWN, WHOLE_DAYS, between, number, sql, whole
from tests.report.projects import CHANGE, DAYS, HOSTILE, rows_of

CARDS = ["pairs", "matrix", "classes", "class-matrix", "distribution", "calibration", "gains", "lift", "explorer"]


@pytest.fixture
def shown(kinds, visit):
    return visit(kinds.history / "report.html")


@pytest.fixture
def without_scripts(kinds, visit):
    return visit(kinds.history / "report.html", java_script_enabled=False)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "survival"])
def test_the_glossary_takes_directions_from_the_alert_figures(task):
    own = [metric.name for metric in glossary(task).metrics.values() if metric.name not in FIGURES]
    assert [name for name in own if not name.startswith("estimated_")] == ["label_coverage"]
    directions = {glossary(task).metrics[name].better for name in glossary(task).rankings}
    assert directions == ({1, -1} if task == "regression" else {1})


def test_each_task_leads_with_its_own_headline(kinds, without_scripts):
    latest = {row["Model"]: row for row in without_scripts.rows("#models")}
    last = f"WHERE {WHOLE_DAYS} AND date = '{day(DAYS - 1)}'"
    for model, label, name in [
        ("routing", "Macro AUC", "auc"),
        *((m, "C-index", "c_index") for m in ("delivery", "tenure")),
    ]:
        value = sql(kinds, f"SELECT {name} FROM metrics {last} AND model = '{model}'").item()
        assert latest[model]["Latest"].startswith(f"{label} {value:.3f} ±")
    accuracy = sql(kinds, f"SELECT accuracy FROM confusion {last} AND model = 'guesses'").item()
    assert latest["guesses"]["Latest"].startswith(f"Accuracy {accuracy:.1%}")
    developed = sql(kinds, f"SELECT reference_auc FROM metrics {last} AND model = 'graded'").item()
    assert latest["graded"]["Against reference"].endswith(f"reference {developed:.3f}")
    estimate = sql(kinds, f"SELECT estimated_auc FROM estimates {last} AND model = 'old'").item()
    assert latest["old contest, champion"]["Latest"].endswith(f"estimated ≈ {estimate:.3f} for {day(DAYS - 1)}")


def test_a_window_shows_its_stored_figures_and_only_its_tasks_views(kinds, shown):
    assert_window(kinds, shown, "routing", "multiclass", ["classes", "class-matrix", "distribution"])
    assert_window(kinds, shown, "guesses", "multiclass", ["classes", "class-matrix"])
    assert_window(kinds, shown, "delivery", "regression", ["pairs", "distribution"])
    assert_window(kinds, shown, "tenure", "survival", ["pairs", "distribution"])
    assert_window(kinds, shown, "sampled", "binary", ["pairs", "matrix", "distribution", "calibration"])


def assert_window(kinds, shown, model, task, cards):
    shown.choose(model=model, grain="week", period="Last week")
    assert [card for card in CARDS if shown.shows(f"#{card}-card")] == cards
    assert ("positive" in shown.text("#detail").lower()) == (task == "binary")
    row = sql(
        kinds,
        f"""SELECT *, n_labelled / n_predictions AS label_coverage FROM metrics
            LEFT JOIN confusion USING (monitor, model, grain, date, segment, segment_value)
            WHERE model = '{model}' AND grain = 'week' AND segment = 'all' ORDER BY date DESC""",
    ).row(0, named=True)
    figures = shown.figures()
    expected = {each.label: name for name, each in glossary(task).metrics.items() if row.get(name) is not None}
    assert list(figures) == list(expected)
    for label, name in expected.items():
        assert number(figures[label]["Value"]) == pytest.approx(row[name], abs=AS_SHOWN), name
        if row.get(f"{name}_low") is not None:
            limits = [*map(number, figures[label]["95% interval"].split(" to "))]
            assert limits == pytest.approx([row[f"{name}_low"], row[f"{name}_high"]], abs=AS_SHOWN), name


def test_a_multiclass_period_is_that_of_its_rows(shown):
    shown.choose(model="routing")
    shown.period(30, 40)
    figures = shown.figures()
    for column, rows in (("Value", rows_of(30, 40)), ("Reference", rows_of(0, 27))):
        pair = rows["queue"], rows["guess"]
        expected = {
            "Accuracy": sk.accuracy_score(*pair),
            "Balanced accuracy": sk.balanced_accuracy_score(*pair),
            "Macro precision": sk.precision_score(*pair, average="macro", zero_division=0),
            "Weighted F1": sk.f1_score(*pair, average="weighted"),
            "Kappa": sk.cohen_kappa_score(*pair),
            "MCC": sk.matthews_corrcoef(*pair),
        }
        assert {label: number(figures[label][column]) for label in expected} == pytest.approx(expected, abs=AS_SHOWN)
    rows, classes = rows_of(30, 40), shown.rows("#classes")
    names = [row["Class"] for row in classes]
    assert names == ["101", "billing", "new", HOSTILE]
    assert (classes[2]["Predicted"], classes[2]["Precision"], classes[2]["Recall"]) == ("0", "n/a", "0.0%")
    matrix = [[whole(row[name]) for name in names] for row in shown.rows("#class-matrix")]
    assert matrix == sk.confusion_matrix(rows["queue"], rows["guess"], labels=names).tolist()


def test_regression_errors_are_those_of_the_periods_rows(shown):
    shown.choose(model="delivery")
    shown.period(30, 40)
    figures = shown.figures()
    for column, rows in (("Value", rows_of(30, 40)), ("Reference", rows_of(0, 27))):
        error = rows["quoted"] - rows["minutes"]
        expected = [error.abs().mean(), (error**2).mean() ** 0.5, error.mean()]
        assert [number(figures[label][column]) for label in ("MAE", "RMSE", "Bias")] == pytest.approx(
            expected, abs=AS_SHOWN
        )


def test_sample_weights_reach_every_ratio(kinds, shown):
    shown.choose(model="sampled")
    where = f"WHERE model = 'sampled' AND {WHOLE_DAYS}"
    for start, end in ((10, 10), (10, 20)):
        shown.period(start, end)
        rows = f"{where} AND {between(start, end)}"
        query = f"SELECT sum(tp), sum(fp), sum(fn), sum(tn), avg(precision) FROM confusion {rows}"
        *cells, precision = sql(kinds, query).row(0)
        assert shown.matrix("#matrix") == tuple(cells)
        assert number(shown.text("#matrix .precision")) == pytest.approx(precision, abs=AS_SHOWN)
        assert precision < cells[0] / (cells[0] + cells[1]) - 0.2
        rates = sql(
            kinds,
            f"SELECT wavg(positive_rate, n_labelled) FROM score_bins {rows} GROUP BY bin ORDER BY bin DESC",
        ).to_series()
        assert [number(row["Positive rate"]) for row in shown.rows("#bins")] == pytest.approx(list(rates), abs=AS_SHOWN)
    reference = sql(kinds, f"SELECT avg(precision) FROM confusion {where} AND {between(0, 27)}").item()
    assert number(shown.figures()["Precision"]["Reference"]) == pytest.approx(reference, abs=AS_SHOWN)
    assert "Reference" not in shown.traces("distribution")


def test_challengers_get_the_paired_test_and_decisions_a_matrix(kinds, shown):
    query = f"""FROM comparisons JOIN metrics USING (monitor, model, grain, date, segment, segment_value)
        WHERE model = 'new' AND {WHOLE_DAYS}"""
    shown.period(3, 3, prefix="board-")
    new, same = sorted(shown.rows("#challengers"), key=lambda row: row["Challenger"])
    expected = sql(kinds, f"SELECT auc_difference, p_value, n_shared {query} AND {between(3, 3)}").row(0)
    assert [number(new[title]) for title in ("AUC difference", "p", "Shared cases")] == pytest.approx(
        expected, abs=AS_SHOWN
    )
    assert (same["AUC difference"], same["Verdict"]) == ("+0.000", "Within noise")

    shown.period(0, 30, prefix="board-")
    new, _ = shown.rows("#challengers")
    gap, se = sql(
        kinds,
        f"SELECT wavg(auc_difference, pairs), sqrt(sum((se * pairs) ** 2)) / sum(pairs) {query} AND {between(0, 30)}",
    ).row(0)
    assert (new["Verdict"], new["95% interval"]) == ("▲ Better", f"{gap - 1.96 * se:.3f} to {gap + 1.96 * se:.3f}")
    champion = next(row for row in shown.rows("#board-table") if row["Model"] == "old (champion)")
    assert (number(champion["Gap to leader"]), champion["Verdict"]) == (-round(gap, 3), "Clearly behind")

    shown.choose(model="old", matrix_cut="by the logged decision")
    shown.period(0, 9)
    rows = rows_of(0, 9)
    assert shown.matrix("#matrix") == tuple(
        sk.confusion_matrix(rows["label"], rows["region"] == "north").T.ravel()[::-1]
    )


def test_validation_against_a_development_sample(kinds, shown):
    shown.choose(model="graded")
    shown.period(4, 4)
    where = f"WHERE model = 'graded' AND {WHOLE_DAYS} AND {between(4, 4)}"
    developed, change, p = sql(kinds, f"SELECT reference_auc, auc_change, auc_change_p FROM metrics {where}").row(0)
    words = shown.text("#development").replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    assert all(part in words for part in (f"from {developed:.3f}", f"{change:+.3f}", f"p = {p:.3f}"))
    assert f"Development sample, {developed:.3f}" in shown.traces("trend")
    assert "The reference" not in shown.options("period")
    grades = sql(
        kinds, f"SELECT positive_rate_low, positive_rate_high, jeffreys_p FROM score_bins {where} ORDER BY bin DESC"
    )
    for row, (low, high, p) in zip(shown.rows("#bins"), grades.rows(), strict=True):
        assert row["95% interval"] == f"{low:.1%} to {high:.1%}"
        assert row["Jeffreys p"] == ("▲ " if p < 0.05 else "") + ("< 0.001" if p < 0.001 else f"{p:.3f}")
    for x, a, b in [
        (0.3, 0.5, 0.5),
        (0.001, 0.5, 900.5),
        (0.02, 20_100.5, 980_000.5),
        (0.9, 7.5, 2.5),
        (1, 3, 1),
        (0, 1, 1),
    ]:
        assert shown.page.evaluate(f"betaBelow({x}, {a}, {b})") == pytest.approx(stats.beta.cdf(x, a, b))


def test_features_are_ranked_for_a_period_and_for_an_incident(kinds, shown):
    expected = sql(
        kinds,
        f"""SELECT feature, avg(feature_psi) AS psi, wavg(missing_share, n_rows) FROM features
            WHERE model = 'old' AND grain = 'day' AND date >= '{day(CHANGE)}' GROUP BY feature ORDER BY psi DESC""",
    )
    shown.page.press(".incident a", "Enter")
    shown.wait()
    for rows in (shown.rows(".drifted"), shown.rows("#features")):
        assert [row["Feature"] for row in rows] == ["age", "plan", "steady"]
        found = [(row["Feature"], row["PSI"], row["Missing"].split()[0]) for row in rows]
        assert found == [(name, f"{psi:.3f}", f"{missing:.1%}") for name, psi, missing in expected.rows()]
        assert rows[1]["New categories"].endswith(f"%: {HOSTILE}")


def test_estimates_are_marked_wherever_they_are_shown(kinds, shown):
    shown.choose(model="old")
    waiting = sql(
        kinds, f"FROM estimates WHERE model = 'old' AND {WHOLE_DAYS} AND date > '{day(DAYS - 4)}' ORDER BY date"
    )
    assert shown.traces("trend")["Estimated AUC"]["y"] == pytest.approx(waiting["estimated_auc"].to_list())
    assert shown.text("#estimates-period").startswith(f"{day(DAYS - 3)} to {day(DAYS - 1)}: 900 predictions")
    for cell in ("tp", "fp", "fn", "tn"):
        assert shown.text(f"#estimated-matrix .{cell} b").split() == ["≈", f"{waiting[f'estimated_{cell}'].sum():.0f}"]
    assert shown.text("#estimates-record").startswith("In the last 7 days with final labels, the estimate was ≈")
    shown.page.click("#trend-details summary")
    shown.choose(metric="Estimated recall")
    assert shown.rows("#trend-table")[0]["Estimated recall"] == f"≈ {waiting['estimated_recall'][-1]:.1%}"
    marked = [label for label, row in shown.figures().items() if row["Value"].startswith("≈")]
    assert marked == ["Estimated AUC", "Estimated positive rate", "Estimated precision", "Estimated recall"]
    shown.choose(model="graded")
    assert not shown.shows("#estimates-card")


def test_incidents_of_any_rule_and_reference_have_their_segments(kinds, without_scripts):
    without_scripts.page.locator(".incident").evaluate_all("all => all.forEach(each => each.open = true)")
    assert "routing: Not yet invented some_figure" in without_scripts.text(".incident:nth-of-type(4) summary")
    for place, model, title, figure, table, earlier in [
        (2, "delivery", "Reference", "sqrt(wavg(rmse ** 2, n_labelled))", "metrics", 27),
        (3, "graded", "Before", "wavg(auc, pairs)", "metrics", CHANGE - 1),
        (5, "sampled", "Reference", "wavg(precision, tp + fp + fn + tn)", "confusion", 27),
    ]:
        row = next(
            row for row in without_scripts.rows(f".incident:nth-of-type({place}) .movers") if "north" in row["Segment"]
        )
        query = f"SELECT {figure} FROM {table} WHERE model = '{model}' AND grain = 'day' AND segment_value = 'north'"
        expected = [sql(kinds, f"{query} AND {between(*days)}").item() for days in ((0, earlier), (CHANGE, DAYS))]
        assert [number(row[title]), number(row["Incident"])] == pytest.approx(expected, abs=AS_SHOWN)


def test_every_kind_fits_a_phone(kinds, visit):
    shown = visit(kinds.history / "report.html", width=375)
    for model in ("new", "routing", "delivery"):
        shown.choose(model=model)
        assert shown.page.evaluate("document.documentElement.scrollWidth") == 375


def test_features_and_classes_count_towards_the_size(kinds, monkeypatch, tmp_path):
    monkeypatch.setattr(stored, "MOST_WHOLE_WINDOWS", len(kinds.table("metrics", segment="all")))
    assert 'id="left-out"' in scorewatch.report(kinds.config, out=tmp_path / "cut.html").read_text(encoding="utf-8")


def test_evaluate_tests_several_scores_in_each_group(tmp_path, visit):
    rows = rows_of(0, 5).with_columns(noise=col("score").shuffle(seed=1))
    found = scorewatch.evaluate(rows, ["rough", "score", "noise"], "label", by="region", report=tmp_path / "one.html")
    shown = visit(tmp_path / "one.html")
    for (region,), own in found.group_by("region"):
        shown.choose(board_monitor=f"region: {region}")
        assert {row["Model"].removesuffix(" (champion)"): row["AUC"] for row in shown.rows("#board-table")} == {
            model: f"{auc:.3f}" for model, auc in own.select("model", "auc").rows()
        }
        for row, (name, *figures) in zip(
            shown.rows("#challengers"), own.select("model", "auc_difference", "se")[1:].rows(), strict=True
        ):
            low = number(row["95% interval"].split(" to ")[0])
            assert row["Challenger"] == name
            assert (number(row["AUC difference"]), low) == pytest.approx(
                (figures[0], figures[0] - 1.96 * figures[1]), abs=AS_SHOWN
            )
    assert not shown.shows("#board-period")


@pytest.mark.parametrize(
    ("arguments", "label", "name"),
    [
        ({"score": "score", "label": "label", "bin_width": 0.25}, "AUC", "auc"),
        ({"score": "score", "label": "label", "sample_weight": "w"}, "Precision", "precision"),
        ({"score": "guess", "label": "queue", "task": "multiclass"}, "Kappa", "kappa"),
        ({"score": "score", "label": "ended", "duration": "days", "task": "survival"}, "C-index", "c_index"),
    ],
)
def test_evaluate_reports_the_figures_that_it_returns(tmp_path, visit, arguments, label, name):
    found = scorewatch.evaluate(rows_of(0, 1), **arguments, report=tmp_path / "one.html")
    shown = visit(tmp_path / "one.html")
    assert number(shown.figures()[label]["Value"]) == pytest.approx(found[name].item(), abs=AS_SHOWN)
    assert not shown.shows("#leaderboard")
