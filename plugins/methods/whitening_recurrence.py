"""A learned recurrence with two weights: how far to descend, and how much to whiten."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Array, Checkpoint, Context, Forecast, Method, Setting, Training

from ..numerics import whitening
from ..numerics.subspace import standardisation
from .context_fit import misfit
from .needs import need_context, need_training
from .training import Descent, Windows

# Beyond these, a loop can overshoot by more than it mends.
_LARGEST_WEIGHTS = (2.0, 1.0)


class WhiteningRecurrence(Method):
    """GD++: linear attention that descends on DMD's loss and whitens its tokens, `budget` times.

    Tokens are `delays` standardised states, `stride` rows apart, and it is fitted once to each
    context. It starts as plain gradient descent, and stays so with `steps: 0`. Training moves
    its step size and its whitening, by the error of `rollout_steps` after windows that get up
    to `training_noise`, as a fraction of their fluctuation.
    """

    citation = "von Oswald, Niklasson, Randazzo, Sacramento et al. (2023)"
    budget: NonNegativeInt = 128
    delays: Annotated[int, Field(gt=0, le=64)] = 4
    stride: PositiveInt = 4
    steps: NonNegativeInt = 60
    batch_size: PositiveInt = 32
    training_loops: PositiveInt = 128
    training_noise: NonNegativeFloat = 0.1
    rollout_steps: PositiveInt = 32
    learning_rate: PositiveFloat = 0.02
    validate_every: PositiveInt = 10

    def __post_init__(self) -> None:
        self.stochastic = self.learns = self.steps > 0
        self.weights = np.array([1.0, 0.0])

    def check(self, setting: Setting) -> None:
        need_context(setting, (self.delays - 1) * self.stride + 3)
        if self.learns:
            need_training(
                setting, setting.context_length + min(self.rollout_steps, setting.horizon)
            )

    def fit(self, training: Training, rng: np.random.Generator) -> Iterator[Checkpoint]:
        import torch

        length, horizon = training.context_length, min(self.rollout_steps, training.horizon)
        windows = Windows(training.states, length + horizon)
        weights = torch.from_numpy(self.weights)
        descent = Descent(weights, weight_decay=0.0, clip=1.0)
        for step in range(self.steps + 1):
            if step % self.validate_every == 0 or step == self.steps:
                history = dict(zip(("step_size", "whitening"), self.weights.tolist(), strict=True))
                yield Checkpoint(step, descent.history() | history)
            if step < self.steps:
                rows = windows.draw(self.batch_size, rng)
                loss, gradient = self._gradient(rows, length, training.grid is not None, rng)
                descent.update(loss, torch.from_numpy(gradient), self.learning_rate)
                self.weights.clip(0, _LARGEST_WEIGHTS, out=self.weights)

    def _gradient(
        self, windows: Array, length: int, is_field: bool, rng: np.random.Generator
    ) -> tuple[float, Array]:
        import torch

        mean, spread = standardisation(windows[:, :length], jointly=is_field)
        contexts, futures = np.split((windows - mean) / spread, [length], axis=1)
        levels = rng.uniform(0, self.training_noise, (len(windows), 1, 1))
        noisy = contexts + levels * rng.standard_normal(contexts.shape)
        arrays = whitening.regression(noisy, self.delays, self.stride)
        fit = whitening.Regression(*map(torch.from_numpy, arrays))
        weights = torch.tensor(self.weights, requires_grad=True)
        gain = whitening.gains(fit.spectrum, weights[0], weights[1], self.training_loops)
        path = whitening.roll_out(fit, gain, self.delays, self.stride, futures.shape[1], torch)
        # The logarithm gives every window an equal say, however large its error.
        loss = ((path - torch.from_numpy(futures)).square().mean((1, 2)) + 1e-12).log().mean()
        return loss.item(), torch.autograd.grad(loss, weights)[0].numpy()

    def forecast(self, context: Context, horizon: int) -> Forecast:
        mean, spread = standardisation(context.states, jointly=context.grid is not None)
        rows = (context.states - mean) / spread
        fit = whitening.regression(rows, self.delays, self.stride)
        gain = whitening.gains(fit.spectrum, self.weights[0], self.weights[1], self.budget)
        future = whitening.roll_out(fit, gain, self.delays, self.stride, horizon)
        tokens = whitening.tokens_of(rows, self.delays, self.stride)[:, :-1]
        fitted = rows[:, -1 - tokens.shape[1] : -1] + (tokens @ fit.inward * gain) @ fit.outward
        residual = misfit(fitted * spread + mean, context.states)
        return Forecast(future * spread + mean, {"residual": residual})
