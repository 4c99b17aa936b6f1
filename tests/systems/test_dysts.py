import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from support import run, system

pytest.importorskip("dysts")


# One of each kind: plain, forced, with time in its field, post-processed, and written in Python.
# The benchmark compares them all.
@pytest.mark.parametrize(
    "name", ["Lorenz", "Duffing", "Torus", "ArnoldWeb", "BlinkingRotlet", "Colpitts"]
)
def test_a_flow_agrees_with_the_solver_of_dysts(name):
    from harness_plugins.systems import dysts_fields

    flow = dysts_fields.model(name)
    times, expected = flow.make_trajectory(30, return_times=True, method="DOP853")
    [actual] = dysts_fields.integrate(name, flow.ic[None], times[1], 29)
    assert_allclose(actual, expected[1:], atol=1e-7 * np.abs(expected).max())


def test_a_suite_is_timed_in_the_lyapunov_time_of_each_flow():
    cube = run("chaos_suite", overrides=["system.flows=[Lorenz, Duffing]"], only=["persistence"])
    from dysts.flows import Lorenz

    assert set(cube.problem.values) == {"Lorenz", "Duffing"}
    assert cube.time_step[0] == Lorenz().period / 100
    assert cube.time_unit[0] == 1 / Lorenz().maximum_lyapunov_estimated


def test_more_than_a_hundred_flows_are_there_and_the_others_say_why_not():
    assert len(system("dysts").problem_names()) == 126
    with pytest.raises(harness.InputError, match="delay equation"):
        system("dysts", flows="MackeyGlass")
