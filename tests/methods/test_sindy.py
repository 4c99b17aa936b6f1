import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from references import sindy as reference
from support import forecast, method, run, system


@functools.cache
def data(name="lorenz63", noise=0.01, count=6, **options):
    """Noisy trajectories of unequal lengths, and their system."""
    flow, rng = system(name, **options), np.random.default_rng(3)
    clean = flow.simulate(count, 1200, rng)
    noisy = clean + noise * clean.std(axis=(0, 1)) * rng.standard_normal(clean.shape)
    return [states[: 1200 - 37 * index] for index, states in enumerate(noisy)], flow


def fitted(name, trajectories, flow, **options):
    one = method(name, **options)
    groups = np.zeros(len(trajectories))
    one.fit(harness.Training(trajectories, flow.dt, 1, 1, groups, form=flow.form()), None)
    return one


def truth(flow, model):
    form = flow.form()
    rows = [model.powers.tolist().index(row) for row in form.powers.tolist()]
    coefficients = np.zeros_like(model.coefficients)
    coefficients[:, rows] = form.coefficients(flow.parameters())
    return coefficients


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("sindy_strong", {"degree": 3}, lambda x: reference.strong(x, 0.01, 3)),
        ("sindy_strong", {"threshold": 2}, lambda x: reference.strong(x, 0.01, 2, 2)),
        (
            "sindy_strong",
            {"derivative": "central"},
            lambda x: reference.strong(x, 0.01, 2, 0, True),
        ),
        ("sindy_weak", {}, lambda x: reference.weak(x, 0.01)),
        ("sindy_weak_weighted", {}, lambda x: reference.weak(x, 0.01, True)),
    ],
)
def test_coefficients_equal_those_of_pysindy_on_the_same_rows(name, options, expected):
    trajectories, flow = data()
    actual = fitted(name, trajectories, flow, **options).fitted.coefficients
    assert_allclose(actual, expected(trajectories), atol=1e-8)


def test_integral_matching_equals_its_three_regressions():
    trajectories, flow = data()
    actual = fitted("integral_matching", trajectories, flow).fitted.diagnostics["parameters"]
    assert_allclose(actual, reference.integral_matching(trajectories, 0.01), rtol=1e-10)


def test_uniform_weights_give_the_weak_form_exactly():
    weak = fitted("sindy_weak", *data()).fitted.coefficients
    uniform = fitted("sindy_weak_weighted", *data(), weights="uniform").fitted.coefficients
    assert np.array_equal(weak, uniform)


@pytest.mark.parametrize(
    "flow",
    [
        {"sigma": 10.37, "rho": 28.61, "beta": 2.713, "noise": 0.05, "count": 16},
        {"name": "rossler"},
        {"name": "lorenz96"},
    ],
)
def test_maximum_likelihood_finds_the_true_terms_and_beats_the_weak_form(flow):
    trajectories, flow = data(**flow)
    weak, best = (fitted(name, trajectories, flow).fitted for name in ("sindy_weak", "sindy_ml"))
    true = truth(flow, best)
    assert np.array_equal(best.coefficients != 0, true != 0)
    assert np.linalg.norm(best.coefficients - true) < np.linalg.norm(weak.coefficients - true) / 5
    assert best.diagnostics["converged"] and best.diagnostics["misfit"] == pytest.approx(1, abs=0.1)


def test_segments_that_blow_up_from_a_poor_start_are_shortened():
    trajectories, flow = data(name="rossler", noise=0.05)
    best = fitted("sindy_ml", trajectories, flow, segment=50).fitted
    assert best.diagnostics["converged"]
    assert_allclose(best.coefficients, truth(flow, best), atol=0.05)


def test_a_fit_that_does_not_converge_says_so_in_the_cube():
    class Walks(harness.System):
        def problem(self, name, context, horizon, rng):
            walks = rng.standard_normal((4, 1500, 2)).cumsum(axis=1)
            return harness.Problem(dt=1.0, training=walks[:3], test=harness.Cases(walks[3:]))

    cube = run({"system": Walks, "metrics": "mse", "methods": ["sindy_ml"]})
    assert (cube["diagnostics"].converged == 0).all()


def test_a_fit_on_the_context_serves_that_case_alone():
    contexts = [data(noise=0, rho=rho)[0][0][:560] for rho in (28, 40)]
    actual = forecast(
        "sindy_weak", np.array(contexts)[:, :512], 48, 0.01, fit_on="context", exponent=4
    )
    assert_allclose(actual, np.array(contexts)[:, 512:], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sindy_weak", {"optimizer": {"class": "SR3", "reg_weight_lam": 1e-3}}),
        ("sindy_weak", {"library": {"class": "PolynomialLibrary", "include_bias": False}}),
        (
            "sindy_weak",
            {
                "library": {
                    "class": "ConcatLibrary",
                    "libraries": [{"class": "PolynomialLibrary"}, {"class": "FourierLibrary"}],
                }
            },
        ),
        (
            "pysindy",
            {
                "model": {
                    "class": "SINDy",
                    "differentiation_method": {"class": "FiniteDifference", "order": 4},
                }
            },
        ),
    ],
)
def test_parts_of_pysindy_can_be_named(name, options):
    (first, *others), flow = data(noise=0)
    actual = forecast(fitted(name, others, flow, **options), [first[:1]], 20, flow.dt)
    assert_allclose(actual[0], first[1:21], atol=0.02)


def test_a_fitted_blow_up_is_a_recorded_failure_with_its_equation():
    class Explosive(harness.System):
        def problem(self, name, context, horizon, rng):
            times = 0.01 * np.arange(300)[:, None]
            training = [1 / (1 / start - times) for start in (0.1, 0.2, 0.25)]
            return harness.Problem(
                dt=0.01, training=training, test=harness.Cases([np.ones((201, 1))])
            )

    entry = {"name": "sindy_strong", "derivative": "central", "threshold": 1e-3}
    cube = run(
        {"system": Explosive, "context": 1, "horizon": 200, "metrics": "mse", "methods": entry}
    )
    assert cube.status.item() in (1, 2) and cube.failed_at.item() in (100, 101)
    assert_allclose(cube["problems/0/equations"].coefficients.squeeze(), [0, 0, 1], atol=1e-5)
