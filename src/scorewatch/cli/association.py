"""`evaluate`'s figures for a person: the association table and the confusion matrix."""

from typing import Any

import polars as pl
from polars import col

from scorewatch.cli.console import printable
from scorewatch.cli.rows import table
from scorewatch.configs.schema import ALL, Scoring

Row = dict[str, Any]


def describe(rows: pl.DataFrame, scoring: Scoring) -> str:
    blocks = []
    for group in rows.iter_slices(len(scoring.cuts) or 1):
        row = group.row(0, named=True)
        blocks += [_heading(row), _association(row)]
        blocks += [_matrix(cut, scoring) for cut in group.iter_rows(named=True) if scoring.cuts]
    if not scoring.is_probability:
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


def _heading(row: Row) -> str:
    counts = {
        "positive": row["n_positive"],
        "negative": row["n_negative"],
        "unlabelled": row["n_predictions"] - row["n_labelled"],
        "without a score": row["n_excluded"],
    }
    listed = ", ".join(
        f"{count:,} {kind}" for kind, count in counts.items() if count or kind in ("positive", "negative")
    )
    return f"{row['model']}{_where(row)}: {listed}" + (f"\nNote: {row['note']}" if row["note"] else "")


def _association(row: Row) -> str:
    limits = "n/a" if row["auc_se"] is None else f"{row['auc_low']:.4f} to {row['auc_high']:.4f}"
    return "Association of scores and outcomes\n" + _two_columns(
        [
            ("Percent concordant", _number(row["concordance"], 100, 1), "Somers' D (Gini)", _number(row["somers_d"])),
            ("Percent discordant", _number(row["discordance"], 100, 1), "Gamma", _number(row["gamma"])),
            ("Percent tied", _number(row["tied_share"], 100, 1), "Tau-a", _number(row["tau_a"])),
            ("Pairs", f"{row['pairs']:,}", "c (AUC)", _number(row["auc"])),
            ("KS", _number(row["ks"]), "95% limits of c", limits),
            ("Average precision", _number(row["average_precision"]), "Brier score", _number(row["brier"])),
        ]
    )


def _matrix(row: Row, scoring: Scoring) -> str:
    side = "above" if scoring.higher_is_positive else "below"
    cut = f"scores {side} {row['threshold']!r}" if row["top"] is None else f"the top {row['top'] * 100:g}% of scores"
    cells = {name: f"{row[name]:,} ({name.upper()})" for name in ("tp", "fn", "fp", "tn")}
    return "\n".join(
        [
            f"Confusion matrix, flagging {cut}",
            f"  {'':16}{'Predicted positive':>21}{'Predicted negative':>21}",
            f"  {'Actual positive':16}{cells['tp']:>21}{cells['fn']:>21}",
            f"  {'Actual negative':16}{cells['fp']:>21}{cells['tn']:>21}",
            "",
            _two_columns(
                [
                    ("Accuracy", _number(row["accuracy"]), "Specificity", _number(row["specificity"])),
                    ("Precision", _number(row["precision"]), "F1", _number(row["f1"])),
                    ("Recall", _number(row["recall"]), "MCC", _number(row["mcc"])),
                ]
            ),
        ]
    )


def _two_columns(lines: list[tuple[str, str, str, str]]) -> str:
    width = max(8, *(len(line[1]) for line in lines))
    return "\n".join(f"  {left:19}{value:>{width}}    {right:18}{other}" for left, value, right, other in lines)


def _number(value: float | None, scale: int = 1, places: int = 4) -> str:
    return "n/a" if value is None else f"{value * scale:.{places}f}"
