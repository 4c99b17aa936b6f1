"""Objects of other libraries, described in a protocol as {class: Name, argument: value}."""

import importlib
import inspect
from typing import Any

import harness
from harness import InputError, Unsuitable


def build(description: Any, package: str) -> Any:
    """A class is named within `package`, or by its dotted path. Arguments may nest others."""
    if isinstance(description, str):
        description = {"class": description}
    if not isinstance(description, dict):
        return description
    if "class" not in description:
        raise InputError(f"{description!r:.80} names no class. Write {{class: Name, ...}}.")
    cls = _find(str(description["class"]), package)
    arguments = {k: _argument(v, package) for k, v in description.items() if k != "class"}
    return cls(**arguments)


def check(description: Any, package: str, *needed: str) -> None:
    """Raise `Unsuitable` unless the description builds an object with the `needed` members."""
    try:
        built = build(description, package)
    except (ImportError, TypeError, ValueError) as error:
        raise Unsuitable(str(error)) from error
    if missing := [name for name in needed if not hasattr(built, name)]:
        raise Unsuitable(f"{type(built).__name__} has no `{missing[0]}`. Name another class.")


def provenance(*descriptions: Any) -> dict[str, str]:
    """A hash of the source of each class that is named by a dotted path."""
    found: dict[str, str] = {}
    for description in descriptions:
        if isinstance(description, dict | list):
            values = description.values() if isinstance(description, dict) else description
            found |= provenance(*values)
        elif isinstance(description, str) and "." in description:
            module = description.rpartition(".")[0]
            if not module.startswith(("sklearn", "pysindy", "pydmd")):
                found[module] = harness.source_digest(module)
    return found


def _argument(value: Any, package: str) -> Any:
    if isinstance(value, list):
        return [_argument(item, package) for item in value]
    return build(value, package) if isinstance(value, dict) and "class" in value else value


def _find(name: str, package: str) -> type:
    path, _, last = name.rpartition(".")
    classes = dict(inspect.getmembers(importlib.import_module(path or package), inspect.isclass))
    if package == "sklearn" and not path:
        from sklearn.utils import all_estimators

        classes = dict(all_estimators())
    if last not in classes:
        raise InputError(harness.unknown(f"class in {path or package}:", last, classes))
    return classes[last]
