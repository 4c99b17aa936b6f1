"""The check that training, validation and test targets do not overlap (separation rule 4)."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from harness.errors import InputError
from harness.runner.cases import CaseSet
from harness.values import Array

_PARTS = ("training", "validation", "test")


class _Targets(NamedTuple):
    """The rows of one trajectory that one part of a problem is scored or trained on."""

    part: int
    trajectory: Array
    start: int
    stop: int


def check(training: list[Array], validation: CaseSet | None, test: CaseSet | None) -> None:
    """Raise if two parts use one recording out of time order.

    Trajectories are one recording when they are views of the same memory, or when one begins
    with the other. Single rows are not compared, since honest data repeat values.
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


def _overlap(earlier: int, later: int) -> InputError:
    return InputError(
        f"{_PARTS[earlier]} data reach into or past the {_PARTS[later]} targets of the same "
        "trajectory. Use separate trajectories, or end them before the first "
        f"{_PARTS[later]} origin."
    )
