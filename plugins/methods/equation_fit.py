"""What the methods that identify a differential equation have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from harness import Array, Context, Equations, Forecast, Method, Setting, Training

from ..numerics import monomials
from ..numerics.runge_kutta import rk4_path
from .needs import need_context, need_training

RK4_SUBSTEPS = 4


@dataclass(frozen=True, eq=False)
class Model:
    """x' = coefficients @ terms. The terms are monomials, or else what `library` returns."""

    coefficients: Array
    powers: Array | None = None
    library: Callable[[Array], Array] | None = None
    terms: tuple[str, ...] = ()
    diagnostics: Mapping[str, float | Array] = field(default_factory=dict)

    def evaluate(self, states: Array) -> Array:
        if self.powers is not None:
            return monomials.evaluate(self.powers, states)
        assert self.library
        return np.asarray(self.library(states))

    def rates(self, states: Array) -> Array:
        return self.evaluate(states) @ self.coefficients.T


class EquationFit(Method):
    """Identifies an equation, and integrates it from the last observed state.

    `fit_on` is the training set, or each case's own context.
    """

    fit_on: Literal["training", "context"] = "training"

    def __post_init__(self) -> None:
        self.learns = self.fit_on == "training"

    def fewest_rows(self) -> int:
        """The length below which a trajectory is of no use."""
        raise NotImplementedError

    def identify(self, trajectories: Sequence[Array], dt: float) -> Model:
        raise NotImplementedError

    def check(self, setting: Setting) -> None:
        (need_training if self.fit_on == "training" else need_context)(setting, self.fewest_rows())

    def fit(self, training: Training, rng: np.random.Generator) -> None:
        if self.fit_on == "training":
            usable = [states for states in training.states if len(states) >= self.fewest_rows()]
            self.fitted = self.identify(usable, training.dt)

    def forecast(self, context: Context, horizon: int) -> Forecast:
        starts, dt = context.states[:, -1], context.dt
        if self.fit_on == "training":
            models = [self.fitted] * len(starts)
        else:
            models = [self.identify([states], dt) for states in context.states]
        coefficients, powers = np.array([model.coefficients for model in models]), models[0].powers
        if powers is not None:
            from ..numerics import taylor

            future = taylor.integrate(powers, coefficients, starts, dt, horizon)
        else:
            groups = [starts] if self.fit_on == "training" else starts[:, None]
            pairs = zip(models, groups, strict=False)
            future = np.concatenate(
                [rk4_path(model.rates, some, dt, horizon, RK4_SUBSTEPS) for model, some in pairs]
            )
        names = models[0].diagnostics
        diagnostics = {name: np.array([m.diagnostics[name] for m in models]) for name in names}
        terms = models[0].terms if powers is None else monomials.names(powers)
        return Forecast(future, diagnostics, Equations(terms, coefficients))


def library_model(library: Any, channels: int) -> Model:
    """A model with no coefficients yet, on a fitted PySINDy library."""
    terms = tuple(library.get_feature_names())
    empty = np.zeros((channels, len(terms)))
    powers = getattr(library, "powers_", None)
    if powers is not None and monomials.names(np.asarray(powers)) == terms:
        return Model(empty, np.asarray(powers))
    return Model(empty, library=library.transform, terms=terms)
