"""`harness.compare`: methods against each other, and cubes against the first."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from harness.analysis import provenance
from harness.analysis.entrants import Contest, Entrant, Stratum
from harness.analysis.intervals import LEVEL, holm
from harness.analysis.scores import Measure, Scores, pick
from harness.analysis.summary import ranks, records
from harness.analysis.units import is_suite
from harness.cube.storage import Cubes, open_cubes
from harness.errors import InputError

REGRESSIONS = ("worse", "more failures")
UNDECIDED = ("too few cases", "not scored")

COLUMNS = [
    *("comparison", "split", "noise", "track", "rank", "cube", "label", "seed"),
    *("score", "score_low", "score_high", "failures", "total"),
    *("reference_cube", "reference", "reference_score", "reference_failures", "paired"),
    *("difference", "low", "high", "win_rate", "skill", "unit", "units"),
    *("p", "p_adjusted", "verdict"),
]


def compare(
    *cubes: Cubes,
    baseline: str | None = None,
    all_pairs: bool = False,
    metric: str | None = None,
    horizon: int | None = None,
    statistic: str | None = None,
    split: str | None = None,
    noise: float | None = None,
    problem: str | None = None,
    bootstrap: bool = False,
) -> pd.DataFrame:
    """Compare methods case by case, with failures as worst. Each training seed has a row.

    Rows whose `comparison` is "ranking" set each method against the leader of its track, against
    `baseline`, or against every rival. Rows of "change" set a method in a later cube against
    itself in the first. `difference`, from `low` to `high`, is the method's score less the
    reference's. `verdict` rests on `p_adjusted`, which allows for every comparison made.
    `attrs["differences"]` lists what differs between the cubes. `bootstrap` replaces the
    intervals, but not the verdicts, by those of a two-level bootstrap.
    """
    opened = open_cubes(*cubes)
    names = provenance.names(opened)
    measures = _measures(opened, names, metric, horizon, statistic)
    scores = [Scores.of(*pair) for pair in zip(opened, measures, strict=True)]
    scores[0] = scores[0].where(split, noise, problem)
    scores[1:] = [later.where(problem=problem) for later in scores[1:]]
    if baseline is not None:
        pick("baseline", baseline, [label for one in scores for label in one.labels])
    has_newcomers = any(set(later.labels) - set(scores[0].labels) for later in scores)
    changes, ranking = Family("change"), Family("ranking")
    for split, noise, _ in scores[0].strata():
        strata = [
            Stratum.of(name, cube, one.where(split, noise))
            for name, cube, one in zip(names, opened, scores, strict=True)
            if split in one.splits and noise in one.noise
        ]
        place = {"split": split, "noise": noise}
        changes.add_changes(place, strata)
        if len(opened) == 1 or (len(strata) > 1 and (has_newcomers or all_pairs or baseline)):
            ranking.add_ranking(place, strata, baseline, all_pairs)
    if not (changes.shown or ranking.shown):
        raise InputError(_nothing_shared(names, scores))
    table = pd.DataFrame([*changes.rows(bootstrap), *ranking.rows(bootstrap)], columns=COLUMNS)
    table = table.astype(dict.fromkeys(["rank", "reference_failures", "units"], "Int64"))
    table = table.astype({"paired": "boolean"}).assign(**measures[0].columns)
    table.attrs["measure"] = dataclasses.asdict(measures[0])
    table.attrs["problems"] = scores[0].cases["problem"].nunique()
    table.attrs["suite"] = is_suite(scores[0].cases)
    table.attrs["differences"] = [
        (name, *difference)
        for name, cube in zip(names[1:], opened[1:], strict=True)
        for difference in provenance.differences(opened[0], cube)
    ]
    return table


def regressions(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that trip a gate: changes for the worse or, in one cube, losses to the baseline.

    A gate that could not have tripped must not pass, so that raises instead.
    """
    is_change, has_baseline = table["comparison"] == "change", table["verdict"] == "baseline"
    judged = table[is_change] if is_change.any() else table[table["reference"].notna()]
    if judged.empty or not (is_change.any() or has_baseline.any()):
        raise InputError(
            "the gate has nothing to check. Give two cubes that share a method, or a baseline."
        )
    if not judged["paired"].all():
        raise InputError(
            "the cubes cannot be paired, so the gate cannot decide. "
            "Run both with the same data, seed, noise and metric options."
        )
    tripped = judged[judged["verdict"].isin(REGRESSIONS)]
    undecided = judged[judged["verdict"].isin(UNDECIDED)]
    if tripped.empty and len(undecided):
        first = undecided.iloc[0]
        raise InputError(
            f"the gate cannot decide on {first['label']} ({first['verdict']}). "
            "It needs scores on both sides, from at least two groups or origins."
        )
    return tripped


