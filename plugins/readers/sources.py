"""From a file, a folder or an object in memory to data, by the reader that suits it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness import Array, InputError

from . import containers
from .arrays import read_variables
from .common import MAX_BYTES, Data, Hints, check_size, counted, setting
from .table import read_frame
from .text import read_text
from .values import without_unmeasured

_TEXT = (".csv", ".tsv", ".txt", ".dat")
_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
_OPENERS = {
    ".npy": containers.numpy_variables,
    ".npz": containers.numpy_variables,
    ".mat": containers.matlab_variables,
}
_REFUSED = {
    (".pkl", ".pickle", ".pt", ".pth", ".joblib"): "a pickle can run code, so none is opened",
    (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".h5", ".hdf5"): "this format is not read",
    (".gz", ".zip", ".bz2", ".xz"): "compressed files are not read",
    (".py", ".ipynb"): "this is code, which goes after --plugin, and no data",
}


@np.errstate(all="ignore")  # Infinite values count as missing ones, and need no warning.
def read(source: Any, hints: Hints) -> Data:
    parts = _read_path(source, hints) if isinstance(source, Path) else _read_object(source, hints)
    data = without_unmeasured(_joined(parts), hints)
    if data.grid is None and (hints.periodic or hints.mask is not None):
        raise InputError(
            "`periodic` and `mask` are for one field. Remove them, or name its axes, such as "
            f"{setting('axes', '[time, x]')}."
        )
    return data


def _read_path(path: Path, hints: Hints) -> list[Data]:
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            return _read_folder(path, hints)
        check_size(path.stat().st_size, MAX_BYTES, "bytes")
        if suffix in _OPENERS:
            return read_variables(_OPENERS[suffix](path), hints)
        if suffix in _NETCDF:
            with containers.netcdf_variables(path) as variables:
                return read_variables(variables, hints)
        for suffixes, reason in _REFUSED.items():
            if suffix in suffixes:
                raise InputError(f"{reason}. Give data as CSV, .npy, .npz, .mat or netCDF.")
        return [read_text(path, hints)]
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from error


def _read_folder(folder: Path, hints: Hints) -> list[Data]:
    """Each data file is a trajectory, in the order of their names, with run2 before run10."""
    known = (*_TEXT, *_NETCDF, *_OPENERS)
    files = [one for one in folder.glob("[!.]*") if one.is_file() and one.suffix.lower() in known]
    if len({file.suffix.lower() for file in files}) != 1:
        raise InputError(
            "a folder must hold data files of one kind, each a trajectory. Name a file."
        )
    check_size(sum(file.stat().st_size for file in files), MAX_BYTES, "bytes")
    parts, values = [], 0
    for file in sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name)):
        try:
            part = _joined(_read_path(file, hints))
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from error
        check_size(values := values + sum(one.size for one in part.trajectories))
        inner = part.trajectory_names or range(len(part.trajectories))
        names = [f"{file.stem}/{name}" for name in inner] if len(inner) > 1 else [file.stem]
        notes = [f"Data: {counted(len(files), 'file')}.", *part.notes[1:]]
        parts.append(replace(part, trajectory_names=names, notes=notes))
    return parts


def _read_object(source: Any, hints: Hints) -> list[Data]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return [read_frame(source, hints)]
    if hasattr(source, "data_vars"):
        return read_variables(containers.labelled(source), hints)
    if hasattr(source, "to_dataset"):
        return _read_object(source.to_dataset(name=source.name or "data"), hints)
    if containers.is_list_of_arrays(source):
        if isinstance(source[0], pd.DataFrame | pd.Series) or hasattr(source[0], "dims"):
            return [part for one in source for part in _read_object(one, hints)]
        return read_variables(containers.flattened({"data": source}), hints)
    try:
        content = source if isinstance(source, Mapping) else {"": np.asanyarray(source)}
        variables = containers.flattened(content)
    except ValueError as error:
        raise InputError("its rows differ in length. Give an array for each trajectory.") from error
    return read_variables(variables, hints)


def _joined(parts: list[Data]) -> Data:
    """The trajectories of all parts, which must have the same channels and the same step."""
    first = parts[0]
    if len(parts) == 1:
        return first
    check_size(sum(one.size for part in parts for one in part.trajectories))
    trajectories: list[Array] = []
    names: list[str] = []
    for part in parts:
        count = len(part.trajectories)
        own = part.trajectory_names or [str(len(names) + index) for index in range(count)]
        if _channels(part) != _channels(first):
            raise InputError(
                f"trajectory {own[0]!r} has other channels than the first. Give them all the same."
            )
        if not np.isclose(part.dt, first.dt, rtol=0.01, atol=0) or part.unit != first.unit:
            raise InputError(
                f"trajectory {own[0]!r} has the step {part.dt:g}, and the first {first.dt:g}. "
                f"Resample it, or give all one step with {setting('dt', 'STEP')}."
            )
        if part.channel_names and first.channel_names != part.channel_names:
            order = [part.channel_names.index(name) for name in first.channel_names or ()]
            part.trajectories = [one[:, order] for one in part.trajectories]
        trajectories += part.trajectories
        names += own
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))[:8]
    is_distinct = len(set(names)) == len(names)
    return replace(
        first,
        trajectories=trajectories,
        trajectory_names=names if is_distinct else None,
        notes=notes,
    )


def _channels(data: Data) -> tuple[Any, ...]:
    shape = data.grid.shape if data.grid else data.trajectories[0].shape[1:]
    return shape, sorted(data.channel_names or ())
