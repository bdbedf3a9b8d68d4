"""Each metric as a reader meets it: its name, its meaning in plain words, and how it adds up over a period."""

from functools import cache
from typing import Literal, NamedTuple

from scorewatch.configs.figures import DOWN, FIGURES, UP, Figure
from scorewatch.configs.values import Task

Style = Literal["number", "percent", "count"]


class Metric(NamedTuple):
    name: str
    """A column of history."""
    label: str
    words: str
    weight: str | None = "n_labelled"
    """The column that weights a window in a period's mean. With None, windows count equally."""
    style: Style = "number"
    at_cut: bool = False
    pooled: bool = False
    """Whether a period's figure comes from its summed confusion counts, and is no mean."""
    is_root: bool = False
    """Whether it is the square root of a mean over rows."""
    se: str | None = None
    """The column that, times `se_scale`, is the standard error."""
    se_scale: float = 1
    proportion: bool = False
    """Whether it is a share of `weight` rows, which gives it a Wilson interval."""
    group: str = ""

    @property
    def estimated(self) -> bool:
        return self.name.startswith("estimated_")

    @property
    def figure(self) -> Figure:
        """Its range and direction, as the alert rules have them."""
        return FIGURES.get(self.name) or Figure(needs="scores" if self.estimated else "usual labels")

    @property
    def better(self) -> int:
        """1 if higher is better, -1 if lower is, and 0 if neither."""
        return (self.figure.worse == DOWN) - (self.figure.worse == UP)

    @property
    def needs_labels(self) -> bool:
        return self.figure.needs != "scores"


def _pair_share(name: str, label: str, words: str) -> Metric:
    return Metric(name, label, words, "pairs", "percent")


def _at_cut(name: str, label: str, words: str, style: Style = "percent", weight: str = "n_labelled") -> Metric:
    return Metric(name, label, words, weight, style, at_cut=True, pooled=True)


def _of_classes(name: str, label: str, words: str, style: Style = "percent") -> Metric:
    return Metric(name, label, words, style=style, pooled=True)


def _count(name: str, label: str, words: str) -> Metric:
    return Metric(name, label, words, None, "count")


def _group(group: str, *metrics: Metric) -> list[Metric]:
    return [metric._replace(group=group) for metric in metrics]


def _pair_figures(index: str) -> list[Metric]:
    lead = "Pairs in the right order minus pairs in the wrong order, as a share of all pairs. 0 is a coin toss."
    return [
        Metric("somers_d", "Somers' D (Gini)", lead, "pairs", se=f"{index}_se", se_scale=2),
        _pair_share("concordance", "Concordant", "Pairs of cases that the scores put in the right order."),
        _pair_share("discordance", "Discordant", "Pairs of cases that the scores put in the wrong order."),
        _pair_share("tied_share", "Tied", "Pairs of cases with different outcomes but the same score."),
        Metric("gamma", "Gamma", "Like Somers' D, but with tied pairs left out.", "pairs"),
    ]


def _c_index(words: str) -> list[Metric]:
    index = Metric("c_index", "C-index", f"{words} 0.5 is a coin toss and 1 is perfect.", "pairs", se="c_index_se")
    return [index, *_pair_figures("c_index")]


def _volume(*of_task: Metric) -> list[Metric]:
    shift = "How far the predictions have shifted from the reference. 0 is no shift, and small windows read higher."
    known = "The share of predictions whose outcome is known."
    return _group(
        "Scores and volume",
        Metric("psi", "PSI", shift, None),
        Metric("mean_score", "Mean score", "The average of all scores.", "n_predictions"),
        Metric("label_coverage", "Label coverage", known, "n_predictions", "percent"),
        _count("n_predictions", "Predictions", "How many cases were scored."),
        _count("n_labelled", "Labelled", "How many scored cases have a known outcome."),
        _count("n_excluded", "Without a score", "Rows left out because their score is missing."),
        _count("n_duplicate", "Duplicates", "Rows left out because the same prediction was logged before."),
        *of_task,
    )


