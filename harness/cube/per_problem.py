"""The groups `problems/N`, which hold whatever is sized by a problem's channels or terms."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from harness.cube.layout import RECORD, Index, Layout
from harness.runner.details import Details, Thinning
from harness.runner.problems import Manifest
from harness.values import Equations

PROBLEMS_WITH_EXAMPLES = 3

Found = list[tuple[Index, Details]]


def groups(layout: Layout) -> dict[str, xr.Dataset]:
    found: dict[Manifest, Found] = defaultdict(list)
    for index, cell, scores in layout.chosen():
        found[cell.problem].append((index, scores.details))
    result = {}
    for position, problem in enumerate(layout.cases):
        path = f"problems/{position}"
        result[f"{path}/equations"] = _equations(layout, problem, found[problem])
        if position < PROBLEMS_WITH_EXAMPLES:
            result[f"{path}/examples"] = _examples(layout, problem, found[problem])
    first = result["problems/0/examples"]
    if first and layout.budgets:
        result["problems/0/examples"] = first.assign(forecast_by_budget=_by_budget(layout, first))
    return result


def _equations(layout: Layout, problem: Manifest, found: Found) -> xr.Dataset:
    """Each distinct set of equations is stored once, and records point to it."""
    numbers: dict[tuple[tuple[str, ...], bytes], int] = {}
    pointer = np.full((*layout.shape[:3], problem.sizes["test"]), -1, np.int32)
    for index, details in found:
        for key, cases in details.equations.items():
            pointer[index[:3]][cases] = numbers.setdefault(key, len(numbers))
    if not numbers:
        return xr.Dataset()
    terms = list(dict.fromkeys(term for some, _ in numbers for term in some))
    coefficients = [
        Equations(some, np.frombuffer(content).reshape(-1, len(some))).over(terms)
        for some, content in numbers
    ]
    span = layout.cases[problem]
    return xr.Dataset(
        {
            "coefficients": (("equation", "channel", "term"), np.array(coefficients)),
            "identified": ((*RECORD[:3], "own_case"), pointer, {"long_name": "-1 if none"}),
        },
        {
            "channel": list(problem.channel_names),
            "term": terms,
            "own_case": np.arange(span.start, span.stop),
        },
        {"problem": problem.name},
    )


def _examples(layout: Layout, problem: Manifest, found: Found) -> xr.Dataset:
    """Forecasts of the first seed."""
    cases = sorted({case for _, details in found for case in details.examples})
    if not cases:
        return xr.Dataset()
    thinning = Thinning.of(problem.setting)
    labels, _, levels, _ = layout.shape
    future_shape = (len(cases), len(thinning.future_steps), len(thinning.channels))
    context_shape = (levels, len(cases), len(thinning.context_steps), len(thinning.channels))
    forecast = np.full((labels, levels, *future_shape), np.nan, np.float32)
    future, context = forecast[0, 0].copy(), np.full(context_shape, np.nan, np.float32)
    for (label, seed, noise, _), details in found:
        for case, example in details.examples.items() if seed == 0 else ():
            slot = cases.index(case)
            forecast[label, noise, slot], future[slot] = example.forecast, example.future
            context[noise, slot] = example.context
    coordinates: dict[str, Any] = {
        "example": np.array(cases) + layout.cases[problem].start,
        "step": thinning.future_steps,
        "context_step": thinning.context_steps,
    }
    if not thinning.shape:
        coordinates["point"] = [problem.channel_names[channel] for channel in thinning.channels]
    return xr.Dataset(
        {
            "forecast": (("label", "noise", "example", "step", "point"), forecast),
            "future": (("example", "step", "point"), future),
            "context": (("noise", "example", "context_step", "point"), context),
        },
        coordinates,
        {"problem": problem.name, "grid_shape": str(list(thinning.shape))},
    )


def _by_budget(layout: Layout, examples: xr.Dataset) -> xr.DataArray:
    """The first problem's example forecasts, from each label whose budget was swept."""
    entries = layout.study.entries
    rows = [label for label, entry in enumerate(entries) if entry.budgets != (None,)]
    _, *sizes = examples["forecast"].shape
    forecast = np.full((len(rows), len(layout.budgets), *sizes), np.nan, np.float32)
    slots = examples["example"].values.tolist()
    for (label, seed, noise, cases), budget, scores in layout.swept():
        for case, example in scores.details.examples.items() if seed == 0 else ():
            if (position := cases.start + case) in slots:
                forecast[rows.index(label), budget, noise, slots.index(position)] = example.forecast
    coordinates = {"swept_label": [entries[row].label for row in rows], "budget": layout.budgets}
    return xr.DataArray(forecast, coordinates, (*coordinates, *examples["forecast"].dims[1:]))
