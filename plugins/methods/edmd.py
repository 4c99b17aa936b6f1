"""Extended DMD."""

import math

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from harness import Array, Setting, Unsuitable

from ..numerics.monomials import all_up_to
from ..numerics.subspace import principal
from .context_fit import ContextFit

MAX_TERMS = 1000


class EDMD(ContextFit):
    """A linear map on monomials up to `degree` of the top `rank` principal coordinates.

    The forecast stays linear in the lifted space. It is fitted once, by ridge regression on
    coordinates of unit RMS.
    """

    citation = "Williams, Kevrekidis and Rowley (2015)"
    degree: PositiveInt = 2
    rank: PositiveInt = 8
    penalty: NonNegativeFloat = 1e-6

    def check(self, setting: Setting) -> None:
        super().check(setting)
        terms = math.comb(min(self.rank, setting.channels) + self.degree, self.degree)
        if terms > MAX_TERMS:
            raise Unsuitable(
                f"it has {terms:,} terms, over {MAX_TERMS:,}. Lower `degree` or `rank`."
            )

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        from ..numerics import sliding

        coordinates, basis, mean = principal(states, self.rank)
        rank = coordinates.shape[2]
        scale = np.sqrt(np.square(coordinates).sum(axis=2).mean(axis=1))[:, None, None]
        scale[scale == 0] = 1.0
        lifted = all_up_to(coordinates / scale, self.degree)[..., 1:]
        future, operators, _ = sliding.regress(lifted, horizon, penalty=self.penalty)
        fitted = sliding.one_step(lifted[:, :-1], operators)
        basis = scale * basis
        return future[..., :rank] @ basis + mean, fitted[..., :rank] @ basis + mean
