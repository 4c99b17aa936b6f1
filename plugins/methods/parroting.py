"""Context parroting."""

import numpy as np
from pydantic import PositiveInt

from harness import Array, Context, Method, Setting

from ..numerics.subspace import standardisation
from .needs import need_context


class Parroting(Method):
    """Find the earlier motif closest to the last `motif` rows, and repeat what followed it.

    Channels are compared in their own spread. The match does not overlap the last motif. By
    default a motif is a quarter of the context, up to 16 rows.
    """

    citation = "Zhang and Gilpin (2025)"
    motif: PositiveInt | None = None

    def check(self, setting: Setting) -> None:
        need_context(setting, 2 * (self.motif or 1))

    def forecast(self, context: Context, horizon: int) -> Array:
        states = context.states
        cases, length, _ = states.shape
        motif = self.motif or min(max(1, length // 4), 16)
        mean, spread = standardisation(states, jointly=context.grid is not None)
        scaled = (states - mean) / spread
        places = length - 2 * motif + 1
        distance = np.zeros((cases, places))
        for lag in range(motif):
            gap = scaled[:, lag : lag + places] - scaled[:, length - motif + lag, None]
            distance += np.einsum("ctk,ctk->ct", gap, gap)
        follows = distance.argmin(axis=1)[:, None] + motif
        return states[np.arange(cases)[:, None], follows + np.arange(horizon) % (length - follows)]
