"""The paired DeLong test against all pairs."""

import numpy as np
import pytest
from scipy import stats

from scorewatch.metrics.kernels import paired
from tests import brute_force
from tests.metrics import kernel_cases as cases
from tests.metrics.kernel_cases import WEIGHTINGS, one_window


def paired_rows(rng, n):
    return {"score": cases.scores(rng, n), "champion_score": cases.scores(rng, n), "positive": rng.random(n) < 0.4}


def paired_figures(window, weights):
    expected = dict.fromkeys(["auc", "champion_auc", "auc_difference", "se", "z", "p_value"])
    if len(set(window["positive"])) == 2:
        (auc, terms), (champion_auc, champion_terms) = (
            cases.auc_influence(window[name], window["positive"], weights, jackknife="sample_weight" in window)
            for name in ("score", "champion_score")
        )
        difference, se = auc - champion_auc, cases.root_sum_square(terms - champion_terms)
        expected |= {"auc": auc, "champion_auc": champion_auc, "auc_difference": difference, "se": se}
        if se is not None and se > 1e-12:
            expected |= {"z": difference / se, "p_value": 2 * stats.norm.sf(abs(difference / se))}
    return expected | {"n_shared": len(weights)}


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("seed", range(8))
def test_matches_brute_force(seed, weighting):
    cases.assert_matches(paired.figures, cases.windows(seed, paired_rows, weighting), paired_figures)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_figures_are_repeatable(weighting):
    cases.assert_repeatable(paired.figures, cases.windows(9, paired_rows, weighting))


def test_against_a_constant_the_error_is_that_of_one_auc():
    rng = np.random.default_rng(0)
    scores, positive = rng.normal(size=200).round(1), rng.random(200) < 0.3
    found = paired.figures(one_window(score=scores, champion_score=0.0, positive=positive))
    assert found["se"].item() == pytest.approx(brute_force.pair_figures(scores[positive], scores[~positive])["auc_se"])


@pytest.mark.parametrize("weights", [{}, {"sample_weight": np.linspace(0.1, 3, 200)}])
def test_identical_rankings_have_no_test(weights):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=200).round(1)
    rows = one_window(score=scores, champion_score=np.exp(scores), positive=rng.random(200) < 0.3, **weights)
    assert paired.figures(rows).select("auc_difference", "se", "z", "p_value").row(0) == (0, 0, None, None)


def test_rounding_does_not_pass_for_variance():
    rng = np.random.default_rng(0)
    positive = rng.random(200) < 0.3
    scores = positive + rng.random(200) / 2
    rows = one_window(score=scores, champion_score=0.0, positive=positive, sample_weight=rng.lognormal(size=200))
    assert paired.figures(rows).select("auc", "se", "z", "p_value").row(0) == (1, 0, None, None)
