"""Every flow of the suite against the solver of dysts."""

import warnings
from collections.abc import Iterator

import numpy as np

from benchmarks import inputs
from benchmarks.timing import Ratio, timed
from harness_plugins.systems import dysts_fields

TRAJECTORIES, POINTS = 64, 2000
# The solver of dysts takes seconds a trajectory, so it is timed on one, for every eighth flow.
STRIDE = 8


def measure() -> Iterator[Ratio | str]:
    names = inputs.plugin("system", "dysts").problem_names()
    ours = {name: _time_ours(name) for name in names}
    with warnings.catch_warnings(action="ignore"):
        gaps = {name: _gap(name) for name in names}
        theirs = {name: _time_theirs(name) for name in names[::STRIDE]}
    apart = {name: f"{gap:.0e}" for name, gap in gaps.items() if not gap < 1e-6}
    yield f"{len(names) - len(apart)} of {len(names)} flows agree to 1e-6 over a period; {apart=}"
    yield f"All flows: {sum(ours.values()):.0f} s; the slowest: {max(ours.values()):.1f} s"
    ratios = sorted(theirs[name] / ours[name] for name in theirs)
    yield Ratio(
        f"{TRAJECTORIES} trajectories of {len(theirs)} flows, with compilation",
        "make_trajectory",
        sum(ours[name] for name in theirs),
        sum(theirs.values()),
        200,
        f"by flow, {ratios[0]:,.0f}x to {ratios[-1]:,.0f}x, median {np.median(ratios):,.0f}x; "
        f"outputs agree to {max(gaps[name] for name in theirs):.0e}",
    )


def _time_ours(name: str) -> float:
    flow = dysts_fields.model(name)
    jitter = 1e-3 * np.random.default_rng(0).standard_normal((TRAJECTORIES, len(flow.ic)))
    arguments = (name, flow.ic * (1 + jitter), flow.period / 100, POINTS)
    return timed(lambda: dysts_fields.integrate(*arguments), repeats=1)[0]


def _time_theirs(name: str) -> float:
    flow = dysts_fields.model(name)
    return TRAJECTORIES * timed(lambda: flow.make_trajectory(POINTS), repeats=1)[0]


def _gap(name: str) -> float:
    flow = dysts_fields.model(name)
    times, expected = flow.make_trajectory(101, return_times=True, method="DOP853")
    [actual] = dysts_fields.integrate(name, flow.ic[None], times[1], 100)
    return np.abs(actual - expected[1:]).max() / np.abs(expected).max()
