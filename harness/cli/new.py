"""`harness new`."""

from typing import Annotated

from typer import Argument, Option


def command(
    kind: Annotated[str, Argument(help="method, system, metric or protocol.")],
    name: Annotated[str, Argument(help="Its name, which is also that of the file.")],
    package: Annotated[
        bool, Option("--package", help="Write an installable plugin, with a test.")
    ] = False,
) -> None:
    """Write a commented file that works as it is."""
    from harness.scaffold import new

    paths = new(kind, name, package=package)
    print(f"Wrote {', '.join(map(str, paths))}.")
    if package:
        print(f"Next: pip install -e ./{paths[0].parent}")
    else:
        print(f"Next: harness {'run' if kind == 'protocol' else 'check'} {paths[0]}")
