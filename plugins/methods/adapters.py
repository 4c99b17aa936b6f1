"""Models of PyDMD and PySINDy, used as they are."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import harness
from harness import Array, Context, Method, Setting

from . import foreign
from .equation_fit import EquationFit, Model, library_model
from .needs import need_context


class PyDMD(Method):
    """Any PyDMD model, fitted to each context and continued by its own modes.

    `model` is a class name, {class: Name, argument: value}, or from Python an instance.
    `centre` removes the context's mean first.
    """

    citation = "Ichinaga and others (2024)"
    model: Any = "DMD"
    centre: bool = False

    def provenance(self) -> dict[str, str]:
        harness.require("pydmd", extra="pydmd")
        return foreign.provenance(self.model)

    def check(self, setting: Setting) -> None:
        need_context(setting, 3)
        foreign.check(self.model, "pydmd", "fit")

    def forecast(self, context: Context, horizon: int) -> Array:
        mean = context.states.mean(axis=1, keepdims=True) * self.centre
        pairs = zip(context.states - mean, context.seeds, strict=True)
        return mean + np.array([self._continue(*pair, context.dt, horizon) for pair in pairs])

    def _continue(self, states: Array, seed: int, dt: float, horizon: int) -> Array:
        model = copy.deepcopy(foreign.build(self.model, "pydmd"))
        times = dt * np.arange(len(states) + horizon)
        # PyDMD's randomised models draw from NumPy's global generator.
        before = np.random.get_state()
        np.random.seed(seed)
        try:
            with warnings.catch_warnings(action="ignore"):
                if hasattr(model, "forecast"):
                    model.fit(states.T, times[: len(states)])
                    path = model.forecast(times)
                    path = path[0] if isinstance(path, tuple) else path
                else:
                    model.fit(states.T)
                    model.dmd_time["tend"] += horizon * model.dmd_time["dt"]
                    path = model.reconstructed_data
        finally:
            np.random.set_state(before)
        return np.asarray(path).real.T[len(states) : len(states) + horizon]


class PySINDy(EquationFit):
    """Any PySINDy model, with its own differentiation, library and optimizer.

    `model` is {class: SINDy, optimizer: {class: ...}, ...}, or from Python an instance. A
    polynomial model is integrated by the compiled solver, and any other by RK4.
    """

    citation = "Kaptanoglu and others (2022)"
    model: Any = "SINDy"

    def fewest_rows(self) -> int:
        return 5

    def provenance(self) -> dict[str, str]:
        return foreign.provenance(self.model)

    def check(self, setting: Setting) -> None:
        super().check(setting)
        if setting.channels > 60:
            raise harness.Unsuitable(f"{setting.channels} channels are over its limit of 60.")
        foreign.check(self.model, "pysindy", "fit", "feature_library")

    def identify(self, trajectories: Sequence[Array], dt: float) -> Model:
        model = copy.deepcopy(foreign.build(self.model, "pysindy"))
        with warnings.catch_warnings(action="ignore"):
            model.fit(list(trajectories), t=dt)
        library = model.feature_library
        # A weak library integrates an ordinary one, whose terms are those of the equation.
        library = getattr(library, "function_library", library)
        fitted = library_model(library, trajectories[0].shape[1])
        return replace(fitted, coefficients=np.asarray(model.coefficients()))
