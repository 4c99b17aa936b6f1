"""Fields on a periodic line, as their lowest Fourier modes and a remainder."""

import functools
from dataclasses import dataclass

import numpy as np

from harness import Array

EXCITED = 1e-24


@functools.cache
def _waves(points: int, modes: int) -> Array:
    """Rows cos, −sin, cos, −sin, ..., to match the memory layout of complex numbers."""
    angles = 2 * np.pi * (np.outer(np.arange(modes), np.arange(points)) % points) / points
    return np.stack([np.cos(angles), -np.sin(angles)], axis=1).reshape(2 * modes, points)


def _sides(modes: int) -> Array:
    """Every mode but the mean stands for its mirror image too."""
    return np.where(np.arange(modes) == 0, 1.0, 2.0)


def synthesise(low: Array, points: int) -> Array:
    """The field of (..., mode) coefficients."""
    modes = low.shape[-1]
    return np.ascontiguousarray(low * _sides(modes)).view(float) @ _waves(points, modes)


def powers(multipliers: Array, steps: int) -> Array:
    """(case, step, mode): the multipliers to the powers 1 to `steps`."""
    return np.cumprod(np.repeat(multipliers[:, None], steps, axis=1), axis=1)


@dataclass(frozen=True, eq=False)
class Modes:
    """`low` is complex (case, time, mode); `rest` is what they leave of the field."""

    low: Array
    rest: Array

    @classmethod
    def of(cls, states: Array, modes: int) -> "Modes":
        points = states.shape[-1]
        low = (states @ _waves(points, modes).T / points).view(complex)
        return cls(low, states - synthesise(low, points))

    def power(self) -> Array:
        """(case, mode), over the rows that have a successor."""
        return np.square(np.abs(self.low[:, :-1])).mean(axis=1) * _sides(self.low.shape[2])

    def excited(self) -> Array:
        power = self.power()
        return power > EXCITED * power.max(axis=1, keepdims=True)

    def least_squares(self) -> Array:
        """The best multiplier of each excited mode, and 0 for the others."""
        before, excited = self.low[:, :-1], self.excited()
        cross = (before.conj() * self.low[:, 1:]).sum(axis=1)
        return excited * cross / np.where(excited, np.square(np.abs(before)).sum(axis=1), 1)

    def statistics(self) -> Array:
        """(case, transition, [power, cross], part), which by Parseval decide the loss.

        With gains g = [Re G, Im G, w], a transition's mean squared error is
        Σ power·g² − 2 cross·g, plus the mean square of its second frame.
        """
        sides, points = _sides(self.low.shape[2]), self.rest.shape[2]
        before, rest = self.low[:, :-1], self.rest[:, :-1]
        power, cross = sides * np.square(np.abs(before)), sides * before.conj() * self.low[:, 1:]
        rest_power = np.einsum("ctx,ctx->ct", rest, rest)[..., None] / points
        rest_cross = np.einsum("ctx,ctx->ct", rest, self.rest[:, 1:])[..., None] / points
        has_phase = np.arange(power.shape[2]) > 0  # The mean of a real field has none.
        parts = [power, power * has_phase, rest_power, cross.real, cross.imag, rest_cross]
        return np.concatenate(parts, axis=2).reshape(*before.shape[:2], 2, -1)

    def residual(self, multipliers: Array, rest_gain: Array) -> Array:
        """The RMS one-step misfit."""
        low = self.low[:, 1:] - multipliers[:, None] * self.low[:, :-1]
        rest = self.rest[:, 1:] - rest_gain[:, None, None] * self.rest[:, :-1]
        squares = np.square(np.abs(low)).mean(axis=1) @ _sides(low.shape[2])
        return np.sqrt(squares + np.einsum("ctx,ctx->c", rest, rest) / rest[0].size)

    def roll_out(self, start: Array, multipliers: Array, rest_gain: Array, horizon: int) -> Array:
        """One matrix product a case: the remainder of the last frame is one more wave."""
        (cases, _, points), modes = self.rest.shape, self.low.shape[2]
        low = (start[:, None] * _sides(modes) * powers(multipliers, horizon)).view(float)
        amplitudes = np.concatenate([low, powers(rest_gain[:, None], horizon)], axis=2)
        waves = np.broadcast_to(_waves(points, modes), (cases, 2 * modes, points))
        return amplitudes @ np.concatenate([waves, self.rest[:, -1:]], axis=1)
