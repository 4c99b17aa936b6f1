"""`harness.equations`: the identified equations, as text and as numbers."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis.scores import pick
from harness.cube.storage import CubeLike, open_cube, per_problem

COLUMNS = ["problem", "noise", "label", "seed", "case", "cases", "total", "channel"]


def equations(
    cube: CubeLike, *, noise: float | None = None, problem: str | None = None, every: bool = False
) -> pd.DataFrame:
    """A row for each channel of each identified equation; empty if no method identified any.

    `equation` is the right-hand side, and `coefficients` maps its terms to their exact values.
    It served `cases` of the problem's `total` cases, the first of which is `case`. Of a method
    that fits each context, only the first case's equation is listed, unless `every` is set.
    """
    cube = open_cube(cube)
    if noise is not None:
        pick("noise level", noise, cube.dataset["noise"].values.tolist())
    if problem is not None:
        pick("problem", problem, np.unique(cube.dataset["problem"]).tolist())
    rows = [
        row
        for group in per_problem(cube, "equations")
        if problem in (None, group.attrs["problem"])
        for row in _rows(group, every)
        if noise in (None, row["noise"])
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS, "equation", "coefficients"])


def _rows(group: xr.Dataset, every: bool) -> Iterator[dict[str, Any]]:
    channels, coefficients = group["channel"].values.tolist(), group["coefficients"].values
    terms = [_spelled(term, channels) for term in group["term"].values.tolist()]
    pointers = group["identified"].transpose("noise", "label", "seed", "own_case").values
    levels, labels, cases = (group[name].values.tolist() for name in ("noise", "label", "own_case"))
    for noise, label, seed in np.argwhere((pointers >= 0).any(-1)).tolist():
        own = pointers[noise, label, seed]
        numbers, firsts, counts = np.unique(own, return_index=True, return_counts=True)
        order = [i for i in np.argsort(firsts) if numbers[i] >= 0]
        for i in order if every else order[:1]:
            head = (group.attrs["problem"], levels[noise], labels[label], seed, cases[firsts[i]])
            for channel, row in zip(channels, coefficients[numbers[i]].tolist(), strict=True):
                kept = {term: value for term, value in zip(terms, row, strict=True) if value}
                where = dict(zip(COLUMNS, (*head, counts[i], len(own), channel), strict=True))
                yield where | {"equation": _written(kept), "coefficients": kept}


def _spelled(term: str, channels: Sequence[str]) -> str:
    """Terms are stored over x0, x1, ...; readers know the channels by their names."""
    names = {f"x{index}": name for index, name in enumerate(channels)}
    return re.sub(r"\bx\d+\b", lambda found: names.get(found[0], found[0]), term)


def _written(coefficients: dict[str, float]) -> str:
    parts = [
        f"{'-' if value < 0 else '+'} {abs(value):.5g}{'' if term == '1' else f' {term}'}"
        for term, value in coefficients.items()
    ]
    return re.sub(r"^- ", "-", " ".join(parts).removeprefix("+ ")) or "0"
