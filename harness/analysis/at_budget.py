"""A cube as it would be if validation had chosen one given budget."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis.budgets import Origin, budgets_used, labels_swept_at, swept_budgets
from harness.analysis.frames import rows_of
from harness.analysis.scores import pick
from harness.cube.storage import recorded, table
from harness.errors import InputError

_NO_EQUATION = -1


def at_budget(cubes: Sequence[xr.DataTree], budget: int | None) -> list[xr.DataTree]:
    """Copies in which every method that was swept over `budget` has its results there."""
    if budget is None:
        return list(cubes)
    known = [{*swept_budgets(cube), *map(int, budgets_used(cube)["budget"])} for cube in cubes]
    if not any(known):
        raise InputError("no method here has a budget. Leave the budget out.")
    budget = int(pick("budget", budget, sorted(set().union(*known))))
    is_fixed = all(
        budget in recorded(cube, "protocol").get("fixed_budgets", ())
        for cube, own in zip(cubes, known, strict=True)
        if budget in own
    )
    origin = Origin.fixed if is_fixed else Origin.hindsight
    return [_moved(cube, budget, origin) for cube in cubes]


def check_equal_budgets(changes: pd.DataFrame) -> None:
    """A method that was moved to a budget in one cube alone would seem to have changed."""
    origins = changes[["budget_from", "reference_budget_from"]]
    is_moved = origins.isin([Origin.fixed, Origin.hindsight]).any(axis=1)
    budgets = changes[["least_budget", "budget", "reference_least_budget", "reference_budget"]]
    for row in rows_of(changes[is_moved & (budgets.nunique(axis=1) > 1)]):
        raise InputError(
            f"{row.label} did not run at that budget in both {row.reference_cube} and {row.cube}. "
            "Give a budget that both have, or none."
        )


def _moved(cube: xr.DataTree, budget: int, origin: Origin) -> xr.DataTree:
    used, copy = budgets_used(cube), cube.copy()
    is_there = (used["budget"] == budget).groupby(used["label"]).all()
    if labels := [label for label in labels_swept_at(cube, budget) if not is_there.get(label)]:
        _take_scores(copy, labels, budget)
        _drop_what_the_choice_alone_has(copy, labels)
        _take_examples(copy, labels, budget)
        _mark_costs(copy, labels, budget)
    copy.attrs = {**cube.attrs, "budget": budget, "budget_from": origin.value}
    # The name of its file, which editing a tree drops.
    copy.encoding = cube.encoding
    return copy


def _take_scores(cube: xr.DataTree, labels: list[str], budget: int) -> None:
    sweep = cube.children["sweep"].to_dataset().sel(budget=budget, drop=True)
    stays = ~cube.dataset["label"].isin(labels)
    for name in map(str, sweep.data_vars.keys() & cube.data_vars.keys()):
        cube[name] = cube.dataset[name].where(stays, sweep[name])


def _drop_what_the_choice_alone_has(cube: xr.DataTree, labels: list[str]) -> None:
    """Gates, diagnostics, curves, equations and examples, so that no page mixes two budgets."""
    if "gates" in cube.children:
        del cube["gates"]
    stays = ~cube.dataset["label"].isin(labels).variable
    for node in cube.descendants:
        for name, values in node.to_dataset(inherit=False).data_vars.items():
            if "label" in values.dims and node.name != "sweep":
                missing = _NO_EQUATION if name == "identified" else np.nan
                node[str(name)] = values.where(stays, missing)


def _take_examples(cube: xr.DataTree, labels: list[str], budget: int) -> None:
    for node in cube.descendants:
        if "forecast_by_budget" in node.data_vars:
            kept = node.dataset["forecast_by_budget"].sel(budget=budget)
            node["forecast"].loc[{"label": labels}] = kept.reindex(swept_label=labels).values


def _mark_costs(cube: xr.DataTree, labels: list[str], budget: int) -> None:
    if len(costs := table(cube, "costs")):
        is_read = costs["chosen"].where(~costs["label"].isin(labels), costs["budget"] == budget)
        cube["costs"]["chosen"] = xr.Variable("row", is_read.to_numpy(bool))
