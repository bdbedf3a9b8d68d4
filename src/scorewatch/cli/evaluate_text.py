"""`evaluate`'s figures for a person: the association table and the confusion matrix."""

from itertools import zip_longest
from typing import Any

import polars as pl
from polars import col

from scorewatch.cli.console import printable
from scorewatch.cli.rows import table
from scorewatch.configs.schema import ALL, Scoring

Row = dict[str, Any]
_SHARES = {"concordant": "concordance", "discordant": "discordance", "tied": "tied_share"}
_OWN_FIGURES: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "binary": ({"KS": "ks", "Average precision": "average_precision"}, {"Brier score": "brier"}),
    "regression": ({"MAE": "mae", "RMSE": "rmse", "Bias": "bias"}, {"Tau-b": "tau_b", "R squared": "r2"}),
    "survival": ({}, {}),
}


def describe(rows: pl.DataFrame, scoring: Scoring, *, has_decision: bool = False) -> str:
    blocks, matrices = [], len(scoring.cuts) + has_decision
    for group in rows.iter_slices(matrices or 1):
        row = group.row(0, named=True)
        blocks += [
            _heading(row, scoring),
            _classes(row) if scoring.task == "multiclass" else _association(row, scoring),
        ]
        blocks += [_comparison(row)] if row.get("champion") else []
        blocks += [_matrix(cut, scoring) for cut in group.iter_rows(named=True) if matrices]
    if scoring.task == "binary" and not scoring.is_probability:
        hint = "" if scoring.cuts else " Add --threshold or --top for a confusion matrix."
        blocks.append(f"Some scores lie outside 0 to 1, so they count as ranks.{hint}")
    return printable("\n\n".join(blocks))


def describe_sweep(rows: pl.DataFrame, scoring: Scoring) -> str:
    """The threshold table of each group, and its best F1."""
    side = "above" if scoring.higher_is_positive else "below"
    columns = ["tp", "fp", "fn", "tn", "flagged_share", "precision", "recall", "f1"]
    thresholds = rows.filter(col("threshold").is_not_null())
    # Each group's thresholds ascend. Its names alone might be another group's too.
    group = (col("threshold").diff() <= 0).fill_null(False).cum_sum()
    blocks = []
    for cuts in thresholds.with_columns(group=group).partition_by("group", "segment_value"):
        mark = pl.when("best_f1").then(pl.lit("<- best F1")).alias("")
        blocks.append(f"Flagging scores {side} each threshold{_where(cuts.row(0, named=True))}")
        blocks.append(table(cuts.select(col("threshold").cast(pl.String), *columns, mark)))
        blocks += [
            f"Best F1 of any threshold: {best['f1']:.4f}, flagging scores {side} {best['threshold']!r} "
            f"(precision {best['precision']:.4f}, recall {best['recall']:.4f})."
            for best in cuts.filter("best_f1").to_dicts()
        ] or ["No threshold flags a positive, so there is no best F1."]
    return printable("\n\n".join(blocks or ["There are no thresholds to try."]))


def _where(row: Row) -> str:
    return "" if row["segment"] == ALL else f", where {row['segment']} is {row['segment_value']}"


def _heading(row: Row, scoring: Scoring) -> str:
    labelled = {
        "binary": {"positive": row["n_positive"], "negative": row["n_negative"]},
        "survival": {"with an event": row["n_positive"], "censored": row["n_negative"]},
    }.get(scoring.task, {"labelled": row["n_labelled"]})
    others = {"unlabelled": row["n_predictions"] - row["n_labelled"], "without a score": row["n_excluded"]}
    listed = ", ".join(f"{count:,} {kind}" for kind, count in (labelled | others).items() if count or kind in labelled)
    return f"{row['model']}{_where(row)}: {listed}" + (f"\nNote: {row['note']}" if row["note"] else "")


