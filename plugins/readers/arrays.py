"""Arrays, alone or among the named variables of a file."""

from dataclasses import replace

import numpy as np

from harness import Array, Grid, InputError

from .axes import SPACE, roles_of
from .clock import Clock, is_ramp, on_clock, time_or_channel
from .common import Data, Hints, check_size, extent, listed, quoted, setting
from .values import real
from .variables import Variables, find, is_time_name, state_names, time_names, time_of


def read_variables(variables: Variables, hints: Hints) -> list[Data]:
    """One part for each variable that holds trajectories of its own."""
    times = time_names(variables, hints)
    names, are_trajectories = state_names(variables, times, hints)
    check_size(sum(variables[name].array.size for name in names))
    taken = {*names, *times.values()}
    context = {name: one for name, one in variables.items() if name not in taken}
    time_axes = _varying_axes([variables[name].shape for name in names]) if are_trajectories else []
    parts = []
    for name in names:
        time = time_of(name, times)
        own = {**context, name: variables[name]} | ({time: variables[time]} if time else {})
        parts.append(_read(name, own, time, time_axes, hints))
    if not are_trajectories:
        return [parts[0] if len(parts) == 1 else _side_by_side(names, parts)]
    for name, part in zip(names, parts, strict=True):
        part.notes[0] = f"Data: the arrays {quoted(names[:2])} and so on, each a trajectory."
        part.trajectory_names = [name] if len(part.trajectories) == 1 else None
    return parts


def _varying_axes(shapes: list[tuple[int, ...]]) -> list[int]:
    """Trajectories of unequal lengths show which axis is time."""
    varying = [axis for axis, lengths in enumerate(zip(*shapes, strict=False)) if np.ptp(lengths)]
    return varying[:1]


def _read(
    name: str, variables: Variables, time: str | None, time_axes: list[int], hints: Hints
) -> Data:
    variable = variables[name]
    shape, dims = variable.shape, variable.dims
    if hints.axes and len(hints.axes) == len(variable.array.shape):
        shape, dims = variable.array.shape, variable.all_dims
    if not variable.array.size or not shape:
        raise InputError(f"{repr(name) if name else 'it'} has too few values to forecast.")
    states = real(variable.array).reshape(shape)
    time_axes = (
        (variable.axes_along(variables[time]) if time else time_axes)
        or [axis for axis, dim in enumerate(dims) if is_time_name(dim)]
        or ([0] if _has_fixed_mask(states, hints) else [])
    )
    coordinates = [
        _coordinate(variables, (name, time), length, dims[axis] if dims else None)
        for axis, length in enumerate(shape)
    ]
    roles = roles_of(shape, dims, time_axes, [one is not None for one in coordinates], hints)
    order = [roles.index(role) for role in ("trajectory", "time", "channel") if role in roles]
    space = [axis for axis, role in enumerate(roles) if role in SPACE]
    length = shape[roles.index("time")]
    count = shape[roles.index("trajectory")] if "trajectory" in roles else 1
    states = states.transpose(order + space).reshape(count, length, -1)
    axes = ", ".join(f"{role} {size:,}" for size, role in zip(shape, roles, strict=True))
    data = Data(list(states), notes=[f"Data: {repr(name) if name else 'an array'} ({axes})."])
    if space and "channel" not in roles:
        grid_shape = tuple(shape[axis] for axis in space)
        lengths = _lengths([coordinates[axis] for axis in space])
        data.grid = Grid(grid_shape, lengths, hints.periodic, _mask(variables, grid_shape, hints))
    column = None if time or space else _time_column(states, hints)
    if column is not None or hints.columns:
        data = _with_channels(data, column, hints)
    if column is None:
        return on_clock(data, _clock(variables, time, length), [np.arange(length)] * count, hints)
    clock = Clock(
        f"column {column + 1}", states[..., column].ravel(), lambda row: f"sample {row % length}"
    )
    return on_clock(data, clock, list(np.arange(count * length).reshape(count, length)), hints)


def _has_fixed_mask(states: Array, hints: Hints) -> bool:
    """Whether the array is plainly a sequence of masked 2-D frames."""
    if states.ndim != 3 or hints.axes:
        return False
    if np.shape(hints.mask) == states.shape[1:]:
        return True
    holes = np.isnan(states[0])
    is_patch = (holes != holes[:1]).any() and (holes != holes[:, :1]).any()
    return bool(is_patch and (np.isnan(states[len(states) // 2]) == holes).all())


def _time_column(states: Array, hints: Hints) -> int | None:
    """The channel of (trajectory, time, channel) states that is really their time."""
    if hints.time:
        column = _position(hints.time, states.shape[2], "time")
        if not np.isfinite(states[..., column]).all():
            raise InputError(f"column {hints.time} lacks some times. Remove those rows.")
        return column
    if hints.time is False or states.shape[2] < 2 or 1 in listed(hints.columns):
        return None
    if states.shape[1] <= 10 or not (np.diff(states[..., 0]) > 0).all():
        return None
    if not is_ramp(states[0, :, 0]):
        raise time_or_channel("column 1", 1)
    return 0


def _position(given: int | str, count: int, option: str) -> int:
    if not (isinstance(given, int) and 1 <= given <= count):
        raise InputError(f"`{option}`: an array has no names. Give a position from 1 to {count}.")
    return given - 1


def _with_channels(data: Data, time: int | None, hints: Hints) -> Data:
    count = data.trajectories[0].shape[1]
    kept = [_position(given, count, "columns") for given in listed(hints.columns)]
    kept = kept or [column for column in range(count) if column != time]
    return replace(
        data,
        trajectories=[states[:, kept] for states in data.trajectories],
        channel_names=[f"column {column + 1}" for column in kept],
        grid=None,
    )


def _coordinate(
    variables: Variables, taken: tuple[str | None, ...], length: int, dim: str | None
) -> Array | None:
    """The evenly spaced positions along an axis, if a variable has them."""
    if dim is not None:
        variables = {dim: variables[dim]} if dim in variables else {}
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
        given = variables[find(variables, given.removeprefix("not "), "mask")].array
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
