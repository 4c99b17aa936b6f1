"""A Fourier model that adapts to each context by gradient steps, from a start it may learn."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Array, Checkpoint, Setting, Training

from ..numerics.fourier import Modes
from .fourier import FourierMethod
from .needs import need_training
from .training import Descent, Windows, check_device

Beta = Annotated[float, Field(ge=0, lt=1)]


class FourierAdapter(FourierMethod):
    """`budget` AdamW steps on the context's one-step error, with G_k = W_k + w.

    The gain above the retained modes is w. Weights and moments are reset for every case. The
    `random` start has both parts of W uniform on (0, 1), and w on (−1, 1). The `normal` one has
    every weight normal about zero, with the deviation `spread`. The `pretrained` start is
    meta-learned: batches of one group adapt jointly for `training_budget` steps, and the
    next-step error is differentiated through all of AdamW.
    """

    citation = "Lai, Quinn, Bao and Gilpin (2026)"
    budget: NonNegativeInt = 32
    start: Literal["identity", "random", "normal", "pretrained"] = "identity"
    spread: PositiveFloat = 0.3
    rate: PositiveFloat = 0.01
    betas: tuple[Beta, Beta] = (0.85, 0.999)
    steps: NonNegativeInt = 3000
    batch_size: PositiveInt = 8
    training_budget: NonNegativeInt = 32
    learning_rate: PositiveFloat = 1e-3
    validate_every: PositiveInt = 250
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.stochastic = self.learns = self.start != "identity"
        self.weights = np.r_[np.ones(self.modes), np.zeros(self.modes + 1)]

    def check(self, setting: Setting) -> None:
        super().check(setting)
        if self.start == "pretrained":
            need_training(setting, setting.context_length + 1)
            check_device(self.device)

    def fit(self, training: Training, rng: np.random.Generator) -> Iterator[Checkpoint] | None:
        if self.start == "random":
            self.weights = np.r_[rng.uniform(0, 1, 2 * self.modes), rng.uniform(-1, 1)]
        elif self.start == "normal":
            self.weights = rng.normal(0, self.spread, len(self.weights))
        return self._meta_train(training, rng) if self.start == "pretrained" else None

    def _meta_train(self, training: Training, rng: np.random.Generator) -> Iterator[Checkpoint]:
        import torch

        groups: dict[int, list[Array]] = {}
        for group, states in zip(training.groups.tolist(), training.states, strict=True):
            if len(states) > training.context_length:
                groups.setdefault(group, []).append(self._transitions(states))
        windows = [Windows(members, training.context_length) for members in groups.values()]
        descent = Descent(torch.from_numpy(self.weights), weight_decay=0.0)
        for step in range(self.steps + 1):
            if step % self.validate_every == 0 or step == self.steps:
                yield Checkpoint(step, descent.history())
            if step < self.steps:
                batch = windows[rng.integers(len(windows))].draw(self.batch_size, rng).mean(axis=0)
                loss, gradient = self.meta_gradient(batch[:-1].mean(axis=0), batch[-1])
                descent.update(loss, torch.from_numpy(gradient), self.learning_rate)

    def _transitions(self, states: Array) -> Array:
        """(transition, [power, cross, mean square of the second frame], part)."""
        statistics = Modes.of(states[None], self.modes).statistics()[0]
        squares = np.square(states[1:]).mean(axis=1)[:, None, None]
        return np.concatenate([statistics, squares + 0 * statistics[:, :1]], axis=1)

    def meta_gradient(self, context: Array, following: Array) -> tuple[float, Array]:
        """The loss on the `following` transition after adapting, and its gradient at the start."""
        from ..numerics import adaptation

        settings = (self.training_budget, self.rate, self.betas)
        if self.device == "cpu":
            [adapted] = adaptation.adapt(self.weights, context[None, :2], *settings, tangents=True)
            weights, tangents = adapted[:, 0], adapted[:, 1:]
        else:
            weights, tangents = self._adapt_on_device(context[None, :2], settings)
        mixing = adaptation.gain_matrix(len(weights))
        gains, (power, cross, square) = weights @ mixing, following
        loss = (power * gains - 2 * cross) @ gains + square[0]
        return float(loss), 2 * (power * gains - cross) @ mixing.T @ tangents

    def _adapt_on_device(
        self, statistics: Array, settings: tuple[int, float, tuple[float, float]]
    ) -> tuple[Array, Array]:
        import torch

        from ..numerics.adaptation import adapt_torch

        start, given = (torch.tensor(one, device=self.device) for one in (self.weights, statistics))
        differentiate = torch.func.jacrev(
            lambda weights: (adapt_torch(weights, given, *settings)[0],) * 2, has_aux=True
        )
        tangents, weights = differentiate(start)
        return weights.cpu().numpy(), tangents.cpu().numpy()

    def propagator(self, field: Modes) -> tuple[Array, Array, Array]:
        from ..numerics import adaptation

        statistics = field.statistics().mean(axis=1)
        weights = adaptation.adapt(self.weights, statistics, self.budget, self.rate, self.betas)
        gains = weights[..., 0] @ adaptation.gain_matrix(len(self.weights))
        multipliers = gains[:, : self.modes] + 1j * gains[:, self.modes : -1]
        multipliers[:, 0].imag = 0  # The mean of a real field has no phase.
        return field.low[:, -1], multipliers, gains[:, -1]