def _association(row: Row, scoring: Scoring) -> str:
    index = scoring.rank_index
    limits = "n/a" if row[f"{index}_se"] is None else f"{row[f'{index}_low']:.4f} to {row[f'{index}_high']:.4f}"
    left = {f"Percent {name}": _number(row[share], 100, 1) for name, share in _SHARES.items()}
    left |= {"Pairs": "n/a" if row["pairs"] is None else f"{row['pairs']:,}"}
    right = _named(row, {"Somers' D (Gini)": "somers_d", "Gamma": "gamma"})
    right |= _named(row, {"Tau-a": "tau_a"}) if scoring.task != "survival" else {}
    right |= {"c (AUC)" if index == "auc" else "c": _number(row[index]), "95% limits of c": limits}
    more_left, more_right = _OWN_FIGURES[scoring.task]
    return "Association of scores and outcomes\n" + _two_columns(
        left | _named(row, more_left), right | _named(row, more_right)
    )


def _classes(row: Row) -> str:
    if not row["class_matrix"]:
        return "No row has both a prediction and a label."
    left = {"Accuracy": "accuracy", "Macro precision": "macro_precision", "Macro recall": "macro_recall"}
    left |= {"Macro F1": "macro_f1", "Weighted F1": "weighted_f1"}
    right = {
        "Balanced accuracy": "balanced_accuracy",
        "MCC": "mcc",
        "Kappa": "kappa",
        "Macro AUC": "auc",
        "Log loss": "log_loss",
    }
    classes = pl.DataFrame(row["classes"], infer_schema_length=None)
    cells = {(cell["actual"], cell["predicted"]): cell["n"] for cell in row["class_matrix"]}
    names = classes["class"].to_list()
    counts = {f" {predicted}": [cells.get((actual, predicted), 0) for actual in names] for predicted in names}
    matrix = table(pl.DataFrame({"Actual \\ predicted": names} | counts))
    return "\n\n".join([_two_columns(_named(row, left), _named(row, right)), table(classes), matrix])


def _comparison(row: Row) -> str:
    left = {"Shared rows": f"{row['n_shared']:,}"} | _named(
        row, {"Difference in AUC": "auc_difference", "Standard error": "se"}
    )
    right = _named(row, {"z": "z"}) | {"p, two-sided": "n/a" if row["p_value"] is None else f"{row['p_value']:.3g}"}
    return f"Paired DeLong test against {row['champion']}\n" + _two_columns(left, right)


def _matrix(row: Row, scoring: Scoring) -> str:
    side = "above" if scoring.higher_is_positive else "below"
    cut = "the logged decisions" if row["threshold"] is None else f"scores {side} {row['threshold']!r}"
    cut = cut if row["top"] is None else f"the top {row['top'] * 100:g}% of scores"
    cells = {name: f"{row[name]:,} ({name.upper()})" for name in ("tp", "fn", "fp", "tn")}
    return "\n".join(
        [
            f"Confusion matrix, flagging {cut}",
            f"  {'':16}{'Predicted positive':>21}{'Predicted negative':>21}",
            f"  {'Actual positive':16}{cells['tp']:>21}{cells['fn']:>21}",
            f"  {'Actual negative':16}{cells['fp']:>21}{cells['tn']:>21}",
            "",
            _two_columns(
                _named(row, {"Accuracy": "accuracy", "Precision": "precision", "Recall": "recall"}),
                _named(row, {"Specificity": "specificity", "F1": "f1", "MCC": "mcc"}),
            ),
        ]
    )


def _named(row: Row, columns: dict[str, str]) -> dict[str, str]:
    return {name: _number(row[column]) for name, column in columns.items()}


def _two_columns(left: dict[str, str], right: dict[str, str]) -> str:
    width = max(8, *map(len, left.values()))
    lines = zip_longest(left.items(), right.items(), fillvalue=("", ""))
    return "\n".join(f"  {a:19}{value:>{width}}    {b:18}{other}".rstrip() for (a, value), (b, other) in lines)


def _number(value: float | None, scale: int = 1, places: int = 4) -> str:
    return "n/a" if value is None else f"{value * scale:.{places}f}"
