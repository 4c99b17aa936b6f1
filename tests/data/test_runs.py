"""From a data file to a ranking."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import harness
from harness.registry import Registry
from support import command, run

METHODS = Registry().plugins["method"]
TIMES = np.arange(160) / 2
WAVES = np.c_[np.sin(TIMES), np.cos(0.7 * TIMES) ** 3]
WAVES += 0.05 * np.random.default_rng(3).normal(size=WAVES.shape)

# How to read each file without the package, and its step.
REFERENCES = {
    "hudson-bay-lynx-hare.csv": (
        lambda path: np.loadtxt(path, delimiter=",", skiprows=3)[:, 1:],
        1,
    ),
    "santafe_laser.npy": (lambda path: np.load(path).reshape(-1, 1), 1),
    "burgers.mat": (lambda path: loadmat(path)["usol"].real.T, 0.1),
    "vonKarman_a.dat": (lambda path: np.loadtxt(path)[:, 1:], 0.1),
}


def scores(cube):
    """The primary metric at the longest horizon: (label, case)."""
    return cube[cube.attrs["primary_metric"]].isel(seed=0, noise=0, horizon=-1)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_third_party_file_runs_with_no_options(reference_data, read, name):
    path = reference_data / "data" / name
    states, dt = REFERENCES[name][0](path), REFERENCES[name][1]
    assert_array_equal(read(path).states, states)

    cube = run(path)
    assert cube.attrs["future"] == "observed"
    assert cube.sizes["label"] == 8 and not len(harness.table(cube, "errors"))
    assert_allclose(cube["time_step"], dt)
    horizon = int(cube["horizon"].max())
    errors = [states[row : row + horizon] - states[row - 1] for row in cube["origin"].values]
    mse = cube["mse"].sel(label="persistence", horizon=horizon).squeeze()
    assert_allclose(mse, np.square(errors, dtype=float).mean(axis=(1, 2)), rtol=1e-6)


def test_parroting_has_a_quarter_of_the_naive_errors_on_the_santa_fe_laser(reference_data):
    cube = run(
        reference_data / "data" / "santafe_laser.npy",
        only=["parroting", "persistence", "context_mean"],
        overrides=["context=512", "horizon=32"],
    )
    medians = scores(cube).median("case", skipna=False).to_series()
    assert medians["parroting"] <= medians.drop("parroting").min() / 4


def test_neither_an_offset_nor_one_large_channel_changes_a_score():
    plain, distorted = (scores(run(states)) for states in (WAVES, WAVES * [1, 1e6] + [1e5, 0]))
    assert len(np.unique(plain.median("case"))) > 6
    assert_allclose(distorted, plain, rtol=1e-3)


def test_a_plugin_joins_the_baselines_and_the_written_protocol_repeats_the_run():
    frame = pd.DataFrame(WAVES, pd.Index(TIMES, name="t"), ["a", "b"])
    frame.to_csv("my data.csv", sep=";", decimal=",", encoding="utf-8-sig")
    harness.new("method", "mine")
    Path("study").mkdir()
    request = ["run", "my data.csv", "--plugin", "mine.py", "--workers", 0]

    direct = command(*request, "-o", "direct.nc")
    assert direct.returncode == 0 and "mine" in direct.stdout
    for words in ("160 samples of 2 channels", "decimal commas", "step 0.5", "Context 53"):
        assert words in direct.stderr
    assert command(*request, "--write-protocol", "study/mine.yaml").returncode == 0

    expected, found = scores(harness.open_cube("direct.nc")), run("study/mine.yaml", cache=False)
    assert expected.sizes["label"] == 9 and scores(found).equals(expected)


@pytest.mark.parametrize("name", METHODS)
def test_a_built_in_method_runs_on_a_recording_or_says_beforehand_why_not(name, monkeypatch):
    if METHODS[name].cls.track == "pretrained":
        pytest.importorskip("huggingface_hub")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    options = {option: 2 for option in ("steps", "epochs") if hasattr(METHODS[name].cls, option)}
    system = {"name": "recording", "data": WAVES, "validation_origins": 2, "test_origins": 2}
    try:
        cube = run({"system": system, "methods": [{"name": name, **options}]})
    except harness.InputError as reason:
        assert f"{name}: " in str(reason) and "raised" not in str(reason)
    else:
        assert set(harness.table(cube, "errors").get("status", [])) <= {"unavailable"}


def test_the_dmd_family_forms_no_matrix_of_channels_by_channels():
    family = [name for name in METHODS if name.endswith("dmd")]
    methods = [{"name": name, "optional": True} for name in family if name != "pydmd"]
    points = 4000
    wave = np.sin(TIMES[:80, None] + np.linspace(0, 6, points))
    system = {
        "name": "recording",
        "axes": ["time", "x"],
        "validation_origins": 1,
        "test_origins": 1,
    }
    run({"system": system | {"data": wave[:, :50]}, "methods": methods})  # Imports take memory too.
    tracemalloc.start()
    try:
        cube = run({"system": system | {"data": wave}, "methods": methods})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cube.sizes["label"] >= 8 and not cube["status"].any()
    assert peak < 8 * points**2 / 2
