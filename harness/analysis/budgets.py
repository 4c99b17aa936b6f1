"""The budget behind each score, and where it came from."""

import enum
import json

import numpy as np
import pandas as pd
import xarray as xr

from harness.cube.storage import table
from harness.results import Status

COLUMNS = ["least_budget", "budget", "budget_from"]


class Origin(enum.StrEnum):
    validation = "validation"
    options = "its options"
    fixed = "fixed beforehand"
    hindsight = "hindsight"


def swept_budgets(cube: xr.DataTree) -> list[int]:
    sweep = cube.children.get("sweep")
    return sweep.dataset["budget"].values.tolist() if sweep else []


def labels_swept_at(cube: xr.DataTree, budget: int) -> list[str]:
    if budget not in swept_budgets(cube):
        return []
    status = cube.children["sweep"].dataset["status"].sel(budget=budget)
    return _labels_with_any(status != Status.not_run)


def budgets_used(cube: xr.DataTree) -> pd.DataFrame:
    """A row for each problem, noise level and seed of each label that ran with a budget."""
    columns = ["label", "problem", "noise", "seed", "budget", "budget_from"]
    choices = table(cube, "choices")
    if choices.empty:
        return pd.DataFrame(columns=columns)
    options = {text: json.loads(text).get("budget") for text in choices["options"].unique()}
    choices["budget"] = pd.to_numeric(choices["options"].map(options), errors="coerce")
    candidates = table(cube, "validation").reindex(columns=["label", "budget"])
    had_choice = choices["label"].map(candidates.groupby("label")["budget"].nunique()) > 1
    choices["budget_from"] = np.where(had_choice, Origin.validation.value, Origin.options.value)
    if "budget" in cube.attrs:
        is_moved = choices["label"].isin(labels_swept_at(cube, cube.attrs["budget"]))
        for name in ("budget", "budget_from"):
            choices.loc[is_moved, name] = cube.attrs[name]
    ran = _labels_with_any(cube.dataset["status"] < Status.unavailable)
    return choices.loc[choices["label"].isin(ran), columns].dropna(subset="budget")


def budgets_of(rows: pd.DataFrame, cube: xr.DataTree, problem: str | None = None) -> pd.DataFrame:
    """For each of a table's rows: the smallest and largest budget behind it, and their origin."""
    used = budgets_used(cube)
    used = used if problem is None else used[used["problem"] == problem]
    keys = [name for name in ("label", "problem", "noise", "seed") if name in rows]
    spans = used.groupby(keys).agg(
        least_budget=("budget", "min"),
        budget=("budget", "max"),
        budget_from=("budget_from", "first"),
    )
    # A method is repeated beside a rival that has more seeds.
    seeds = rows["label"].map(used.groupby("label")["seed"].nunique()).fillna(1).astype(int)
    found = spans.reindex(pd.MultiIndex.from_frame(rows[keys].assign(seed=rows["seed"] % seeds)))
    found = found.astype({"least_budget": float, "budget": float}).set_axis(rows.index)
    return found.assign(budget_from=found["budget_from"].fillna("").astype(str))


def _labels_with_any(records: xr.DataArray) -> list[str]:
    return records["label"].values[records.any(["seed", "noise", "case"]).values].tolist()
