import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import harness
from support import forecast, method


def parrot(rows, motif, horizon):
    scaled = rows / rows.std(axis=0)
    ends = range(motif, len(rows) - motif + 1)
    end = min(ends, key=lambda end: np.linalg.norm(scaled[end - motif : end] - scaled[-motif:]))
    series = list(rows)
    for step in range(horizon):
        series.append(series[end + step])
    return series[len(rows) :]


@given(st.integers(0, 999), st.integers(1, 8), st.integers(1, 30), st.integers(1, 3))
def test_it_equals_a_search_of_every_motif(seed, motif, spare, channels):
    states = np.random.default_rng(seed).normal(size=(3, 2 * motif + spare, channels))
    states = states * 1000.0 ** np.arange(channels) + 1e4
    expected = [parrot(rows, motif, 50) for rows in states]
    assert_array_equal(forecast("parroting", states, 50, motif=motif), expected)


def test_a_cycle_of_any_shape_is_continued_exactly():
    series = np.tile(np.random.default_rng(0).normal(size=(1, 23, 2)), (1, 9, 1))
    assert_array_equal(forecast("parroting", series[:, :64], 100), series[:, 64:164])


def test_a_constant_is_continued():
    assert_array_equal(forecast("parroting", np.full((1, 64, 1), 7), 3), np.full((1, 3, 1), 7))


def test_the_context_must_hold_two_motifs():
    setting = harness.Setting(dt=1, context_length=16, horizon=4, channels=1)
    method("parroting", motif=8).check(setting)
    with pytest.raises(harness.Unsuitable, match="18 rows"):
        method("parroting", motif=9).check(setting)
