"""A study: a protocol whose names are resolved to plugins and whose options are checked."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.identity import digest
from harness.method import Method
from harness.metric import Metric, Statistic
from harness.options import Configurable, leaves, options_of
from harness.protocol.document import Document
from harness.protocol.schema import Gate, Protocol
from harness.registry import Plugin, Registry


@dataclass(frozen=True, eq=False)
class Configured:
    """A plugin with its options. `key` is the identity of its code, options and weights.

    `rebuild` makes another instance, and is given where making one draws random numbers.
    """

    name: str
    instance: Any
    key: str
    is_cacheable: bool
    provenance: Mapping[str, str]
    source: str | None = None
    rebuild: Callable[[], Any] | None = None

    @classmethod
    def of(cls, plugin: Plugin, instance: Configurable, source: str | None) -> "Configured":
        provenance = instance.provenance()
        options = options_of(instance)
        key = digest(source or id(plugin.cls), options, provenance)
        is_cacheable = bool(source) and _is_plain(options)
        return cls(plugin.name, instance, key, is_cacheable, provenance, source)


@dataclass(frozen=True)
class Criterion:
    """A selector with its defaults filled in. `name` is its metric's."""

    name: str
    metric: Configured
    horizon: int
    statistic: Statistic
    per: tuple[str, ...]
    failures_first: bool
    budget: int | None = None
    noise: float | None = None


@dataclass(frozen=True, eq=False)
class Arm:
    """One set of options that competes within a label, as a method for each noise level."""

    selected: Mapping[str, Any]
    methods: Mapping[float, Configured]


@dataclass(frozen=True, eq=False)
class Entry:
    """One label. `budgets` is `(None,)` unless they are swept."""

    label: str
    position: int
    plugin: Plugin
    source: str | None
    arms: tuple[Arm, ...]
    budgets: tuple[int | None, ...]
    seeds: int
    is_stochastic: bool
    seeds_if_stochastic: int
    selector: Criterion
    checkpoints: Criterion
    gate: Gate | None
    optional: bool
    unavailable: str | None

    @property
    def example(self) -> Method:
        """An instance, for the traits that all arms share."""
        return next(iter(self.arms[0].methods.values())).instance

    @property
    def has_choice(self) -> bool:
        return len(self.arms) * len(self.budgets) > 1


@dataclass(frozen=True, eq=False)
class Study:
    protocol: Protocol
    document: Document
    registry: Registry
    system: Configured
    metrics: Mapping[str, Configured]
    primary: str
    horizons: tuple[int, ...]
    entries: tuple[Entry, ...]

    def metric(self, name: str) -> Metric:
        return self.metrics[name].instance

    def resolved(self) -> dict[str, Any]:
        """The protocol with every default written out, as plain data that can be run again."""
        data = self.protocol.model_dump(exclude={"methods"}, warnings=False)
        if not self.protocol.fixed_budgets:
            del data["fixed_budgets"]
        data["system"] = {"name": self.system.name, **options_of(self.system.instance)}
        data["metrics"] = [
            {"name": metric.name, "label": label, **options_of(metric.instance)}
            for label, metric in self.metrics.items()
        ]
        data |= {"horizons": self.horizons, "primary": self.primary, "methods": []}
        data["plugins"] = [self.document.folder / path for path in self.protocol.plugins]
        labels = [entry.label for entry in self.entries]
        for entry in self.entries:
            written = self.protocol.methods[entry.position]
            varied = {name for grid in written.select for name in grid}
            varied |= set() if entry.budgets == (None,) else {"budget"}
            options = {k: v for k, v in options_of(entry.example).items() if k not in varied}
            head = {"name": entry.plugin.name, "label": entry.label}
            given = written.model_dump(exclude_unset=True, warnings=False)
            if written.compare_with:
                given["compare_with"] = [one for one in written.compare_with if one in labels]
            data["methods"].append({**head, **options, **given, **head})
        return json.loads(to_json(data))


def _is_plain(value: Any) -> bool:
    """Whether a value is data alone. Other objects bring code whose source is not known."""
    plain = str | int | float | Path | np.ndarray | None
    return all(isinstance(leaf, plain) for leaf in leaves(value))


def to_json(value: Any) -> str:
    """JSON for options, which may hold paths, arrays and other objects."""

    def plain(other: Any) -> Any:
        if isinstance(other, np.generic):
            return other.item()
        if hasattr(other, "shape"):
            return f"<array {other.shape} {digest(np.asarray(other))[:12]}>"
        try:
            return str(other)
        except Exception:  # Such as WeakPDELibrary's. No description is worth a finished run.
            return f"<{type(other).__name__}>"

    return json.dumps(value, default=plain, ensure_ascii=False, skipkeys=True)
