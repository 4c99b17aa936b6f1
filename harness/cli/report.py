"""`harness report`."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.compare import Baseline
from harness.cli.show import Budget, Horizon, Metric, Statistic


def command(
    cubes: Annotated[list[Path], Argument(help="One cube, or several with the earliest first.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The page. Default: a new one beside the last cube."),
    ] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each figure here, as PDF and PNG.")
    ] = None,
    baseline: Baseline = None,
    metric: Metric = None,
    horizon: Horizon = None,
    statistic: Statistic = None,
    budget: Budget = None,
) -> None:
    """Write one HTML page with the answer, the figures and the provenance."""
    from harness.files import numbered
    from harness.reporting.page import report

    with warnings.catch_warnings(record=True) as caught:
        page = report(
            cubes,
            output or numbered(cubes[-1].parent / f"{cubes[-1].stem}.html"),
            figures=figures,
            baseline=baseline,
            metric=metric,
            horizon=horizon,
            statistic=statistic,
            budget=budget,
        )
    for warning in caught:
        print(f"warning: {warning.message}", file=sys.stderr)
    print(f"Wrote {page}" + (f", and its figures in {figures}." if figures else "."))
