"""Dynamic mode decomposition: x[t+1] = [1, x[t]] B, fitted to the context in four ways.

With `refit`, a forecast slides: predict one row, append it, drop the oldest, and fit again.
"""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from harness import Array

from .context_fit import ContextFit


def _regression(
    states: Array, horizon: int, refit: bool, penalty: float = 0, rank: int = 0
) -> tuple[Array, Array]:
    from ..numerics import sliding

    future, operators, _ = sliding.regress(states, horizon, refit=refit, penalty=penalty, rank=rank)
    return future, sliding.one_step(states[:, :-1], operators)


class DMD(ContextFit):
    """Least squares, with singular values below 1e-12 of the largest left out.

    Observation noise biases it towards decay. `solver: pinv` forms the pseudoinverse
    explicitly, which loses accuracy on ill-conditioned contexts; it is there for comparison.
    """

    citation = "Tu, Rowley, Luchtenburg, Brunton and Kutz (2014)"
    refit: bool = True
    solver: Literal["qr", "pinv"] = "qr"

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        if self.solver == "qr":
            return _regression(states, horizon, self.refit)
        cases, length, channels = states.shape
        series = np.full((cases, length + horizon, channels + 1), np.nan)
        series[:, :length, :-1], series[..., -1] = states, 1.0
        alive = np.arange(cases)
        operators = np.empty((cases, channels + 1, channels))
        for step in range(horizon):
            window = series[alive, step : step + length]
            if self.refit or step == 0:
                operators[alive] = np.linalg.pinv(window[:, :-1], 1e-12) @ window[:, 1:, :-1]
            if step == 0:
                fitted = window[:, :-1] @ operators
            row = (window[:, -1:] @ operators[alive])[:, 0]
            series[alive, step + length, :-1] = row
            alive = alive[np.abs(row).max(axis=1) < 1e100]
        return series[:, length:, :-1], fitted


class RidgeDMD(ContextFit):
    """Least squares plus `penalty` times the squared size of B."""

    penalty: NonNegativeFloat = 1e-8
    refit: bool = True

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        return _regression(states, horizon, self.refit, penalty=self.penalty)


class TotalDMD(ContextFit):
    """Total least squares: project X and Y on the top `rank` directions of [X Y] first.

    The default is full rank, one more than the number of channels. With noise, a rank above
    that of the signal is unstable.
    """

    citation = "Hemati, Rowley, Deem and Cattafesta (2017)"
    rank: PositiveInt | None = None
    refit: bool = True

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        return _regression(states, horizon, self.refit, rank=self.rank or states.shape[2] + 1)


class GradientDescentDMD(ContextFit):
    """`budget` gradient steps on the least-squares loss, from B = I.

    The step is 1/‖X‖²_F under the `squared` rule, which always converges, and 1/‖X‖_F under the
    `unsquared` one, which diverges on large data. `centre` removes each window's mean.
    """

    citation = "Lai, Quinn, Bao and Gilpin (2026)"
    budget: NonNegativeInt = 128
    rule: Literal["squared", "unsquared"] = "squared"
    centre: bool = False
    refit: bool = True

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        from ..numerics import sliding

        future, operators = sliding.descend(
            states,
            horizon,
            refit=self.refit,
            budget=self.budget,
            squared=self.rule == "squared",
            centre=self.centre,
        )
        return future, sliding.one_step(states[:, :-1], operators)
