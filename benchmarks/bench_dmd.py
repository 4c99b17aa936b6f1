"""The DMD family against PyDMD, on 128 held-out linear systems. PyDMD is timed on a sample."""

import warnings
from collections.abc import Iterator

import numpy as np
import pydmd

from benchmarks import inputs
from benchmarks.timing import Ratio, agreement, timed
from harness import Array, Problem
from tests.references.dmd import by_pydmd, slide

LENGTH = 128
SAMPLE = 8


def measure() -> Iterator[Ratio]:
    problem = inputs.problem("lds", LENGTH, LENGTH, steps=2 * LENGTH)
    yield _sliding(problem, "dmd", 0, target=50)
    yield _sliding(problem, "total_dmd", 6, target=10)
    for noise in (0.01, 0.05):
        yield _optimized(problem, noise)


def _held_out(problem: Problem, noise: float) -> tuple[Array, Array]:
    states = np.array(problem.test.trajectories)[-128:]
    return inputs.noisy(states[:, :LENGTH], noise * problem.noise_scale), states[:, LENGTH:]


def _sliding(problem: Problem, name: str, rank: int, target: float) -> Ratio:
    contexts, _ = _held_out(problem, 0.01)
    method = inputs.plugin("method", name, **({"rank": rank} if rank else {}))
    ours, actual = timed(lambda: inputs.forecast(method, contexts, LENGTH))
    theirs, expected = timed(lambda: [slide(x, LENGTH, by_pydmd(rank)) for x in contexts[:SAMPLE]])
    check = agreement(actual[:SAMPLE], expected, 1e-6)
    return Ratio(f"{name}, a case", "PyDMD", ours / len(contexts), theirs / SAMPLE, target, check)


def _bopdmd(states: Array, dt: float) -> Array:
    times = dt * np.arange(2 * LENGTH)
    with warnings.catch_warnings(action="ignore"):
        model = pydmd.BOPDMD(svd_rank=6, eig_constraints={"stable"}).fit(states.T, times[:LENGTH])
    return model.forecast(times[LENGTH:]).real.T


def _optimized(problem: Problem, noise: float) -> Ratio:
    """The two are different estimators, so their errors are compared rather than their outputs."""
    contexts, future = _held_out(problem, noise)
    motion = np.linalg.norm(future - problem.test.truth["equilibrium"][-128:, None], axis=(1, 2))
    method = inputs.plugin("method", "optimized_dmd")
    ours, actual = timed(lambda: inputs.forecast(method, contexts, LENGTH))
    theirs, peer = timed(lambda: [_bopdmd(states, problem.dt) for states in contexts], repeats=1)
    error, peer_error = (
        np.median(np.linalg.norm(one - future, axis=(1, 2)) / motion) for one in (actual, peer)
    )
    if not error < peer_error:
        raise AssertionError(f"the median error is {error:.4f}, and BOPDMD's {peer_error:.4f}")
    check = f"median nrmse_centered {error:.4f} against {peer_error:.4f}"
    name = f"optimized_dmd at {noise:.0%} noise, a case"
    return Ratio(name, "BOPDMD", ours / len(contexts), theirs / len(contexts), 10, check)
