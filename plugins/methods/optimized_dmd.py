"""Optimized DMD."""

import numpy as np
from pydantic import PositiveInt

from harness import Array, Setting

from ..numerics.subspace import standardisation
from .context_fit import ContextFit, need_context


class OptimizedDMD(ContextFit):
    """A constant plus `rank` exponentials that cannot grow, fitted to the whole context at once.

    Noise does not bias it, and it forecasts from the fitted curve rather than from the last
    noisy row. An oscillation takes two of the rank, which may exceed the number of channels.
    """

    citation = "Askham and Kutz (2018)"
    rank: PositiveInt = 6

    def check(self, setting: Setting) -> None:
        need_context(setting, 3 * (self.rank + 1))

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        from ..numerics import exponentials

        length = states.shape[1]
        mean, spread = standardisation(states, jointly=True)
        states = (states - mean) / spread
        modes = exponentials.shift_modes(exponentials.signal_subspace(states), self.rank)
        curves, _ = exponentials.fit_curves(states, modes, np.ones((1, length + horizon)))
        curves = curves * spread + mean
        return curves[:, length:], curves[:, :length]
