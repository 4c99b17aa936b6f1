"""Errors whose messages are written for users."""

import difflib
import importlib.util
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message says where it is, what is wrong and how to mend it."""


class Unsuitable(InputError):
    """A method cannot work on this problem, which is known before any forecast."""


class Unavailable(RuntimeError):
    """A package or a set of weights is missing. The rest of the run goes on."""


def require(module: str, *, extra: str) -> None:
    """Raise `Unavailable` unless `module`, which comes with the named extra, is installed."""
    if importlib.util.find_spec(module) is None:
        raise Unavailable(
            f"the package {module!r} is not installed. "
            f'In a clone of the project, run: pip install ".[{extra}]"'
        )


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """Say that `name` is no known `kind`, and suggest the nearest that is."""
    names = {str(other).lower(): str(other) for other in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    if nearest:
        return f"unknown {kind} {name!r}. Did you mean {names[nearest[0]]!r}?"
    if not names:
        return f"unknown {kind} {name!r}. There are none here; remove it."
    return f"unknown {kind} {name!r}. Choose from: {', '.join(sorted(names.values()))}."


def describe(error: BaseException) -> str:
    """One line for an exception; its type is left out when the message is meant for users."""
    if isinstance(error, InputError | Unavailable):
        return str(error)
    return f"{type(error).__name__}: {error}"
