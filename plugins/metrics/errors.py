"""Pointwise errors. A score is NaN where its denominator is zero."""

import numpy as np

from harness import Array, Metric, Outcome


def ratio(numerator: Array, denominator: Array | float) -> Array:
    return numerator / np.where(np.greater(denominator, 0), denominator, np.nan)


def _energy(states: Array) -> Array:
    return np.einsum("ctk,ctk->c", states, states)


class NRMSE(Metric):
    """Error relative to the size of the future: ‖P − Y‖ / ‖Y‖."""

    def score(self, outcome: Outcome) -> Array:
        return np.sqrt(ratio(outcome.squared_error.sum(axis=1), _energy(outcome.future)))


class CenteredNRMSE(Metric):
    """Error relative to the motion about the equilibrium: ‖P − Y‖ / ‖Y − x*‖.

    Where the system knows no equilibrium, x* is the mean of the training data.
    """

    def score(self, outcome: Outcome) -> Array:
        centre = outcome.truth.get("equilibrium", outcome.training_mean[None])[:, None]
        return np.sqrt(ratio(outcome.squared_error.sum(axis=1), _energy(outcome.future - centre)))


class ScaledRMSE(Metric):
    """RMS error in standard deviations of the training data.

    Each channel has its own scale, so neither an offset nor one large channel decides a
    ranking; channels that are constant in training are left out. The points of a field share
    one scale, because they share a unit.
    """

    def score(self, outcome: Outcome) -> Array:
        variance = np.square(outcome.training_std)
        if outcome.grid is not None or not (variance > 0).any():
            return np.sqrt(ratio(outcome.squared_error.mean(axis=1), variance.sum()))
        varies = variance > 0
        squares = np.square(outcome.forecast - outcome.future).mean(axis=1)
        return np.sqrt((squares[:, varies] / variance[varies]).mean(axis=1))


class MSE(Metric):
    """Mean squared error, in the data's own units."""

    statistic = "mean"

    def score(self, outcome: Outcome) -> Array:
        return outcome.squared_error.mean(axis=1) / outcome.future.shape[2]


class ContextScaledMSE(Metric):
    """Mean squared error over the variance of the context.

    With `per_channel`, each channel is divided by its own variance; otherwise the summed error
    is divided by the summed variance.
    """

    statistic = "mean"
    per_channel: bool = True

    def score(self, outcome: Outcome) -> Array:
        variance = (outcome.context - outcome.context[:, :1]).var(axis=1)
        if not self.per_channel:
            return ratio(outcome.squared_error.mean(axis=1), variance.sum(axis=1))
        squares = np.square(outcome.forecast - outcome.future).mean(axis=1)
        return ratio(squares, variance).mean(axis=1)


class ContextResidual(Metric):
    """One-step misfit on the observed context, over that context's fluctuation.

    It reads the diagnostic `residual`, an RMS. A better fit need not be a better forecast.
    """

    kind = "whole"
    direction = None
    role = "residual"
    survives_failure = True

    def score(self, outcome: Outcome) -> Array:
        if "residual" not in outcome.diagnostics:
            return outcome.undefined()
        motion = outcome.context - outcome.context.mean(axis=1, keepdims=True)
        return ratio(outcome.diagnostics["residual"], np.sqrt(_energy(motion) / motion[0].size))
