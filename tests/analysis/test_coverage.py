"""The statistics, by simulation. With `-s`, the measured rates are printed."""

import numpy as np
import pandas as pd
import pytest
from analysis.cubes import cube, in_groups
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import harness
from harness.analysis import intervals
from harness.analysis.comparison import regressions
from harness.analysis.intervals import Sample
from harness.analysis.units import Units

TRIALS = 2000
DIFFERENCE = 0.3
STATISTICS = pytest.mark.parametrize("statistic", ["mean", "median"])


def within_level(alarms):
    """Whether a true rate of 5% would give this many at least once in a thousand times."""
    return stats.binomtest(int(sum(alarms)), len(alarms), 0.05, "greater").pvalue > 1e-3


def simulate(draw, groups, statistic):
    """The coverage of a known difference, and whether each trial raised a false alarm."""
    rng = np.random.default_rng(0)
    coordinates = cube({"any": draw(rng)}, groups).dataset.coords
    names = ("problem", "group", "trajectory", "origin")
    units = Units.of(pd.DataFrame({name: coordinates[name] for name in names}), horizon=1)
    covered, alarms = [], []
    for _ in range(TRIALS):
        sample = units.sample(draw(rng))
        shifted = intervals.estimate(sample._replace(values=sample.values + DIFFERENCE), statistic)
        covered.append(shifted.low <= DIFFERENCE <= shifted.high)
        alarms.append(intervals.estimate(sample, statistic).p < 0.05)
    print(f" coverage {np.mean(covered):.1%}, false alarms {np.mean(alarms):.1%}")
    return np.mean(covered), alarms


@STATISTICS
@pytest.mark.parametrize("effect", [0, 1])
@pytest.mark.parametrize(("groups", "least", "most"), [(16, 0.93, 0.97), (5, 0.90, 0.99)])
def test_intervals_hold_their_level_in_groups(groups, least, most, effect, statistic):
    coverage, alarms = simulate(lambda rng: in_groups(rng, groups, effect), groups, statistic)
    assert least <= coverage <= most
    assert within_level(alarms)


@STATISTICS
@pytest.mark.parametrize(("origins", "correlation"), [(200, 0), (200, 0.9), (64, 0.5)])
def test_intervals_hold_their_level_in_a_recording(origins, correlation, statistic):
    def draw(rng):
        series = signal.lfilter([1], [1, -correlation], rng.standard_normal(origins + 100))
        return series[100:]

    coverage, alarms = simulate(draw, 1, statistic)
    assert 0.90 <= coverage <= 0.99
    assert within_level(alarms)


def test_a_suite_holds_its_level_though_its_problems_differ_in_scale():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    draws = (rng.lognormal(0, 2, 30)[units] * in_groups(rng, 30, 1, 4) for _ in range(TRIALS))
    found = [
        intervals.estimate(intervals.by_unit(Sample(d, units), "mean"), "median") for d in draws
    ]
    coverage = np.mean([one.low <= 0 <= one.high for one in found])
    alarms = [one.p < 0.05 for one in found]
    print(f" coverage {coverage:.1%}, false alarms {np.mean(alarms):.1%}")
    assert 0.93 <= coverage <= 0.98
    assert within_level(alarms)


@pytest.mark.parametrize(
    ("statistic", "centre", "least", "most"), [("median", 1, 0.93, 0.97), ("mean", np.e, 0.8, 0.9)]
)
def test_under_heavy_skew_only_the_median_holds_its_level(statistic, centre, least, most):
    coverage, _ = simulate(lambda rng: np.exp(in_groups(rng, 16, 1)) - centre, 16, statistic)
    assert least <= coverage <= most


@STATISTICS
def test_compare_reports_the_interval_on_groups_and_not_on_cases(statistic):
    rng = np.random.default_rng(1)
    base = 50 + in_groups(rng, 16, 5)
    rivals = {f"m{trial}": base + DIFFERENCE + in_groups(rng, 16, 1) for trial in range(200)}
    table = harness.compare(cube({"base": base} | rivals, statistic=statistic), baseline="base")
    rows = table[table["label"] != "base"]
    assert set(zip(rows["unit"], rows["units"], strict=True)) == {("groups", 16)}
    assert 0.91 <= ((rows["low"] <= DIFFERENCE) & (rows["high"] >= DIFFERENCE)).mean() <= 0.99


@pytest.mark.parametrize("effect", [0, 1])
def test_equal_methods_are_seldom_told_apart_though_the_leader_is_picked_from_the_data(effect):
    rng, alarms = np.random.default_rng(2), []
    for _ in range(50):
        table = harness.compare(cube({label: 9 + in_groups(rng, 16, effect) for label in "abcdef"}))
        alarms.append(table["verdict"].isin(["better", "worse"]).any())
    assert within_level(alarms)


def test_the_gate_trips_on_a_planted_regression_and_seldom_otherwise():
    rng, found, alarms = np.random.default_rng(3), [], []
    for _ in range(100):
        difficulty = in_groups(rng, 16, 1)
        before, after = (
            {label: np.exp(difficulty + 0.1 * in_groups(rng, 16, 0.5)) for label in "abcd"}
            for _ in range(2)
        )
        after["a"] *= 1.2
        tripped = set(regressions(harness.compare(cube(before), cube(after)))["label"])
        found.append("a" in tripped)
        alarms.append(bool(tripped - {"a"}))
    print(f" 20% regression found {np.mean(found):.0%}, false trips {np.mean(alarms):.0%}")
    assert np.mean(found) >= 0.95
    assert within_level(alarms)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_the_mean_is_a_t_test_on_group_means(seed, groups):
    rng = np.random.default_rng(seed)
    units = np.repeat(np.arange(groups), rng.integers(1, 9, groups))
    values = rng.normal(0.3, 1, len(units))
    ours = intervals.estimate(Sample(values, units), "mean")
    theirs = stats.ttest_1samp(pd.Series(values).groupby(units).mean(), 0)
    assert [ours.low, ours.high, ours.p] == pytest.approx(
        [*theirs.confidence_interval(), theirs.pvalue]
    )


@given(st.integers(0, 10**6))
def test_the_median_inverts_a_t_test_on_each_groups_share_below(seed):
    values = in_groups(np.random.default_rng(seed), 10, 1)
    ours = intervals.estimate(Sample(values, np.repeat(np.arange(10), 8)), "median")
    ordered = np.sort(values)
    shares = (values.reshape(10, 8, 1) <= ordered[:-1]).mean(1)
    accepted = np.flatnonzero(stats.ttest_1samp(shares, 0.5).pvalue >= 0.05)
    first, last = accepted[[0, -1]]
    assert ours.value == pytest.approx(np.median(values))
    assert ordered[first - 1] <= ours.low <= ordered[first + 1]
    assert ordered[last] <= ours.high <= ordered[last + 2]


def test_holm_steps_down_and_skips_what_was_not_tested():
    adjusted = intervals.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_the_bootstrap_has_the_variance_of_both_levels():
    values = in_groups(np.random.default_rng(4), 30, 0.3).reshape(30, 8)
    low, high = intervals.bootstrap(Sample(values.ravel(), np.repeat(np.arange(30), 8)), "mean")
    variance = (values.mean(1).var() + values.var(1).mean() / 8) / 30
    assert high - low == pytest.approx(2 * 1.96 * variance**0.5, rel=0.07)
