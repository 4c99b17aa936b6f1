"""Families of three-dimensional quadratic equations, for learning to emit an equation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from harness import Array, Cases, Equations, Form, InputError, Problem, System

from ..numerics import monomials
from .forms import CHEN, LORENZ63, ROSSLER, SPROTT_B
from .shared import check_size

POWERS = monomials.powers_up_to(3, 2)
TERMS = monomials.names(POWERS)
_LINEAR, _QUADRATIC = slice(1, 4), np.arange(4, 10)
_TRIES = 50

Draw = Callable[[np.random.Generator], Array]


def _within(form: Form, *ranges: tuple[float, float]) -> Draw:
    def draw(rng: np.random.Generator) -> Array:
        coefficients = form.coefficients(rng.uniform(*np.array(ranges).T))
        return Equations(monomials.names(form.powers), coefficients).over(TERMS)

    return draw


def _lotka_volterra(rng: np.random.Generator) -> Array:
    """x_i' = x_i (r_i − Σ_j a_ij x_j)."""
    coefficients, rivalry = np.zeros((3, len(TERMS))), rng.uniform(0.08, 0.45, (3, 3))
    coefficients[:, _LINEAR] = np.diag(rng.uniform(0.6, 1.5, 3))
    np.fill_diagonal(rivalry, rng.uniform(0.7, 1.3, 3))
    for i, j in np.ndindex(3, 3):
        [term] = monomials.names(monomials.powers_of([(i, j)], 3))
        coefficients[i, TERMS.index(term)] = -rivalry[i, j]
    return coefficients


def _random_quadratic(rng: np.random.Generator) -> Array:
    coefficients, mixing = np.zeros((3, len(TERMS))), rng.uniform(-2.5, 2.5, (3, 3))
    coefficients[:, 0] = rng.uniform(-0.5, 0.5, 3)
    coefficients[:, _LINEAR] = mixing - mixing.T - np.diag(rng.uniform(0.4, 1.5, 3))
    for row in coefficients:
        row[rng.choice(_QUADRATIC, 3, replace=False)] = rng.uniform(-0.12, 0.12, 3)
    return coefficients


@dataclass(frozen=True)
class _Family:
    name: str
    draw: Draw
    speed: tuple[float, float]
    box: tuple[float, float]
    discarded: int


_TRAINING = (
    _Family(
        "rossler", _within(ROSSLER, (0.12, 0.28), (0.12, 0.3), (4.5, 6)), (2.5, 4), (-3, 3), 500
    ),
    _Family("chen", _within(CHEN, (32, 38), (2.6, 3.4), (26, 30)), (0.2, 0.32), (-12, 12), 250),
    _Family("lotka_volterra", _lotka_volterra, (1, 2.5), (0.15, 2), 20),
    _Family("random", _random_quadratic, (1, 1), (-2, 2), 20),
)
_VALIDATION = _Family("sprott_b", _within(SPROTT_B, *[(0.8, 1.2)] * 3), (1.3, 2.2), (-2, 2), 300)
_HELDOUT = _Family(
    "lorenz", _within(LORENZ63, (8, 12), (24, 32), (2.2, 3.1)), (1, 1), (-15, 15), 200
)


class QuadraticFamilies(System):
    """Train on Rössler, Chen, Lotka-Volterra and random equations; test on Lorenz.

    Sprott-B is for validation. Each draw of parameters is a group, with `starts` trajectories.
    `training_groups` counts the draws of each training family.
    """

    dt: PositiveFloat = 0.01
    training_groups: PositiveInt = 128
    validation_groups: PositiveInt = 64
    heldout_groups: PositiveInt = 8
    starts: PositiveInt = 2

    def defaults(self) -> dict[str, Any]:
        summed = {"name": "context_scaled_mse", "label": "summed_scaled_mse", "per_channel": False}
        metrics = [summed, "context_scaled_mse", "support_f1", "coefficient_error"]
        return {"horizon": 32, "metrics": metrics}

    def problem(self, name: str, context: int, horizon: int, rng: np.random.Generator) -> Problem:
        steps = context + horizon
        groups = 4 * self.training_groups + self.validation_groups + self.heldout_groups
        check_size(groups, self.starts, steps, 3)
        *streams, validation_rng, test_rng = rng.spawn(len(_TRAINING) + 2)
        training = [
            self._cases(family, self.training_groups, steps, own)
            for family, own in zip(_TRAINING, streams, strict=True)
        ]
        return Problem(
            dt=self.dt,
            training=[one for cases in training for one in cases.trajectories],
            training_groups=np.arange(len(training) * self.training_groups).repeat(self.starts),
            validation=self._cases(_VALIDATION, self.validation_groups, steps, validation_rng),
            test=self._cases(_HELDOUT, self.heldout_groups, steps, test_rng),
            channel_names=["x", "y", "z"],
        )

    def _cases(self, family: _Family, groups: int, steps: int, rng: np.random.Generator) -> Cases:
        from ..numerics import taylor

        draws = [family.draw(rng) * rng.uniform(*family.speed) for _ in range(groups)]
        coefficients = np.repeat(draws, self.starts, axis=0)
        paths = np.empty((len(coefficients), family.discarded + steps, 3))
        pending = np.arange(len(paths))
        for _ in range(_TRIES):
            starts = rng.uniform(*family.box, (len(pending), 3))
            new = taylor.integrate(POWERS, coefficients[pending], starts, self.dt, paths.shape[1])
            paths[pending] = new
            moves = np.ptp(new[:, family.discarded :], axis=1).min(axis=1) > 1e-8
            pending = pending[~(moves & (np.abs(new).max(axis=(1, 2)) <= 1e4))]
            if not len(pending):
                names = [f"{family.name} {index}" for index in range(groups)]
                return Cases(
                    paths[:, family.discarded :],
                    groups=np.repeat(names, self.starts),
                    equations=Equations(TERMS, coefficients),
                )
        raise InputError(
            f"a {family.name} equation has no usable start. Shorten the horizon or `dt`."
        )
