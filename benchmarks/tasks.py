"""Multiclass, regression and survival figures beside the usual libraries, in one process on data in memory.

pip install ".[bench]"
python -m benchmarks.tasks
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import polars as pl
from scipy.stats import kendalltau
from sklearn import metrics as sklearn

from benchmarks.timing import Cost, call_cost, side_by_side
from scorewatch.metrics.kernels import multiclass, regression, survival

ROWS = 1_000_000
ROWS_IF_QUADRATIC = 20_000
CLASSES = ["billing", "delivery", "fraud", "other", "returns"]


def race(title: str, **contenders: Callable[[], float]) -> None:
    """Each contender returns the same headline figure, which shows that they did the same job."""
    answers = []

    def cost(compute: Callable[[], float]) -> Cost:
        return call_cost(lambda: answers.append(compute()))

    costs = side_by_side(**{name: partial(cost, compute) for name, compute in contenders.items()})
    if not math.isclose(min(answers), max(answers), rel_tol=1e-7):
        sys.exit(f"{title}: the answers differ: {answers}")
    print(title)
    for name, (seconds, _) in costs.items():
        print(f"  {name:16}{seconds:8.3f} s{seconds / costs['scorewatch'].seconds:8.2f} x scorewatch", flush=True)


def one_window(**columns: object) -> pl.DataFrame:
    return pl.DataFrame(columns).with_columns(row=pl.lit(0, pl.UInt32))


def race_multiclass(rng: np.random.Generator) -> None:
    actual = rng.integers(0, len(CLASSES), ROWS)
    odds = np.exp(rng.normal(size=(ROWS, len(CLASSES))) + np.eye(len(CLASSES))[actual])
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    predicted, names = probabilities.argmax(axis=1), pl.Series(CLASSES)
    columns = {f"p{index}": column.copy() for index, column in enumerate(probabilities.T)}
    rows = one_window(actual=names[actual], predicted=names[predicted], **columns)

    def with_scikit_learn() -> float:
        """It gets integer labels, on which it is fastest. Averages and accuracy, which follow from these, are free."""
        sklearn.confusion_matrix(actual, predicted)
        sklearn.precision_recall_fscore_support(actual, predicted)
        sklearn.matthews_corrcoef(actual, predicted)
        sklearn.cohen_kappa_score(actual, predicted)
        sklearn.log_loss(actual, probabilities)
        sklearn.brier_score_loss(actual, probabilities)
        return sklearn.roc_auc_score(actual, probabilities, multi_class="ovr", average=None).mean()

    race(
        f"multiclass, {ROWS:,} rows of {len(CLASSES)} classes",
        scorewatch=lambda: multiclass.figures(rows, CLASSES).metrics["auc"].item(),
        scikit_learn=with_scikit_learn,
    )


def race_regression(kind: str, scores: np.ndarray, outcomes: np.ndarray) -> None:
    rows = one_window(score=scores, outcome=outcomes)
    race(
        f"regression, {ROWS:,} rows, {kind} (SciPy gives tau-b alone)",
        scorewatch=lambda: regression.figures(rows)["tau_b"].item(),
        kendalltau=lambda: kendalltau(scores, outcomes).statistic,
    )


def race_survival(rng: np.random.Generator, n_rows: int) -> None:
    from lifelines.utils import concordance_index
    from sksurv.metrics import concordance_index_censored

    scores = rng.normal(size=n_rows)
    lives, watched = np.ceil(rng.exponential(365 * np.exp(-scores))), np.ceil(rng.exponential(730, n_rows))
    durations, events = np.minimum(lives, watched), lives <= watched
    rows = one_window(score=scores, duration=durations, event=events)
    rivals = {"lifelines": lambda: concordance_index(durations, -scores, events)}
    if n_rows <= ROWS_IF_QUADRATIC:
        rivals["scikit_survival"] = lambda: concordance_index_censored(events, durations, scores, tied_tol=0)[0]
    aside = "" if "scikit_survival" in rivals else " (scikit-survival is quadratic, and left out)"
    race(f"survival, {n_rows:,} rows{aside}", scorewatch=lambda: survival.figures(rows)["c_index"].item(), **rivals)


def main() -> None:
    rng = np.random.default_rng(1)
    race_multiclass(rng)
    scores = rng.normal(size=ROWS)
    outcomes = scores + rng.normal(size=ROWS)
    race_regression("no ties", scores, outcomes)
    race_regression("ordinal outcomes", scores, outcomes.round())
    race_regression("ordinal outcomes and tied scores", scores.round(2), outcomes.round())
    if not (find_spec("lifelines") and find_spec("sksurv")):
        sys.exit("For survival, first run: pip install lifelines scikit-survival")
    for n_rows in (ROWS_IF_QUADRATIC // 2, ROWS_IF_QUADRATIC, ROWS):
        race_survival(rng, n_rows)


if __name__ == "__main__":
    main()
