"""A learned recurrence: linear attention that starts as gradient descent on DMD's loss."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Checkpoint, Context, Forecast, Method, Setting, Training

from .context_fit import misfit
from .needs import need_context, need_training
from .training import Descent, Windows, check_device


class Recurrence(Method):
    """Z ← Z − η Q Kᵀ(Z W_Z − V) W_O, looped `budget` times, with every map learned.

    With eight channels it has 620 parameters. It is trained on the next step after random
    windows, with `training_loops` loops, and forecasts by sliding. `centre` removes each
    window's mean. The `descent` start is `gd_dmd` plus `jitter`. Data with `max_width` channels
    or more are encoded on their leading principal directions. `training_noise` is added to
    training windows, as a fraction of their fluctuation.
    """

    citation = "Lai, Quinn, Bao and Gilpin (2026)"
    stochastic = True
    budget: NonNegativeInt = 35
    rule: Literal["squared", "unsquared"] = "squared"
    centre: bool = True
    start: Literal["descent", "random"] = "descent"
    jitter: NonNegativeFloat = 0.01
    max_width: Annotated[int, Field(ge=2, le=64)] = 17
    steps: NonNegativeInt = 5000
    batch_size: PositiveInt = 16
    training_loops: NonNegativeInt = 35
    training_noise: NonNegativeFloat = 0.0
    learning_rate: PositiveFloat = 5e-4
    weight_decay: NonNegativeFloat = 1e-3
    validate_every: PositiveInt = 250
    device: str = "cpu"

    def check(self, setting: Setting) -> None:
        need_context(setting, 3)
        need_training(setting, setting.context_length + 1)
        check_device(self.device)

    def fit(self, training: Training, rng: np.random.Generator) -> Iterator[Checkpoint]:
        import torch

        from ..numerics import recurrence_torch as model

        windows = Windows(training.states, training.context_length + 1)
        weights, sizes = self._initial_weights(windows, rng)
        descent = Descent(weights, self.weight_decay, clip=1.0)
        for step in range(self.steps + 1):
            maps = model.maps(weights, *sizes)
            if step % self.validate_every == 0 or step == self.steps:
                self.weights = weights.detach().cpu().numpy().copy()
                self.maps = {name: one.detach().cpu().numpy().copy() for name, one in maps.items()}
                yield Checkpoint(step, descent.history(), eligible=step > 0 or not self.steps)
            if step == self.steps:
                return
            rows = windows.draw(self.batch_size, rng)
            if self.training_noise:
                spread = rows[:, :-1].std(axis=1, keepdims=True)
                rows[:, :-1] += (
                    self.training_noise * spread * rng.standard_normal(rows[:, 1:].shape)
                )
            batch = torch.as_tensor(rows, device=self.device)
            prediction = model.predict(
                batch[:, :-1], maps, self.training_loops, self.rule == "squared", self.centre
            )
            loss = torch.nn.functional.mse_loss(prediction, batch[:, -1])
            rate = self.learning_rate * min(1, 10 * (1 - step / self.steps))
            descent.update(loss.item(), torch.autograd.grad(loss, weights)[0], rate)

    def _initial_weights(
        self, windows: Windows, rng: np.random.Generator
    ) -> tuple[Any, tuple[int, int]]:
        import torch

        from ..numerics.recurrence_torch import descent_weights

        channels = windows.trajectories[0].shape[1]
        width = min(channels + 1, self.max_width)
        if width > channels:
            basis = np.eye(channels)
        else:
            rows = windows.draw(4 * width, rng)[:, :: max(1, windows.length // 8)]
            rows = (rows - rows.mean(axis=1, keepdims=True)).reshape(-1, channels)
            basis = np.linalg.svd(rows, full_matrices=False)[2][: width - 1].T
        weights = descent_weights(torch.as_tensor(basis))
        draws = torch.as_tensor(rng.standard_normal(len(weights)))
        weights = weights + self.jitter * draws if self.start == "descent" else draws / width**0.5
        return weights.to(self.device).requires_grad_(), (channels, width)

    def forecast(self, context: Context, horizon: int) -> Forecast:
        from ..numerics import recurrence

        states, maps = context.states, self.maps
        future, memory = recurrence.forecast(
            states, horizon, maps, self.budget, self.rule == "squared", self.centre
        )
        mean = states.mean(axis=1, keepdims=True) * self.centre
        rows = np.pad(states[:, :-1] - mean, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        width, decoder = memory.shape[1], maps["decoder"]
        now, before = maps["features"][1:, :, width : 2 * width]
        queries = rows @ now
        queries[:, 1:] += rows[:, :-1] @ before
        fitted = rows @ maps["direct"] + queries @ (memory @ decoder[:-1]) + decoder[-1] + mean
        return Forecast(future, {"residual": misfit(fitted, states)})
