"""The two learned models against eager PyTorch, on the same batches from the same start."""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks import inputs
from benchmarks.timing import Ratio, agreement, timed
from harness import Array, Method, Training
from harness_plugins.methods.training import Windows
from harness_plugins.numerics.recurrence_torch import unpack
from tests.references import eager

STEPS = 200


def measure() -> Iterator[Ratio]:
    problem = inputs.problem("lds", 128, 128, training_trajectories=8)
    training = inputs.training(problem, 128)
    yield _recurrence_forecast(training, np.array(problem.test.trajectories)[-128:, :128])
    yield _recurrence_training(training)
    yield _meta_training(inputs.training(inputs.problem("advection_diffusion", 32, 128), 32))


def _trained(name: str, training: Training, **options: object) -> Method:
    method = inputs.plugin("method", name, **options)
    list(method.fit(training, np.random.default_rng(0)))
    return method


def _recurrence_forecast(training: Training, contexts: Array) -> Ratio:
    method = _trained("recurrence", training, steps=0, jitter=0.001, budget=128)
    parts = unpack(torch.tensor(method.weights), 8, 9)
    ours, actual = timed(lambda: inputs.forecast(method, contexts, 128))
    with torch.inference_mode():
        theirs, expected = timed(
            lambda: eager.recurrence_forecast(torch.tensor(contexts), 128, parts, 128), repeats=1
        )
    name = "recurrence, 128 forecasts at budget 128"
    return Ratio(name, "eager PyTorch", ours, theirs, 100, agreement(actual, expected, 1e-8))


def _recurrence_training(training: Training) -> Ratio:
    def plainly() -> Array:
        start, rng = inputs.plugin("method", "recurrence", steps=0), np.random.default_rng(0)
        list(start.fit(training, rng))
        weights, windows = (
            torch.tensor(start.weights).requires_grad_(),
            Windows(training.states, 129),
        )
        optimiser = torch.optim.AdamW([weights], weight_decay=1e-3)
        for step in range(STEPS):
            batch = torch.tensor(windows.draw(16, rng))
            prediction = eager.recurrence_step(batch[:, :-1], unpack(weights, 8, 9), 35)
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(prediction, batch[:, -1]).backward()
            torch.nn.utils.clip_grad_norm_([weights], 1.0)
            optimiser.param_groups[0]["lr"] = 5e-4 * min(1, 10 * (1 - step / STEPS))
            optimiser.step()
        return weights.detach().numpy()

    ours, actual = timed(lambda: _trained("recurrence", training, steps=STEPS).weights)
    theirs, expected = timed(plainly)
    name = f"recurrence, {STEPS} training steps"
    return Ratio(name, "eager PyTorch", ours, theirs, 8, agreement(actual, expected, 1e-6))


def _meta_training(training: Training) -> Ratio:
    """Our time includes the one pass that turns the whole training set into statistics."""

    def plainly() -> Array:
        states, rng = np.array(training.states), np.random.default_rng(0)
        windows = [Windows(states[training.groups == g], 33) for g in np.unique(training.groups)]
        weights = torch.tensor(inputs.plugin("method", "fourier_adapter").weights).requires_grad_()
        optimiser = torch.optim.AdamW([weights], 1e-3, weight_decay=0.0)
        for _ in range(STEPS):
            frames = torch.tensor(windows[rng.integers(len(windows))].draw(8, rng))
            optimiser.zero_grad()
            eager.fourier_meta_loss(frames, weights, 32).backward()
            optimiser.step()
        return weights.detach().numpy()

    options = {"start": "pretrained", "steps": STEPS}
    ours, actual = timed(lambda: _trained("fourier_adapter", training, **options).weights)
    theirs, expected = timed(plainly, repeats=1)
    name = f"fourier_adapter, {STEPS} meta-training steps"
    return Ratio(name, "eager PyTorch", ours, theirs, 20, agreement(actual, expected, 1e-4))
