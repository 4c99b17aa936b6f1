"""Stable affine systems, solved exactly."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Array, Blowup, Cases, InputError, Problem, System

from .shared import check_size, check_span, fluctuation

Range = tuple[NonNegativeFloat, NonNegativeFloat]


class LDS(System):
    """Random systems x' = A(x − x*), with damped oscillations and real decays.

    A = S·blockdiag·S⁻¹, where S has singular values between 0.5 and 2. Training systems also
    supply the `id` test cases; validation and `heldout` systems are new. Each case starts at
    t = 0, one standard normal draw from its equilibrium.
    """

    dimension: Annotated[int, Field(ge=1, le=512)] = 8
    oscillations: NonNegativeInt | None = None
    frequency: Range = (1.0, 6.0)
    frequency_gap: NonNegativeFloat = 0.3
    damping: Range = (0.03, 0.15)
    decay: Range = (0.01, 0.15)
    equilibrium_scale: NonNegativeFloat = 6.0
    dt: PositiveFloat = 100 / 2047
    steps: PositiveInt = 2048
    training_systems: PositiveInt = 32
    validation_systems: NonNegativeInt = 8
    heldout_systems: NonNegativeInt = 16
    training_trajectories: PositiveInt = 64
    test_trajectories: PositiveInt = 8

    def __post_init__(self) -> None:
        self.pairs = min(2, self.dimension // 2) if self.oscillations is None else self.oscillations
        if 2 * self.pairs > self.dimension:
            raise InputError(f"{self.pairs} oscillations need a `dimension` of {2 * self.pairs}.")
        if any(low > high for low, high in (self.frequency, self.damping, self.decay)):
            raise InputError("write `frequency`, `damping` and `decay` as [lowest, highest].")
        if (self.pairs - 1) * self.frequency_gap > self.frequency[1] - self.frequency[0]:
            raise InputError("the frequencies do not fit in their range. Lower `frequency_gap`.")
        systems = self.training_systems + self.validation_systems + self.heldout_systems
        training = self.training_systems * self.training_trajectories
        check_size(training + systems * self.test_trajectories, self.steps, self.dimension)

    def defaults(self) -> dict[str, Any]:
        return {"noise": [0, 0.01, 0.05], "metrics": ["nrmse", "nrmse_centered"]}

    def problem(self, name: str, context: int, horizon: int, rng: np.random.Generator) -> Problem:
        check_span(context, horizon, self.steps)
        counts = (self.training_systems, self.validation_systems, self.heldout_systems)
        # A stream for each system, so that one count leaves the other systems as they are.
        seen, tuning, unseen = (
            [_Instance(self, own) for own in role.spawn(count)]
            for role, count in zip(rng.spawn(3), counts, strict=True)
        )
        training = [
            trajectory
            for system in seen
            for trajectory in system.simulate(
                system.training_rng, self.training_trajectories, self.steps
            )
        ]
        splits = ["id"] * len(seen) + ["heldout"] * len(unseen)
        return Problem(
            dt=self.dt,
            training=training,
            training_groups=np.arange(len(training)) // self.training_trajectories,
            validation=self._cases(tuning, ["heldout"] * len(tuning), context + horizon),
            test=self._cases(seen + unseen, splits, context + horizon),
            noise_scale=np.sqrt(fluctuation(training, context)),
            blowup=Blowup(reference="context"),
        )

    def _cases(self, systems: list["_Instance"], splits: list[str], steps: int) -> Cases:
        count = self.test_trajectories
        return Cases(
            [one for system in systems for one in system.simulate(system.case_rng, count, steps)],
            groups=np.repeat([f"system {index}" for index in range(len(systems))], count),
            splits=np.repeat(splits, count),
            truth={
                "equilibrium": np.repeat([system.equilibrium for system in systems], count, axis=0),
                "eigenvalues": np.repeat([system.eigenvalues for system in systems], count, axis=0),
            },
        )


class _Instance:
    def __init__(self, family: LDS, rng: np.random.Generator) -> None:
        size, self.pairs, self.dt = family.dimension, family.pairs, family.dt
        self.training_rng, self.case_rng = rng.spawn(2)
        # Uniform given the gaps, as redrawing would make them, in one draw.
        gaps = family.frequency_gap * np.arange(self.pairs)
        low, high = family.frequency
        frequencies = np.sort(rng.uniform(low, high - gaps.max(initial=0), self.pairs)) + gaps
        spirals = -rng.uniform(*family.damping, self.pairs) + 1j * frequencies
        decays = -rng.uniform(*family.decay, size - 2 * self.pairs)
        self.eigenvalues = np.concatenate([spirals, spirals.conj(), decays])
        self.basis = _haar(size, rng) * rng.uniform(0.5, 2, size) @ _haar(size, rng)
        self.equilibrium = rng.normal(0, family.equilibrium_scale, size)

    def simulate(self, rng: np.random.Generator, count: int, steps: int) -> Array:
        """x* + exp(At)(x₀ − x*), where each pair of modal coordinates turns as a complex number."""
        pairs = self.pairs
        start = np.linalg.solve(self.basis, rng.standard_normal((count, len(self.basis))).T).T
        growth = np.exp(self.dt * np.arange(steps)[:, None] * self.eigenvalues)
        turned = np.r_[pairs : 2 * pairs, :pairs, 2 * pairs : len(self.basis)]
        modal = start[:, None] * growth.real - start[:, None, turned] * growth.imag
        return modal @ self.basis.T + self.equilibrium


def _haar(size: int, rng: np.random.Generator) -> Array:
    orthogonal, triangle = np.linalg.qr(rng.standard_normal((size, size)))
    return orthogonal * np.sign(np.diag(triangle))
