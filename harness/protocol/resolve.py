"""From a document to a study: every check that needs no data."""

import itertools
import math
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness import draws
from harness.errors import InputError, Unavailable, unknown
from harness.options import OptionError, option_fields
from harness.protocol import schema
from harness.protocol.document import Document
from harness.protocol.study import Arm, Configured, Criterion, Entry, Study
from harness.registry import Plugin, Registry
from harness.results import RESERVED_NAMES

MAX_CANDIDATES = 5_000


@draws.fixed()
def resolve(document: Document, plugins: Sequence[Path] = (), only: Sequence[str] = ()) -> Study:
    """`plugins` are files whose methods join the protocol's; `only` keeps those labels alone."""
    # The system's defaults are not known yet, and they normally include the metrics.
    protocol = schema.validate(document, {"metrics": "to come"})
    with document.at("plugins"):
        registry = Registry([*(document.folder / path for path in protocol.plugins), *plugins])
    _add_methods(document, protocol, registry, plugins)
    with document.at("system"):
        name = protocol.system.name
        if isinstance(name, str) and Path(name).suffix and (document.folder / name).is_file():
            raise InputError(f"{name} is a file. Write {{name: recording, path: {name}}}.")
        plugin = registry.find("system", name)
        system = _configure(plugin, protocol.system.options, document)
        defaults = system.instance.defaults()
    protocol = schema.validate(document, defaults)
    metrics = _metrics(protocol, registry, document)
    primary = protocol.primary or next(iter(metrics))
    with document.at("primary" if protocol.primary else "metrics"):
        _ranking_metric(primary, metrics)
    resolver = _EntryResolver(protocol, document, registry, metrics, primary)
    entries = resolver.entries(only)
    horizons = _horizons(protocol, document)
    return Study(protocol, document, registry, system, metrics, primary, horizons, entries)


def _add_methods(
    document: Document, protocol: schema.Protocol, registry: Registry, files: Sequence[Path]
) -> None:
    if not files:
        return
    listed = [entry.name for entry in protocol.methods]
    found = (plugin for file in files for plugin in registry.from_file(file))
    added = dict.fromkeys(p.name for p in found if p.kind == "method" and p.name not in listed)
    document.data["methods"] = [*protocol.methods, *added]
    document.data["plugins"] = [*protocol.plugins, *(Path(file).resolve() for file in files)]


def _instantiate(plugin: Plugin, options: Mapping[str, Any], document: Document) -> Any:
    schema.check_option_names(plugin.kind, plugin.cls)
    options = dict(options)
    for name, field in option_fields(plugin.cls).items():
        takes_path = Path in (field.annotation, *typing.get_args(field.annotation))
        if takes_path and isinstance(given := options.get(name, field.default), str | Path):
            path = document.folder / Path(given).expanduser()
            # Where text is allowed too, it may be a name, such as that of a model on a hub.
            if path.exists() or str not in typing.get_args(field.annotation):
                options[name] = path
    return plugin.cls(**options)


def _configure(plugin: Plugin, options: Mapping[str, Any], document: Document) -> Configured:
    try:
        with draws.seeded("construction"):
            instance = _instantiate(plugin, options, document)
        return Configured.of(plugin, instance, plugin.source_digest())
    except Unavailable as error:
        raise InputError(f"the {plugin.kind} {plugin.name!r} is unavailable: {error}") from error


def _metrics(
    protocol: schema.Protocol, registry: Registry, document: Document
) -> dict[str, Configured]:
    metrics: dict[str, Configured] = {}
    for position, entry in enumerate(protocol.metrics):
        with document.at("metrics", position):
            plugin = registry.find("metric", entry.name)
            label = entry.label or plugin.name
            if label in metrics or label in RESERVED_NAMES or not label.isidentifier():
                raise InputError(f"the name {label!r} is not free. Give the metric a `label`.")
            metrics[label] = _configure(plugin, entry.options, document)
    return metrics


