"""Where a better fit to the context is a worse forecast."""

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis.scores import Measure, Scores
from harness.results import Status

COLUMNS = ["label", "seed", "split", "noise", "start", "end", "parted", "pairs"]


def partings(cube: xr.DataTree, residual: str, measure: Measure) -> pd.DataFrame:
    """Count the cases whose residual fell while their score worsened.

    Each method is followed from its middle budget, `start`, to its largest, `end`. `pairs` counts
    the cases that have a residual and a score at both.
    """
    if "sweep" not in cube.children:
        return pd.DataFrame(columns=COLUMNS)
    sweep, rows = cube.children["sweep"].dataset, []
    ran = (sweep["status"].values != Status.not_run).any((1, 2, 3))
    for label in np.flatnonzero(ran.sum(1) > 1):
        budgets = sweep["budget"].values[ran[label]].tolist()
        ends = (budgets[(len(budgets) - 1) // 2], budgets[-1])
        fits = [Scores.of(cube, Measure.of(cube, residual), budget) for budget in ends]
        scores = [Scores.of(cube, measure, budget) for budget in ends]
        with np.errstate(invalid="ignore"):
            fit, loss = (
                after.values[label] - before.values[label] for before, after in (fits, scores)
            )
        paired = np.isfinite(fit) & np.isfinite(loss)
        parted = paired & (fit < 0) & (measure.sign * loss > 0)
        first = scores[0]
        for seed, level in np.argwhere(
            np.isfinite(sweep[residual].values[label]).any((-2, -1))
        ).tolist():
            for split in first.splits:
                cases = (seed, level, (first.cases["split"] == split).to_numpy())
                where = (first.labels[label], seed, split, first.noise[level])
                rows.append((*where, *ends, parted[cases].sum(), paired[cases].sum()))
    return pd.DataFrame(rows, columns=COLUMNS)
