import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from harness_plugins.numerics import monomials, taylor
from references import sindy as reference
from support import simulated, system


@given(st.integers(1, 6))
def test_an_lds_case_follows_a_linear_map_with_the_stated_truth(dimension):
    options = {"training_trajectories": 1, "training_systems": 1, "heldout_systems": 1, "dt": 1.0}
    contexts, problem = simulated("lds", dimension=dimension, **options)
    truth, motion = problem.test.truth, contexts[-8:] - problem.test.truth["equilibrium"][-1]
    before, after = (rows.reshape(-1, dimension) for rows in (motion[:, :-1], motion[:, 1:]))
    operator = np.linalg.lstsq(before, after)[0]
    assert_allclose(before @ operator, after, atol=1e-12)
    assert_allclose(np.poly(operator), np.poly(np.exp(truth["eigenvalues"][-1])), atol=1e-9)


def test_the_field_obeys_advection_and_diffusion():
    pairs = {"pairs": [(3, 0.01)], "heldout_pairs": [], "dt": 1e-5, "points": 2048}
    [[before, now, after], *_], _ = simulated("advection_diffusion", 3, 1, **pairs)
    left, right = np.roll(now, 1), np.roll(now, -1)
    rate = -3 * (right - left) * 1024 + 0.01 * (right - 2 * now + left) * 2048**2
    assert_allclose((after - before) / 2e-5, rate, atol=1e-4 * np.abs(rate).max())
    assert np.abs(before).max() == pytest.approx(1, abs=0.01)


def lorenz96(time, x):
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("lorenz63", reference.lorenz),
        ("rossler", lambda t, s: [-s[1] - s[2], s[0] + 0.2 * s[1], 0.2 + s[2] * (s[0] - 5.7)]),
        ("lorenz96", lorenz96),
    ],
)
def test_a_flow_agrees_with_an_independent_solver(name, field):
    flow = system(name)
    [path] = flow.simulate(1, 1001, np.random.default_rng(0))
    assert_allclose(path[1:], reference.solve(field, path[0], flow.dt, 1000, 1e-13), atol=1e-6)


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 4))
def test_the_taylor_integrator_solves_any_polynomial_field(seed, channels, degree):
    rng, powers = np.random.default_rng(seed), monomials.powers_up_to(channels, degree)
    coefficients = rng.normal(0, 0.3, (channels, len(powers)))
    start = rng.uniform(-0.5, 0.5, channels)
    expected = reference.solve(lambda t, x: coefficients @ (x**powers).prod(axis=1), start, 0.1, 5)
    actual = taylor.integrate(powers, coefficients, start[None], 0.1, 5)[0]
    assert_allclose(actual, expected, atol=1e-10)


def test_a_blow_up_ends_that_case_alone():
    path = taylor.integrate(np.array([[2]]), np.ones((1, 1)), np.array([[1.0], [-1.0]]), 0.3, 6)
    times = 0.3 * np.arange(1, 7)
    assert_allclose(path[..., 0], [np.where(times < 1, 1 / (1 - times), np.nan), -1 / (1 + times)])


@pytest.mark.parametrize(
    ("name", "options", "known"), [("lorenz63", {"rho": 28.01}, 0.906), ("rossler", {}, 0.071)]
)
def test_a_measured_lyapunov_exponent_is_the_known_one(name, options, known):
    assert system(name, **options).exponent() == pytest.approx(known, rel=0.06)


def test_kuramoto_sivashinsky_agrees_with_an_independent_solver():
    flow = system("kuramoto_sivashinsky", points=48)
    [path] = flow.simulate(1, 21, np.random.default_rng(0))
    k = 2 * np.pi * np.arange(25) / 22

    def field(time, u):
        return np.fft.irfft((k**2 - k**4) * np.fft.rfft(u) - 0.5j * k * np.fft.rfft(u**2))

    assert path.std() > 0.5
    assert_allclose(path[1:], reference.solve(field, path[0], flow.dt, 20, 1e-7), atol=1e-3)
