"""What the user asked to run: a file, a shipped protocol, a mapping, or bare data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.errors import InputError, unknown
from harness.protocol.document import Document, Location, from_mapping, read, shipped

PROTOCOL_SUFFIXES = (".yaml", ".yml", ".json")
DATA_PROTOCOL = "own_data"


def locate(request: Any) -> Document:
    if isinstance(request, Mapping):
        return from_mapping(request)
    if not isinstance(request, str | os.PathLike):
        return _for_data("array", "the data", data=request)
    path = Path(request)
    if not path.is_file():
        if str(request).removesuffix(".yaml") in shipped():
            return read(shipped()[path.stem])
        if path.is_dir():
            return _for_data(path.resolve().name, str(path), path=str(path.absolute()))
        neighbours = path.parent.glob("*.*") if path.parent.is_dir() else ()
        known = [*shipped(), *(other for other in neighbours if other.suffix == path.suffix)]
        raise InputError(unknown("file or protocol", str(request), known))
    if path.suffix.lower() in PROTOCOL_SUFFIXES:
        return read(path)
    return _for_data(path.stem, str(path), path=str(path.absolute()))


class _DataDocument(Document):
    def error(self, location: Location, message: str) -> InputError:
        """The reader names the data file itself, and once is enough."""
        return super().error(location, message.removeprefix(f"{Path(self.source).name}: "))


def _for_data(name: str, source: str, **options: Any) -> Document:
    """The shipped protocol of default baselines, pointed at the user's data."""
    data = read(shipped()[DATA_PROTOCOL]).data
    system = {"name": data["system"]["name"], **options}
    return _DataDocument(
        data | {"name": "".join(filter(str.isprintable, name))[:100] or "data", "system": system},
        source,
    )
