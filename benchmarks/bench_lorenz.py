"""The Lorenz study against PySINDy's fits and SciPy's DOP853."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pysindy

import harness
from benchmarks import inputs
from benchmarks.timing import Ratio, agreement, timed
from harness import Array, Problem
from tests.references import sindy as plain

PUBLISHED = ["sindy_strong", "sindy_weak", "sindy_weak_weighted", "integral_matching"]
REPLICATES, LEVELS, CASES, HORIZON = 5, 4, 128, 2000
SAMPLE = 3


def measure() -> Iterator[Ratio]:
    problem = inputs.problem("lorenz63", 512, HORIZON)
    states = list(inputs.noisy(problem.training, 0.01 * np.std(problem.training, axis=(0, 1))))
    yield _strong_fit(problem)
    yield _weak_fit(problem, states)
    yield _protocol(problem, states)


def _fitted(name: str, problem: Problem, states: list[Array], **options: object) -> harness.Method:
    method = inputs.plugin("method", name, **options)
    method.fit(inputs.training(problem, 512, states), np.random.default_rng(0))
    return method


def _pysindy(states: list[Array], dt: float, **parts: object) -> Array:
    model = pysindy.SINDy(optimizer=pysindy.STLSQ(threshold=0, alpha=1e-8), **parts)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(states, t=dt).coefficients()


def _strong_fit(problem: Problem) -> Ratio:
    """PySINDy keeps the rows at each end, so agreement is checked on the clean data."""
    clean = list(problem.training)
    options = {"degree": 3, "derivative": "central"}
    ours, method = timed(lambda: _fitted("sindy_strong", problem, clean, **options))
    parts = {
        "feature_library": pysindy.PolynomialLibrary(3),
        "differentiation_method": pysindy.FiniteDifference(order=4, is_uniform=True),
    }
    theirs, expected = timed(lambda: _pysindy(clean, problem.dt, **parts))
    check = agreement(method.fitted.coefficients, expected, 1e-4)
    return Ratio("sindy_strong, one fit", "PySINDy", ours, theirs, 5, check)


def _weak_fit(problem: Problem, states: list[Array]) -> Ratio:
    """PySINDy draws its windows at random: it gets as many of the same width, with fewer rows."""
    times = problem.dt * np.arange(len(states[0]))
    windows = len(range(0, len(times) - 80, 20))
    np.random.seed(0)
    library = pysindy.WeakPDELibrary(
        pysindy.PolynomialLibrary(2), spatiotemporal_grid=times, K=windows, H_xt=40 * problem.dt
    )
    ours, method = timed(lambda: _fitted("sindy_weak", problem, states))
    theirs, expected = timed(lambda: _pysindy(states, problem.dt, feature_library=library))
    check = agreement(method.fitted.coefficients, expected, 1e-2)
    return Ratio("sindy_weak, one fit", "PySINDy", ours, theirs, 5, check)


def _field(coefficients: Array) -> Callable[[float, Array], Array]:
    def quadratic(time: float, state: Array) -> Array:
        x, y, z = state.tolist()
        return coefficients @ [1, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z]

    return quadratic


def _protocol(problem: Problem, states: list[Array]) -> Ratio:
    """Ours is the whole run. Theirs is one set of fits and a few forecasts, multiplied up.

    Theirs leaves out simulation and scoring, and uses quadratic fields for the cubic fits too.
    """
    settings = {"only": PUBLISHED, "workers": 0, "cache": False, "quiet": True}
    ours, _ = timed(lambda: harness.run("lorenz63_noise", **settings), repeats=2)

    dt, starts = problem.dt, np.array(problem.test.trajectories)[:SAMPLE, 511]

    def fit_all() -> Array:
        plain.strong(states, dt, 3)
        plain.weak(states, dt, is_weighted=True)
        plain.integral_matching(states, dt)
        return plain.weak(states, dt)

    fitting, coefficients = timed(fit_all)
    solving, paths = timed(
        lambda: np.array([plain.solve(_field(coefficients), x, dt, HORIZON) for x in starts])
    )
    theirs = REPLICATES * LEVELS * (fitting + len(PUBLISHED) * CASES * solving / SAMPLE)
    actual = inputs.forecast(_fitted("sindy_weak", problem, states), starts[:, None], 500, dt)
    check = agreement(actual, paths[:, :500], 1e-5) + f" over 500 steps; {SAMPLE} forecasts timed"
    return Ratio("lorenz63_noise, published methods", "PySINDy + SciPy", ours, theirs, 200, check)
