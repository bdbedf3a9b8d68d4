"""Each figure that an alert can be about: where it is stored, its range and its direction."""

import math
from typing import Literal, NamedTuple

UP, DOWN, EITHER = (1,), (-1,), (1, -1)


class Figure(NamedTuple):
    lowest: float = 0
    highest: float = 1
    worse: tuple[int, ...] = DOWN
    """The directions in which a change is bad."""
    needs: Literal["scores", "labels", "usual labels"] = "usual labels"
    """Figures of partly labelled windows are biased, but counts of labels are not."""
    table: Literal["metrics", "confusion"] = "metrics"
    interval: bool = False
    """Whether its 95% limits are stored, as NAME_low and NAME_high."""
    of_probabilities: bool = False


def _each(names: str, figure: Figure) -> dict[str, Figure]:
    return dict.fromkeys(names.split(), figure)


FIGURES: dict[str, Figure] = {
    "n_predictions": Figure(0, math.inf, needs="scores"),
    **_each("n_excluded n_duplicate psi", Figure(0, math.inf, UP, "scores")),
    **_each("n_labelled n_positive n_negative", Figure(0, math.inf, needs="labels")),
    **_each("pairs concordant", Figure(0, math.inf)),
    **_each("discordant tied", Figure(0, math.inf, UP)),
    "auc": Figure(interval=True),
    **_each("auc_low auc_high concordance ks average_precision", Figure()),
    **_each("auc_se discordance tied_share", Figure(worse=UP)),
    **_each("somers_d gamma tau_a", Figure(-1, 1)),
    "brier": Figure(worse=UP, of_probabilities=True),
    "log_loss": Figure(0, math.inf, UP, of_probabilities=True),
    "mean_score": Figure(-math.inf, math.inf, EITHER, "scores"),
    "mean_labelled_score": Figure(-math.inf, math.inf, EITHER),
    "positive_rate": Figure(worse=EITHER),
    **_each("tp tn lift", Figure(0, math.inf, table="confusion")),
    **_each("fp fn", Figure(0, math.inf, UP, table="confusion")),
    **_each("accuracy precision recall specificity npv", Figure(table="confusion", interval=True)),
    **_each("f1 balanced_accuracy", Figure(table="confusion")),
    "mcc": Figure(-1, 1, table="confusion"),
    "n_flagged": Figure(0, math.inf, EITHER, "scores", "confusion"),
    "flagged_share": Figure(0, 1, EITHER, "scores", "confusion", interval=True),
}
# Somers' D is 2 AUC - 1, so it takes its interval from the AUC's.
WITH_INTERVAL = [*(name for name, figure in FIGURES.items() if figure.interval), "somers_d"]
