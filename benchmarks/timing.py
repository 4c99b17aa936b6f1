"""Timing two ways to get one result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Ratio:
    """Seconds for the same work. `check` says how the outputs were found to agree."""

    name: str
    baseline: str
    ours: float
    theirs: float
    target: float
    check: str

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        verdict = "" if ratio >= self.target else "  MISSED"
        return (
            f"{self.name}: {ratio:,.1f}x {self.baseline} (target {self.target:g}x){verdict}\n"
            f"    {self.ours:.3g} s against {self.theirs:.3g} s; {self.check}"
        )


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The best time, so that both sides are rid of imports and compilation; and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def agreement(ours: Any, theirs: Any, tolerance: float) -> str:
    """Raise unless the largest gap is within `tolerance` of the largest value."""
    gap = np.abs(np.asarray(ours) - np.asarray(theirs)).max() / np.abs(np.asarray(theirs)).max()
    if not gap <= tolerance:
        raise AssertionError(f"the outputs differ by {gap:.1e}, over {tolerance:g}")
    return f"outputs agree to {gap:.0e}"
