"""The named arrays of a file, and which of them are the states and their times."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness import Array, InputError, unknown

from .clock import PLAIN_UNIT, is_ramp
from .common import (
    TIME_NAMES,
    TRAJECTORY_NAMES,
    Hints,
    check_size,
    extent,
    listed,
    quoted,
    setting,
    words,
)

_NUMBERED = re.compile(r"(.*?)(_?\d+|\{\d+\}|)")


@dataclass(frozen=True, eq=False)
class Variable:
    """`array` may be lazy. `all_dims` name its axes, where the format has names."""

    array: Any
    all_dims: tuple[str, ...] = ()
    unit: str = PLAIN_UNIT

    @property
    def shape(self) -> tuple[int, ...]:
        """Without axes of length one, which MATLAB adds to every vector."""
        return tuple(length for length in self.array.shape if length != 1)

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(d for d, n in zip(self.all_dims, self.array.shape, strict=False) if n != 1)

    def vector(self) -> Array:
        check_size(self.array.size)
        return np.asarray(self.array).ravel()

    def is_coordinate(self) -> bool:
        if len(self.shape) != 1 or self.array.dtype.kind not in "iuf":
            return False
        values = self.vector().astype(float)
        return is_ramp(values) or is_ramp(values[::-1])

    def axes_along(self, vector: "Variable") -> list[int]:
        if self.dims and vector.dims:
            return [axis for axis, dim in enumerate(self.dims) if dim in vector.dims]
        return [axis for axis, length in enumerate(self.shape) if (length,) == vector.shape]


Variables = Mapping[str, Variable]


def is_time_name(name: str) -> bool:
    return name in ("t", "tt", "ts", "tspan") or bool(set(words(name)) & TIME_NAMES)


def find(variables: Variables, name: object, option: str) -> str:
    if str(name) not in variables:
        raise InputError(f"`{option}`: {unknown('variable', name, filter(None, variables))}")
    return str(name)


def time_names(variables: Variables, hints: Hints) -> dict[str, str]:
    """The vectors of times, by the number that ends their name; "" is for one that serves all."""
    if isinstance(hints.time, str):
        return {"": find(variables, hints.time, "time")}
    if hints.time is not None:
        return {}
    vectors = {name: one for name, one in variables.items() if len(one.shape) == 1}
    found = [
        name
        for name, one in vectors.items()
        if is_time_name(_parts(name)[0].rpartition(".")[2])
        or one.array.dtype.kind in "Mm"
        or one.unit != PLAIN_UNIT
        or (re.fullmatch(r"T|arr_0", name) and len(variables) > 1 and one.is_coordinate())
    ]
    found = [name for name in found if vectors[name].dims == (name,)] or found
    if len(found) == 1:
        return {"": found[0]}
    times = {_parts(name)[1]: name for name in found}
    if len(times) < len(found) or "" in times:
        raise InputError(f"{quoted(found)} may each be time. Choose: {setting('time', found[0])}.")
    return times


def time_of(name: str, times: Mapping[str, str]) -> str | None:
    return times.get(_parts(name)[1], times.get(""))


def state_names(
    variables: Variables, times: Mapping[str, str], hints: Hints
) -> tuple[list[str], bool]:
    """The variables to forecast, and whether they are trajectories rather than channels."""
    others = [name for name in variables if name not in times.values()]
    if isinstance(hints.trajectory, str):
        matches = fnmatch.filter(others, hints.trajectory)
        return matches or [find(variables, hints.trajectory, "trajectory")], True
    if cells := [name for name in others if name.startswith(f"{hints.variable}{{")]:
        return cells, True
    if hints.variable:
        return [find(variables, name, "variable") for name in listed(hints.variable)], False
    found = {name: variables[name] for name in others if _may_be_states(name, variables, hints)}
    timed = {
        name: one
        for name, one in found.items()
        if (time := time_of(name, times)) and one.axes_along(variables[time])
    }
    found = timed or found
    if not all(name.endswith("}") for name in found):
        found = {name: one for name, one in found.items() if not one.is_coordinate()} or found
    if not found:
        raise InputError("it holds no array of numbers. Save the states as one.")
    shapes = {one.shape for one in found.values()}
    stems = {_parts(name)[0].lower() for name in found}
    is_cell = all(name.endswith("}") for name in found)
    is_ragged = len(shapes) > 1 and len({len(shape) for shape in shapes}) == 1
    if len(stems) == 1 < len(found) and (is_cell or is_ragged or stems <= TRAJECTORY_NAMES):
        return list(found), True
    if len(found) == 1 or (len(shapes) == 1 and len(min(shapes)) == 1):
        return list(found), False
    raise _several(found)


def _parts(name: str) -> tuple[str, str]:
    """The stem of a name, and the number that ends it."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], match[2].lstrip("_")) if match else (name, "")


def _may_be_states(name: str, variables: Variables, hints: Hints) -> bool:
    is_mask = "mask" in name.lower() or (isinstance(hints.mask, str) and name == hints.mask)
    one = variables[name]
    return bool(one.shape) and one.array.dtype.kind in "biufc" and not is_mask


def _several(found: Variables) -> InputError:
    listing = ", ".join(f"{name!r} ({extent(found[name].shape)})" for name in list(found)[:8])
    first, second, *_ = found
    return InputError(
        f"it holds several variables: {listing}. Choose one with {setting('variable', first)}, "
        f"several as channels with {setting('variable', f'[{first}, {second}]')}, or those that "
        f"are trajectories by a pattern, such as {setting('trajectory', _parts(first)[0] + '*')}."
    )
