"""Quadratic equations in the coordinates of a context: standardised states, and time from 0 to 1.

Coefficients are (case, channel, term), over `monomials.powers_up_to(channels, 2)`.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness import Array

from . import monomials, weak_form
from .runge_kutta import rk4_path
from .subspace import standardisation

WEAK_WINDOW = 33
_WEAK_STRIDE, _WEAK_MODES, _WEAK_EXPONENT = 16, 2, 4
_LONGEST_STEP = 0.05


@dataclass(frozen=True, eq=False)
class Standardised:
    """`states` are (case, time, channel); `mean` and `spread` are (case, 1, channel)."""

    states: Array
    mean: Array
    spread: Array
    duration: float

    @classmethod
    def of(cls, contexts: Array, dt: float) -> "Standardised":
        mean, spread = standardisation(contexts)
        return cls((contexts - mean) / spread, mean, spread, (contexts.shape[1] - 1) * dt)

    @property
    def step(self) -> float:
        return 1 / (self.states.shape[1] - 1)

    @property
    def substeps(self) -> int:
        return math.ceil(self.step / _LONGEST_STEP)

    def timed_rows(self) -> Array:
        """The states, with time as one more channel."""
        cases, length, _ = self.states.shape
        time = np.broadcast_to(np.linspace(0, 1, length)[:, None], (cases, length, 1))
        return np.concatenate([self.states, time], axis=2)

    def strong_rows(self) -> tuple[Array, Array]:
        """Terms (case, row, term), and the central differences that they should explain."""
        rates = (self.states[:, 2:] - self.states[:, :-2]) / (2 * self.step)
        return monomials.all_up_to(self.states[:, 1:-1], 2), rates

    def weak_rows(self) -> tuple[Array, Array]:
        """The same two sides integrated against test functions, each row scaled to unit RMS."""
        tests = weak_form.quadrature(WEAK_WINDOW, _WEAK_MODES, _WEAK_EXPONENT, self.step)
        values = monomials.all_up_to(self.states, 2), self.states
        sides = [
            sliding_window_view(side, WEAK_WINDOW, axis=1)[:, ::_WEAK_STRIDE] @ test
            for side, test in zip(values, tests, strict=True)
        ]
        rows = np.concatenate(sides, axis=2).mT
        rows = rows.reshape(len(rows), -1, rows.shape[3])
        rows = rows / (np.sqrt(np.square(rows).mean(axis=2, keepdims=True)) + 1e-12)
        channels = self.states.shape[2]
        return rows[..., :-channels], rows[..., -channels:]

    def to_physical(self) -> tuple[Array, Array]:
        """(gain, change), such that gain * coefficients @ change is the equation of the data."""
        cases, _, channels = self.states.shape
        # Row i of `affine` spells entry i of (1, z) in terms of (1, x); a term is a pair of them.
        affine = np.tile(np.eye(channels + 1), (cases, 1, 1))
        affine[:, 1:, 0] = -self.mean[:, 0]
        affine[:, 1:] /= self.spread.mT
        left, right = np.triu_indices(channels + 1)
        pairs = affine[:, left, :, None] * affine[:, right, None, :]
        change = pairs[..., left, right] + pairs[..., right, left] * (left != right)
        return self.spread.mT / self.duration, change

    def roll_out(self, coefficients: Array, horizon: int) -> Array:
        """The forecast from the last state, in the data's units; NaN once it has blown up."""

        def field(states: Array) -> Array:
            return np.einsum("ckm,cm->ck", coefficients, monomials.all_up_to(states, 2))

        path = rk4_path(field, self.states[:, -1], self.step, horizon, self.substeps)
        return path * self.spread + self.mean
