import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import harness
from harness_plugins.numerics import adaptation
from harness_plugins.numerics.fourier import Modes
from references import eager
from support import forecast, method, run, simulated

FEW = {"training_trajectories": 1, "validation_trajectories": 1, "test_trajectories": 1}


def fields(noise=0.0, **options):
    contexts, problem = simulated("advection_diffusion", 32, 128, noise, **FEW | options)
    return contexts, np.array(problem.test.trajectories)[:, 32:]


def error(predicted, future):
    return np.linalg.norm(predicted - future, axis=(1, 2)) / np.linalg.norm(future, axis=(1, 2))


@pytest.mark.parametrize("name", ["fourier_ls", "fourier_ml", "advection_diffusion_fit"])
def test_a_clean_field_is_forecast_to_rounding(name):
    contexts, future = fields()
    assert error(forecast(name, contexts, 128), future).max() < 1e-12


def test_each_further_piece_of_structure_resists_noise_better():
    contexts, future = fields(0.05, test_trajectories=4)
    direct, likely, tied = (
        np.median(error(forecast(name, contexts, 128), future))
        for name in ("fourier_ls", "fourier_ml", "advection_diffusion_fit")
    )
    assert 0.014 < direct < 0.023 and likely < direct / 2 and tied < direct / 5


def travelling(cases, steps, weak, growth):
    """A wave of size 1, and one of size `weak` that grows."""
    phase = np.random.default_rng(0).uniform(0, 2 * np.pi, (cases, 1, 1))
    time = np.arange(steps)[:, None]
    angle = 2 * np.pi * np.arange(16) / 16 + phase - 0.05 * time
    return np.cos(angle) + weak * np.exp(growth * time) * np.cos(3 * angle)


@pytest.mark.parametrize("name", ["fourier_ml", "advection_diffusion_fit"])
@pytest.mark.parametrize(("length", "weak", "most"), [(32, 0, 0.2), (32, 0.02, 0.2), (8, 0.05, 2)])
def test_noise_in_a_weak_mode_is_never_taken_for_growth(name, length, weak, most):
    truth = travelling(3000, length + 128, weak, 0)
    contexts = np.random.default_rng(1).normal(truth[:, :length], 0.05)
    assert error(forecast(name, contexts, 128), truth[:, length:]).max() < most


@pytest.mark.parametrize(("weak", "growth", "noise"), [(1e-6, 0.1, 0), (0.5, 0.02, 0.01)])
def test_growth_that_the_context_shows_is_forecast(weak, growth, noise):
    truth = travelling(50, 160, weak, growth)
    contexts = np.random.default_rng(1).normal(truth[:, :32], noise)
    assert error(forecast("fourier_ml", contexts, 128), truth[:, 32:]).max() < 1e-6 + 5 * noise


@pytest.mark.parametrize(("length", "growth"), [(3, 0.3), (4, 0.6)])
def test_steep_growth_is_exact_from_a_few_clean_frames(length, growth):
    truth = travelling(5, length + 4, 0.5, growth)
    assert error(forecast("fourier_ml", truth[:, :length], 4), truth[:, length:]).max() < 1e-10


