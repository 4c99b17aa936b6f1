"""Gradient descent on a delay regression, with the tokens whitened between its steps.

A token is a few delayed states x, and its value r is the increment that followed. One loop is

    r ← r − step · X Xᵀ r / ‖X‖²_F,    X ← X − whitening · X Xᵀ X / ‖X‖²_F

Both only rescale the singular directions of X, so the loops run on one number for each.
The weights and the arrays may be NumPy's, to forecast, or PyTorch's, to train.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from harness import Array

# A share of ‖X‖²_F. Without it, enough loops would inflate directions that hold only rounding.
_RIDGE = 1e-12


class Regression(NamedTuple):
    """Increments ≈ (tokens @ inward * gains) @ outward, where least squares has gains 1 / spectrum.

    `rows` are the (case, time, channel) states that it was made from.
    """

    rows: Any
    spectrum: Any
    inward: Any
    outward: Any


def tokens_of(rows: Array, delays: int, stride: int) -> Array:
    """(case, time, feature): the delayed states, oldest first, and a constant."""
    count = rows.shape[1] - (delays - 1) * stride
    delayed = [rows[:, lag * stride : lag * stride + count] for lag in range(delays)]
    return np.concatenate([*delayed, np.ones_like(delayed[0][..., :1])], axis=2)


def regression(rows: Array, delays: int, stride: int) -> Regression:
    tokens = tokens_of(rows, delays, stride)[:, :-1]
    increments = np.diff(rows, axis=1)[:, -tokens.shape[1] :]
    if tokens.shape[1] >= tokens.shape[2]:
        spectrum, inward = np.linalg.eigh(tokens.mT @ tokens)
        outward = inward.mT @ (tokens.mT @ increments)
    else:
        spectrum, directions = np.linalg.eigh(tokens @ tokens.mT)
        inward, outward = tokens.mT @ directions, directions.mT @ increments
    spectrum = spectrum.clip(min=0) + _RIDGE * spectrum.sum(axis=1, keepdims=True)
    return Regression(rows, spectrum[:, None], inward, outward)


def gains(spectrum: Any, step: Any, whitening: Any, loops: int) -> Any:
    """How much of each direction has been fitted after `loops`, over its eigenvalue."""
    found, unfitted, power = 0 * spectrum, 1.0, spectrum
    for _ in range(loops):
        power = power / power.sum(-1)[..., None]
        fitted = step * power * unfitted
        found, unfitted = found + fitted, unfitted - fitted
        power = power * (1 - whitening * power) ** 2
    return found / spectrum


def roll_out(
    fit: Regression, gain: Any, delays: int, stride: int, horizon: int, library: ModuleType = np
) -> Any:
    span, outward = (delays - 1) * stride + 1, gain.mT * fit.outward
    rows = [fit.rows[:, lag, None] for lag in range(-span, 0)]
    constant = library.ones_like(rows[0][..., :1])
    for _ in range(horizon):
        token = library.concatenate([*rows[-span::stride], constant], axis=2)
        rows.append(rows[-1] + token @ fit.inward @ outward)
    return library.concatenate(rows[span:], axis=1)
