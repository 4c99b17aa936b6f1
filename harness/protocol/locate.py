"""What the user asked to run: a file, a shipped protocol, a mapping, or bare data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.errors import InputError, unknown
from harness.protocol.document import Document, from_mapping, read, shipped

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
        neighbours = path.parent.glob("*.*") if path.parent.is_dir() else ()
        known = [*shipped(), *(other for other in neighbours if other.suffix == path.suffix)]
        raise InputError(unknown("file or protocol", str(request), known))
    if path.suffix.lower() in PROTOCOL_SUFFIXES:
        return read(path)
    return _for_data(path.stem, str(path), path=str(path))


def _for_data(name: str, source: str, **options: Any) -> Document:
    """The shipped protocol of default baselines, pointed at the user's data."""
    data = read(shipped()[DATA_PROTOCOL]).data
    system = {"name": data["system"]["name"], **options}
    return Document(data | {"name": name[:100], "system": system}, source)
