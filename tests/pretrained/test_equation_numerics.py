import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from harness_plugins.numerics import equation_losses as losses
from harness_plugins.numerics.equation_network import EquationNetwork
from harness_plugins.numerics.gru import Unrolled
from harness_plugins.numerics.quadratic import Standardised

seeds = st.integers(0, 2**32 - 1)


def terms(state):
    entries = [1.0, *state]
    return np.array([a * b for i, a in enumerate(entries) for b in entries[i:]])


def solution(coefficients, start, times):
    def field(_, state):
        return coefficients @ terms(state)

    return solve_ivp(field, (0, times[-1]), start, t_eval=times, rtol=1e-11, atol=1e-12).y.T


@pytest.mark.parametrize(("cases", "steps", "memory"), [(1, 1, 0), (130, 90, 0), (3, 90, 5)])
def test_the_unrolled_gru_has_the_values_and_gradients_of_pytorchs(cases, steps, memory):
    torch.manual_seed(0)
    gru, rows = torch.nn.GRU(4, 8, batch_first=True), torch.randn(cases, steps, 4)
    gru.bias_hh_l0.data[8:16] += memory  # An update gate near 1 keeps early gradients alive.
    unrolled, weights = Unrolled(gru, rows), torch.randn(cases, 8)
    for _ in range(2):  # The second pass reuses the buffers.
        ours, theirs = (
            [last, *torch.autograd.grad((last * weights).sum(), list(gru.parameters()))]
            for last in (unrolled(), gru(rows)[1][0])
        )
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5)
        gru.weight_hh_l0.data *= 1.5


@given(seeds, st.integers(1, 4))
def test_the_physical_equation_is_the_standardised_one_in_other_coordinates(seed, channels):
    rng = np.random.default_rng(seed)
    states = rng.normal(rng.normal(0, 5, channels), rng.uniform(0.1, 9, channels), (1, 9, channels))
    contexts, point = Standardised.of(states, 0.3), rng.normal(size=channels)
    coefficients = rng.normal(size=(1, channels, len(terms(point))))
    gain, change = contexts.to_physical()
    mean, spread = states[0].mean(axis=0), states[0].std(axis=0)
    expected = spread / (8 * 0.3) * (coefficients[0] @ terms((point - mean) / spread))
    assert_allclose((gain * coefficients @ change)[0] @ terms(point), expected, rtol=1e-7)


@pytest.mark.parametrize(("rows", "tolerance"), [("strong_rows", 0.02), ("weak_rows", 1e-4)])
def test_the_true_equation_leaves_no_residual(rows, tolerance):
    lorenz = np.zeros((3, 10))
    lorenz[0, [1, 2]], lorenz[1, [1, 2, 6]], lorenz[2, [3, 5]] = (
        (-10, 10),
        (28, -1, -1),
        (-8 / 3, 1),
    )
    contexts = Standardised.of(solution(lorenz, [-5, -7, 20], np.arange(128) * 0.01)[None], 0.01)
    gain, change = contexts.to_physical()
    library, rates = getattr(contexts, rows)()
    residual = library @ (lorenz / gain @ np.linalg.inv(change)).mT - rates
    assert np.abs(residual).max() < tolerance * np.abs(rates).max()


@pytest.mark.parametrize("length", [6, 128])
def test_both_rollouts_follow_an_independent_solver(length):
    rng = np.random.default_rng(0)
    contexts = Standardised.of(rng.normal(3, 2, (1, length, 3)), 0.01)
    coefficients, start = rng.normal(0, 0.2, (1, 3, 10)), contexts.states[:, -1]
    expected = solution(coefficients[0], start[0], np.arange(1, 6) / (length - 1))
    future = (contexts.roll_out(coefficients, 5) - contexts.mean) / contexts.spread
    arguments = torch.tensor(coefficients), torch.tensor(start), contexts.step, 5, contexts.substeps
    assert_allclose(future[0], expected, atol=1e-6)
    assert_allclose(losses.bounded_rollout(*arguments)[0], expected, atol=1e-6)


def test_a_forecast_that_blows_up_is_not_held_at_the_bound_of_training():
    contexts = Standardised.of(np.linspace(0, 1, 21)[None, :, None], 1.0)
    assert np.isnan(contexts.roll_out(np.array([[[0.0, 0, 5]]]), 20)[0, -1])


@given(seeds, st.sampled_from([10.0, 1e3, 1e8]))
def test_a_diverging_rollout_leaves_every_gradient_finite_and_the_others_unchanged(seed, size):
    rng = np.random.default_rng(seed)
    starts, tame = (torch.tensor(rng.normal(0, 0.3, s)).float() for s in [(2, 3), (2, 3, 10)])

    def gradient(coefficients):
        path = losses.bounded_rollout(coefficients.requires_grad_(), starts, 1 / 127, 32, 1)
        loss = losses.pseudo_huber(path).mean()
        assert loss.isfinite()
        return torch.autograd.grad(loss, coefficients)[0]

    wild = gradient(tame * torch.tensor([1, size / 0.3])[:, None, None])
    assert wild.isfinite().all()
    assert wild[0].any()
    assert torch.equal(wild[0], gradient(tame)[0])


@given(seeds)
def test_the_mmd_is_the_tapered_double_sum(seed):
    path, truth = np.random.default_rng(seed).normal(size=(2, 7, 3))
    u = np.linspace(0, 1, 7)[1:-1]
    taper = np.exp(-1 / (u * (1 - u)))
    signed = list(zip([*taper, *-taper] / taper.sum(), [*path[1:-1], *truth[1:-1]], strict=True))
    expected = sum(
        v * w / (1 + np.sum((a - b) ** 2) / bandwidth**2) / 4
        for v, a in signed
        for w, b in signed
        for bandwidth in (0.5, 1, 2, 4)
    )
    found = losses.birkhoff_mmd(torch.tensor(path[None]), torch.tensor(truth[None]))
    assert_allclose(found, [expected], rtol=1e-9)


def test_pseudo_huber_has_its_closed_form():
    errors = np.array([0, 0.5, -30, 1e4])
    expected = 100 * (np.sqrt(1 + errors**2 / 100) - 1)
    assert_allclose(losses.pseudo_huber(torch.tensor(errors)), expected)


def test_disagreement_is_measured_within_groups_alone():
    coefficients = torch.tensor([1.0, 50, 3, 50])[:, None, None]
    found = losses.disagreement(coefficients, torch.tensor([0, 1, 0, 1]))
    assert_allclose(found, (1 / (1 + 5) + 0) / 2)


def test_a_term_off_the_support_is_exactly_zero_and_can_still_learn():
    network = EquationNetwork(3, 0, 8)
    coefficients, probability = network(torch.linspace(-1, 1, 8)[None], torch.empty(1, 0))
    assert torch.equal(coefficients != 0, probability > 0.5)
    assert 0 < coefficients.count_nonzero() < 30
    coefficients.sum().backward()
    assert network.support_head.bias.grad.all()
