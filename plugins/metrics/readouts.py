"""Physical parameters read from a Fourier method's multipliers, beside the truth."""

import numpy as np

from harness import Array, Metric, Outcome

from .errors import ratio

# A mode with this share of the largest one's power has a phase that can be trusted.
_STRONG = 0.01


class _Readout(Metric):
    """One estimate for each wavenumber from 1, averaged by mode power and never clipped.

    A mode that the method left out, with a multiplier of zero, gives none.
    """

    kind = "whole"
    direction = None
    role = "readout"

    def per_mode(self, multipliers: Array, wavenumbers: Array, power: Array) -> Array:
        raise NotImplementedError

    def companion(self, name: str) -> str:
        return f"true_{name}"

    def score(self, outcome: Outcome) -> tuple[Array, Array]:
        truth = outcome.truth[self.needs[0]]
        if "multipliers" not in outcome.diagnostics or not (outcome.grid and outcome.grid.lengths):
            return outcome.undefined(), truth
        multipliers, power = (outcome.diagnostics[k][:, 1:] for k in ("multipliers", "mode_power"))
        wavenumbers = 2 * np.pi * np.arange(1, power.shape[1] + 1) / outcome.grid.lengths[0]
        power = power * (multipliers != 0)
        estimates = self.per_mode(np.where(power > 0, multipliers, 1), wavenumbers, power)
        return ratio((power * estimates).sum(axis=1), power.sum(axis=1) * outcome.dt), truth


class Speed(_Readout):
    """Advection speed, −arg G / (κΔt), which is known only up to aliasing."""

    needs = ("speed",)

    def per_mode(self, multipliers: Array, wavenumbers: Array, power: Array) -> Array:
        # Upper modes turn past π first. They take the alias nearest to the lowest strong mode's.
        speeds, period = -np.angle(multipliers) / wavenumbers, 2 * np.pi / wavenumbers
        lowest = np.argmax(power >= _STRONG * power.max(axis=1, keepdims=True), axis=1)
        guide = np.take_along_axis(speeds, lowest[:, None], axis=1)
        return speeds + period * np.round((guide - speeds) / period)


class Diffusivity(_Readout):
    """Diffusivity, −log |G| / (κ²Δt), which noise can make negative."""

    needs = ("diffusivity",)

    def per_mode(self, multipliers: Array, wavenumbers: Array, power: Array) -> Array:
        return -np.log(np.abs(multipliers)) / wavenumbers**2
