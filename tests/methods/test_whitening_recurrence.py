import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from references.dmd import whitened_descent
from support import forecast, method, run, simulated


def weighted(weights, **options):
    one = method("whitening_recurrence", **options)
    one.weights = np.array(weights, float)
    return one


@pytest.mark.parametrize("seed", range(8))
def test_it_equals_attention_on_the_tokens(seed):
    rng = np.random.default_rng(seed)
    delays, stride, loops = map(int, rng.integers(1, [4, 4, 20]))
    weights = rng.uniform(0, [2, 1])
    # With 30 channels there are fewer tokens than features.
    states = rng.normal(3, 2, (2, 24, [2, 30][seed % 2])).cumsum(axis=1)
    one = weighted(weights, delays=delays, stride=stride, budget=loops)
    expected = [whitened_descent(rows, 5, delays, stride, *weights, loops) for rows in states]
    assert_allclose(forecast(one, states, 5), expected, rtol=1e-7, atol=1e-7)


def test_it_starts_as_gradient_descent():
    context = harness.Context(simulated("lds", noise=0.05, training_trajectories=1)[0][:4])
    ours = method("whitening_recurrence", steps=0, delays=1).forecast(context, 16)
    theirs = method("gd_dmd", centre=True, standardise=True, refit=False).forecast(context, 16)
    assert_allclose(ours.states, theirs.states, atol=1e-7)
    assert_allclose(ours.diagnostics["residual"], theirs.diagnostics["residual"], atol=1e-7)


@pytest.mark.parametrize("budget", [128, 5000])
def test_a_standing_wave_is_continued_in_any_unit_and_a_constant_stays(budget):
    wave = np.cos(0.3 * np.arange(128))[:, None] * [1e-6, 1e6, 0] + [0, 1e8, 7]
    path = forecast(weighted([1, 0.5], budget=budget), wave[None, :64], 64)[0]
    assert (np.abs(path - wave[64:]).max(axis=0) < [1e-10, 1e2, 1e-12]).all()


def test_its_gradient_equals_finite_differences():
    windows = simulated("lds", 48, training_trajectories=1)[0][:4]

    def loss(weights):
        return weighted(weights)._gradient(windows, 40, False, np.random.default_rng(0))

    at = np.array([0.8, 0.3])
    differences = [(loss(at + h)[0] - loss(at - h)[0]) / 2e-6 for h in 1e-6 * np.eye(2)]
    assert_allclose(loss(at)[1], differences, rtol=1e-5)


def test_training_halves_the_error_of_its_starting_weights():
    trained = {"name": "whitening_recurrence", "steps": 20, "budget": 128}
    system = {"name": "lds", "training_systems": 4, "training_trajectories": 2}
    methods = [trained, trained | {"label": "start", "steps": 0}]
    cube = run({"system": system, "seed": 7, "noise": [0, 0.05], "seeds": 1, "methods": methods})
    after, before = cube.nrmse.sel(horizon=128, seed=0).median("case", skipna=False)
    assert (after < before / 2).all() and not cube.status.any()
    assert cube.stochastic.values.tolist() == [1, 0]
