"""The variables of NumPy, MATLAB and netCDF files. Nothing is ever unpickled."""

import contextlib
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness import InputError

from .clock import PLAIN_UNIT
from .common import FEWEST_ROWS, check_size
from .variables import Variable, Variables


@contextlib.contextmanager
def _reading(kind: str, errors: type[Exception] = Exception) -> Iterator[None]:
    """Each library has many ways to fail on a damaged file, and all have one mend."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        if re.search("pickle|Python objects", str(error)):
            raise InputError(
                "it holds pickled objects, or is no NumPy file; it is not opened, since a pickle "
                "can run code. Save plain arrays: numpy.savez(file, *trajectories) takes "
                "trajectories of unequal lengths."
            ) from error
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"it cannot be read as a {kind} file ({reason}). Save it again."
        ) from error


def numpy_variables(path: Path) -> Variables:
    with _reading("NumPy"):
        # Mapped, so that the size is known before anything is read.
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            check_size(content.size)
            return flattened({"": np.array(content)})
        with content:
            check_size(sum(_declared_size(content.zip, name) for name in content.zip.namelist()))
            return flattened(content)


def _declared_size(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(name) as member:
        is_first_version = np.lib.format.read_magic(member) == (1, 0)
        formats = np.lib.format
        read = formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
        return math.prod(read(member)[0])


def matlab_variables(path: Path) -> Variables:
    from scipy import io

    with _reading("MATLAB"):
        if io.matlab.matfile_version(path)[0] == 2:
            raise InputError("MATLAB's format 7.3 is not read. Save it with: save(file, '-v7').")
        check_size(sum(math.prod(shape) for _, shape, _ in io.whosmat(path)))
        content = io.loadmat(path, simplify_cells=True)
        return flattened({name: one for name, one in content.items() if not name.startswith("__")})


@contextlib.contextmanager
def netcdf_variables(path: Path) -> Iterator[Variables]:
    """Lazy, so that only the chosen variables are read."""
    import xarray as xr

    with _reading("netCDF"):
        # Times stay numbers, which serves every calendar alike.
        dataset = xr.open_dataset(
            path,
            engine="netcdf4",
            decode_times=False,
            decode_timedelta=False,
            create_default_indexes=False,
        )
    # Damage among the values shows only when they are read.
    with dataset, _reading("netCDF", RuntimeError):
        yield labelled(dataset)


def labelled(dataset: Any) -> Variables:
    """The variables of an xarray dataset, without the bounds and labels of its axes."""
    bounds = {one.attrs.get("bounds") for one in dataset.variables.values()}
    variables = {}
    for name, one in dataset.variables.items():
        since = re.match(r"([a-z]+) since ", str(one.attrs.get("units", "")))
        if name not in bounds and not (name in dataset.coords and one.ndim > 1):
            unit = since[1] if since else PLAIN_UNIT
            variables[str(name)] = Variable(_elapsed(one), tuple(map(str, one.dims)), unit)
    return variables


def _elapsed(variable: Any) -> Any:
    """Dates of a model's own calendar are objects, which only tell the time between them."""
    if variable.dtype != object or variable.ndim != 1 or not variable.size:
        return variable
    dates = variable.values
    return (dates - dates[0]).astype("m8[us]") if hasattr(dates[0], "calendar") else variable


def is_list_of_arrays(value: Any) -> bool:
    """Whether a list holds whole trajectories or structs, rather than the rows of one array."""
    if not (isinstance(value, list | tuple) and value):
        return False
    shapes: set[tuple[int, ...]] = {getattr(one, "shape", ()) for one in value}
    are_rows = len(shapes) == 1 and len(min(shapes)) == 1 and min(shapes)[0] < FEWEST_ROWS
    return isinstance(value[0], Mapping) or (all(shapes) and not are_rows)


def flattened(content: Mapping[str, Any], prefix: str = "") -> Variables:
    """The fields of a struct become `name.field`, and the cells of a cell array `name{1}`."""
    variables: dict[str, Variable] = {}
    for key, value in content.items():
        name = f"{prefix}{key}"
        is_array = isinstance(value, np.ndarray)
        if is_array and value.dtype.names:
            value = {field: value[field] for field in value.dtype.names}
        if isinstance(value, Mapping):
            variables |= flattened(value, f"{name}." if name else "")
        elif (is_array and value.dtype == object) or is_list_of_arrays(value):
            cells = np.ravel(value) if is_array else value
            variables |= flattened({f"{{{n}}}": cell for n, cell in enumerate(cells, 1)}, name)
        else:
            variables[name] = Variable(np.asanyarray(value))
    return variables
