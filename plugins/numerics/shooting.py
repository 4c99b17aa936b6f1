"""Maximum likelihood for a polynomial field from noisy samples, by multiple shooting."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from harness import Array

from . import monomials, taylor
from .compiled import kernel

# How far a segment may miss the next one, in noise deviations, and the most steps to take.
_STAGES = ((0.1, 1), (0.001, 10))
_FREE_STEPS = (3, 12)
_HALVINGS = 8
_CHUNK_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class Estimate:
    """`misfit` is χ² a sample: near 1 if the model explains the data down to their noise."""

    coefficients: Array
    converged: bool
    misfit: float


def noise_level(trajectories: Sequence[Array]) -> Array:
    """Each channel's noise deviation. Eighth differences leave almost nothing of a signal."""
    differences = np.concatenate([np.diff(states, 8, axis=0) for states in trajectories])
    floor = 1e-12 * max(np.abs(states).max() for states in trajectories) + 1e-100
    return np.maximum(differences.std(axis=0) / math.sqrt(math.comb(16, 8)), floor)


def estimate(
    trajectories: Sequence[Array], dt: float, powers: Array, start: Array, segment: int
) -> Estimate:
    """Fit independent segments, drop the terms that BIC rejects, then join the segments.

    Shorter segments forgive a worse start, and have the same optimum. If none converge, the
    start is returned, since a fit that was cut short can be far worse.
    """
    for length in (segment, segment // 2, segment // 4):
        fit = _Shooting(trajectories, dt, powers, start, length)
        with contextlib.suppress(np.linalg.LinAlgError, FloatingPointError):
            fit.converge(np.inf, *_FREE_STEPS, tolerance=10.0)
            fit.prune()
            converged = [fit.converge(slack, 1, most, tolerance=0.1) for slack, most in _STAGES]
            if converged[-1]:
                misfit = fit.cost(fit.path, np.inf) / fit.observed.size
                return Estimate(fit.coefficients, True, misfit)
    return Estimate(start, False, np.nan)


class _Shooting:
    """The unknowns are the active coefficients, and a node at the start of each segment."""

    def __init__(
        self, trajectories: Sequence[Array], dt: float, powers: Array, start: Array, segment: int
    ) -> None:
        usable = [states for states in trajectories if len(states) >= segment]
        pieces = [s[: len(s) // segment * segment].reshape(-1, segment, s.shape[1]) for s in usable]
        self.observed = np.concatenate(pieces)
        self.has_next = np.concatenate([np.arange(len(one), 0, -1) > 1 for one in pieces])
        self.dt, self.powers, self.noise = dt, powers, noise_level(usable)
        self.coefficients, self.active = start.copy(), np.ones(start.shape, bool)
        self.path = self.shoot(self.coefficients, self.observed[:, 0])

    def shoot(self, coefficients: Array, nodes: Array) -> Array:
        """Each segment from its node up to the time of the next."""
        steps = self.observed.shape[1]
        path = taylor.integrate(self.powers, coefficients, nodes, self.dt, steps)
        return np.concatenate([nodes[:, None], path], axis=1)

    def gaps(self, path: Array) -> Array:
        return self.has_next[:, None] * (np.roll(path[:, 0], -1, axis=0) - path[:, -1]) / self.noise

    def cost(self, path: Array, slack: float) -> float:
        misfit = np.square((path[:, :-1] - self.observed) / self.noise).sum()
        return float(misfit + np.square(self.gaps(path) / slack).sum())

    def converge(self, slack: float, fewest: int, most: int, tolerance: float) -> bool:
        """Gauss-Newton steps, until one moves the coefficients by less than `tolerance` in χ²."""
        for count in range(1, most + 1):
            cost = self.cost(self.path, slack)
            if not np.isfinite(cost):
                raise FloatingPointError("a segment blew up")
            change, node_change = self.step(slack)
            for share in 0.5 ** np.arange(_HALVINGS):
                trial = self.coefficients.copy()
                trial[self.active] += share * change
                path = self.shoot(trial, self.path[:, 0] + share * node_change)
                # Closing the gaps is nonlinear, and may cost a little before the next step.
                if self.cost(path, slack) <= cost + 0.01 * self.observed.size:
                    self.coefficients, self.path = trial, path
                    break
            else:
                return False
            if count >= fewest and share == 1 and change @ self.information @ change < tolerance:
                return True
        return False

    def step(self, slack: float) -> tuple[Array, Array]:
        """Eliminate the nodes, whose normal matrix is block-tridiagonal, by a Schur complement."""
        channels = self.observed.shape[2]
        node_rows, shared, ends = self.linearise()
        ends[..., -1] = self.gaps(self.path)
        ends *= self.has_next[:, None, None] / slack
        moved, rest = ends[..., :channels], ends[..., channels:]
        node_rows += moved.mT @ ends
        node_rows[1:, :, :channels] += self.has_next[:-1, None, None] * np.eye(channels) / slack**2
        node_rows[1:, :, channels:] -= rest[:-1] / slack
        shared += np.tensordot(rest, rest, axes=((0, 1), (0, 1)))
        column_blocks = np.concatenate([node_rows[..., :channels], -moved / slack], axis=1)
        band = np.zeros((2 * channels, len(ends), channels))
        for c in range(channels):
            band[: 2 * channels - c, :, c] = column_blocks[:, c:, c].T
        coupling = node_rows[..., channels:].reshape(-1, len(shared))
        band = band.reshape(2 * channels, -1)[: len(coupling)]
        solved = solveh_banded(band, coupling, lower=True, check_finite=False)
        reduced = shared - coupling.T @ solved
        self.information = reduced[:-1, :-1]
        change = self.covariance() @ reduced[:-1, -1]
        return change, (solved[:, -1] - solved[:, :-1] @ change).reshape(-1, channels) * self.noise

    def covariance(self) -> Array:
        scale = np.sqrt(np.abs(np.diag(self.information))) + 1e-150
        scales = np.outer(scale, scale)
        return np.linalg.inv(self.information / scales) / scales

    def linearise(self) -> tuple[Array, Array, Array]:
        """With columns [node, coefficients, residual], all in noise deviations: each segment's
        normal rows for its node, the sum of the other rows, and each end's sensitivity.
        """
        segments, length, channels = self.observed.shape
        rows, terms = np.nonzero(self.active)
        width = channels + len(rows) + 1
        node_rows, ends = np.empty((2, segments, channels, width))
        shared = np.zeros((width - channels, width - channels))
        chunk = max(1, _CHUNK_VALUES // (length * channels * width))
        lowered, slopes = monomials.jacobian(self.powers, self.coefficients)
        slopes = slopes * self.noise[None, :, None] / self.noise[:, None, None]
        for first in range(0, segments, chunk):
            some = slice(first, first + chunk)
            path = self.path[some]
            values = monomials.evaluate(self.powers, path)
            jacobians = values[..., lowered] @ slopes.reshape(-1, len(lowered)).T
            sensitivity = np.empty((len(path), length + 1, channels, width))
            forcing = values[..., terms] / self.noise[rows]
            _propagate(jacobians, np.ascontiguousarray(forcing), rows, self.dt, sensitivity)
            ends[some] = sensitivity[:, -1]
            sensitivity[:, -1] = 0
            sensitivity[:, :-1, :, -1] = (self.observed[some] - path[:, :-1]) / self.noise
            stacked = sensitivity.reshape(len(path), -1, width)
            node_rows[some] = stacked[..., :channels].mT @ stacked
            flat = stacked.reshape(-1, width)
            shared += (flat.T @ flat)[channels:, channels:]
        return node_rows, shared, ends

    def prune(self) -> None:
        """Drop the weakest term while θ²/Var θ ≤ ln N, solving the quadratic model each time."""
        values, covariance = self.coefficients[self.active], self.covariance()
        kept = np.ones(len(values), bool)
        while kept.sum() > 1:
            strength = np.where(kept, values**2 / np.where(kept, np.diag(covariance), 1), np.inf)
            weakest = strength.argmin()
            if strength[weakest] > np.log(self.observed.size):
                break
            pull = covariance[:, weakest] / covariance[weakest, weakest]
            values = values - pull * values[weakest]
            covariance = covariance - np.outer(pull, covariance[weakest])
            kept[weakest] = False
        self.coefficients[self.active] = values * kept
        self.active[self.active.copy()] = kept
        self.path = self.shoot(self.coefficients, self.path[:, 0])


@kernel
def _propagate(jacobians: Array, forcing: Array, rows: Array, dt: float, out: Array) -> None:
    """The variational equation, to second order in dt.

    Residuals are exact, so its error slows convergence a little and biases nothing.
    """
    segments, samples, channels, width = out.shape
    mean, transition, product = np.empty((3, channels, channels))
    before = np.empty((channels, width))
    for s in range(segments):
        out[s, 0].fill(0.0)
        for c in range(channels):
            out[s, 0, c, c] = 1.0
        for t in range(samples - 1):
            for i in range(channels):
                for j in range(channels):
                    entry = i * channels + j
                    mean[i, j] = 0.5 * dt * (jacobians[s, t, entry] + jacobians[s, t + 1, entry])
                    transition[i, j] = mean[i, j] / 4 + (i == j)
            for order in range(3, 0, -1):
                for i in range(channels):
                    for j in range(channels):
                        total = 0.0
                        for k in range(channels):
                            total += mean[i, k] * transition[k, j]
                        product[i, j] = total / order + (i == j)
                transition, product = product, transition
            for i in range(channels):
                for w in range(width):
                    before[i, w], out[s, t + 1, i, w] = out[s, t, i, w], 0.0
            for p in range(len(rows)):
                before[rows[p], channels + p] += 0.5 * dt * forcing[s, t, p]
                out[s, t + 1, rows[p], channels + p] = 0.5 * dt * forcing[s, t + 1, p]
            for i in range(channels):
                for k in range(channels):
                    weight = transition[i, k]
                    for w in range(width):
                        out[s, t + 1, i, w] += weight * before[k, w]
