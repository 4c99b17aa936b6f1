"""Scores against horizon, noise, time and cost."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.analysis.frames import grouped
from harness.analysis.scores import Scores, censored, metrics
from harness.cube.storage import table
from harness.reporting import style
from harness.reporting.formats import percent
from harness.reporting.places import described
from harness.reporting.style import Plate
from harness.reporting.traces import Trace, all_values, draw, mark_keys, trace_grid, traces
from harness.reporting.view import View, runs
from harness.values import Array

MOST_BANDS = 5
FEW_SURVIVORS = 0.03


def against_horizon(view: View) -> Iterator[Plate]:
    measures = view.horizons()
    if len(measures) < 2:
        return
    series = [Scores.of(view.cube, measure) for measure in measures]
    contents = [(view.place(*at), traces([one.where(*at) for one in series])) for at in view.places]
    horizons = [measure.horizon for measure in measures]
    figure, _, keys = trace_grid(view.palette, contents, horizons, view.columns)
    name = f"{view.measure.statistic} {view.measure.name}"
    yield Plate(
        "horizon",
        "Score against horizon",
        f"The {name} over the first steps of each forecast, with failures as worst. "
        f"Each panel has its own scale.{view.seed_note}",
        style.finish(figure, "horizon (steps)", name, keys),
    )


def against_noise(view: View) -> Iterator[Plate]:
    levels = sorted(view.scores.noise)
    if len(levels) < 2:
        return
    contents = [
        (split, traces([view.scores.where(split, noise) for noise in levels]))
        for split in view.splits
    ]
    steps = [percent(noise) for noise in levels]
    figure, _, keys = trace_grid(view.palette, contents, steps, height=2.9, span=_near_the_noisy)
    yield Plate(
        "noise",
        f"Score against {view.noise_name}",
        f"The {view.measure}, with failures as worst.{view.seed_note}",
        style.finish(figure, view.noise_name, str(view.measure), keys),
    )


def _near_the_noisy(lines: Sequence[Trace]) -> Array:
    """Exact solvers reach rounding error without noise, which would flatten all the rest."""
    values = all_values(lines)
    noisy = np.concatenate([np.empty(0), *(line.y[line.x > 0] for line in lines)])
    positive = noisy[(noisy > 0) & np.isfinite(noisy)]
    if not len(positive) or not (is_exact := (values >= 0) & (values < positive.min() / 30)).any():
        return values
    floor = min(positive.min() / 3, positive.max() / (2 * style.LOGARITHMIC_FROM))
    return np.r_[values[~is_exact], noisy, floor]


def curves(view: View) -> Iterator[Plate]:
    if "curves" not in view.cube.children:
        return
    split, group = view.splits[0], view.cube.children["curves"].to_dataset()
    group = group.isel(panel=group["split"].values == split)
    pace = (view.scores.cases["time_step"] / view.scores.cases["time_unit"]).unique()
    x = group["step"].values * (pace[0] if len(pace) == 1 else 1)
    for name, stored in group.data_vars.items():
        figure, panels = style.grid(len(view.scores.noise), sharey=True, height=2.1)
        values = np.median(stored.values, axis=stored.dims.index("panel"))
        low, high = style.fit_axis(panels[0], "y", _without_early_extremes(values[..., 1, :]))
        shown = [run for run in runs(view.scores) if not np.isnan(values[run[2]]).all()]
        for level, panel in enumerate(panels):
            for label, _, index in shown:
                lower, middle, upper = np.clip(values[index[:2]][level], low, high)
                panel.plot(x, middle, **view.palette.line(label), **style.ON_TOP)
                if len(shown) <= MOST_BANDS:
                    colour = view.palette.colour(label)
                    panel.fill_between(x, lower, upper, color=colour, alpha=0.13, linewidth=0)
            panel.grid(axis="y")
            style.head(panel, view.noise_title(view.scores.noise[level]))
        bands = ", with quartiles as bands" if len(shown) <= MOST_BANDS else ""
        across = " Each is the median across problems." if group.sizes["panel"] > 1 else ""
        time = f"time ({view.time_unit})" if len(pace) == 1 else "step"
        keys = view.palette.keys((label for label, _, _ in shown), points=False)
        yield Plate(
            f"curve_{name}",
            f"{name} along the forecast",
            f"{stored.attrs.get('long_name', '')} Lines are medians over {split} cases, with "
            f"failures as worst{bands}.{across} A line beyond the axis runs along its edge.",
            style.finish(figure, time, str(name), keys),
        )


def _without_early_extremes(values: Array) -> Array:
    """At most ten decades below the top."""
    finite = values[np.abs(values) < style.LARGEST_DRAWN]
    if not len(finite) or finite.min() < 0:
        return finite
    return np.maximum(finite, 1e-10 * min(finite.max(), 1e3 * np.median(finite)))


def survival(view: View) -> Iterator[Plate]:
    for name in metrics(view.cube, "survival"):
        scores, split = view.at(name), view.splits[0]
        outlasted = censored(view.cube, name)
        cases = (scores.cases["split"] == split).to_numpy()
        figure, panels = style.grid(len(scores.noise), sharex=True, sharey=True, height=2.1)
        labels, ends = [], []
        for level, panel in enumerate(panels):
            for label, seed, (position, _, _) in runs(scores):
                index = (position, seed, level, cases)
                times, shares = kaplan_meier(scores.ranked[index], outlasted[index])
                if len(times) > 1:
                    panel.step(times, shares, where="post", **view.palette.line(label))
                    labels.append(label)
                    ends.append(times[shares <= FEW_SURVIVORS].min(initial=times[-1]))
            panel.grid(axis="y")
            style.head(panel, view.noise_title(scores.noise[level]))
        panels[0].set(xlim=(0, 1.05 * max(ends, default=0) or 1), ylim=(-0.02, 1.02))
        keys = view.palette.keys(labels, points=False)
        yield Plate(
            f"survival_{name}",
            f"Survival: {name}",
            f"The share of {split} forecasts that are still valid (Kaplan–Meier). A line that "
            "stops above zero has forecasts that outlasted the horizon. The axis ends once every "
            f"line has stopped or is under {FEW_SURVIVORS:.0%}.",
            style.finish(figure, f"time ({view.time_unit})", "share still valid", keys),
        )


def kaplan_meier(times: Array, outlasted: Array) -> tuple[Array, Array]:
    defined = ~np.isnan(times)
    moments, position, counts = np.unique(
        np.maximum(times[defined], 0), return_inverse=True, return_counts=True
    )
    ended = np.bincount(position, ~outlasted[defined], len(moments))
    at_risk = counts[::-1].cumsum()[::-1]
    return np.r_[0, moments], np.r_[1, np.cumprod(1 - ended / at_risk)]


def against_cost(view: View) -> Iterator[Plate]:
    (split, noise), costs = view.hardest, table(view.cube, "costs")
    costs = costs[costs["chosen"] & (costs["noise"] == noise)]
    points = {(t.label, t.seed): t for t in traces([view.scores.where(split, noise)])}
    stages = {"inference_seconds_per_case": "forecasting, seconds a case"}
    if costs["training_seconds"].any():
        stages["training_seconds"] = "training, seconds a problem"
    if len(points) < 2:
        return
    figure, panels = style.grid(len(stages), sharey=True, height=2.7)
    marks = set()
    for panel, (column, words) in zip(panels, stages.items(), strict=True):
        lines = [
            points[run]._replace(x=np.array([rows[column].mean()]))
            for run, rows in grouped(costs, "label", "seed")
            if run in points and rows[column].any()
        ]
        marks |= draw(panel, lines, view.palette, all_values(list(points.values())), size=5)
        seconds = np.array([line.x for line in lines])
        # Wide enough for a logarithmic axis, on which small differences look small.
        style.fit_axis(panel, "x", [seconds / 4, seconds * 4], ticks=5)
        panel.set_xlabel(words)
    style.head(panels[0], view.place(split, noise))
    keys = view.palette.keys((label for label, _ in points), lines=False) + mark_keys(marks)
    yield Plate(
        "cost",
        "Accuracy against cost",
        f"The {described(view.measure)} against wall time, for the chosen options alone. Times "
        "were taken during the run, beside other tasks, and leave out the search for options; "
        "read them as orders of magnitude.",
        style.finish(figure, y=str(view.measure), keys=keys),
    )
