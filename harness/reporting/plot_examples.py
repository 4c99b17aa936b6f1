"""The forecasts that were declared as examples before the run."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from harness.cube.storage import per_problem
from harness.reporting import style
from harness.reporting.formats import number
from harness.reporting.style import Plate, plain
from harness.reporting.view import View
from harness.values import Array

MOST_CHANNELS, OVERLAID, MAPS_A_ROW, MOST_MAPS = 3, 3, 4, 12
FEW_STEPS = 8
FINEST_ERROR = 1e-4
TRUTH: dict[str, Any] = {"color": "black", "linestyle": "-", "linewidth": 0.6, "zorder": 3}
DECLARED = "The case was declared before the run, and forecasts are of the first training seed."


def examples(view: View) -> Iterator[Plate]:
    groups = per_problem(view.cube, "examples")
    for position, group in enumerate(groups if view.scores.is_suite else groups[:1], 1):
        example, title = main_example(view, group)
        labels = [k for k in view.order if np.isfinite(example["forecast"].sel(label=k)).any()]
        if not labels:
            continue
        name = f"example_{position}" if view.scores.is_suite else "example"
        if shape := json.loads(group.attrs["grid_shape"]):
            levels = {min(view.scores.noise): f"{name}_least_noise"} if position == 1 else {}
            for noise, named in (levels | {view.hardest[1]: name}).items():
                titled = f"{title}, {view.noise_title(noise)}"
                some = example.sel(noise=noise)
                yield from _fields(some, labels[:MOST_MAPS], shape, named, titled)
            continue
        yield _overlay(view, example, labels[:OVERLAID], name, title)
        if position == 1 and len(labels) > OVERLAID:
            yield _each_method(view, example.sel(noise=view.hardest[1]), labels, name, title)


def main_example(view: View, group: xr.Dataset) -> tuple[xr.Dataset, str]:
    """That of the main split, and its title."""
    cases = view.scores.cases
    case = min(group["example"].values, key=lambda at: view.splits.index(cases["split"][at]))
    own = cases.iloc[case]
    origin = [own[k] for k in ("problem", "group") if cases[k].nunique() > 1][:1]
    return group.sel(example=case).astype(float), f"Example: {', '.join([own['split'], *origin])}"


def rms_errors(forecast: xr.DataArray, future: xr.DataArray) -> tuple[xr.DataArray, float]:
    """The error at each step, and the floor that single precision sets to it."""
    floor = float(np.finfo(np.float32).eps * abs(future.values).max())
    return (((forecast - future) ** 2).mean("point", skipna=False) ** 0.5).clip(min=floor), floor


def _overlay(view: View, example: xr.Dataset, labels: list[str], name: str, title: str) -> Plate:
    levels = sorted({min(view.scores.noise), max(view.scores.noise)})
    channels = example["point"].values.tolist()[:MOST_CHANNELS]
    figure, panels = style.grid((len(channels) + 1) * len(levels), len(levels), 1.05, sharex=True)
    figure.set_figwidth(style.WIDTH)
    errors, floor = rms_errors(example["forecast"].sel(label=labels), example["future"])
    for column, noise in enumerate(levels):
        *states, last = panels[column :: len(levels)]
        for point, panel in enumerate(states):
            _methods(panel, view, example.sel(noise=noise).isel(point=point), labels)
            panel.set_ylabel("" if column else plain(channels[point], 14))
        for label in labels:
            error = errors.sel(label=label, noise=noise)
            last.plot(example["step"], error, **view.palette.line(label), **dots(example))
        style.fit_axis(last, "y", errors.sel(noise=noise).values, ticks=4)
        last.set_ylabel("" if column else "RMS error")
        style.head(states[0], view.noise_title(noise))
    return Plate(
        name,
        title,
        f"The first {len(labels)} methods of the ranking. The error is over the "
        f"{example.sizes['point']} channels that the cube keeps, in single precision, so none "
        f"shows below {number(floor, 2)}. {DECLARED}",
        style.finish(figure, "steps from the origin", keys=example_keys(view, labels)),
    )


def _each_method(
    view: View, example: xr.Dataset, labels: list[str], name: str, title: str
) -> Plate:
    figure, panels = style.grid(len(labels), height=1.1, sharex=True, sharey=True)
    for panel, label in zip(panels, labels, strict=True):
        _methods(panel, view, example.isel(point=0), [label])
        panel.set_title(plain(label, 26))
    return Plate(
        f"{name}_by_method",
        f"{title}, {view.noise_title(view.hardest[1])}, each method",
        "The axis is fitted to the truth, and a forecast ends once it is far away. " + DECLARED,
        style.finish(
            figure, "steps from the origin", example["point"].values[0], example_keys(view, [])
        ),
    )


def example_keys(view: View, labels: list[str]) -> list[Line2D]:
    context = style.key("observed context", linestyle="-", color=style.GREY, linewidth=0.7)
    truth = style.key(
        "observed future" if view.cube.attrs["future"] == "observed" else "truth", **TRUTH
    )
    return [context, truth, *view.palette.keys(labels, points=False)]


def dots(example: xr.Dataset, size: float = 2) -> dict[str, Any]:
    """A line through a single step would not show."""
    return {"marker": "o", "markersize": size} if example.sizes["step"] <= FEW_STEPS else {}


def _methods(panel: Axes, view: View, example: xr.Dataset, labels: list[str]) -> None:
    forecasts = [(example["forecast"].sel(label=k).values, view.palette.line(k)) for k in labels]
    draw_states(panel, example, forecasts)


def draw_states(
    panel: Axes, example: xr.Dataset, forecasts: Sequence[tuple[Array, dict[str, Any]]]
) -> None:
    """One channel of an example, with up to three forecasts in their looks."""
    context, future = example["context"].values, example["future"].values
    known = np.r_[context, future]
    margin = 0.25 * np.ptp(known) or 1
    low, high = known.min() - margin, known.max() + margin
    panel.plot(example["context_step"], context, color=style.GREY, linewidth=0.7)
    panel.plot(example["step"], future, **TRUTH, **dots(example))
    widths = np.linspace(2.4, 1.4, OVERLAID)[-len(forecasts) :]
    for (forecast, look), width in zip(forecasts, widths, strict=True):
        # A forecast that swings ever wider would paint the panel over.
        is_gone = np.r_[False, (abs(forecast - known.mean()) > 3 * (high - low)).cumsum()[:-1] > 0]
        drawn = np.where(is_gone, np.nan, forecast.clip(low - 100 * margin, high + 100 * margin))
        panel.plot(example["step"], drawn, linewidth=width, **look | dots(example, 2.5 * width))
    panel.axvline(0, color=style.GREY, linewidth=0.5)
    panel.set_ylim(low, high)
    panel.locator_params(nbins=4)


def _fields(
    example: xr.Dataset, labels: list[str], shape: list[int], name: str, title: str
) -> Iterator[Plate]:
    """A line's whole future, or a plane's last frame."""
    steps = example["step"].values

    def picture(values: Array) -> Array:
        return values if len(shape) == 1 else values[-1].reshape(shape)

    truth = picture(example["future"].values)
    forecasts = [picture(example["forecast"].sel(label=k).values) for k in labels]
    low, high = np.nanmin(truth), np.nanmax(truth)
    is_signed, reach = low < 0 < high, max(-low, high)
    norm = colors.Normalize(-reach, reach) if is_signed else colors.Normalize(low, high)
    cmap = colormaps["RdBu_r" if is_signed else "viridis"].with_extremes(bad="#bdbdbd")
    floor = FINEST_ERROR * ((high - low) or 1)
    error_norm = colors.LogNorm(floor, floor / FINEST_ERROR, clip=True)
    error_cmap = colormaps["magma_r"].with_extremes(bad="#bdbdbd")
    extent = (0, 1, steps[0] - 0.5, steps[-1] + 0.5) if len(shape) == 1 else (0, 1, 0, 1)
    look: dict[str, Any] = {
        "origin": "lower",
        "aspect": "auto",
        "extent": extent,
        "interpolation": "none",
    }
    for part, start in enumerate(range(0, len(labels), MAPS_A_ROW), 1):
        some = list(zip(labels, forecasts, strict=True))[start : start + MAPS_A_ROW]
        columns = len(some) + 1
        figure, panels = style.grid(2 * columns, columns, 1.55, sharex=True, sharey=True)
        top, (corner, *bottom) = panels[:columns], panels[columns:]
        for panel, (label, field) in zip(top, [("truth", truth), *some], strict=True):
            image = panel.imshow(field, cmap, norm, **look)
            panel.set_title(plain(label, 100 // columns - 2), fontsize=7)
        for panel, (_, field) in zip(bottom, some, strict=True):
            error = np.maximum(abs(field - truth), floor)
            error_image = panel.imshow(error, error_cmap, error_norm, **look)
        corner.remove()
        top[0].set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        top[0].tick_params(labelbottom=True)
        bottom[0].tick_params(labelleft=True)
        figure.colorbar(image, ax=top[-1], label="state", extend="both")
        figure.colorbar(error_image, ax=bottom[-1], label="absolute error", extend="both")
        shown = "Every step" if len(shape) == 1 else f"Step {steps[-1]}"
        axes = ("position", "step") if len(shape) == 1 else ("second axis", "first axis")
        yield Plate(
            f"{name}_maps_{part}",
            title,
            f"{shown} of the truth and the forecasts, on the truth's colour scale, with the error "
            f"below. The grid is thinned, and grey marks no value. {DECLARED}",
            style.finish(figure, f"{axes[0]} (share of the domain)", axes[1]),
        )
