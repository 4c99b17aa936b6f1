"""What the methods that fit a model to each context have in common."""

import numpy as np

from harness import Array, Context, Forecast, Method, Setting

from ..numerics.subspace import standardisation, wide_svd
from .needs import need_context


def misfit(fitted: Array, states: Array) -> Array:
    """The diagnostic `residual`: the RMS gap between `fitted` and the last rows of `states`."""
    gap = fitted - states[:, states.shape[1] - fitted.shape[1] :]
    return np.sqrt(np.einsum("ctk,ctk->c", gap, gap) / gap[0].size)


class ContextFit(Method):
    """A model that is fitted to each context, and whose forecasts lie in the span of its rows.

    A context with more channels than rows is rotated into that span first, which changes no
    result and forms no channels × channels matrix. `standardise` removes the context's mean
    and spread beforehand; the points of a field share one spread.
    """

    standardise: bool = False

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        """The forecast, and the model's account of the last rows of `states`."""
        raise NotImplementedError

    def check(self, setting: Setting) -> None:
        need_context(setting, 3)

    def forecast(self, context: Context, horizon: int) -> Forecast:
        states = context.states
        if self.standardise:
            mean, spread = standardisation(states, jointly=context.grid is not None)
            states = (states - mean) / spread
        if states.shape[2] > states.shape[1]:
            pairs = [self._in_row_space(rows, horizon) for rows in states]
            future, fitted = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
        else:
            future, fitted = self.extrapolate(states, horizon)
        if self.standardise:
            future, fitted = future * spread + mean, fitted * spread + mean
        return Forecast(future, {"residual": misfit(fitted, context.states)})

    def _in_row_space(self, rows: Array, horizon: int) -> tuple[Array, Array]:
        left, values, expand = wide_svd(rows)
        rank = max(1, np.count_nonzero(values > 1e-14 * values[0]))
        future, fitted = self.extrapolate((left[:, :rank] * values[:rank])[None], horizon)
        return expand(future[0])[None], expand(fitted[0])[None]
