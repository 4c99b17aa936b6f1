"""Where a better fit to the context is a worse forecast."""

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis.differences import ROUNDING
from harness.analysis.scores import Measure, Scores, metrics, noise_on
from harness.cube.storage import CubeLike, open_cube
from harness.errors import InputError
from harness.results import Status
from harness.values import Array

COLUMNS = ["label", "seed", "split", "noise", "start", "end", "parted", "pairs", "total"]


def residuals(
    cube: CubeLike,
    *,
    metric: str | None = None,
    horizon: int | None = None,
    split: str | None = None,
    noise: float | None = None,
    problem: str | None = None,
) -> pd.DataFrame:
    """Count the cases where more iterations fit the context better, and forecast worse.

    Each method is followed from its middle budget, `start`, to its largest, `end`. Of `total`
    cases, `pairs` have a residual and a score at both, and `parted` of those moved apart.
    """
    cube = open_cube(cube)
    measure, names = Measure.of(cube, metric, horizon), metrics(cube, "residual")
    if not names:
        raise InputError("this cube has no residual. Add `context_residual` to `metrics`.")
    if measure.direction == "none" or measure.name in names:
        raise InputError(f"{measure.name} is no error of the forecast. Pick another metric.")
    counts = partings(cube, names[0], measure, split, noise, problem)
    if counts.empty:
        raise InputError("no method here gave a residual at several budgets. Try `gd_dmd`.")
    return counts


def partings(
    cube: xr.DataTree,
    residual: str,
    measure: Measure,
    split: str | None = None,
    noise: float | None = None,
    problem: str | None = None,
) -> pd.DataFrame:
    """The table of `residuals`, which may be empty."""
    if "sweep" not in cube.children:
        return pd.DataFrame(columns=COLUMNS)
    sweep, rows = cube.children["sweep"].dataset, []
    ran = (sweep["status"].values != Status.not_run).any((1, 2, 3))
    for label in np.flatnonzero(ran.sum(1) > 1):
        if np.isnan(sweep[residual].values[label]).all():
            continue
        budgets = sweep["budget"].values[ran[label]].tolist()
        ends = (budgets[(len(budgets) - 1) // 2], budgets[-1])
        fits, scores = (
            [Scores.of(cube, one, budget).where(split, noise, problem) for budget in ends]
            for one in (Measure.of(cube, residual), measure)
        )
        fit, loss = (_change(*(one.values[label] for one in pair)) for pair in (fits, scores))
        paired = np.isfinite(fit) & np.isfinite(loss)
        parted = paired & (fit < 0) & (measure.sign * loss > 0)
        first = scores[0]
        for seed, level in np.ndindex(first.seeds[label], len(first.noise)):
            for name in first.splits:
                cases = (seed, level, (first.cases["split"] == name).to_numpy())
                where = (first.labels[label], seed, name, first.noise[level])
                counts = (parted[cases].sum(), paired[cases].sum(), paired[cases].size)
                rows.append((*where, *ends, *counts))
    named = {"residual": residual, "metric": measure.name, "horizon": measure.horizon}
    return pd.DataFrame(rows, columns=COLUMNS).assign(**named, noise_on=noise_on(cube))


def _change(before: Array, after: Array) -> Array:
    """A method that has converged moves by rounding alone, which is no change."""
    with np.errstate(invalid="ignore"):
        return (after - before) * ~np.isclose(after, before, ROUNDING, 0)
