import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr

import harness
from support import run, small


def test_plain_xarray_opens_the_deployable_answer():
    run(small("dmd", "gd_dmd", budgets=[1, 2]), "c.nc")
    cube = xr.load_dataset("c.nc")
    assert cube.nrmse.dims == ("label", "seed", "noise", "case", "horizon")
    assert cube.nrmse.sel(label="dmd", noise=0.05, horizon=16).shape == (1, 10)
    assert cube.status.flag_meanings == "ok nonfinite blowup error timeout unavailable not_run"
    assert cube.status.dtype.kind == cube.failed_at.dtype.kind == "i"
    assert set(cube.split.values) == {"id", "heldout"} and len(set(cube.fingerprint.values)) == 10
    assert cube.track.values.tolist() == ["data", "data"] and cube.time_step[0] == 100 / 2047
    assert json.loads(cube.versions)["numpy"] == np.__version__


def test_a_cube_comes_back_whole():
    cube = run(small("gd_dmd", {"name": "sindy_strong", "label": "模型/1"}, budgets=[1, 2]), "c.nc")
    xr.testing.assert_identical(harness.open_cube("c.nc"), cube)


def test_options_come_back_unchanged_and_the_stored_protocol_runs_again():
    cube = run(small({"name": "total_dmd", "rank": None, "refit": True}), "c.nc")
    protocol = json.loads(xr.load_dataset("c.nc").protocol)
    assert protocol["methods"][0]["rank"] is None and protocol["methods"][0]["refit"] is True
    assert run(protocol).to_dataset().equals(cube.to_dataset())


def test_a_longer_label_survives_load_merge_and_save():
    run(small("dmd"), "a.nc")
    run(small({"name": "ridge_dmd", "label": "dmd_ridge"}), "b.nc")
    merged = xr.concat([harness.open_cube(f"{n}.nc").to_dataset() for n in "ab"], "label")
    harness.save(xr.DataTree(merged), "c.nc")
    assert harness.open_cube("c.nc").label.values.tolist() == ["dmd", "dmd_ridge"]


def test_replacing_a_cube_that_is_open_leaves_both_whole():
    old = run(small("dmd"), "c.nc")
    with xr.open_dataset("c.nc") as in_a_notebook:
        run(small("persistence"), "c.nc")
        assert np.array_equal(in_a_notebook.nrmse, old.nrmse)
    assert harness.open_cube("c.nc").label.values.tolist() == ["persistence"]


def test_an_opened_cube_no_longer_needs_its_file():
    cube = run(
        small({"name": "recurrence", "steps": 0, "budget": 1}, "gd_dmd", budgets=[1, 2]), "c.nc"
    )
    opened = harness.open_cube("c.nc")
    Path("c.nc").unlink()
    xr.testing.assert_identical(opened, cube)


def test_a_cube_can_be_read_again_and_again_while_a_notebook_holds_it_open():
    run(small("dmd"), "c.nc")
    held = "import harness, xarray; held = xarray.open_dataset('c.nc'); held.split.values"
    code = f"{held}; [harness.open_cube('c.nc') for _ in range(3)]"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_training_and_inference_costs_are_apart():
    costs = harness.table(run(small("nvar", "persistence", noise=[0])), "costs")
    assert (costs.training_seconds > 0).tolist() == [True, False]
    assert (costs.inference_seconds_per_case > 0).all()
