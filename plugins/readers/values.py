"""The values themselves: real numbers, with NaN for whatever was not measured."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness import Array, InputError

from .common import Data, Hints, check_size, listed, quoted, setting

_NEGLIGIBLE = 1e-6
_CODES = (-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -99999.0, 9999.0, 99999.0)


def real(given: Any) -> Array:
    """As float64. An imaginary part is dropped only if it is rounding error."""
    check_size(np.size(given))
    array = np.asanyarray(given)
    if array.dtype.kind not in "biufc":
        raise InputError(f"it holds values of type {array.dtype}. Give arrays of numbers.")
    if array.dtype.kind == "c":
        finite = array[np.isfinite(array)]
        imaginary, size = (np.abs(part).max(initial=0) for part in (finite.imag, finite.real))
        if imaginary > _NEGLIGIBLE * size:
            raise InputError(
                f"its values are complex, with imaginary parts up to {imaginary:.2g}. "
                "Save the real and imaginary parts as separate channels."
            )
        array = array.real
    return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))


def without_unmeasured(data: Data, hints: Hints) -> Data:
    """Mark missing values, and drop channels that have no others: in a field, that is its mask."""
    trajectories = data.trajectories
    if hints.missing is None:
        _refuse_codes(data)
    elif codes := listed(hints.missing):
        # A code may have passed through float32.
        codes += np.array(codes, np.float32).tolist()
        trajectories = [np.where(np.isin(one, codes), np.nan, one) for one in trajectories]
    kept = np.logical_or.reduce([np.isfinite(one).any(axis=0) for one in trajectories])
    if data.grid and data.grid.mask is not None:
        kept &= data.grid.mask.ravel()
    if not kept.any():
        raise InputError("all of its values are missing. Check that the export finished.")
    if kept.all():
        grid = data.grid and replace(data.grid, mask=None)
        return replace(data, trajectories=list(map(np.ascontiguousarray, trajectories)), grid=grid)
    data = replace(data, trajectories=[one.compress(kept, axis=1) for one in trajectories])
    if data.grid:
        return replace(data, grid=replace(data.grid, mask=kept.reshape(data.grid.shape)))
    names = np.array(data.channel_names or [f"x{index}" for index in range(len(kept))])
    notes = [*data.notes, f"Not forecast, as they have no values: {quoted(names[~kept])}."]
    return replace(data, channel_names=names[kept].tolist(), notes=notes)


def _refuse_codes(data: Data) -> None:
    """Raise if a channel holds a customary code for "missing", far from all its other values."""
    codes = np.r_[_CODES, np.array(_CODES, np.float32)]
    for states in data.trajectories:
        for extremes in (np.fmin.reduce(states), np.fmax.reduce(states)):
            for channel in np.flatnonzero((extremes[:, None] == codes).any(axis=1))[:8]:
                code, values = extremes[channel], states[:, channel]
                values = states.ravel() if data.grid else values
                rest = values[np.isfinite(values) & (values != code)]
                if len(rest) and np.abs(rest - code).min() > np.ptp(rest):
                    raise InputError(
                        f"it holds {code:g}, far from its other values, which may be a code for "
                        f"a missing one. Say so with {setting('missing', f'{code:g}')}, or keep "
                        f"it with {setting('missing', '[]')}."
                    )