def test_three_grids_agree():
    coarse, *finer = (
        forecast("fourier_adapter", fields(points=points)[0], 16)[..., :: points // 128]
        for points in (128, 256, 512)
    )
    assert_allclose(finer, [coarse] * 2, atol=1e-7)


@pytest.mark.parametrize("points", [33, 64])
def test_the_spectral_loss_equals_the_spatial_one(points):
    rng = np.random.default_rng(0)
    frames, weights = rng.normal(size=(1, 5, points)), rng.normal(size=15)
    power, cross = Modes.of(frames, 7).statistics().mean(axis=1)[0]
    gains = weights @ adaptation.gain_matrix(15)
    spectral = (power * gains - 2 * cross) @ gains + np.square(frames[:, 1:]).mean()
    assert spectral == pytest.approx(
        eager.fourier_loss(*map(torch.tensor, (frames, weights))).item()
    )


def test_adaptation_equals_adamw_on_the_whole_field():
    contexts, adapter = fields(0.05)[0][-1:], method("fourier_adapter", budget=40)
    adapter.weights = np.random.default_rng(0).uniform(0, 0.5, 15)
    weights, frames = torch.tensor(adapter.weights, requires_grad=True), torch.tensor(contexts)
    optimiser = torch.optim.AdamW([weights], lr=0.01, betas=(0.85, 0.999), weight_decay=0)
    for _ in range(40):
        optimiser.zero_grad()
        eager.fourier_loss(frames, weights).backward()
        optimiser.step()
    expected = eager.fourier_step(eager.fourier_step(frames[:, -1], weights), weights).detach()
    assert_allclose(forecast(adapter, contexts, 2)[:, 1], expected, atol=1e-11)


def test_the_meta_gradient_equals_autograd_finite_differences_and_the_torch_form():
    frames, adapter = fields(0.05)[0][8], method("fourier_adapter", training_budget=12)
    start = adapter.weights + np.random.default_rng(0).normal(0, 0.1, 15)
    transitions = adapter._transitions(frames)

    def meta(weights, **changes):
        vars(adapter).update(changes, weights=weights)
        return adapter.meta_gradient(transitions[:-1].mean(axis=0), transitions[-1])

    loss, gradient = meta(start)
    weights = torch.tensor(start, requires_grad=True)
    expected = eager.fourier_meta_loss(torch.tensor(frames), weights, 12)
    assert loss == pytest.approx(expected.item())
    assert_allclose(gradient, torch.autograd.grad(expected, weights)[0], atol=1e-11)
    differences = [(meta(start + h)[0] - meta(start - h)[0]) / 2e-6 for h in 1e-6 * np.eye(15)]
    assert_allclose(gradient, differences, atol=1e-7)
    assert_allclose(gradient, meta(start, device="cpu:0")[1], atol=1e-12)


@pytest.mark.parametrize(("noise", "matters"), [(0, False), (0.05, True)])
def test_moving_a_constant_between_the_two_weights_shows_on_noise_alone(noise, matters):
    contexts, adapter = fields(noise)[0], method("fourier_adapter", budget=0)
    before = forecast(adapter, contexts, 4)
    adapter.weights = adapter.weights + np.r_[[-0.5] * 7, [0] * 7, 0.5]
    assert np.allclose(forecast(adapter, contexts, 4), before, atol=1e-12) != matters


def test_meta_training_beats_the_identity_start():
    learned = {"name": "fourier_adapter", "label": "learned", "start": "pretrained", "steps": 500}
    protocol = {"system": {"name": "advection_diffusion", **FEW}, "noise": [0], "budgets": [8]}
    cube = run(protocol | {"methods": ["fourier_adapter", learned], "seeds": 1})
    identity, trained = cube.nrmse.sel(horizon=1).median(["seed", "noise", "case"])
    assert trained < identity and harness.table(cube, "history").step.tolist() == [0, 250, 500]


def test_an_aliased_speed_is_forecast_perfectly_and_read_wrongly():
    cube = run("advection_aliasing").sel(label="fourier_ls", seed=0, noise=0)
    assert cube.nrmse.max() < 1e-12 and cube.true_speed.values.tolist() == [20, 84]
    assert_allclose(cube.speed, [20, 20])
    assert_allclose(cube.diffusivity, [1e-4, 1e-4])


@pytest.mark.parametrize("speed", [5, 300, -900])
def test_readouts_hold_where_upper_modes_wrap_and_spare_ones_are_left_out(speed):
    system = {"name": "advection_diffusion", "modes": 4, "heldout_pairs": [[speed, 0.01]], **FEW}
    protocol = {"system": system, "noise": 0.001, "metrics": ["nrmse", "speed", "diffusivity"]}
    cube = run(protocol | {"methods": ["fourier_ls", "fourier_ml", "advection_diffusion_fit"]})
    assert_allclose(cube.speed[..., -1], speed, rtol=1e-3)
    assert_allclose(cube.diffusivity[..., -1], 0.01, rtol=0.05)
