import polars as pl
import pytest
from polars import col

from scorewatch import ConfigError
from scorewatch.configs.alerts import Limit
from scorewatch.configs.figures import FIGURES, LIMITABLE
from scorewatch.configs.load import load_config
from scorewatch.warehouse.tables import TABLES
from tests.alerting import broken, changed, during, judged, model, one_table, spans
from tests.project import monitor
from tests.report.projects import CLASSES, rows_of

ROWS = broken(model(days=20, rows=1_000, segments=2, prevalence=0.3), during(5, 7) | during(18))
WEAK = {"metric": "somers_d", "below": 0.35}


def test_a_limit_opens_and_closes_with_its_windows_even_in_the_reference(project):
    found = judged(project, ROWS, limits=[WEAK | {"severity": "critical"}])
    assert spans(found, "rule", "severity", "expected") == [
        ("limit", "critical", 0.35, *at) for at in [(5, 8), (18, None)]
    ]
    assert found["value"][0] == project.table("metrics")["somers_d"][5]


def test_an_undefined_window_neither_opens_nor_closes(project):
    rows = changed(ROWS, during(2, 2) | during(6, 6), label=False)
    assert spans(judged(project, rows, limits=[WEAK])) == [(5, 8), (18, None)]


def test_only_ended_windows_of_each_grain_are_judged(project):
    limit = {"metric": "auc", "below": 0.7}
    assert spans(judged(project, ROWS, grains=["day", "week"], limits=[limit]), "grain") == [
        ("week", 4, 11),
        ("day", 5, 8),
        ("day", 18, None),
    ]
    assert spans(judged(project, ROWS, grains=["day", "week"], limits=[limit | {"grain": "week"}])) == [(4, 11)]


@pytest.mark.parametrize(
    ("scope", "values"),
    [({}, {"all"}), ({"segment": "region"}, {"0", "1"}), ({"segment": "region", "segment_value": 1}, {"1"})],
)
def test_segments(project, scope, values):
    assert set(judged(project, ROWS, segments=["region"], limits=[WEAK | scope])["segment_value"]) == values


@pytest.mark.parametrize(
    ("cut", "count"), [({}, 2), ({"threshold": 0.1}, 1), ({"top": 0.5}, 1), ({"threshold": 0.9}, 0)]
)
def test_cuts(project, cut, count):
    limit = {"metric": "flagged_share", "above": 0.3} | cut
    assert spans(judged(project, ROWS, thresholds=[0.1, 0.9, {"top": 0.5}], limits=[limit])) == [(0, None)] * count


@pytest.mark.parametrize(("metric", "bound"), [("auc", 0.78), ("somers_d", 0.56)])
def test_the_whole_interval(project, metric, bound):
    limit = {"metric": metric, "below": bound}
    assert len(judged(project, ROWS, limits=[limit])) > 2
    assert spans(judged(project, ROWS, limits=[limit | {"whole_interval": True}])) == [(5, 8), (18, None)]


def test_only_limits_that_need_labels_wait_for_them(project):
    rows = changed(ROWS, during(18) & (pl.int_range(pl.len()) % 2 == 0), label=None)
    limits = [WEAK, {"metric": "n_predictions", "below": 900, "above": 1_100}]
    found = judged(project, pl.concat([rows, rows.filter(during(19))]), limits=limits)
    assert spans(found, "metric") == [("somers_d", 5, 8), ("n_predictions", 19, None)]


def test_every_figure_can_have_a_limit(project):
    special = ("auc_change", "auc_difference", "feature_psi")
    own = {name: each for name, each in FIGURES.items() if "binary" in each.tasks and name not in special}
    limits = [{"metric": name, "above": max(figure.lowest, 0)} for name, figure in own.items()]
    rows = ROWS.with_columns(col("score").round(2))
    assert set(judged(project, rows, limits=limits)["metric"]) == set(own) - {"n_excluded", "n_duplicate"}
    assert all(name in TABLES[figure.table] for name, figure in FIGURES.items())


@pytest.mark.parametrize(
    ("score", "outcomes", "settings"),
    [
        ("score", {}, {}),
        ("score", {}, {"score_type": "rank"}),
        ({str(name): f"p{i}" for i, name in enumerate(CLASSES)}, {"label": "queue"}, {"task": "multiclass"}),
        ("guess", {"label": "queue"}, {"task": "multiclass"}),
        ("quoted", {"label": "minutes"}, {"task": "regression"}),
        ("quoted", {"label": "minutes"}, {"task": "regression", "higher_is_positive": False}),
        ("score", {"label": "ended", "duration": "days"}, {"task": "survival"}),
    ],
)
def test_a_limit_is_taken_on_just_the_figures_that_are_measured(project, score, outcomes, settings):
    source = {"source": project.write("rows.parquet", rows_of(0, 0)).name}
    project.configure(monitor(source | {"score": score}, source | outcomes, reference=source, **settings)).run(1)
    churn = load_config(project.config).monitors["churn"]
    limits = [Limit(metric=name, above=0) for name in LIMITABLE]
    taken = {limit.metric for limit in limits if not any(limit.misfits(churn))}
    assert taken == {name for name in LIMITABLE if project.table(FIGURES[name].table)[name].count()}


@pytest.mark.parametrize(
    ("limit", "settings", "words"),
    [
        ({"metric": "sommers_d", "below": 0.3}, {}, 'Did you mean "somers_d"'),
        ({"metric": "auc", "bellow": 0.3}, {}, 'Did you mean "below"'),
        ({"metric": "auc"}, {}, "needs `below` or `above`"),
        ({"metric": "auc", "below": 70}, {}, "runs from 0 to 1"),
        ({"metric": "auc", "below": 0.9, "above": 0.6}, {}, "Swap them"),
        ({"metric": "ks", "below": 0.2, "whole_interval": True}, {}, "have an interval"),
        (WEAK | {"severity": "high"}, {}, "'warning' or 'critical'"),
        (WEAK | {"grain": "month"}, {}, "Add that to `grains`"),
        (WEAK | {"segment": "plan"}, {}, "Add that to `segments`"),
        (WEAK | {"segment_value": "north"}, {}, "name its column"),
        (WEAK | {"threshold": 0.5}, {}, "does not depend on one"),
        (WEAK, {"outcomes": None}, "needs labels"),
        ({"metric": "recall", "below": 0.5, "threshold": 0.4}, {}, "Add that to `thresholds`"),
        ({"metric": "recall", "below": 0.5, "top": 0.4}, {}, "Add that to `thresholds`"),
        ({"metric": "recall", "below": 0.5}, {"score_type": "rank"}, "needs a cut"),
        ({"metric": "brier", "above": 0.2}, {"score_type": "rank"}, "needs probabilities"),
        ({"metric": "mae", "above": 3}, {}, "not measured for a binary task"),
        ({"metric": "auc_change", "below": -0.1}, {}, "needs a development sample"),
        ({"metric": "auc_difference", "above": 0.1}, {}, "needs a `champion`"),
        ({"metric": "recall", "below": 0.5, "decision": True}, {}, "Set `decision`"),
        (WEAK, {"rules_off": ["rankng"]}, "'ranking'"),
    ],
)
def test_a_limit_that_could_never_work_is_refused(project, limit, settings, words):
    with pytest.raises(ConfigError, match=words):
        load_config(project.configure(one_table(limits=[limit], **settings)).config)
