"""Which axis of an array is time, and what the others are."""

from collections.abc import Sequence

from harness import InputError

from .common import TRAJECTORY_NAMES, Hints, extent, setting, words

SPACE = ("x", "y", "z")

_MOST_CHANNELS = 64
_FEWEST_TIMES = 16
_SPACE_WORDS = {*SPACE, "lat", "lon", "latitude", "longitude", "depth", "height", "space"}
_CHANNEL_WORDS = {"channel", "variable", "component", "feature", "state", "station", "sensor"}


def roles_of(
    shape: Sequence[int],
    dims: Sequence[str],
    time_axes: Sequence[int],
    has_coordinates: Sequence[bool],
    hints: Hints,
) -> list[str]:
    """The role of each axis. `time_axes` are those that a vector of times could run along."""
    if hints.axes:
        return _checked(list(hints.axes), shape)
    time = _time_axis(shape, time_axes)
    roles = {time: "time"}
    others = [axis for axis in range(len(shape)) if axis != time]
    for axis in others:
        named = {word.removesuffix("s") for word in words(dims[axis])} if dims else set()
        if named & (TRAJECTORY_NAMES | {"trajectorie", "serie", "sample", "number"}):
            roles[axis] = "trajectory"
        elif named & _CHANNEL_WORDS:
            roles[axis] = "channel"
        elif named & _SPACE_WORDS or has_coordinates[axis]:
            roles[axis] = "space"
    unknown = [axis for axis in others if axis not in roles]
    if len(others) == 2 and time == 1:
        roles.setdefault(0, "trajectory")
        unknown = [axis for axis in unknown if axis]
    if len(unknown) == 1 and "space" not in roles.values():
        roles[unknown[0]] = "space" if hints.periodic or hints.mask is not None else "channel"
    elif len(others) == 2 and all(shape[axis] > 4 for axis in unknown):
        roles |= dict.fromkeys(unknown, "space")
    if len(roles) < len(shape) or list(roles.values()).count("space") > len(SPACE):
        raise _ambiguous(shape, "what its other axes are", time)
    space = iter(SPACE)
    return [next(space) if roles[axis] == "space" else roles[axis] for axis in sorted(roles)]


def _time_axis(shape: Sequence[int], candidates: Sequence[int]) -> int:
    if len(candidates) == 1 or len(shape) == 1:
        return candidates[0] if candidates else 0
    if not candidates:
        # Any axis of some length may be time: matrices of snapshots are saved both ways round.
        if len(shape) == 2 and shape[1] <= _MOST_CHANNELS and shape[0] >= 2 * shape[1]:
            return 0
        if len(shape) == 2 and shape[0] < _FEWEST_TIMES <= shape[1] // 2:
            return 1
        if len(shape) == 3 and shape[2] < _FEWEST_TIMES <= shape[1] >= shape[0]:
            return 1
    raise _ambiguous(shape, "which axis is time", None)


def _checked(roles: list[str], shape: Sequence[int]) -> list[str]:
    if len(roles) != len(shape) or "time" not in roles or len(set(roles)) < len(roles):
        raise InputError(
            f"`axes` must give each axis of the {extent(shape)} array a role of its own, and one "
            "of them must be time. The others are: trajectory, channel, x, y, z."
        )
    return roles


def _ambiguous(shape: Sequence[int], doubt: str, time: int | None) -> InputError:
    examples = {
        2: ["time, channel", "time, x", "x, time"],
        3: ["trajectory, time, channel", "time, y, x", "time, trajectory, channel", "y, x, time"],
        4: ["trajectory, time, y, x", "time, y, x, channel", "y, x, channel, time"],
    }.get(len(shape), ["trajectory, time, z, y, x"])
    fitting = [one for one in examples if time in (None, one.split(", ").index("time"))]
    mends = " or ".join(setting("axes", f"[{one}]") for one in (fitting or examples)[:3])
    return InputError(
        f"the array is {extent(shape)}, and nothing shows {doubt}. Name its axes in order, "
        f"with x, y and z for those of a field, such as {mends}."
    )
