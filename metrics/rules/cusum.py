"""Tell a change from noise. Arrays have a row per step and a column per series, and are NaN where a series has ended.

Every estimate at a step uses only earlier steps, so a new window never changes the verdict on an old one.
"""

from typing import NamedTuple

import numpy as np

from scorewatch.metrics.rules.arrays import Flags, Floats, Indices

FAR_LAGS = (5, 10)
MOST_MEMORY = 0.92
FEW_WINDOWS = 8
OUTLIER = 3.0  # standard deviations, beyond which a window teaches nothing more about what is normal
LEARNING_DELAY = (2, 7)  # steps, so that a change is not taken for normal variation before it is found
REFERENCE_ERRORS = 2.2


class Chart(NamedTuple):
    """A one-sided CUSUM (Page, 1954), in standard deviations."""

    slack: float
    """What each window may be off by before it counts."""
    alarm: float
    """The sum that opens an incident. The sum is capped here, and the incident closes when it is back at zero."""
    longest_step: Floats | float = np.inf


SLOW = Chart(slack=0.4, alarm=6.3, longest_step=2.5)
SUDDEN = Chart(slack=2.0, alarm=2.6)


class Baseline(NamedTuple):
    level: Floats
    """Per series: the reference's mean."""
    error: Floats
    """The standard error of that mean."""
    spread: Floats
    """The standard deviation of a healthy window."""
    lasting_spread: Floats
    """The same, widened for variation that carries over from one window to the next."""
    weights: Floats


class Anchor(NamedTuple):
    """A level that is known without any window, for the series that have none in the reference."""

    level: Floats | float = 0.0
    error: Floats | float = 0.0
    doubt: float = 0.0
    """The variation between windows to assume until some have been seen."""


def fit(value: Floats, size: Floats, variance: Floats, in_reference: Flags, calm: float, anchor: Anchor) -> Baseline:
    """`variance` is each window's own sampling variance, and `calm` the least variation that any model has."""
    n_reference = in_reference.sum(axis=0)
    # A small window's own variance is as noisy as its value, so weights come from the reference's, scaled by size.
    unit = mean(variance * size, size * in_reference)
    anchored = n_reference == 0
    sampling = np.where(anchored, variance, unit / size)
    centre = np.where(anchored, anchor.level, _quantile(value, in_reference, 0.5))
    scale = (_quantile(np.abs(value - centre), in_reference, 0.9) / 1.645) ** 2
    scale += calm**2 * (1 + 12 / np.maximum(n_reference, 1)) + anchored * anchor.doubt**2
    ordinary = np.where(_in_wild_run((value - centre) / np.sqrt(np.maximum(scale, sampling))), np.nan, value)
    wobble, lasting = _variation(ordinary, sampling, scale, n_reference, calm)
    doubt = anchored * anchor.doubt**2 / (1 + np.arange(len(value))[:, None] / FEW_WINDOWS) ** 2
    wobble, lasting = wobble + doubt, lasting + doubt

    weights = 1 / (sampling + np.take_along_axis(wobble, np.maximum(n_reference - 1, 0)[None], axis=0))
    shares = np.where(in_reference, weights, 0)
    shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
    reach = (OUTLIER + 1) * np.sqrt(scale + np.maximum(sampling, variance))
    level = np.nansum(shares * np.clip(value, centre - reach, centre + reach), axis=0)
    error = np.sqrt(np.nansum(shares**2 * sampling, axis=0) + (shares**2).sum(axis=0) * lasting)
    level, error = np.where(anchored, anchor.level, level), np.where(anchored, anchor.error, error)
    sampling = np.maximum(sampling, variance)
    return Baseline(level, error, np.sqrt(sampling + wobble), np.sqrt(sampling + lasting), weights)


def mean(values: Floats, weights: Floats) -> Floats:
    """The weighted mean of each series, or 0 where it has no weight."""
    total = np.maximum(np.nansum(weights, axis=0), np.finfo(float).tiny)
    return np.asarray(np.nansum(values * weights, axis=0) / total)


