"""Digests of content, and random streams derived from the identity of what is drawn."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np


def digest(*values: Any) -> str:
    """A hash of what the values hold. A path stands for the content of its file or folder."""
    hasher = hashlib.sha256()
    _feed(hasher, values)
    return hasher.hexdigest()[:32]


def stream(*identity: Any) -> np.random.Generator:
    """A generator for one purpose. It is seeded by a hash, so it leads to no other stream."""
    return np.random.default_rng(int(digest(*identity), 16))


def _feed(hasher: Any, value: Any) -> None:
    if value is None or isinstance(value, str | int | float):
        hasher.update(f"{value!r};".encode())
    elif isinstance(value, np.ndarray) and value.dtype != object:
        hasher.update(f"{value.dtype}{value.shape}".encode())
        hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif isinstance(value, list | tuple):
        hasher.update(f"[{len(value)}".encode())
        for item in value:
            _feed(hasher, item)
    elif isinstance(value, Mapping):
        _feed(hasher, ("mapping", sorted(value.items(), key=lambda item: str(item[0]))))
    elif isinstance(value, Path):
        _feed(hasher, _content(value))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        _feed(hasher, {f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    else:
        hasher.update(cloudpickle.dumps(value))


def _content(path: Path) -> Any:
    if path.is_dir():
        return {child.name: child for child in path.iterdir()}
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
