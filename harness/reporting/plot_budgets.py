"""What more iterations buy: figures from the budget sweep."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.analysis.comparison import control_pairs
from harness.analysis.frames import grouped
from harness.analysis.scores import Measure, Scores, metrics
from harness.cube.storage import table
from harness.reporting import style
from harness.reporting.formats import number
from harness.reporting.style import Plate, plain
from harness.reporting.traces import Reading, Trace, all_values, mark_keys, trace_grid, traces
from harness.reporting.view import View
from harness.values import Array

BUDGET = "budget (iterations)"
NEAR = 100
CHOSEN: dict[str, Any] = {
    "marker": "*",
    "markersize": 8.5,
    "markeredgecolor": style.INK,
    "markeredgewidth": 0.5,
}
BEST: dict[str, Any] = {
    "marker": "o",
    "markersize": 9,
    "markerfacecolor": "none",
    "markeredgewidth": 0.7,
}


class Sweep(NamedTuple):
    """One panel: the scores at each budget, in one split at one noise level."""

    title: str
    place: tuple[str, float]
    scores: list[Scores]


def against_budget(view: View) -> Iterator[Plate]:
    if len(view.budgets) < 2 or not traces(sweep := view.sweep()):
        return
    use = ", which every other figure and table uses" if view.measure.budget is None else ""
    caption = (
        f"Test scores with failures as worst. A star is the budget that validation chose{use}. "
        "A ring is the best budget in hindsight: it was found on the test cases and is not a "
        f"result. A level line is a method that was not swept.{view.seed_note}"
    )
    panels = [Sweep(view.place(*where), where, sweep) for where in view.places]
    yield Plate(
        "budget",
        "Score against budget",
        caption,
        _scores(view, panels, view.columns, str(view.measure)),
    )
    if len(measures := view.horizons()) > 1:
        where = (view.splits[0], min(view.scores.noise))
        panels = [Sweep(f"horizon {one.horizon}", where, view.sweep(one)) for one in measures]
        name = f"{view.measure.statistic} {view.measure.name}"
        figure = _scores(view, panels, None, name)
        yield Plate(
            "budget_by_horizon", f"Budget at each horizon: {view.place(*where)}", caption, figure
        )


def _scores(
    view: View,
    contents: Sequence[Sweep],
    columns: int | None,
    name: str,
) -> Figure:
    choices = table(view.cube, "choices").dropna(subset="budget")
    direct = _direct_references(view, set(choices["label"]))
    curves = [traces([one.where(*sweep.place) for one in sweep.scores]) for sweep in contents]
    levels = [_levels(view, sweep, direct) for sweep in contents]
    drawn = [(sweep.title, curves[at] + levels[at]) for at, sweep in enumerate(contents)]
    span = partial(_near_the_swept, direct)
    figure, panels, keys = trace_grid(view.palette, drawn, view.budgets, columns, span=span)
    for at, panel in enumerate(panels):
        _mark_choices(panel, view, curves[at], choices[choices["noise"] == contents[at].place[1]])
        _name_distant(panel, view, levels[at])
    keys += [style.key("chosen on validation", color="white", **CHOSEN)]
    keys += [style.key("best in hindsight", **BEST)]
    return style.finish(figure, BUDGET, name, keys)


def _direct_references(view: View, swept: set[str]) -> list[str]:
    """The swept methods' controls that take no budget, or else the best such method."""
    direct = [label for label in view.order if label not in swept]
    controls = {control for label, control in control_pairs([view.cube]) if label in swept}
    return [label for label in direct if label in controls] or direct[:1]


def _levels(view: View, sweep: Sweep, labels: list[str]) -> list[Trace]:
    scores = Scores.of(view.cube, sweep.scores[0].measure).where(*sweep.place)
    return [one for one in traces([scores] * len(view.budgets)) if one.label in labels]


def _near_the_swept(direct: list[str], lines: Sequence[Trace]) -> Array:
    """A direct solve can reach rounding error, which would flatten all the rest."""
    swept = all_values([one for one in lines if one.label not in direct])
    values = all_values(lines)
    return np.r_[swept, values[values >= swept[swept > 0].min(initial=np.inf) / NEAR]]


def _name_distant(panel: Axes, view: View, levels: Sequence[Trace]) -> None:
    """The score of a level line that runs along the lower edge."""
    low = panel.get_ylim()[0]
    below = [one for one in levels if one.y[0] < low and one.seed == 0]
    for row, one in enumerate(below):
        look: dict[str, Any] = {"color": view.palette.colour(one.label), "size": 6.5}
        look["annotation_clip"] = False
        panel.annotate(
            number(one.y[0], 2), (0, low), (0, 4 + 8 * row), textcoords="offset points", **look
        )


