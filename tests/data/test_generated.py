"""Generated files, valid or not, end in a cube or in a message."""

import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.io import savemat

import harness
from support import run

ROWS = range(24)
COLUMNS = [
    [f"{np.sin(row):.3f}" for row in ROWS],
    [f"{np.cos(row):.3f}".replace(".", ",") for row in ROWS],
    [str(row) for row in ROWS],
    [str(row % 12 / 4) for row in ROWS],
    [f"2024-01-{row + 1:02}" for row in ROWS],
    [f"{row % 12 + 1}/1/{2020 + row // 12}" for row in ROWS],
    [f"{row}:30" for row in ROWS],
    ["ab"[row // 12] for row in ROWS],
    ["7"] * len(ROWS),
    [""] * len(ROWS),
]
NAMES = st.sampled_from(["t", "time", "date", "year", "month", "id", "run", "x", "y", "mask", ""])
ODD_CELLS = st.sampled_from(["", "nan", "1e308", "-1e999", "9" * 30, "True", '"', "9999-99-99"])
OPTIONS = st.lists(
    st.sampled_from(
        [
            *(("time", value) for value in (False, 1, 2, "t")),
            *(("trajectory", value) for value in (False, 1, "x*")),
            *(("axes", ["time", *rest]) for rest in ([], ["x"], ["channel"], ["y", "x"])),
            ("axes", ["channel", "time"]),
            ("columns", [2]),
            ("variable", ["x", "y"]),
            ("mask", "mask"),
            ("header", 2),
            ("date_format", "%Y"),
            ("empty_rows", "missing"),
            ("assume_even", True),
            ("periodic", True),
            ("split_by", "trajectory"),
        ]
    ),
    max_size=2,
).map(dict)
VARIABLES = st.dictionaries(
    st.sampled_from(["t", "x", "y", "x1", "x2", "mask"]),
    st.just(np.arange(24.0))
    | arrays.arrays(
        st.sampled_from(["f8", "f4", "i8", "u1", "?", "c16", "M8[D]", "U2"]),
        st.lists(st.sampled_from([24, 2, 1, 0]), max_size=3).map(tuple),
    ),
    min_size=1,
    max_size=3,
)


def run_or_refuse(name, options):
    """Any other exception fails the test, and so does one that was passed off as bad input."""
    system = {"name": "recording", "path": name, **options}
    try:
        cube = run({"system": system, "methods": ["persistence"]}, cache=False)
    except harness.InputError as error:
        assert not re.search(r"\wError: ", str(error))
    else:
        assert cube.sizes["case"] and not len(harness.table(cube, "errors"))


@given(
    columns=st.lists(st.tuples(NAMES, st.sampled_from(COLUMNS)), min_size=1, max_size=4),
    faults=st.lists(st.tuples(st.integers(0, 99), ODD_CELLS | st.text(max_size=3)), max_size=3),
    delimiter=st.sampled_from(",;\t "),
    options=OPTIONS,
)
def test_tables(columns, faults, delimiter, options):
    cells = np.array([[name, *values] for name, values in columns], object).T
    for position, cell in faults:
        cells.flat[position % cells.size] = cell
    Path("data.csv").write_bytes("\n".join(map(delimiter.join, cells)).encode())
    run_or_refuse("data.csv", options)


@given(variables=VARIABLES, options=OPTIONS)
def test_arrays(variables, options):
    np.savez("data.npz", **variables)
    run_or_refuse("data.npz", options)


WRITERS = {
    "data.npy": lambda name, states: np.save(name, states),
    "data.npz": lambda name, states: np.savez_compressed(name, x=states),
    "data.mat": lambda name, states: savemat(name, {"x": states}, do_compression=True),
    "data.nc": lambda name, states: xr.Dataset({"x": (("time", "channel"), states)}).to_netcdf(
        name, encoding={"x": {"zlib": True}}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@given(place=st.floats(0, 1), damage=st.binary(min_size=1, max_size=4))
def test_damaged_files(name, place, damage):
    path = Path(name)
    path.unlink(missing_ok=True)
    WRITERS[name](name, np.random.default_rng(0).normal(size=(200, 2)))
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + damage + content[start + len(damage) :])
    run_or_refuse(name, {})
