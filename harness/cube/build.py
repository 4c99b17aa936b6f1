"""Laying the results of a run out as a cube."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from harness.cube import ledgers, per_problem
from harness.cube.layout import RECORD, Layout
from harness.cube.storage import FORMAT_VERSION, as_group
from harness.metric import worst_score
from harness.protocol.study import Study, to_json
from harness.reads import installed, software
from harness.results import QUARTILES, Status
from harness.runner.evaluate import Evaluation
from harness.runner.plan import LabelResult
from harness.runner.problems import Manifest
from harness.runner.scoring import curve_steps


def build_cube(
    study: Study,
    problems: Sequence[Manifest],
    results: Sequence[LabelResult],
    probes: Mapping[str, Any],
) -> xr.DataTree:
    """`probes` has what `metric_probe` found of each metric."""
    layout = Layout(study, problems, results)
    root = _scores(layout, ((index, scores) for index, _, scores in layout.chosen()), ())
    root = root.assign_coords(_coordinates(layout)).assign_attrs(_provenance(layout, probes))
    groups = {"/": root, "sweep": _sweep(layout), "diagnostics": _diagnostics(layout)}
    groups |= {"curves": _curves(layout), **per_problem.groups(layout)}
    groups |= {name: as_group(name, rows) for name, rows in ledgers.tables(layout).items()}
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})


def _scores(
    layout: Layout, filled: Iterator[tuple[tuple[Any, ...], Evaluation]], budgets: Sequence[int]
) -> xr.Dataset:
    study = layout.study
    dims = (*RECORD, "budget") if budgets else RECORD
    shape = (*layout.shape, len(budgets)) if budgets else layout.shape
    flags = {
        "flag_values": np.array(list(Status), np.int8),
        "flag_meanings": " ".join(status.name for status in Status),
    }
    status, failed_at = np.full(shape, Status.not_run, np.int8), np.zeros(shape, np.int32)
    variables = {}
    for name, attributes in _variables(study):
        horizons = (len(study.horizons),) if attributes["kind"] == "by_horizon" else ()
        values = np.full(shape + horizons, np.nan)
        variables[name] = ((*dims, "horizon") if horizons else dims, values, attributes)
    for index, scores in filled:
        status[index], failed_at[index] = scores.status, scores.failed_at
        for name, values in scores.values.items():
            target = variables[name][1][index]
            target[...] = values.reshape(target.shape)
    variables["status"] = (dims, status, flags)
    variables["failed_at"] = (dims, failed_at, {"long_name": "first bad step; 0 if none"})
    return xr.Dataset(variables)


def _variables(study: Study, curves: bool = False) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in study.metrics:
        metric = study.metric(name)
        if (metric.kind == "curve") != curves:
            continue
        companion = metric.companion(name)
        attributes = {
            "long_name": (metric.__doc__ or name).strip().partition("\n")[0],
            "kind": metric.kind,
            "direction": metric.direction or "none",
            "statistic": metric.statistic,
            "worst": worst_score(metric),
            "role": metric.role or "none",
            "companion": companion or "",
        }
        yield name, attributes
        if companion:
            yield companion, {"kind": metric.kind, "companion_of": name}


def _sweep(layout: Layout) -> xr.Dataset:
    if not (budgets := layout.budgets):
        return xr.Dataset()
    filled = (((*index, budget), scores) for index, budget, scores in layout.swept())
    note = "Test scores at every budget. The best of them is hindsight, not a deployable result."
    return _scores(layout, filled, budgets).assign_coords(budget=budgets).assign_attrs(note=note)


def _diagnostics(layout: Layout) -> xr.Dataset:
    variables: dict[str, Any] = {}
    for index, _, scores in layout.chosen():
        for name, values in scores.details.diagnostics.items():
            name = f"{name}_" if name in (*RECORD, "horizon") else name
            if name not in variables:
                variables[name] = (RECORD, np.full(layout.shape, np.nan))
            variables[name][1][index] = values
    return xr.Dataset(variables)


def _curves(layout: Layout) -> xr.Dataset:
    """A panel is one split of one problem."""
    panels = [
        (problem.name, split)
        for problem in layout.cases
        for split in np.unique(problem.test_cases["split"]).tolist()
    ]
    position = {panel: index for index, panel in enumerate(panels)}
    steps = curve_steps(layout.study.protocol.horizon)
    shape = (*layout.shape[:3], len(panels), len(QUARTILES), len(steps))
    dims = (*RECORD[:3], "panel", "quartile", "step")
    variables = {
        name: (dims, np.full(shape, np.nan, np.float32), attributes)
        for name, attributes in _variables(layout.study, curves=True)
    }
    if not variables:
        return xr.Dataset()
    with np.errstate(over="ignore"):
        for index, cell, scores in layout.chosen():
            for (name, split), curve in scores.curves.items():
                variables[name][1][(*index[:3], position[cell.problem.name, split])] = curve
    problems, splits = map(list, zip(*panels, strict=True))
    coordinates = {"problem": ("panel", problems), "split": ("panel", splits)}
    return xr.Dataset(variables, {"quartile": list(QUARTILES), "step": steps, **coordinates})


def _coordinates(layout: Layout) -> dict[str, Any]:
    study, problems = layout.study, list(layout.cases)
    sizes = [problem.sizes["test"] for problem in problems]
    per_case = {
        name: np.concatenate([problem.test_cases[name] for problem in problems])
        for name in problems[0].test_cases
    }
    per_case["problem"] = np.repeat([problem.name for problem in problems], sizes)
    per_case["time_step"] = np.repeat([problem.setting.dt for problem in problems], sizes)
    per_case["time_unit"] = np.repeat([problem.time_unit for problem in problems], sizes)
    return {
        "label": [entry.label for entry in study.entries],
        "seed": np.arange(layout.shape[1]),
        "noise": list(study.protocol.noise),
        "case": np.arange(layout.shape[3]),
        "horizon": ("horizon", list(study.horizons), {"long_name": "steps"}),
        "method": ("label", [entry.plugin.name for entry in study.entries]),
        "track": ("label", [entry.example.track for entry in study.entries]),
        "stochastic": ("label", np.array([entry.is_stochastic for entry in study.entries], "i1")),
        **{name: ("case", values) for name, values in per_case.items()},
    }


def _sources(study: Study, probes: Mapping[str, Any]) -> dict[str, Any]:
    """The code that decides scores, besides that of the methods."""
    return {
        "harness": {"source": software.own_code_digest()},
        "system": {"source": study.system.source},
        "metrics": {
            name: {"source": one.source, **one.provenance} for name, one in study.metrics.items()
        },
        "probes": probes,
    }


def _provenance(layout: Layout, probes: Mapping[str, Any]) -> dict[str, Any]:
    study = layout.study
    plugins = {
        entry.label: {"source": entry.source}
        | {k: v for a in entry.arms for m in a.methods.values() for k, v in m.provenance.items()}
        for entry in study.entries
    }
    is_observed = any(problem.observed_future for problem in layout.problems)
    return {
        "format_version": FORMAT_VERSION,
        "name": study.protocol.name,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "primary_metric": study.primary,
        "future": "observed" if is_observed else "clean truth",
        "problems_are": study.system.instance.problems_are,
        "protocol": to_json(study.resolved()),
        "fingerprints": to_json({p.name: dict(p.fingerprints) for p in layout.problems}),
        "plugins": to_json(plugins),
        "sources": to_json(_sources(study, probes)),
        "versions": to_json(installed.package_versions()),
    }
