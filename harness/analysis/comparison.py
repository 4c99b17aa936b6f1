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
from harness.analysis.at_budget import at_budget, check_equal_budgets
from harness.analysis.budgets import budgets_of
from harness.analysis.contest import TOLERANCE, Contest
from harness.analysis.entrants import Entrant, Stratum
from harness.analysis.scores import Measure, Scores, pick
from harness.analysis.significance import holm
from harness.analysis.summary import ranks, records
from harness.cube.storage import Cubes, open_cubes, recorded
from harness.errors import InputError

MOST_TOLERANCE = 4

COLUMNS = [
    *("comparison", "split", "noise", "noise_on", "track", "rank", "cube", "label", "seed"),
    *("score", "score_low", "score_high", "failures", "total"),
    *("reference_cube", "reference", "reference_score", "reference_failures", "paired"),
    *("difference", "low", "high", "win_rate", "skill", "ruined", "reference_ruined"),
    *("unit", "units", "p", "p_adjusted", "verdict", "within_tolerance", "doubt", "ratio"),
]
COUNTS = ["rank", "reference_failures", "ruined", "reference_ruined", "units"]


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
    tolerance: float = TOLERANCE,
    controls: bool = False,
    budget: int | None = None,
) -> pd.DataFrame:
    """Compare methods case by case, with failures as worst. Each training seed has a row.

    Rows whose `comparison` is "ranking" set each method against the leader of its track, against
    `baseline`, against every rival, or against the `controls` that its protocol names. Rows of
    "change" set a method in a later cube against itself in the first. `difference`, from `low` to
    `high`, is the method's score less the reference's. `verdict` rests on `p_adjusted`, which
    allows for every pair of methods in a ranking, every control, or every change.
    `within_tolerance` says whether the method is shown to be no more than `tolerance` worse, as a
    share, and `doubt` why not. `attrs["differences"]` lists what differs between the cubes.
    `bootstrap` replaces the intervals, but not the verdicts, by those of a two-level bootstrap.
    `budget` reads iterative methods there, in place of the budget that validation chose.
    """
    if not 0 <= tolerance <= MOST_TOLERANCE:
        raise InputError(
            f"the tolerance is {tolerance:g}. Give a share from 0 to {MOST_TOLERANCE}, "
            "such as 0.25 for 25%."
        )
    if controls and (baseline or all_pairs):
        raise InputError("the controls take the place of a baseline or all pairs. Ask for one.")
    opened = at_budget(open_cubes(*cubes), budget)
    pairs = control_pairs(opened) if controls else []
    if controls and not pairs:
        raise InputError(
            "no method here ran beside a control. Name one in its entry, as in "
            "{name: mine, compare_with: persistence}, and run both."
        )
    names = provenance.names(opened)
    measures = _measures(opened, names, metric, horizon, statistic)
    scores = [Scores.of(*pair) for pair in zip(opened, measures, strict=True)]
    wanted = scores[0].where(split, noise, problem)
    scores = [one.where(problem=problem) for one in scores]
    if baseline is not None:
        pick("baseline", baseline, [label for one in scores for label in one.labels])
    has_newcomers = any(set(later.labels) - set(scores[0].labels) for later in scores)
    changes, rankings = Family("change"), []
    for split, noise, _ in scores[0].strata():
        strata = [
            Stratum.of(name, cube, one.where(split, noise))
            for name, cube, one in zip(names, opened, scores, strict=True)
            if split in one.splits and noise in one.noise
        ]
        noise_on = " or ".join(dict.fromkeys(stratum.scores.noise_on for stratum in strata))
        place = {"split": split, "noise": noise, "noise_on": noise_on}
        # Changes that are not asked for still count, so that a filter changes no verdict.
        is_wanted = split in wanted.splits and noise in wanted.noise
        changes.add_changes(place, strata, is_wanted)
        is_merged = len(strata) > 1 and (has_newcomers or all_pairs or baseline or controls)
        if is_wanted and (len(opened) == 1 or is_merged):
            rankings.append(Family("ranking"))
            if controls:
                rankings[-1].add_controls(place, strata, pairs)
            else:
                rankings[-1].add_ranking(place, strata, baseline, all_pairs)
    # Failures are infinite, and ratios meet zeros.
    with np.errstate(all="ignore"):
        rows = [row for family in (changes, *rankings) for row in family.rows(bootstrap, tolerance)]
    if not rows:
        raise InputError(_nothing_shared(names, scores))
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COUNTS, "Int64"))
    table = table.astype(dict.fromkeys(["paired", "within_tolerance"], "boolean"))
    table = _with_budgets(table, dict(zip(names, opened, strict=True)), problem)
    check_equal_budgets(table[table["comparison"] == "change"])
    table = table.assign(**measures[0].columns)
    table.attrs["measure"] = dataclasses.asdict(measures[0])
    table.attrs["tolerance"] = tolerance
    table.attrs["controls"] = controls
    table.attrs["suite"] = any(one.is_suite for one in scores)
    table.attrs["left_out"] = list(_left_out(scores))
    table.attrs["differences"] = [
        (name, *difference)
        for name, cube in zip(names[1:], opened[1:], strict=True)
        for difference in provenance.differences(opened[0], cube)
    ]
    return table


