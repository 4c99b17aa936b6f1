"""The Chronos adapter's speed and memory, bfloat16, and the GRU of amortized training."""

import multiprocessing
import resource
from collections.abc import Iterator

import numpy as np
import torch

import harness
from harness_plugins.methods.chronos import Chronos
from harness_plugins.numerics.gru import Unrolled
from harness_plugins.numerics.panda_config import PandaConfig
from harness_plugins.numerics.panda_network import PandaNetwork
from harness_plugins.systems.flows import Lorenz63

from .timing import Ratio, agreement, timed

HORIZON = 64
MODEL = "amazon/chronos-bolt-tiny"


def measure() -> Iterator[Ratio | str]:
    states = Lorenz63().simulate(32, 512, np.random.default_rng(0))
    try:
        for length in (512, 128):
            yield _chronos(states[:, :length])
        yield _memory(states)
    except harness.Unavailable as reason:
        yield f"Chronos is unavailable: {reason}"
    yield _bfloat16(states[:10])
    yield _gru()


def _chronos(states: harness.Array) -> Ratio:
    method = Chronos(model=MODEL)
    folder = method.weights().folder
    import chronos

    pipeline = chronos.BaseChronosPipeline.from_pretrained(folder)

    def one_by_one() -> harness.Array:
        medians = [
            [pipeline.predict_quantiles(torch.tensor(one), HORIZON, [0.5])[0] for one in case.T]
            for case in states
        ]
        return np.array(medians).reshape(len(states), -1, HORIZON).mT

    ours, future = timed(lambda: method.forecast(harness.Context(states), HORIZON))
    theirs, expected = timed(one_by_one)
    name = f"Chronos-Bolt tiny, {len(states)} contexts of {states.shape[1]} x 3"
    baseline = "its pipeline, a series at a time"
    return Ratio(name, baseline, ours, theirs, 2.5, agreement(future, expected, 1e-4))


def _memory(states: harness.Array) -> str:
    # A child of the fork server does not inherit this process's peak.
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return "\n    ".join(["Chronos-Bolt tiny, peak memory:", *pool.apply(_peaks, [states])])


def _peaks(states: harness.Array) -> list[str]:
    """A peak never falls, so the runs come in order of need."""
    lines, many = [], np.tile(states, (16, 1, 1))
    for some, batch_size in [(states, 32), (many, 32), (many, 3 * len(many))]:
        Chronos(model=MODEL, batch_size=batch_size).forecast(harness.Context(some), HORIZON)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        lines.append(f"{megabytes:,.0f} MB for {len(some)} contexts at batch_size {batch_size}")
    return lines


def _bfloat16(states: harness.Array) -> Ratio:
    """Its gain needs a processor with bfloat16 instructions."""
    config = PandaConfig.model_construct(
        d_model=512,
        num_hidden_layers=8,
        num_attention_heads=8,
        ffn_dim=512,
        num_poly_feats=120,
        num_rff=256,
        patch_length=16,
        prediction_length=128,
        rope_percent=0.75,
        max_wavelength=500,
        norm_eps=1e-5,
    )
    torch.manual_seed(0)
    tensors = {
        name: torch.ones(shape) if "norm" in name else 0.02 * torch.randn(shape)
        for name, shape in config.shapes().items()
    }
    half, full = (PandaNetwork(config, tensors, 0, one) for one in (torch.bfloat16, torch.float32))
    ours, found = timed(lambda: half.block(states))
    theirs, expected = timed(lambda: full.block(states))
    name = f"bfloat16 on {torch.backends.cpu.get_cpu_capability()}, random weights of Panda's size"
    return Ratio(name, "float32", ours, theirs, 1, agreement(found, expected, 0.02))


def _gru() -> Ratio:
    torch.manual_seed(0)
    gru, rows = torch.nn.GRU(4, 128, batch_first=True), torch.randn(1024, 128, 4)
    unrolled = Unrolled(gru, rows)

    def gradient(last: torch.Tensor) -> torch.Tensor:
        return torch.autograd.grad(last.square().sum(), list(gru.parameters()))[1]

    ours, found = timed(lambda: gradient(unrolled()))
    theirs, expected = timed(lambda: gradient(gru(rows)[1]))
    name = "The gradient of amortized_sindy's GRU, as initialised"
    return Ratio(name, "torch.nn.GRU", ours, theirs, 2, agreement(found, expected, 1e-4))
