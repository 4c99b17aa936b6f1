"""A method's scores in one split at one noise level, and how two such sets compare."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from harness.analysis import intervals, provenance
from harness.analysis.intervals import Estimate, Sample
from harness.analysis.scores import Measure, Scores
from harness.analysis.units import Units, is_suite
from harness.results import summarise
from harness.values import Array

ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Stratum:
    """One split of one cube at one noise level. Strata of equal `identity` pair case by case."""

    cube: str
    scores: Scores
    identity: Hashable
    units: Units

    @classmethod
    def of(cls, name: str, cube: xr.DataTree, scores: Scores) -> "Stratum":
        cases = scores.cases.sort_values(["problem", "fingerprint"])
        scores = scores.take(cases.index.to_numpy(), scores.noise)
        identity = provenance.identity(cube, scores)
        horizon = scores.measure.horizon or int(cube.dataset["horizon"][-1])
        return cls(name, scores, identity, Units.of(scores.cases, horizon))

    @cached_property
    def entrants(self) -> dict[str, "Entrant"]:
        return {label: Entrant(self, index) for index, label in enumerate(self.scores.labels)}

    @cached_property
    def problems(self) -> list[Any]:
        """The positions of each problem's cases."""
        return list(self.scores.cases.groupby("problem").indices.values())


@dataclass(frozen=True, eq=False)
class Entrant:
    stratum: Stratum
    index: int

    @property
    def label(self) -> str:
        return self.stratum.scores.labels[self.index]

    @property
    def track(self) -> str:
        return self.stratum.scores.tracks[self.index]

    @property
    def measure(self) -> Measure:
        return self.stratum.scores.measure

    @property
    def seeds(self) -> int:
        return max(int(self.stratum.scores.seeds[self.index]), 1)

    @property
    def is_scored(self) -> bool:
        return not np.isnan(self.values(0)).all()

    def values(self, seed: int) -> Array:
        """With failures as worst. A method with fewer seeds than its rival repeats them."""
        return self.stratum.scores.ranked[self.index, seed % self.seeds, 0]

    def failed(self, seed: int) -> Array:
        return self.stratum.scores.failed[self.index, seed % self.seeds, 0]

    def score(self, seed: int) -> float:
        return summarise(self.values(seed), self.measure.statistic)

    def estimate(self, seed: int) -> Estimate:
        sample = self.stratum.units.sample(self.values(seed))
        if self.measure.statistic == "mean" or not (sample.values > 0).all():
            return intervals.estimate(sample, self.measure.statistic)
        # A median commutes with the logarithm, which keeps the interval above zero.
        logs = intervals.estimate(sample._replace(values=np.log(sample.values)), "median")
        with np.errstate(over="ignore"):
            value, low, high = np.exp(logs[:3])
        return Estimate(value, low, high, units=logs.units)

    def described(self, seed: int, bootstrap: bool) -> dict[str, Any]:
        low, high = (
            intervals.bootstrap(
                self.stratum.units.sample(self.values(seed)), self.measure.statistic
            )
            if bootstrap
            else self.estimate(seed)[1:3]
        )
        return {
            "cube": self.stratum.cube,
            "track": self.track,
            "label": self.label,
            "seed": seed,
            "score": self.score(seed),
            "score_low": low,
            "score_high": high,
            "failures": int(self.failed(seed).sum()),
            "total": len(self.failed(seed)),
        }


