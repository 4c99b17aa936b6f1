"""From the times of samples to an even time axis, on which gaps are rows of NaN."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness import Array, InputError

from .common import MAX_VALUES, Data, Hints, counted, setting

# Wide enough for calendar months that are counted in days.
TOLERANCE = 0.1
PLAIN_UNIT = "time units"
_GAP = 1.5
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_ASSUME_EVEN = f"to take the rows as even steps, add {setting('assume_even', 'true')}"


@dataclass(frozen=True, eq=False)
class Clock:
    """The time of each row, as numbers or dates. `place` says where a row is in the source."""

    name: str
    times: Array
    place: Callable[[int], str]
    unit: str = PLAIN_UNIT


def is_ramp(values: Array) -> bool:
    """Whether values rise in steps that, but for rounding and gaps, are all the same."""
    steps = np.diff(values)
    if len(steps) < 3 or not (steps > 0).all():
        return False
    step = np.median(steps)
    slack = max(1e-6 * step, _rounding(values, step))
    return bool(np.mean(np.abs(steps - step) <= slack) >= 0.75)


def time_or_channel(name: object, position: int) -> InputError:
    return InputError(
        f"{name} rises throughout, in uneven steps, so it may be time or a channel. Say which: "
        f"{setting('time', position)} or {setting('time', 'false')}."
    )


def has_no_gaps(times: Array) -> bool:
    steps = np.diff(_as_numbers(times, "")[0])
    return not len(steps) or steps.max() < _GAP * steps.min()


def on_clock(data: Data, clock: Clock | None, rows: list[Array], hints: Hints) -> Data:
    """Order each trajectory in time, and mark its gaps. `rows` are its rows on the clock."""
    if clock is None:
        note = f"No time axis is given, so rows count as even steps of {hints.dt or 1:g}."
        return replace(data, dt=hints.dt or 1.0, notes=[*data.notes, note])
    times, unit = _as_numbers(clock.times, clock.unit)
    orders = [_order(times[own], own, clock, hints) for own in rows]
    rows = [own[order] for own, order in zip(rows, orders, strict=True)]
    states = [one[order] for one, order in zip(data.trajectories, orders, strict=True)]
    steps = np.concatenate([np.diff(times[own]) for own in rows])
    typical = float(np.quantile(steps[steps > 0], 0.5, method="lower")) if steps.any() else 1.0
    details = ["put in time order"] * any(
        not isinstance(order, slice) or order.step for order in orders
    )
    if hints.assume_even or not len(steps):
        step = typical
        details.append("taken as even")
    else:
        step = _step(times, steps, typical, np.concatenate([own[1:] for own in rows]), clock, unit)
        if gaps := int(np.count_nonzero(steps > _GAP * step)):
            states = _with_gaps(states, [np.diff(times[own]) / step for own in rows])
            details.append(f"with {counted(gaps, 'gap')} ({_ASSUME_EVEN})")
        if (jitter := np.abs(steps[steps <= _GAP * step] / step - 1).max()) > 0.01:
            details.append(f"even to within {jitter:.0%}")
    if hints.dt:
        step, unit = hints.dt, PLAIN_UNIT
    size = f"{step:g} {unit.removesuffix('s') if step == 1 else unit}"
    size = f"{step:g}" if unit == PLAIN_UNIT else size
    note = ", ".join([f"Time: {clock.name}", f"step {size}", *details]) + "."
    return replace(data, trajectories=states, dt=step, unit=unit, notes=[*data.notes, note])


def _as_numbers(times: Array, unit: str) -> tuple[Array, str]:
    """Dates are counted in a unit that suits their step, which may be the calendar month."""
    if times.dtype.kind not in "Mm":
        # Whole numbers may be nanoseconds since 1970, which a float would round.
        return (times - times.min() if times.dtype.kind in "iu" else times).astype(float), unit
    if times.dtype.kind == "M" and np.datetime_data(times.dtype)[0] in "YM":
        times = times.astype("datetime64[D]")
    seconds = (times - times.min()) / np.timedelta64(1, "s")
    steps = np.diff(np.unique(seconds))
    step = np.median(steps) if len(steps) else 1.0
    if times.dtype.kind == "M" and step >= 28 * _SECONDS["days"]:
        months = times.astype("datetime64[M]")
        if np.ptp((times - months) / np.timedelta64(1, "D")) <= 5:
            count = (months - months.min()).astype(float)
            return (count, "months") if (count % 12).any() else (count / 12, "years")
    unit = next((name for name, size in _SECONDS.items() if step >= size), "seconds")
    return seconds / _SECONDS[unit], unit


def _order(times: Array, rows: Array, clock: Clock, hints: Hints) -> Array | slice:
    steps = np.diff(times)
    is_falling = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    faults = np.flatnonzero(steps >= 0 if is_falling else steps <= 0)
    if hints.assume_even or not len(faults):
        return slice(None, None, -1) if is_falling else slice(None)
    order = np.argsort(times, kind="stable")
    if repeats := len(twice := order[1:][np.diff(times[order]) == 0]):
        raise InputError(
            f"{clock.place(rows[twice.min()])} repeats an earlier time of {clock.name} "
            f"({counted(repeats, 'repeat')} in all). Remove the repeats; or name the column that "
            f"tells trajectories apart, with {setting('trajectory', 'NAME')}; or, {_ASSUME_EVEN}."
        )
    # With gaps, disorder is as likely a mistyped date, which sorting would hide.
    if not has_no_gaps(times[order]):
        raise InputError(
            f"{clock.place(rows[faults[0] + 1])} is out of order in {clock.name}. Mend its time "
            f"or sort the rows; or, {_ASSUME_EVEN}."
        )
    return order


def _rounding(times: Array, step: float) -> float:
    """How far a step may be off because times were written with few decimals."""
    some = times[:1000]
    for decimals in range(13):
        if np.allclose(some, some.round(decimals), rtol=1e-15, atol=0):
            return 1.001 * 10.0**-decimals if decimals and 10.0**-decimals < 0.4 * step else 0.0
    return 0.0


def _step(
    times: Array, steps: Array, typical: float, ends: Array, clock: Clock, unit: str
) -> float:
    """The step between gaps, if it is even. `ends` has the row at which each step ends."""
    is_gap = steps > _GAP * typical
    slack = max(TOLERANCE * typical, _rounding(times, typical))
    uneven = ~is_gap & (np.abs(steps - typical) > slack)
    # Gap after gap is a change of rate.
    if np.count_nonzero(is_gap[1:] & is_gap[:-1]) > max(2, 0.1 * len(steps)):
        uneven |= is_gap
    if uneven.any():
        at = uneven.argmax()
        raise InputError(
            f"the sampling is uneven: {clock.name} usually steps by {typical:g} {unit}, but by "
            f"{steps[at]:g} at {clock.place(ends[at])}. Resample the data; or, {_ASSUME_EVEN}."
        )
    regular = steps[~is_gap]
    is_exact = np.mean(np.isclose(regular, typical, rtol=1e-9, atol=0)) > 0.9
    return float(f"{typical if is_exact else regular.mean():.9g}")


def _with_gaps(trajectories: list[Array], steps: list[Array]) -> list[Array]:
    """A gap keeps its length, so that rows measure time, unless gaps would dwarf the data."""
    advances = [np.where(own > _GAP, np.rint(own), 1) for own in steps]
    room = min(4 * sum(map(len, trajectories)), MAX_VALUES / trajectories[0].shape[1])
    if sum(own.sum() for own in advances) > room:
        advances = [np.minimum(own, 2) for own in advances]
    spaced = []
    for states, own in zip(trajectories, advances, strict=True):
        rows = np.r_[0, own.cumsum()].astype(np.int64)
        spaced.append(np.full((rows[-1] + 1, states.shape[1]), np.nan))
        spaced[-1][rows] = states
    return spaced
