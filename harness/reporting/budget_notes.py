"""What a table must say of the budgets behind its rows."""

from collections.abc import Iterator

import pandas as pd

from harness.analysis import budgets
from harness.analysis.budgets import Origin
from harness.analysis.frames import grouped
from harness.analysis.provenance import listed
from harness.analysis.scores import Measure
from harness.reporting.formats import percent, spread
from harness.reporting.places import noise_name

_WHY = {
    Origin.fixed: "The protocol fixed budget {} beforehand.",
    Origin.hindsight: "Budget {} is not among the protocol's fixed_budgets, so these scores are "
    "hindsight: a budget that is picked by its test scores flatters them.",
}


def budget_notes(measure: Measure, rows: pd.DataFrame) -> list[str]:
    """`rows` are those of `harness.show` or of `harness.compare`."""
    rows = (_both_sides(rows) if "reference" in rows else rows).dropna(subset="budget")
    text = " ".join([*_asked_for(measure, rows), *_chose_none(rows)])
    return [text] if text else []


def budget_text(*values: float) -> str:
    return "" if pd.isna(values[0]) else spread(values, "{:.0f}".format)


def _both_sides(comparison: pd.DataFrame) -> pd.DataFrame:
    """The methods and their references, named with their cubes where there are several."""
    theirs = {name: comparison[f"reference_{name}"] for name in ("cube", *budgets.COLUMNS)}
    rows = pd.concat([comparison, comparison.assign(label=comparison["reference"], **theirs)])
    if rows["cube"].nunique() > 1:
        rows["label"] = [f"{a} in {b}" for a, b in zip(rows["label"], rows["cube"], strict=True)]
    return rows


def _asked_for(measure: Measure, rows: pd.DataFrame) -> Iterator[str]:
    if measure.budget is None:
        return
    yield _WHY[Origin(measure.budget_from)].format(measure.budget)
    others = rows[(rows["least_budget"] != measure.budget) | (rows["budget"] != measure.budget)]
    own = [
        f"{label} ({budget_text(*some['least_budget'], *some['budget'])})"
        for (label,), some in grouped(others, "label")
    ]
    if own:
        yield f"These did not run at it, and keep their own budgets: {listed(own, len(own))}."


def _chose_none(rows: pd.DataFrame) -> Iterator[str]:
    chosen, places = rows[rows["budget_from"] == Origin.validation], []
    for (label,), own in grouped(chosen, "label"):
        if (idle := own[own["least_budget"] == 0]).empty:
            continue
        levels, limits = idle["noise"].unique(), []
        if own["budget"][own["noise"].isin(levels)].any():
            limits.append("on some seeds or problems")
        if len(levels) < own["noise"].nunique():
            name = noise_name(own["noise_on"].iloc[0])
            limits.append(f"at {name} {listed([percent(level) for level in levels])}")
        places.append(f"{label} ({', '.join(limits)})" if limits else label)
    if places:
        names = listed(places, len(places))
        yield f"Validation chose budget 0, which takes no iteration, for {names}."
