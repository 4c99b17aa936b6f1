"""Baselines that any method should beat."""

import numpy as np

from harness import Array, Context, Method


class Persistence(Method):
    """Repeat the last observed state."""

    def forecast(self, context: Context, horizon: int) -> Array:
        return np.repeat(context.states[:, -1:], horizon, axis=1)


class ContextMean(Method):
    """Repeat the mean of the context."""

    def forecast(self, context: Context, horizon: int) -> Array:
        return np.repeat(context.states.mean(axis=1, keepdims=True), horizon, axis=1)
