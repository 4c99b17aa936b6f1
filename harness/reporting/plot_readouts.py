"""What a forecast says about the system: residuals, spectra and parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, colors, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from harness.analysis.residuals import partings
from harness.analysis.scores import Measure, metrics
from harness.reporting import style
from harness.reporting.style import Plate, plain
from harness.reporting.view import View, own_scores, runs
from harness.results import QUARTILES
from harness.values import Array

DOTS: dict[str, Any] = {"markersize": 1.9, "markeredgewidth": 0, "alpha": 0.75, "rasterized": True}
MOST_TRUTHS = 40


def residuals(view: View) -> Iterator[Plate]:
    split, noise = where = view.hardest
    for name in metrics(view.cube, "residual"):
        fit, score = view.at(name).where(*where), view.scores.where(*where)
        counts = partings(view.cube, name, view.measure)
        counts = counts[(counts["split"] == split) & (counts["noise"] == noise)]
        swept = counts[counts["seed"] == 0].set_index("label")
        direct = [
            label
            for label in view.order
            if label not in swept.index and np.isfinite(own_scores(fit, label)).any()
        ]
        if not (len(swept) or direct):
            continue
        figure, panels = style.grid(len(swept) + bool(direct), height=2.1)
        last = len(view.budgets) - 1
        shown = sorted({0, last // 2, last}) if len(swept) else []
        looks: list[dict[str, Any]] = [
            {"color": c, "marker": "o"} for c in ("#c4c4c4", "#7d7d7d", "black")
        ]
        fits, scores = view.sweep(Measure.of(view.cube, name)), view.sweep()
        for panel, (label, row) in zip(panels, swept.iterrows(), strict=False):
            pairs = [
                [own_scores(side[at].where(*where), str(label)) for side in (fits, scores)]
                for at in shown
            ]
            _fit(panel, np.concatenate(pairs, axis=1))
            for pair, look in zip(pairs, looks, strict=False):
                panel.plot(*pair, **look, **DOTS, linestyle="none")
            parted = f"{row['parted']}/{row['pairs']} part" if row["pairs"] else "no pairs"
            parted = f"{row['start']} → {row['end']}: {parted}"
            panel.set_title(f"{plain(str(label), 26)}\n{parted}")
        if direct:
            pairs = [[own_scores(fit, label), own_scores(score, label)] for label in direct]
            _crosses(panels[-1], view, dict(zip(direct, pairs, strict=True)))
            style.head(panels[-1], "other methods" if len(swept) else view.place(*where))
        keys = [style.key(f"budget {view.budgets[at]}", **looks[n]) for n, at in enumerate(shown)]
        keys += view.palette.keys(direct, lines=False)
        yield Plate(
            f"residual_{name}",
            f"Context residual against future error: {view.place(*where)}",
            "Each dot is a case that has both numbers, for the first training seed. The two part "
            "when the residual falls while the forecast gets worse; titles count such cases "
            "between two budgets, of those scored at both. Methods without a budget are "
            "medians, with quartiles as bars.",
            style.finish(figure, name, view.measure.name, keys),
        )


def _fit(panel: Axes, points: Array) -> None:
    points = points[:, np.isfinite(points).all(0)]
    style.fit_axis(panel, "x", points[0], ticks=4)
    style.fit_axis(panel, "y", points[1])


def _crosses(panel: Axes, view: View, pairs: dict[str, list[Array]]) -> None:
    drawn = [np.empty((2, 0))]
    for label, pair in pairs.items():
        if (both := np.isfinite(pair).all(0)).any():
            x, y = quartiles = np.quantile(np.array(pair)[:, both], QUARTILES, axis=1).T
            bars = {"color": view.palette.colour(label), "linewidth": 0.7}
            panel.plot(x, [y[1]] * 3, [x[1]] * 3, y, **bars)  # type: ignore[arg-type]
            panel.plot(x[1], y[1], **view.palette.point(label), zorder=3)
            drawn.append(quartiles)
    _fit(panel, np.concatenate(drawn, axis=1))


def resolution(view: View) -> Iterator[Plate]:
    for name in metrics(view.cube, "resolution"):
        companion = view.cube[name].attrs["companion"]
        scores, split = view.at(name), view.splits[0]
        cases = (scores.cases["split"] == split).to_numpy()
        if not companion or np.isnan(ranks := view.cube.dataset[companion].values).all():
            continue
        levels = np.unique(ranks[np.isfinite(ranks)])
        norm = colors.Normalize(levels[0] - 0.5, levels[-1] + 0.5)
        scale = ScalarMappable(norm, colormaps["cividis_r"].resampled(int(np.ptp(levels)) + 1))
        rows = [scores.labels.index(label) for label in view.order]
        figure, panels = style.grid(
            len(scores.noise), height=style.row_height(view.order), sharey=True
        )
        style.name_rows(panels, view.order)
        for level, panel in enumerate(panels):
            own, left = ranks[rows, 0, level][:, cases], np.zeros(len(rows))
            for rank in levels[::-1]:
                shares = 100 * (own == rank).mean(1)
                some = np.flatnonzero(shares)
                panel.barh(
                    some,
                    shares[some],
                    0.75,
                    left[some],
                    color=scale.to_rgba(rank),
                    ec="white",
                    lw=0.4,
                )
                ink = "white" if norm(rank) > 0.4 else style.INK
                for row in np.flatnonzero(shares > 12).tolist():
                    middle = left[row] + shares[row] / 2
                    panel.text(middle, row, f"{rank:g}", color=ink, **style.IN_CELL)
                left += shares
            for row, values in enumerate(scores.values[rows, 0, level][:, cases]):
                style.beside(panel, row, f"{np.isfinite(values).sum()}/{len(values)}")
            panel.set(xlim=(0, 100), xticks=[0, 50, 100])
            style.head(panel, view.noise_title(scores.noise[level]))
        bar = figure.colorbar(scale, ax=panels, label=plain(companion), aspect=35, pad=0.02)
        bar.locator = ticker.MaxNLocator(integer=True)
        yield Plate(
            f"resolved_{name}",
            f"Resolved ranks: {name}",
            f"The rank of the readout from each {split} forecast, for the first training seed. "
            "Counts on the right are the cases that are resolved, which takes full rank. A bar "
            "falls short where forecasts failed.",
            style.finish(figure, f"{split} cases (%)"),
        )


def parameters(view: View) -> Iterator[Plate]:
    for name in metrics(view.cube, "readout"):
        scores, companion = view.at(name), view.cube[name].attrs["companion"]
        shown = [run for run in runs(scores) if np.isfinite(scores.values[run[2][:2]]).any()]
        if not (companion and shown):
            continue
        truths = view.cube.dataset[companion].values
        figure, panels = style.grid(len(scores.noise), sharex=True, sharey=True, height=2.3)
        drawn = []
        for level, panel in enumerate(panels):
            for label, seed, (position, _, _) in shown:
                at = (position, seed, level)
                medians = pd.Series(scores.values[at]).groupby(truths[at]).median()
                medians = medians[np.isfinite(medians)]
                look = DOTS if len(medians) > MOST_TRUTHS else {"markerfacecolor": "none"}
                panel.plot(medians.index, medians, **view.palette.point(label) | look)
                drawn.append(medians)
            style.head(panel, view.noise_title(scores.noise[level]))
        found = pd.concat(drawn)
        true, estimated = found.index.to_numpy(), found.to_numpy()
        for panel in panels:
            low, high = style.fit_axis(panel, "x", true, 4)
            diagonal = (np.geomspace if panel.get_xscale() == "log" else np.linspace)(
                low, high, 200
            )
            panel.plot(diagonal, diagonal, color=style.INK, linewidth=0.6, zorder=0)
            _signed_axis(panel, np.r_[true, estimated], true)
        keys = view.palette.keys((label for label, _, _ in shown), lines=False)
        yield Plate(
            f"readout_{name}",
            f"Readout against the truth: {name}",
            f"{view.cube[name].attrs['long_name']} Each mark is the median, unclipped, over the "
            "cases that share a true value, for one training seed.",
            style.finish(
                figure,
                f"true {name}",
                f"estimated {name}",
                [*keys, style.key("truth", linestyle="-", linewidth=0.6)],
            ),
        )


def _signed_axis(panel: Axes, values: Array, true: Array) -> None:
    """Logarithmic in both directions, where estimates of a wide range go negative."""
    if panel.get_xscale() != "log" or values.min() > 0:
        style.fit_axis(panel, "y", values)
        return
    threshold = 10 ** np.floor(np.log10(true[true > 0].min()))
    decades = np.log10(np.maximum([-values.min(), values.max()], threshold) / threshold).sum()
    panel.set_yscale("symlog", linthresh=threshold, linscale=max(0.5, decades / 7))
    panel.yaxis.get_major_locator().set_params(numticks=8)  # type: ignore[call-arg]
    panel.yaxis.set(major_formatter=style.Ticks(), minor_locator=ticker.NullLocator())
    panel.set_ylim(2 * min(values.min(), -threshold), 2 * values.max())
    panel.grid(axis="y")
