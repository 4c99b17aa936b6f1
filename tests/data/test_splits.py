import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import harness
import support
from support import run


def windows(cases, start, stop):
    """The values from `start` to `stop` rows after each origin: (case, row)."""
    pairs = zip(cases.trajectories, cases.origins, strict=True)
    return np.array([one[row + start : row + stop, 0] for one, rows in pairs for row in rows])


@given(st.integers(40, 3000), st.sets(st.floats(0, 0.999), max_size=5))
def test_the_parts_follow_each_other_in_time_and_nothing_crosses_a_gap(read, rows, gaps):
    clock = np.arange(float(rows))
    clock[[int(gap * rows) for gap in gaps]] = np.nan
    reading = read(clock)
    problem, context, horizon = reading.problem, *map(reading.defaults.get, ("context", "horizon"))
    validation, test = (windows(cases, 0, horizon) for cases in (problem.validation, problem.test))
    assert problem.training[-1].max() < validation.min() <= validation.max() < test.min()
    spans = [
        *windows(problem.validation, -context, horizon),
        *windows(problem.test, -context, horizon),
    ]
    assert all((np.diff(one.ravel()) == 1).all() for one in (*problem.training, *spans))


def test_ten_trajectories_are_divided_whole(read):
    runs = [np.full((30 + index, 1), float(index)) for index in range(10)]
    problem = read(runs).problem
    parts = (problem.training, problem.validation.trajectories, problem.test.trajectories)
    assert [[one[0, 0] for one in part] for part in parts] == [[0, 1, 2, 3, 4, 5], [6, 7], [8, 9]]
    assert len(read(runs, split_by="time").problem.training) == 10


def test_origins_are_capped_and_spread_over_the_whole_part(read):
    problem = read(np.arange(100_000.0)).problem
    (validation,), (test,) = problem.validation.origins, problem.test.origins
    assert (len(validation), len(test)) == (64, 200)
    assert np.diff(np.r_[80_000, test, 100_000]).max() <= 100


def test_a_horizon_that_does_not_fit_names_the_options_that_mend_it():
    with pytest.raises(harness.InputError, match="longest stretch has 20 rows.*horizon=N"):
        run(np.arange(100.0), overrides=["horizon=21"])


def test_nothing_after_an_origin_changes_a_context_a_choice_or_an_earlier_score():
    def witness(context, horizon):
        support.SEEN.append(context.states)
        return np.zeros((1, horizon, 2))

    def outcome(states):
        support.SEEN.clear()
        cube = run(states, methods=[witness], overrides=["noise=0.1"], cache=False)
        return cube, np.concatenate(support.SEEN[-cube.sizes["case"] :])

    states = np.random.default_rng(0).normal(size=(100, 2)).cumsum(axis=0)
    cube, contexts = outcome(states)
    origin, horizon = 90, int(cube["horizon"].max())
    changed, changed_contexts = outcome(np.r_[states[:origin], 1e3 + 50 * states[origin:]])

    origins = cube["origin"].values
    is_same = (contexts == changed_contexts).all(axis=(1, 2))
    assert_array_equal(is_same, origins <= origin)
    assert harness.table(cube, "validation").equals(harness.table(changed, "validation"))
    scores, changed_scores = (one["scaled_rmse"].sel(horizon=horizon) for one in (cube, changed))
    is_same = (scores == changed_scores).all(["label", "seed", "noise"])
    assert_array_equal(is_same, origins + horizon <= origin)
