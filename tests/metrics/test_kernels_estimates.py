"""Estimates from scores alone, against what the labels then show."""

import numpy as np
import polars as pl
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score

from scorewatch.metrics.kernels import estimates

CUTS = np.linspace(-3, 3, 55)


def curve(scores, positive, *, cuts=CUTS, model="m", labelled=True, higher_is_positive=True):
    flagged = (np.greater if higher_is_positive else np.less).outer(scores, cuts)
    labelled = np.broadcast_to(labelled, len(scores))
    lists = {"n_flagged": flagged, "tp": flagged[positive & labelled], "fp": flagged[~positive & labelled]}
    counts = {"n_predictions": len(scores), "n_labelled": labelled.sum(), "n_positive": (positive & labelled).sum()}
    row = {"model": model, "cuts": list(cuts), **counts, **{name: each.sum(0).tolist() for name, each in lists.items()}}
    return pl.DataFrame([row], schema_overrides={"cuts": pl.List(float)} | dict.fromkeys(lists, pl.List(int)))


def draw(seed, n, mean=0.0, spread=1.0):
    rng = np.random.default_rng(seed)
    scores = rng.normal(mean, spread, n)
    return scores, rng.random(n) < 1 / (1 + np.exp(2 - 1.5 * scores))


@pytest.mark.parametrize(("mean", "spread"), [(0, 1), (0.7, 1), (-0.5, 1), (0, 0.5)])
def test_estimates_follow_a_shift_in_the_scores(mean, spread):
    reference = pl.concat(curve(*draw(seed, 20_000), labelled=np.arange(20_000) % 4 > 0) for seed in range(5))
    scores, positive = draw(9, 100_000, mean, spread)
    found = estimates.figures(curve(scores, positive, labelled=False), reference).row(0, named=True)
    truth = curve(scores, positive).row(0, named=True)
    assert found["estimated_auc"] == pytest.approx(roc_auc_score(positive, scores), abs=0.01)
    assert found["estimated_positive_rate"] == pytest.approx(positive.mean(), abs=0.005)
    assert found["estimated_tp"] == pytest.approx(truth["tp"], abs=500)
    assert np.add(found["estimated_tp"], found["estimated_fp"]) == pytest.approx(truth["n_flagged"])


@pytest.mark.parametrize("seed", range(10))
def test_a_small_reference_is_not_flattered(seed):
    scores, positive = draw(seed, 60)
    reference = curve(scores, positive)
    found = estimates.figures(reference, reference).row(0, named=True)
    observed = roc_auc_score(positive, np.searchsorted(CUTS, scores))
    assert found["estimated_positive_rate"] == pytest.approx(positive.mean())
    assert observed - 0.5 / positive.sum() < found["estimated_auc"] <= observed + 1e-12


@pytest.mark.parametrize("seed", range(10))
def test_rates_are_an_isotonic_fit_drawn_towards_the_mean(seed):
    scores, positive = draw(seed, 150)
    in_each_bin = np.append(CUTS - 0.01, 9)
    probes = pl.concat(curve(np.array([score]), np.array([False])) for score in in_each_bin)
    rates = estimates.figures(probes, curve(scores, positive))["estimated_positive_rate"].to_numpy()
    assert 0 < rates[0] < rates[-1] < 1
    assert (np.diff(rates) >= 0).all()
    bins = np.searchsorted(CUTS, scores)
    assert np.corrcoef(rates[bins], IsotonicRegression().fit_transform(bins, positive))[0, 1] == pytest.approx(1)

    later = np.searchsorted(CUTS, draw(99, 300, mean=1)[0])
    expected = roc_auc_score(
        np.repeat([1, 0], 300), np.tile(later, 2), sample_weight=np.append(rates[later], 1 - rates[later])
    )
    found = estimates.figures(curve(in_each_bin[later], later < 0), curve(scores, positive))
    assert found["estimated_auc"].item() == pytest.approx(expected)


def test_lower_scores_can_mean_positive():
    samples = [draw(0, 2000), draw(1, 500, mean=0.5)]
    cuts = CUTS[:40]
    usual = pl.concat(curve(scores, positive, cuts=cuts) for scores, positive in samples)
    turned = pl.concat(
        curve(-scores, positive, cuts=-cuts[::-1], higher_is_positive=False) for scores, positive in samples
    )
    found = estimates.figures(turned, turned[:1], higher_is_positive=False)
    assert found.with_columns(pl.col("estimated_tp", "estimated_fp").list.reverse()).equals(
        estimates.figures(usual, usual[:1])
    )


def test_no_estimate_without_both_classes_at_the_same_cuts():
    scores, positive = draw(0, 500)
    reference = pl.concat([curve(scores, positive), curve(scores, scores > 99, model="no positives")])
    curves = pl.concat([reference[1], curve(scores, positive, model="new"), curve(scores, positive, cuts=CUTS + 0.1)])
    assert estimates.figures(curves, reference).rows() == [(None,) * 4] * 3
    assert estimates.figures(curves, reference.clear()).rows() == [(None,) * 4] * 3
    assert estimates.figures(curves.clear(), reference).schema == estimates.figures(reference, reference).schema


def test_a_window_without_predictions_has_no_ratios():
    found = estimates.figures(curve(*draw(0, 0)), curve(*draw(0, 500)))
    assert found.rows() == [(None, None, [0] * len(CUTS), [0] * len(CUTS))]


def test_a_window_does_not_depend_on_those_beside_it():
    shapes = [(seed, n_cuts) for seed in range(3) for n_cuts in (0, 1, 20, 55, 37)]
    curves = pl.concat(curve(*draw(seed, 400), cuts=CUTS[:n_cuts], model=str(n_cuts)) for seed, n_cuts in shapes)
    reference = curves[:10]
    apart = [estimates.figures(curves[at], reference.filter(model=model)) for at, model in enumerate(curves["model"])]
    together = estimates.figures(curves, reference.reverse())
    assert together.rows() == pl.concat(apart).rows()
    assert together["estimated_tp"].list.len().to_list() == [n_cuts for _, n_cuts in shapes]
