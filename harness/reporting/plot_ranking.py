"""Who leads, and who fails."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from harness.analysis.frames import grouped, rows_of
from harness.analysis.scores import Measure
from harness.analysis.summary import summary
from harness.reporting import style
from harness.reporting.formats import applicable
from harness.reporting.places import described, noise_title
from harness.reporting.style import Palette, Plate
from harness.reporting.view import View, main_first, runs
from harness.results import Status

WIDEST_INTERVAL = 30

# Greys and patterns, because colours stand for methods.
FAILURES = {
    Status.nonfinite: ("#1c1c1c", ""),
    Status.blowup: ("#8c8c8c", ""),
    Status.error: ("white", "//////"),
    Status.timeout: ("white", "......"),
    Status.unavailable: ("#e0e0e0", ""),
}


def ranking(comparison: pd.DataFrame, palette: Palette) -> Iterator[Plate]:
    measure = Measure(**comparison.attrs["measure"])
    ranked = comparison[(comparison["comparison"] == "ranking") & comparison["rank"].notna()]
    ranked = ranked.drop_duplicates(["split", "noise", "label", "seed"])
    for split in main_first(ranked["split"].unique().tolist()):
        rows = ranked[ranked["split"] == split]
        names, positions = _rows(rows)
        levels = list(grouped(rows, "noise", "noise_on"))
        figure, panels = style.grid(len(levels), height=style.row_height(names), sharey=True)
        style.name_rows(panels, names)
        for panel, (level, some) in zip(panels, levels, strict=True):
            style.head(panel, noise_title(*level))
            _forest(panel, some, positions, palette, 6 if len(levels) < 3 else 4)
        for tick, position in zip(panels[0].get_yticklabels(), range(len(names)), strict=False):
            if position not in positions.values():
                tick.set(fontweight="bold", color=style.GREY)
        yield Plate(
            f"ranking_{split}",
            f"Ranking: {split}",
            _ranking_caption(measure, rows),
            style.finish(figure, x=f"{split}: {described(measure)}"),
        )


def _ranking_caption(measure: Measure, rows: pd.DataFrame) -> str:
    return applicable(
        {
            f"The {measure}, with failures as worst, and its 95% interval.": True,
            "Methods are in order of rank at the highest noise level.": rows["noise"].nunique() > 1,
            "Scores pool the problems, and ranks are taken within each.": rows.attrs["suite"],
            "Several marks in a row are training seeds.": rows["seed"].any(),
            "Counts on the right are failed forecasts, and an arrow is a score beyond the axis.": (
                rows["failures"].any()
            ),
            "An interval that reaches the edge goes on beyond it. Overlapping intervals can hide "
            "a clear paired difference: see the table.": True,
        }
    )


def _rows(rows: pd.DataFrame) -> tuple[list[str], dict[str, int]]:
    """The names down the axis, with a heading for each track, and each label's row."""
    names, positions = [], {}
    for (track,), some in grouped(rows, "track"):
        if rows["track"].nunique() > 1:
            names.append(f"track: {track}")
        by_rank = some.sort_values(["noise", "rank"], ascending=[False, True], kind="stable")
        for (label,), own in grouped(by_rank, "label"):
            positions[label] = len(names)
            names.append(f"{label} (budget 0)" if own["budget"].eq(0).all() else label)
    return names, positions


