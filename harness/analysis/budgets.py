"""Reading a cube at one budget, and saying where each score's budget came from."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis.scores import pick
from harness.cube.storage import recorded, table
from harness.errors import InputError
from harness.results import Status

FIXED, HINDSIGHT, VALIDATION, OPTION = "fixed beforehand", "hindsight", "validation", "its options"
COLUMNS = ["least_budget", "budget", "budget_from"]


def at_budget(cubes: Sequence[xr.DataTree], budget: int | None) -> list[xr.DataTree]:
    """Copies in which every method that was swept over `budget` has its results there."""
    if budget is None:
        return list(cubes)
    used = [budgets_used(cube)["budget"] for cube in cubes]
    known = sorted({*map(int, pd.concat(used)), *(b for cube in cubes for b in swept(cube))})
    if not known:
        raise InputError("no method here has a budget. Leave the budget out.")
    budget = int(pick("budget", budget, known))
    is_fixed = all(
        budget in recorded(cube, "protocol").get("fixed_budgets", ())
        for cube in cubes
        if budget in swept(cube)
    )
    attributes = {"budget": budget, "budget_from": FIXED if is_fixed else HINDSIGHT}
    copies = [_moved(cube, budget) for cube in cubes]
    for copy in copies:
        copy.attrs |= attributes
    return copies


def swept(cube: xr.DataTree) -> list[int]:
    sweep = cube.children.get("sweep")
    return sweep.dataset["budget"].values.tolist() if sweep else []


def budgets_used(cube: xr.DataTree) -> pd.DataFrame:
    """A row for each problem, noise level and seed of each label that has a budget."""
    columns = ["label", "problem", "noise", "seed", "budget", "budget_from"]
    choices = table(cube, "choices")
    if choices.empty:
        return pd.DataFrame(columns=columns)
    options = {text: json.loads(text).get("budget") for text in choices["options"].unique()}
    candidates = table(cube, "validation").reindex(columns=["label", "budget"])
    had_choice = choices["label"].map(candidates.groupby("label")["budget"].nunique()) > 1
    choices["budget_from"] = np.where(had_choice, VALIDATION, OPTION)
    choices["budget"] = pd.to_numeric(choices["options"].map(options), errors="coerce")
    if "budget" in cube.attrs:
        moved = choices["label"].isin(_labels_at(cube, cube.attrs["budget"]))
        choices.loc[moved, ["budget", "budget_from"]] = [cube.attrs[name] for name in columns[-2:]]
    ran = (cube.dataset["status"] < Status.unavailable).any(["seed", "noise", "case"])
    choices = choices[choices["label"].isin(cube.dataset["label"].values[ran.values])]
    return choices[columns].dropna(subset="budget")


def with_budgets(rows: pd.DataFrame, cube: xr.DataTree, problem: str | None) -> pd.DataFrame:
    """Add to each row the smallest and the largest budget behind it, and where they came from."""
    used = budgets_used(cube)
    used = used if problem is None else used[used["problem"] == problem]
    keys = [name for name in ("label", "problem", "noise", "seed") if name in rows]
    spans = used.groupby(keys).agg(
        least_budget=("budget", "min"), budget=("budget", "max"), budget_from=("budget_from", "min")
    )
    # A method is repeated beside a rival that has more seeds.
    seeds = rows["label"].map(used.groupby("label")["seed"].nunique()).fillna(1).astype(int)
    found = spans.reindex(pd.MultiIndex.from_frame(rows[keys].assign(seed=rows["seed"] % seeds)))
    found = found.astype(dict.fromkeys(COLUMNS[:2], float)).set_axis(rows.index)
    return rows.join(found.assign(budget_from=found["budget_from"].fillna("").astype(str)))


def _labels_at(cube: xr.DataTree, budget: int) -> list[str]:
    if budget not in swept(cube):
        return []
    status = cube.children["sweep"].dataset["status"].sel(budget=budget)
    ran = (status != Status.not_run).any(["seed", "noise", "case"])
    return cube.dataset["label"].values[ran.values].tolist()


def _moved(cube: xr.DataTree, budget: int) -> xr.DataTree:
    """What was kept at the chosen budget alone is left out, so that no table mixes the two."""
    copy = cube.copy()
    if not (labels := _labels_at(cube, budget)):
        return copy
    stays = ~cube.dataset["label"].isin(labels)
    sweep = cube.children["sweep"].to_dataset().sel(budget=budget, drop=True)
    for name in map(str, sweep.data_vars.keys() & cube.data_vars.keys()):
        copy[name] = cube.dataset[name].where(stays, sweep[name])
    for node in copy.descendants:
        for key, values in node.to_dataset(inherit=False).data_vars.items():
            if "label" in values.dims and node.name != "sweep":
                missing = -1 if key == "identified" else np.nan
                node[str(key)] = values.where(stays.variable, missing)
        if "forecast_by_budget" in node.data_vars:
            kept = node.dataset["forecast_by_budget"].sel(budget=budget, drop=True)
            node["forecast"].loc[{"label": labels}] = kept.sel(swept_label=labels).values
    if "costs" in copy.children:
        costs = table(cube, "costs")
        is_read = costs["chosen"].where(~costs["label"].isin(labels), costs["budget"] == budget)
        copy["costs"]["chosen"] = xr.Variable("row", is_read.to_numpy(bool))
    return copy.drop_nodes("gates", errors="ignore")
