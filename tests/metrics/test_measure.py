"""The kernel against brute force, on several windows at once."""

import math
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as sklearn

from scorewatch.configs.schema import Scoring
from scorewatch.metrics import measure, reference, sorting, stretches
from scorewatch.metrics.samples import State
from tests import brute_force
from tests.brute_force import picked
from tests.project import day

TIED = st.sampled_from([-math.inf, -1.0, -0.0, 0.0, 1e-300, 0.25, 0.5, 0.5 + 2**-53, 1.0, math.inf])
SCORES = st.lists(TIED | st.floats(-2, 2), max_size=12)
WINDOWS = st.lists(st.tuples(SCORES, SCORES, SCORES).filter(any), min_size=1, max_size=5)


def measured(windows, **settings):
    """Each window is (negatives, positives, unlabelled). The first is the reference."""
    rows = [
        (cell * len(State) + state, score)
        for cell, window in enumerate(windows)
        for state, scores in enumerate(window)
        for score in scores
    ]
    found = sorting.group(pl.DataFrame(rows, schema={"key": pl.UInt32, "score": pl.Float64}, orient="row")).sort("cell")
    labels = {"model": pl.lit("m"), "grain": pl.lit("day"), "segment": pl.lit("all"), "segment_value": pl.lit("all")}
    found = found.with_columns(**labels, date=pl.Series([day(i) for i in range(len(windows))]))
    scoring = Scoring(**settings)
    return measure.figures([measure.tally(found, reference.distribution(found[:1], scoring), scoring)], scoring)


def turned(window, sign):
    return ([sign * score for score in scores] for scores in window)


@given(WINDOWS, st.sampled_from([1, -1]), st.sampled_from([2, stretches.PIECE_ROWS]))
@example([([0.0], [-0.0], []), ([], [0.5], []), ([0.5], [0.5, 0.5], [])], 1, 2)
def test_rank_figures_equal_all_pairs(windows, sign, piece_rows):
    with patch.object(stretches, "PIECE_ROWS", piece_rows):
        found = measured(windows, score_type="rank", higher_is_positive=sign > 0).metrics
    for row, window in zip(found.iter_rows(named=True), windows, strict=True):
        negatives, positives, _ = turned(window, sign)
        expected = brute_force.pair_figures(positives, negatives)
        assert picked(row, expected) == pytest.approx(expected, abs=1e-12)
        assert (row["note"] is not None) == (None in expected.values())


@settings(max_examples=60)
@given(WINDOWS, st.sampled_from([1, -1]), st.sampled_from([0.01, 0.1, 0.3, 0.5, 1.0]))
def test_cuts_flag_strictly_and_top_takes_ties(windows, sign, top):
    found = measured(windows, score_type="rank", higher_is_positive=sign > 0, thresholds=[0.5, {"top": top}])
    for i, window in enumerate(windows):
        negatives, positives, unlabelled = turned(window, sign)
        every = sorted([*negatives, *positives, *unlabelled], reverse=True)
        lowest = every[math.ceil(Fraction(str(top)) * len(every)) - 1]
        rows = found.confusion.filter(date=day(i)).iter_rows(named=True)
        for row, is_flagged in zip(rows, [(sign * 0.5).__lt__, lowest.__le__], strict=True):
            expected = brute_force.matrix(positives, negatives, unlabelled, is_flagged)
            assert picked(row, expected) == pytest.approx(expected)
        for cut, tp, fp in found.curves.filter(date=day(i)).select(pl.col("cuts", "tp", "fp").explode()).rows():
            assert (tp, fp) == tuple(sum(score > sign * cut for score in scores) for scores in (positives, negatives))


@settings(max_examples=60)
@given(WINDOWS, st.sampled_from([None, [0.0, 0.5]]))
def test_bins_and_psi_use_the_references_edges(windows, bins):
    found = measured(windows, score_type="rank", bins=bins)
    first = [score for scores in windows[0] for score in scores]
    edges = bins or brute_force.deciles(first)
    for i, window in enumerate(windows):
        every, rows = [score for scores in window for score in scores], found.score_bins.filter(date=day(i))
        expected = brute_force.in_bins(every, edges)
        assert found.metrics["psi"][i] == pytest.approx(brute_force.psi(every, first, edges), abs=1e-12)
        assert rows["upper"].to_list() == [*edges, math.inf]
        assert rows["n_predictions"].to_list() == list(map(len, expected))
        assert rows["n_positive"].to_list() == list(map(len, brute_force.in_bins(window[1], edges)))
        assert rows["reference_share"].to_list() == pytest.approx(
            [len(each) / len(first) for each in brute_force.in_bins(first, edges)]
        )
        means = [brute_force.divide(sum(each), len(each)) for each in expected]
        assert rows["mean_score"].to_list() == pytest.approx([None if mean != mean else mean for mean in means])


@pytest.mark.parametrize("higher_is_positive", [True, False])
def test_probability_figures_equal_scikit_learn(higher_is_positive):
    rng = np.random.default_rng(1)
    chance = np.r_[rng.integers(0, 65, 500) / 64, 0, 1]
    label = np.r_[rng.random(500) < chance[:500], True, False]
    score = chance if higher_is_positive else 1 - chance
    found = measured([(score[~label], score[label], [])], higher_is_positive=higher_is_positive)
    expected = {
        "auc": sklearn.roc_auc_score(label, chance),
        "average_precision": sklearn.average_precision_score(label, chance),
        "brier": sklearn.brier_score_loss(label, chance),
        "log_loss": sklearn.log_loss(label, chance),
        "mean_score": score.mean(),
        "positive_rate": label.mean(),
    }
    assert picked(found.metrics.row(0, named=True), expected) == pytest.approx(expected, rel=1e-12)
    flagged = chance > 0.5
    interval = binomtest((flagged & label).sum(), label.sum()).proportion_ci(method="wilson")
    expected = {
        "accuracy": sklearn.accuracy_score(label, flagged),
        "specificity": sklearn.recall_score(~label, ~flagged),
        "npv": sklearn.precision_score(~label, ~flagged),
        "f1": sklearn.f1_score(label, flagged),
        "mcc": sklearn.matthews_corrcoef(label, flagged),
        "balanced_accuracy": sklearn.balanced_accuracy_score(label, flagged),
        "lift": label[flagged].mean() / label.mean(),
        "recall_low": interval.low,
        "recall_high": interval.high,
    }
    assert picked(found.confusion.row(0, named=True), expected) == pytest.approx(expected, rel=1e-12)


def test_top_share_is_not_rounded_up_by_float_error():
    found = measured([([i / 100 for i in range(100)], [], [])], thresholds=[{"top": 0.07}])
    assert found.confusion["fp"].to_list() == [7]


def test_perfect_ranking_has_an_error_of_exactly_zero():
    row = measured([([0.1, 0.2, 0.3], [0.7, 0.8, 0.9], [])]).metrics.row(0, named=True)
    assert picked(row, ["auc_se", "auc_low", "auc_high"]) == {"auc_se": 0, "auc_low": 1, "auc_high": 1}
