"""Physical parameters read from a Fourier method's multipliers, beside the truth."""

import numpy as np

from harness import Array, Metric, Outcome

from .errors import ratio


class _Readout(Metric):
    """One estimate for each wavenumber from 1, averaged by mode power and never clipped."""

    kind = "whole"
    direction = None
    role = "readout"

    def per_mode(self, multipliers: Array, wavenumbers: Array) -> Array:
        raise NotImplementedError

    def companion(self, name: str) -> str:
        return f"true_{name}"

    def score(self, outcome: Outcome) -> tuple[Array, Array]:
        truth = outcome.truth[self.needs[0]]
        if "multipliers" not in outcome.diagnostics or not (outcome.grid and outcome.grid.lengths):
            return outcome.undefined(), truth
        multipliers, power = (outcome.diagnostics[k][:, 1:] for k in ("multipliers", "mode_power"))
        wavenumbers = 2 * np.pi * np.arange(1, power.shape[1] + 1) / outcome.grid.lengths[0]
        estimates = self.per_mode(np.where(power > 0, multipliers, 1), wavenumbers) / outcome.dt
        return ratio((power * estimates).sum(axis=1), power.sum(axis=1)), truth


class Speed(_Readout):
    """Advection speed, −arg G / (κΔt), which is known only up to aliasing."""

    needs = ("speed",)

    def per_mode(self, multipliers: Array, wavenumbers: Array) -> Array:
        return -np.angle(multipliers) / wavenumbers


class Diffusivity(_Readout):
    """Diffusivity, −log |G| / (κ²Δt), which noise can make negative."""

    needs = ("diffusivity",)

    def per_mode(self, multipliers: Array, wavenumbers: Array) -> Array:
        return -np.log(np.abs(multipliers)) / wavenumbers**2
