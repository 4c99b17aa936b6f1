"""`harness check`."""

from typing import Annotated

import typer


def command(
    targets: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Plugin files, or installed names.")
    ],
) -> None:
    """Check that plugins keep their contract, and leak nothing."""
    from harness.conformance import verdicts

    results = set()
    for verdict in verdicts.of_targets(targets):
        print(verdict, flush=True)
        results.add(verdict.result)
    if results != {"passed"}:
        raise typer.Exit(1)
