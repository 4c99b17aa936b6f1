"""Which cases count as one independent observation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.values import Array

PROBLEMS_OF_A_SUITE = 5
MOST_BLOCKS = 12
MEMORIES_PER_BLOCK = 4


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
            ("problems", ["problem"], PROBLEMS_OF_A_SUITE),
            ("groups", ["problem", "group"], 2),
            ("trajectories", ["trajectory"], 2),
        ]
        for name, columns, fewest in levels:
            keys = cases.groupby(columns).ngroup().to_numpy()
            if keys.max() + 1 >= fewest:
                return cls(name, keys, horizon)
        return cls("blocks of time", cases["origin"].to_numpy(), horizon)

    def sample(self, values: Array) -> tuple[Array, Array]:
        """The values that are defined, and the unit of each, counted from 0."""
        defined = ~np.isnan(values)
        values, keys = values[defined], self.keys[defined]
        if self.name != "blocks of time" or len(values) < 2:
            return values, np.unique(keys, return_inverse=True)[1]
        order = np.argsort(keys)
        blocks = _block_count(values[order], keys[order], self.horizon)
        return values[order], np.arange(len(values)) * blocks // len(values)


def _block_count(series: Array, origins: Array, horizon: int) -> int:
    """As many blocks as leave each several times longer than the series' memory.

    The memory, in cases, is the larger of the overlap of their futures and (1 + r) / (1 - r),
    for the lag-one correlation r of their ranks.
    """
    count = len(series)
    ranks = pd.Series(series).rank().to_numpy() - (count + 1) / 2
    correlation = ranks[1:] @ ranks[:-1] / max(ranks @ ranks, 1)
    # A sample's autocorrelation is too low by about this much.
    correlation = min(correlation + (1 + 3 * correlation) / count, 0.999)
    overlap = horizon * (count - 1) / max(np.ptp(origins), 1)
    memory = max((1 + correlation) / (1 - correlation), overlap, 1)
    memories = count / memory
    # Two blocks can show next to nothing, so they are kept for series that hold next to nothing.
    fewest = 3 if memories > 6 else 2
    return int(np.clip(memories // MEMORIES_PER_BLOCK, fewest, MOST_BLOCKS))
