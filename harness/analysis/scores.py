"""One metric of a cube at one horizon: what every table and figure starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from harness.cube.storage import recorded
from harness.errors import InputError, unknown
from harness.results import CASE_COORDINATES, Status, failed_by, failures_as_worst, loss_sign
from harness.values import Array

STATISTICS = ("median", "mean")


@dataclass(frozen=True)
class Measure:
    """`horizon` is None for a metric of the whole forecast, and `budget` unless asked for."""

    name: str
    horizon: int | None
    statistic: str
    direction: str
    worst: float
    budget: int | None = None
    budget_from: str = ""

    @classmethod
    def of(
        cls,
        cube: xr.DataTree,
        metric: str | None = None,
        horizon: int | None = None,
        statistic: str | None = None,
    ) -> "Measure":
        """By default the primary metric, at the longest horizon, with its own statistic."""
        name = pick("metric", metric or cube.attrs["primary_metric"], metrics(cube))
        attributes, horizons = cube[name].attrs, cube.dataset["horizon"].values.tolist()
        if "horizon" in cube[name].dims:
            horizon = horizons[-1] if horizon is None else pick("horizon", horizon, horizons)
        elif horizon in (None, horizons[-1]):
            horizon = None
        else:
            raise InputError(f"{name} scores the whole forecast. Leave the horizon out.")
        statistic = pick("statistic", statistic or attributes["statistic"], STATISTICS)
        return cls(
            name,
            horizon,
            statistic,
            attributes["direction"],
            float(attributes["worst"]),
            budget=cube.attrs.get("budget"),
            budget_from=cube.attrs.get("budget_from", ""),
        )

    @property
    def sign(self) -> int:
        return loss_sign(self.direction)

    @property
    def columns(self) -> dict[str, Any]:
        """What every row of a result says about its numbers."""
        named = {"metric": self.name, "horizon": self.horizon}
        return named | {"statistic": self.statistic, "direction": self.direction}

    def __str__(self) -> str:
        steps = "step" if self.horizon == 1 else "steps"
        return f"{self.statistic} {self.name}" + (
            f" over {self.horizon} {steps}" if self.horizon else ""
        )


@dataclass(frozen=True, eq=False)
class Scores:
    """`values`, `status` and `failed` are (label, seed, noise, case); `cases` has a row a case.

    `stochastic` is None for each label of a cube that does not record it.
    """

    measure: Measure
    labels: list[str]
    tracks: list[str]
    stochastic: list[bool | None]
    noise: list[float]
    noise_on: str
    problems_are: str
    cases: pd.DataFrame
    values: Array
    status: Array
    failed: Array

    @classmethod
    def of(cls, cube: xr.DataTree, measure: Measure, budget: int | None = None) -> "Scores":
        """The scores that validation chose, or those of the sweep at one `budget`."""
        group = (
            cube.dataset if budget is None else cube.children["sweep"].dataset.sel(budget=budget)
        )
        values = group[measure.name]
        if measure.horizon:
            values = values.sel(horizon=measure.horizon)
        horizon = measure.horizon or int(cube.dataset["horizon"][-1])
        return cls(
            measure,
            cube.dataset["label"].values.tolist(),
            cube.dataset["track"].values.tolist(),
            _stochastic(cube),
            cube.dataset["noise"].values.tolist(),
            noise_on(cube),
            _problems_are(cube),
            pd.DataFrame({name: cube[name].values for name in CASE_COORDINATES}),
            values.values,
            group["status"].values,
            failed_by(group["failed_at"].values, horizon),
        )

    @cached_property
    def ranked(self) -> Array:
        """Scores with failures as worst. All NaN for a label that cannot be ranked at all."""
        records = (1, 2, 3)
        succeeded = (self.status == Status.ok).any(records)
        does_not_apply = succeeded & np.isnan(self.values).all(records)
        ranked = failures_as_worst(self.values, self.failed, self.measure.worst)
        ranked[does_not_apply | self.unavailable] = np.nan
        return ranked

    @cached_property
    def unavailable(self) -> Array:
        return np.asarray(np.isin(self.status, [Status.unavailable, Status.not_run]).all((1, 2, 3)))

    @cached_property
    def seeds(self) -> Array:
        """How many seeds each label ran. They are the first ones."""
        return (self.status != Status.not_run).any((2, 3)).sum(1)

    @cached_property
    def is_suite(self) -> bool:
        return self.problems_are == "suite" and self.cases["problem"].nunique() > 1

    @property
    def splits(self) -> list[str]:
        return self.cases["split"].unique().tolist()

    def strata(self) -> Iterator[tuple[str, float, "Scores"]]:
        """Each split at each noise level."""
        for split in self.splits:
            for noise in self.noise:
                yield split, noise, self.where(split=split, noise=noise)

    def where(
        self, split: str | None = None, noise: float | None = None, problem: str | None = None
    ) -> "Scores":
        kept = self.cases
        for name, value in {"split": split, "problem": problem}.items():
            if value is not None:
                kept = kept[kept[name] == pick(name, value, kept[name].unique().tolist())]
        levels = self.noise if noise is None else [pick("noise level", noise, self.noise)]
        return self.take(kept.index.to_numpy(), levels)

    def take(self, cases: Array, levels: Sequence[float]) -> "Scores":
        noise = [self.noise.index(level) for level in levels]
        return replace(
            self,
            noise=list(levels),
            cases=self.cases.iloc[cases].reset_index(drop=True),
            values=self.values[:, :, noise][..., cases],
            status=self.status[:, :, noise][..., cases],
            failed=self.failed[:, :, noise][..., cases],
        )


def noise_on(cube: xr.DataTree) -> str:
    """Where the added noise fell: `context`, `training` or `both`."""
    return recorded(cube, "protocol").get("noise_on", "context")


def _stochastic(cube: xr.DataTree) -> list[bool | None]:
    flags = cube.dataset.get("stochastic")
    if flags is None or flags.dims != ("label",):
        return [None] * cube.sizes["label"]
    return flags.values.astype(bool).tolist()


def _problems_are(cube: xr.DataTree) -> str:
    """Where a cube does not say, its problems are replicates if they are named so."""
    is_named = all(name.startswith("replicate ") for name in np.unique(cube["problem"]))
    return cube.attrs.get("problems_are", "replicates" if is_named else "suite")


def metrics(cube: xr.DataTree, role: str | None = None) -> list[str]:
    """The names of the cube's per-case metrics, or of those that have one role."""
    return [
        str(name)
        for name, values in cube.data_vars.items()
        if "statistic" in values.attrs and role in (None, values.attrs["role"])
    ]


def censored(cube: xr.DataTree, metric: str) -> Array:
    """Which scores of a survival metric had not ended by the horizon."""
    companion = cube[metric].attrs["companion"]
    return cube.dataset[companion].values == 1 if companion else np.zeros(cube[metric].shape, bool)


def pick(kind: str, value: Any, known: Sequence[Any]) -> Any:
    if value in known:
        return value
    if isinstance(value, str):
        raise InputError(unknown(kind, value, known))
    listed = ", ".join(f"{other:g}" for other in known)
    raise InputError(f"there is no {kind} {value} in the cube. Choose from: {listed}.")