@dataclass(frozen=True, eq=False)
class Contest:
    """`one` against `reference`. Each seed is compared by itself, and all must agree."""

    one: Entrant
    reference: Entrant

    @property
    def is_paired(self) -> bool:
        return self.one.stratum.identity == self.reference.stratum.identity

    @property
    def seeds(self) -> range:
        return range(max(self.one.seeds, self.reference.seeds))

    @cached_property
    def samples(self) -> list[Sample]:
        """Paired differences with their units. Two failures tie, as do scores within rounding."""
        samples = []
        for seed in self.seeds:
            own, other = self.one.values(seed), self.reference.values(seed)
            with np.errstate(invalid="ignore", over="ignore"):
                gaps = own - other
                is_tie = (own == other) | (abs(gaps) < ROUNDING * abs(other))
            samples.append(self.one.stratum.units.sample(np.where(is_tie, 0.0, gaps)))
        return samples

    @cached_property
    def tested(self) -> tuple[list[Sample], str]:
        """The samples that estimates rest on, and their statistic.

        In a suite each problem gives one difference, so that none decides by its scale alone.
        """
        statistic = self.one.measure.statistic
        if not is_suite(self.one.stratum.scores.cases):
            return self.samples, statistic
        return [intervals.by_unit(sample, statistic) for sample in self.samples], "median"

    @cached_property
    def is_identical(self) -> bool:
        return self.is_paired and all(len(gaps) and not gaps.any() for gaps, *_ in self.samples)

    @cached_property
    def estimates(self) -> list[Estimate]:
        if self.is_paired:
            samples, statistic = self.tested
            return [intervals.estimate(sample, statistic) for sample in samples]
        return [
            intervals.unpaired(self.one.estimate(seed), self.reference.estimate(seed))
            for seed in self.seeds
        ]

    def win_rate(self, sample: Sample) -> float:
        wins = (1 - self.one.measure.sign * np.sign(sample.values)) / 2
        return intervals.unit_means(wins, sample.units).mean() if len(wins) else np.nan

    @cached_property
    def lead(self) -> int:
        """1 if `one` is ahead on every seed, -1 if it is behind on every seed, and otherwise 0."""
        if self.is_paired and self.tested[1] == "median":
            # Where most cases tie, the median is zero and the rest decide.
            leads = np.array([self.win_rate(sample) for sample in self.tested[0]]) - 0.5
        else:
            leads = -self.one.measure.sign * np.array([one.value for one in self.estimates])
        return int((leads > 0).all()) - int((leads < 0).all())

    @property
    def p(self) -> float:
        """That of the least clear seed; NaN if there is nothing to test."""
        p = np.nan if self.is_identical else np.max([one.p for one in self.estimates])
        return p if self.lead or np.isnan(p) else 1.0

    @property
    def p_of_more_failures(self) -> float:
        if not self.is_paired:
            return np.nan
        extra = [1.0 * self.one.failed(seed) - self.reference.failed(seed) for seed in self.seeds]
        if not np.any(extra):
            return np.nan
        tests = [intervals.estimate(self.one.stratum.units.sample(one), "mean") for one in extra]
        return np.max([test.p if test.value > 0 else 1.0 for test in tests])

    def skill(self, seed: int) -> float:
        """The share of the reference's error that is removed; across problems, its median."""
        measure = self.one.measure
        problems = self.one.stratum.problems if self.is_paired else [slice(None)]
        own, other = (
            np.array([summarise(side.values(seed)[cases], measure.statistic) for cases in problems])
            for side in (self.one, self.reference)
        )
        with np.errstate(all="ignore"):
            ratios = np.where((own >= 0) & (other >= 0), (own / other) ** measure.sign, np.nan)
        return 1 - summarise(ratios, "median")

    def rows(self, bootstrap: bool) -> Iterator[dict[str, Any]]:
        for seed, estimate in enumerate(self.estimates):
            low, high = estimate.low, estimate.high
            if bootstrap and self.is_paired:
                low, high = intervals.bootstrap(self.tested[0][seed], self.tested[1])
            yield self.one.described(seed, bootstrap) | {
                "reference_cube": self.reference.stratum.cube,
                "reference": self.reference.label,
                "reference_score": self.reference.score(seed),
                "reference_failures": int(self.reference.failed(seed).sum()),
                "paired": self.is_paired,
                "difference": estimate.value,
                "low": low,
                "high": high,
                "win_rate": self.win_rate(self.samples[seed]) if self.is_paired else np.nan,
                "skill": self.skill(seed),
                "unit": self.one.stratum.units.name,
                "units": estimate.units,
            }
