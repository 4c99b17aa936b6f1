"""The polynomial equations of the built-in flows, without their parameter values."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from harness import Form

from ..numerics import monomials

X, Y, Z = 0, 1, 2

# An entry is (equation, factors of the term, coefficient).
Entries = Sequence[tuple[int, tuple[int, ...], float]]


def polynomial_form(channels: int, fixed: Entries, parameters: Mapping[str, Entries]) -> Form:
    parts = [fixed, *parameters.values()]
    used = {tuple(sorted(factors)) for part in parts for _, factors, _ in part}
    terms = sorted(used, key=lambda factors: (len(factors), factors))
    coefficients = np.zeros((len(parts), channels, len(terms)))
    for index, part in enumerate(parts):
        for equation, factors, value in part:
            coefficients[index, equation, terms.index(tuple(sorted(factors)))] += value
    powers = monomials.powers_of(terms, channels)
    return Form(tuple(parameters), powers, coefficients[0], coefficients[1:])


LORENZ63 = polynomial_form(
    3,
    [(Y, (Y,), -1), (Y, (X, Z), -1), (Z, (X, Y), 1)],
    {"sigma": [(X, (Y,), 1), (X, (X,), -1)], "rho": [(Y, (X,), 1)], "beta": [(Z, (Z,), -1)]},
)
ROSSLER = polynomial_form(
    3,
    [(X, (Y,), -1), (X, (Z,), -1), (Y, (X,), 1), (Z, (X, Z), 1)],
    {"a": [(Y, (Y,), 1)], "b": [(Z, (), 1)], "c": [(Z, (Z,), -1)]},
)
CHEN = polynomial_form(
    3,
    [(Y, (X, Z), -1), (Z, (X, Y), 1)],
    {
        "a": [(X, (Y,), 1), (X, (X,), -1), (Y, (X,), -1)],
        "b": [(Z, (Z,), -1)],
        "c": [(Y, (X,), 1), (Y, (Y,), 1)],
    },
)
SPROTT_B = polynomial_form(
    3,
    [(Z, (X, Y), -1)],
    {"a": [(X, (Y, Z), 1)], "b": [(Y, (X,), 1), (Y, (Y,), -1)], "c": [(Z, (), 1)]},
)


@functools.cache
def lorenz96_form(size: int) -> Form:
    fixed: list[tuple[int, tuple[int, ...], float]] = []
    for i in range(size):
        before = (i - 1) % size
        fixed += [
            (i, ((i + 1) % size, before), 1),
            (i, ((i - 2) % size, before), -1),
            (i, (i,), -1),
        ]
    return polynomial_form(size, fixed, {"forcing": [(i, (), 1) for i in range(size)]})
