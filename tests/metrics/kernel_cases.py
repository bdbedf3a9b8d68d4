"""Seeded windows for the kernels' tests, and the checks that all of them share."""

import numpy as np
import polars as pl
import pytest

from tests.brute_force import picked

WEIGHTINGS = [None, "weight", "sample_weight"]
# Both sides of the sizes at which windows change block, and at which counting changes method.
SIZES = [1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8, 9, 17, 32, 33, 63, 64, 65, 100, 128, 129, 300]
TIED = [-np.inf, -1.0, -0.0, 0.0, 1e-300, 0.5, 0.5 + 2**-53, np.inf]


def scores(rng, n):
    """All distinct, a little tied, heavily tied with infinities, or all the same."""
    kinds = [rng.normal(size=n), rng.normal(size=n).round(1), rng.choice(TIED, n), np.zeros(n)]
    return kinds[rng.choice(4, p=[0.3, 0.3, 0.3, 0.1])]


def windows(seed, columns, weighting):
    """Windows of every size, numbered with gaps. `columns(rng, n)` makes one window's rows."""
    rng = np.random.default_rng(seed)
    frames = []
    for index, n in enumerate(rng.permutation(SIZES)):
        weights = {"weight": rng.integers(1, 4, n), "sample_weight": rng.choice(rng.lognormal(size=5), n)}
        frame = pl.DataFrame(columns(rng, n) | ({weighting: weights[weighting]} if weighting else {}))
        frames.append(frame.with_columns(row=pl.lit(3 * index + 1, pl.UInt32)))
    return pl.concat(frames)


def one_window(**columns):
    return pl.DataFrame(columns).with_columns(row=pl.lit(0, pl.UInt32))


def spelled_out(rows):
    """Each window's number, its columns with every `weight` as repeated rows, and its sample weights."""
    for (number,), window in rows.group_by("row", maintain_order=True):
        if "weight" in window:
            window = window[np.repeat(np.arange(len(window)), window["weight"])]
        columns = {column.name: column.to_numpy() for column in window}
        yield number, columns, columns.get("sample_weight", np.ones(len(window)))


def assert_close(found, expected):
    close = {
        name: pytest.approx(value, rel=1e-9, abs=1e-11) if isinstance(value, float) else value
        for name, value in expected.items()
    }
    assert picked(found, expected) == close


def assert_matches(kernel, rows, brute_force):
    """Each window has the figures of `brute_force(columns, weights)`, and a note just if one is undefined."""
    for found, (number, window, weights) in zip(kernel(rows).to_dicts(), spelled_out(rows), strict=True):
        expected = brute_force(window, weights)
        assert_close(found, expected | {"row": number})
        assert (found["note"] is not None) == (None in expected.values())


def assert_repeatable(kernel, rows):
    """The same bits for shuffled rows and for each window alone, and the same columns for no rows."""
    whole = kernel(rows)
    shuffled = rows.sample(fraction=1, shuffle=True, seed=0).sort("row", maintain_order=True)
    apart = pl.concat(kernel(window) for window in rows.partition_by("row"))
    assert repr(kernel(shuffled).rows()) == repr(apart.rows()) == repr(whole.rows())
    assert kernel(rows.clear()).schema == whole.schema
    assert kernel(rows.clear()).is_empty()


def auc_influence(values, is_positive, weights, *, jackknife):
    """The AUC over all pairs, and a term per row whose squares sum to its variance."""
    above, below = values[is_positive][:, None], values[~is_positive][None, :]
    wins = (above > below) + 0.5 * (above == below)
    shares = [weights[side] / weights[side].sum() for side in (is_positive, ~is_positive)]
    auc = shares[0] @ wins @ shares[1]
    terms = np.empty(len(values))
    for side, placements, share in zip(
        (is_positive, ~is_positive), (wins @ shares[1], shares[0] @ wins), shares, strict=True
    ):
        n = side.sum()
        terms[side] = (placements - auc) * (np.nan if n == 1 else share if jackknife else (n * (n - 1)) ** -0.5)
    return auc, terms


def root_sum_square(terms):
    return None if np.isnan(terms).any() else np.sqrt(terms @ terms)