def _ranking_metric(name: str, metrics: Mapping[str, Configured]) -> Configured:
    if name not in metrics:
        raise InputError(f"{unknown('metric', name, metrics)} It must be among `metrics`.")
    if metrics[name].instance.direction is None or metrics[name].instance.kind == "curve":
        raise InputError(f"{name!r} cannot rank methods. Choose an error or a skill.")
    return metrics[name]


def _horizons(protocol: schema.Protocol, document: Document) -> tuple[int, ...]:
    if "horizons" in document.data and max(protocol.horizons, default=0) > protocol.horizon:
        raise document.error(
            ("horizons",), f"`horizons` go beyond the horizon of {protocol.horizon}. Remove those."
        )
    return (*sorted({h for h in protocol.horizons if h < protocol.horizon}), protocol.horizon)


def _at_noise(name: str, value: Any, noise: float) -> Any:
    if not (isinstance(value, dict) and "by_noise" in value):
        return value
    try:
        table = {k if k == "default" else float(k): v for k, v in value["by_noise"].items()}
    except (AttributeError, TypeError, ValueError) as error:
        message = f"write {name!r} as {{by_noise: {{0.01: value, default: value}}}}."
        raise OptionError(name, message) from error
    if len(value) > 1:
        raise OptionError(name, f"put every key of {name!r}, `default` too, inside `by_noise`.")
    if noise not in table and "default" not in table:
        raise OptionError(name, f"{name!r} has no value at noise {noise}. Add it, or a `default`.")
    return table.get(noise, table.get("default"))


def _combinations(grids: Sequence[Mapping[str, list[Any]]]) -> Iterator[dict[str, Any]]:
    for grid in grids or [{}]:
        names = [name for name in grid if name != "budget"]
        for values in itertools.product(*(grid[name] for name in names)):
            yield dict(zip(names, values, strict=True))


