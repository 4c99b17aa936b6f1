"""Estimates with 95% intervals, for cases that come in independent units.

Every unit weighs the same. Failures are infinite values.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from harness.results import summarise
from harness.values import Array

LEVEL = 0.05
BOOTSTRAP_DRAWS = 2000


class Sample(NamedTuple):
    """`units` numbers each value's unit from 0.

    `widening` multiplies standard errors, where neighbouring units are not quite independent.
    """

    values: Array
    units: Array
    widening: float = 1.0


class Estimate(NamedTuple):
    """`p` tests against zero. It is NaN, as is the interval, with fewer than two units."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    units: int = 0


def estimate(sample: Sample, statistic: str) -> Estimate:
    if not len(sample.values):
        return Estimate()
    with np.errstate(all="ignore"):
        return _mean(*sample) if statistic == "mean" else _median(*sample)


def unit_means(values: Array, units: Array) -> Array:
    return np.bincount(units, values) / np.bincount(units)


def by_unit(sample: Sample, statistic: str) -> Sample:
    """One value for each unit. Failures on both sides that leave it undefined make it a tie."""
    units = np.unique(sample.units)
    values = np.array([summarise(sample.values[sample.units == one], statistic) for one in units])
    return Sample(np.where(np.isnan(values), 0, values), units)


def unpaired(one: Estimate, other: Estimate) -> Estimate:
    """The difference of independent estimates. Distances to the limits add in quadrature."""
    value, units = one.value - other.value, min(one.units, other.units)
    with np.errstate(all="ignore"):
        below = np.hypot(one.value - one.low, other.high - other.value)
        above = np.hypot(one.high - one.value, other.value - other.low)
        error = (below if value > 0 else above) / _critical(units)
        return Estimate(value, value - below, value + above, _p(value, error, units), units)


def bootstrap(sample: Sample, statistic: str) -> tuple[float, float]:
    """Percentiles from resampling units, then cases within them. It does not hold its level."""
    values, units, _ = sample
    if not units.any():
        return np.nan, np.nan
    rng, sizes = np.random.default_rng(0), np.bincount(units)
    values, starts = values[np.argsort(units, kind="stable")], sizes.cumsum() - sizes
    reduce, draws = np.mean if statistic == "mean" else np.median, []
    with np.errstate(all="ignore"):
        for drawn in rng.integers(len(sizes), size=(BOOTSTRAP_DRAWS, len(sizes))):
            owner = np.repeat(drawn, sizes[drawn])
            within = (rng.random(len(owner)) * sizes[owner]).astype(int)
            draws.append(reduce(values[starts[owner] + within]))
    low, high = np.quantile(draws, [LEVEL / 2, 1 - LEVEL / 2], method="nearest")
    return low, high


def holm(p: Array) -> Array:
    """Adjusted so that the chance of any false finding is at most the level. NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _critical(count: int) -> float:
    return stdtrit(count - 1, 1 - LEVEL / 2)


def _p(gap: float, error: float, count: int) -> float:
    if count < 2:
        return np.nan
    return 2 * stdtr(count - 1, -abs(np.divide(gap, error))) if gap else 1.0


def _standard_error(observations: Array) -> float:
    count = len(observations)
    return np.sqrt(np.square(observations - observations.mean()).sum() / (count * (count - 1)))


def _mean(values: Array, units: Array, widening: float) -> Estimate:
    """A t interval on the units' means.

    A failure makes the mean infinite. The evidence is then weighed with failures at the largest
    finite value, and can only ever count against the side that failed.
    """
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
    means = unit_means(np.clip(values, -largest, largest) / largest, units)
    centre, error = means.mean() * largest, widening * _standard_error(means) * largest
    value, count = unit_means(values, units).mean(), len(means)
    if count < 2:
        return Estimate(value, units=count)
    up, down = np.isposinf(values).any(), np.isneginf(values).any()
    favours_a_failure = up if centre < 0 else down
    return Estimate(
        value,
        -np.inf if down else centre - _critical(count) * error,
        np.inf if up else centre + _critical(count) * error,
        1.0 if favours_a_failure else _p(centre, error, count),
        count,
    )


def _median(values: Array, units: Array, widening: float) -> Estimate:
    """The candidates at which a t test finds that a unit's share of values below is one half."""
    order = np.argsort(values)
    values, units, sizes = values[order], units[order], np.bincount(units)
    count, in_units, starts = len(sizes), np.argsort(units, kind="stable"), sizes.cumsum() - sizes

    # The mean and variance of the shares, just above each value in turn.
    place = np.empty(len(values))
    place[in_units] = np.arange(len(values)) - np.repeat(starts, sizes)
    share = np.cumsum(1 / sizes[units]) / count
    squares = np.cumsum((2 * place + 1) / np.square(sizes[units])) / count
    value = float(_midpoint(*values[np.searchsorted(share, [0.5 - 1e-10, 0.5 + 1e-10])]))
    if count < 2:
        return Estimate(value, units=count)
    errors = widening * np.sqrt(np.maximum(squares - np.square(share), 0) / (count - 1))
    excess = np.r_[0.5, np.abs(share - 0.5) - _critical(count) * errors]
    low = min(value, _limit(values, excess, value))
    high = max(value, -_limit(-values[::-1], excess[::-1], -value))

    # Shares move in steps, so the test allows for half a step, as a sign test does.
    below = unit_means((1 - np.sign(values)) / 2, units)
    gap = max(abs(below.mean() - 0.5) - 0.5 / len(values), 0)
    p = _p(gap, widening * _standard_error(below), count)

    # If units differ widely, all of them can lie on one side by chance, and their shares then
    # show no variance. So evidence beyond that chance must come from the units' own medians too.
    chance = 2.0 ** (1 - count)
    if p < chance or chance > LEVEL:
        lower, upper = (values[in_units[starts + (sizes - odd) // 2]] for odd in (1, 0))
        medians = _mean(_midpoint(lower, upper), np.arange(count), widening)
        p = max(p, min(chance, medians.p))
        if chance > LEVEL and np.isfinite(medians.value):
            low, high = min(low, medians.low), max(high, medians.high)
    return Estimate(value, low, high, p, count)


def _limit(values: Array, excess: Array, default: float) -> float:
    """Where the test first accepts, between sorted values. `excess[k]` has k values below it."""
    first = np.argmax(excess <= 0)
    if not first:
        return default
    position = max(first - 1.5 + excess[first - 1] / (excess[first - 1] - excess[first]), 0)
    outer, inner = values[int(position)], values[min(int(position) + 1, len(values) - 1)]
    return outer + position % 1 * (inner - outer) if np.isfinite(inner - outer) else outer


def _midpoint(lower: Array, upper: Array) -> Array:
    return np.where(lower == -upper, 0.0, lower / 2 + upper / 2)
