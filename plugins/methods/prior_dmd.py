"""Optimized DMD with a prior that is learned from training trajectories."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from harness import Array, Setting, Training, Unsuitable

from ..numerics.subspace import principal, standardisation
from .context_fit import ContextFit
from .needs import need_context

MAX_OSCILLATIONS = 8
MAX_SLOW_SHAPES = 8
MAX_SPAN = 4096


class PriorDMD(ContextFit):
    """Damped oscillations with a Gaussian prior on their damping, over a learned slow part.

    Each of up to `windows` training windows, as long as a context and its future, is split into
    oscillations (a cycle or more in the window) and a slow remainder. They give the number of
    oscillations, the prior on damping, and the principal shapes of the slow part with their
    variances. A forecast is the most probable curve, at the noise level that its context shows.
    """

    windows: PositiveInt = 256

    def check(self, setting: Setting) -> None:
        need_context(setting, 24)
        span = setting.context_length + setting.horizon
        if not span <= min(setting.longest_training, MAX_SPAN):
            raise Unsuitable(
                f"context and horizon span {span} rows, which must fit in a training trajectory "
                f"and be at most {MAX_SPAN}. Shorten them."
            )

    def fit(self, training: Training, rng: np.random.Generator) -> None:
        length = training.context_length
        counts, slow_parts = [], []
        dampings: list[float] = []
        for window in _windows(training, self.windows):
            mean, spread = standardisation(window[:length], jointly=not self.standardise)
            window = (window - mean) / spread
            damping, oscillation = _oscillations(window)
            counts.append(len(damping))
            dampings.extend(damping)
            slow = window - oscillation
            slow -= slow[:length].mean(axis=0)
            left, values, _ = np.linalg.svd(slow, full_matrices=False)
            slow_parts.append((left * values)[:, :MAX_SLOW_SHAPES] / np.sqrt(slow.shape[1]))
        self.oscillations = min(int(np.quantile(counts, 0.75)), MAX_OSCILLATIONS, length // 6 - 3)
        self.damping_mean = float(np.mean(dampings or [0.0]))
        self.damping_spread = max(float(np.std(dampings or [0.0])), 0.01 / length)
        shapes, values, _ = np.linalg.svd(np.hstack(slow_parts), full_matrices=False)
        # Scaled so that each shape's amplitude is a standard normal variable.
        self.slow_shapes = (shapes * values / np.sqrt(len(counts)))[:, :MAX_SLOW_SHAPES].T

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        from ..numerics import exponentials

        cases, length, channels = states.shape
        mean, spread = standardisation(states, jointly=True)
        states = (states - mean) / spread
        fixed = np.vstack([np.ones(length + horizon), self.slow_shapes[:, : length + horizon]])
        has_prior = np.r_[0, np.ones(len(self.slow_shapes)), 0]

        def fit(modes: Array, noise: Array) -> tuple[Array, Array]:
            prior = (self.damping_mean, noise / self.damping_spread)
            return exponentials.fit_curves(states, modes, fixed, noise[:, None] * has_prior, prior)

        # How many directions the slow part takes up depends on the noise, so try several.
        patterns = exponentials.signal_subspace(states)
        starts = [self._start(patterns, 2 * self.oscillations + extra) for extra in (1, 2, 4)]
        costs = [fit(start, np.full(cases, 1e-3))[1] for start in starts]
        modes = np.array(starts)[np.argmin(costs, axis=0), np.arange(cases)]
        noise = np.sqrt(np.min(costs, axis=0) / (length * channels))
        for _ in range(2):
            curves, _ = fit(modes, np.maximum(noise, 1e-12))
            noise = np.sqrt(np.square(curves[:, :length] - states).mean(axis=(1, 2)))
        curves = curves * spread + mean
        return curves[:, length:], curves[:, :length]

    def _start(self, patterns: Array, rank: int) -> Array:
        """The least damped oscillations among `rank` modes. Spurious ones decay fast."""
        from ..numerics import exponentials

        modes = exponentials.shift_modes(patterns, rank)
        oscillates = (modes[..., 2] == 2) & (modes[..., 1] * self.slow_shapes.shape[1] > np.pi)
        modes[..., 2] *= oscillates
        order = np.argsort(np.where(oscillates, modes[..., 0], np.inf), axis=1, kind="stable")
        return np.take_along_axis(modes, order[:, : self.oscillations, None], axis=1)


def _windows(training: Training, count: int) -> list[Array]:
    """Spread over trajectories first, and over time only where there are too few of them."""
    span = training.context_length + training.horizon
    usable = [states for states in training.states if len(states) >= span]
    usable = [usable[i] for i in np.unique(np.linspace(0, len(usable) - 1, count).astype(int))]
    each = min(count // len(usable), max(1, 2**24 // (span * usable[0].shape[1])))
    return [
        states[start : start + span]
        for states in usable
        for start in np.unique(np.linspace(0, len(states) - span, each).astype(int))
    ]


def _oscillations(window: Array) -> tuple[Array, Array]:
    """The damping of each notable oscillation in a window, and their sum."""
    reduced = principal(window[None], 2 * MAX_OSCILLATIONS)[0][0]
    lags = min(len(window) // 3, 48)
    stacked = sliding_window_view(reduced, lags, axis=0)
    stacked = (stacked - stacked.mean(axis=0)).reshape(-1, lags)
    _, values, patterns = np.linalg.svd(np.linalg.qr(stacked, mode="r"), full_matrices=False)
    rank = np.count_nonzero(values > max(3 * np.median(values), 1e-7 * values[0]))
    patterns = patterns[:rank].T
    roots = np.linalg.eigvals(np.linalg.pinv(patterns[:-1]) @ patterns[1:]).astype(complex)
    roots = np.append(roots / np.maximum(np.abs(roots), 1), 1)
    waves = roots ** np.arange(len(window))[:, None]
    amplitudes = np.linalg.lstsq(waves, window, rcond=1e-10)[0]
    size = np.linalg.norm(waves, axis=0) * np.linalg.norm(amplitudes, axis=1)
    is_fast = np.abs(np.angle(roots)) * len(window) > 2 * np.pi
    is_notable = is_fast & (roots.imag > 0) & (size > 0.01 * np.linalg.norm(window))
    return -np.log(np.abs(roots[is_notable])), (waves[:, is_fast] @ amplitudes[is_fast]).real