@dataclass
class _EntryResolver:
    protocol: schema.Protocol
    document: Document
    registry: Registry
    metrics: Mapping[str, Configured]
    primary: str

    def entries(self, only: Sequence[str]) -> tuple[Entry, ...]:
        plugins, positions = [], {}
        for position, written in enumerate(self.protocol.methods):
            with self.document.at("methods", position):
                plugins.append(self.registry.find("method", written.name))
                label = written.label or plugins[-1].name
                if label in positions:
                    raise InputError(f"{label!r} is used twice. Give one another `label`.")
                positions[label] = position
        for label in only:
            if label not in positions and label in self.registry.plugins["method"]:
                raise InputError(
                    f"--method: {label!r} is not in this protocol. To run it, give "
                    f"--set 'methods=[persistence, {label}]' instead."
                )
            if label not in positions:
                raise InputError(f"--method: {unknown('label', label, positions)}")
        self._check_controls(positions)
        wanted = set(only or positions)
        for label, position in positions.items():
            if label in wanted and (gate := self.protocol.methods[position].gate):
                with self.document.at("methods", position, "gate"):
                    _ranking_metric(gate.metric or self.primary, self.metrics)
                    if gate.baseline not in positions:
                        raise InputError(unknown("label", gate.baseline, positions))
                wanted.add(gate.baseline)
        kept = {label: position for label, position in positions.items() if label in wanted}
        self._check_size(list(kept.values()))
        return tuple(self._entry(label, at, plugins[at]) for label, at in kept.items())

    def _check_controls(self, positions: Mapping[str, int]) -> None:
        for label, position in positions.items():
            with self.document.at("methods", position, "compare_with", subject=label):
                for control in self.protocol.methods[position].compare_with:
                    if control == label:
                        raise InputError("it cannot be its own control. Name another label.")
                    if control not in positions:
                        raise InputError(unknown("label", control, positions))

    def _check_size(self, positions: list[int]) -> None:
        total = 0
        for position in positions:
            grids = self.protocol.methods[position].select
            arms = sum(math.prod(map(len, grid.values())) for grid in grids) or 1
            total += arms * len(self.protocol.noise)
            if total > MAX_CANDIDATES:
                raise self.document.error(
                    ("methods", position, "select"),
                    f"this makes {total:,} candidates over all noise levels, and the limit is "
                    f"{MAX_CANDIDATES:,}. Try fewer values.",
                )

    def _entry(self, label: str, position: int, plugin: Plugin) -> Entry:
        written, source = self.protocol.methods[position], plugin.source_digest()
        with self.document.at("methods", position, subject=label):
            arms, unavailable = self._arms(written, plugin, source)
            budgets = self._budgets(written, plugin, arms[0])
        methods = [method.instance for arm in arms for method in arm.methods.values()]
        if len({method.track for method in methods}) > 1:
            message = f"{label}: these options span two tracks. Give each track its own label."
            raise self.document.error(("methods", position), message)
        is_stochastic = any(method.stochastic for method in methods)
        seeds = written.seeds or (self.protocol.seeds if is_stochastic else 1)
        shared = self.protocol.selector.model_dump()
        with self.document.at("methods", position, "selector", subject=label):
            selector = self._criterion(shared | written.selector.model_dump(exclude_unset=True))
        with self.document.at("methods", position, "checkpoints", subject=label):
            own = written.checkpoints.model_dump(exclude_unset=True)
            checkpoints = self._criterion(shared | {"per": ()} | own)
        return Entry(
            label=label,
            position=position,
            plugin=plugin,
            source=source,
            arms=arms,
            budgets=budgets,
            seeds=seeds,
            is_stochastic=is_stochastic,
            seeds_if_stochastic=written.seeds or self.protocol.seeds,
            selector=selector,
            checkpoints=checkpoints,
            gate=written.gate,
            optional=written.optional,
            unavailable=unavailable,
        )

    def _arms(
        self, written: schema.MethodEntry, plugin: Plugin, source: str | None
    ) -> tuple[tuple[Arm, ...], str | None]:
        for name in {name for grid in written.select for name in grid} & written.options.keys():
            raise OptionError(name, f"{name!r} is both fixed and selected. Keep one of the two.")
        unavailable, arms = None, []
        for selected in _combinations(written.select):
            methods = {}
            for noise in self.protocol.noise:
                options = {k: _at_noise(k, v, noise) for k, v in written.options.items()}
                build = partial(_instantiate, plugin, options | selected, self.document)
                with draws.seeded("construction") as drawn:
                    method = build()
                    rebuild = build if drawn.happened() else None
                methods[noise] = Configured(plugin.name, method, "", False, {})
                try:
                    if unavailable is None:
                        methods[noise] = replace(
                            Configured.of(plugin, method, source), rebuild=rebuild
                        )
                except Unavailable as error:
                    unavailable = str(error)
            arms.append(Arm(selected, methods))
        return tuple(arms), unavailable

    def _budgets(
        self, written: schema.MethodEntry, plugin: Plugin, arm: Arm
    ) -> tuple[int | None, ...]:
        selected = [budget for grid in written.select for budget in grid.get("budget", ())]
        is_swept = "budget" in option_fields(plugin.cls) and "budget" not in written.options
        if not (selected or is_swept):
            return (None,)
        noise = self.protocol.noise[0]
        options = {k: _at_noise(k, v, noise) for k, v in written.options.items()} | {**arm.selected}
        checked = (
            _instantiate(plugin, options | {"budget": budget}, self.document).budget
            for budget in selected or self.protocol.budgets
        )
        return tuple(sorted({int(budget) for budget in checked}))

    def _criterion(self, selector: dict[str, Any]) -> Criterion:
        name = selector["metric"] or self.primary
        metrics = dict(self.metrics)
        if name not in metrics:
            metrics[name] = _configure(self.registry.find("metric", name), {}, self.document)
        metric = _ranking_metric(name, metrics)
        horizon = selector["horizon"] or self.protocol.horizon
        if horizon > self.protocol.horizon:
            raise InputError(
                f"the selector's horizon of {horizon} is beyond the protocol's "
                f"{self.protocol.horizon}. Lower `selector.horizon`."
            )
        statistic = selector["statistic"] or metric.instance.statistic
        is_strict = selector["failures"] == "first"
        fixed = selector.get("budget"), selector.get("noise")
        return Criterion(name, metric, horizon, statistic, selector["per"], is_strict, *fixed)
