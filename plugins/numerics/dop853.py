"""One compiled Dormand-Prince 8(5,3) integrator, for any field that is compiled to C."""

from typing import Any

import numba
import numpy as np
from scipy.integrate import DOP853

from harness import Array

from .compiled import kernel

_VECTOR = numba.types.CPointer(numba.float64)
# field(time, state, rates)
FIELD = numba.void(numba.float64, _VECTOR, _VECTOR)

TOLERANCE = 1e-12
# A trajectory that needs more steps than this for one sample is blowing up, or hopelessly stiff.
MAX_STEPS = 100_000


def integrate(field: Any, starts: Array, dt: float, steps: int) -> Array:
    """The `steps` samples after each start, which is at time 0. A blow-up is NaN from there on."""
    path = np.full((len(starts), steps, starts.shape[1]), np.nan)
    tableau = np.vstack([DOP853.A, DOP853.B, DOP853.E5[:-1], DOP853.E3[:-1]])
    for start, samples in zip(starts, path, strict=True):
        _integrate(field, tableau, DOP853.C.copy(), start.astype(float), float(dt), samples)
    return path


@kernel(reorder=False)
def _combine(weights: Array, rates: Array, stages: int, channel: int) -> float:
    total = 0.0
    for stage in range(stages):
        total += weights[stage] * rates[stage, channel]
    return total


@kernel(reorder=False)
def _integrate(
    field: Any, tableau: Array, nodes: Array, state: Array, dt: float, samples: Array
) -> None:
    """Steps end on the samples, so nothing is interpolated. `tableau` ends with B, E5 and E3."""
    stages, channels = len(nodes), len(state)
    rates, trial, longest = np.empty((stages, channels)), np.empty(channels), dt
    for sample in range(len(samples)):
        left = dt
        for _ in range(MAX_STEPS):
            step = left / np.ceil(left / longest)
            for stage in range(stages + 1):
                for c in range(channels):
                    trial[c] = state[c] + step * _combine(tableau[stage], rates, stage, c)
                if stage < stages:
                    time = (sample + 1) * dt - left + nodes[stage] * step
                    field(time, trial.ctypes, rates[stage].ctypes)
            fifth = third = 0.0
            for c in range(channels):
                scale = TOLERANCE * (1 + abs(state[c]))
                fifth += (_combine(tableau[-2], rates, stages, c) / scale) ** 2
                third += (_combine(tableau[-1], rates, stages, c) / scale) ** 2
            error = step * fifth / np.sqrt((fifth + 0.01 * third) * channels + 1e-300)
            growth = 0.9 / np.sqrt(np.sqrt(np.sqrt(error)))
            longest = step * (min(growth, 10.0) if growth > 0.2 else 0.2)
            if error <= 1:
                for c in range(channels):
                    state[c] = trial[c]
                left -= step
                if left == 0:
                    break
        if left != 0:
            return
        for c in range(channels):
            samples[sample, c] = state[c]
