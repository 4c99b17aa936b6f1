import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from harness_plugins.systems import quadratic_families as families

ONE, X, Y, Z, XX, XY, XZ, YY, YZ, ZZ = range(10)


def field(_, state, coefficients):
    x, y, z = state
    return coefficients @ [1, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z]


def draws(family):
    """200 equations (equation, term, draw) of a family, as the system makes them."""
    cases = families.QuadraticFamilies(starts=1)._cases(family, 200, 2, np.random.default_rng(0))
    return np.moveaxis(cases.equations.coefficients, 0, -1)


def assert_spans(values, low, high):
    margin = 0.05 * (high - low)
    assert low - 1e-9 <= values.min() < low + margin
    assert high - margin < values.max() <= high + 1e-9


def assert_form(equations, speed, formula):
    x, y, z = state = np.array([0.3, -1.1, 0.7])
    found = field(0, state, np.moveaxis(equations, -1, 0)).T
    assert_allclose(found / speed, np.broadcast_arrays(*formula(x, y, z)))


@pytest.fixture(scope="module")
def problem():
    return families.QuadraticFamilies().problem("main", 128, 32, np.random.default_rng(1))


def test_the_sets_have_the_studys_sizes_with_two_starts_to_an_equation(problem):
    assert np.shape(problem.training) == (1024, 160, 3)
    assert np.bincount(problem.training_groups).tolist() == [2] * 512
    assert np.abs(problem.training).max() <= 1e4
    assert np.ptp(problem.training, axis=1).min() > 0
    for cases, count in [(problem.validation, 128), (problem.test, 16)]:
        coefficients, paths = cases.equations.coefficients, cases.trajectories
        assert paths.shape == (count, 160, 3)
        assert len(set(cases.groups)) == len(np.unique(coefficients, axis=0)) == count // 2
        assert (coefficients[::2] == coefficients[1::2]).all()
        assert (paths[::2] != paths[1::2]).all()


def test_cases_follow_their_equations(problem):
    times = 0.01 * np.arange(160)
    for cases in (problem.validation, problem.test):
        path, own = cases.trajectories[-1], (cases.equations.coefficients[-1],)
        solved = solve_ivp(field, (0, 1.6), path[0], "DOP853", times, args=own, rtol=1e-12, atol=0)
        assert_allclose(path, solved.y.T, atol=1e-6)


def test_rossler_has_its_form_and_ranges():
    e = draws(families._TRAINING[0])
    speed = e[1, X]
    a, b, c = e[1, Y] / speed, e[2, ONE] / speed, -e[2, Z] / speed
    assert_form(e, speed, lambda x, y, z: (-y - z, x + a * y, b + z * (x - c)))
    for one in [(speed, 2.5, 4), (a, 0.12, 0.28), (b, 0.12, 0.3), (c, 4.5, 6)]:
        assert_spans(*one)


def test_chen_has_its_form_and_ranges():
    e = draws(families._TRAINING[1])
    speed = e[2, XY]
    a, b, c = e[0, Y] / speed, -e[2, Z] / speed, e[1, Y] / speed
    assert_form(e, speed, lambda x, y, z: (a * (y - x), (c - a - z) * x + c * y, x * y - b * z))
    for one in [(speed, 0.2, 0.32), (a, 32, 38), (b, 2.6, 3.4), (c, 26, 30)]:
        assert_spans(*one)


def test_lorenz_has_its_form_and_ranges():
    e = draws(families._HELDOUT)
    sigma, rho, beta = e[0, Y], e[1, X], -e[2, Z]
    assert_form(e, 1, lambda x, y, z: (sigma * (y - x), x * (rho - z) - y, x * y - beta * z))
    for one in [(sigma, 8, 12), (rho, 24, 32), (beta, 2.2, 3.1)]:
        assert_spans(*one)


def test_sprott_b_has_its_form_and_ranges():
    e = draws(families._VALIDATION)
    speed = -e[2, XY]
    a, b, c = e[0, YZ] / speed, e[1, X] / speed, e[2, ONE] / speed
    assert_form(e, speed, lambda x, y, z: (a * y * z, b * (x - y), c - x * y))
    for one in [(speed, 1.3, 2.2), (a, 0.8, 1.2), (b, 0.8, 1.2), (c, 0.8, 1.2)]:
        assert_spans(*one)


def test_lotka_volterra_is_competitive():
    rng = np.random.default_rng(0)
    e = np.stack([families._TRAINING[2].draw(rng) for _ in range(200)], axis=-1)
    assert np.count_nonzero(e) == 12 * 200
    assert_spans(e[[0, 1, 2], [X, Y, Z]], 0.6, 1.5)
    assert_spans(-e[[0, 1, 2], [XX, YY, ZZ]], 0.7, 1.3)
    assert_spans(-e[[0, 0, 1, 1, 2, 2], [XY, XZ, XY, YZ, XZ, YZ]], 0.08, 0.45)


def test_a_random_equation_is_a_damped_rotation_with_three_products_in_each_line():
    e = draws(families._TRAINING[3])
    assert_allclose(e[[0, 0, 1], [Y, Z, Z]], -e[[1, 2, 2], [X, X, Y]])
    assert_spans(-e[[0, 1, 2], [X, Y, Z]], 0.4, 1.5)
    assert_spans(e[:, ONE], -0.5, 0.5)
    assert_spans(e[:, XX:], -0.12, 0.12)
    assert (np.count_nonzero(e[:, XX:], axis=1) == 3).all()
