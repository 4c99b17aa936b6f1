"""The Kuramoto-Sivashinsky equation, a chaotic periodic field."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Array, Cases, Grid, InputError, Problem, System

from .shared import check_size, lyapunov_exponent, time_unit

_LONGEST_STEP = 0.125
_SPIN_UP = 200.0


class KuramotoSivashinsky(System):
    """u_t = −u u_x − u_xx − u_xxxx on a periodic interval of `length`.

    It is solved spectrally, by exponential RK4 with dealiasing. Unless given, the Lyapunov
    exponent is measured.
    """

    citation = "Kassam and Trefethen (2005), for the solver"
    length: PositiveFloat = 22.0
    points: Annotated[int, Field(ge=16, le=4096)] = 64
    dt: Annotated[PositiveFloat, Field(le=100)] = 0.25
    steps: PositiveInt = 2000
    training_trajectories: PositiveInt = 16
    validation_cases: NonNegativeInt = 16
    test_cases: PositiveInt = 32
    lyapunov_exponent: PositiveFloat | None = None

    def __post_init__(self) -> None:
        if self.points < 1.4 * self.length:
            raise InputError(f"a length of {self.length:g} needs {1.4 * self.length:.0f} `points`.")

    def defaults(self) -> dict[str, Any]:
        return {"context": 256, "horizon": 400, "metrics": ["vpt", "error_curve", "scaled_rmse"]}

    def problem(self, name: str, context: int, horizon: int, rng: np.random.Generator) -> Problem:
        training, validation, test = rng.spawn(3)
        exponent = self.lyapunov_exponent or self._exponent()
        steps = context + horizon
        return Problem(
            dt=self.dt,
            training=self.simulate(self.training_trajectories, self.steps, training),
            training_groups=np.zeros(self.training_trajectories),
            validation=Cases(self.simulate(self.validation_cases, steps, validation)),
            test=Cases(self.simulate(self.test_cases, steps, test)),
            grid=Grid((self.points,), (self.length,), periodic=True),
            **time_unit(exponent),
        )

    def simulate(self, count: int, steps: int, rng: np.random.Generator) -> Array:
        check_size(count, steps, self.points)
        starts = rng.normal(0, 0.5, (count, self.points))
        starts -= starts.mean(axis=1, keepdims=True)
        return self.advance(self.advance(starts, _SPIN_UP, 1)[:, 0], self.dt, steps)

    def advance(self, fields: Array, dt: float, steps: int) -> Array:
        """The `steps` samples after each of (case, point) fields."""
        substeps = math.ceil(dt / _LONGEST_STEP)
        h, k = dt / substeps, 2 * np.pi * np.fft.rfftfreq(self.points, self.length / self.points)
        derivative = -0.5j * k * (np.arange(len(k)) <= self.points / 3)
        whole, half = np.exp(h * (k**2 - k**4)), np.exp(h * (k**2 - k**4) / 2)
        # Means over a circle avoid the cancellation that these formulas have near zero.
        z = h * (k**2 - k**4)[:, None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
        stage, outer, middle, last = (
            h * values.mean(axis=1).real
            for values in (
                (np.exp(z / 2) - 1) / z,
                (-4 - z + np.exp(z) * (4 - 3 * z + z**2)) / z**3,
                2 * (2 + z + np.exp(z) * (z - 2)) / z**3,
                (-4 - 3 * z - z**2 + np.exp(z) * (4 - z)) / z**3,
            )
        )

        def transport(spectrum: Array) -> Array:
            return derivative * np.fft.rfft(np.square(np.fft.irfft(spectrum, self.points)))

        spectrum, path = np.fft.rfft(fields), np.empty((len(fields), steps, self.points))
        for step in range(steps):
            for _ in range(substeps):
                first = transport(spectrum)
                midway = half * spectrum + stage * first
                second = transport(midway)
                third = transport(half * spectrum + stage * second)
                fourth = transport(half * midway + stage * (2 * third - first))
                spectrum = (
                    whole * spectrum + outer * first + middle * (second + third) + last * fourth
                )
            path[:, step] = np.fft.irfft(spectrum, self.points)
        return path

    def _exponent(self) -> float:
        states = self.simulate(16, 1, np.random.default_rng(0))[:, 0]
        return lyapunov_exponent(
            lambda fields: self.advance(fields, 20.0, 1)[:, 0], states, 20.0, 30
        )
