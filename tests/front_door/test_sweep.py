import json
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import scorewatch
from scorewatch.metrics.sweep import best_thresholds
from tests.project import cases, cli

SCORES = st.lists(st.sampled_from([-math.inf, -2.5, 0.0, 0.1, 0.5, 1.0, 3.0, 1e300, math.inf]), max_size=6).map(sorted)
WINDOWS = st.lists(st.fixed_dictionaries({"positive": SCORES, "negative": SCORES, "unlabelled": SCORES}), min_size=1)


def f1(window, threshold, sign):
    tp, fp = (sum(sign * score > sign * threshold for score in window[name]) for name in ("positive", "negative"))
    return tp and 2 * tp / (tp + fp + len(window["positive"]))


@settings(max_examples=150)
@given(WINDOWS, st.sampled_from([1, -1]))
def test_no_threshold_beats_the_best(windows, sign):
    samples = pl.DataFrame(windows, schema=dict.fromkeys(windows[0], pl.List(pl.Float64)))
    for window, best in zip(windows, best_thresholds(samples, sign == 1), strict=True):
        highest = max(f1(window, cut, sign) for cut in [-sign * math.inf, *window["positive"], *window["negative"]])
        assert (best is None) == (highest == 0)
        assert best is None or (math.isfinite(best) and f1(window, best, sign) == highest)


@pytest.mark.parametrize("higher_is_positive", [True, False])
def test_each_row_of_a_sweep_equals_evaluating_at_its_threshold(higher_is_positive):
    rows = cases(0, 300).with_columns(pl.col("score") * 7 - 2)
    options = {"score": "score", "label": "label", "higher_is_positive": higher_is_positive}
    swept = scorewatch.evaluate(rows, sweep=True, top=0.1, **options)
    direct = scorewatch.evaluate(rows, threshold=swept["threshold"].drop_nulls().to_list(), top=0.1, **options)
    assert swept["best_f1"].sum() == 1
    assert_frame_equal(swept.drop("best_f1", "computed_at"), direct.drop("computed_at"), rel_tol=1e-12, abs_tol=0)


def test_the_command_prints_the_table_and_the_best_f1(tmp_path):
    (tmp_path / "s.csv").write_text("p,y,g\n0.91,1,a\n0.62,0,a\n0.437,1,a\n0.33,0,a\n0.2,0,b\n")
    arguments = ("evaluate", "s.csv", "--score", "p", "--label", "y", "--by", "g", "--sweep")
    done = cli(*arguments, "--report", "s.html", cwd=tmp_path)
    assert (
        "Best F1 of any threshold: 0.8000, flagging scores above 0.33 (precision 0.6667, recall 1.0000)." in done.stdout
    )
    assert done.stdout.endswith("No threshold flags a positive, so there is no best F1.\n")
    assert done.stderr == "Wrote the report to s.html\n"
    rows = json.loads(cli(*arguments, "--format", "json", cwd=tmp_path).stdout)
    assert [(row["g"], row["threshold"], row["tp"], row["fp"]) for row in rows if row["best_f1"]] == [("a", 0.33, 2, 1)]
