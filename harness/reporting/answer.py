"""The opening of a report: what the comparison found, in a few sentences and one table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.analysis.comparison import REGRESSIONS
from harness.analysis.frames import grouped
from harness.analysis.provenance import listed
from harness.cube.storage import table
from harness.reporting.formats import Table, number, percent
from harness.reporting.summary_sheet import place
from harness.reporting.traces import traces
from harness.reporting.view import View, main_first, noise_title


def change_sentences(comparison: pd.DataFrame) -> Iterator[str]:
    changes = comparison[comparison["comparison"] == "change"]
    kinds = {"worse somewhere": REGRESSIONS, "better somewhere": ("better",)}
    for (cube, before), rows in grouped(changes, "cube", "reference_cube"):
        findings = [
            f"{listed(labels)} got {words}"
            for words, verdicts in kinds.items()
            if (labels := rows["label"][rows["verdict"].isin(verdicts)].unique().tolist())
        ]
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
        ahead = rivals["label"][rivals["verdict"] == "better"].tolist()
        level = _not_beaten(rivals)
        score = f"{leader['statistic'].iloc[0]} {leader['metric'].iloc[0]} {_score(leader)}"
        within = f" in the {track} track" if ranking["track"].nunique() > 1 else ""
        if rivals.empty:
            yield f"{label} is alone{within}, with {score}."
            continue
        opening = (
            f"On {split} cases with {noise_title(noise)}, {label} ranks first{within} ({score})"
        )
        if (rivals["verdict"] == "too few cases").all():
            yield f"{opening}. There are too few independent cases to test that."
        elif ahead:
            yield f"{opening}, but case by case it is clearly behind {listed(ahead)}."
        elif level:
            yield f"{opening}, with no clear difference from {listed(level)}."
        else:
            yield f"{opening}, clearly ahead of every other method there."


def unranked_sentences(ranking: pd.DataFrame) -> Iterator[str]:
    apart = ranking[(ranking["comparison"] == "ranking") & ~ranking["paired"].fillna(True)]
    if labels := apart["label"][apart["rank"].isna()].unique().tolist():
        yield f"Not ranked, because their cases differ from the first cube's: {listed(labels)}."
    if labels := ranking["label"][ranking["verdict"] == "unavailable"].unique().tolist():
        yield f"Unavailable, and so not ranked: {listed(labels)}. The reasons are under Failures."


def leader_tables(ranking: pd.DataFrame) -> Iterator[Table]:
    rows = [
        {
            "split": split,
            "noise": percent(noise),
            "track": track if ranking["track"].nunique() > 1 else "",
            "first": leader["label"].iloc[0],
            leader["statistic"].iloc[0]: _score(leader),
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
    if len(view.budgets) < 2:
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
        yield Table(f"What more iterations buy: {place(*view.hardest)}", rows, ("method",))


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
    return rivals["label"][rivals["verdict"] != "worse"].tolist()


def _score(leader: pd.DataFrame) -> str:
    """One number, or the range over training seeds."""
    return " to ".join(dict.fromkeys(map(number, (leader["score"].min(), leader["score"].max()))))
