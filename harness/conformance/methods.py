"""The contract of a method."""

import contextlib
import itertools
import pickle
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness import sources
from harness.conformance import Breach
from harness.conformance.probes import CASES, HORIZON, Probe, suitable
from harness.method import Context, Method, needs_fit
from harness.options import option_fields
from harness.pickling import pickled
from harness.runner.calls import Fault, checked
from harness.runner.fit import checkpoints_of, history_row
from harness.runner.worker import Order, Worker
from harness.values import Array

# The probes have a size of about 1, and a float32 model rounds differently in another batch.
TOLERANCE = 1e-4
_CHECKPOINTS = 2
_TIME_LIMIT = 600


@dataclass(frozen=True)
class _Subject:
    """A method that is fitted and copied as the runner does it, but trained only briefly."""

    method: bytes
    probe: Probe

    def fitted(self, seed: int = 0) -> "_Subject":
        method = self.copy()
        if needs_fit(method):
            result = method.fit(self.probe.training(method.track), np.random.default_rng(seed))
            for checkpoint in itertools.islice(checkpoints_of(result), _CHECKPOINTS):
                history_row(checkpoint)
        return replace(self, method=pickled(method))

    def copy(self) -> Method:
        return pickle.loads(self.method)

    def forecast(self, draw: int, cases: Array | None = None, seed: int = 0) -> Array:
        return _forecast(self.copy(), self.probe.context(draw, cases, seed))


def check(method: Method, snapshot: sources.Snapshot, witness: Worker) -> None:
    """Raise at the first breach. `witness` is a process that has not yet run this method."""
    first, *others = (_Subject(pickled(method), probe) for probe in suitable(method))
    with np.errstate(all="ignore"):
        fitted = first.fitted()
        expected = fitted.forecast(1)
        if not np.isfinite(expected).any():
            raise Breach("its forecasts of gentle waves are not finite, so nothing can be checked.")
        for subject in [fitted, *(other.fitted() for other in others)]:
            _check_shapes(subject)
        _check_repeats(first, fitted, expected, snapshot, witness)
        _check_own_state(fitted, expected)
        _check_independence(fitted, expected)
        if not (method.stochastic or _same(first.fitted(seed=1).forecast(1, seed=1), expected)):
            raise Breach(
                "another seed gives another forecast. Set `stochastic = True` in the class, "
                "so that a study can run it with several seeds."
            )
        if "budget" in option_fields(type(method)):
            _check_budget(fitted)


def _forecast(method: Method, context: Context, horizon: int = HORIZON) -> Array:
    cases, _, channels = context.states.shape
    return checked(method.forecast(context, horizon), (cases, horizon, channels)).states.copy()


def _same(left: Array, right: Array) -> bool:
    return np.allclose(left, right, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)


def _check_shapes(subject: _Subject) -> None:
    for cases, horizon in ((1, HORIZON), (2, 1), (1, 1)):
        _forecast(subject.copy(), subject.probe.context(1, np.arange(cases)), horizon)


def _first_forecast(subject: _Subject) -> Array:
    with np.errstate(all="ignore"):
        return subject.fitted().forecast(2)


def _check_repeats(
    subject: _Subject,
    fitted: _Subject,
    expected: Array,
    snapshot: sources.Snapshot,
    witness: Worker,
) -> None:
    order = Order(pickled(partial(_first_forecast, subject)), (), snapshot, _TIME_LIMIT)

    def afresh(worker: Worker) -> Array:
        if isinstance(result := worker.run(order, {}), Fault):
            raise Breach(f"in a worker process: {result.message}")
        return result

    untouched = afresh(witness)
    if _same(fitted.forecast(2), untouched) and _same(fitted.forecast(1), expected):
        return
    with contextlib.closing(Worker()) as second:
        is_repeatable = _same(afresh(second), untouched)
    if is_repeatable:
        raise Breach(
            "state is carried between calls, in a global or a class attribute: a forecast depends "
            "on those made before it, which can leak a future. Keep what `fit` learns on `self`, "
            "and nothing else."
        )
    raise Breach(
        "it is not deterministic: the same seed and data gave different forecasts. Draw from "
        "`rng` in `fit`, and from `np.random.default_rng(context.seeds[case])` in `forecast`. "
        "Before building a torch network, call `torch.manual_seed(rng.integers(2**31))`."
    )


def _check_own_state(fitted: _Subject, expected: Array) -> None:
    method = fitted.copy()
    _forecast(method, fitted.probe.context(2))
    if not _same(_forecast(method, fitted.probe.context(1)), expected):
        raise Breach(
            "state is carried between calls, on `self`. A run starts every call from the method "
            "as `fit` left it, so that state would be lost. Leave `self` unchanged in `forecast`."
        )


def _check_independence(fitted: _Subject, expected: Array) -> None:
    shuffled = np.random.default_rng(0).permutation(CASES)
    if not _same(fitted.forecast(1, shuffled), expected[shuffled]):
        raise Breach(
            "a forecast depends on the order of the cases in the call. Treat each case on its "
            "own, and seed any draws from that case's entry in `context.seeds`."
        )
    for cases in (np.array([0]), np.array([CASES - 1]), np.arange(1, 4)):
        if not _same(fitted.forecast(1, cases), expected[cases]):
            raise Breach(
                "a forecast depends on the other cases in the call. Take means, scales and fits "
                "over time (axis 1), and never over cases (axis 0)."
            )


def _check_budget(fitted: _Subject) -> None:
    forecasts = []
    for budget in (1, 32):
        method = fitted.copy()
        method.budget = budget  # type: ignore[attr-defined]
        forecasts.append(_forecast(method, fitted.probe.context(1)))
    if np.array_equal(forecasts[0], forecasts[1], equal_nan=True):
        raise Breach(
            "budgets of 1 and 32 give the same forecast. Read `self.budget` inside `forecast`, "
            "because one fit serves every budget; or give the option another name."
        )
