"""The steps of one label: fit, validate, choose, and only then test."""

import itertools
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness.protocol.study import Entry
from harness.results import Status
from harness.runner import selection
from harness.runner.calls import Fault
from harness.runner.evaluate import Evaluation
from harness.runner.fit import Fitted
from harness.runner.tasks import Cell, Task, TaskMaker


class Candidate(NamedTuple):
    arm: int
    budget: int | None


class Trial(NamedTuple):
    candidate: Candidate
    cell: Cell


@dataclass(eq=False)
class LabelResult:
    """`standings` are keyed by pool: the values of the axes that get a choice of their own."""

    entry: Entry
    fits: dict[tuple[int, Cell], Fitted | Fault] = field(default_factory=dict)
    validation: dict[Trial, Evaluation] = field(default_factory=dict)
    standings: dict[tuple[Any, ...], list[selection.Standing]] = field(default_factory=dict)
    choices: dict[Cell, Candidate] = field(default_factory=dict)
    test: dict[Trial, Evaluation] = field(default_factory=dict)

    def chosen(self, cell: Cell) -> Evaluation:
        return self.test[Trial(self.choices[cell], cell)]

    def drew(self) -> bool:
        methods = [method for arm in self.entry.arms for method in arm.methods.values()]
        results = [*self.fits.values(), *self.validation.values(), *self.test.values()]
        return any(method.rebuild for method in methods) or any(
            one.drew for one in results if not isinstance(one, Fault)
        )

    def varies_by_seed(self) -> bool:
        return any(
            (first := Trial(candidate, cell._replace(seed=0))) not in trials
            or not scores.equals(trials[first])
            for trials in (self.validation, self.test)
            for (candidate, cell), scores in trials.items()
        )


def candidates_of(entry: Entry) -> list[Candidate]:
    """Cheaper first: by budget, then in the order that the protocol lists them."""
    return [Candidate(arm, budget) for budget in entry.budgets for arm in range(len(entry.arms))]


def pool_of(entry: Entry, cell: Cell) -> tuple[Any, ...]:
    axes = {"problem": cell.problem.name, "noise": cell.noise, "seed": cell.seed}
    return tuple(value if axis in entry.selector.per else None for axis, value in axes.items())


class LabelPlan:
    """`steps` yields lists of tasks and is sent their results, so that labels can interleave."""

    def __init__(self, entry: Entry, maker: TaskMaker) -> None:
        self.entry, self.maker = entry, maker
        grid = itertools.product(maker.problems, maker.protocol.noise, range(entry.seeds))
        cells = [Cell(*values) for values in grid]
        # A gate's baseline is validated too, so that its arms can be read against it.
        gates = [other.gate for other in maker.study.entries if other.gate]
        is_gated = bool(entry.gate) or any(gate.baseline == entry.label for gate in gates)
        validates = (entry.has_choice or is_gated) and not entry.unavailable
        self.validation_cells = [c for c in cells if validates and c.problem.sizes["validation"]]
        self.test_cells = [cell for cell in cells if cell.problem.sizes["test"]]
        self.result = LabelResult(entry)
        self._cut_short: dict[str, Fitted | None] = {}

    def task_count(self) -> int:
        """Fits and evaluations, before identical ones are merged."""
        arms, budgets = len(self.entry.arms), len(self.entry.budgets)
        fits = len(self.validation_cells) * arms + len(self.test_cells)
        evaluations = (len(self.validation_cells) * arms + len(self.test_cells)) * budgets
        learns = self.test_cells and self.maker.fit(self.entry, 0, self.test_cells[0])
        return 0 if self.entry.unavailable else evaluations + (fits if learns else 0)

    def steps(self) -> Generator[list[Task], list[Any], LabelResult]:
        """A method that draws without saying so is planned again; no task is done twice."""
        result = yield from self._steps()
        if self.entry.is_stochastic or not result.drew():
            return result
        # Draws may change nothing, as when a network is built and then given frozen weights.
        entry = replace(self.entry, is_stochastic=True, seeds=self.entry.seeds_if_stochastic)
        tried = yield from LabelPlan(replace(entry, seeds=max(2, entry.seeds)), self.maker).steps()
        if not tried.varies_by_seed():
            return result
        return (yield from LabelPlan(entry, self.maker).steps())

    def _steps(self) -> Generator[list[Task], list[Any], LabelResult]:
        result, candidates = self.result, candidates_of(self.entry)
        trials = [Trial(*pair) for pair in itertools.product(candidates, self.validation_cells)]
        result.validation = yield from self._evaluate("validation", trials)
        self._choose(candidates)
        trials = [
            Trial(Candidate(result.choices[cell].arm, budget), cell)
            for cell in self.test_cells
            for budget in self.entry.budgets
        ]
        result.test = yield from self._evaluate("test", trials)
        return result

    def _choose(self, candidates: list[Candidate]) -> None:
        entry, result = self.entry, self.result
        pools = defaultdict(list)
        for cell in self.validation_cells:
            pools[pool_of(entry, cell)].append(cell)
        for pool, cells in pools.items():
            result.standings[pool] = [
                selection.standing(
                    entry.selector, [result.validation[Trial(one, c)] for c in cells]
                )
                for one in candidates
            ]
        for cell in self.test_cells:
            standings = result.standings.get(pool_of(entry, cell))
            winner = selection.best(entry.selector, standings) if standings else 0
            result.choices[cell] = candidates[winner]

    def _keeps_details(self, trial: Trial) -> bool:
        """Those of the choice and, for its examples, of every budget in the first problem."""
        cell = trial.cell
        is_example = cell.seed == 0 and cell.problem is self.test_cells[0].problem
        return is_example or self.result.choices[cell] == trial.candidate

    def _salvaged(self, task: Task, ended: Fitted | Fault) -> Fitted | Fault:
        """A fit that reached the time limit stands, if it had a checkpoint by then."""
        if isinstance(ended, Fitted):
            return ended
        return self._cut_short.setdefault(task.key, Fitted.so_far(ended.interim)) or ended

    def _evaluate(
        self, stage: str, trials: list[Trial]
    ) -> Generator[list[Task], list[Any], dict[Trial, Evaluation]]:
        entry, result = self.entry, self.result
        outcomes: dict[Trial, Evaluation | Fault] = {}
        if entry.unavailable:
            outcomes = dict.fromkeys(trials, Fault(Status.unavailable, entry.unavailable))
        needed = dict.fromkeys((t.candidate.arm, t.cell) for t in trials if t not in outcomes)
        fits = {key: task for key in needed if (task := self.maker.fit(entry, *key))}
        ended = yield list(fits.values())
        result.fits |= zip(fits, map(self._salvaged, fits.values(), ended), strict=True)

        tasks = {}
        for trial in (trial for trial in trials if trial not in outcomes):
            (arm, budget), cell = trial
            fitted = result.fits.get((arm, cell))
            if isinstance(fitted, Fault):
                outcomes[trial] = Fault(fitted.status, f"in fit: {fitted.message}")
                continue
            fit = (fits[arm, cell], fitted) if fitted else None
            is_kept = stage == "test" and self._keeps_details(trial)
            tasks[trial] = self.maker.evaluate(stage, entry, arm, budget, cell, fit, is_kept)
        outcomes |= zip(tasks, (yield list(tasks.values())), strict=True)
        return {
            trial: Evaluation.all_failed(trial.cell.problem.sizes[stage], outcome)
            if isinstance(outcome, Fault)
            else outcome
            for trial, outcome in outcomes.items()
        }
