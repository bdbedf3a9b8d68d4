"""Grouping, pooling, searching and summing against plain Python."""

import bisect
import math
from collections import defaultdict
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorewatch.metrics import lists, sorting, stretches
from scorewatch.metrics.samples import CLASSES, SET_ASIDE, State

SCORE = st.sampled_from([float("-inf"), 0.0, 0.5, float("inf")]) | st.floats(-1, 1)
TEXT = st.sampled_from(["", "a", "a, b", "é"])
# With states and segments beside them, these need from 8 to 64 bits.
CELL = st.sampled_from([0, 1, 7, 50, 51, 13_106, 13_107, 4 * 10**8])
ROWS = st.lists(st.tuples(CELL, st.sampled_from(State), TEXT, TEXT, SCORE, st.integers(1, 3)))
SCHEMA = {"cell": pl.Int32, "state": pl.Int32, "x": pl.String, "y": pl.String, "score": pl.Float64, "n": pl.Int64}


def grouped(rows, by, weight):
    frame = pl.DataFrame(rows, SCHEMA, orient="row").with_columns(key=pl.col("cell") * len(State) + pl.col("state"))
    return frame, sorting.group(frame.select("key", "score", *by, **({weight: "n"} if weight else {})), by)


def assert_holds(samples, rows, window, weight):
    expected = defaultdict(lambda: defaultdict(list))
    for row in rows.iter_rows(named=True):
        pairs = [(row["score"], row["n"])] if weight == "weight" else [(row["score"], 1)] * (row["n"] if weight else 1)
        expected[tuple(row[name] for name in window)][row["state"]] += pairs
    assert sorted(samples[window].rows()) == sorted(expected)
    for sample in samples.iter_rows(named=True):
        own = expected[tuple(sample[name] for name in window)]
        for name, state in CLASSES.items():
            weights = sample.get(f"{name}_weight", [1] * len(sample[name]))
            assert list(zip(sample[name], weights, strict=True)) == sorted(own[state])
        for name, state in SET_ASIDE.items():
            assert sample[name] == sum(n for _, n in own[state])


@pytest.mark.parametrize("long_window", [0, stretches.LONG_WINDOW])
@given(ROWS, st.sampled_from([[], ["x"], ["x", "y"]]), st.sampled_from([None, "weight", "repeats"]))
def test_each_row_is_in_its_window_and_class_in_order(long_window, rows, by, weight):
    with patch.object(stretches, "LONG_WINDOW", long_window):
        frame, samples = grouped(rows, by, weight)
    assert_holds(samples, frame, ["cell", *by], weight)


@given(ROWS, st.sampled_from([None, "weight"]), st.integers(0, 3))
def test_pooled_windows_hold_the_rows_of_their_members(rows, weight, cut):
    frame, samples = grouped(rows, ["x"], weight)
    in_two_chunks = pl.concat([samples[cut:], samples[:cut]])
    assert_holds(sorting.pool(in_two_chunks, ["x"]), frame, ["x"], weight)


@pytest.mark.parametrize("limits", [{"MANY_VALUES": 0}, {"VALUES_AT_ONCE": 3}])
@given(st.lists(st.tuples(st.lists(SCORE).map(sorted), st.lists(SCORE, max_size=4)), max_size=6))
def test_a_search_counts_the_scores_below_each_value(limits, windows):
    frame = pl.DataFrame(windows, {"scores": pl.List(float), "wanted": pl.List(float)}, orient="row")
    for ties, place in (("excluded", bisect.bisect_left), ("included", bisect.bisect_right)):
        with patch.multiple(lists, **limits):
            [found] = lists.search(frame[["scores"]], lists.Lists.of(frame["wanted"]), ties)
        assert found.tolist() == [place(scores, value) for scores, wanted in windows for value in wanted]


@given(st.lists(st.lists(st.floats(0, 1)), max_size=6))
def test_a_sum_in_pieces_is_right_and_ignores_the_other_windows(windows):
    def sums(some):
        values, own = lists.Lists.of(pl.Series(some, dtype=pl.List(float)))
        return own.sum_of(lambda some: some / 3, values).tolist()

    with patch.object(stretches, "PIECE_ROWS", 3):
        assert sums(windows) == pytest.approx([math.fsum(each) / 3 for each in windows])
        assert sums(windows) == [sums([each])[0] for each in windows]
