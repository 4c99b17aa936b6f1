"""The wording of `harness compare`."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.analysis.frames import grouped, rows_of
from harness.analysis.provenance import listed
from harness.analysis.scores import Measure
from harness.reporting.formats import Sheet, Table, applicable, interval, number
from harness.reporting.summary_sheet import described, place

WORDS = ("track", "method", "against", "verdict")
OPTIONAL = ("p", "failed", "before", "skill", "median", "mean")


def comparison_sheet(table: pd.DataFrame, bootstrap: bool = False) -> Sheet:
    measure = Measure(**table.attrs["measure"])
    parts = [f"Comparing {described(measure)}", *difference_parts(table)]
    parts += [*change_parts(table, bootstrap), *ranking_tables(table, bootstrap)]
    return Sheet(table, [*parts, method_note(table, measure, bootstrap)])


def difference_parts(table: pd.DataFrame) -> Iterator[str | Table]:
    differences = pd.DataFrame(table.attrs["differences"], columns=["cube", "kind", "change"])
    for (cube,), rows in grouped(differences, "cube"):
        lines = [{"in": row.kind, "change": row.change} for row in rows_of(rows)]
        yield Table(f"What differs in {cube}", lines, words=("in", "change"))
    if differences.empty and (table["comparison"] == "change").any():
        yield "The protocol, data, code and versions are the same."
    if not table["paired"].all():
        yield (
            "UNPAIRED: some cases, noise draws or metric options differ. Those rows compare "
            "separate samples, so a difference may come from the data and not from the method."
        )


def change_parts(table: pd.DataFrame, bootstrap: bool = False) -> Iterator[str | Table]:
    changes = table[table["comparison"] == "change"]
    for (cube, before), all_rows in grouped(changes, "cube", "reference_cube"):
        same = [k for (k,), v in grouped(all_rows, "label") if (v["verdict"] == "identical").all()]
        if same:
            yield f"Identical in {before} and {cube}, case by case: {listed(same, len(same))}."
        for (split, noise), rows in grouped(
            all_rows[~all_rows["label"].isin(same)], "split", "noise"
        ):
            pairing = "" if rows["paired"].all() else ", unpaired"
            title = f"{place(split, noise)}: {cube} against {before}{pairing}{_units(rows)}"
            yield _table(title, rows, bootstrap)


def ranking_tables(table: pd.DataFrame, bootstrap: bool = False) -> Iterator[Table]:
    for (split, noise), rows in grouped(table[table["comparison"] == "ranking"], "split", "noise"):
        references = rows["reference"].dropna().unique().tolist()
        against = "" if _has_many_references(rows) else listed(references)
        title = place(split, noise) + (f": against {against}" if against else "")
        yield _table(title + _units(rows), rows, bootstrap)


def method_note(table: pd.DataFrame, measure: Measure, bootstrap: bool = False) -> str:
    ratio = "reference / method" if measure.direction == "higher" else "method / reference"
    notes = {
        f"A difference is the {measure.statistic}, over cases, of the method's score less the "
        "reference's, with failures as worst.": True,
        "It is taken within each problem, and the median of those is shown.": table.attrs["suite"],
        "Ranks are taken within each problem and averaged.": table.attrs["problems"] > 1,
        f"Wins count ties as half. Skill is 1 - {ratio}.": True,
        "Intervals hold one at a time; verdicts and p allow for all comparisons (Holm, 5%).": True,
        "Each training seed is compared alone, and a verdict needs all to agree.": (
            table["seed"].any()
        ),
        "These intervals are two-level bootstraps, which do not hold their level; use them only "
        "to match published ones.": bootstrap,
    }
    return applicable(notes)


def _units(rows: pd.DataFrame) -> str:
    counts = rows["units"][rows["units"] > 1].dropna()
    if counts.empty:
        return ""
    span = " to ".join(dict.fromkeys([str(counts.min()), str(counts.max())]))
    return f" ({span} {rows['unit'].dropna().iloc[0]})"


def _has_many_references(rows: pd.DataFrame) -> bool:
    return any(some["reference"].nunique() > 1 for _, some in grouped(rows, "track"))


def _table(title: str, rows: pd.DataFrame, bootstrap: bool) -> Table:
    is_ranking = rows["comparison"].iloc[0] == "ranking"
    hidden = {
        "track": not is_ranking or rows["track"].nunique() == 1,
        "against": not (is_ranking and _has_many_references(rows)),
        "before": is_ranking,
        "its interval": not bootstrap,
        "failed": not rows["failures"].any(),
    }
    seeded = set(rows["label"][rows["seed"] > 0])
    lines = [
        {name: text for name, text in _row(row, seeded).items() if not hidden.get(name)}
        for row in rows_of(rows)
    ]
    optional = [n for n in OPTIONAL if not (bootstrap and n == rows["statistic"].iloc[0])]
    return Table(title, lines, WORDS, optional, section="track")


def _row(row: Any, seeded: set[str]) -> dict[str, str]:
    is_compared = isinstance(row.reference, str)
    is_unpaired_rival = is_compared and row.comparison == "ranking" and not row.paired
    digits = 2 if abs(row.difference) < 0.1 else 3
    return {
        "track": row.track,
        "#": "" if pd.isna(row.rank) else str(row.rank),
        "method": row.label,
        "seed": str(row.seed) if row.label in seeded else "",
        "against": row.reference if is_compared else "",
        "before": number(row.reference_score),
        row.statistic: number(row.score),
        "its interval": interval(row.score_low, row.score_high),
        "failed": "" if row.verdict == "unavailable" else f"{row.failures}/{row.total}",
        "diff": number(row.difference, digits) if is_compared else "",
        "95% interval": interval(row.low, row.high, digits) if row.low <= row.high else "",
        "wins": "" if math.isnan(row.win_rate) else f"{row.win_rate:.0%}",
        "skill": _skill(row.skill),
        "p": _p(row.p_adjusted),
        "verdict": row.verdict + (", unpaired" if is_unpaired_rival else ""),
    }


def _skill(skill: float) -> str:
    if math.isnan(skill):
        return ""
    return f"{round(skill, 2) + 0.0:.2f}" if skill > -10 else number(skill, 2)


def _p(p: float) -> str:
    if math.isnan(p):
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
