import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

import harness
from support import forecast, method


def fitted(trajectories, **options):
    one = method("nvar", **options)
    training = harness.Training(trajectories, 1.0, 8, 8, np.arange(len(trajectories)))
    one.fit(training, np.random.default_rng(0))
    return one


def plain_nvar(trajectories, context, horizon, delays, stride, degree, penalty):
    span = (delays - 1) * stride + 1
    windows = np.array([x[t - span : t + 1] for x in trajectories for t in range(span, len(x))])
    mean, spread = windows[:, -1].mean(axis=0), windows[:, -1].std(axis=0)
    windows = (windows - mean) / spread

    def terms(pasts):
        return PolynomialFeatures(degree).fit_transform(pasts[:, ::stride].reshape(len(pasts), -1))

    ridge = Ridge(penalty * len(windows), fit_intercept=False)
    ridge.fit(terms(windows[:, :-1]), windows[:, -1] - windows[:, -2])
    series = list((context - mean) / spread)
    for _ in range(horizon):
        series.append(series[-1] + ridge.predict(terms(np.array([series[-span:]])))[0])
    return np.array(series[-horizon:]) * spread + mean


@given(
    seed=st.integers(0, 999),
    channels=st.integers(1, 3),
    delays=st.integers(1, 3),
    stride=st.integers(1, 3),
    degree=st.integers(1, 3),
)
def test_nvar_equals_ridge_regression_on_polynomial_features(seed, channels, **options):
    rng = np.random.default_rng(seed)
    *trajectories, context = (50 + 3 * rng.normal(size=(rows, channels)) for rows in (200, 300, 8))
    found = forecast(fitted(trajectories, penalty=0.01, **options), [context], 3)
    assert_allclose(found[0], plain_nvar(trajectories, context, 3, penalty=0.01, **options), 1e-7)


def henon(start, rows):
    series = [0.0, start]
    while len(series) < rows:
        series.append(1 - 1.4 * series[-1] ** 2 + 0.3 * series[-2])
    return np.array(series)[:, None]


def test_nvar_learns_the_henon_map_from_trajectories_that_it_does_not_join():
    nvar, truth = fitted([henon(0.1, 200), henon(-0.3, 300)], penalty=0), henon(0.2, 40)
    assert_allclose(forecast(nvar, [truth[:30]], 10)[0], truth[30:], atol=1e-9)


def test_a_long_cycle_is_sampled_at_every_phase():
    wave = np.sin(2 * np.pi * np.arange(2002) / 20)[:, None]
    nvar = fitted([wave], degree=1, penalty=0, max_rows=100)
    assert_allclose(forecast(nvar, [wave[:8]], 30)[0], wave[8:38], atol=1e-9)


def test_many_channels_are_forecast_through_their_principal_coordinates():
    wave = 5 + np.sin(0.3 * np.arange(140)[:, None] + np.linspace(0, 6, 600))
    nvar = fitted([wave[:100]], degree=1, delays=1, rank=2, penalty=0)
    assert_allclose(forecast(nvar, [wave[100:120]], 20)[0], wave[120:], atol=1e-9)


def test_a_forecast_that_diverges_stays_failed_and_spares_the_other_cases():
    nvar, truth = fitted([henon(0.1, 200)], penalty=0), henon(0.2, 50)
    calm, wild = forecast(nvar, [truth[:30], 9 + truth[:30]], 20)
    assert_allclose(calm, truth[30:], atol=1e-6)
    assert np.isnan(wild[-1])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"delays": 9, "stride": 2}, "context of 17 rows"),
        ({"delays": 12, "degree": 1}, "training trajectory of 14 rows"),
        ({"delays": 4, "degree": 5}, "6,188 terms"),
    ],
)
def test_nvar_says_beforehand_why_it_cannot_run(options, reason):
    setting = harness.Setting(1, context_length=16, horizon=4, channels=3, longest_training=13)
    with pytest.raises(harness.Unsuitable, match=reason):
        method("nvar", **options).check(setting)
