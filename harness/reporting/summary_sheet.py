"""The wording of `harness show`."""

from typing import Any

import pandas as pd
import xarray as xr

from harness.analysis.frames import grouped, rows_of
from harness.analysis.provenance import listed
from harness.analysis.scores import Measure, Scores, censored, metrics, noise_on, pick
from harness.cube.storage import table
from harness.reporting.budget_notes import budget_notes, budget_text
from harness.reporting.compact import score_tables, validation_tables
from harness.reporting.formats import Sheet, Table, applicable, interval, number, percent
from harness.reporting.places import described, noise_name, place


def summary_sheet(
    cube: xr.DataTree, measure: Measure, summary: pd.DataFrame, compact: bool = False
) -> Sheet:
    notes = [*budget_notes(measure, summary), *censoring_notes(cube, measure)]
    if compact:
        return Sheet(summary, [*score_tables(summary, measure), *notes, *gate_tables(cube)])
    heading = f"{cube.attrs['name']}: {described(measure)}"
    notes = [*summary_notes(summary), *notes]
    return Sheet(summary, [heading, *summary_tables(summary), *notes, *gate_tables(cube)])


def summary_tables(summary: pd.DataFrame) -> list[Table]:
    cell = [name for name in ("problem", "split", "noise", "noise_on") if name in summary]
    has_tracks = summary["track"].nunique() > 1
    seeded = set(summary["label"][summary["seed"] > 0])
    return [
        Table(
            ", ".join([*problem, place(split, noise, where)]),
            [_row(row, has_tracks, row.label in seeded) for row in rows_of(rows)],
            words=("track", "method"),
            optional=("first", "of successes", "quartiles", "budget"),
            section="track",
        )
        for (*problem, split, noise, where), rows in grouped(summary, *cell)
    ]


def _row(row: Any, has_tracks: bool, has_seeds: bool) -> dict[str, str]:
    is_ranked = not pd.isna(row.rank)
    is_suite = hasattr(row, "mean_rank") and is_ranked
    undefined = row.total - row.failures - row.scored
    differs = row.scored and row.failures and row.score_of_successes != row.score
    return {
        "track": row.track if has_tracks else "",
        "rank": str(row.rank) if is_ranked else "",
        "method": row.label,
        "seed": str(row.seed) if has_seeds else "",
        "budget": budget_text(row.least_budget, row.budget),
        row.statistic: number(row.score),
        "quartiles": interval(row.q25, row.q75),
        "worst tenth": number(row.worst_tenth) if row.direction != "none" else "",
        "failed": "unavailable" if row.unavailable else f"{row.failures}/{row.total}",
        "of successes": number(row.score_of_successes) if differs else "",
        "undefined": f"{undefined}/{row.total}" if undefined > 0 else "",
        "mean rank": f"{row.mean_rank:.2f}" if is_suite else "",
        "first": f"{row.firsts}/{row.problems}" if is_suite else "",
    }


def summary_notes(summary: pd.DataFrame) -> list[str]:
    notes = {
        "Failures count as worst. 'Worst tenth' is the mean of the worst tenth of the cases that "
        "earned a score, and 'of successes' is taken over those cases alone.": (
            summary["failures"][~summary["unavailable"]].any()
        ),
        "Ranks stay within a track.": summary["track"].nunique() > 1,
        "A method with several training seeds is ranked by its median seed.": summary["seed"].any(),
        "Ranks are taken within each problem and averaged; 'first' counts the problems that a "
        "method leads.": "mean_rank" in summary,
    }
    return [text] if (text := applicable(notes)) else []


def censoring_notes(cube: xr.DataTree, measure: Measure) -> list[str]:
    if measure.name not in metrics(cube, "survival"):
        return []
    outlasted = censored(cube, measure.name)
    if not (labels := cube.dataset["label"].values[outlasted.any((1, 2, 3))].tolist()):
        return []
    levels = [percent(noise) for noise in cube.dataset["noise"].values[outlasted.any((0, 1, 3))]]
    return [
        f"At {noise_name(noise_on(cube))} {listed(levels)}, some forecasts of {listed(labels)} "
        "were still valid at the horizon. They count as ending there, so their "
        f"{measure.name} is a lower bound."
    ]


def gate_tables(cube: xr.DataTree) -> list[Table]:
    gates = table(cube, "gates")
    if gates.empty:
        return []
    noise_heading = noise_name(noise_on(cube))
    return [
        Table(
            f"Gates: {metric} against {baseline}; a pass also needs no failures",
            [
                {
                    "method": row.label,
                    noise_heading: percent(row.noise),
                    "seed": str(row.seed) if gates["seed"].any() else "",
                    "score": number(row.score, 4),
                    "baseline": number(row.baseline_score, 4),
                    "failures": str(row.failures),
                    "verdict": row.verdict,
                }
                for row in rows_of(rows)
            ],
            words=("method", "verdict"),
        )
        for (metric, baseline), rows in grouped(gates, "metric", "baseline")
    ]


def validation_sheet(cube: xr.DataTree, noise: float | None, problem: str | None) -> Sheet:
    """A choice that was pooled over noise levels or problems belongs to each of them."""
    candidates = table(cube, "validation")
    if candidates.empty:
        return Sheet(candidates, ["Nothing was chosen on validation here."])
    if noise is not None:
        pick("noise level", noise, cube.dataset["noise"].values.tolist())
        candidates = candidates[candidates["noise"].fillna(noise) == noise]
    if problem is not None:
        pick("problem", problem, table(cube, "problem_table")["problem"].tolist())
        candidates = candidates[candidates["problem"].isin([problem, ""])]
    labels = cube.dataset["label"].values[Scores.of(cube, Measure.of(cube)).unavailable]
    candidates = candidates[~candidates["label"].isin(labels)]
    return Sheet(candidates, list(validation_tables(candidates, noise_on(cube))))


def equation_sheet(cube: xr.DataTree, equations: pd.DataFrame) -> Sheet:
    if equations.empty:
        return Sheet(equations, ["No method identified an equation here."])
    seeded = set(equations["label"][equations["seed"] > 0])
    noisy_part = noise_on(cube)
    tables: list[str | Table] = []
    keys = ["problem", "noise", "label", "seed", "case", "cases", "total"]
    for (problem, noise, label, seed, case, cases, total), rows in grouped(equations, *keys):
        title = f"{label}, seed {seed}" if label in seeded else label
        title += f": {place(problem, noise, noisy_part)}"
        title += "" if cases == total else f", case {case} (it serves {cases} of {total} cases)"
        lines = [{"d/dt": row.channel, "right-hand side": row.equation} for row in rows_of(rows)]
        tables.append(Table(title, lines, words=("d/dt", "right-hand side")))
    return Sheet(equations, tables)