def _mark_choices(panel: Axes, view: View, lines: Sequence[Trace], choices: pd.DataFrame) -> None:
    chosen = {run: rows["budget"] for run, rows in grouped(choices, "label", "seed")}
    for label, seed, x, y, _ in lines:
        is_chosen = np.isin(np.array(view.budgets)[x], chosen[label, seed])
        best, drawn = np.argmin(view.measure.sign * y), np.clip(y, *panel.get_ylim())
        look: dict[str, Any] = {"color": view.palette.colour(label), "ls": "none", **style.ON_TOP}
        panel.plot(x[is_chosen], drawn[is_chosen], **look, **CHOSEN)
        if np.isfinite(y[best]):
            panel.plot(x[best], drawn[best], **look, **BEST)


def failures_against_budget(view: View) -> Iterator[Plate]:
    if len(view.budgets) > 1 and any(scores.failed.any() for scores in view.sweep()):
        figure = _shares(view, view.measure, lambda s, at: s.failed[at].mean(), "failed cases (%)")
        caption = f"The share of {view.splits[0]} cases that fail at each budget.{view.seed_note}"
        yield Plate("failures_by_budget", "Failures against budget", caption, figure)


def resolved_against_budget(view: View) -> Iterator[Plate]:
    for name in metrics(view.cube, "resolution") if len(view.budgets) > 1 else ():
        measure = Measure.of(view.cube, name)
        yield Plate(
            f"resolved_{name}_by_budget",
            f"Resolved {name} against budget",
            f"The share of all {view.splits[0]} cases whose readout has full rank. That is needed "
            f"for a correct readout, and is no proof of one.{view.seed_note}",
            _shares(view, measure, lambda s, at: np.isfinite(s.values[at]).mean(), "resolved (%)"),
        )


def _shares(view: View, measure: Measure, read: Reading, name: str) -> Figure:
    sweep, contents = view.sweep(measure), []
    for noise in view.scores.noise:
        found = traces([scores.where(view.splits[0], noise) for scores in sweep], read=read)
        lines = [t._replace(y=100 * t.y, has_failures=np.zeros(len(t.y), bool)) for t in found]
        contents.append((view.noise_title(noise), lines))
    figure, _, keys = trace_grid(view.palette, contents, view.budgets, span=lambda _: [0, 100])
    return style.finish(figure, BUDGET, name, keys)


def training(view: View) -> Iterator[Plate]:
    history = table(view.cube, "history")
    column = next((name for name in ("validation", "loss") if name in history), None)
    if column is None:
        return
    history = history.dropna(subset=column)
    for name in ("problem", "noise"):
        history = history[history[name] == history.groupby("label")[name].transform("first")]
    if not (fits := list(grouped(history, "label", "selected"))):
        return
    figure, panels = style.grid(len(fits))
    marks = set()
    for panel, ((label, selected), rows) in zip(panels, fits, strict=True):
        limits = style.fit_axis(panel, "y", rows[column].to_numpy())
        colour = view.palette.colour(label)
        for (seed,), trace in grouped(rows, "seed"):
            x, y = trace["step"].to_numpy(), trace[column].to_numpy()
            drawn = y.clip(*limits)
            dashes = style.DASHES[seed % len(style.DASHES)]
            panel.plot(x, np.where(y == drawn, y, np.nan), color=colour, linestyle=dashes)
            if (beyond := y != drawn).any():
                panel.plot(x[beyond], drawn[beyond], "^", color=colour, **style.ON_TOP)
                marks.add("above")
            chosen = trace["chosen"].to_numpy(bool)
            panel.plot(x[chosen], drawn[chosen], color=colour, ls="none", **style.ON_TOP, **CHOSEN)
        options = selected.strip("{}").replace('"', "")
        width = 100 // min(len(fits), 4)
        panel.set_title("\n".join(plain(text, width) for text in (label, options) if text))
        measured = f"validation {rows['metric'].iloc[0]}" if column == "validation" else column
        panel.set_ylabel(plain(measured, 26))
    seeds = history["seed"].unique() if history["seed"].any() else []
    keys = [style.key(f"seed {n}", linestyle=style.DASHES[n % len(style.DASHES)]) for n in seeds]
    keys += [style.key("checkpoint kept", color="white", **CHOSEN), *mark_keys(marks)]
    yield Plate(
        "training",
        "Training curves",
        "Each line is one training seed, in the method's first problem and noise level. "
        "Checkpoints are chosen on validation cases alone.",
        style.finish(figure, "training step", keys=keys),
    )
