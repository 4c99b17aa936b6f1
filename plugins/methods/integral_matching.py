"""Parameters of a known equation, from its integral form."""

from collections.abc import Sequence

import numpy as np

from harness import Array, Setting, Training, Unsuitable

from ..numerics import monomials
from .equation_fit import EquationFit, Model


class IntegralMatching(EquationFit):
    """Regress each trajectory's change from its start on cumulative integrals of the terms.

    It is told the form of the equation, and never the values of its parameters.
    """

    track = "known_form"

    def __post_init__(self) -> None:
        self.learns = True  # The form arrives with the training set, wherever the data come from.

    def fewest_rows(self) -> int:
        return 2

    def check(self, setting: Setting) -> None:
        if not setting.has_form:
            raise Unsuitable("it needs the form of the equation, and this system declares none.")
        super().check(setting)

    def fit(self, training: Training, rng: np.random.Generator) -> None:
        assert training.form
        self.form = training.form
        super().fit(training, rng)

    def identify(self, trajectories: Sequence[Array], dt: float) -> Model:
        form = self.form
        terms = len(form.powers)
        products, crosses = np.zeros((terms, terms)), np.zeros((len(form.fixed), terms))
        for states in trajectories:
            values = monomials.evaluate(form.powers, states).T
            integrals = np.cumsum(values[:, 1:] + values[:, :-1], axis=1) * (dt / 2)
            products += integrals @ integrals.T
            crosses += ((states[1:] - states[0]).T - form.fixed @ integrals) @ integrals.T
        basis = form.per_parameter
        normal = np.tensordot(basis @ products, basis, axes=((1, 2), (1, 2)))
        parameters = np.linalg.lstsq(normal, np.tensordot(basis, crosses))[0]
        diagnostics = {"parameters": parameters}
        return Model(form.coefficients(parameters), form.powers, diagnostics=diagnostics)
