"""The conformance check, for use in tests. Each function raises unless its plugins pass."""

import os
from collections.abc import Iterable
from typing import Any

from harness import sources
from harness.conformance import Breach, verdicts
from harness.registry import Plugin, Registry


def check(*targets: str | os.PathLike[str]) -> None:
    """Check everything that these files register, or the installed plugins of these names."""
    if not targets:
        raise TypeError("check() needs a plugin file or a name")
    _demand(verdicts.of_targets(targets))


def check_method(method: Any, /, **options: Any) -> None:
    """Check a class, a function or a registered name, with these options."""
    _check_one("method", method, options)


def check_system(system: Any, /, **options: Any) -> None:
    _check_one("system", system, options)


def check_metric(metric: Any, /, **options: Any) -> None:
    _check_one("metric", metric, options)


def _check_one(kind: str, value: Any, options: dict[str, Any]) -> None:
    plugin = Registry().find(kind, value) if isinstance(value, str) else Plugin.of(kind, value)
    _demand(verdicts.of_plugins([(plugin, options)], sources.active()))


def _demand(found: Iterable[verdicts.Verdict]) -> None:
    __tracebackhide__ = True
    if others := [str(verdict) for verdict in found if verdict.result != "passed"]:
        raise Breach("\n".join(others))
