"""Monomials, given as `powers` (term, channel): the exponent of each channel in each term."""

import functools
import itertools
from collections.abc import Iterable

import numpy as np

from harness import Array


@functools.cache
def powers_up_to(channels: int, degree: int) -> Array:
    """Every monomial by rising degree, in the order of PySINDy and scikit-learn."""
    powers = np.array(
        [
            np.bincount(np.array(factors, dtype=int), minlength=channels)
            for order in range(degree + 1)
            for factors in itertools.combinations_with_replacement(range(channels), order)
        ]
    )
    powers.flags.writeable = False
    return powers


def names(powers: Array) -> tuple[str, ...]:
    return tuple(
        " ".join(f"x{i}" if row[i] == 1 else f"x{i}^{row[i]}" for i in np.flatnonzero(row)) or "1"
        for row in powers
    )


def powers_of(terms: Iterable[Iterable[int]], channels: int) -> Array:
    """Powers from the factors of each term: (0, 0, 2) is x0² x2."""
    return np.array([np.bincount(np.array(term, dtype=int), minlength=channels) for term in terms])


def evaluate(powers: Array, states: Array) -> Array:
    """The value of each term at (..., channel) states: (..., term)."""
    channels = np.ascontiguousarray(np.moveaxis(states, -1, 0))
    values = np.ones((len(powers), *states.shape[:-1]))
    for term, channel in zip(*np.nonzero(powers), strict=True):
        for _ in range(powers[term, channel]):
            values[term] *= channels[channel]
    return np.moveaxis(values, 0, -1)


def jacobian(powers: Array, coefficients: Array) -> tuple[Array, Array]:
    """The terms of ∂f_i/∂x_j, and its coefficients (i, j, term). `powers` hold every divisor."""
    position = {tuple(row): index for index, row in enumerate(powers.tolist())}
    channels = powers.shape[1]
    slopes = np.zeros((channels, channels, len(powers)))
    for term, channel in zip(*np.nonzero(powers), strict=True):
        lowered = position[tuple(powers[term] - (np.arange(channels) == channel))]
        slopes[:, channel, lowered] += powers[term, channel] * coefficients[:, term]
    used = np.flatnonzero(powers.sum(axis=1) < powers.sum(axis=1).max())
    return used, slopes[..., used]


def all_up_to(states: Array, degree: int) -> Array:
    """`evaluate(powers_up_to(...), states)`, with one product for each degree."""
    blocks = [np.ones((*states.shape[:-1], 1)), states]
    for parents, factors in _extensions(states.shape[-1], degree):
        blocks.append(blocks[-1][..., parents] * states[..., factors])
    return np.concatenate(blocks, axis=-1)


@functools.cache
def _extensions(channels: int, degree: int) -> list[tuple[Array, Array]]:
    """For each degree from 2: the monomial of the degree below, and the channel, of each term."""
    extensions, last = [], np.arange(channels)
    for _ in range(degree - 1):
        parents, last = np.nonzero(np.arange(channels) >= last[:, None])
        extensions.append((parents, last))
    return extensions
