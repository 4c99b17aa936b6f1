"""Every method, metric and system at a small size, the usual size, and ten times it.

Each line gives processor milliseconds at the first two, and then the factor by which time grows
when one size at a time is multiplied by ten.
"""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import harness
from benchmarks import inputs
from harness import Array
from harness.method import needs_fit


class Size(NamedTuple):
    cases: int
    channels: int
    context: int
    horizon: int


SMALL, USUAL = Size(2, 3, 96, 16), Size(32, 3, 128, 128)
FIELD_POINTS = 64
PRETRAINED = ["chronos", "panda"]  # In bench_pretrained.py.
# Short training, and the loops that a study would choose; the rest are defaults.
METHOD_OPTIONS: dict[str, dict[str, Any]] = {
    "recurrence": {"steps": 20},
    "whitening_recurrence": {"steps": 5},
    "amortized_sindy": {"epochs": 1},
    "fourier_adapter": {"start": "pretrained", "steps": 20},
}
# The option that counts a system's test cases, and the one that counts its channels.
SYSTEM_SIZES = {
    "lds": ("test_trajectories", "dimension"),
    "advection_diffusion": ("test_trajectories", "points"),
    "lorenz63": ("test_cases", None),
    "rossler": ("test_cases", None),
    "lorenz96": ("test_cases", "dimension"),
    "kuramoto_sivashinsky": ("test_cases", "points"),
    "quadratic_families": ("heldout_groups", None),
    "dysts": ("test_cases", None),
}

Work = Callable[[Size], Callable[[], object]]


def measure() -> Iterator[str]:
    yield f"{'':26}{'small':>9}{'usual':>9}" + "".join(f"{name:>10}" for name in Size._fields)
    listed = harness.list_plugins()
    for name in listed.query("kind == 'method' and name not in @PRETRAINED").name:
        yield _line(name, functools.partial(_method, name))
    for name in listed.query("kind == 'metric'").name:
        yield _line(name, functools.partial(_metric, name))
    for name in SYSTEM_SIZES:
        yield _line(name, functools.partial(_system, name))


def _line(name: str, work: Work) -> str:
    _seconds(work, SMALL)  # Imports and compilation.
    small, usual = _seconds(work, SMALL), _seconds(work, USUAL)
    larger = (USUAL._replace(**{axis: 10 * size}) for axis, size in USUAL._asdict().items())
    factors = "".join(f"{_seconds(work, size) / usual:10.1f}" for size in larger)
    return f"{name:26}{1000 * small:9.2f}{1000 * usual:9.2f}{factors}".replace("nan", "  -")


def _seconds(work: Work, size: Size) -> float:
    """The best of up to 20 runs, within a tenth of a second. NaN if the size is refused."""
    try:
        call, times = work(size), [0.0]
    except harness.InputError:
        return np.nan
    with np.errstate(all="ignore"):
        while sum(times) < 0.1 and len(times) <= 20:
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
    return min(times[1:])


def _waves(count: int, rows: int, channels: int) -> Array:
    """Two travelling waves, with 1% noise."""
    phases = np.random.default_rng(1).uniform(0, 6, (2, count, 1, 1))
    space, steps = 2 * np.pi * np.arange(channels) / channels, np.arange(rows)[:, None]
    waves = np.sin(space + 0.21 * steps + phases[0]) + np.sin(2 * space + 0.13 * steps + phases[1])
    return inputs.noisy(waves, 0.01)


def _method(name: str, size: Size) -> Callable[[], object]:
    """One fit and one forecast."""
    method = inputs.plugin("method", name, **METHOD_OPTIONS.get(name, {}))
    is_field = "fourier" in name or "advection" in name
    channels = size.channels * FIELD_POINTS // 3 if is_field else size.channels
    grid = harness.Grid((channels,), (1.0,), periodic=True) if is_field else None
    rows, form = 2 * (size.context + size.horizon), inputs.plugin("system", "lorenz63").form()
    has_form = channels == 3
    method.check(harness.Setting(0.1, size.context, size.horizon, channels, grid, rows, has_form))
    states = list(_waves(8, rows, channels))
    training = harness.Training(states, 0.1, size.context, size.horizon, np.zeros(8), grid, form)
    contexts = _waves(size.cases, size.context, channels)

    def call() -> object:
        if needs_fit(method):
            list(method.fit(training, np.random.default_rng(0)) or ())
        context = harness.Context(contexts.copy(), 0.1, grid, np.arange(size.cases))
        return method.forecast(context, size.horizon)

    return call


def _metric(name: str, size: Size) -> Callable[[], object]:
    cases, channels, context, horizon = size
    states, ones = _waves(cases, context + horizon, channels), np.ones((cases, channels))
    forecast, future = inputs.noisy(states[:, context:], 0.1), states[:, context:].copy()
    terms = tuple(f"x{index}" for index in range(channels))
    equations = harness.Equations(terms, np.ones((cases, channels, channels)))
    numbers = dict.fromkeys(("residual", "speed", "diffusivity"), ones[:, 0])
    outcome = harness.Outcome(
        forecast=forecast,
        future=future,
        context=states[:, :context],
        squared_error=np.square(forecast - future).sum(axis=2),
        dt=0.1,
        time_unit=1.0,
        training_mean=0 * ones[0],
        training_std=ones[0],
        grid=None,
        truth={"eigenvalues": ones, "parameters": ones, **numbers},
        true_equations=equations,
        diagnostics={"parameters": ones, **numbers},
        equations=equations,
    )
    return functools.partial(inputs.plugin("metric", name).score, outcome)


def _system(name: str, size: Size) -> Callable[[], object]:
    """Building the first problem. The usual size is the system's default."""
    default, options = inputs.plugin("system", name), {}
    for option, axis in zip(SYSTEM_SIZES[name], ("cases", "channels"), strict=True):
        factor = getattr(size, axis) / getattr(USUAL, axis)
        if option:
            options[option] = max(1, int(factor * getattr(default, option)))
        elif factor != 1:
            raise harness.Unsuitable("its channels are fixed")
    system, settings = inputs.plugin("system", name, **options), default.defaults()
    steps = (
        settings.get(axis, 128) * getattr(size, axis) // getattr(USUAL, axis)
        for axis in ("context", "horizon")
    )
    arguments = (system.problem_names()[0], *steps, np.random.default_rng(0))
    return functools.partial(system.problem, *arguments)