def _forest(
    panel: Axes, rows: pd.DataFrame, positions: dict[str, int], palette: Palette, ticks: int
) -> None:
    span = rows[["score", "score_low", "score_high"]].to_numpy(float)
    if (rows["score"] >= 0).all():
        # Few units give intervals of many decades, which would crowd the scores together.
        near = np.clip(span, span[:, :1] / WIDEST_INTERVAL, span[:, :1] * WIDEST_INTERVAL)
        span = near[np.isfinite(span) & (span >= 0)]
    low, high = style.fit_axis(panel, "x", span, ticks)
    if rows["failures"].any():
        style.beside(panel, -0.9, "failed")
    for (label,), seeds in grouped(rows, "label"):
        for row in rows_of(seeds):
            y = positions[label] + 0.75 * ((row.seed + 0.5) / len(seeds) - 0.5)
            ends = np.clip([row.score_low, row.score_high], low, high)
            panel.plot(ends, [y, y], color=palette.colour(label), solid_capstyle="butt")
            point = palette.point(label)
            point["markersize"] = 4 if len(seeds) == 1 else 2.4
            if not low <= row.score <= high:
                point["marker"] = ">" if row.score > high else "<"
            panel.plot(np.clip(row.score, low, high), y, **point, **style.ON_TOP)
        panel.axhline(positions[label], color=style.FAINT, linewidth=0.4, zorder=0)
        if seeds["failures"].any():
            counts = "–".join(map(str, sorted({seeds["failures"].min(), seeds["failures"].max()})))
            style.beside(panel, positions[label], f"{counts}/{seeds['total'].iloc[0]}")


def problem_ranks(view: View) -> Iterator[Plate]:
    if not view.scores.is_suite:
        return
    split, noise = view.hardest
    rows = summary(view.scores.where(split, noise), by_problem=True).query("seed == 0")
    counts = pd.crosstab(rows["label"], rows["rank"])
    counts = counts.loc[[label for label in view.order if label in counts.index]]
    if counts.shape[1] < 2:
        return
    tracks = dict(zip(view.scores.labels, view.scores.tracks, strict=True))
    has_tracks = len(set(tracks.values())) > 1
    names = [f"{label} ({tracks[label]})" if has_tracks else label for label in counts.index]
    figure, (panel,) = style.grid(1, height=style.row_height(names) + 0.3)
    numbers = counts.to_numpy()
    panel.pcolormesh(*map(np.arange, numbers.shape[::-1]), numbers, cmap="Greys", vmin=0)
    for row, column in np.argwhere(numbers):
        colour = "white" if numbers[row, column] > numbers.max() / 2 else style.INK
        panel.text(column, row, numbers[row, column], ha="center", va="center", color=colour)
    style.name_rows([panel], names)
    panel.set_xticks(range(counts.shape[1]), counts.columns)
    style.head(panel, view.place(split, noise))
    yield Plate(
        "problem_ranks",
        "Ranks within each problem",
        f"How many problems give each method each rank within its track, by {view.measure}.",
        style.finish(figure, x="rank"),
    )


def failures(view: View) -> Iterator[Plate]:
    scores = view.scores
    failing = [
        (label if scores.seeds[index[0]] == 1 else f"{label}, seed {seed}", index[:2])
        for label, seed, index in runs(scores)
        if scores.status[index[:2]].any()
    ]
    if not failing:
        return
    names, found = [name for name, _ in failing], {}
    figure, panels = style.grid(len(scores.noise), height=style.row_height(names), sharey=True)
    style.name_rows(panels, names)
    for level, panel in enumerate(panels):
        status = np.array([scores.status[index][level] for _, index in failing])
        left = np.zeros(len(failing))
        for kind, (colour, hatch) in FAILURES.items():
            if (shares := 100 * (status == kind).mean(1)).any():
                look: dict[str, Any] = {
                    "facecolor": colour,
                    "hatch": hatch,
                    "edgecolor": style.INK,
                    "lw": 0.3,
                }
                rows = np.flatnonzero(shares)
                panel.barh(rows, shares[rows], 0.62, left[rows], **look)
                found[kind] = Patch(label=kind.name, **look)
                left += shares
        for row, count in enumerate(np.count_nonzero(status, axis=1)):
            style.beside(panel, row, f"{count}/{status.shape[1]}")
        panel.set(xlim=(0, 100), xticks=[0, 50, 100])
        style.head(panel, view.noise_title(scores.noise[level]))
    yield Plate(
        "failures",
        "Failures by category",
        "Failed forecasts of the whole horizon, over all splits, at the options and budget of the "
        "ranking. Methods that never failed are left out.",
        style.finish(figure, x="failed cases (%)", keys=list(found.values())),
    )
