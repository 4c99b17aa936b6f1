"""What is registered, and what each plugin says of itself."""

import inspect
import typing
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic.fields import FieldInfo

from harness.errors import InputError, unknown
from harness.options import option_fields
from harness.protocol.document import read, shipped
from harness.registry import Plugin, Registry

if TYPE_CHECKING:
    import pandas as pd

REQUIRED = "(required)"


@dataclass(frozen=True)
class Listing:
    """`options` maps each option to its default, and `choices` some of them to their values."""

    kind: str
    name: str
    summary: str
    description: str
    track: str = ""
    citation: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, tuple[Any, ...]] = field(default_factory=dict)


def list_plugins(name: str | None = None, *, plugins: Sequence[str | Path] = ()) -> "pd.DataFrame":
    """Methods, systems, metrics and shipped protocols: all, or those of one name or kind."""
    import pandas as pd

    return pd.DataFrame(map(asdict, listings(Registry(map(Path, plugins)), name)))


def listings(registry: Registry, name: str | None = None) -> list[Listing]:
    every = [_of_plugin(one) for named in registry.plugins.values() for one in named.values()]
    every += [_of_protocol(stem, path) for stem, path in shipped().items()]
    found = [one for one in every if name in (None, one.name, one.kind, f"{one.kind}s")]
    if not found:
        names = [one.name for one in every]
        raise InputError("\n".join([unknown("name", name, names), *registry.reports()]))
    return found


def _of_plugin(plugin: Plugin) -> Listing:
    fields = option_fields(plugin.cls)
    # A base class describes the options that it contributes.
    owners = [
        base
        for base in plugin.cls.__mro__
        if base is plugin.cls or fields.keys() & inspect.get_annotations(base).keys()
    ]
    return Listing(
        kind=plugin.kind,
        name=plugin.name,
        summary=plugin.summary,
        description="\n\n".join(inspect.cleandoc(one.__doc__) for one in owners if one.__doc__),
        track=getattr(plugin.cls, "track", ""),
        citation=plugin.cls.citation,
        options={k: REQUIRED if v.is_required() else v.default for k, v in fields.items()},
        choices={k: values for k, v in fields.items() if (values := _choices(v))},
    )


def _choices(option: FieldInfo) -> tuple[Any, ...]:
    is_literal = typing.get_origin(option.annotation) is typing.Literal
    return typing.get_args(option.annotation) if is_literal else ()


def _of_protocol(name: str, path: Path) -> Listing:
    summary = read(path).data.get("description", "")
    return Listing("protocol", name, summary, path.read_text(encoding="utf-8").rstrip())