def control_pairs(cubes: Sequence[xr.DataTree]) -> list[tuple[str, str]]:
    """Each label with each control that its entry names, where the cubes have both."""
    labels = {label for cube in cubes for label in cube.dataset["label"].values.tolist()}
    pairs = (
        (entry["label"], control)
        for cube in cubes
        for entry in recorded(cube, "protocol").get("methods", [])
        for control in entry.get("compare_with", ())
    )
    return [pair for pair in dict.fromkeys(pairs) if labels.issuperset(pair)]


@dataclass
class Family:
    """Comparisons that are corrected together, and those among them that are shown.

    Each of `shown` is the head of a row, a method, and its reference if it has one.
    """

    name: str
    pairs: dict[frozenset[Entrant], tuple[Entrant, Entrant]] = field(default_factory=dict)
    shown: list[tuple[dict[str, Any], Entrant, Entrant | None]] = field(default_factory=list)

    def enter(self, one: Entrant, reference: Entrant) -> None:
        self.pairs.setdefault(frozenset((one, reference)), (one, reference))

    def add_changes(self, place: dict[str, Any], strata: Sequence[Stratum], is_shown: bool) -> None:
        for later in strata[1:]:
            for label, before in strata[0].entrants.items():
                if label in later.entrants and before.is_scored:
                    self.enter(later.entrants[label], before)
                    if is_shown:
                        self.shown.append((place, later.entrants[label], before))

    def add_controls(
        self, place: dict[str, Any], strata: Sequence[Stratum], pairs: Sequence[tuple[str, str]]
    ) -> None:
        """These pairs were named before the run, so no others count as having been tried."""
        standing = _standing(strata)
        by_label = {one.label: one for one in standing}
        for pair in pairs:
            if by_label.keys() >= set(pair):
                one, control = (by_label[label] for label in pair)
                self.enter(one, control)
                self.shown.append((place | {"rank": standing[one]}, one, control))

    def add_ranking(
        self,
        place: dict[str, Any],
        strata: Sequence[Stratum],
        baseline: str | None,
        all_pairs: bool,
    ) -> None:
        standing = _standing(strata)
        base = next((one for one in standing if one.label == baseline), None)
        # Leaders and baselines are picked after a look at the scores, so every pair counts as
        # having been tried. A verdict then does not depend on which pairs are shown.
        for reference, one in itertools.combinations([o for o in standing if o.is_scored], 2):
            self.enter(one, reference)
        for track in dict.fromkeys(one.track for one in standing):
            rivals = [one for one in standing if one.track == track and one.is_scored]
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

    def rows(self, bootstrap: bool, tolerance: float) -> Iterator[dict[str, Any]]:
        p = np.array([Contest(*pair).finding.p for pair in self.pairs.values()])
        tests = dict(zip(self.pairs, zip(p, holm(p), strict=True), strict=True))
        count = int(np.count_nonzero(~np.isnan(p))) or 1
        for head, one, reference in self.shown:
            head = head | {"comparison": self.name}
            if reference is None:
                yield from (head | one.described(seed, bootstrap) for seed in range(one.seeds))
                continue
            contest = Contest(one, reference)
            head["p"], head["p_adjusted"] = tests[frozenset((one, reference))]
            head["verdict"] = contest.verdict(head["p_adjusted"], count, self.name == "change")
            head["doubt"] = contest.doubt(tolerance)
            head["within_tolerance"] = head["doubt"] is None
            yield from (head | row for row in contest.rows(bootstrap))


def _with_budgets(
    table: pd.DataFrame, cubes: dict[str, xr.DataTree], problem: str | None
) -> pd.DataFrame:
    references = table.assign(cube=table["reference_cube"], label=table["reference"])
    for prefix, side in {"": table, "reference_": references}.items():
        parts = [budgets_of(side[side["cube"] == name], cubes[name], problem) for name in cubes]
        table = table.join(pd.concat(parts).add_prefix(prefix))
    return table


def _role(one: Entrant, role: str, head: dict[str, Any]) -> str:
    if not one.is_scored:
        return "unavailable" if one.stratum.scores.unavailable[one.index] else "not scored"
    return "other cases" if role == "leader" and head["rank"] is None else role


def _left_out(scores: Sequence[Scores]) -> Iterator[str]:
    """What some cubes lack, so that a change of it may go unseen."""
    for kind, name in (("method", "labels"), ("split", "splits"), ("noise level", "noise")):
        held = [getattr(one, name) for one in scores]
        for item in dict.fromkeys(itertools.chain(*held)):
            if not all(item in some for some in held):
                yield f"the {kind} {item}"


def _standing(strata: Sequence[Stratum]) -> dict[Entrant, int | None]:
    """Methods in order of rank. Only those that met the first cube's cases have one.

    A label that several such cubes share is taken from the last.
    """
    paired = [stratum for stratum in strata if stratum.pairs_with(strata[0])]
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
