"""The check that training, validation and test targets do not overlap (separation rule 4)."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from harness.errors import InputError
from harness.runner.cases import CaseSet
from harness.values import Array

_PARTS = ("training", "validation", "test")
# Honest data, however coarsely rounded, do not repeat so many different rows by chance.
_RUN_ROWS, _RUN_DISTINCT = 32, 16


class _Targets(NamedTuple):
    """The rows of one trajectory that one part of a problem is scored or trained on."""

    part: int
    trajectory: Array
    start: int
    stop: int


def check(training: list[Array], validation: CaseSet | None, test: CaseSet | None) -> None:
    """Raise if two parts use one recording out of time order.

    Trajectories are one recording when they are views of the same memory, or when one begins
    with the other. Other copies, such as overlapping windows, show as a long run of equal rows.
    """
    targets = [_Targets(0, one, 0, len(one)) for one in training]
    for part, cases in enumerate((validation, test), start=1):
        for index in np.unique(cases.trajectory) if cases else ():
            assert cases
            origins = cases.origin[cases.trajectory == index]
            stop = origins.max() + cases.setting.horizon
            targets.append(_Targets(part, cases.trajectories[index], origins.min(), stop))
    _check_copies(targets)
    _check_views(targets)
    _check_runs(targets)


def _check_copies(targets: list[_Targets]) -> None:
    by_opening = defaultdict(list)
    for one in targets:
        by_opening[one.trajectory[:4].tobytes()].append(one)
    for alike in by_opening.values():
        for later in (one for one in alike if one.part > alike[0].part):
            for earlier in (one for one in alike if one.part < later.part):
                rows = min(len(earlier.trajectory), len(later.trajectory))
                shared = earlier.trajectory[:rows]
                if (
                    earlier.stop > later.start
                    and (shared != shared[0]).any()
                    and np.array_equal(shared, later.trajectory[:rows], equal_nan=True)
                ):
                    raise _overlap(earlier.part, later.part)


def _check_views(targets: list[_Targets]) -> None:
    spans = sorted(
        (*np.lib.array_utils.byte_bounds(one.trajectory[one.start : one.stop]), one.part)
        for one in targets
        if one.trajectory.flags.c_contiguous
    )
    reach = [0] * len(_PARTS)
    for low, high, part in spans:
        for other, end in enumerate(reach):
            if other != part and end > low:
                raise _overlap(*sorted((other, part)))
        reach[part] = max(reach[part], high)


def _check_runs(targets: list[_Targets]) -> None:
    """Look for the last rows of each validation and test trajectory among earlier targets."""
    runs: dict[float, list[_Targets]] = defaultdict(list)
    for one in (one for one in targets if one.part):
        run = one._replace(start=max(one.stop - _RUN_ROWS, 0))
        marks = _marks(run.trajectory[run.start : run.stop])
        if len(np.unique(marks)) >= _RUN_DISTINCT:
            runs[marks[-1]].append(run)
    ends = np.sort([np.inf, *runs])
    for earlier in (one for one in targets if one.part < len(_PARTS) - 1):
        marks = _marks(earlier.trajectory[earlier.start : earlier.stop])
        is_end = ends.take(ends.searchsorted(marks), mode="clip") == marks
        for mark in np.unique(marks[is_end]):
            for run in (run for run in runs[mark] if run.part > earlier.part):
                # A run that recurs within either trajectory is that of a periodic signal.
                if _count(run, earlier) == 1 == _count(run, run._replace(start=0)):
                    raise _overlap(earlier.part, run.part)


def _marks(rows: Array) -> Array:
    """One number a row, which is the same for equal rows whatever their layout in memory."""
    return rows[:, 0] + np.pi * rows[:, rows.shape[1] // 2] + np.euler_gamma * rows[:, -1]


def _count(run: _Targets, within: _Targets) -> int:
    rows, wanted = within.trajectory, run.trajectory[run.start : run.stop]
    is_end = _marks(rows[within.start : within.stop]) == _marks(wanted)[-1]
    stops = within.start + 1 + np.flatnonzero(is_end)
    for back, row in enumerate(wanted[::-1], start=1):
        stops = stops[stops >= back]
        stops = stops[(rows[stops - back] == row).all(axis=1)]
    return len(stops)


def _overlap(earlier: int, later: int) -> InputError:
    return InputError(
        f"{_PARTS[earlier]} data reach into or past the {_PARTS[later]} targets of the same "
        "recording. Use independent trajectories, or give the recording whole rather than as "
        f"overlapping windows, and end that part before the first {_PARTS[later]} origin."
    )
