"""Scores for chaotic systems: how long a forecast holds, and whether its attractor is right."""

import numpy as np
from pydantic import PositiveFloat

from harness import Array, Metric, Outcome

from .errors import ratio


def _relative_error(outcome: Outcome) -> Array:
    return ratio(outcome.squared_error, np.square(outcome.training_std).sum())


def _standardised(outcome: Outcome) -> tuple[Array, Array]:
    """Forecast and future as (case, channel, step). The scale comes from the truth alone."""
    spread = np.where(outcome.training_std > 0, outcome.training_std, 1.0)
    forecast, future = (
        np.ascontiguousarray(states.mT) - outcome.training_mean[:, None]
        for states in (outcome.forecast, outcome.future)
    )
    return forecast / spread[:, None], future / spread[:, None]


class ErrorCurve(Metric):
    """E(t): the squared error at each step, over the total variance of the training data."""

    kind = "curve"

    def score(self, outcome: Outcome) -> Array:
        return _relative_error(outcome)


class ValidPredictionTime(Metric):
    """Time until E(t) first passes `threshold`, in the system's own time unit.

    A forecast that never passes it is censored at the horizon, and flagged, so the mean is a
    restricted mean. One that diverges later keeps the time that it earned.
    """

    kind = "whole"
    direction = "higher"
    statistic = "mean"
    survives_failure = True
    worst = 0.0
    role = "survival"
    threshold: PositiveFloat = 0.4

    def companion(self, name: str) -> str:
        return f"{name}_censored"

    def score(self, outcome: Outcome) -> tuple[Array, Array]:
        if not (outcome.training_std > 0).any():
            return outcome.undefined(), outcome.undefined()
        crossed = ~(_relative_error(outcome) <= self.threshold)
        censored = np.asarray(~crossed.any(axis=1))
        steps = np.where(censored, crossed.shape[1], crossed.argmax(axis=1) + 1)
        return steps * outcome.dt / outcome.time_unit, censored


class Wasserstein(Metric):
    """Wasserstein-1 distance between forecast and true values, averaged over channels.

    It is in standard deviations of the training data. It has no bins and no upper bound, so a
    forecast that drifts away cannot score well.
    """

    kind = "whole"

    def score(self, outcome: Outcome) -> Array:
        forecast, future = _standardised(outcome)
        return np.abs(np.sort(forecast) - np.sort(future)).mean(axis=(1, 2))


class SpectrumDistance(Metric):
    """Distance between the amplitude spectra of forecast and truth, relative to the truth's.

    Welch spectra of quarter-length segments are compared without normalising them, so growth
    counts against a forecast. A forecast of the mean scores about 1.
    """

    kind = "whole"

    def score(self, outcome: Outcome) -> Array:
        forecast, future = (_amplitudes(states) for states in _standardised(outcome))
        gap = np.square(forecast - future).sum(axis=(1, 2))
        return np.sqrt(ratio(gap, np.square(future).sum(axis=(1, 2))))


def _amplitudes(states: Array) -> Array:
    length = max(1, states.shape[2] // 4)
    # Counted from the end, with a taper that is never zero, so that late growth is always seen.
    segments = np.lib.stride_tricks.sliding_window_view(states, length, axis=2)
    spectra = np.fft.rfft(segments[:, :, :: -max(1, length // 2)] * np.hamming(length))
    return np.sqrt((np.square(spectra.real) + np.square(spectra.imag)).mean(axis=2))