@dataclass
class Family:
    """Comparisons that are corrected together, and those among them that are shown.

    Each of `shown` is the head of a row, a method, and its reference if it has one.
    """

    name: str
    contests: dict[frozenset[Entrant], Contest] = field(default_factory=dict)
    shown: list[tuple[dict[str, Any], Entrant, Entrant | None]] = field(default_factory=list)

    def enter(self, one: Entrant, reference: Entrant) -> None:
        self.contests.setdefault(frozenset((one, reference)), Contest(one, reference))

    def add_changes(self, place: dict[str, Any], strata: Sequence[Stratum]) -> None:
        for later in strata[1:]:
            for label, before in strata[0].entrants.items():
                if label in later.entrants and before.is_scored:
                    self.enter(later.entrants[label], before)
                    self.shown.append((place, later.entrants[label], before))

    def add_ranking(
        self,
        place: dict[str, Any],
        strata: Sequence[Stratum],
        baseline: str | None,
        all_pairs: bool,
    ) -> None:
        standing = _standing(strata)
        base = next((one for one in standing if one.label == baseline), None)
        for track in dict.fromkeys(one.track for one in standing):
            rivals = [one for one in standing if one.track == track and one.is_scored]
            if all_pairs or not base:
                # The leader is picked from the data, so every pair counts as having been tried.
                for reference, one in itertools.combinations(rivals, 2):
                    self.enter(one, reference)
            for one in (one for one in standing if one.track == track):
                ahead = rivals[: rivals.index(one)] if one in rivals else []
                references = [base] if base and one in rivals else ahead[:1]
                references += ahead if all_pairs else []
                references = [other for other in dict.fromkeys(references) if other is not one]
                head = place | {"rank": standing[one]}
                if one is base or not references:
                    role = "baseline" if one is base else "leader"
                    self.shown.append((head | {"verdict": _role(one, role, head)}, one, None))
                for reference in references:
                    self.enter(one, reference)
                    self.shown.append((head, one, reference))

    def rows(self, bootstrap: bool) -> Iterator[dict[str, Any]]:
        p = np.array([contest.p for contest in self.contests.values()])
        tests = dict(zip(self.contests, zip(p, holm(p), strict=True), strict=True))
        fails_more = set()
        if self.name == "change":
            p = holm(np.array([contest.p_of_more_failures for contest in self.contests.values()]))
            fails_more = set(itertools.compress(self.contests, p < LEVEL))
        for head, one, reference in self.shown:
            head = head | {"comparison": self.name}
            if reference is None:
                yield from (head | one.described(seed, bootstrap) for seed in range(one.seeds))
                continue
            key = frozenset((one, reference))
            contest = (
                self.contests[key] if self.contests[key].one is one else Contest(one, reference)
            )
            verdict = _verdict(contest, tests[key][1], key in fails_more)
            head |= {"p": tests[key][0], "p_adjusted": tests[key][1], "verdict": verdict}
            yield from (head | row for row in contest.rows(bootstrap))


def _role(one: Entrant, role: str, head: dict[str, Any]) -> str:
    if not one.is_scored:
        return "unavailable" if one.stratum.scores.unavailable[one.index] else "not scored"
    return "other cases" if role == "leader" and head["rank"] is None else role


def _verdict(contest: Contest, p: float, fails_more: bool) -> str:
    if not (contest.one.is_scored and contest.reference.is_scored):
        return "not scored"
    if p < LEVEL and contest.lead < 0:
        return "worse"
    if fails_more:
        return "more failures"
    if contest.is_identical:
        return "identical"
    if min(estimate.units for estimate in contest.estimates) < 2:
        return "too few cases"
    return "better" if p < LEVEL else "no clear difference"


def _standing(strata: Sequence[Stratum]) -> dict[Entrant, int | None]:
    """Methods in order of rank. Only those that met the first cube's cases have one.

    A label that several such cubes share is taken from the last.
    """
    paired = [stratum for stratum in strata if stratum.identity == strata[0].identity]
    entrants = {label: one for stratum in paired for label, one in stratum.entrants.items()}
    parts = []
    for stratum in paired:
        own = records(stratum.scores)
        parts.append(
            own[own["label"].isin([k for k, v in entrants.items() if v.stratum is stratum])]
        )
    ranked = ranks(pd.concat([p for p in parts if len(p)]), strata[0].scores.measure, [])
    rank = ranked.reset_index().set_index("label")["rank"].dropna().astype(int).to_dict()
    for stratum in strata:
        entrants |= {label: one for label, one in stratum.entrants.items() if label not in entrants}
    tracks = list(dict.fromkeys(one.track for one in entrants.values()))
    order = sorted(
        entrants.values(), key=lambda e: (tracks.index(e.track), rank.get(e.label, np.inf))
    )
    return {one: rank.get(one.label) for one in order}


def _measures(
    cubes: Sequence[xr.DataTree],
    names: Sequence[str],
    metric: str | None,
    horizon: int | None,
    statistic: str | None,
) -> list[Measure]:
    """By default the first cube's primary metric, at the longest horizon that all cubes have."""
    if not cubes:
        raise InputError("give at least one cube to compare.")
    first = Measure.of(cubes[0], metric, horizon, statistic)
    if first.direction == "none":
        raise InputError(
            f"{first.name} is a reading, neither better nor worse. Pick another metric."
        )
    if first.horizon and horizon is None:
        shared = set.intersection(*(set(cube.dataset["horizon"].values.tolist()) for cube in cubes))
        horizon = max(shared, default=first.horizon)
    measures = []
    for name, cube in zip(names, cubes, strict=True):
        try:
            measures.append(Measure.of(cube, first.name, horizon, first.statistic))
        except InputError as error:
            raise InputError(f"{name} cannot be compared on {first.name}: {error}") from error
    return measures


def _nothing_shared(names: Sequence[str], scores: Sequence[Scores]) -> str:
    contents = "; ".join(
        f"{name} has the splits {one.splits} at noise {one.noise}"
        for name, one in zip(names, scores, strict=True)
    )
    return f"the cubes have no scores in common: {contents}. Run them with the same settings."
