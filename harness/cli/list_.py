"""`harness list`."""

import itertools
import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from harness.catalogue import Listing


def command(
    name: Annotated[
        str | None, Argument(help="A plugin or a shipped protocol; or a kind, such as methods.")
    ] = None,
    plugin: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Include this file's plugins.")
    ] = None,
) -> None:
    """List what is registered, or describe one name."""
    from harness.catalogue import listings
    from harness.registry import Registry

    registry = Registry(plugin or ())
    found = listings(registry, name)
    if described := [one for one in found if one.name == name]:
        print("\n\n".join(map(_described, described)))
    else:
        _print_overview(found)
    for report in registry.reports():
        print(report, file=sys.stderr)


def _print_overview(found: list["Listing"]) -> None:
    indent = max(len(one.name) for one in found) + 4
    width = max(shutil.get_terminal_size((120, 24)).columns, indent + 30)
    for kind, some in itertools.groupby(found, lambda one: one.kind):
        print(f"{kind.capitalize()}s")
        for one in some:
            line = f"  {one.name}".ljust(indent) + one.summary
            print(textwrap.fill(line, width, subsequent_indent=" " * indent))
        print()
    print("For options, run: harness list NAME")


def _described(one: "Listing") -> str:
    from harness.catalogue import REQUIRED
    from harness.protocol.study import to_json

    if one.kind == "protocol":
        return one.description
    lines = [f"{one.name} ({one.kind})", "", textwrap.indent(one.description, "  "), ""]
    facts = {"Track": one.track, "Citation": one.citation}
    lines += [f"{title}: {fact}" for title, fact in facts.items() if fact]
    lines.append("Options, with their defaults:" if one.options else "It has no options.")
    for option, default in one.options.items():
        text = default if default is REQUIRED else to_json(default).strip('"')
        choices = " | ".join(map(str, one.choices.get(option, ())))
        shown = textwrap.shorten(text, 72, placeholder=" ...")
        lines.append(f"  {option}: {shown}" + (f"  # {choices}" if choices else ""))
    return "\n".join(lines)
