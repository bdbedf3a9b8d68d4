import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn import metrics as sklearn

import scorewatch
from tests.brute_force import picked
from tests.project import cases, monitor

ROWS = st.lists(
    st.tuples(st.sampled_from([None, 0, 0.2, 0.5, 0.7, 1]), st.sampled_from([None, 0, 1]), st.integers(0, 4)),
    min_size=1,
    max_size=14,
)


@settings(max_examples=40)
@given(ROWS.filter(lambda rows: any(row[2] for row in rows)), st.booleans())
def test_a_weight_is_that_many_identical_rows(rows, higher_is_positive):
    weighted = pl.DataFrame(rows, schema={"s": pl.Float64, "y": pl.Int8, "n": pl.Int64}, orient="row")
    repeated = weighted.select(pl.all().repeat_by("n").explode())
    options = {"threshold": 0.5, "top": [0.1, 0.6], "decision": "n > 2", "higher_is_positive": higher_is_positive}
    found, expected = (
        scorewatch.evaluate(weighted, "s", "y", weight="n", **options),
        scorewatch.evaluate(repeated, "s", "y", **options),
    )
    assert_frame_equal(found.drop("computed_at"), expected.drop("computed_at"), abs_tol=1e-12, rel_tol=1e-12)


def test_weights_carry_through_history(project):
    rows = pl.concat(cases(offset) for offset in range(9)).with_columns(n=pl.col("id") % 4, size=pl.col("id") % 7)
    tables, figures = {"weighted": rows, "repeated": rows.select(pl.all().repeat_by("n").explode())}, []
    for name, table in tables.items():
        project.write(f"{name}.parquet", table)
        predictions = {"source": f"{name}.parquet", "id": None, "weight": "n" if name == "weighted" else None}
        settings = {
            "grains": ["day", "week"],
            "segments": ["region"],
            "features": ["region"],
            "thresholds": [0.5, {"top": 0.2}],
        }
        project.configure(monitor(predictions, {"source": None, "id": None}, **settings)).backfill(restate=True)
        figures.append(project.figures())
    for name in figures[0]:
        assert_frame_equal(figures[0][name], figures[1][name], abs_tol=1e-12, rel_tol=1e-12)


def test_huge_weights_stay_exact():
    rows = pl.DataFrame({"s": [0.9, 0.9, 0.1], "y": [1, 0, 0], "n": [10**9 + 1, 10**9 + 3, 7]})
    found = scorewatch.evaluate(rows, "s", "y", weight="n")
    assert found.select("tied", "concordant").row(0) == ((10**9 + 1) * (10**9 + 3), 7 * (10**9 + 1))


@pytest.mark.parametrize(
    ("weight", "message"), [(1.5, "sample_weight"), (-1, "0 or more"), (None, "empty cell"), (3e9, "64 bits")]
)
def test_a_bad_weight_is_refused(weight, message):
    rows = pl.DataFrame({"s": [0.9, 0.1], "y": [1, 0], "n": pl.Series([weight] * 2, dtype=pl.Float64)})
    with pytest.raises(scorewatch.DataError, match=message):
        scorewatch.evaluate(rows, "s", "y", weight="n")


def test_sample_weights_move_ratios_and_leave_counts():
    rows = cases(0, 200).with_columns(w=np.r_[0, np.random.default_rng(0).gamma(1, 50, 199)])
    s, y, w = (rows[name].to_numpy() for name in ("score", "label", "w"))
    found, plain = (scorewatch.evaluate(rows, "score", "label", sample_weight=each) for each in ("w", None))
    assert found.select(pl.selectors.integer()).equals(plain.select(pl.selectors.integer()))

    def auc(weights):
        return sklearn.roc_auc_score(y, s, sample_weight=weights)

    wins = (s[y == 1, None] > s[y == 0]) + (s[y == 1, None] == s[y == 0]) / 2 - auc(w)
    influence = w[y == 1, None] * wins * w[y == 0] / (w[y == 1].sum() * w[y == 0].sum())
    expected = {
        "auc": auc(w),
        "auc_se": np.sqrt((influence.sum(0) ** 2).sum() + (influence.sum(1) ** 2).sum()),
        "average_precision": sklearn.average_precision_score(y, s, sample_weight=w),
        "brier": sklearn.brier_score_loss(y, s, sample_weight=w),
        "log_loss": sklearn.log_loss(y, s, sample_weight=w),
        "precision": sklearn.precision_score(y, s > 0.5, sample_weight=w),
        "mcc": sklearn.matthews_corrcoef(y, s > 0.5, sample_weight=w),
        "mean_score": np.average(s, weights=w),
        "positive_rate": np.average(y, weights=w),
        "tau_a": (2 * auc(w) - 1) * w[y == 1].sum() * w[y == 0].sum() / ((w.sum() ** 2 - (w**2).sum()) / 2),
    }
    assert picked(found.row(0, named=True), expected) == pytest.approx(expected, rel=1e-9)


def test_bin_width_ties_pairs_and_leaves_the_matrix():
    rows = pl.DataFrame({"s": [0.5019, 0.5001, 0.499], "y": [1, 0, 0]})
    found = scorewatch.evaluate(rows, "s", "y", bin_width=0.002)
    assert found.select("concordant", "tied", "tp", "fp").row(0) == (1, 1, 1, 1)


def test_billions_of_positives_do_not_overflow():
    rows = pl.DataFrame({"s": [0.9, 0.1], "y": [1, 0], "n": [3_900_000_000, 2]})
    found = scorewatch.evaluate(rows, "s", "y", weight="n")
    assert found.select("concordant", "average_precision", "ks").row(0) == (7_800_000_000, 1, 1)
