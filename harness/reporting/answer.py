"""The opening of a report: what the comparison found, in a few sentences and one table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.analysis.frames import grouped, rows_of
from harness.analysis.provenance import listed
from harness.analysis.regression_gate import REGRESSIONS
from harness.cube.storage import table
from harness.reporting.formats import Table, number, percent, spread
from harness.reporting.places import noise_name, noise_title
from harness.reporting.traces import traces
from harness.reporting.view import View, main_first

CHANGES = {
    "{} got worse somewhere": REGRESSIONS,
    "{} got better somewhere": ("better",),
    "{} ruined fewer cases somewhere": ("fewer ruined",),
    "there are too few cases to judge {} everywhere": ("too few cases",),
    "there are too few seeds to judge {} everywhere": ("too few seeds",),
    "the metric differs, so {} cannot be judged": ("other metric",),
    "the test of {} is inconclusive somewhere": ("inconclusive",),
    "{} is not scored on the same cases everywhere": ("not scored", "other cases"),
}
# What a rival's verdict says of the leader.
STANDINGS = {
    "Case by case it is clearly behind {}.": ("better",),
    "It ruins clearly more cases than {}.": ("fewer ruined",),
    "It shows no clear difference from {}.": ("no clear difference", "identical"),
    "It ruins clearly fewer cases than {}.": ("more ruined",),
    "The test against {} is inconclusive.": ("inconclusive",),
    "There are too few cases to tell it from {}.": ("too few cases",),
    "There are too few seeds to tell it from {}.": ("too few seeds",),
    "It is scored on other cases than {}.": ("not scored", "other cases"),
}


def change_sentences(comparison: pd.DataFrame) -> Iterator[str]:
    changes = comparison[comparison["comparison"] == "change"]
    for (cube, before), rows in grouped(changes, "cube", "reference_cube"):
        findings = list(_by_verdict(CHANGES, rows))
        is_same = (rows["verdict"] == "identical").all()
        nothing = "the shared methods score the same" if is_same else "no method clearly changed"
        pairing = "" if rows["paired"].all() else " (unpaired: the cases differ)"
        yield f"From {before} to {cube}{pairing}, {'; '.join(findings) or nothing}."


def leader_sentences(ranking: pd.DataFrame) -> Iterator[str]:
    """For the main split at the highest noise level, track by track."""
    contests = list(_contests(ranking))
    for (split, noise, track), leader, rivals in contests:
        first = contests[0][0][0]
        if (split, noise) != (first, max(key[1] for key, _, _ in contests if key[0] == first)):
            continue
        label = leader["label"].iloc[0]
        score = (
            f"{leader['statistic'].iloc[0]} {leader['metric'].iloc[0]} {spread(leader['score'])}"
        )
        within = f" in the {track} track" if ranking["track"].nunique() > 1 else ""
        if rivals.empty:
            yield f"{label} is alone{within}, with {score}."
            continue
        level = noise_title(noise, leader["noise_on"].iloc[0])
        opening = f"On {split} cases with {level}, {label} ranks first{within} ({score})"
        if doubts := " ".join(_by_verdict(STANDINGS, rivals)):
            yield f"{opening}. {doubts}"
        else:
            yield f"{opening}, clearly ahead of every other method there."


def _by_verdict(wordings: dict[str, tuple[str, ...]], rows: pd.DataFrame) -> Iterator[str]:
    for wording, verdicts in wordings.items():
        if labels := rows["label"][rows["verdict"].isin(verdicts)].unique().tolist():
            yield wording.format(listed(labels))


def unranked_sentences(ranking: pd.DataFrame) -> Iterator[str]:
    apart = ranking[(ranking["comparison"] == "ranking") & ~ranking["paired"].fillna(True)]
    if labels := apart["label"][apart["rank"].isna()].unique().tolist():
        yield f"Not ranked, as the cases or metric differ from the first cube's: {listed(labels)}."
    if labels := ranking["label"][ranking["verdict"] == "unavailable"].unique().tolist():
        yield f"Unavailable, and so not ranked: {listed(labels)}. The reasons are under Failures."


def leader_tables(ranking: pd.DataFrame) -> Iterator[Table]:
    rows = [
        {
            "split": split,
            noise_name(ranking["noise_on"].iloc[0]): percent(noise),
            "track": track if ranking["track"].nunique() > 1 else "",
            "first": leader["label"].iloc[0],
            leader["statistic"].iloc[0]: spread(leader["score"]),
            "clearly ahead of": f"{len(rivals) - len(_not_beaten(rivals))} of {len(rivals)}",
            "not clearly ahead of": listed(_not_beaten(rivals)),
        }
        for (split, noise, track), leader, rivals in _contests(ranking)
        if len(rivals)
    ]
    if len(rows) > 1:
        words = ("split", "track", "first", "not clearly ahead of")
        yield Table("Who ranks first, and how clearly", rows, words)


def budget_tables(view: View) -> Iterator[Table]:
    """What each iterative method gains from its smallest budget to the one that was chosen."""
    if len(view.budgets) < 2 or view.measure.budget is not None:
        return
    choices = table(view.cube, "choices").dropna(subset="budget")
    by_run = dict(grouped(choices[choices["noise"] == view.hardest[1]], "label", "seed"))
    chosen = {(t.label, t.seed): t.y[0] for t in traces([view.scores.where(*view.hardest)])}
    rows = []
    for label, seed, x, y, _ in traces([one.where(*view.hardest) for one in view.sweep()]):
        budgets, best = np.array(view.budgets)[x], np.argmin(view.measure.sign * y)
        picked = np.unique(by_run[label, seed]["budget"])
        rows.append(
            {
                "method": label,
                "seed": str(seed) if view.scores.seeds[view.scores.labels.index(label)] > 1 else "",
                "least budget": f"{number(y[0])} at {budgets[0]}",
                "chosen on validation": f"{number(chosen.get((label, seed), np.nan))} at "
                + listed([f"{budget:.0f}" for budget in picked]),
                "best in hindsight": f"{number(y[best])} at {budgets[best]}",
            }
        )
    if rows:
        yield Table(f"What more iterations buy: {view.place(*view.hardest)}", rows, ("method",))


def _contests(
    ranking: pd.DataFrame,
) -> Iterator[tuple[tuple[str, float, str], pd.DataFrame, pd.DataFrame]]:
    """Each split, noise level and track, with the leader's rows and one row for each rival."""
    ranking = ranking[(ranking["comparison"] == "ranking") & ranking["rank"].notna()]
    for split in main_first(ranking["split"].unique().tolist()):
        for key, rows in grouped(ranking[ranking["split"] == split], "split", "noise", "track"):
            leads = rows["verdict"] == "leader"
            if leads.any() and (rows["failures"] < rows["total"])[leads].any():
                yield key, rows[leads], rows[~leads].drop_duplicates("label")


def _not_beaten(rivals: pd.DataFrame) -> list[str]:
    return [
        f"{row.label} ({row.verdict})" if row.verdict.startswith("too few") else row.label
        for row in rows_of(rivals[rivals["verdict"] != "worse"])
    ]
