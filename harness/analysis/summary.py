"""`harness.show`: each method's score, quartiles, failures and rank."""

import numpy as np
import pandas as pd

from harness.analysis.scores import Measure, Scores
from harness.cube.storage import CubeLike, open_cube
from harness.results import Status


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
) -> pd.DataFrame:
    """The summary table: one row for each split, noise level, method and training seed.

    `score`, `q25` and `q75` describe the `scored` cases, and `failures` counts out of `total`.
    `ranking_score` is the same statistic with failures as worst, and decides `rank`, within the
    track. With several problems, ranks are taken within each and `mean_rank` decides.
    """
    cube = open_cube(cube)
    scores = Scores.of(cube, Measure.of(cube, metric, horizon, statistic))
    return summary(scores.where(split, noise, problem), by_problem)


def summary(scores: Scores, by_problem: bool = False) -> pd.DataFrame:
    measure, forecasts = scores.measure, records(scores)
    cell = ["problem", "split", "noise"] if by_problem else ["split", "noise"]
    rows = forecasts.groupby([*cell, "track", "label", "seed"], observed=True)
    with np.errstate(invalid="ignore", over="ignore"):
        table = pd.DataFrame(
            {
                "score": rows["value"].agg(measure.statistic),
                "q25": rows["value"].quantile(0.25),
                "q75": rows["value"].quantile(0.75),
                "scored": rows["value"].count(),
                "failures": rows["failed"].sum(),
                "total": rows.size(),
                "ranking_score": rows["ranked"].agg(measure.statistic),
            }
        ).reset_index()
    standing = ranks(forecasts, measure, cell)
    table = table.merge(standing.reset_index(), how="left", on=[*cell, "track", "label"])
    if by_problem or scores.cases["problem"].nunique() == 1:
        table = table.drop(columns=["mean_rank", "firsts", "problems"])
    table = table.sort_values([*cell, "track", "rank", "label", "seed"], ignore_index=True)
    table.insert(len(cell) + 1, "rank", table.pop("rank").astype("Int64"))
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    return table.assign(
        unavailable=table["label"].isin(np.array(scores.labels)[scores.unavailable]),
        **measure.columns,
    )


def records(scores: Scores) -> pd.DataFrame:
    """A row for each forecast. Names are categories, so that tables keep the protocol's order."""
    ran = scores.status != Status.not_run
    label, seed, noise, case = np.nonzero(ran)

    def named(names: list[str] | pd.Series, positions: np.ndarray) -> pd.Categorical:
        codes, distinct = pd.factorize(pd.Series(names))
        return pd.Categorical.from_codes(codes[positions], distinct)

    return pd.DataFrame(
        {
            "problem": named(scores.cases["problem"], case),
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
