"""A periodic field that is transported and smoothed, solved exactly."""

from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Array, Blowup, Cases, Grid, InputError, Problem, System

from .shared import check_size, fluctuation

Pairs = tuple[tuple[float, NonNegativeFloat], ...]

_SWEEP = tuple((100 ** (j / 19), 10 ** (-3 - 3 * j / 19)) for j in range(20))
_REFERENCE_POINTS = 256


class AdvectionDiffusion(System):
    """u_t + c u_x = ν u_xx on the periodic unit interval.

    `pairs` of (c, ν) supply training, validation and `id` test trajectories; `heldout_pairs`
    supply test trajectories alone. A `random` start has normal coefficients on wavenumbers 1 to
    `modes`, and a peak of 1. With `sine`, test trajectories start from sin 2πx, and the others
    from sines of random phase.
    """

    pairs: Pairs = _SWEEP[:10]
    heldout_pairs: Pairs = _SWEEP[10:]
    points: PositiveInt = 256
    modes: PositiveInt = 6
    dt: PositiveFloat = 1 / 2048
    start: Literal["random", "sine"] = "random"
    training_trajectories: PositiveInt = 32
    validation_trajectories: NonNegativeInt = 8
    test_trajectories: PositiveInt = 16

    def __post_init__(self) -> None:
        if self.points <= 2 * self.modes:
            raise InputError(f"{self.modes} modes need more than {2 * self.modes} `points`.")
        if not self.pairs:
            raise InputError("`pairs` needs at least one [speed, diffusivity] to train on.")

    def defaults(self) -> dict[str, Any]:
        return {"context": 32, "noise": [0, 0.01, 0.05], "metrics": ["nrmse"]}

    def problem(self, name: str, context: int, horizon: int, rng: np.random.Generator) -> Problem:
        steps, every = context + horizon, self.pairs + self.heldout_pairs
        counts = (self.training_trajectories, self.validation_trajectories, self.test_trajectories)
        check_size(len(every), sum(counts), steps, self.points)
        streams = rng.spawn(3)
        training = self._cases(self.pairs, counts[0], steps, streams[0], False)
        return Problem(
            dt=self.dt,
            training=training.trajectories,
            training_groups=training.groups,
            validation=self._cases(self.pairs, counts[1], steps, streams[1], False),
            test=self._cases(every, counts[2], steps, streams[2], True),
            noise_scale=float(np.sqrt(fluctuation(list(training.trajectories), context).mean())),
            grid=Grid((self.points,), (1.0,), periodic=True),
            blowup=Blowup(size="max", reference="future"),
        )

    def _cases(
        self, pairs: Pairs, count: int, steps: int, rng: np.random.Generator, is_test: bool
    ) -> Cases:
        wavenumbers = 2 * np.pi * np.arange(1, self.modes + 1)
        times = self.dt * np.arange(steps)[:, None]
        trajectories: list[Array] = []
        for (speed, diffusivity), own in zip(pairs, rng.spawn(len(pairs)), strict=True):
            growth = np.exp(-(diffusivity * wavenumbers + 1j * speed) * wavenumbers * times)
            trajectories.extend(
                _field(self._starts(count, own, is_test)[:, None] * growth, self.points)
            )
        index = np.repeat(np.arange(len(pairs)), count)
        speeds, diffusivities = np.array(pairs)[index].T
        return Cases(
            trajectories,
            groups=[f"pair {j}" for j in index],
            splits=np.where(index < len(self.pairs), "id", "heldout"),
            truth={"speed": speeds, "diffusivity": diffusivities},
        )

    def _starts(self, count: int, rng: np.random.Generator, is_test: bool) -> Array:
        if self.start == "sine":
            phases = np.zeros(count) if is_test else rng.uniform(0, 2 * np.pi, count)
            return np.outer(-1j * np.exp(1j * phases), np.arange(self.modes) == 0)
        coefficients = rng.standard_normal((count, self.modes, 2)) @ np.array([1, 1j])
        # The peak is taken on a fixed grid, so that `points` samples one and the same field.
        reference = _field(coefficients, max(_REFERENCE_POINTS, 8 * self.modes))
        return coefficients / np.abs(reference).max(axis=1, keepdims=True)


def _field(coefficients: Array, points: int) -> Array:
    """Re Σ_k a_k exp(2πikx), for k from 1."""
    spectrum = np.insert(coefficients / 2, 0, 0, axis=-1)
    return np.fft.irfft(spectrum, points, norm="forward")
