"""Dividing recorded trajectories among training, validation and test, and placing origins."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import Array

Shares = tuple[float, float, float]


class Span(NamedTuple):
    """The rows of one trajectory that are the targets of one part."""

    trajectory: int
    start: int
    stop: int


class Splitting:
    """`usable` says, for each trajectory, which rows have every value.

    Nothing here reads a state. Trajectories are divided whole, or each in time order.
    """

    def __init__(self, usable: Sequence[Array], shares: Shares, by_trajectory: bool) -> None:
        self.usable, self.by_trajectory = usable, by_trajectory
        self._counts = [np.r_[0, np.cumsum(rows)] for rows in usable]
        self._ends = np.cumsum(shares)[:2] / sum(shares)
        self.parts: tuple[list[Span], ...] = ([], [], [])
        held = [index for index, rows in enumerate(usable) if rows.any()]
        if by_trajectory:
            cuts = np.minimum(np.rint(self._ends * len(held)).astype(int), len(held) - 1)
            for part, some in zip(self.parts, np.split(np.array(held, int), cuts), strict=True):
                part += [Span(index, 0, len(usable[index])) for index in some.tolist()]
            return
        for index in held:
            cuts = self._cuts(index)
            for number, part in enumerate(self.parts):
                part.append(Span(index, int(cuts[number]), int(cuts[number + 1])))

    def _cuts(self, index: int) -> Array:
        """By position, so that a value that goes missing late in a recording moves no cut.

        Only if that leaves a part with under half of its due are usable rows counted instead.
        """
        counts, rows = self._counts[index], np.flatnonzero(self.usable[index])
        shares = np.r_[0, self._ends, 1]
        cuts = np.rint(shares * len(self.usable[index])).astype(int)
        if (np.diff(counts[cuts]) >= np.diff(shares) * len(rows) / 2).all():
            return cuts
        return np.r_[rows, rows[-1] + 1][np.rint(shares * len(rows)).astype(int)]

    def rows(self, part: int) -> int:
        """How many usable rows a part has."""
        return sum(int(np.diff(self._counts[i][[a, b]])[0]) for i, a, b in self.parts[part])

    def stretches(self, spans: Sequence[Span]) -> list[Span]:
        """The runs of usable rows within the spans."""
        found = []
        for index, start, stop in spans:
            edges = start + np.flatnonzero(np.diff(np.r_[0, self.usable[index][start:stop], 0]))
            found += [Span(index, *pair) for pair in edges.reshape(-1, 2).tolist()]
        return found

    def possible_origins(self, span: Span, context: int, horizon: int) -> Array:
        """Rows whose future lies within the span, with no gap in it or in the context."""
        counts = self._counts[span.trajectory]
        origins = np.arange(max(span.start, context), span.stop - horizon + 1)
        return origins[counts[origins + horizon] - counts[origins - context] == context + horizon]

    def origins(self, part: int, context: int, horizon: int, most: int) -> dict[Span, Array]:
        """Evenly spread, and about a quarter of the horizon apart or more.

        Closer ones would cost as much as any, and repeat what their neighbours show.
        """
        spans = self.parts[part]
        possible = [self.possible_origins(span, context, horizon) for span in spans]
        starts = np.cumsum([0, *map(len, possible)])
        spacing = max(1, horizon // 4)
        count = min(most, sum(math.ceil(len(rows) / spacing) for rows in possible))
        picks = ((np.arange(count) + 0.5) * starts[-1] / max(count, 1)).astype(int)
        owners = np.searchsorted(starts, picks, side="right") - 1
        return {
            spans[owner]: possible[owner][picks[owners == owner] - starts[owner]]
            for owner in np.unique(owners).tolist()
        }

    def suggestion(self, longest_context: int) -> tuple[int, int]:
        """A context and horizon that suit the length, shortened while gaps rule most cases out."""
        length = float(np.median([rows.size for rows in self.usable]))
        # A whole trajectory is all test data, so it has room for a longer share of both.
        context, horizon = (
            (length / 2, length / 8) if self.by_trajectory else (length / 3, length / 40)
        )
        horizon = int(np.clip(2 ** round(math.log2(horizon)), 1, 32))
        context = int(np.clip(context, 2, longest_context))
        while context > 2 and not all(self._has_room(part, context, horizon) for part in (1, 2)):
            context = max(2, context * 3 // 4)
            while horizon > max(1, context // 2):
                horizon //= 2
        return context, horizon

    def _has_room(self, part: int, context: int, horizon: int) -> bool:
        origins = sum(len(self.possible_origins(one, context, horizon)) for one in self.parts[part])
        return origins >= self.rows(part) / 4
