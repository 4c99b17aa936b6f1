"""One cube as the figures see it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis.budgets import budgets_of, swept_budgets
from harness.analysis.scores import Measure, Scores
from harness.analysis.summary import summary
from harness.cube.storage import table
from harness.errors import InputError
from harness.reporting.places import noise_name, noise_title, place
from harness.reporting.style import Palette
from harness.results import Status
from harness.values import Array

MAIN_SPLIT = "heldout"


@dataclass(frozen=True, eq=False)
class View:
    cube: xr.DataTree
    measure: Measure
    palette: Palette

    def __post_init__(self) -> None:
        if missing := sorted({"problem_table", "choices", "costs"} - set(self.cube.children)):
            source = self.cube.encoding.get("source", "this cube")
            raise InputError(
                f"{source} lacks {', '.join(missing)}, which figures need. "
                "To keep a cube's groups, edit it with harness.open_cube and harness.save."
            )

    @cached_property
    def scores(self) -> Scores:
        return Scores.of(self.cube, self.measure)

    @cached_property
    def summary(self) -> pd.DataFrame:
        rows = summary(self.scores)
        return rows.join(budgets_of(rows, self.cube))

    @cached_property
    def splits(self) -> list[str]:
        return main_first(self.scores.splits)

    @property
    def places(self) -> list[tuple[str, float]]:
        return [(split, noise) for split in self.splits for noise in self.scores.noise]

    @property
    def columns(self) -> int | None:
        """For a grid of `places`: a row for each split, where the noise levels fill one."""
        return len(self.scores.noise) if 2 <= len(self.scores.noise) <= 4 else None

    @property
    def hardest(self) -> tuple[str, float]:
        """Where a figure looks when it has room for one split and one noise level."""
        return self.splits[0], max(self.scores.noise)

    @property
    def seed_note(self) -> str:
        return " Lines of one style are training seeds." if self.scores.seeds.max() > 1 else ""

    @cached_property
    def order(self) -> list[str]:
        """The methods that ran, best first in the hardest place, track by track."""
        rows, (split, noise) = self.summary, self.hardest
        rows = rows[(rows["split"] == split) & (rows["noise"] == noise) & ~rows["unavailable"]]
        return rows["label"].unique().tolist()

    @cached_property
    def budgets(self) -> list[int]:
        return swept_budgets(self.cube)

    @cached_property
    def time_unit(self) -> str:
        names = table(self.cube, "problem_table")["time_unit_name"].unique()
        return names[0] if len(names) == 1 else "each problem's own unit"

    @property
    def noise_name(self) -> str:
        return noise_name(self.scores.noise_on)

    def noise_title(self, noise: float) -> str:
        return noise_title(noise, self.scores.noise_on)

    def place(self, split: str, noise: float) -> str:
        return place(split, noise, self.scores.noise_on)

    def at(self, metric: str) -> Scores:
        return Scores.of(self.cube, Measure.of(self.cube, metric))

    def sweep(self, measure: Measure | None = None) -> list[Scores]:
        return [Scores.of(self.cube, measure or self.measure, budget) for budget in self.budgets]

    def horizons(self) -> list[Measure]:
        horizons = self.cube.dataset["horizon"].values.tolist() if self.measure.horizon else []
        return [replace(self.measure, horizon=horizon) for horizon in horizons]


def main_first(splits: list[str]) -> list[str]:
    return sorted(splits, key=lambda split: split != MAIN_SPLIT)


def runs(scores: Scores) -> Iterator[tuple[str, int, tuple[int, int, int]]]:
    """Each label and seed that made forecasts, and its index at the first noise level."""
    ran = ~np.isin(scores.status, [Status.not_run, Status.unavailable]).all((2, 3))
    for label, seed in np.argwhere(ran).tolist():
        yield scores.labels[label], seed, (label, seed, 0)


def own_scores(scores: Scores, label: str) -> Array:
    """The scores that a label's first seed earned at the first noise level."""
    return scores.values[scores.labels.index(label), 0, 0]
