"""`harness show`, and the options that the other readers of cubes share with it."""

import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from xarray import DataTree


class Format(enum.StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


FormatOption = Annotated[Format, Option("--format", case_sensitive=False, help="The output.")]
Metric = Annotated[str | None, Option(metavar="NAME", help="Default: the primary metric.")]
Horizon = Annotated[int | None, Option(metavar="STEPS", help="Default: the longest.")]
Statistic = Annotated[
    str | None, Option(metavar="NAME", help="median or mean. Default: the metric's own.")
]
Split = Annotated[str | None, Option(metavar="NAME", help="Only this split.")]
Noise = Annotated[float | None, Option(metavar="LEVEL", help="Only this noise, such as 0.05.")]
Problem = Annotated[str | None, Option(metavar="NAME", help="Only this problem.")]
Budget = Annotated[
    int | None,
    Option(metavar="N", help="Read iterative methods here. Default: validation's choice."),
]
Compact = Annotated[bool, Option("--compact", help="A row a method, and a column a noise level.")]


def command(
    cube: Annotated[Path, Argument(help="A cube that `harness run` wrote.")],
    format: FormatOption = Format.table,
    metric: Metric = None,
    horizon: Horizon = None,
    statistic: Statistic = None,
    split: Split = None,
    noise: Noise = None,
    problem: Problem = None,
    budget: Budget = None,
    compact: Compact = False,
    by_problem: Annotated[bool, Option("--by-problem", help="A table for each problem.")] = False,
    equations: Annotated[
        bool, Option("--equations", help="Print the identified equations instead.")
    ] = False,
    residuals: Annotated[
        bool,
        Option("--residuals", help="Count where a better fit is a worse forecast instead."),
    ] = False,
    validation: Annotated[
        bool, Option("--validation", help="Print each candidate's validation score instead.")
    ] = False,
) -> None:
    """Print a cube's scores, failures and ranks."""
    import harness
    from harness.analysis.at_budget import at_budget
    from harness.analysis.scores import Measure
    from harness.reporting.compact import parting_table
    from harness.reporting.formats import Sheet
    from harness.reporting.summary_sheet import equation_sheet, summary_sheet, validation_sheet

    if sum([budget is not None, equations, residuals, validation]) > 1:
        raise harness.InputError(
            "--budget, --equations, --residuals and --validation each ask for another table. "
            "Give one of them."
        )
    if (validation and (metric or horizon or split)) or ((validation or residuals) and statistic):
        raise harness.InputError(
            "--validation has the selector's own metric, horizon and statistic, and no splits; "
            "--residuals takes no statistic. Leave those options out."
        )
    [opened] = at_budget([harness.open_cube(cube)], budget)
    chosen: dict[str, Any] = {"metric": metric, "horizon": horizon, "split": split}
    chosen |= {"noise": noise, "problem": problem}
    if equations:
        sheet = equation_sheet(opened, harness.equations(opened, noise=noise, problem=problem))
    elif validation:
        sheet = validation_sheet(opened, noise, problem)
    elif residuals:
        counts = harness.residuals(opened, **chosen)
        sheet = Sheet(counts, [parting_table(counts)])
    else:
        summary = harness.show(opened, statistic=statistic, by_problem=by_problem, **chosen)
        measure = Measure.of(opened, metric, horizon, statistic)
        sheet = summary_sheet(opened, measure, summary, compact)
    print(sheet.render(format))


def print_summary(cube: "DataTree") -> None:
    """The table that ends a run."""
    from harness.analysis.scores import Measure
    from harness.analysis.summary import show
    from harness.reporting.summary_sheet import summary_sheet

    print(summary_sheet(cube, Measure.of(cube), show(cube)).render(Format.table))
