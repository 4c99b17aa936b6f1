"""The one selector: it ranks options, budgets, checkpoints and competing arms alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.protocol.study import Criterion
from harness.results import loss_sign, summarise
from harness.runner.evaluate import Evaluation


class Standing(NamedTuple):
    """How one candidate did on validation cases. Failures count as worst in `score`."""

    score: float
    failures: int
    total: int


def standing(criterion: Criterion, pooled: Sequence[Evaluation]) -> Standing:
    metric = criterion.metric.instance
    values = np.concatenate([scores.ranked(criterion.name, metric) for scores in pooled])
    failures = sum(np.count_nonzero(scores.failed_at) for scores in pooled)
    return Standing(summarise(values, criterion.statistic), int(failures), len(values))


def best(criterion: Criterion, standings: Sequence[Standing]) -> int:
    """The winner's position. Ties go to the earlier, so list cheaper candidates first."""
    sign = loss_sign(criterion.metric.instance.direction)

    def order(position: int) -> tuple[float, float]:
        score, failures, _ = standings[position]
        loss = np.inf if np.isnan(score) else sign * score
        return (failures, loss) if criterion.failures_first else (loss, failures)

    return min(range(len(standings)), key=order)
