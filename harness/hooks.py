"""The hooks through which every plugin, built-in or not, is registered."""

from collections.abc import Callable
from typing import Any

import pluggy

from harness.method import Method
from harness.metric import Metric
from harness.system import System

hookspec = pluggy.HookspecMarker("harness")
hookimpl = pluggy.HookimplMarker("harness")


@hookspec
def harness_methods() -> dict[str, type[Method] | Callable[..., Any]] | None:
    """Return methods by name: classes, or functions of (context, horizon)."""


@hookspec
def harness_systems() -> dict[str, type[System]] | None:
    """Return system classes by name."""


@hookspec
def harness_metrics() -> dict[str, type[Metric]] | None:
    """Return metric classes by name."""
