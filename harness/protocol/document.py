"""A protocol as the user wrote it: plain data, and the line that each part came from."""

import contextlib
import importlib.resources
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from harness.errors import InputError
from harness.options import OptionError

Location = tuple[Any, ...]

MAX_BYTES = 64_000
MAX_DEPTH = 20
MAX_VALUES = 20_000

_HINTS = {
    "duplicate key": "Keep one of the two.",
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the backticks; they belong to Markdown.",
    "undefined alias": "Quote text that starts with *.",
    "constructor for the tag": "Remove the tag; a protocol holds plain values.",
    "another document": "Keep one protocol in a file.",
}


@dataclass
class Document:
    """`folder` is what relative paths start from."""

    data: dict[str, Any]
    source: str = "protocol"
    folder: Path = field(default_factory=Path.cwd)
    places: dict[Location, str] = field(default_factory=dict)

    def error(self, location: Location, message: str) -> InputError:
        """An error placed at the nearest known line at or above `location`."""
        for end in range(len(location), -1, -1):
            if place := self.places.get(location[:end]):
                return InputError(f"{place}: {message}")
        return InputError(f"{self.source}: {message}")

    @contextlib.contextmanager
    def at(self, *location: Any, subject: str = "") -> Iterator[None]:
        """Place the errors of a block, at the option's own line where there is one."""
        try:
            yield
        except (ValueError, TypeError) as error:
            if isinstance(error, OptionError):
                selected = (*location, "select", error.option)
                location = selected if selected in self.places else (*location, error.option)
            raise self.error(location, f"{subject}: {error}" if subject else str(error)) from error

    def override(self, assignment: str) -> None:
        """Apply `key.path=value`. In a list, a key is a position or a label."""
        place = f"--set {assignment:.80}"
        path, equals, text = assignment.partition("=")
        if not (path and equals):
            raise InputError(f"{place}: write it as key=value, such as system.dimension=4.")
        *parents, last = path.strip().split(".")
        node: Any = self.data
        location: Location = ()
        for part in parents:
            key = _key_in(node, part, place)
            child = node.get(key, {}) if isinstance(node, dict) else node[key]
            if isinstance(child, str) and (*location, key)[0] in ("system", "methods", "metrics"):
                child = {"name": child}
            if not isinstance(child, dict | list):
                raise InputError(f"{place}: {part!r} is a single value, with no keys inside.")
            # A copy, since a YAML alias may share the node with another part of the protocol.
            node[key] = child.copy()
            node, location = node[key], (*location, key)
        key = _key_in(node, last, place)
        node[key] = _parse(text, place)[0]
        location = (*location, key)
        self.places = {k: v for k, v in self.places.items() if k[: len(location)] != location}
        self.places[location] = place


def shipped() -> dict[str, Path]:
    """The protocols that are installed with the package, by name."""
    folder = Path(str(importlib.resources.files("harness.protocols")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read(path: Path) -> Document:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    # Text that is copied from a web page has no-break spaces, which YAML takes for letters.
    data, root = _parse(text.replace("\xa0", " "), str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: a protocol needs the keys `system` and `methods`.")
    places = {location: f"{path}:{line}" for location, line in _lines(root, ())}
    # A key whose entries are all commented out has no value, and counts as left out.
    given = {key: value for key, value in data.items() if value is not None}
    return Document({"name": path.stem, **given}, str(path), path.resolve().parent, places)


def from_mapping(mapping: Mapping[str, Any]) -> Document:
    return Document(dict(mapping))


def _key_in(node: Any, part: str, place: str) -> Any:
    if isinstance(node, dict):
        return part
    labels = [e.get("label", e.get("name")) if isinstance(e, dict) else e for e in node]
    if part in labels:
        return labels.index(part)
    if part.isdecimal() and int(part) < len(node):
        return int(part)
    raise InputError(f"{place}: no entry {part!r}. Choose from: {', '.join(map(str, labels))}.")


def _parse(text: str, source: str) -> tuple[Any, Any]:
    if len(text) > MAX_BYTES:
        raise InputError(f"{source}: a protocol may have at most {MAX_BYTES:,} characters.")
    try:
        _check_size(text, source)
        yaml = YAML(typ="safe", pure=True)
        # Building the data rewrites merge keys in place, so the lines come from a second tree.
        return yaml.load(text), YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        problem = " ".join(str(error.problem).split()).partition(" with value")[0]
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), None)
        mark = error.problem_mark or error.context_mark
        if hint is None and error.context_mark:
            hint = (
                f"Check brackets, quotes and indentation from line {error.context_mark.line + 1}."
            )
        hint = hint or "Check its indentation, and quote text that holds a colon."
        raise InputError(f"{source}:{mark.line + 1}: {problem}. {hint}") from error
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        raise InputError(f"{source}: this is not valid YAML: {error}") from error


def _check_size(text: str, source: str) -> None:
    """Count values as if aliases were written out, before anything is built."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.AliasEvent):
            is_recursive = any(anchor == event.anchor for anchor, _ in opened)
            values += MAX_VALUES if is_recursive else sizes.get(event.anchor, 1)
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            values += 1
            sizes[anchor] = values - before
        else:
            values += 1
        if values > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise InputError(
                f"{source}:{event.start_mark.line + 1}: a protocol may hold at most "
                f"{MAX_VALUES:,} values, aliases included, nested {MAX_DEPTH} deep. Simplify it."
            )


def _lines(node: Any, location: Location) -> Iterator[tuple[Location, int]]:
    yield location, node.start_mark.line + 1
    if isinstance(node, nodes.MappingNode):
        for key, value in node.value:
            yield from _lines(value, (*location, str(key.value)))
            yield (*location, str(key.value)), key.start_mark.line + 1
    elif isinstance(node, nodes.SequenceNode):
        for index, value in enumerate(node.value):
            yield from _lines(value, (*location, index))