def evidence(change: Floats, spread: Floats, error: Floats, least: Floats, chart: Chart) -> Floats:
    """The chart's sum at each step, as a share of its alarm. A NaN change adds nothing."""
    allowance = np.maximum(least, np.hypot(chart.slack * spread, REFERENCE_ERRORS * error))
    steps = np.minimum((change - allowance) / spread, chart.longest_step) / chart.alarm
    steps[np.isnan(steps)] = 0
    total = steps.cumsum(axis=0)
    sums: Floats = total - np.minimum.accumulate(np.minimum(total, 0), axis=0)
    # The cap makes it a true recurrence, but only for the few series that reach it.
    alarmed = (sums >= 1).any(axis=0)
    if alarmed.any():
        sums[:, alarmed] = _capped_sums(steps[:, alarmed])
    return sums


def _capped_sums(steps: Floats) -> Floats:
    """s = clip(s + step, 0, 1). Such maps compose into one of the same form, so log2(steps) passes do it."""
    shift, low, high = steps.copy(), np.zeros_like(steps), np.ones_like(steps)
    for reach in (2**power for power in range(len(steps).bit_length())):
        now, before = np.s_[reach:], np.s_[:-reach]
        low[now], high[now] = [np.clip(bound[before] + shift[now], low[now], high[now]) for bound in (low, high)]
        shift[now] = shift[now] + shift[before]
    return np.clip(shift, low, high)


def _in_wild_run(distance: Floats) -> Flags:
    """Far out, as is a neighbour on the same side. That is a fault, and to learn from it would hide the next one."""
    side = np.trunc(np.clip(distance / OUTLIER, -1, 1))
    pairs = np.pad(side[1:] * side[:-1] > 0, ((1, 1), (0, 0)))
    return np.asarray(pairs[1:] | pairs[:-1])


def _variation(
    value: Floats, sampling: Floats, scale: Floats, n_reference: Indices, calm: float
) -> tuple[Floats, Floats]:
    """The variance of the true figure between windows, alone and widened for what carries over between them.

    Both come from differences between windows, which a lasting change disturbs only briefly.
    """
    steps = np.arange(len(value))[:, None]
    known = np.clip(np.maximum(n_reference - 1, steps - 1 - np.clip(n_reference // 4, *LEARNING_DELAY)), 0, None)
    flat = known * value.shape[1] + np.arange(value.shape[1])

    def excess(lags: tuple[int, ...]) -> tuple[Floats, Floats]:
        sums = np.zeros((3, *value.shape))
        for lag in lags:
            chance = (sampling[lag:] + sampling[:-lag]) / 2
            typical = chance + scale
            squared = np.minimum((value[lag:] - value[:-lag]) ** 2 / 2, OUTLIER**2 * typical)
            weight, usable = 1 / typical**2, ~np.isnan(squared)
            for total, term in zip(sums, (weight, weight * (squared - chance), (weight * chance) ** 2), strict=True):
                np.add(total[lag:], term, out=total[lag:], where=usable)
        total, found, noise = (each.cumsum(axis=0).take(flat) for each in sums)
        total = np.maximum(total, np.finfo(float).tiny)
        return found / total, np.sqrt((2 + len(lags)) * noise) / total

    (near, near_error), (far, far_error) = excess((1,)), excess(FAR_LAGS)
    seen = known + 1
    # Only what chance cannot explain counts, and an estimate from few windows is taken to be on the low side.
    caution = 1 + FEW_WINDOWS / np.maximum(seen, 3 * FEW_WINDOWS)
    wobble = np.maximum(np.maximum(near - near_error, far - far_error) * caution, calm**2 * (1 + 4 / seen))
    memory = np.clip(1 - np.maximum(near, 0) / np.maximum(far, calm**2), 0, 1) + 3 / np.sqrt(seen + 4)
    memory = np.minimum(memory, MOST_MEMORY)
    # Memory multiplies the variance many times over, so it needs firmer evidence.
    carried = np.maximum(far - 3 * far_error, 0) * caution * 2 * memory / (1 - memory)
    return wobble, wobble + carried


def _quantile(values: Floats, chosen: Flags, share: float) -> Floats:
    """The quantile of each series' chosen values, which are its first ones, or 0 where there are none."""
    count = chosen.sum(axis=0)
    head = np.s_[: max(count.max(), 1)]
    ordered = np.sort(np.where(chosen[head], values[head], np.inf), axis=0)
    at = np.rint(share * np.maximum(count - 1, 0)).astype(np.intp)
    found = np.take_along_axis(ordered, at[None], axis=0)[0]
    quantiles: Floats = np.where(count > 0, found, 0)
    return quantiles
