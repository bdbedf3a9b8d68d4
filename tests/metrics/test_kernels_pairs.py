"""Regression and survival against all pairs, SciPy and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from scorewatch.metrics.kernels import regression, survival
from tests.brute_force import divide
from tests.metrics import kernel_cases as cases
from tests.metrics.kernel_cases import WEIGHTINGS, assert_close, one_window


def regression_rows(rng, n):
    return {"score": cases.scores(rng, n), "outcome": cases.scores(rng, n).clip(-9, 9).round(3)}


def survival_rows(rng, n):
    events = rng.random(n) < rng.choice([0.05, 0.6, 1])
    return {"score": cases.scores(rng, n), "duration": np.abs(cases.scores(rng, n)), "event": events}


def over_all_pairs(scores, should_be_higher, weights):
    """`should_be_higher[i, j]` says that i and j make a pair, and that i ought to have the higher score."""
    kinds = {"concordant": np.greater, "discordant": np.less, "tied": np.equal}
    found = {name: should_be_higher & compare.outer(scores, scores) for name, compare in kinds.items()}
    concordant, discordant, tied = (weights @ each @ weights for each in found.values())
    pairs = concordant + discordant + tied
    error = None
    if pairs:
        # The derivative by each weight, taken by a complex step so that no formula for it is assumed.
        nudged = weights + 1e-30j * np.eye(len(weights))
        wins = found["concordant"] + found["tied"] / 2
        c_indexes = ((nudged @ wins) * nudged).sum(1) / ((nudged @ should_be_higher) * nudged).sum(1)
        error = cases.root_sum_square(weights * c_indexes.imag / 1e-30)
    return {name: each.sum() for name, each in found.items()} | {
        "pairs": should_be_higher.sum(),
        "concordance": divide(concordant, pairs),
        "discordance": divide(discordant, pairs),
        "tied_share": divide(tied, pairs),
        "c_index": divide(concordant + tied / 2, pairs),
        "c_index_se": error,
        "somers_d": divide(concordant - discordant, pairs),
        "gamma": divide(concordant - discordant, concordant + discordant),
    }


def regression_figures(window, weights):
    scores, outcomes = window["score"], window["outcome"]
    by_score, by_outcome = (np.greater.outer(each, each) * 1.0 for each in (scores, outcomes))
    lead = weights @ (by_outcome * (by_score - by_score.T)) @ weights
    expected = over_all_pairs(scores, by_outcome > 0, weights) | {
        "tau_a": divide(lead, np.triu(np.outer(weights, weights), 1).sum()),
        "tau_b": divide(lead, np.sqrt((weights @ by_score @ weights) * (weights @ by_outcome @ weights))),
        **dict.fromkeys(["mae", "rmse", "bias", "r2"]),
    }
    if np.isfinite(scores).all():
        expected |= {
            "mae": sklearn.mean_absolute_error(outcomes, scores, sample_weight=weights),
            "rmse": sklearn.root_mean_squared_error(outcomes, scores, sample_weight=weights),
            "bias": np.average(scores - outcomes, weights=weights),
            "r2": sklearn.r2_score(outcomes, scores, sample_weight=weights) if expected["pairs"] else None,
        }
    return expected


def survival_figures(window, weights):
    times, events = window["duration"], window["event"]
    outlived = np.less.outer(times, times) | (np.equal.outer(times, times) & ~events)
    return over_all_pairs(window["score"], events[:, None] & outlived, weights)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kernel", "columns", "expected"),
    [(regression, regression_rows, regression_figures), (survival, survival_rows, survival_figures)],
)
def test_matches_brute_force(kernel, columns, expected, seed, weighting):
    cases.assert_matches(kernel.figures, cases.windows(seed, columns, weighting), expected)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize(("kernel", "columns"), [(regression, regression_rows), (survival, survival_rows)])
def test_figures_are_repeatable(kernel, columns, weighting):
    cases.assert_repeatable(kernel.figures, cases.windows(9, columns, weighting))


@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_a_large_window_matches_scipy(decimals):
    rng = np.random.default_rng(decimals)
    scores = rng.normal(size=140_000)
    scores, outcomes = scores.round(decimals + 1), (scores + rng.normal(size=len(scores))).round(decimals)
    found = regression.figures(one_window(score=scores, outcome=outcomes)).row(0, named=True)
    assert found["tau_b"] == pytest.approx(stats.kendalltau(scores, outcomes).statistic, rel=1e-12)
    uncensored = survival.figures(one_window(score=scores, duration=-outcomes, event=True)).row(0, named=True)
    assert_close(found, uncensored)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_thousands_of_windows_match_a_few(weighting):
    few = cases.windows(0, survival_rows, weighting)
    many = pl.concat(few.with_columns(pl.col("row") + 100 * copy) for copy in range(150))
    assert survival.figures(many).drop("row").rows() == survival.figures(few).drop("row").rows() * 150


def test_large_weights_are_counted_exactly():
    a, b, c = 10**9 + 1, 10**9 + 3, 10**9 + 7
    rows = one_window(score=[1.0, 3.0, 2.0], outcome=[1.0, 2.0, 3.0], weight=[a, b, c])
    assert regression.figures(rows).select("concordant", "discordant").row(0) == (a * b + a * c, b * c)


def test_counts_past_64_bits_are_null_and_the_ratios_stay():
    rows = one_window(score=[1.0, 3.0, 2.0], outcome=[1.0, 2.0, 3.0], weight=10**10)
    expected = {"pairs": None, "c_index": 2 / 3, "note": "too many pairs to count in 64 bits"}
    assert_close(regression.figures(rows).row(0, named=True), expected)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_sample_weights_does_not_matter(scale):
    rows = cases.windows(0, regression_rows, "sample_weight")
    scaled = regression.figures(rows.with_columns(pl.col("sample_weight") * scale))
    for found, expected in zip(scaled.to_dicts(), regression.figures(rows).to_dicts(), strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize(
    ("events", "scores", "note"),
    [
        ([False, False], [1.0, 2.0], "no events"),
        ([False, True], [1.0, 2.0], "no row is known to outlive an event"),
        ([True, True], [1.0, 1.0], "every pair is tied, so no gamma"),
    ],
)
def test_survival_says_why_a_figure_is_missing(events, scores, note):
    assert survival.figures(one_window(score=scores, duration=[1, 2], event=events))["note"].item() == note
