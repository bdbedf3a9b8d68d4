"""Multiclass figures against scikit-learn and all pairs."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sklearn

from scorewatch.metrics.kernels import multiclass
from tests import brute_force
from tests.metrics import kernel_cases as cases
from tests.metrics.kernel_cases import WEIGHTINGS, assert_close, one_window

CLASSES = ["other", "101", "", "é"]
WITHOUT_COLUMN = "new"


def multiclass_rows(rng, n):
    present = rng.choice([*CLASSES, WITHOUT_COLUMN], 5)
    votes = rng.integers(0, rng.choice([3, 1000]), (n, len(CLASSES))) + np.eye(len(CLASSES))[0]
    probabilities = {f"p{index}": each for index, each in enumerate(votes.T / votes.sum(1))}
    return {"actual": rng.choice(present, n), "predicted": rng.choice(rng.choice(CLASSES, 4), n), **probabilities}


@pytest.mark.filterwarnings("ignore::UserWarning")  # scikit-learn's, about absent classes
@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("seed", range(2))
def test_predicted_classes_match_scikit_learn(seed, weighting):
    rows = cases.windows(seed, multiclass_rows, weighting)
    found = multiclass.figures(rows, [])
    assert found.metrics.drop("row").unique().rows() == [(None,) * 5]
    for number, window, weights in cases.spelled_out(rows):
        actual, predicted = window["actual"], window["predicted"]
        cells = Counter(zip(actual, predicted, strict=True))
        assert found.class_matrix.filter(row=number).rows() == [(number, *cell, cells[cell]) for cell in sorted(cells)]

        names = sorted({*actual, *predicted})
        given = {"y_true": actual, "y_pred": predicted, "sample_weight": weights}
        ratios = np.transpose(sklearn.precision_recall_fscore_support(**given, average=None, zero_division=np.nan)[:3])
        counts = sklearn.multilabel_confusion_matrix(actual, predicted).reshape(-1, 4)
        per_class = found.classes.filter(row=number)
        assert per_class["class"].to_list() == names
        assert per_class.select("tn", "fp", "fn", "tp").to_numpy().tolist() == counts.tolist()
        assert per_class.select(multiclass.PER_CLASS).to_numpy() == pytest.approx(ratios, nan_ok=True)

        both_vary = len(set(actual)) > 1 and len(set(predicted)) > 1
        expected = {
            "accuracy": sklearn.accuracy_score(**given),
            "balanced_accuracy": sklearn.balanced_accuracy_score(**given),
            "mcc": sklearn.matthews_corrcoef(**given) if both_vary else None,
            "kappa": sklearn.cohen_kappa_score(actual, predicted, sample_weight=weights) if len(names) > 1 else None,
        }
        for average in ("macro", "weighted"):
            means = sklearn.precision_recall_fscore_support(**given, average=average)[:3]
            expected |= {f"{average}_{name}": mean for name, mean in zip(multiclass.PER_CLASS, means, strict=True)}
        if weighting != "sample_weight":
            low, high = binomtest(int((actual == predicted).sum()), len(actual)).proportion_ci(method="wilson")
            expected |= {"accuracy_low": low, "accuracy_high": high}
        assert_close(found.confusion.filter(row=number).row(0, named=True), expected)


@pytest.mark.filterwarnings("ignore:Labels passed were")
@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("seed", range(3))
def test_probabilities_match_brute_force(seed, weighting):
    rows = cases.windows(seed, multiclass_rows, weighting)
    found = multiclass.figures(rows, CLASSES)
    for number, window, weights in cases.spelled_out(rows):
        actual = window["actual"]
        columns = {name: window[f"p{index}"] for index, name in enumerate(CLASSES)}
        aucs = {
            name: cases.auc_influence(column, actual == name, weights, jackknife=weighting == "sample_weight")
            for name, column in columns.items()
            if 0 < (actual == name).sum() < len(actual)
        }
        per_class = dict(found.classes.filter(row=number).select("class", "auc").drop_nulls().rows())
        assert per_class == pytest.approx({name: auc for name, (auc, _) in aucs.items()})

        columns[WITHOUT_COLUMN] = np.zeros(len(actual))
        given = actual, np.column_stack([columns[name] for name in sorted(columns)])
        expected = {
            "auc": np.mean([auc for auc, _ in aucs.values()]) if aucs else None,
            "auc_se": cases.root_sum_square(np.mean([terms for _, terms in aucs.values()], 0)) if aucs else None,
            "log_loss": sklearn.log_loss(*given, labels=sorted(columns), sample_weight=weights),
            "brier": sklearn.brier_score_loss(*given, labels=sorted(columns), sample_weight=weights),
        }
        metrics = found.metrics.filter(row=number).row(0, named=True)
        assert_close(metrics, expected)
        assert (metrics["note"] is not None) == (None in expected.values() or WITHOUT_COLUMN in actual)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("table", multiclass.Figures._fields)
def test_figures_are_repeatable(table, weighting):
    rows = cases.windows(9, multiclass_rows, weighting)
    cases.assert_repeatable(lambda some: getattr(multiclass.figures(some, CLASSES), table), rows)


def test_two_classes_give_the_binary_auc_and_its_error():
    rng = np.random.default_rng(0)
    scores, positive = rng.integers(0, 65, 200) / 64, rng.random(200) < 0.3
    rows = one_window(actual=np.where(positive, "yes", "no"), predicted="no", p0=1 - scores, p1=scores)
    expected = brute_force.pair_figures(scores[positive], scores[~positive])
    found = multiclass.figures(rows, ["no", "yes"]).metrics.row(0, named=True)
    assert_close(found, brute_force.picked(expected, ["auc", "auc_se"]))


def test_equal_sample_weights_leave_the_interval_of_accuracy_alone():
    rows = one_window(actual=list("aabbc"), predicted=list("abbbc"))
    plain, weighted = (multiclass.figures(each, []).confusion for each in (rows, rows.with_columns(sample_weight=70.0)))
    assert_close(weighted.row(0, named=True), plain.row(0, named=True))


def test_large_weights_are_counted_exactly():
    rows = one_window(actual=["a", "b"] * 50, predicted="a", weight=10**8 + 1)
    n = 50 * (10**8 + 1)
    assert multiclass.figures(rows, []).classes.select("tp", "fp", "fn", "tn").rows() == [(n, n, 0, 0), (0, 0, n, n)]
