"""The wording of `harness compare`."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.analysis.differences import RUIN_FACTOR
from harness.analysis.frames import grouped, rows_of
from harness.analysis.provenance import listed
from harness.analysis.scores import Measure
from harness.reporting.budget_notes import budget_notes
from harness.reporting.compact import verdict_tables
from harness.reporting.formats import Sheet, Table, applicable, interval, number
from harness.reporting.places import described, place

WORDS = ("track", "method", "against", "verdict")
OPTIONAL = ("p", "before", "skill", "wins", "median", "mean")
PLACE = ("split", "noise", "noise_on")


def comparison_sheet(table: pd.DataFrame, bootstrap: bool = False, compact: bool = False) -> Sheet:
    measure = Measure(**table.attrs["measure"])
    notes = budget_notes(measure, table)
    if compact and (tables := list(verdict_tables(table, measure))):
        return Sheet(table, [*difference_parts(table), *tables, *notes])
    parts = [f"Comparing {described(measure)}", *difference_parts(table)]
    parts += [*change_parts(table, bootstrap), *ranking_tables(table, bootstrap)]
    return Sheet(table, [*parts, *notes, method_note(table, measure, bootstrap)])


def difference_parts(table: pd.DataFrame) -> Iterator[str | Table]:
    differences = pd.DataFrame(table.attrs["differences"], columns=["cube", "kind", "change"])
    for (cube,), rows in grouped(differences, "cube"):
        lines = [{"in": row.kind, "change": row.change} for row in rows_of(rows)]
        yield Table(f"What differs in {cube}", lines, words=("in", "change"))
    if differences.empty and (table["comparison"] == "change").any():
        yield "The recorded protocol, data, code and versions are the same."
        if (table["verdict"][table["comparison"] == "change"] != "identical").any():
            yield "Yet scores differ, so a method depends on something else, such as a file."
    is_other_metric = table["verdict"] == "other metric"
    if is_other_metric.any():
        yield "OTHER METRIC: its formula or options differ, so the scores cannot be compared."
    if not table["paired"][~is_other_metric].all():
        yield (
            "UNPAIRED: some cases or noise draws differ. Those rows compare separate samples, so "
            "a difference may come from the data and not from the method."
        )


def change_parts(table: pd.DataFrame, bootstrap: bool = False) -> Iterator[str | Table]:
    changes = table[table["comparison"] == "change"]
    for (cube, before), all_rows in grouped(changes, "cube", "reference_cube"):
        same = [k for (k,), v in grouped(all_rows, "label") if (v["verdict"] == "identical").all()]
        if same:
            yield f"Identical in {before} and {cube}, case by case: {listed(same, len(same))}."
        failing = all_rows[all_rows["label"].isin(same) & (all_rows["failures"] > 0)]
        if len(failing):
            yield f"Failing on some or all cases in both: {listed([*failing['label'].unique()])}."
        for where, rows in grouped(all_rows[~all_rows["label"].isin(same)], *PLACE):
            pairing = "" if rows["paired"].all() else ", unpaired"
            title = f"{place(*where)}: {cube} against {before}{pairing}{_units(rows)}"
            yield _table(title, rows, bootstrap)


def ranking_tables(table: pd.DataFrame, bootstrap: bool = False) -> Iterator[Table]:
    for where, rows in grouped(table[table["comparison"] == "ranking"], *PLACE):
        references = rows["reference"].dropna().unique().tolist()
        against = "" if _has_many_references(rows) else listed(references)
        title = place(*where) + (f": against {against}" if against else "")
        yield _table(title + _units(rows), rows, bootstrap)


def method_note(table: pd.DataFrame, measure: Measure, bootstrap: bool = False) -> str:
    ratio = "reference / method" if measure.direction == "higher" else "method / reference"
    pairs = "every control" if table.attrs["controls"] else "every pair of methods"
    notes = {
        f"A difference is the {measure.statistic}, over cases, of the method's score less the "
        "reference's, with failures as worst.": True,
        "It is taken within each problem, and the median of those is shown.": table.attrs["suite"],
        "Ranks are taken within each problem and averaged.": table.attrs["suite"],
        f"Wins count ties as half. Skill is 1 - {ratio}.": True,
        f"A case is ruined if it fails or is over {RUIN_FACTOR} times worse than usual, where the "
        "other side is not; the counts are the method's and the reference's.": _has_ruins(table),
        f"Intervals hold one at a time; verdicts and p allow for {pairs}, or every "
        "change (Holm, 5%).": True,
        "A verdict must hold for most training seeds, and beyond their spread.": table[
            "seed"
        ].any(),
        "'Too few' means that a difference of a quarter could have gone unseen; one seed of a "
        "stochastic method is always too few.": table["verdict"].str.startswith("too few").any(),
        "These intervals are two-level bootstraps, which do not hold their level; use them only "
        "to match published ones.": bootstrap,
    }
    return applicable(notes)


def _has_ruins(rows: pd.DataFrame) -> bool:
    return bool(rows[["ruined", "reference_ruined"]].any(axis=None))


def _units(rows: pd.DataFrame) -> str:
    counts = rows["units"][rows["units"] > 1].dropna()
    if counts.empty:
        return ""
    span = " to ".join(dict.fromkeys([str(counts.min()), str(counts.max())]))
    return f" ({span} {rows['unit'].dropna().iloc[0]})"


def _has_many_references(rows: pd.DataFrame) -> bool:
    is_varied = any(some["reference"].nunique() > 1 for _, some in grouped(rows, "track"))
    return is_varied or rows.attrs["controls"]


def _table(title: str, rows: pd.DataFrame, bootstrap: bool) -> Table:
    is_ranking = rows["comparison"].iloc[0] == "ranking"
    hidden = {
        "track": not is_ranking or rows["track"].nunique() == 1,
        "against": not (is_ranking and _has_many_references(rows)),
        "before": is_ranking,
        "its interval": not bootstrap,
        "ruined": not _has_ruins(rows),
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
        "ruined": "" if pd.isna(row.ruined) else f"{row.ruined}:{row.reference_ruined}",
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
