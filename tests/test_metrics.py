import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import harness
from support import run

TIMES = 0.01 * np.arange(600)
CIRCLE = np.c_[np.cos(2 * np.pi * TIMES), np.sin(2 * np.pi * TIMES)]
FUTURE = CIRCLE[200:]


class Circle(harness.System):
    """A rotation at 1 Hz. Its training data have mean 0 and a total variance of 1."""

    def problem(self, name, context, horizon, rng):
        truth = {"eigenvalues": [[2j * np.pi, -2j * np.pi]], "equilibrium": [[3.0, 0.0]]}
        equations = harness.Equations(("x0", "x1"), np.array([[[0, -4.0], [3.0, 0]]]))
        test = harness.Cases([CIRCLE], truth=truth, equations=equations)
        return harness.Problem(dt=0.01, training=[-CIRCLE], test=test, time_unit=2.0)


def scored(result, *metrics):
    protocol = {"system": Circle, "context": 200, "horizon": 400, "metrics": ["mse", *metrics]}
    cube = run(protocol | {"methods": [lambda context, horizon: result]}, cache=False)
    return cube.to_dataset().isel(label=0, seed=0, noise=0, case=0, horizon=-1)


def test_pointwise_errors_have_their_closed_forms():
    names = ["nrmse", "nrmse_centered", "scaled_rmse", "context_scaled_mse"]
    scores = scored(1.5 * FUTURE[None], *names)
    assert [scores[name] for name in ["mse", *names]] == pytest.approx(
        [0.125, 0.5, 0.5 / np.sqrt(10), 0.5, 0.25]
    )


def test_the_spectral_readout_is_per_unit_time_and_unresolved_below_full_rank():
    assert scored(FUTURE[None], "spectral_error").spectral_error < 1e-9
    doubled = scored(np.tile(CIRCLE[::2], (2, 1))[None, :400], "spectral_error")
    assert doubled.spectral_error == pytest.approx(2 * np.pi)
    still = scored(np.ones((1, 400, 2)), "spectral_error")
    assert np.isnan(still.spectral_error) and still.spectral_rank == 1


@pytest.mark.parametrize(("after", "steps"), [(0.0, 400), (0.44, 400), (0.45, 51), (np.nan, 51)])
def test_valid_prediction_time_ends_at_the_first_crossing_or_is_censored(after, steps):
    scores = scored((FUTURE + np.where(np.arange(400) < 50, 0, after)[:, None])[None], "vpt")
    assert scores.vpt == pytest.approx(steps * 0.01 / 2) and scores.vpt_censored == (steps == 400)


def test_a_late_blow_up_keeps_the_time_that_it_earned():
    offsets = np.select([np.arange(400) < 10, np.arange(400) < 300], [0, 1], np.inf)
    scores = scored((FUTURE + offsets[:, None])[None], "vpt")
    assert scores.vpt == pytest.approx(0.055) and scores.failed_at == 301 and np.isnan(scores.mse)


@given(st.integers(0, 999))
def test_wasserstein_agrees_with_scipy(seed):
    forecast = np.random.default_rng(seed).normal(size=(400, 2))
    expected = np.mean([wasserstein_distance(forecast[:, c], FUTURE[:, c]) for c in range(2)])
    assert scored(forecast[None], "wasserstein").wasserstein == pytest.approx(expected * np.sqrt(2))


@pytest.mark.parametrize("name", ["wasserstein", "spectrum_distance"])
def test_attractor_scores_forgive_phase_and_never_growth(name):
    shifted, still, slow, fast = (
        scored(states[None], name)[name]
        for states in (
            -FUTURE,
            0 * FUTURE,
            *(FUTURE * g ** np.arange(400)[:, None] for g in (1.01, 1.5)),
        )
    )
    assert shifted < 1e-9 < still < slow and np.isnan(fast)


def test_equations_are_compared_over_the_terms_of_both():
    found = harness.Equations(("x1", "1"), np.array([[[-4.0, 4.0], [0, 0]]]))
    result = harness.Forecast(FUTURE[None], {"residual": np.array([0.5])}, found)
    scores = scored(result, "coefficient_error", "support_f1", "context_residual")
    assert (scores.coefficient_error, scores.support_f1) == (1, 0.5)
    assert scores.context_residual == pytest.approx(0.5 * np.sqrt(2))
    assert np.isnan(scored(FUTURE[None], "support_f1").support_f1)
