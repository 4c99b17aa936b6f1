"""The chaotic flows of dysts, as one suite."""

import importlib.util
import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

import harness
from harness import Array, Cases, InputError, Problem, System

from .shared import check_size

LEFT_OUT = {
    "StickSlipOscillator": "its friction is discontinuous, so steps vanish when it sticks",
    "FluidTrampoline": "its chaos is transient, and a long trajectory settles on a smaller orbit",
    "PanXuZhou": "its chaos is transient, and a long trajectory comes to rest",
}
_GAP_PERIODS = 10
_LEAD_PERIODS = (10, 50)

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Dysts(System):
    """Each named ODE flow of dysts is one problem; by default, all of them.

    A flow is sampled `points_per_period` times in its dominant period, and timed in its own
    Lyapunov time, both as dysts gives them. One long orbit is cut into training trajectories,
    then validation cases, then test cases, with ten periods left out after each.
    """

    citation = "Gilpin (2021)"
    flows: Names = ()
    points_per_period: Annotated[int, Field(ge=2, le=10_000)] = 100
    steps: PositiveInt = 2000
    training_trajectories: PositiveInt = 8
    validation_cases: NonNegativeInt = 8
    test_cases: PositiveInt = 16

    def __post_init__(self) -> None:
        known = _catalogue()
        for name in self.flows:
            if name not in known:
                raise InputError(harness.unknown("flow", name, known))
            if known[name]:
                raise InputError(f"the flow {name} is left out: {known[name]}. Choose another.")

    def defaults(self) -> dict[str, Any]:
        return {"context": 512, "horizon": 1000, "metrics": ["vpt", "scaled_rmse", "error_curve"]}

    def problem_names(self) -> list[str]:
        return list(self.flows or (name for name, reason in _catalogue().items() if not reason))

    def problem(self, name: str, context: int, horizon: int, rng: np.random.Generator) -> Problem:
        from . import dysts_fields

        flow, cases = dysts_fields.model(name), self.validation_cases + self.test_cases
        dt, gap = flow.period / self.points_per_period, _GAP_PERIODS * self.points_per_period
        check_size(cases + self.training_trajectories, gap + max(self.steps, context + horizon), 10)
        lengths = np.repeat([self.steps, context + horizon], [self.training_trajectories, cases])
        # Nearby starts would stay together on a weakly chaotic flow; pieces of one orbit do not.
        lead = int(rng.uniform(*_LEAD_PERIODS) * self.points_per_period)
        ends = lead + np.cumsum(lengths + gap) - gap
        start = flow.ic * (1 + 1e-6 * rng.standard_normal(len(flow.ic)))
        [orbit] = dysts_fields.integrate(name, start[None], dt, ends[-1])
        pieces = [orbit[end - length : end] for end, length in zip(ends, lengths, strict=True)]
        _check_alive(name, orbit)
        return Problem(
            dt=dt,
            training=pieces[:-cases],
            training_groups=np.zeros(self.training_trajectories),
            validation=Cases(pieces[-cases : -self.test_cases]),
            test=Cases(pieces[-self.test_cases :]),
            time_unit=1 / flow.maximum_lyapunov_estimated,
            time_unit_name="Lyapunov times",
        )


def _check_alive(name: str, orbit: Array) -> None:
    spreads = [part.std(axis=0).max() for part in np.array_split(orbit, 4)]
    if not spreads[-1] > 1e-3 * spreads[0]:
        raise InputError(f"this orbit of {name} left its attractor. Use another `seed` or flow.")


def _catalogue() -> dict[str, str]:
    """Each flow, with the reason if it is left out. Importing dysts for this would be slow."""
    harness.require("dysts", extra="dysts")
    spec = importlib.util.find_spec("dysts")
    assert spec and spec.origin
    facts = json.loads((Path(spec.origin).parent / "data/chaotic_attractors.json").read_bytes())
    delayed = {name: "it is a delay equation" for name, flow in facts.items() if flow.get("delay")}
    return {name: (delayed | LEFT_OUT).get(name, "") for name in facts}
