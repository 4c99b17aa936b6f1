"""The learned models against PyTorch and NumPy, on the same batches from the same start."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, pad

from benchmarks import inputs
from benchmarks.timing import Baseline, race
from harness import Array, Training
from harness_plugins.methods.training import Windows
from harness_plugins.numerics.adaptation import gain_matrix
from harness_plugins.numerics.fourier import Modes
from harness_plugins.numerics.recurrence_torch import unpack
from harness_plugins.numerics.whitening import tokens_of

STEPS = 200
LENGTH = 128
CHANNELS, WIDTH = 8, 9


def measure() -> Iterator[str]:
    problem = inputs.problem("lds", LENGTH, LENGTH, training_trajectories=8)
    training = inputs.training(problem, LENGTH)
    contexts = np.array(problem.test.trajectories)[-128:, :LENGTH]
    yield from _recurrence_forecast(training, contexts)
    yield from _whitening_forecast(training, inputs.noisy(contexts, 0.05 * problem.noise_scale))
    yield from _recurrence_training(training)
    yield from _meta_training(inputs.training(inputs.problem("advection_diffusion", 32, 128), 32))


def _recurrence_step(windows: Tensor, parts: dict[str, Tensor], loops: int) -> Tensor:
    """Because Z = U + QM, a loop needs only width × width matrices: M ← M + C + G M P."""
    mean = windows.mean(1, keepdim=True)
    tokens = (windows - mean) @ parts["encoder"][:-1] + parts["encoder"][-1]
    *inward, state, outward = parts["projections"]
    lagged = torch.cat([tokens, pad(tokens, (0, 0, 1, -1))], dim=2)
    key, query, value = (torch.stack(inward)[:, None] * parts["taps"]).flatten(1, 2)
    keys = (lagged[:, 1:] @ key).mT
    rate = -1 / keys.square().sum((1, 2), keepdim=True)
    before, after = rate * (keys @ lagged[:, :-1]), rate * (keys @ lagged[:, 1:])
    drive = (before[..., :WIDTH] @ state - after @ value) @ outward
    iterate = _loop_in_torch if drive.requires_grad else _loop_in_numpy
    memory = iterate(before @ query, drive, state @ outward, loops)
    last = tokens[:, -1:] + lagged[:, -1:] @ query @ memory
    return (last @ parts["decoder"][:-1] + parts["decoder"][-1] + mean)[:, 0]


def _loop_in_torch(gain: Tensor, drive: Tensor, loop: Tensor, loops: int) -> Tensor:
    memory = drive
    for _ in range(loops - 1):
        memory = torch.baddbmm(memory + drive, gain, memory @ loop)
    return memory


def _loop_in_numpy(gain: Tensor, drive: Tensor, loop: Tensor, loops: int) -> Tensor:
    """NumPy multiplies a batch of small matrices about twice as fast as PyTorch does."""
    g, c, p, memory = gain.numpy(), drive.numpy(), loop.numpy(), drive.numpy().copy()
    for _ in range(loops - 1):
        memory += g @ (memory.reshape(-1, WIDTH) @ p).reshape(memory.shape)
        memory += c
    return torch.from_numpy(memory)


def _recurrence_forecast(training: Training, contexts: Array) -> Iterator[str]:
    method = inputs.fitted("recurrence", training, steps=0, jitter=0.001, budget=128)
    parts = unpack(torch.tensor(method.weights), CHANNELS, WIDTH)

    @torch.inference_mode()
    def batched() -> Tensor:
        rows = pad(torch.tensor(contexts), (0, 0, 0, LENGTH))
        for end in range(LENGTH, 2 * LENGTH):
            rows[:, end] = _recurrence_step(rows[:, end - LENGTH : end], parts, method.budget)
        return rows[:, LENGTH:]

    return race(
        f"`recurrence`, {len(contexts)} forecasts at budget {method.budget}",
        lambda: inputs.forecast(method, contexts, LENGTH),
        Baseline("Batched PyTorch and NumPy", batched, 1e-8),
    )


def _whitening_forecast(training: Training, contexts: Array) -> Iterator[str]:
    method = inputs.fitted("whitening_recurrence", training, steps=20)
    (step, whitening), span = method.weights, (method.delays - 1) * method.stride + 1

    def batched() -> Array:
        """The loops on the moments of the tokens, which are smaller than the tokens."""
        mean, spread = contexts.mean(1, keepdims=True), contexts.std(1, keepdims=True)
        rows = np.pad((contexts - mean) / spread, ((0, 0), (0, LENGTH), (0, 0)))
        tokens = tokens_of(rows[:, : LENGTH - 1], method.delays, method.stride)
        moments, unit = tokens.mT @ tokens, np.eye(tokens.shape[2])
        gradient = tokens.mT @ np.diff(rows[:, span - 1 : LENGTH], axis=1)
        metric, operator = unit, np.zeros_like(gradient)
        for _ in range(method.budget):
            whitened = metric @ moments
            size = whitened.trace(axis1=1, axis2=2)[:, None, None]
            operator += step / size * (metric @ (gradient - moments @ operator))
            shrink = unit - whitening / size * whitened
            metric = shrink @ (shrink @ metric)
        for end in range(LENGTH, 2 * LENGTH):
            delayed = rows[:, end - span : end : method.stride].reshape(len(rows), 1, -1)
            rows[:, end] = rows[:, end - 1] + (delayed @ operator[:, :-1])[:, 0] + operator[:, -1]
        return rows[:, LENGTH:] * spread + mean

    return race(
        "`whitening_recurrence`, 128 forecasts at budget 128",
        lambda: inputs.forecast(method, contexts, LENGTH),
        Baseline("Batched NumPy, on the tokens' moments", batched, 1e-6),
    )


def _recurrence_training(training: Training) -> Iterator[str]:
    def batched() -> Tensor:
        start, rng = inputs.plugin("method", "recurrence", steps=0), np.random.default_rng(0)
        list(start.fit(training, rng))
        weights = torch.tensor(start.weights, requires_grad=True)
        windows = Windows(training.states, LENGTH + 1)
        optimiser = torch.optim.AdamW([weights], weight_decay=1e-3, fused=True)
        for step in range(STEPS):
            batch = torch.from_numpy(windows.draw(16, rng))
            prediction = _recurrence_step(batch[:, :-1], unpack(weights, CHANNELS, WIDTH), 35)
            optimiser.zero_grad()
            mse_loss(prediction, batch[:, -1]).backward()
            torch.nn.utils.clip_grad_norm_([weights], 1.0)
            optimiser.param_groups[0]["lr"] = 5e-4 * min(1, 10 * (1 - step / STEPS))
            optimiser.step()
        return weights.detach()

    return race(
        f"`recurrence`, {STEPS} training steps",
        lambda: inputs.fitted("recurrence", training, steps=STEPS).weights,
        Baseline("Batched PyTorch", batched, 1e-8),
    )


def _meta_loss(weights: Tensor, mixing: Tensor, context: Tensor, following: Tensor) -> Tensor:
    """By Parseval the loss is a quadratic in the weights, so AdamW needs no transform."""
    hessian, pull = 2 * mixing * context[0] @ mixing.T, 2 * mixing @ context[1]
    mean = square = torch.zeros_like(weights)
    for step in range(1, 33):
        gradient = torch.addmv(pull, hessian, weights, beta=-1)
        mean, square = mean.lerp(gradient, 0.15), square.lerp(gradient * gradient, 0.001)
        root = (square / (1 - 0.999**step) + 1e-300).sqrt()
        weights = weights.addcdiv(mean, root + 1e-8, value=-0.01 / (1 - 0.85**step))
    gains = weights @ mixing
    return (following[0] * gains - 2 * following[1]) @ gains


def _meta_training(training: Training) -> Iterator[str]:
    """Both sides start with the same pass, which turns the training set into statistics."""

    def batched() -> Tensor:
        start, rng = inputs.plugin("method", "fourier_adapter"), np.random.default_rng(0)
        statistics = np.array(
            [Modes.of(states[None], start.modes).statistics()[0] for states in training.states]
        )
        groups = training.groups
        windows = [Windows(statistics[groups == group], 32) for group in np.unique(groups)]
        weights = torch.tensor(start.weights, requires_grad=True)
        mixing = torch.tensor(gain_matrix(len(weights)))
        optimiser = torch.optim.AdamW([weights], 1e-3, weight_decay=0.0, fused=True)
        for _ in range(STEPS):
            batch = torch.from_numpy(windows[rng.integers(len(windows))].draw(8, rng)).mean(0)
            optimiser.zero_grad()
            _meta_loss(weights, mixing, batch[:-1].mean(0), batch[-1]).backward()
            optimiser.step()
        return weights.detach()

    return race(
        f"`fourier_adapter`, {STEPS} meta-training steps",
        lambda: inputs.fitted("fourier_adapter", training, start="pretrained", steps=STEPS).weights,
        Baseline("PyTorch, on Fourier statistics", batched, 1e-8),
    )
