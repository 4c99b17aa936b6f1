"""Panda, a multivariate forecaster that was pretrained on chaotic systems."""

import functools
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, ValidationError

from harness import Array, Context, Forecast, InputError, Setting

from .needs import need_context
from .pretrained import Pretrained, append_blocks
from .weights import CONFIG, TENSORS, Weights

if TYPE_CHECKING:
    from ..numerics.panda_config import PandaConfig
    from ..numerics.panda_network import PandaNetwork

TableSeed = Annotated[int, Field(ge=0, lt=2**32)]
AUTHORS_SEED = 99


class Panda(Pretrained):
    """Panda's forecast, in blocks that are fed back. Its released weights are non-commercial.

    A `sliding` rollout keeps the model's own context length, and a `growing` one keeps all.
    A checkpoint omits two random index tables, which are drawn again from `table_seed`; the
    diagnostic `tables_confirmed` says whether the checkpoint bears that seed out.
    """

    citation = "Lai, Bao and Gilpin (2025)"
    model: Path | str = "GilpinLab/panda"
    rollout: Literal["sliding", "growing"] = "sliding"
    table_seed: TableSeed = AUTHORS_SEED

    def inspect(self, weights: Weights) -> None:
        _config(weights)

    def check(self, setting: Setting) -> None:
        super().check(setting)
        need_context(setting, _config(self.weights()).patch_length)

    def forecast(self, context: Context, horizon: int) -> Forecast:
        network = self._network(context.states)
        keep = network.config.context_length if self.rollout == "sliding" else None

        def roll_out(states: Array) -> Array:
            return append_blocks(lambda past, _: network.block(past), states, horizon, keep)

        future = self.in_batches(roll_out, context.states)
        confirmed = np.full(len(future), network.tables_confirmed)
        return Forecast(future, {"tables_confirmed": confirmed})

    def embed(self, states: Array) -> Array:
        network = self._network(states)
        return self.in_batches(
            lambda some: network.hidden(some).mean(dim=2).flatten(1).double().cpu().numpy(), states
        )

    def _network(self, states: Array) -> "PandaNetwork":
        network = _load(self.weights(), self.table_seed, self.precision, self.device)
        if states.shape[1] < (rows := network.config.patch_length):
            raise InputError(f"a context of {states.shape[1]} rows is too short. Give it {rows}.")
        return network


def _config(weights: Weights) -> "PandaConfig":
    """The checkpoint's configuration, if it is implemented and the tensors fit it."""
    from ..numerics.panda_config import PandaConfig

    mend = "Set `model` to a Panda forecasting checkpoint, such as GilpinLab/panda."
    try:
        config = PandaConfig.model_validate(weights.config())
    except ValidationError as error:
        fault = error.errors()[0]
        what = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "missing":
            what = f"{fault['loc'][0]} is missing"
        elif fault["loc"]:
            what = f"{fault['loc'][0]} {what}, but is {fault['input']!r:.80}"
        raise InputError(
            f"{weights.folder / CONFIG} describes a network that is not implemented: {what}. {mend}"
        ) from error
    expected, stored = config.shapes(), weights.shapes()
    for name in expected | stored:
        if expected.get(name) != stored.get(name):
            raise InputError(
                f"{weights.folder / TENSORS} does not fit its configuration: {name} should be "
                f"{expected.get(name, 'absent')}, but is {stored.get(name, 'absent')}. {mend}"
            )
    return config


@functools.lru_cache(maxsize=4)
def _load(weights: Weights, table_seed: int, precision: str, device: str) -> "PandaNetwork":
    import torch
    from safetensors.torch import load_file

    from ..numerics.panda_network import PandaNetwork

    config, tensors = _config(weights), load_file(weights.folder / TENSORS)
    network = PandaNetwork(config, tensors, table_seed, getattr(torch, precision), device)
    if not network.tables_confirmed:
        warnings.warn(
            f"{weights.folder} was not initialised with the seed {table_seed}, so its index "
            "tables may differ from those it was trained with. Set `table_seed` to its own.",
            stacklevel=2,
        )
    return network
