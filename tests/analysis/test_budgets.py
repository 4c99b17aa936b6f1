"""Reading a cube at one budget, controls, and the compact tables."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from ruamel.yaml import YAML
from typer.testing import CliRunner

import harness
from harness.analysis.at_budget import at_budget
from harness.cli import app
from harness.cube.storage import per_problem
from support import ROOT, command, forecast, last, run, small

DESCENT = {"name": "gd_dmd", "centre": True}
METRICS = ["nrmse", "context_residual", "error_curve"]


def study(**settings):
    methods = [
        DESCENT | {"compare_with": ["persistence", "short"]},
        DESCENT | {"label": "short", "budget": 2},
        DESCENT | {"label": "wild", "centre": False, "rule": "unsquared"},
        {"name": "dmd", "gate": {"baseline": "persistence"}},
        "persistence",
    ]
    return small(*methods, budgets=[0, 1, 4, 64], fixed_budgets=4, metrics=METRICS) | settings


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    run(study(), file := tmp_path_factory.mktemp("budgets") / "swept.nc", cache=False)
    return file


def said(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


def test_a_cube_at_a_budget_is_that_of_a_run_which_fixes_it(path):
    swept = harness.open_cube(path)
    fixed = run(study(), overrides=["methods.gd_dmd.budget=4", "methods.wild.budget=4"])
    for read in (harness.show, harness.compare):
        ours, theirs = (
            table.drop(columns=["cube", "reference_cube", "budget_from"], errors="ignore")
            for table in (read(swept, budget=4), read(fixed))
        )
        pd.testing.assert_frame_equal(ours, theirs)
    [moved] = at_budget([swept], 4)
    xr.testing.assert_equal(*(per_problem(c, "examples")[0].forecast for c in (moved, fixed)))
    assert harness.table(moved, "costs").query("chosen and label == 'wild'").budget.eq(4).all()
    assert moved["curves"].error_curve.sel(label="wild").isnull().all()
    assert harness.table(moved, "gates").empty
    xr.testing.assert_identical(swept, harness.open_cube(path))


@pytest.mark.parametrize(("budget", "origin"), [(4, "fixed beforehand"), (64, "hindsight")])
def test_every_reader_says_whether_the_budget_was_fixed_beforehand(path, budget, origin, tmp_path):
    harness.report(path, page := tmp_path / "page.html", budget=budget)
    printed = [said(name, path, "--budget", budget) for name in ("show", "compare")]
    for text in (*printed, page.read_text()):
        assert f"at budget {budget} ({origin})" in text and "own budgets: short (2)." in text
        assert "Validation chose budget 0" not in text
    rows = pd.read_csv(
        io.StringIO(command("show", path, "--budget", budget, "--format=csv").stdout)
    )
    found = rows.fillna("").groupby("label")[["budget", "budget_from"]].first()
    assert found.loc[["gd_dmd", "short", "dmd"]].values.tolist() == [
        [budget, origin],
        [2, "its options"],
        ["", ""],
    ]


def test_a_budget_is_hindsight_unless_every_cube_fixed_it(path):
    undeclared = run(study(fixed_budgets=[]))
    assert set(harness.compare(path, undeclared, budget=4).budget_from) >= {"hindsight"}
    released = harness.open_cube(ROOT / "tests/analysis/format_1.nc")
    assert "hindsight" in set(
        harness.show(released, budget=released["sweep"].budget[0].item()).budget_from
    )


def test_a_budget_that_only_an_entry_fixes_is_hindsight(path):
    assert "at budget 2 (hindsight)" in said("show", path, "--budget", 2)


def test_the_budget_of_a_reference_is_given_too(path):
    assert "own budgets: short (2)." in said("compare", path, "--controls", "--budget", 64)
    rows = harness.compare(path, controls=True, budget=64).query("reference == 'short'")
    assert rows.budget.eq(64).all() and rows.reference_budget.eq(2).all()


def test_runs_are_compared_at_a_budget_only_if_both_have_it(path):
    run(study(budgets=[0, 1]), "before.nc")
    assert "Identical in before.nc and swept.nc" in said(
        "compare", "before.nc", path, "--budget", 1
    )
    for cubes in (["before.nc", path], [path, "before.nc"]):
        with pytest.raises(harness.InputError, match="gd_dmd did not run at that budget in both"):
            harness.compare(*cubes, budget=4)


def test_a_method_keeps_its_curves_at_the_budget_that_validation_chose(path):
    [moved] = at_budget([harness.open_cube(path)], 0)
    assert moved["curves"].error_curve.sel(label="wild", seed=0).notnull().all()


def test_a_cube_whose_labels_were_renamed_is_read_at_a_budget(path):
    cube = harness.open_cube(path)
    renamed = cube.map_over_datasets(
        lambda group: group.assign_coords(label=group.label.str.upper())
    )
    assert harness.show(renamed, budget=4).score.equals(harness.show(cube, budget=4).score)


def test_a_ranking_says_when_validation_chose_no_iteration(path, tmp_path):
    page = harness.report(path, tmp_path / "page.html").read_text()
    for text in (said("show", path), said("compare", path, "--compact"), page):
        assert "Validation chose budget 0, which takes no iteration, for wild." in text
    assert "wild (budget 0)" in page


def test_a_budget_that_no_method_ran_is_refused(path):
    with pytest.raises(harness.InputError, match="no budget 3 .* 0, 1, 2, 4, 64"):
        harness.show(path, budget=3)
    with pytest.raises(harness.InputError, match="no method here has a budget"):
        harness.compare(run(small("dmd", "persistence")), budget=3)


def test_controls_are_compared_as_a_baseline_would_be_and_corrected_among_themselves(path):
    rows = harness.compare(path, controls=True, split="heldout", noise=0).set_index("reference")
    assert rows.index.tolist() == ["persistence", "short"] and set(rows.label) == {"gd_dmd"}
    assert_allclose(rows.ratio, rows.score / rows.reference_score)
    assert rows.p_adjusted.min() == pytest.approx(min(1, 2 * rows.p.min()))
    against = harness.compare(path, baseline="short", split="heldout", noise=0).set_index("label")
    columns = ["difference", "low", "high", "p"]
    assert rows.loc["short", columns].tolist() == against.loc["gd_dmd", columns].tolist()


def test_a_control_must_be_another_label_and_need_not_be_run():
    for control, message in [("dmdd", "Did you mean 'dmd'"), ("gd_dmd", "its own control")]:
        with pytest.raises(harness.InputError, match=message):
            run(small(DESCENT | {"compare_with": control}, "dmd"))
    alone = run(study(), only=["gd_dmd"])
    with pytest.raises(harness.InputError, match="compare_with"):
        harness.compare(alone, controls=True)
    assert run(harness.cube.storage.recorded(alone, "protocol")).nrmse.equals(alone.nrmse)
    merged = harness.compare(run(study(), only=["gd_dmd", "short"]), controls=True)
    assert set(merged.reference) == {"short"}


@pytest.mark.parametrize("file", sorted(ROOT.glob("protocols/*.yaml")), ids=lambda file: file.stem)
def test_every_method_that_a_shipped_study_trains_has_a_control(file):
    trained = "recurrence|prior_dmd|nvar|sindy|integral_matching|chronos|panda"
    entries = [
        entry if isinstance(entry, dict) else {"name": entry}
        for entry in YAML(typ="safe").load(file)["methods"]
    ]
    lacking = [
        entry["name"]
        for entry in entries
        if (re.search(trained, entry["name"]) or entry.get("start") == "pretrained")
        and 0 not in (entry.get("steps"), entry.get("epochs"))
        and entry.get("fit_on") != "context"
        and "compare_with" not in entry
    ]
    assert lacking == (["nvar"] if file.stem == "own_data" else [])


def test_the_compact_table_has_each_seeds_score_and_failures():
    class Offset(harness.Method):
        stochastic = True

        def fit(self, training, rng):
            self.offset = rng.uniform(1, 9)

        def forecast(self, context, horizon):
            return last(context, horizon) + self.offset

    wild = {"name": "gd_dmd", "rule": "unsquared", "budget": 9}
    cube = run(small({"name": Offset, "label": "a|b"}, wild), "cube.nc")
    medians = cube.nrmse.sel(label="a|b", horizon=16)[..., cube.split.values == "heldout"]
    cells = [f"{s.min():.3f} to {s.max():.3f}" for s in medians.median("case").values.T]
    text = said("show", "cube.nc", "--compact", "--split", "heldout", "--format", "markdown")
    assert rf"| a\|b | {cells[0]} | {cells[1]} | | gd_dmd | inf [6] | inf [6] |" in text


def test_the_validation_table_has_each_candidate_and_marks_the_winner(path):
    rows = harness.table(path, "validation").query("label == 'gd_dmd' and noise == 0.05")
    text = said("show", path, "--validation", "--noise", 0.05, "--format", "markdown")
    for row in rows.itertuples():
        cell = f"{row.score:#.3g}" + ", chosen" * row.chosen
        assert f"| gd_dmd | budget = {row.budget:.0f} | {cell} |" in text
    assert len(rows) == 4 and rows.chosen.sum() == 1


def test_residuals_count_the_cases_that_fit_better_and_forecast_worse(path):
    sweep = harness.open_cube(path)["sweep"].to_dataset().sel(label="gd_dmd", seed=0, horizon=16)
    change = sweep.sel(budget=64) - sweep.sel(budget=1)
    parted = int(((change.context_residual < 0) & (change.nrmse > 0)).sum())
    counts = harness.residuals(path).groupby("label")[["parted", "pairs", "total"]].sum()
    assert parted and counts.loc["gd_dmd"].tolist() == [parted, 20, 20]
    assert f"{parted}/20" in said("show", path, "--residuals")
    assert harness.residuals(path, split="id", noise=0).total.tolist() == [4, 4]


def test_the_figures_show_each_budgets_forecast_and_the_direct_control(path):
    figures, cube = harness.figures(path), harness.open_cube(path)
    example = per_problem(cube, "examples")[0].sel(noise=0).isel(example=-1)
    drawn = [line.get_ydata() for line in figures["example_by_budget_1"].axes[0].lines[2:5]]
    expected = [
        forecast("gd_dmd", example.context.values[None], 16, centre=True, budget=budget)[0, :, 0]
        for budget in (1, 4, 64)
    ]
    assert_allclose(drawn, expected, rtol=1e-4)
    level = harness.show(cube, split="heldout", noise=0).set_index("label").score["persistence"]
    lines = figures["budget"].axes[0].lines
    assert any(np.array_equal(line.get_ydata(), [level] * 4) for line in lines)
    assert "twins" not in figures


def test_aliased_speeds_are_overlaid_and_a_field_is_drawn_clean_too():
    figures = harness.figures(run("advection_aliasing", overrides=["noise=[0, 0.1]"]))
    slow, fast = figures["twins"].axes[0].lines
    assert_allclose(slow.get_ydata(), fast.get_ydata(), atol=1e-6)
    legend = [text.get_text() for text in figures["twins"].legends[0].texts]
    assert legend == ["true speed 20.0", "true speed 84.0"]
    assert {"example_maps_1", "example_least_noise_maps_1"} <= figures.keys()
