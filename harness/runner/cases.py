"""The data of a problem, and the private, noisy copies of them that methods are handed."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from harness.identity import stream
from harness.method import Context, Setting, Training
from harness.system import Blowup
from harness.values import Array, Equations, Form

VALUES_PER_CALL = 2**21
VALUES_KEPT = 2**25


@dataclass(frozen=True, eq=False)
class Scales:
    """Per channel, and from training data alone."""

    mean: Array
    std: Array
    noise: Array


@dataclass(frozen=True, eq=False)
class TrainingSet:
    states: list[Array]
    groups: Array
    form: Form | None
    setting: Setting
    scales: Scales
    noise_seed: str

    def hand_over(self, noise: float, track: str) -> Training:
        """The training data of one fit. The set is used up: each fit unpickles its own."""
        for index, states in enumerate(self.states if noise else ()):
            draws = stream(self.noise_seed, "training", index).standard_normal(states.shape)
            self.states[index] = states + noise * self.scales.noise * draws
        setting = self.setting
        return Training(
            states=self.states,
            dt=setting.dt,
            context_length=setting.context_length,
            horizon=setting.horizon,
            groups=self.groups,
            grid=setting.grid,
            form=self.form if track == "known_form" else None,
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """The cases of one call: their positions in the set, observed contexts and clean futures."""

    cases: Array
    observed: Array
    future: Array

    def take(self, part: slice) -> "Batch":
        return Batch(self.cases[part], self.observed[part], self.future[part])

    def hand_over(self, setting: Setting, seeds: Array) -> Context:
        grid = copy.deepcopy(setting.grid)
        return Context(self.observed.copy(), setting.dt, grid, seeds[self.cases])


@dataclass(frozen=True, eq=False)
class CaseSet:
    """Validation or test cases. Every array but `trajectories` has one entry a case."""

    trajectories: list[Array]
    trajectory: Array
    origin: Array
    group: Array
    split: Array
    truth: Mapping[str, Array]
    equations: Equations | None
    setting: Setting
    scales: Scales
    blowup: Blowup
    time_unit: float
    noise_seed: str
    _windows: dict[tuple[str, int], Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.origin)

    def examples(self) -> list[int]:
        """Declared before any result: in each split, the first case of the last group."""
        last_groups = dict(zip(self.split.tolist(), self.group.tolist(), strict=True))
        return [
            int(np.argmax((self.split == split) & (self.group == group)))
            for split, group in last_groups.items()
        ]

    def batches(self, noise: float, horizon: int) -> Iterator[Batch]:
        """Every case once, with at most one case of any trajectory in a batch."""
        setting = self.setting
        case_size = (setting.context_length + setting.horizon) * setting.channels
        limit = max(1, VALUES_PER_CALL // case_size)
        for cases in self._rounds():
            for start in range(0, len(cases), limit):
                some = cases[start : start + limit]
                observed = self._window("context", some, case_size)
                if noise:
                    draws = self._window("noise", some, case_size)
                    observed = observed + noise * self.scales.noise * draws
                    observed.flags.writeable = False
                yield Batch(some, observed, self._window("future", some, case_size)[:, :horizon])

    def _rounds(self) -> list[Array]:
        """With rolling origins a later context is an earlier future, so they are kept apart."""
        turn = np.arange(len(self)) - np.searchsorted(self.trajectory, self.trajectory)
        order = np.argsort(turn, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(turn[order])) + 1)

    def _window(self, part: str, cases: Array, case_size: int) -> Array:
        key = (part, int(cases[0]))
        if key in self._windows:
            return self._windows[key]
        window = np.stack([self._rows(part, case) for case in cases])
        window.flags.writeable = False
        if len(self) * case_size <= VALUES_KEPT:
            self._windows[key] = window
        return window

    def _rows(self, part: str, case: int) -> Array:
        index, origin = int(self.trajectory[case]), int(self.origin[case])
        if part == "future":
            return self.trajectories[index][origin : origin + self.setting.horizon]
        context = self.trajectories[index][origin - self.setting.context_length : origin]
        if part == "context":
            return context
        return stream(self.noise_seed, index, origin).standard_normal(context.shape)
