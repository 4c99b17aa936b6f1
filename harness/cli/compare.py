"""`harness compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.cli.show import (
    Budget,
    Compact,
    Format,
    FormatOption,
    Horizon,
    Metric,
    Noise,
    Problem,
    Split,
    Statistic,
)

if TYPE_CHECKING:
    import pandas as pd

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
    controls: Annotated[
        bool, Option("--controls", help="Set each method against those in its `compare_with`.")
    ] = False,
    fail_on_regression: Annotated[
        bool,
        Option("--fail-on-regression", help="Exit 1 on a regression, 2 if it cannot be ruled out."),
    ] = False,
    tolerance: Annotated[
        float, Option(metavar="SHARE", help="The loss that the gate accepts: 0.25 is 25%.")
    ] = 0.25,
    format: FormatOption = Format.table,
    metric: Metric = None,
    horizon: Horizon = None,
    statistic: Statistic = None,
    split: Split = None,
    noise: Noise = None,
    problem: Problem = None,
    budget: Budget = None,
    compact: Compact = False,
    bootstrap: Annotated[
        bool, Option("--bootstrap", help="Two-level bootstrap intervals, to match published ones.")
    ] = False,
) -> None:
    """Compare methods case by case, within a run and across runs."""
    from harness.analysis.comparison import compare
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
        tolerance=tolerance,
        controls=controls,
        budget=budget,
    )
    sheet = comparison_sheet(table, bootstrap, compact)
    print(sheet.render(format), flush=True)
    if format in (Format.csv, Format.json):
        for cube, kind, change in table.attrs["differences"]:
            print(printable(f"{cube}: {kind}: {change}"), file=sys.stderr)
    if fail_on_regression:
        _apply_gate(table)


def _apply_gate(table: "pd.DataFrame") -> None:
    from harness.analysis.provenance import listed
    from harness.analysis.regression_gate import REGRESSIONS, judged, regressions
    from harness.reporting.formats import percent, printable

    def say(wording: str, names: list[str]) -> None:
        if names:
            print(printable(wording.format(listed(list(dict.fromkeys(names))))), file=sys.stderr)

    say("Not judged in full, as some cubes lack them: {}.", table.attrs["left_out"])
    if labels := regressions(table)["label"].tolist():
        say("Regression in {}.", labels)
        raise typer.Exit(REGRESSED)
    rows = judged(table)
    say(
        "Worse, within the tolerance: {}.",
        rows["label"][rows["verdict"].isin(REGRESSIONS)].tolist(),
    )
    print(f"No regression beyond {percent(table.attrs['tolerance'])}.", file=sys.stderr)
