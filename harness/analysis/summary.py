"""`harness.show`: each method's score, quartiles, failures and rank."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from harness.analysis.at_budget import at_budget
from harness.analysis.budgets import budgets_of
from harness.analysis.scores import Measure, Scores
from harness.cube.storage import CubeLike, open_cube
from harness.results import Status, summarise


def show(
    cube: CubeLike,
    *,
    metric: str | None = None,
    horizon: int | None = None,
    statistic: str | None = None,
    split: str | None = None,
    noise: float | None = None,
    problem: str | None = None,
    by_problem: bool = False,
    budget: int | None = None,
) -> pd.DataFrame:
    """The summary table: one row for each split, noise level, method and training seed.

    `score`, `q25` and `q75` count failures as worst, and `failures` counts them out of `total`.
    `score_of_successes` is the same statistic over the `scored` cases alone, and `worst_tenth`
    the mean of the worst tenth of those. `score` decides `rank`, within the track. In a suite,
    ranks are taken within each problem and `mean_rank` decides. Iterative methods are at the
    budget that validation chose, or at `budget`; `budget_from` says which.
    """
    [cube] = at_budget([open_cube(cube)], budget)
    scores = Scores.of(cube, Measure.of(cube, metric, horizon, statistic))
    rows = summary(scores.where(split, noise, problem), by_problem)
    return rows.join(budgets_of(rows, cube, problem))


def summary(scores: Scores, by_problem: bool = False) -> pd.DataFrame:
    measure, forecasts = scores.measure, records(scores, by_problem)
    cell = ["problem", "split", "noise"] if by_problem else ["split", "noise"]
    rows = forecasts.groupby([*cell, "track", "label", "seed"], observed=True)
    with np.errstate(invalid="ignore", over="ignore"):
        table = pd.DataFrame(
            {
                "score": rows["ranked"].agg(measure.statistic),
                "q25": _quantile(rows["ranked"], 0.25),
                "q75": _quantile(rows["ranked"], 0.75),
                "scored": rows["value"].count(),
                "failures": rows["failed"].sum(),
                "total": rows.size(),
                "score_of_successes": rows["value"].agg(measure.statistic),
                "worst_tenth": rows["value"].agg(_worst_tenth, measure.sign),
            }
        ).reset_index()
    standing = ranks(forecasts, measure, cell)
    table = table.merge(standing.reset_index(), how="left", on=[*cell, "track", "label"])
    if by_problem or not scores.is_suite:
        table = table.drop(columns=["mean_rank", "firsts", "problems"])
    table = table.sort_values([*cell, "track", "rank", "label", "seed"], ignore_index=True)
    table.insert(len(cell) + 1, "rank", table.pop("rank").astype("Int64"))
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    table.insert(len(cell), "noise_on", scores.noise_on)
    return table.assign(
        unavailable=table["label"].isin(np.array(scores.labels)[scores.unavailable]),
        **measure.columns,
    )


def _quantile(groups: "SeriesGroupBy[Any, Any]", share: float) -> pd.Series:
    """Interpolating next to a failure gives NaN, where it should give the failure."""
    lower, higher = (groups.quantile(share, side) for side in ("lower", "higher"))
    beside_failure = higher.where(np.isinf(higher), lower)
    return groups.quantile(share).where(np.isfinite(higher - lower), beside_failure)


def _worst_tenth(scores: pd.Series, sign: int) -> float:
    """A ruined minority shows here, however small, where the quartiles hide it."""
    losses = np.sort(sign * scores.dropna().to_numpy())
    return sign * summarise(losses[len(losses) * 9 // 10 :], "mean")


def records(scores: Scores, by_problem: bool = False) -> pd.DataFrame:
    """A row for each forecast. Names are categories, so that tables keep the protocol's order.

    Replicates count as one problem, unless `by_problem`.
    """
    problems = (
        scores.cases["problem"] if by_problem or scores.is_suite else [""] * len(scores.cases)
    )
    ran = scores.status != Status.not_run
    label, seed, noise, case = np.nonzero(ran)

    def named(names: list[str] | pd.Series, positions: np.ndarray) -> pd.Categorical:
        codes, distinct = pd.factorize(pd.Series(names))
        return pd.Categorical.from_codes(codes[positions], distinct)

    return pd.DataFrame(
        {
            "problem": named(problems, case),
            "split": named(scores.cases["split"], case),
            "noise": np.array(scores.noise, float)[noise],
            "track": named(scores.tracks, label),
            "label": named(scores.labels, label),
            "seed": seed,
            "value": scores.values[ran],
            "ranked": scores.ranked[ran],
            "failed": scores.failed[ran],
        }
    )


def ranks(forecasts: pd.DataFrame, measure: Measure, cell: list[str]) -> pd.DataFrame:
    """A method with several seeds stands where its median seed does. Fewer failures break ties."""
    contest = ["problem", "split", "noise", "track"]
    per_seed = forecasts.groupby([*contest, "label", "seed"], observed=True).agg(
        loss=("ranked", measure.statistic), failures=("failed", "mean")
    )
    standing = per_seed.groupby([*contest, "label"], observed=True).median()
    # Scores that agree to rounding error are tied.
    loss = standing["loss"].map(lambda value: float(f"{value:.9e}")) * measure.sign
    if measure.direction == "none":
        loss *= np.nan
    order = (loss.rank(method="dense") + standing["failures"] / 2).groupby(contest, observed=True)
    within = pd.DataFrame({"rank": order.rank(), "first": order.rank(method="min") == 1})
    overall = within.groupby([*cell, "track", "label"], observed=True).agg(
        mean_rank=("rank", "mean"), firsts=("first", "sum"), problems=("rank", "count")
    )
    rivals = overall["mean_rank"].groupby([*cell, "track"], observed=True)
    return overall.assign(rank=rivals.rank(method="min"))
