"""What is kept of a forecast besides its scores: diagnostics, equations and a few examples."""

import math
from dataclasses import dataclass, field

import numpy as np

from harness.method import Forecast, Setting
from harness.runner.cases import Batch, CaseSet
from harness.values import Array, Equations

EXAMPLE_CHANNELS = 8
EXAMPLE_POINTS_PER_AXIS = {1: 64, 2: 32}
EXAMPLE_VALUES = 8192


@dataclass(frozen=True, eq=False)
class Example:
    """One case, thinned for pictures. Each array is float32 (step, point)."""

    context: Array
    future: Array
    forecast: Array


@dataclass(frozen=True, eq=False)
class Thinning:
    """The steps and points that examples keep. A channel of -1 is a masked point."""

    context_steps: Array
    future_steps: Array
    channels: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, setting: Setting) -> "Thinning":
        channels = np.arange(min(setting.channels, EXAMPLE_CHANNELS))
        shape: tuple[int, ...] = ()
        if (grid := setting.grid) and len(grid.shape) in EXAMPLE_POINTS_PER_AXIS:
            points = np.full(grid.shape, -1)
            points[np.ones(grid.shape, bool) if grid.mask is None else grid.mask] = np.arange(
                setting.channels
            )
            most = EXAMPLE_POINTS_PER_AXIS[len(grid.shape)]
            points = points[tuple(slice(None, None, math.ceil(n / most)) for n in grid.shape)]
            channels, shape = points.ravel(), points.shape
        longest = max(setting.horizon, setting.context_length)
        stride = math.ceil(longest * len(channels) / EXAMPLE_VALUES)
        context_steps = np.arange(0, -setting.context_length, -stride)[::-1]
        return cls(context_steps, np.arange(setting.horizon, 0, -stride)[::-1], channels, shape)

    def apply(self, states: Array, steps: Array) -> Array:
        """Steps count from the origin, so the last row of a context is step 0."""
        kept = states[steps - 1][:, self.channels]
        return np.where(self.channels >= 0, kept, np.nan).astype(np.float32)


@dataclass(eq=False)
class Details:
    """`equations` holds each distinct set once, with the cases that it belongs to."""

    diagnostics: dict[str, Array] = field(default_factory=dict)
    equations: dict[tuple[tuple[str, ...], bytes], list[int]] = field(default_factory=dict)
    examples: dict[int, Example] = field(default_factory=dict)

    def add(self, forecast: Forecast, batch: Batch, cases: CaseSet) -> None:
        for name, values in forecast.diagnostics.items():
            if values.ndim == 1 and values.dtype.kind in "fiub":
                self.diagnostics.setdefault(name, np.full(len(cases), np.nan))[batch.cases] = values
        if forecast.equations:
            self._add_equations(forecast.equations, batch)
        for row in np.flatnonzero(np.isin(batch.cases, cases.examples())):
            thinning = Thinning.of(cases.setting)
            self.examples[int(batch.cases[row])] = Example(
                thinning.apply(batch.observed[row], thinning.context_steps),
                thinning.apply(batch.future[row], thinning.future_steps),
                thinning.apply(forecast.states[row], thinning.future_steps),
            )

    def _add_equations(self, equations: Equations, batch: Batch) -> None:
        for case, coefficients in zip(batch.cases.tolist(), equations.coefficients, strict=True):
            self.equations.setdefault((equations.terms, coefficients.tobytes()), []).append(case)
