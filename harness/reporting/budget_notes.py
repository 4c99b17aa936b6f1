"""What a table must say of the budgets behind its rows."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.analysis.budgets import FIXED, HINDSIGHT, VALIDATION
from harness.analysis.frames import grouped
from harness.analysis.provenance import listed
from harness.analysis.scores import Measure
from harness.reporting.formats import percent
from harness.reporting.places import noise_name

_WHY = {
    FIXED: "The protocol fixed budget {} beforehand.",
    HINDSIGHT: "Budget {} is not among the protocol's `fixed_budgets`, so these scores are "
    "hindsight: a budget that is picked by its test scores flatters them.",
}


def budget_notes(measure: Measure, rows: pd.DataFrame) -> list[str]:
    rows = rows.dropna(subset="budget")
    text = " ".join([*_asked_for(measure, rows), *_chose_none(rows)])
    return [text] if text else []


def budget_text(least: Any, most: Any) -> str:
    return "" if pd.isna(most) else " to ".join(dict.fromkeys([f"{least:.0f}", f"{most:.0f}"]))


def _asked_for(measure: Measure, rows: pd.DataFrame) -> Iterator[str]:
    if measure.budget is None:
        return
    yield _WHY[measure.budget_from].format(measure.budget)
    others = rows[(rows["least_budget"] != measure.budget) | (rows["budget"] != measure.budget)]
    own = [
        f"{label} ({budget_text(some['least_budget'].min(), some['budget'].max())})"
        for (label,), some in grouped(others, "label")
    ]
    if own:
        yield f"These did not run at it, and keep their own budgets: {listed(own, len(own))}."


def _chose_none(rows: pd.DataFrame) -> Iterator[str]:
    chosen, places = rows[rows["budget_from"] == VALIDATION], []
    for (label,), own in grouped(chosen, "label"):
        if (idle := own[own["least_budget"] == 0]).empty:
            continue
        levels = idle["noise"].unique()
        there = own[own["noise"].isin(levels)]
        where = " on some seeds or problems" if there["budget"].any() else ""
        if len(levels) < own["noise"].nunique():
            name = noise_name(own["noise_on"].iloc[0])
            where += f" at {name} {listed([percent(level) for level in levels])}"
        places.append(f"{label} ({where.strip()})" if where else label)
    if places:
        names = listed(places, len(places))
        yield f"Validation chose budget 0, which takes no iteration, for {names}."
