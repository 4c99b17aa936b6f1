"""`harness new`: files that work as they are written."""

import importlib.resources
import importlib.util
import keyword
import os
import re
from pathlib import Path

import jinja2

from harness.errors import InputError, unknown
from harness.files import create
from harness.registry import INTERFACES, Registry

KINDS = (*INTERFACES, "protocol")


def new(
    kind: str, name: str, *, package: bool = False, folder: str | os.PathLike[str] = "."
) -> list[Path]:
    """Write a commented method, system, metric or protocol, and return the new files.

    With `package`, a plugin comes as an installable project, with its entry point and a test.
    No existing file is replaced.
    """
    if kind not in KINDS:
        raise InputError(unknown("kind", kind, KINDS))
    if package and kind == "protocol":
        raise InputError("a protocol is a single file. Leave out --package.")
    name = re.sub(r"\.(py|ya?ml)$", "", name).replace("-", "_")
    _check_name(kind, name)
    if kind == "protocol":
        templates = {f"{name}.yaml": "protocol.yaml"}
    elif package:
        templates = {
            f"{name}/{name}.py": f"{kind}.py",
            f"{name}/test_{name}.py": "test.py",
            f"{name}/pyproject.toml": "pyproject.toml",
        }
    else:
        templates = {f"{name}.py": f"{kind}.py"}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness"), keep_trailing_newline=True, trim_blocks=True
    )
    values = {
        "kind": kind,
        "name": name,
        "class_name": "".join(word[:1].upper() + word[1:] for word in name.split("_")),
        "package": package,
        "schema": importlib.resources.files("harness.protocols") / "protocol.schema.json",
    }
    texts = {
        Path(folder, path): environment.get_template(f"{template}.jinja").render(values)
        for path, template in templates.items()
    }
    create(texts)
    return list(texts)


def _check_name(kind: str, name: str) -> None:
    is_keyword = keyword.iskeyword(name) or keyword.iskeyword(name.capitalize())
    if is_keyword or not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_]{0,58}[A-Za-z0-9])?", name):
        raise InputError(
            f"{name!r} cannot name a {kind}. Use letters, digits and underscores, as in my_{kind}."
        )
    if kind == "protocol":
        return
    if name in Registry().plugins[kind]:
        raise InputError(f"there is a {kind} called {name!r} already. Choose another name.")
    spec = importlib.util.find_spec(name)
    if spec and spec.origin and Path(spec.origin).parent != Path.cwd():
        raise InputError(f"{name}.py would hide the module {name!r}. Choose another name.")
