"""What a cube records about how it was made, and what differs between two cubes."""

import json
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from harness.analysis.scores import Scores

MOST_NAMED = 6
LONGEST_VALUE = 120


def recorded(cube: xr.DataTree, name: str) -> dict[str, Any]:
    """One of the attributes `protocol`, `fingerprints`, `plugins` and `versions`."""
    return json.loads(cube.attrs.get(name, "{}"))


def names(cubes: list[xr.DataTree]) -> list[str]:
    """A short name for each cube, which no other has."""
    sources = [str(cube.encoding.get("source", cube.attrs["name"])) for cube in cubes]
    for candidates in ([Path(source).name for source in sources], sources):
        if len(set(candidates)) == len(cubes):
            return candidates
    return [f"{Path(source).name} ({number})" for number, source in enumerate(sources, 1)]


def identity(cube: xr.DataTree, scores: Scores) -> Hashable:
    """All that must agree for the scores at one noise level to be of the same cases.

    A case's fingerprint leaves out the noise draw and the way in which it was scored.
    """
    protocol, cases = recorded(cube, "protocol"), scores.cases
    metric = _by_label(protocol.get("metrics", [])).get(scores.measure.name)
    noise: list[Any] = []
    if any(scores.noise):
        fingerprints = recorded(cube, "fingerprints")
        noise = [fingerprints.get(name, {}).get("noise") for name in cases["problem"].unique()]
        noise.append(protocol.get("noise_on"))
    columns = (tuple(cases[name]) for name in ("problem", "fingerprint", "time_unit"))
    return (*columns, json.dumps([metric, noise], sort_keys=True))


def differences(before: xr.DataTree, after: xr.DataTree) -> Iterator[tuple[str, str]]:
    """Each difference in protocol, data, code or versions, as its kind and a description."""
    old, new = (recorded(cube, "protocol") for cube in (before, after))
    for kind in ("methods", "metrics"):
        old[kind], new[kind] = _by_label(old.get(kind, [])), _by_label(new.get(kind, []))
    yield from (("protocol", change) for change in _changes(old, new))
    yield from (("data", change) for change in _data_changes(before, after))
    old, new = (recorded(cube, "plugins") for cube in (before, after))
    if edited := [label for label in old if new.get(label, old[label]) != old[label]]:
        yield "code", f"the source or weights of {listed(edited)}"
    old, new = (recorded(cube, "versions") for cube in (before, after))
    yield from (("versions", change) for change in _changes(old, new))


def listed(items: list[str], most: int = MOST_NAMED) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _brief(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}..."


def _by_label(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {entry["label"]: entry for entry in entries}


def _changes(old: dict[str, Any], new: dict[str, Any], path: str = "") -> Iterator[str]:
    for verb, some, others in (("removed", old, new), ("added", new, old)):
        if keys := [path + key for key in some if key not in others]:
            yield f"{verb} {listed(keys)}"
    for key in old:
        if isinstance(old[key], dict) and isinstance(new.get(key), dict):
            yield from _changes(old[key], new[key], f"{path}{key}.")
        elif key in new:
            was, now = (json.dumps(side[key], ensure_ascii=False) for side in (old, new))
            if was != now:
                yield f"{path}{key}: {_brief(was)} -> {_brief(now)}"


def _data_changes(before: xr.DataTree, after: xr.DataTree) -> Iterator[str]:
    old, new = (recorded(cube, "fingerprints") for cube in (before, after))
    if unshared := sorted(old.keys() ^ new.keys()):
        yield f"only one cube has the problems {listed(unshared)}"
    parts = {"training": "training data", "validation": "validation data", "test": "test data"}
    for part, words in (parts | {"noise": "noise draws"}).items():
        if changed := [p for p in old if p in new and old[p].get(part) != new[p].get(part)]:
            yield f"the {words} differ" + (f" in {listed(changed)}" if len(old) > 1 else "")
    was, now = (cube.dataset["fingerprint"].values for cube in (before, after))
    shared = np.isin(now, was).sum()
    if not shared == len(was) == len(now):
        yield f"{shared} test cases match by fingerprint, of {len(was)} before and {len(now)} after"
