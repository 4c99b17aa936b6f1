"""Test functions that move a derivative off noisy data, by integration by parts."""

import functools

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from harness import Array


@functools.cache
def quadrature(window: int, modes: int, exponent: int, dt: float) -> tuple[Array, Array]:
    """Trapezoidal weights (sample, mode) for ∫φ·f dt and for −∫φ′·x dt.

    φ_k(s) = (1 − s²)^exponent P_k(s), with s from −1 to 1 over the window.
    """
    s = np.linspace(-1, 1, window)
    bump = Polynomial([1, 0, -1]) ** exponent
    functions = [bump * Legendre.basis(k).convert(kind=Polynomial) for k in range(modes)]
    trapezoid = np.r_[0.5, np.ones(window - 2), 0.5][:, None] * dt
    values = np.column_stack([function(s) for function in functions])
    slopes = np.column_stack([function.deriv()(s) for function in functions])
    return trapezoid * values, -trapezoid * slopes * 2 / ((window - 1) * dt)


def birkhoff_weights(count: int) -> Array:
    """exp(−1/(u(1 − u))) for u from 0 to 1, with mean 1. Fewer than three are left uniform."""
    if count < 3:
        return np.ones(count)
    u = np.linspace(0, 1, count)[1:-1]
    weights = np.pad(np.exp(-1 / (u * (1 - u))), 1)
    return weights / weights.mean()