_LOG_LOSS = Metric("log_loss", "Log loss", "A penalty that grows steeply when the model is sure and wrong.")
_BINARY = [
    *_group(
        "Ranking",
        Metric(
            "auc",
            "AUC",
            "The chance that a positive case is ranked ahead of a negative one. 0.5 is a coin toss and 1 is perfect.",
            "pairs",
            se="auc_se",
        ),
        *_pair_figures("auc"),
        Metric("tau_a", "Tau-a", "Like Somers' D, but over all pairs of cases, so it is small if positives are rare."),
        Metric("ks", "KS", "The widest gap, at any cut, between the shares of positives and of negatives flagged."),
        Metric(
            "average_precision",
            "Average precision",
            "Precision averaged over every level of recall. Guessing scores about the positive rate.",
        ),
    ),
    *_group(
        "Against the champion",
        Metric(
            "auc_difference",
            "AUC minus the champion's",
            "On the labelled cases that both models scored. Above 0, this model ranks them better.",
            "shared_pairs",
            se="auc_difference_se",
        ),
    ),
    *_group(
        "Calibration",
        Metric("brier", "Brier score", "The mean squared gap between the probability and what happened."),
        _LOG_LOSS,
        Metric(
            "positive_rate",
            "Positive rate",
            "The share of labelled cases that turned out positive.",
            style="percent",
            proportion=True,
        ),
        Metric(
            "mean_labelled_score",
            "Mean score, labelled",
            "The average score of the labelled cases: the one to compare with what happened to them.",
        ),
    ),
    *_group(
        "At a cut",
        _at_cut("precision", "Precision", "Of the cases flagged, the share that were positive."),
        _at_cut("recall", "Recall", "Of the positive cases, the share that were flagged."),
        _at_cut("f1", "F1", "Precision and recall in one figure, which is high only if both are.", "number"),
        _at_cut("specificity", "Specificity", "Of the negative cases, the share that were left alone."),
        _at_cut("npv", "Negative predictive value", "Of the cases left alone, the share that were negative."),
        _at_cut("accuracy", "Accuracy", "The share of cases called rightly. It flatters if positives are rare."),
        _at_cut("balanced_accuracy", "Balanced accuracy", "The mean of recall and specificity."),
        _at_cut("mcc", "MCC", "The correlation between being flagged and being positive. 0 is guessing.", "number"),
        _at_cut("lift", "Lift", "How many times as likely a flagged case is to be positive as any case.", "number"),
        _at_cut("flagged_share", "Flagged", "The share of all predictions that the cut flags.", weight="n_predictions"),
    ),
    *_volume(
        _count("n_positive", "Positives", "How many scored cases turned out positive."),
        _count("n_negative", "Negatives", "How many scored cases turned out negative."),
    ),
    *_group(
        "Estimated from the scores alone",
        Metric(
            "estimated_auc",
            "Estimated AUC",
            "The AUC to expect if outcomes still follow from scores as they did in the reference.",
            "n_predictions",
        ),
        Metric(
            "estimated_positive_rate",
            "Estimated positive rate",
            "The share of positives to expect from these scores, going by the reference.",
            "n_predictions",
            "percent",
        ),
        _at_cut("estimated_precision", "Estimated precision", "The precision to expect, going by the reference."),
        _at_cut("estimated_recall", "Estimated recall", "The recall to expect, going by the reference."),
    ),
]
_AVERAGES = {"macro": "with every class counting equally", "weighted": "with each class counting by its cases"}
_MULTICLASS = [
    *_group(
        "Probabilities",
        Metric(
            "auc",
            "Macro AUC",
            "The mean, over the classes, of the AUC of each against the rest. 0.5 is a coin toss and 1 is perfect.",
            se="auc_se",
        ),
        Metric("brier", "Brier score", "The squared gaps between each class's probability and what happened: 0 to 2."),
        _LOG_LOSS,
    ),
    *_group(
        "Predicted class",
        Metric("accuracy", "Accuracy", "The share of cases given the right class.", style="percent", proportion=True),
        _of_classes("balanced_accuracy", "Balanced accuracy", "The mean recall of the classes that occurred."),
        *(
            _of_classes(
                f"{average}_{name.lower()}",
                f"{average.title()} {name}",
                f"The mean of the classes' {name}, {how}.",
                "number" if name == "F1" else "percent",
            )
            for average, how in _AVERAGES.items()
            for name in ("precision", "recall", "F1")
        ),
        _of_classes("mcc", "MCC", "The correlation between predicted and actual class. 0 is guessing.", "number"),
        _of_classes("kappa", "Kappa", "How much of the way from chance agreement to full agreement it gets.", "number"),
    ),
    *(
        metric._replace(label="Mean confidence", words="The average probability of the predicted class.")
        if metric.name == "mean_score"
        else metric
        for metric in _volume()
    ),
]
_REGRESSION = [
    *_group(
        "Ranking",
        *_c_index("Of two cases with different outcomes, the chance that the scores put them in the right order."),
        Metric("tau_a", "Tau-a", "Like Somers' D, but over all pairs of cases, even those with the same outcome."),
        Metric("tau_b", "Tau-b", "Kendall's rank correlation of score and outcome, which allows for ties in both."),
    ),
    *_group(
        "Errors",
        Metric("mae", "MAE", "The average gap between score and outcome, in the outcome's unit."),
        Metric("rmse", "RMSE", "Like MAE, but large misses count for more.", is_root=True),
        Metric("bias", "Bias", "The average of score minus outcome. Above 0, the model predicts too much."),
        Metric("r2", "R²", "The share of the outcome's variance that the scores explain. 0 is as good as the mean."),
    ),
    *_volume(),
]
_SURVIVAL = [
    *_group(
        "Ranking", *_c_index("Of two cases, the chance that the one whose event came first was ranked the riskier.")
    ),
    *_volume(
        _count("n_positive", "Events", "How many scored cases have had their event."),
        _count("n_negative", "Censored", "How many were last seen without it."),
        Metric(
            "positive_rate",
            "Event share",
            "The share of labelled cases that have had their event. It rises with the time that they were followed.",
            style="percent",
            proportion=True,
        ),
    ),
]


class Glossary(NamedTuple):
    metrics: dict[str, Metric]
    key_figures: list[str]
    """What heads the views of a period."""
    rankings: list[str]
    """What the leaderboard can rank by."""


_TASKS = {
    "binary": (_BINARY, "auc somers_d ks positive_rate psi", "auc f1"),
    "multiclass": (_MULTICLASS, "auc accuracy macro_f1 kappa psi", "auc accuracy macro_f1"),
    "regression": (_REGRESSION, "c_index mae rmse bias r2 psi", "c_index mae rmse"),
    "survival": (_SURVIVAL, "c_index somers_d positive_rate psi", "c_index"),
}


@cache
def glossary(task: Task, *, sample_weighted: bool = False) -> Glossary:
    """Under sample weights the stored counts are rows, so no figure may be worked out from them."""
    metrics, key_figures, rankings = _TASKS[task]
    if sample_weighted:
        metrics = [metric._replace(pooled=False, proportion=False) for metric in metrics]
    return Glossary({metric.name: metric for metric in metrics}, key_figures.split(), rankings.split())
