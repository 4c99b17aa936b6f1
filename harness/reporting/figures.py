"""`harness.figures`: every figure for which the cubes have data."""

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import matplotlib.style
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from harness.analysis import provenance
from harness.analysis.at_budget import at_budget
from harness.analysis.comparison import compare
from harness.analysis.scores import Measure
from harness.cube.storage import Cubes, open_cubes
from harness.reporting import (
    plot_budgets,
    plot_cases,
    plot_equations,
    plot_examples,
    plot_ranking,
    plot_readouts,
    plot_trends,
)
from harness.reporting.style import Palette, Plate, settings
from harness.reporting.view import View

MISSING_GLYPH = r"Glyph \d+ .*missing from font"

SECTIONS: dict[str, list[Callable[[View], Iterator[Plate]]]] = {
    "Accuracy": [
        plot_ranking.problem_ranks,
        plot_trends.survival,
        plot_trends.against_noise,
        plot_trends.against_horizon,
        plot_trends.curves,
    ],
    "Computation": [plot_budgets.against_budget, plot_trends.against_cost, plot_budgets.training],
    "Failures": [plot_ranking.failures, plot_budgets.failures_against_budget],
    "Dynamics": [
        plot_readouts.residuals,
        plot_readouts.resolution,
        plot_budgets.resolved_against_budget,
        plot_readouts.parameters,
        plot_equations.coefficients,
    ],
    "Examples": [plot_examples.examples, plot_cases.by_budget, plot_cases.twins],
}


def figures(
    *cubes: Cubes,
    metric: str | None = None,
    horizon: int | None = None,
    statistic: str | None = None,
    budget: int | None = None,
) -> dict[str, Figure]:
    """The report's figures by name. With several cubes, a cube's own begin with its number."""
    opened = at_budget(open_cubes(*cubes), budget)
    comparison = compare(*opened, metric=metric, horizon=horizon, statistic=statistic)
    with drawing():
        found = plates(views(opened, comparison), standings(opened, comparison))
        return {plate.name: plate.figure for _, plate in found}


@contextlib.contextmanager
def drawing() -> Iterator[None]:
    """Our style, whatever the user's. Laying text out needs no glyphs, so none is missed here."""
    with matplotlib.style.context(["default", settings()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        yield


def views(cubes: list[xr.DataTree], comparison: pd.DataFrame) -> list[View]:
    palette = Palette(label for cube in cubes for label in cube.dataset["label"].values.tolist())
    measure = Measure(**comparison.attrs["measure"])
    return [View(cube, measure, palette) for cube in cubes]


def standings(cubes: list[xr.DataTree], comparison: pd.DataFrame) -> pd.DataFrame:
    """The merged ranking, or where cubes only repeat their methods, that of the last."""
    if (comparison["comparison"] == "ranking").any():
        return comparison
    measure = Measure(**comparison.attrs["measure"])
    last = compare(
        cubes[-1], metric=measure.name, horizon=measure.horizon, statistic=measure.statistic
    )
    last.attrs["of"] = provenance.names(cubes)[-1]
    return last


def plates(views: list[View], ranking: pd.DataFrame) -> Iterator[tuple[str, Plate]]:
    """Each figure with its section, in reading order, under a name that is safe and its own."""
    taken: set[str] = set()

    def named(plate: Plate, prefix: str = "", suffix: str = "") -> Plate:
        name = prefix + re.sub(r"[^\w-]+", "_", plate.name).lower()[:60]
        while name in taken:
            name += "_"
        taken.add(name)
        return replace(plate, name=name, title=plate.title + suffix)

    for plate in plot_ranking.ranking(ranking, views[0].palette):
        yield "Ranking", named(plate, suffix=f" ({of})" if (of := ranking.attrs.get("of")) else "")
    names = provenance.names([view.cube for view in views])
    for section, makers in SECTIONS.items():
        for make in makers:
            for number, (name, view) in enumerate(zip(names, views, strict=True), 1):
                marks = (f"{number}_", f" ({name})") if len(views) > 1 else ()
                yield from ((section, named(plate, *marks)) for plate in make(view))
