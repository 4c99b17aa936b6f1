"""A network that emits a quadratic differential equation from one context."""

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

import harness
from harness import Array, Checkpoint, Context, Equations, Forecast, Method, Setting, Training

from ..numerics import monomials
from ..numerics.quadratic import WEAK_WINDOW, Standardised
from .chronos import Chronos
from .needs import need_context, need_training
from .panda import AUTHORS_SEED, Panda, TableSeed
from .pretrained import Pretrained
from .training import check_device

MAX_CHANNELS = 16
# Hidden values in one batch. Training keeps about 20 bytes for each.
MAX_ACTIVATIONS = 2**28
_GRADIENT_CLIP = 5.0
_CASES_PER_PASS = 256

# Every checkpoint of a fit is scored on the same cases, whose embeddings cost more than an epoch.
# The runner would take an ordinary global for a part of the model, and copy it.
_embeddings_of_fit: ContextVar[dict[str, Array]] = ContextVar("embeddings")


class AmortizedSINDy(Method):
    """One forward pass turns a context into a sparse quadratic equation, which is integrated.

    A GRU reads the standardised context, beside the frozen embedding of an `encoder`, whose
    weights are `model`. Training is full-batch, on up to `examples` windows: the `strong` or
    `weak` `residual` for `warmup` epochs, then mainly a rollout that grows to `rollout_steps`,
    with a Birkhoff-weighted `mmd` if asked. It never sees true coefficients. With `epochs: 0` it
    keeps its starting weights, as a control.
    """

    stochastic = True
    encoder: Literal["none", "chronos", "panda"] = "none"
    model: Path | str | None = None
    revision: str | None = None
    table_seed: TableSeed = AUTHORS_SEED
    residual: Literal["strong", "weak"] = "weak"
    mmd: bool = False
    width: Annotated[int, Field(gt=0, le=1024)] = 128
    examples: PositiveInt = 1024
    epochs: NonNegativeInt = 400
    warmup: NonNegativeInt = 100
    rollout_steps: Annotated[int, Field(gt=0, le=128)] = 32
    learning_rate: PositiveFloat = 1e-3
    validate_every: PositiveInt = 5
    device: str = "cpu"
    encoder_: Pretrained | None = None

    def __post_init__(self) -> None:
        if self.encoder == "none" and (self.model or self.revision):
            raise harness.InputError(
                "`model` and `revision` name an encoder's weights. Set `encoder`, or remove them."
            )
        self.track = "data" if self.encoder == "none" else "pretrained"

    def provenance(self) -> dict[str, str]:
        # Kept, since it remembers which weights it found.
        self.encoder_ = self._encoder()
        return self.encoder_.provenance() if self.encoder_ else {}

    def check(self, setting: Setting) -> None:
        if setting.channels > MAX_CHANNELS:
            raise harness.Unsuitable(
                f"it emits equations of up to {MAX_CHANNELS} channels, and this problem has "
                f"{setting.channels}. Use fewer channels."
            )
        if (size := self.examples * setting.context_length * self.width) > MAX_ACTIVATIONS:
            raise harness.Unsuitable(
                f"`examples` × context × `width` is {size:,}, and the limit is "
                f"{MAX_ACTIVATIONS:,}. Lower one of them."
            )
        need_context(setting, WEAK_WINDOW if self.residual == "weak" else 3)
        need_training(setting, setting.context_length + min(self.rollout_steps, setting.horizon))
        check_device(self.device)
        if encoder := self._encoder():
            encoder.check(setting)

    def fit(self, training: Training, rng: np.random.Generator) -> Iterator[Checkpoint]:
        import torch

        from ..numerics.equation_losses import Objective
        from ..numerics.equation_network import EquationNetwork
        from ..numerics.gru import Unrolled

        length, longest = training.context_length, min(self.rollout_steps, training.horizon)
        windows, groups = _examples(training, length + longest, self.examples, rng)
        contexts = Standardised.of(windows[:, :length], training.dt)
        futures, weak = windows[:, length:], self.residual == "weak"
        objective = Objective(
            contexts, futures, groups, weak=weak, mmd=self.mmd, device=self.device
        )
        rows, embedding = (
            torch.tensor(values, dtype=torch.float32, device=self.device)
            for values in (contexts.timed_rows(), self._embed(windows[:, :length]))
        )
        # The method is copied for every call, so it holds sizes and arrays, and no torch module.
        self.sizes = (windows.shape[2], embedding.shape[1], self.width)
        network = EquationNetwork(*self.sizes, seed=int(rng.integers(2**63))).to(self.device)
        self._keep(network)
        unrolled = Unrolled(network.gru, rows) if self.device == "cpu" else None
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate)
        with _remembering_embeddings():
            for epoch in range(1, self.epochs + 1):
                summary = unrolled() if unrolled else network.summarise(rows)
                coefficients, probability = network(summary, embedding)
                loss, history = objective(coefficients, probability, self._steps(epoch, longest))
                optimiser.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), _GRADIENT_CLIP)
                optimiser.step()
                if epoch % self.validate_every == 0 or epoch == self.epochs:
                    self._keep(network)
                    is_finite = all(np.isfinite(one).all() for one in self.weights.values())
                    yield Checkpoint(epoch, history, eligible=is_finite)

    def _keep(self, network: Any) -> None:
        state = network.state_dict().items()
        self.weights = {name: one.cpu().numpy().copy() for name, one in state}

    def forecast(self, context: Context, horizon: int) -> Forecast:
        import torch

        from ..numerics.equation_network import EquationNetwork

        contexts = Standardised.of(context.states, context.dt)
        # In double precision, so that no term crosses the cut through its batch's rounding.
        network = EquationNetwork(*self.sizes).double()
        network.load_state_dict({name: torch.tensor(one) for name, one in self.weights.items()})
        with torch.no_grad():
            parts = torch.tensor(contexts.timed_rows()).split(_CASES_PER_PASS)
            summary = torch.cat([network.summarise(rows).clone() for rows in parts])
            coefficients = network(summary, torch.tensor(self._embed(context.states)))[0].numpy()
        gain, change = contexts.to_physical()
        terms = monomials.names(monomials.powers_up_to(context.states.shape[2], 2))
        equations = Equations(terms, gain * coefficients @ change)
        return Forecast(contexts.roll_out(coefficients, horizon), equations=equations)

    def _steps(self, epoch: int, longest: int) -> int:
        """The length of this epoch's rollout: none in the warm-up, then from 1 to `longest`."""
        if epoch <= self.warmup:
            return 0
        return math.ceil(longest * (epoch - self.warmup) / (self.epochs - self.warmup))

    def _encoder(self) -> Pretrained | None:
        if self.encoder_:
            return self.encoder_
        options: dict[str, Any] = {"revision": self.revision, "device": self.device}
        options |= {"model": self.model} if self.model else {}
        if self.encoder == "panda":
            return Panda(table_seed=self.table_seed, **options)
        return Chronos(**options) if self.encoder == "chronos" else None

    def _embed(self, states: Array) -> Array:
        if not (encoder := self._encoder()):
            return np.empty((len(states), 0))
        known = _embeddings_of_fit.get({})
        if (key := harness.digest(repr(encoder), states)) not in known:
            known[key] = encoder.embed(states)
        return known[key]


@contextlib.contextmanager
def _remembering_embeddings() -> Iterator[None]:
    token = _embeddings_of_fit.set({})
    try:
        yield
    finally:
        _embeddings_of_fit.reset(token)


def _examples(
    training: Training, length: int, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Up to `most` windows that neither overlap nor cross a join, and the group of each."""
    places = [
        (owner, start)
        for owner, states in enumerate(training.states)
        for start in range(0, len(states) - length + 1, length)
    ]
    kept = [places[index] for index in np.sort(rng.permutation(len(places))[:most])]
    windows = np.array([training.states[owner][start : start + length] for owner, start in kept])
    return windows, np.asarray(training.groups)[[owner for owner, _ in kept]]
