"""One method against another, over all seeds: the estimates, the test and the verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.analysis import intervals
from harness.analysis.differences import FAR, Differences
from harness.analysis.entrants import Entrant
from harness.analysis.intervals import Estimate
from harness.analysis.significance import LEVEL, Finding, TTest
from harness.results import summarise
from harness.values import Array

TOLERANCE = 0.25
# A short recording has too few cases to test a minority. So cases that failed or are GLARING times
# worse need no test, if they are this share of all and LOPSIDED times as many as the other side's.
GLARING, GLARING_SHARE, LOPSIDED = 100, 0.05, 4
# Within any tolerance, a method ruins at most this many cases for each that its reference does.
MOST_RUINED = 2


@dataclass(frozen=True, eq=False)
class Contest:
    """`one` against `reference`. Swapping the two mirrors the verdict, and changes no p."""

    one: Entrant
    reference: Entrant

    @cached_property
    def is_same_metric(self) -> bool:
        return self.one.stratum.metric.matches(self.reference.stratum.metric)

    @cached_property
    def is_paired(self) -> bool:
        return self.one.stratum.pairs_with(self.reference.stratum)

    @property
    def seeds(self) -> range:
        return range(max(self.one.seeds, self.reference.seeds))

    @cached_property
    def differences(self) -> list[Differences]:
        return [
            Differences(self.one, self.reference, seed) for seed in self.seeds if self.is_paired
        ]

    @cached_property
    def estimates(self) -> list[Estimate]:
        if not self.is_same_metric:
            return [Estimate() for _ in self.seeds]
        if self.is_paired:
            return [one.estimate for one in self.differences]
        return [
            intervals.unpaired(self.one.estimate(seed), self.reference.estimate(seed))
            for seed in self.seeds
        ]

    @cached_property
    def settled(self) -> str | None:
        """The verdict, where no test is made."""
        if not (self.one.is_scored and self.reference.is_scored):
            return "not scored"
        if not self.is_same_metric:
            return "other metric"
        if self.is_paired:
            if all(np.isnan(one.gaps).all() for one in self.differences):
                return "not scored"
            if not any(np.nan_to_num(one.gaps).any() for one in self.differences):
                is_alike = all(one.is_defined_alike for one in self.differences)
                return "identical" if is_alike else "other cases"
        return "too few seeds" if self._has_lone_seed else None

    @cached_property
    def finding(self) -> Finding:
        """The side is 1 if `one` is worse. Most seeds must show it, and so must their spread."""
        if self.settled:
            return Finding(0, np.nan)
        if self.is_paired:
            findings = [one.finding for one in self.differences]
        else:
            findings = [Finding(np.sign(test.centre), test.p) for test in self._tests]
        side = int(np.sign(sum(one.side for one in findings)))
        p = np.sort([one.p if one.side == side or np.isnan(one.p) else 1.0 for one in findings])
        is_far = self.is_paired and all(one.is_apart(FAR) for one in self.differences)
        if len(p) == 1 or (is_far and p[-1] < LEVEL):
            return Finding(side, p[-1])
        spread = self._over_seeds(self._tests).p_towards(side)
        return Finding(side, np.maximum(p[len(p) // 2], spread))

    def verdict(self, p_adjusted: float, tests: int, counts_failures: bool) -> str:
        """`tests` is the number of comparisons that are allowed for."""
        fails_more = counts_failures and self._on_most_seeds(
            lambda one: _has_more(one, one.failed, 1, tests, one.failed)
        )
        # A score may be earned before a forecast fails, and so stay the same.
        if self.settled and not (fails_more and self.settled == "identical"):
            return self.settled
        clear = self.finding.side if p_adjusted < LEVEL else 0
        ruining = self._ruining_side(tests)
        if clear > 0 and ruining >= 0:
            return "worse"
        if fails_more:
            return "more failures"
        if clear < 0 and ruining <= 0:
            return "better"
        if ruining:
            return "more ruined" if ruining > 0 else "fewer ruined"
        return self._unclear()

    def doubt(self, tolerance: float) -> str | None:
        """Why `one` is not shown to be within `tolerance`, in its tail too. None if it is."""
        if not self.is_paired and self.is_same_metric and self.settled != "not scored":
            return "unpaired"
        if self.settled:
            return None if self.settled == "identical" else self.settled
        if not all(one.is_defined_alike for one in self.differences):
            return "other cases"
        own, other = np.sum([one.ruined() for one in self.differences], axis=(0, 2))
        if own > MOST_RUINED * other:
            return "ruined cases"
        ratio = self._over_seeds([one.geometric_ratio(tolerance) for one in self.differences])
        margin = ratio._replace(centre=ratio.centre - np.log1p(tolerance))
        is_each_within = all(one.is_within(tolerance) for one in self.differences)
        if is_each_within and margin.p_towards(-1) < 2 * LEVEL:
            return None
        return unclear if (unclear := self._unclear()).startswith("too few") else "not shown"

    def rows(self, bootstrap: bool) -> Iterator[dict[str, Any]]:
        for seed, estimate in enumerate(self.estimates):
            ratio = self._ratio(seed) if self.is_same_metric else np.nan
            row = self.one.described(seed, bootstrap) | {
                "reference_cube": self.reference.stratum.cube,
                "reference": self.reference.label,
                "reference_score": self.reference.score(seed),
                "reference_failures": int(self.reference.failed(seed).sum()),
                "paired": self.is_paired,
                "difference": estimate.value,
                "low": estimate.low,
                "high": estimate.high,
                "ratio": ratio**self.one.measure.sign,
                "skill": 1 - ratio,
                "unit": self.one.stratum.units.name,
                "units": len(self.one.stratum.units.sample(self.one.values(seed)).means()),
            }
            if self.is_paired:
                paired = self.differences[seed]
                row["ruined"], row["reference_ruined"] = paired.ruined().sum(axis=1)
                row |= {"win_rate": paired.win_rate, "units": len(paired.reported.means())}
                if bootstrap:
                    row["low"], row["high"] = intervals.bootstrap(paired.reported, paired.statistic)
            yield row

    @property
    def _has_lone_seed(self) -> bool:
        """Where a cube does not say whether a label is stochastic, the other cube may."""
        sides = (self.one, self.reference)
        is_implied = self.one.label == self.reference.label and any(s.is_stochastic for s in sides)
        return any(
            side.seeds == 1 and (is_implied if side.is_stochastic is None else side.is_stochastic)
            for side in sides
        )

    @cached_property
    def _tests(self) -> list[TTest]:
        """For each seed, of how much greater the loss of `one` is."""
        if self.is_paired:
            return [TTest.of(one.evidence) for one in self.differences]
        tests = (estimate.as_test() for estimate in self.estimates)
        return [test._replace(centre=self.one.measure.sign * test.centre) for test in tests]

    def _over_seeds(self, tests: list[TTest]) -> TTest:
        """A seed that is repeated to match the rival's adds nothing."""
        counts = [side.seeds for side in (self.one, self.reference) if side.seeds > 1]
        return TTest.over_seeds(tests[: min(counts, default=1)])

    def _ruining_side(self, tests: int) -> int:
        """1 if `one` clearly ruins more cases, and -1 if the reference does."""

        def ruins_more(side: int, one: Differences) -> bool:
            return _has_more(one, one.ruined(), side, tests, one.ruined(GLARING))

        return next((s for s in (1, -1) if self._on_most_seeds(partial(ruins_more, s))), 0)

    def _on_most_seeds(self, holds: Callable[[Differences], bool]) -> bool:
        return 2 * sum(map(holds, self.differences)) > len(self.seeds)

    def _unclear(self) -> str:
        """Why no difference was found: could one as large as the default tolerance be seen?"""
        if self.is_paired:
            tests = [one.geometric_ratio(TOLERANCE) for one in self.differences]
            resolution = np.log1p(TOLERANCE)
        else:
            tests, sides = self._tests, (self.one, self.reference)
            resolution = TOLERANCE * min(abs(side.score(0)) for side in sides)
        if not all(test.half_width <= resolution for test in tests):
            return "too few cases"
        if not (overall := self._over_seeds(tests)).half_width <= resolution:
            return "too few seeds"
        is_apart = abs(overall.centre) - overall.half_width > resolution
        return "inconclusive" if is_apart else "no clear difference"

    def _ratio(self, seed: int) -> np.float64:
        """The share of the reference's error that remains; in a suite, its median."""
        measure = self.one.measure
        is_suite = self.is_paired and self.differences[seed].is_suite
        problems = self.one.stratum.problems if is_suite else [slice(None)]
        own, other = (
            np.array([summarise(side.values(seed)[cases], measure.statistic) for cases in problems])
            for side in (self.one, self.reference)
        )
        ratios = np.where((own >= 0) & (other >= 0), (own / other) ** measure.sign, np.nan)
        # Through logarithms, or the larger of two middle ratios would swamp the smaller.
        return np.exp(summarise(np.log(ratios), "median")) if is_suite else ratios[0]


def _has_more(one: Differences, flags: Array, side: int, tests: int, glaring: Array) -> bool:
    """Whether that side clearly has more of the cases that `flags` marks, as (side, case)."""
    own, other = glaring.mean(axis=1)[::side]
    is_plain = own >= GLARING_SHARE and own > LOPSIDED * other
    return is_plain or tests * one.excess(flags).p_towards(side) < LEVEL
