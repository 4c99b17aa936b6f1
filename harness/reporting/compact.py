"""Tables with one row a method and one column a noise level, as a paper prints them."""

import json
import math
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from harness.analysis.frames import grouped, rows_of
from harness.analysis.scores import Measure
from harness.reporting.formats import Table, applicable, options_text, percent, spread
from harness.reporting.places import described, noise_name

Cell = Callable[[pd.DataFrame], str]


def score_tables(summary: pd.DataFrame, measure: Measure) -> Iterator[Table]:
    is_suite = "mean_rank" in summary

    def cell(rows: pd.DataFrame) -> str:
        if rows["unavailable"].all():
            return "unavailable"
        if rows["score"].isna().all():
            return "not scored"
        undefined = rows["total"] - rows["failures"] - rows["scored"]
        score = spread(rows["mean_rank" if is_suite else "score"])
        return score + _counts(rows["failures"], "[{}]") + _counts(undefined.clip(0), "({})")

    keys = [name for name in ("problem", "split") if name in summary]
    for place, rows in grouped(summary, *keys):
        is_undefined = (rows["total"] > rows["failures"] + rows["scored"]) & rows["score"].notna()
        subject = f"mean rank by {described(measure)}" if is_suite else described(measure)
        title = f"{', '.join(place)}: {subject}{_key(rows, has_ranges=not is_suite)}"
        if is_undefined.any():
            title += " Parentheses count cases without a score."
        heads = {"track": "track"} if rows["track"].nunique() > 1 else {}
        yield _by_noise(title, rows, heads | {"label": "method"}, cell)


def verdict_tables(comparison: pd.DataFrame, measure: Measure) -> Iterator[Table]:
    def cell(rows: pd.DataFrame) -> str:
        is_lost = rows[["failures", "reference_failures"]].eq(rows["total"], axis=0).all(axis=None)
        if is_lost and np.isinf(rows["score"]).all():
            return "both always fail"
        verdict = rows["verdict"].iloc[0] + ("" if rows["paired"].all() else ", unpaired")
        if verdict == "not scored":
            return verdict
        ratio = "" if rows["ratio"].isna().all() else f"{spread(rows['ratio'])}×"
        figures = (ratio + _counts(rows["failures"], "[{}]")).strip()
        return f"{figures}, {verdict}" if figures else verdict

    compared = comparison.dropna(subset="reference")
    is_change = compared["comparison"] == "change"
    runs = (compared["cube"] + " against " + compared["reference_cube"] + ", ").where(is_change, "")
    for (run, split), rows in grouped(compared.assign(runs=runs), "runs", "split"):
        title = f"{run}{split}: the ratio of {described(measure)}"
        heads = {"label": "method"} | ({} if run else {"reference": "against"})
        yield _by_noise(title + _key(rows), rows, heads, cell)


def validation_tables(candidates: pd.DataFrame, noise_on: str) -> Iterator[Table]:
    """From the cube's table `validation`."""

    def cell(rows: pd.DataFrame) -> str:
        text = spread(rows["score"]) + _counts(rows["failures"], "[{}]")
        if not (wins := rows["chosen"].sum()):
            return text
        return f"{text}, chosen" + (f" {wins} of {len(rows)} times" if wins < len(rows) else "")

    options = [
        options_text(
            json.loads(row.selected) | ({} if pd.isna(row.budget) else {"budget": int(row.budget)})
        )
        for row in rows_of(candidates)
    ]
    candidates = candidates.assign(options=options)
    candidates["chosen"] &= candidates.groupby("label")["options"].transform("nunique") > 1
    for (statistic, metric), rows in grouped(candidates, "statistic", "metric"):
        title = (
            f"validation: {statistic} {metric}, by {noise_name(noise_on)}. Ranges span seeds and "
            "problems. Brackets count failures."
        )
        yield _by_noise(title, rows, {"label": "method", "options": "options"}, cell)


def parting_table(counts: pd.DataFrame) -> Table:
    """From `harness.residuals`. The splits are pooled."""

    def parted(rows: pd.DataFrame) -> str:
        return f"{rows['parted'].sum()}/{rows['pairs'].sum()}"

    lines, first = [], counts.iloc[0]
    for (label, start, end), rows in grouped(counts, "label", "start", "end"):
        seeds = rows.groupby("seed")[["parted", "pairs", "total"]].sum()
        lines.append(
            {"method": label, "budgets": f"{start} to {end}"}
            | {percent(noise): parted(some) for (noise,), some in grouped(rows, "noise")}
            | {"all": parted(rows), "seeds": str(len(seeds))}
            | {"seeds with no pair": str((seeds["pairs"] == 0).sum())}
            | {"seeds where most cases part": str((2 * seeds["parted"] > seeds["total"]).sum())}
        )
    title = (
        f"Cases whose {first['residual']} fell while {first['metric']} worsened, of those scored "
        f"at both budgets, by {noise_name(first['noise_on'])}: {parted(counts)} in all"
    )
    return Table(title, lines, words=("method",))


def _counts(counts: pd.Series, brackets: str) -> str:
    return f" {brackets.format(spread(counts, str))}" if counts.any() else ""


def _key(rows: pd.DataFrame, has_ranges: bool = True) -> str:
    ran = rows[rows["score"].notna()]
    sentences = {
        f", by {noise_name(rows['noise_on'].iloc[0])}.": True,
        "Ranges span seeds.": has_ranges and rows["seed"].any(),
        f"Brackets count failures, of {spread(ran['total'], str)}.": ran["failures"].any(),
    }
    return applicable(sentences)


def _by_noise(title: str, rows: pd.DataFrame, heads: dict[str, str], cell: Cell) -> Table:
    """Methods stand in their order at the highest noise level."""
    headings = ["any noise" if math.isnan(noise) else percent(noise) for noise in rows["noise"]]
    rows = rows.assign(heading=headings).sort_values("noise", ascending=False, kind="stable")
    columns, lines = rows["heading"].unique()[::-1], []
    for names, own in grouped(rows, *heads):
        cells = {heading: cell(some) for (heading,), some in grouped(own, "heading")}
        line = dict(zip(heads.values(), names, strict=True))
        lines.append(line | {heading: cells.get(heading, "") for heading in columns})
    return Table(title, lines, words=tuple(heads.values()), section="track")
