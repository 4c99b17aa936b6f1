import pickle
import zipfile
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.io import savemat

from harness import InputError

RNG = np.random.default_rng(2)
STATES, TIMES = RNG.normal(size=(50, 3)), np.arange(50) / 10
FIELD = RNG.normal(size=(50, 6, 8))
LAND = RNG.random((6, 8)) < 0.3
RUNS = [RNG.normal(size=(length, 3)) for length in (30, 45, 40)]


def saved(name, content):
    path = Path(name)
    if path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".npz":
        np.savez(path, **content)
    elif path.suffix == ".mat":
        savemat(path, content)
    else:
        content.to_netcdf(path)
    return path


def cells(arrays):
    return np.fromiter(arrays, object)


COLUMNS = dict(zip("uvw", STATES.T, strict=True))
TIMED = {
    "time column.npy": np.c_[TIMES, STATES],
    "records.npy": pd.DataFrame({"t": TIMES} | COLUMNS).to_records(index=False),
    "plain.npz": {"t": TIMES, "x": STATES, "sigma": 10.0},
    "time last.npz": {"time": TIMES, "y": STATES.T, "y0": STATES[0]},
    "unnamed.npz": {"arr_0": TIMES, "arr_1": STATES},
    "matrix.npz": {"data": np.c_[TIMES, STATES]},
    "vectors.npz": {"t": TIMES} | COLUMNS,
    "plain.mat": {"t": TIMES, "X": STATES + 1e-12j, "note": "text"},
    "struct.mat": {"result": {"t": TIMES, "y": STATES.T}},
    "vectors.nc": xr.Dataset({k: ("time", v) for k, v in COLUMNS.items()}, {"time": TIMES}),
    "stations.nc": xr.Dataset({"v": (("station", "t"), STATES.T)}, {"t": TIMES}),
}


@pytest.mark.parametrize("name", TIMED)
def test_every_container_gives_the_states_and_their_step(read, name):
    reading = read(saved(name, TIMED[name]))
    assert_array_equal(reading.states, STATES)
    assert (reading.problem.dt, reading.problem.grid) == (0.1, None)


@pytest.mark.parametrize(
    "source",
    [
        STATES,
        STATES.T,
        STATES[None],
        np.asfortranarray(STATES),
        STATES.tolist(),
        list(STATES),
        [STATES],
        COLUMNS,
        pd.DataFrame(STATES),
        xr.DataArray(STATES.T, dims=("channel", "time")),
    ],
    ids=lambda source: type(source).__name__,
)
def test_objects_in_memory_read_alike(read, source):
    assert_array_equal(read(source).states, STATES)


def folder():
    Path("runs").mkdir()
    for number, states in zip((1, 2, 10), RUNS, strict=True):
        frame = pd.DataFrame(states, columns=list("abc"))
        frame[list("cab" if number == 2 else "abc")].to_csv(f"runs/run{number}.csv", index=False)
    return Path("runs")


@pytest.mark.parametrize(
    "source",
    [
        lambda: RUNS,
        lambda: [states.T for states in RUNS],
        lambda: list(map(pd.DataFrame, RUNS)),
        lambda: saved("a.npz", {f"arr_{n}": states for n, states in enumerate(RUNS)}),
        lambda: saved("a.mat", {"runs": cells(RUNS)}),
        lambda: saved("a.mat", {"runs": cells(RUNS), "t": cells(np.arange(len(x)) for x in RUNS)}),
        lambda: saved(
            "a.npz",
            {
                f"{k}{n}": v
                for n, x in enumerate(RUNS)
                for k, v in (("t", np.arange(len(x))), ("x", x))
            },
        ),
        folder,
    ],
)
def test_trajectories_may_differ_in_length(read, source):
    for found, states in zip(read(source()).trajectories, RUNS, strict=True):
        assert_array_equal(found, states)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda: saved("a.npy", np.where(LAND, np.nan, FIELD)), {"axes": ["time", "y", "x"]}),
        (lambda: saved("a.npy", np.where(LAND, np.nan, FIELD)), {}),
        (
            lambda: saved(
                "a.mat", {"t": TIMES, "u": np.where(LAND, np.nan, FIELD).transpose(1, 2, 0)}
            ),
            {},
        ),
        (lambda: saved("a.npz", {"t": TIMES, "u": FIELD, "mask": ~LAND}), {"mask": "mask"}),
        (lambda: saved("a.npz", {"t": TIMES, "u": FIELD, "land": LAND}), {"mask": "not land"}),
        (
            lambda: np.ma.array(FIELD, mask=np.broadcast_to(LAND, FIELD.shape)),
            {"axes": ["time", "y", "x"]},
        ),
        (lambda: FIELD, {"mask": ~LAND}),
    ],
)
def test_a_field_keeps_the_points_of_its_mask(read, source, options):
    reading = read(source(), **options)
    assert_array_equal(reading.problem.grid.mask, ~LAND)
    assert_array_equal(reading.states, FIELD[:, ~LAND])


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_a_climate_file_has_even_months_and_a_fill_value(read, calendar):
    times = xr.date_range("1990-01-01", periods=50, freq="MS", calendar=calendar, use_cftime=True)
    dataset = xr.Dataset(
        {"sst": (("time", "depth", "lat", "lon"), np.where(LAND, np.nan, FIELD)[:, None])},
        {"time": times, "lat": np.arange(6.0), "lon": 45.0 * np.arange(8)},
    )
    dataset["time_bounds"] = ("time", "side"), np.zeros((50, 2))
    dataset.time.attrs["bounds"] = "time_bounds"
    dataset.sst.encoding["_FillValue"] = -1e30
    dataset.time.encoding["units"] = "days since 1900-01-01"
    for source in (saved("sst.nc", dataset), dataset):
        reading = read(source)
        assert_array_equal(reading.states, FIELD[:, ~LAND])
        assert reading.problem.grid.lengths == (6, 360)
        assert len(reading.problem.training) == 1
        days = reading.problem.dt * {"days": 1, "months": 30.4}[reading.problem.time_unit_name]
        assert days == pytest.approx(30.4, abs=0.5)


