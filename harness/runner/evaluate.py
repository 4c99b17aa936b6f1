"""The task that forecasts a set of cases with one fitted method, and scores them."""

import contextlib
import functools
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from harness.errors import InputError
from harness.identity import stream
from harness.metric import Metric, worst_score
from harness.results import QUARTILES, failed_by, failures_as_worst
from harness.runner import scoring
from harness.runner.calls import Caller, Fault
from harness.runner.cases import Batch, CaseSet
from harness.runner.details import Details
from harness.values import Array

_warmed_up: set[str] = set()


@dataclass(eq=False)
class Evaluation:
    """`values` are (case, column) by variable; `curves` are (quartile, step) by name and split."""

    status: Array
    failed_at: Array
    values: dict[str, Array] = field(default_factory=dict)
    curves: dict[tuple[str, str], Array] = field(default_factory=dict)
    faults: dict[int, Fault] = field(default_factory=dict)
    details: Details = field(default_factory=Details)
    seconds: float = np.nan

    @classmethod
    def all_failed(cls, count: int, fault: Fault) -> "Evaluation":
        status, failed_at = np.full(count, fault.status, np.int8), np.ones(count, np.int32)
        return cls(status, failed_at, faults=dict.fromkeys(range(count), fault))

    def ranked(self, name: str, metric: Metric) -> Array:
        """A metric at the longest horizon, with failures as its worst score."""
        values = self.values[name][:, -1] if name in self.values else np.nan * self.failed_at
        return failures_as_worst(values, self.failed_at > 0, worst_score(metric))


@dataclass(frozen=True, eq=False)
class EvaluateJob:
    """`stream_seed` is the method's own, from which each case's seed derives."""

    name: str
    pickled_method: bytes
    budget: int | None
    noise: float
    horizons: tuple[int, ...]
    metrics: Mapping[str, Metric]
    stream_seed: str
    keeps_details: bool = False
    debug: bool = False

    def __call__(self, pickled_cases: bytes) -> Evaluation:
        cases = load_cases(pickled_cases)
        seeds = stream(self.stream_seed, cases.noise_seed).integers(2**32, size=len(cases))
        caller = Caller(self.pickled_method, self.budget, cases.setting, seeds, self.debug)
        scores = Evaluation(np.zeros(len(cases), np.int8), np.zeros(len(cases), np.int32))
        # Divergence is a result here, and needs no warning.
        with np.errstate(all="ignore"):
            for whole in cases.batches(self.noise, self.horizons[-1]):
                self._warm_up(caller, whole)
                for batch, result in caller.forecasts(whole):
                    if isinstance(result, Fault):
                        scores.status[batch.cases], scores.failed_at[batch.cases] = result.status, 1
                        scores.faults |= dict.fromkeys(batch.cases.tolist(), result)
                        continue
                    self._score(scores, scoring.outcome_of(result, batch, cases), batch, cases)
                    if self.keeps_details:
                        scores.details.add(result, batch, cases)
            self._summarise_curves(scores, cases)
        scores.seconds = caller.seconds
        return scores

    def _warm_up(self, caller: Caller, batch: Batch) -> None:
        """Keep imports, compilation and the loading of weights out of the recorded cost."""
        if self.name not in _warmed_up and not self.debug:
            _warmed_up.add(self.name)
            with contextlib.suppress(Exception, SystemExit):
                caller.call(batch.take(slice(1)))
            caller.seconds = 0.0

    def _score(
        self, scores: Evaluation, outcome: scoring.Outcome, batch: Batch, cases: CaseSet
    ) -> None:
        status, failed_at = scoring.classify(outcome, cases.blowup)
        scores.status[batch.cases], scores.failed_at[batch.cases] = status, failed_at
        for name, metric in self.metrics.items():
            try:
                scored = scoring.score(name, metric, outcome, self.horizons, failed_at)
            except Exception as error:
                message = f"the metric {name!r} failed, not the method: {Fault.of(error).message}"
                raise InputError(message) from error
            for variable, values in scored.items():
                if variable not in scores.values:
                    scores.values[variable] = np.full((len(cases), values.shape[1]), np.nan)
                scores.values[variable][batch.cases] = values

    def _summarise_curves(self, scores: Evaluation, cases: CaseSet) -> None:
        for name, metric in self.metrics.items():
            if metric.kind == "curve" and name in scores.values:
                steps = scoring.curve_steps(self.horizons[-1])
                failed = failed_by(scores.failed_at[:, None], steps)
                curves = failures_as_worst(scores.values.pop(name), failed, worst_score(metric))
                for split in np.unique(cases.split).tolist():
                    some = curves[cases.split == split]
                    scores.curves[name, split] = np.quantile(some, QUARTILES, 0, method="nearest")


@functools.lru_cache(maxsize=2)
def load_cases(pickled: bytes) -> CaseSet:
    """Shared among tasks, which is safe because methods only ever get copies."""
    return pickle.loads(pickled)
