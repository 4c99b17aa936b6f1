"""The right-hand sides of dysts, compiled so that the integrator can call them."""

import collections
import functools
import inspect
import types
import warnings
from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from harness import Array

from ..numerics import dop853


@functools.cache
def model(name: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        import dysts.flows

        return getattr(dysts.flows, name)()


def integrate(name: str, starts: Array, dt: float, steps: int) -> Array:
    """(start, step, channel), in the bounded coordinates that dysts reports."""
    flow = model(name)
    path = dop853.integrate(_field(name), starts, dt, steps)
    if hasattr(flow, "_postprocessing"):
        columns = flow._postprocessing(*path.reshape(-1, path.shape[2]).T.copy())
        return np.stack(columns, axis=1).reshape(*path.shape[:2], -1)
    return path


@functools.cache
def _field(name: str) -> Any:
    from dysts.base import DynSys

    flow = model(name)
    size = len(flow.ic)
    if type(flow).rhs is DynSys.rhs:
        rhs, parameters = _jitted(flow._rhs), tuple(flow.param_list)

        def field(time: float, state: Any, rates: Any) -> None:
            coordinates = to_fixed_tuple(numba.carray(state, size), size)
            _store(rhs(*(coordinates + (time,) + parameters)), rates, 0)
    else:
        rhs, frozen = _jitted(type(flow).rhs), _frozen(flow, type(flow).rhs)

        def field(time: float, state: Any, rates: Any) -> None:
            _store(rhs(frozen, numba.carray(state, size), time), rates, 0)

    with warnings.catch_warnings(action="ignore"):
        return numba.cfunc(dop853.FIELD, error_model="numpy")(field)


def _jitted(function: Any) -> Any:
    """Without the wrappers through which Python would call it, which take longest to compile."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    plain = getattr(function, "py_func", function)
    names = plain.__globals__ | {"np": _numpy()}
    copy = types.FunctionType(plain.__code__, names, None, plain.__defaults__, plain.__closure__)
    return numba.njit(**options)(copy)


def _frozen(flow: Any, method: Any) -> Any:
    """A stand-in for `self`, with the parameters and compiled methods that `method` uses."""
    members = {}
    for name in getattr(method, "py_func", method).__code__.co_names:
        member = getattr(flow, name, None)
        if inspect.ismethod(member):
            members[name] = _bound(_jitted(member.__func__), _frozen(flow, member.__func__))
        elif member is not None:
            members[name] = _jitted(member) if callable(member) else member
    # A named tuple refuses names that start with an underscore, but numba reads `_fields` alone.
    stand_in: Any = collections.namedtuple("stand_in", [f"m{i}" for i in range(len(members))])  # type: ignore[misc]
    stand_in._fields = tuple(members)
    return stand_in(*members.values())


def _bound(function: Any, owner: Any) -> Any:
    return _jitted(lambda *arguments: function(owner, *arguments))


def _store(values: Any, rates: Any, first: int) -> None:
    for channel, value in enumerate(values):
        rates[first + channel] = value


@overload(_store, strict=False)
def _compiled_store(values: Any, rates: Any, first: Any) -> Any:
    """numba cannot loop over a tuple that mixes integers and floats, so that one is peeled."""

    def peel(values: Any, rates: Any, first: int) -> None:
        rates[first] = values[0]
        _store(values[1:], rates, first + 1)

    return peel if isinstance(values, numba.types.Tuple) else _store


@functools.cache
def _numpy() -> types.ModuleType:
    """NumPy, with compiled forms of the calls that dysts makes and numba lacks."""
    module = types.ModuleType("numpy_for_dysts")
    vars(module).update(vars(np) | {"__name__": module.__name__})
    vars(module).update(
        heaviside=numba.njit(lambda x, at_zero: (x > 0) + (x == 0) * at_zero),
        hstack=numba.njit(lambda parts: np.array([value for part in parts for value in part])),
        matmul=numba.njit(lambda left, right: (1.0 * left) @ (1.0 * right)),
        min=numba.njit(
            lambda rows, axis: np.array([row.min() for row in (rows if axis else rows.T)])
        ),
    )
    return module
