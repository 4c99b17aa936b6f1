"""The declared examples set side by side: across budgets, and across systems that look alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from harness.analysis.budgets import labels_swept_at
from harness.analysis.scores import metrics
from harness.cube.storage import per_problem
from harness.reporting import style
from harness.reporting.formats import number
from harness.reporting.plot_examples import (
    DECLARED,
    dots,
    draw_states,
    example_keys,
    main_example,
    rms_errors,
)
from harness.reporting.style import Plate
from harness.reporting.view import View
from harness.results import Status
from harness.values import Array

MOST_METHODS = 8
TWIN_STEPS = 17
BUDGET_COLOURS = ("#fdb863", "#e66101", "#5e3c99")
TWIN_LOOKS: list[dict[str, Any]] = [
    {"color": style.COLOURS[0], "linestyle": "-", "marker": "o", "markersize": 7},
    {"color": style.COLOURS[2], "linestyle": "--", "marker": "x", "markersize": 5},
]


def by_budget(view: View) -> Iterator[Plate]:
    for group in per_problem(view.cube, "examples")[:1]:
        if "forecast_by_budget" not in group:
            return
        noise = min(view.scores.noise)
        example, title = main_example(view, _unmasked(group).sel(noise=noise))
        ran = {budget: labels_swept_at(view.cube, budget) for budget in view.budgets}
        shown = {
            label: _three([budget for budget in ran if label in ran[budget]])
            for label in view.order
            if label in example["swept_label"]
        }
        labels = [label for label in shown if len(shown[label]) > 1]
        for part, start in enumerate(range(0, len(labels), MOST_METHODS), 1):
            some = {label: shown[label] for label in labels[start : start + MOST_METHODS]}
            yield Plate(
                f"example_by_budget_{part}",
                f"{title}, {view.noise_title(noise)}, at several budgets",
                "The first channel, and the error over those that the cube keeps, in single "
                f"precision. A forecast ends once it is far away. {DECLARED}",
                _budget_rows(view, example, some),
            )


def _three(budgets: list[int]) -> list[int]:
    """The first that iterates, the middle one and the last."""
    if len(budgets) <= len(BUDGET_COLOURS):
        return budgets
    return sorted({min(filter(None, budgets)), budgets[len(budgets) // 2], budgets[-1]})


def _budget_rows(view: View, example: xr.Dataset, budgets: dict[str, list[int]]) -> Figure:
    figure, panels = style.grid(2 * len(budgets), 2, 1.15, sharex="col")
    status = (
        view.cube.children["sweep"].dataset["status"].isel(seed=0, case=int(example["example"]))
    )
    status = status.sel(noise=float(example["noise"]))
    # A forecast that runs away would flatten the others.
    ceiling = 100 * (np.ptp(example["future"].values) or 1)
    for (label, own), left, right in zip(budgets.items(), panels[::2], panels[1::2], strict=True):
        forecasts = example["forecast_by_budget"].sel(swept_label=label, budget=own)
        looks: list[dict[str, Any]] = [{"color": colour} for colour in BUDGET_COLOURS[-len(own) :]]
        first = forecasts.isel(point=0).values
        draw_states(left, example.isel(point=0), list(zip(first, looks, strict=True)))
        errors = rms_errors(forecasts, example["future"])[0].values
        for budget, error, look in zip(own, errors, looks, strict=True):
            has_failed = status.sel(label=label, budget=budget) != Status.ok
            words = f"budget {budget}, failed" if has_failed else f"budget {budget}"
            right.plot(example["step"], error, label=words, **look, **dots(example))
        style.fit_axis(right, "y", errors.clip(max=ceiling), ticks=4)
        right.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.2)
        right.set_ylabel("RMS error")
        style.head(left, label)
    return style.finish(figure, "steps from the origin", keys=example_keys(view, []))


def twins(view: View) -> Iterator[Plate]:
    """Two examples with the same samples, though a true parameter differs, as under aliasing."""
    for group in per_problem(view.cube, "examples")[:1]:
        pair = _unmasked(group).sel(noise=min(view.scores.noise)).isel(example=slice(2))
        futures, cases = pair["future"].values, pair["example"].values
        if len(cases) < 2 or not np.ptp(futures, axis=0).max() < 1e-5 * np.ptp(futures):
            return
        truths = {name: _truths(view, name)[cases] for name in metrics(view.cube, "readout")}
        if not (unlike := {k: v for k, v in truths.items() if abs(v[0] - v[1]) > 0}):
            return
        point = int(futures[0].std(axis=0).argmax())
        figure, [panel] = style.grid(1)
        keys = []
        for slot, look in enumerate(TWIN_LOOKS):
            series = pair["context"].isel(example=slot, point=point)[:TWIN_STEPS]
            panel.plot(series["context_step"], series, markerfacecolor="none", **look)
            words = ", ".join(f"true {name} {number(v[slot])}" for name, v in unlike.items())
            keys.append(style.key(words, markerfacecolor="none", **look))
        panel.locator_params(axis="x", integer=True)
        yield Plate(
            "twins",
            f"The same samples, from another {' and '.join(unlike)}",
            "The first observations of the two declared examples, at one point. Their futures "
            "agree too, so no method can read both systems rightly.",
            style.finish(figure, "steps from the origin", "state", keys),
        )


def _truths(view: View, metric: str) -> Array:
    """Each case's true value, from whichever record has it."""
    if not (companion := view.cube[metric].attrs["companion"]):
        return np.full(len(view.scores.cases), np.nan)
    values = view.cube.dataset[companion].transpose(..., "case").values
    return np.fmax.reduce(values.reshape(-1, values.shape[-1]))


def _unmasked(group: xr.Dataset) -> xr.Dataset:
    return group.isel(point=group["future"].notnull().any(["example", "step"]).values)
