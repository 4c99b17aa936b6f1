"""The metric interface, and the outcome that a metric scores."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from harness.options import Configurable
from harness.results import loss_sign
from harness.values import Array, Equations, Grid

Statistic = Literal["median", "mean"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """Forecasts beside their truth. The arrays are shared among metrics, and read-only.

    `forecast` and `future` are (case, step, channel); `context` is as the method observed it.
    `squared_error` is (case, step), summed over channels. `training_mean` and `training_std`
    describe each channel of the clean training data.
    """

    forecast: Array
    future: Array
    context: Array
    squared_error: Array
    dt: float
    time_unit: float
    training_mean: Array
    training_std: Array
    grid: Grid | None
    truth: Mapping[str, Array]
    true_equations: Equations | None
    diagnostics: Mapping[str, Array]
    equations: Equations | None

    def until(self, horizon: int) -> "Outcome":
        """The first `horizon` steps."""
        return dataclasses.replace(
            self,
            forecast=self.forecast[:, :horizon],
            future=self.future[:, :horizon],
            squared_error=self.squared_error[:, :horizon],
        )

    def undefined(self) -> Array:
        """The score of cases to which a metric does not apply."""
        return np.full(len(self.forecast), np.nan)


class Metric(Configurable):
    """A score for each case. Annotated class attributes are its options.

    `kind` is `by_horizon` (scored once for each horizon, on the steps up to it), `whole` (once,
    on the whole forecast) or `curve` (one value a step, stored as quartiles over cases).
    `direction` is None for a reading that is neither better nor worse. Scores that reach a
    failed step become NaN unless the metric `survives_failure`. In summaries a failure counts
    as `worst`, which is infinitely bad by default. `needs` names entries of `Outcome.truth`.
    `role` tells reports which figure the metric belongs in.
    """

    kind: ClassVar[Literal["by_horizon", "whole", "curve"]] = "by_horizon"
    direction: ClassVar[Literal["lower", "higher"] | None] = "lower"
    statistic: ClassVar[Statistic] = "median"
    survives_failure: ClassVar[bool] = False
    worst: ClassVar[float | None] = None
    needs: ClassVar[tuple[str, ...]] = ()
    role: ClassVar[Literal["residual", "resolution", "survival", "readout"] | None] = None

    def score(self, outcome: Outcome) -> Array | tuple[Array, Array]:
        """One number a case, NaN where undefined.

        A second array is stored beside the first, under the name that `companion` gives.
        """
        raise NotImplementedError(f"{type(self).__name__} must define score(outcome)")

    def companion(self, name: str) -> str | None:
        """The name of the second array that `score` returns, given the metric's own."""
        return None


def worst_score(metric: Metric) -> float:
    if metric.worst is not None:
        return metric.worst
    return loss_sign(metric.direction) * np.inf