@pytest.mark.parametrize(
    ("source", "cause", "options", "expected"),
    [
        ({"a": STATES, "b": -STATES}, "'a' .*'b' .*variable=a", {"variable": "b"}, -STATES),
        (
            {"a": STATES, "b": -STATES},
            r"variable=\[a, b\]",
            {"variable": ["a", "b"]},
            np.c_[STATES, -STATES],
        ),
        ({"a1": STATES, "a2": -STATES}, r"trajectory=a\*", {"trajectory": "a*"}, STATES),
        (
            FIELD.reshape(50, 48),
            "which axis is time",
            {"axes": ["x", "time"]},
            FIELD.reshape(50, 48).T,
        ),
        ({"t": TIMES, "u": np.tri(50)}, "axes=", {"axes": ["time", "x"]}, np.tri(50)),
        (FIELD, "axes=", {"axes": ["time", "trajectory", "channel"]}, FIELD[:, 0]),
        (
            {"t": TIMES, "u": FIELD, "mask": LAND},
            "mask=not mask",
            {"mask": False},
            FIELD.reshape(50, -1),
        ),
    ],
)
def test_an_ambiguous_array_names_the_option_that_settles_it(
    read, source, cause, options, expected
):
    with pytest.raises(InputError, match=cause):
        read(source)
    assert_array_equal(read(source, **options).states, expected)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (STATES + 0.01j, {}, "complex"),
        (np.array(["a", "b"]), {}, "numbers"),
        (np.full((50, 2), np.nan), {}, "missing|no column"),
        ([], {}, "too few"),
        (3.0, {}, "no array"),
        ([[1, 2], [3]], {}, "differ in length"),
        ([RUNS[0], RUNS[1][:, :2]], {}, "other channels"),
        (STATES, {"axes": ["x", "y"]}, "must be time"),
        ({"t": TIMES[:-1], "x": STATES}, {}, "one time for each"),
        ({"states": STATES}, {"variable": "state"}, "Did you mean 'states'"),
        (FIELD, {"mask": LAND.T, "axes": ["time", "y", "x"]}, "must be 6 × 8"),
    ],
)
def test_faulty_arrays_are_refused(read, source, options, message):
    with pytest.raises(InputError, match=message):
        read(source, **options)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_nothing_is_unpickled(read):
    paths = [saved("a.npy", cells([Trap()])), saved("a.npz", {"x": cells([Trap()])})]
    for name in ("b.npy", "b.npz", "b.pkl"):
        paths.append(Path(name))
        paths[-1].write_bytes(pickle.dumps(Trap()))
    for path in paths:
        with pytest.raises(InputError, match="pickle"):
            read(path)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", ["time column.npy", "plain.npz", "plain.mat", "vectors.nc"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_file_that_was_cut_short_is_refused(read, name, share):
    path = saved(name, TIMED[name])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cannot be read as"):
        read(path)


def test_data_past_the_limits_are_refused_before_they_are_read(read):
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 3)}
        np.lib.format.write_array_header_1_0(member, header)
    with netCDF4.Dataset("a.nc", "w") as dataset:
        dataset.createDimension("time", 10**9)
        for name in ("time", "x"):
            dataset.createVariable(name, "f8", ("time",), chunksizes=[1000])
    for name, size in (("a.csv", 6 * 10**8), ("a.mat", 5 * 10**9)):
        with Path(name).open("wb") as file:
            file.truncate(size)
    Path("b.csv").write_text("1\n" * 10_000_001)
    paths = [Path(name) for name in ("a.npz", "a.nc", "a.csv", "a.mat", "b.csv")]
    for source in (*paths, np.broadcast_to(0.0, (10**9, 3))):
        with pytest.raises(InputError, match="the limit is"):
            read(source)
    for path in paths:
        path.unlink()
