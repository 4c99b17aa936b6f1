"""Scores of an identified equation, where the true one is known. They are NaN for other methods."""

import numpy as np
from pydantic import NonNegativeFloat

from harness import Array, Metric, Outcome

from .errors import ratio


class _EquationMetric(Metric):
    kind = "whole"
    survives_failure = True
    needs = ("equations",)

    def compare(self, found: Array, true: Array) -> Array:
        raise NotImplementedError

    def score(self, outcome: Outcome) -> Array:
        found, true = outcome.equations, outcome.true_equations
        if found is None or true is None:
            return outcome.undefined()
        terms = list(dict.fromkeys(true.terms + found.terms))
        return self.compare(found.over(terms), true.over(terms))


class CoefficientError(_EquationMetric):
    """‖Ξ̂ − Ξ‖ / ‖Ξ‖, over the terms of both equations."""

    def compare(self, found: Array, true: Array) -> Array:
        return ratio(np.linalg.norm(found - true, axis=(1, 2)), np.linalg.norm(true, axis=(1, 2)))


class SupportF1(_EquationMetric):
    """F1 score of the terms found, which are those larger than `tolerance`."""

    direction = "higher"
    statistic = "mean"
    worst = 0.0
    tolerance: NonNegativeFloat = 0.0

    def compare(self, found: Array, true: Array) -> Array:
        found, true = np.abs(found) > self.tolerance, true != 0
        return ratio(2 * (found & true).sum(axis=(1, 2)), found.sum((1, 2)) + true.sum((1, 2)))


class ParameterError(Metric):
    """Mean relative error of the diagnostic `parameters`, which `known_form` methods report."""

    kind = "whole"
    statistic = "mean"
    survives_failure = True
    needs = ("parameters",)

    def score(self, outcome: Outcome) -> Array:
        if "parameters" not in outcome.diagnostics:
            return outcome.undefined()
        true = outcome.truth["parameters"]
        return ratio(np.abs(outcome.diagnostics["parameters"] - true), np.abs(true)).mean(axis=1)
