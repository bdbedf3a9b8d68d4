"""Each figure that an alert can be about: where it is stored, its range and its direction."""

import math
from typing import Literal, NamedTuple, get_args

from scorewatch.configs.values import Task

UP, DOWN, EITHER = (1,), (-1,), (1, -1)
Table = Literal["metrics", "confusion", "comparisons", "features"]


class Figure(NamedTuple):
    lowest: float = 0
    highest: float = 1
    worse: tuple[int, ...] = DOWN
    """The directions in which a change is bad."""
    needs: Literal["scores", "labels", "usual labels"] = "usual labels"
    """Figures of partly labelled windows are biased, but counts of labels are not."""
    table: Table = "metrics"
    interval: bool = False
    """Whether its 95% limits are stored, as NAME_low and NAME_high."""
    of_probabilities: bool = False
    tasks: tuple[Task, ...] = get_args(Task)


def _each(names: str, figure: Figure, *tasks: Task) -> dict[str, Figure]:
    return dict.fromkeys(names.split(), figure._replace(tasks=tasks or figure.tasks))


_PAIRED: tuple[Task, ...] = ("binary", "regression", "survival")
_CLASSIFYING: tuple[Task, ...] = ("binary", "multiclass")
_AVERAGES = "macro_precision macro_recall macro_f1 weighted_precision weighted_recall weighted_f1"
FIGURES: dict[str, Figure] = {
    **_each("n_predictions", Figure(0, math.inf, needs="scores")),
    **_each("n_excluded n_duplicate psi", Figure(0, math.inf, UP, "scores")),
    **_each("n_labelled", Figure(0, math.inf, needs="labels")),
    **_each("n_positive n_negative", Figure(0, math.inf, needs="labels"), "binary", "survival"),
    **_each("pairs concordant", Figure(0, math.inf), *_PAIRED),
    **_each("discordant tied", Figure(0, math.inf, UP), *_PAIRED),
    **_each("auc", Figure(interval=True), *_CLASSIFYING),
    **_each("auc_low auc_high", Figure(), *_CLASSIFYING),
    **_each("auc_se", Figure(worse=UP), *_CLASSIFYING),
    **_each("ks average_precision", Figure(), "binary"),
    **_each("c_index", Figure(interval=True), "regression", "survival"),
    **_each("c_index_low c_index_high", Figure(), "regression", "survival"),
    **_each("c_index_se", Figure(worse=UP), "regression", "survival"),
    **_each("auc_change", Figure(-1, 1)),
    **_each("concordance", Figure(), *_PAIRED),
    **_each("discordance tied_share", Figure(worse=UP), *_PAIRED),
    **_each("somers_d", Figure(-1, 1, interval=True), *_PAIRED),
    **_each("gamma", Figure(-1, 1), *_PAIRED),
    **_each("tau_a", Figure(-1, 1), "binary", "regression"),
    **_each("tau_b", Figure(-1, 1), "regression"),
    **_each("mae rmse", Figure(0, math.inf, UP), "regression"),
    **_each("bias", Figure(-math.inf, math.inf, EITHER), "regression"),
    **_each("r2", Figure(-math.inf, 1), "regression"),
    **_each("brier", Figure(0, 2, UP, of_probabilities=True), *_CLASSIFYING),
    **_each("log_loss", Figure(0, math.inf, UP, of_probabilities=True), *_CLASSIFYING),
    **_each("mean_score", Figure(-math.inf, math.inf, EITHER, "scores")),
    **_each("mean_labelled_score", Figure(-math.inf, math.inf, EITHER)),
    **_each("positive_rate", Figure(worse=EITHER), "binary", "survival"),
    **_each("tp tn lift", Figure(0, math.inf, table="confusion"), "binary"),
    **_each("fp fn", Figure(0, math.inf, UP, table="confusion"), "binary"),
    **_each("accuracy", Figure(table="confusion", interval=True), *_CLASSIFYING),
    **_each("precision recall specificity npv", Figure(table="confusion", interval=True), "binary"),
    **_each("f1", Figure(table="confusion"), "binary"),
    **_each("balanced_accuracy", Figure(table="confusion"), *_CLASSIFYING),
    **_each("mcc", Figure(-1, 1, table="confusion"), *_CLASSIFYING),
    **_each("kappa", Figure(-1, 1, table="confusion"), "multiclass"),
    **_each(_AVERAGES, Figure(table="confusion"), "multiclass"),
    **_each("n_flagged", Figure(0, math.inf, EITHER, "scores", "confusion"), "binary"),
    **_each("flagged_share", Figure(0, 1, EITHER, "scores", "confusion", interval=True), "binary"),
    **_each("auc_difference", Figure(-1, 1, UP, table="comparisons"), "binary"),
    **_each("feature_psi", Figure(0, math.inf, UP, "scores", "features")),
}
LIMITABLE = [name for name, figure in FIGURES.items() if figure.table != "features"]
WITH_INTERVAL = [name for name, figure in FIGURES.items() if figure.interval]
OF_SCORES = [
    "auc",
    "auc_low",
    "auc_high",
    "auc_se",
    "auc_change",
    "brier",
    "log_loss",
    "mean_score",
    "mean_labelled_score",
]
"""What a multiclass monitor has only with probabilities."""
REGRESSION_ERRORS = ["mae", "rmse", "bias", "r2"]
