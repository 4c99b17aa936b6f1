"""Which cases count as one independent observation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.analysis.intervals import Sample
from harness.values import Array

FEWEST_PROBLEMS = 5
MOST_BLOCKS = 12
MEMORIES_PER_BLOCK = 4


def is_suite(cases: pd.DataFrame) -> bool:
    """Whether there are enough problems to count wins among them, whatever their scales."""
    return cases["problem"].nunique() > FEWEST_PROBLEMS


@dataclass(frozen=True, eq=False)
class Units:
    """`keys` gives each case's unit or, in one recording, its origin."""

    name: str
    keys: Array
    horizon: int

    @classmethod
    def of(cls, cases: pd.DataFrame, horizon: int) -> "Units":
        """The coarsest level at which the cases vary, since they may be alike within it."""
        levels = [
            ("problems", ["problem"], FEWEST_PROBLEMS),
            ("groups", ["problem", "group"], 2),
            ("trajectories", ["trajectory"], 2),
        ]
        for name, columns, fewest in levels:
            keys = cases.groupby(columns).ngroup().to_numpy()
            if keys.max() + 1 >= fewest:
                return cls(name, keys, horizon)
        return cls("blocks of time", cases["origin"].to_numpy(), horizon)

    def sample(self, values: Array) -> Sample:
        """The values that are defined, with their units."""
        defined = ~np.isnan(values)
        values, keys = values[defined], self.keys[defined]
        if self.name != "blocks of time" or len(values) < 2:
            return Sample(values, np.unique(keys, return_inverse=True)[1])
        order = np.argsort(keys)
        return _in_blocks(values[order], _memory(values[order], keys[order], self.horizon))


def _memory(series: Array, origins: Array, horizon: int) -> float:
    """How many successive cases are worth one independent case.

    It is the larger of the overlap of their futures and (1 + r) / (1 - r), for the lag-one
    correlation r of their ranks.
    """
    count = len(series)
    ranks = pd.Series(series).rank().to_numpy() - (count + 1) / 2
    correlation = ranks[1:] @ ranks[:-1] / max(ranks @ ranks, 1)
    # Add its bias and one standard error: a series that understates its memory by chance also
    # understates its variance.
    correlation += (1 + 3 * correlation) / count + np.sqrt((1 - correlation**2) / count)
    correlation = min(correlation, 0.999)
    overlap = horizon * (count - 1) / max(np.ptp(origins), 1)
    return min(max((1 + correlation) / (1 - correlation), overlap, 1), count)


def _in_blocks(series: Array, memory: float) -> Sample:
    """As many blocks as leave each several times longer than the memory."""
    count = len(series)
    memories = count / memory
    # Two blocks can show next to nothing, so they are kept for series that hold next to nothing.
    fewest = 3 if memories > 6 else 2
    blocks = int(np.clip(memories // MEMORIES_PER_BLOCK, fewest, MOST_BLOCKS))
    # The share of the variance that block means miss in an AR(1) series, to first order. It is
    # allowed for twice over, since the blocks were chosen by looking at the same series.
    missed = (blocks + 1) * (memory - 1 / memory) / (2 * count)
    return Sample(series, np.arange(count) * blocks // count, np.exp(missed))
