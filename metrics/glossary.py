"""Each metric as a reader meets it: its name, its meaning in plain words, and how it adds up over a period."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    """A column of `metrics` or, if `at_cut`, of `confusion`."""
    label: str
    words: str
    weight: str | None = "n_labelled"
    """The column that weights a window in a period's mean. With None, windows count equally."""
    better: Literal[-1, 0, 1] = 1
    """1 if higher is better, -1 if lower is, and 0 if neither."""
    style: Literal["number", "percent", "count"] = "number"
    needs_labels: bool = True
    at_cut: bool = False
    se: str | None = None
    """The column that, times `se_scale`, is the standard error."""
    se_scale: float = 1
    floor: float = 0
    """Where the interval from `se` is cut off below. Above, it ends at 1."""
    proportion: bool = False
    """Whether it is a share of `weight` rows, which gives it a Wilson interval."""


def _pair_share(name: str, label: str, words: str, better: Literal[-1, 0, 1]) -> Metric:
    return Metric(name, label, words, "pairs", better, "percent")


def _at_cut(name: str, label: str, words: str, style: Literal["number", "percent"] = "percent") -> Metric:
    return Metric(name, label, words, style=style, at_cut=True)


def _count(name: str, label: str, words: str, *, needs_labels: bool = False) -> Metric:
    return Metric(name, label, words, None, 0, "count", needs_labels)


GROUPS = {
    "Ranking": [
        Metric(
            "auc",
            "AUC",
            "The chance that a positive case is ranked ahead of a negative one. 0.5 is a coin toss and 1 is perfect.",
            "pairs",
            se="auc_se",
        ),
        Metric(
            "c_index",
            "C-index",
            "Of two cases with different outcomes, the chance that the scores put them in the right order.",
            se="c_index_se",
        ),
        Metric(
            "somers_d",
            "Somers' D (Gini)",
            "Pairs in the right order minus pairs in the wrong order, as a share of all pairs. 0 is a coin toss.",
            "pairs",
            se="auc_se",
            se_scale=2,
            floor=-1,
        ),
        _pair_share("concordance", "Concordant", "Pairs of cases that the scores put in the right order.", 1),
        _pair_share("discordance", "Discordant", "Pairs of cases that the scores put in the wrong order.", -1),
        _pair_share("tied_share", "Tied", "Pairs of cases with different outcomes but the same score.", 0),
        Metric("gamma", "Gamma", "Like Somers' D, but with tied pairs left out.", "pairs"),
        Metric("tau_a", "Tau-a", "Like Somers' D, but over all pairs of cases, so it is small if positives are rare."),
        Metric("ks", "KS", "The widest gap, at any cut, between the shares of positives and of negatives flagged."),
        Metric(
            "average_precision",
            "Average precision",
            "Precision averaged over every level of recall. Guessing scores about the positive rate.",
        ),
    ],
    "Calibration": [
        Metric("brier", "Brier score", "The mean squared gap between the probability and what happened.", better=-1),
        Metric("log_loss", "Log loss", "A penalty that grows steeply when the model is sure and wrong.", better=-1),
        Metric(
            "positive_rate",
            "Positive rate",
            "The share of labelled cases that turned out positive.",
            better=0,
            style="percent",
            proportion=True,
        ),
        Metric(
            "mean_labelled_score",
            "Mean score, labelled",
            "The average score of the labelled cases: the one to compare with what happened to them.",
            better=0,
        ),
    ],
    "At a cut": [
        _at_cut("precision", "Precision", "Of the cases flagged, the share that were positive."),
        _at_cut("recall", "Recall", "Of the positive cases, the share that were flagged."),
        _at_cut("f1", "F1", "Precision and recall in one figure, which is high only if both are.", "number"),
        _at_cut("specificity", "Specificity", "Of the negative cases, the share that were left alone."),
        _at_cut("npv", "Negative predictive value", "Of the cases left alone, the share that were negative."),
        _at_cut("accuracy", "Accuracy", "The share of cases called rightly. It flatters if positives are rare."),
        _at_cut("balanced_accuracy", "Balanced accuracy", "The mean of recall and specificity."),
        _at_cut("mcc", "MCC", "The correlation between being flagged and being positive. 0 is guessing.", "number"),
        _at_cut("lift", "Lift", "How many times as likely a flagged case is to be positive as any case.", "number"),
        _at_cut("flagged_share", "Flagged", "The share of all predictions that the cut flags.")._replace(
            better=0, needs_labels=False
        ),
    ],
    "Scores and volume": [
        Metric(
            "psi",
            "PSI",
            "How far the scores have shifted from the reference. 0 is no shift, and small windows read higher.",
            None,
            better=-1,
            needs_labels=False,
        ),
        Metric("mean_score", "Mean score", "The average of all scores.", "n_predictions", 0, needs_labels=False),
        Metric(
            "label_coverage",
            "Label coverage",
            "The share of predictions whose outcome is known.",
            "n_predictions",
            style="percent",
        ),
        _count("n_predictions", "Predictions", "How many cases were scored."),
        _count("n_labelled", "Labelled", "How many scored cases have a known outcome.", needs_labels=True),
        _count("n_positive", "Positives", "How many scored cases turned out positive.", needs_labels=True),
        _count("n_negative", "Negatives", "How many scored cases turned out negative.", needs_labels=True),
        _count("n_excluded", "Without a score", "Rows left out because their score is missing."),
        _count("n_duplicate", "Duplicates", "Rows left out because the same prediction was logged before."),
    ],
}
METRICS = {metric.name: metric for group in GROUPS.values() for metric in group}
# A monitor with outcomes is summed up by the first of these that it has.
HEADLINES = ("auc", "c_index")
HEADLINE_WITHOUT_OUTCOMES = "psi"
# What heads the views of a period.
KEY_FIGURES = (*HEADLINES, "somers_d", "ks", "positive_rate", "psi")
# What the leaderboard can rank by.
RANKINGS = (*HEADLINES, "f1")
