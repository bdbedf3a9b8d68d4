import itertools
import json
import math

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scorewatch
from scorewatch.warehouse.tables import TABLES
from tests.brute_force import picked
from tests.project import cases


def evaluated(positives, negatives, **options):
    rows = pl.DataFrame(
        {"s": pl.Series([*positives, *negatives], dtype=pl.Float64), "y": [1] * len(positives) + [0] * len(negatives)}
    )
    return scorewatch.evaluate(rows, score="s", label="y", **options).row(0, named=True)


@pytest.mark.parametrize(
    ("positives", "negatives", "expected"),
    [
        ([0.4], [0.4], {"concordant": 0, "discordant": 0, "tied": 1, "auc": 0.5, "gamma": None}),
        ([1e-10], [0, 0], {"auc": 1}),
        ([0.1, 0.2], [0.3, 0.4], {"auc": 0}),
        ([0.6], [0, 0.5, 0.7], {"auc": 2 / 3, "auc_se": None}),
        ([], [0.1] * 5, {"tn": 5, "specificity": 1, "auc": None, "recall": None, "note": "no positives"}),
        (
            [1] * 60_000 + [0] * 50_000,
            [1] * 60_000 + [0] * 40_000,
            {"concordant": 2_400_000_000, "discordant": 3_000_000_000, "tied": 5_600_000_000, "auc": 26 / 55},
        ),
        ([0.9, math.nan, None], [0.1], {"n_predictions": 2, "n_excluded": 2, "auc": 1, "tp": 1}),
        ([math.inf, 7], [-math.inf, 7], {"auc": 0.875, "brier": None, "threshold": None, "tp": None}),
    ],
)
def test_small_inputs(positives, negatives, expected):
    assert picked(evaluated(positives, negatives), expected) == expected


def test_row_order_does_not_matter():
    for rows in itertools.permutations([(0.9, 1), (0.5, 1), (0.5, 0)]):
        frame = pl.DataFrame(rows, schema=["s", "y"], orient="row")
        assert scorewatch.evaluate(frame, "s", "y")["auc"].item() == 0.75


@pytest.mark.parametrize("convert", [pl.DataFrame.lazy, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
def test_every_kind_of_frame_gives_the_same_rows(convert):
    rows = cases(0).with_columns(pl.col("region").cast(pl.Categorical), label=pl.when(pl.col("id") > 3).then("label"))
    expected, found = (scorewatch.evaluate(each, "score", "label", by="region") for each in (rows, convert(rows)))
    assert found.drop("computed_at").equals(expected.drop("computed_at"))
    assert found["n_labelled"].sum() == 36


def test_other_columns_of_a_frame_are_not_read():
    rows = pd.DataFrame({"s": [0.2, 0.8], "y": [False, True], "notes": [{"a": 1}, "text"]})
    assert scorewatch.evaluate(rows, "s", "y")["auc"].item() == 1
    assert scorewatch.evaluate(pa.table({"s": [0.2, 0.8], "y": ["no", "Yes"]}), "s", "y")["auc"].item() == 1


def test_json_has_a_row_per_group_and_threshold(project):
    project.write("scored.csv", cases(0))
    options = ["--by", "region", "--threshold", "0.3", "--threshold", "0.6", "--format", "json"]
    rows = json.loads(project.cli("evaluate", "scored.csv", "--score", "score", "--label", "label", *options).stdout)
    assert [(row["segment_value"], row["threshold"]) for row in rows] == list(
        itertools.product(["north", "south"], [0.3, 0.6])
    )
    assert set(rows[0]) >= {*TABLES["metrics"], *TABLES["confusion"]}


def test_a_person_gets_the_association_table_and_a_labelled_matrix(project):
    project.write("scored.csv", {"p": [0.9, 0.5, 0.5, 0.7, 0.1], "y": ["late", "late", "early", "early", "early"]})
    shown = project.cli("evaluate", "scored.csv", "--score", "p", "--label", "y", "--positive", "late").stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert "Percent concordant 66.7 Somers' D (Gini) 0.5000" in lines
    assert "Percent discordant 16.7 Gamma 0.6000" in lines
    assert "Percent tied 16.7 Tau-a 0.3000" in lines
    assert "Pairs 6 c (AUC) 0.7500" in lines
    assert "Actual positive 1 (TP) 1 (FN)" in lines
    assert "Actual negative 1 (FP) 2 (TN)" in lines


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "b", "a"], {}, "--positive"),
        (["a", "b", "a"], {"positive": "c"}, 'neither is "c"'),
        (["yes", "no", "maybe"], {}, '1 row is "maybe"'),
        ([1, 0, 1], {"threshold": 50}, "between 0 and 1"),
        ([1, 0, 1], {"by": "regoin"}, 'no column "regoin"'),
    ],
)
def test_bad_input_says_how_to_mend_it(labels, options, message):
    with pytest.raises(scorewatch.ScorewatchError, match=message):
        scorewatch.evaluate(pl.DataFrame({"s": [0.1, 0.2, 0.3], "y": labels}), "s", "y", **options)
