"""The tables that a report folds away, by section."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from harness.analysis.equations import equations
from harness.analysis.frames import grouped, rows_of
from harness.analysis.residuals import partings
from harness.analysis.scores import metrics
from harness.analysis.summary import summary
from harness.cube.storage import recorded, table
from harness.reporting.compact import parting_table
from harness.reporting.formats import Table, number, options_text, percent
from harness.reporting.places import described
from harness.reporting.summary_sheet import equation_sheet, summary_notes, summary_tables
from harness.reporting.view import View

MOST_ROWS = 500


class Fold(NamedTuple):
    """A heading that opens onto paragraphs and tables, or onto verbatim text."""

    title: str
    parts: list[str | Table]
    verbatim: str = ""


def folds(view: View) -> Iterator[tuple[str, Fold]]:
    scores: list[str | Table] = [*summary_tables(view.summary), *summary_notes(view.summary)]
    yield "Accuracy", Fold("Scores, quartiles and failures", scores)
    yield "Accuracy", Fold("Every metric", list(_every_metric(view)))
    yield "Accuracy", Fold("Every problem", list(_every_problem(view)))
    yield "Computation", Fold("Choices made on validation", list(_choices(view)))
    yield "Failures", Fold("Error messages", list(_errors(view)))
    yield "Dynamics", Fold("Cases where residual and error part", list(_partings(view)))
    found = equations(view.cube)
    if len(found):
        first = found[found["problem"] == found["problem"].iloc[0]]
        more = "The first problem's. For all of them: harness show CUBE --equations"
        parts = [more] if len(first) < len(found) else []
        yield (
            "Dynamics",
            Fold("Identified equations", [*parts, *equation_sheet(view.cube, first).parts]),
        )
    yield from (("Provenance", fold) for fold in _provenance(view))


def _every_metric(view: View) -> Iterator[Table]:
    for name in metrics(view.cube):
        scores = view.at(name)
        rows = summary(scores)
        rows = rows[rows.groupby("label")["scored"].transform("any")]
        lines = [
            {"method": label, "seed": str(seed) if _has_seeds(rows, label) else ""}
            | {
                f"{row.split} {percent(row.noise)}": number(row.score)
                + (f" ({row.scored}/{row.total})" if 0 < row.scored < row.total else "")
                for row in rows_of(own)
            }
            for (label, seed), own in grouped(rows, "label", "seed")
        ]
        if lines:
            title = (
                f"{described(scores.measure)}, by split and {view.noise_name}, with failures as "
                "worst; in brackets, the cases scored, if not all"
            )
            yield Table(title, lines, words=("method",))


def _has_seeds(rows: pd.DataFrame, label: str) -> bool:
    return bool(rows["seed"][rows["label"] == label].any())


def _every_problem(view: View) -> Iterator[Table]:
    if view.scores.cases["problem"].nunique() == 1:
        return
    for (split, noise), rows in grouped(summary(view.scores, by_problem=True), "split", "noise"):
        scores = rows.groupby(["problem", "label"], sort=False)["score"].median().unstack()
        lines = [
            {"problem ": str(problem)} | {label: number(own[label]) for label in view.order}
            for problem, own in scores.iterrows()
        ]
        title = f"{view.place(split, noise)}: {view.measure} of the median seed, failures as worst"
        yield Table(title, lines, words=("problem ",))


def _listing(title: str, lines: list[dict[str, str]], words: tuple[str, ...]) -> Iterator[Table]:
    if len(lines) > MOST_ROWS:
        title += f" (the first {MOST_ROWS} of {len(lines)}; harness.table has all)"
    if lines:
        yield Table(title, lines[:MOST_ROWS], words)


def _choices(view: View) -> Iterator[Table]:
    choices = table(view.cube, "choices")
    has_problems = choices["problem"].nunique() > 1
    choices = choices[
        (choices["selected"] != "{}") | choices[["budget", "checkpoint"]].notna().any(axis=1)
    ]
    lines = [
        {
            "method": row.label,
            "problem": row.problem if has_problems else "",
            view.noise_name: percent(row.noise),
            "seed": str(row.seed),
            "budget": "" if pd.isna(row.budget) else f"{row.budget:.0f}",
            "checkpoint": "" if pd.isna(row.checkpoint) else f"{row.checkpoint:.0f}",
            "options": options_text(json.loads(row.selected)),
        }
        for row in rows_of(choices)
    ]
    return _listing("Frozen before any test case ran", lines, ("method", "problem", "options"))


def _errors(view: View) -> Iterator[Table]:
    errors = table(view.cube, "errors")
    found = grouped(errors, "label", "stage", "status", "message") if len(errors) else ()
    lines = [
        {"method": label, "stage": stage, "status": status}
        | {"cases": str(rows["cases"].sum()), "message": message}
        for (label, stage, status, message), rows in found
    ]
    return _listing("What methods raised", lines, ("method", "stage", "status", "message"))


def _partings(view: View) -> Iterator[Table]:
    for name in metrics(view.cube, "residual"):
        if len(counts := partings(view.cube, name, view.measure)):
            yield parting_table(counts)


def _provenance(view: View) -> Iterator[Fold]:
    cube, fingerprints = view.cube, recorded(view.cube, "fingerprints")
    problems = [
        {
            "problem": row.problem,
            "channels": str(row.channels),
            "validation cases": str(row.validation_cases),
            "test cases": str(row.test_cases),
            **{part: fingerprints[row.problem].get(part, "")[:12] for part in ("training", "test")},
            "notes": row.notes.replace("\n", " "),
        }
        for row in rows_of(table(cube, "problem_table"))
    ]
    words = ("problem", "training", "test", "notes")
    yield Fold("Data", list(_listing("Problems and their fingerprints", problems, words)))
    yield Fold("Protocol", [], json.dumps(recorded(cube, "protocol"), indent=2, ensure_ascii=False))
    others = {part: one for part, one in recorded(cube, "sources").items() if part != "probes"}
    code = {"methods": recorded(cube, "plugins"), **others}
    yield Fold("Code", [], json.dumps(code, indent=2, ensure_ascii=False))
    versions = recorded(cube, "versions").items()
    yield Fold("Package versions", [], "\n".join(f"{name} {version}" for name, version in versions))
