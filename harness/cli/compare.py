"""`harness compare`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.show import Format, FormatOption, Horizon, Metric, Noise, Problem, Split, Statistic

REGRESSED = 1

Baseline = Annotated[
    str | None, Option(metavar="LABEL", help="Compare with this method. Default: the leader.")
]


def command(
    cubes: Annotated[list[Path], Argument(help="One cube, or several with the earliest first.")],
    baseline: Baseline = None,
    all_pairs: Annotated[
        bool, Option("--all-pairs", help="List every pair of methods within a track.")
    ] = False,
    fail_on_regression: Annotated[
        bool,
        Option("--fail-on-regression", help="Exit 1 on a regression, 2 if cubes cannot be paired."),
    ] = False,
    format: FormatOption = Format.table,
    metric: Metric = None,
    horizon: Horizon = None,
    statistic: Statistic = None,
    split: Split = None,
    noise: Noise = None,
    problem: Problem = None,
    bootstrap: Annotated[
        bool, Option("--bootstrap", help="Two-level bootstrap intervals, to match published ones.")
    ] = False,
) -> None:
    """Compare methods case by case, within a run and across runs."""
    from harness.analysis.comparison import compare, regressions
    from harness.analysis.provenance import listed
    from harness.reporting.comparison_sheet import comparison_sheet
    from harness.reporting.formats import printable

    table = compare(
        *cubes,
        baseline=baseline,
        all_pairs=all_pairs,
        metric=metric,
        horizon=horizon,
        statistic=statistic,
        split=split,
        noise=noise,
        problem=problem,
        bootstrap=bootstrap,
    )
    sheet = comparison_sheet(table, bootstrap)
    print(sheet.render(format), flush=True)
    if format in (Format.csv, Format.json):
        for cube, kind, change in table.attrs["differences"]:
            print(printable(f"{cube}: {kind}: {change}"), file=sys.stderr)
    if fail_on_regression:
        if labels := regressions(table)["label"].unique().tolist():
            print(f"Regression in {printable(listed(labels))}.", file=sys.stderr)
            raise typer.Exit(REGRESSED)
        print("No regression.", file=sys.stderr)
