"""Arrays, alone or among the named variables of a file."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness import Array, Grid, InputError, unknown

from .axes import SPACE, is_time_name, roles_of
from .clock import Clock, is_ramp, on_clock
from .common import TRAJECTORY_NAMES, Data, Hints, check_values, extent, listed, quoted, setting
from .values import real


@dataclass(frozen=True, eq=False)
class Variable:
    """`array` may be lazy. `dims` name its axes, where the format has names."""

    array: Any
    dims: tuple[str, ...] = ()
    unit: str = "time units"

    @property
    def shape(self) -> tuple[int, ...]:
        """Without axes of length one, which MATLAB adds to every vector."""
        return tuple(length for length in self.array.shape if length != 1)

    @property
    def long_dims(self) -> tuple[str, ...]:
        return tuple(d for d, n in zip(self.dims, self.array.shape, strict=False) if n != 1)

    def vector(self) -> Array:
        return np.asarray(self.array).ravel()

    def is_coordinate(self) -> bool:
        if len(self.shape) != 1 or self.array.dtype.kind not in "iuf":
            return False
        values = self.vector().astype(float)
        return is_ramp(values) or is_ramp(values[::-1])


Variables = Mapping[str, Variable]


def read_variables(variables: Variables, hints: Hints) -> list[Data]:
    """One part for each variable that holds trajectories of its own."""
    time = _time_name(variables, hints)
    names, are_trajectories = _chosen(variables, time, hints)
    check_values(sum(variables[name].array.size for name in names))
    if not are_trajectories:
        parts = [_read(name, variables, time, hints) for name in names]
        return [parts[0] if len(parts) == 1 else _side_by_side(names, parts)]
    # Trajectories of unequal lengths show which axis is time.
    shapes = np.array([variables[name].shape for name in names], dtype=object)
    varying = np.flatnonzero((shapes != shapes[0]).any(axis=0)).tolist() if shapes.ndim == 2 else []
    parts = [_read(name, variables, time, hints, varying) for name in names]
    return [
        replace(
            part, trajectory_names=[name], notes=[f"Data: {quoted(names, 3)}.", *part.notes[1:]]
        )
        if len(part.trajectories) == 1
        else part
        for name, part in zip(names, parts, strict=True)
    ]


def _find(variables: Variables, name: object, option: str) -> str:
    if str(name) not in variables:
        raise InputError(f"`{option}`: {unknown('variable', name, variables)}")
    return str(name)


def _time_name(variables: Variables, hints: Hints) -> str | None:
    if hints.time is False or list(variables) == [""]:
        return None
    if hints.time is not None:
        return _find(variables, hints.time, "time")
    vectors = {name: one for name, one in variables.items() if len(one.shape) == 1}
    found = [
        name
        for name, one in vectors.items()
        if is_time_name(name.rpartition(".")[2])
        or one.array.dtype.kind in "Mm"
        or one.unit != "time units"
        or (name == "T" and one.is_coordinate())
    ]
    found = [name for name in found if vectors[name].long_dims == (name,)] or found
    if len(found) > 1:
        raise InputError(f"{quoted(found)} may each be time. Choose: {setting('time', found[0])}.")
    return found[0] if found else None


def _chosen(variables: Variables, time: str | None, hints: Hints) -> tuple[list[str], bool]:
    """The variables to forecast, and whether they are trajectories rather than channels."""
    if isinstance(hints.trajectory, str) and len(variables) > 1:
        names = fnmatch.filter([name for name in variables if name != time], hints.trajectory)
        return names or [_find(variables, hints.trajectory, "trajectory")], True
    if hints.variable:
        cells = [name for name in variables if name.startswith(f"{hints.variable}{{")]
        return cells or [_find(variables, one, "variable") for one in listed(hints.variable)], bool(
            cells
        )
    found = {
        name: one
        for name, one in variables.items()
        if one.shape
        and one.array.dtype.kind in "iufc"
        and name != time
        and "mask" not in name.lower()
        and not (isinstance(hints.mask, str) and name == hints.mask)
    }
    if time:
        along = {name: one for name, one in found.items() if _time_axes(one, variables[time])}
        found = along or found
    found = {name: one for name, one in found.items() if not one.is_coordinate()} or found
    shapes = {one.shape for one in found.values()}
    if not found:
        raise InputError("it holds no array of numbers. Save the states as one.")
    if len(found) == 1:
        return list(found), False
    stems = {re.sub(r"_?\d+$|\{\d+\}$", "", name).lower() for name in found}
    is_cell = all(name.endswith(("}", "]")) for name in found)
    if len(stems) == 1 and (is_cell or len(shapes) > 1 or stems <= TRAJECTORY_NAMES):
        return list(found), True
    if len(shapes) == 1 and len(min(shapes)) == 1:
        return list(found), False
    described = ", ".join(
        f"{name!r} ({extent(one.shape)})" for name, one in list(found.items())[:8]
    )
    first, second, *_ = found
    raise InputError(
        f"it holds several variables: {described}. Choose one with {setting('variable', first)}, "
        f"several as channels with {setting('variable', f'[{first}, {second}]')}, or those that "
        f"are trajectories by a pattern, such as {setting('trajectory', first[:-1] + '*')}."
    )


def _time_axes(variable: Variable, time: Variable) -> list[int]:
    if variable.dims and time.dims:
        return [axis for axis, dim in enumerate(variable.long_dims) if dim in time.long_dims]
    return [axis for axis, length in enumerate(variable.shape) if (length,) == time.shape]


def _read(
    name: str,
    variables: Variables,
    time: str | None,
    hints: Hints,
    varying: list[int] | None = None,
) -> Data:
    variable = variables[name]
    shape, dims = variable.shape, variable.long_dims
    if hints.axes and len(hints.axes) == len(variable.array.shape):
        shape, dims = variable.array.shape, variable.dims
    if not variable.array.size or not shape:
        raise InputError(f"{repr(name) if name else 'it'} has too few values to forecast.")
    candidates = varying or [axis for axis, dim in enumerate(dims) if is_time_name(dim)]
    if time:
        candidates = _time_axes(variable, variables[time])
    elif varying == [] and len(shape) > 1 and name.startswith("["):
        candidates = [0]  # In a list of arrays, time comes first.
    coordinates = [
        _coordinate(variables, (name, time), length, dims[axis] if dims else None)
        for axis, length in enumerate(shape)
    ]
    roles = roles_of(shape, dims, candidates, [one is not None for one in coordinates], hints)
    order = [roles.index(role) for role in ("trajectory", "time", "channel") if role in roles]
    space = [axis for axis, role in enumerate(roles) if role in SPACE]
    length = shape[roles.index("time")]
    states = real(variable.array).reshape(shape).transpose(order + space)
    count = states.shape[0] if "trajectory" in roles else 1
    described = ", ".join(f"{n:,} {role}" for n, role in zip(shape, roles, strict=True))
    data = Data(
        trajectories=list(states.reshape(count, length, -1)),
        notes=[f"Data: {repr(name) if name else 'an array'}, with axes ({described})."],
    )
    if space and "channel" not in roles:
        grid_shape = tuple(shape[axis] for axis in space)
        lengths = _lengths([coordinates[axis] for axis in space])
        data.grid = Grid(grid_shape, lengths, hints.periodic, _mask(variables, grid_shape, hints))
    return on_clock(data, _clock(variables, time, length), [np.arange(length)] * count, hints)


def _coordinate(
    variables: Variables, taken: tuple[str | None, ...], length: int, dim: str | None
) -> Array | None:
    """The evenly spaced positions along an axis, if a variable has them."""
    if dim is not None:
        variables = {dim: variables[dim]} if dim in variables else {}
    elif taken[0] and taken[0].endswith(("]", "}")):
        return None
    for name, one in variables.items():
        if name not in taken and one.shape == (length,) and one.is_coordinate():
            return one.vector().astype(float)
    return None


def _lengths(coordinates: list[Array | None]) -> tuple[float, ...] | None:
    """Each point stands for one spacing of the domain."""
    known = [one for one in coordinates if one is not None]
    if len(known) < len(coordinates):
        return None
    return tuple(float(np.ptp(one) * len(one) / (len(one) - 1)) for one in known)


def _mask(variables: Variables, shape: tuple[int, ...], hints: Hints) -> Array | None:
    given = hints.mask
    if given is None:
        if masks := [k for k, v in variables.items() if "mask" in k.lower() and v.shape == shape]:
            raise InputError(
                f"{masks[0]!r} may mark the points to keep or those to leave out. Say which: "
                f"{setting('mask', masks[0])} keeps those where it is not zero, "
                f"{setting('mask', 'not ' + masks[0])} the others, {setting('mask', 'false')} all."
            )
        return None
    if given is False:
        return None
    is_inverted = isinstance(given, str) and given.startswith("not ")
    if isinstance(given, str):
        given = variables[_find(variables, given.removeprefix("not "), "mask")].array
    mask = np.nan_to_num(real(given)).squeeze() != 0
    if mask.shape != shape:
        raise InputError(f"`mask` must be {extent(shape)}, as the field is. Give another.")
    return mask != is_inverted


def _clock(variables: Variables, name: str | None, length: int) -> Clock | None:
    if name is None:
        return None
    times = variables[name].vector()
    if len(times) != length or times.dtype.kind not in "iufMm" or not np.isfinite(times).all():
        raise InputError(
            f"{name!r} does not hold one time for each of the {length:,} samples. Name another "
            f"with {setting('time', 'NAME')}, or do without: {setting('time', 'false')}."
        )
    return Clock(repr(name), times, lambda row: f"sample {row}", variables[name].unit)


def _side_by_side(names: list[str], parts: list[Data]) -> Data:
    """Variables as channels. They differ in their units, so they make no single field."""
    if len({tuple(map(len, part.trajectories)) for part in parts}) > 1:
        raise InputError(
            f"{quoted(names)} differ in length, so they cannot be channels. Choose one."
        )
    channels = []
    for name, part in zip(names, parts, strict=True):
        count = part.trajectories[0].shape[1]
        channels += [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]
        if part.grid and part.grid.mask is not None:
            kept = part.grid.mask.ravel()
            part.trajectories = [np.where(kept, one, np.nan) for one in part.trajectories]
    alongside = zip(*(part.trajectories for part in parts), strict=True)
    return replace(
        parts[0],
        trajectories=[np.hstack(states) for states in alongside],
        channel_names=channels,
        grid=None,
        notes=[f"Data: the variables {quoted(names)}, side by side.", *parts[0].notes[1:]],
    )
