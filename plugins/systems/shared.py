"""Checks and scales that simulated systems share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from harness import Array, InputError

MAX_VALUES = 500_000_000


def check_size(*shape: int) -> None:
    if (values := math.prod(shape)) > MAX_VALUES:
        raise InputError(
            f"these sizes make {values:,} values in one problem, and the limit is "
            f"{MAX_VALUES:,}. Use fewer or shorter trajectories."
        )


def check_span(context: int, horizon: int, steps: int) -> None:
    if context + horizon > steps:
        raise InputError(
            f"context {context} + horizon {horizon} exceeds the {steps} simulated steps. "
            f"Raise `steps` to at least {context + horizon}."
        )


def fluctuation(training: Sequence[Array], context: int) -> Array:
    """Each channel's variance within the first context of a training trajectory."""
    return np.mean([states[:context].var(axis=0) for states in training], axis=0)


def lyapunov_exponent(
    advance: Callable[[Array], Array], states: Array, duration: float, legs: int
) -> float:
    """The mean growth rate of small separations, renormalised after each leg of `duration`."""
    size, growth = 1e-8, []
    # Differences between states respect whatever the flow conserves, such as a field's mean.
    offsets = size * (states - np.roll(states, 1, axis=0))
    for _ in range(legs):
        states, nearby = np.split(advance(np.vstack([states, states + offsets])), 2)
        distance = np.linalg.norm(nearby - states, axis=1, keepdims=True) + 1e-300
        offsets = (nearby - states) * size / distance
        growth.append(np.log(distance / size) / duration)
    return float(np.round(np.mean(growth[legs // 6 :]), 3))


def time_unit(exponent: float) -> dict[str, Any]:
    """A problem's time unit: its Lyapunov time, if it is chaotic."""
    return (
        {"time_unit": 1 / exponent, "time_unit_name": "Lyapunov times"} if exponent > 0.01 else {}
    )
