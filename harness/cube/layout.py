"""Where each result of a run belongs in the cube's arrays."""

from collections.abc import Iterator, Sequence

from harness.protocol.study import Study
from harness.runner.evaluate import Evaluation
from harness.runner.plan import LabelResult
from harness.runner.problems import Manifest
from harness.runner.tasks import Cell

RECORD = ("label", "seed", "noise", "case")

Index = tuple[int, int, int, slice]


class Layout:
    """`cases` gives the stretch of the case axis of each problem that has test cases."""

    def __init__(
        self, study: Study, problems: Sequence[Manifest], results: Sequence[LabelResult]
    ) -> None:
        self.study, self.problems, self.results = study, problems, results
        self.cases: dict[Manifest, slice] = {}
        total = 0
        for problem in problems:
            if count := problem.sizes["test"]:
                self.cases[problem] = slice(total, total + count)
                total += count
        seeds = max(entry.seeds for entry in study.entries)
        self.budgets = sorted({b for e in study.entries for b in e.budgets if b is not None})
        self.shape = (len(results), seeds, len(study.protocol.noise), total)

    def index(self, label: int, cell: Cell) -> Index:
        noise = self.study.protocol.noise.index(cell.noise)
        return label, cell.seed, noise, self.cases[cell.problem]

    def swept(self) -> Iterator[tuple[Index, int, Evaluation]]:
        """Test scores at every budget, each with the position of its budget."""
        for label, result in enumerate(self.results):
            for ((_, budget), cell), scores in result.test.items():
                if budget is not None:
                    yield self.index(label, cell), self.budgets.index(budget), scores

    def chosen(self) -> Iterator[tuple[Index, Cell, Evaluation]]:
        """Test scores at the options and budget that validation chose."""
        for label, result in enumerate(self.results):
            for cell in result.choices:
                yield self.index(label, cell), cell, result.chosen(cell)
