"""What an emitted equation is trained on: its residual, its rollout and three penalties."""

import functools

import numpy as np
import torch
from torch import Tensor

from harness import Array

from .quadratic import Standardised
from .runge_kutta import rk4_step
from .weak_form import birkhoff_weights

# In spreads of the context. A training rollout is held here, so that its loss stays finite.
BOUND = 100.0
_HUBER_DELTA = 10.0
_BANDWIDTHS = (0.5, 1.0, 2.0, 4.0)
_CASES_PER_BLOCK = 64
_WEIGHTS = {
    "residual": 0.01,
    "rollout": 1.0,
    "mmd": 0.05,
    "support": 5e-4,
    "size": 1e-6,
    "disagreement": 1e-3,
}
_WARMUP_WEIGHTS = _WEIGHTS | {"residual": 0.1}


class Objective:
    """The loss over a fixed set of contexts and their `futures`, (case, step, channel)."""

    def __init__(
        self,
        contexts: Standardised,
        futures: Array,
        groups: Array,
        *,
        weak: bool,
        mmd: bool,
        device: str,
    ) -> None:
        tensor = functools.partial(torch.tensor, dtype=torch.float32, device=device)
        rows = contexts.weak_rows() if weak else contexts.strong_rows()
        self.terms, self.rates = map(tensor, rows)
        # Double precision, because a narrow or distant coordinate makes these enormous.
        self.gain, self.change = (torch.tensor(a, device=device) for a in contexts.to_physical())
        self.groups = torch.tensor(np.unique(groups, return_inverse=True)[1], device=device)
        self.starts = tensor(contexts.states[:, -1])
        self.futures = tensor((futures - contexts.mean) / contexts.spread)
        self.step, self.substeps, self.mmd = contexts.step, contexts.substeps, mmd

    def __call__(
        self, coefficients: Tensor, probability: Tensor, steps: int
    ) -> tuple[Tensor, dict[str, float]]:
        """The loss and its parts, with a rollout of `steps`; 0 is the warm-up, which has none."""
        physical = self.gain * coefficients.double() @ self.change
        parts = {
            "residual": (self.terms @ coefficients.mT - self.rates).square().mean(),
            "support": probability.mean(),
            "size": coefficients.abs().mean(),
            "disagreement": disagreement(physical, self.groups).float(),
        }
        diverged = 0
        if steps:
            path = bounded_rollout(coefficients, self.starts, self.step, steps, self.substeps)
            diverged = int((path.abs() >= BOUND).any(dim=(1, 2)).sum())
            parts["rollout"] = pseudo_huber(path - self.futures[:, :steps]).mean()
            if self.mmd:
                parts["mmd"] = birkhoff_mmd(path, self.futures[:, :steps]).mean()
        weights = _WEIGHTS if steps else _WARMUP_WEIGHTS
        loss = torch.stack([weights[name] * part for name, part in parts.items()]).sum()
        history = {name: part.item() for name, part in {"loss": loss, **parts}.items()}
        return loss, history | {"diverged_rollouts": diverged}


def pseudo_huber(errors: Tensor) -> Tensor:
    squares = errors.square()  # δ²(√(1 + e²/δ²) − 1), rearranged so that small errors survive.
    return squares / (1 + (1 + squares / _HUBER_DELTA**2).sqrt())


def disagreement(coefficients: Tensor, groups: Tensor) -> Tensor:
    """The mean over groups of their coefficients' variance, over 1 + their mean square."""
    flat, counts = coefficients.flatten(1), groups.bincount()[:, None]

    def group_mean(values: Tensor) -> Tensor:
        return values.new_zeros(len(counts), flat.shape[1]).index_add(0, groups, values) / counts

    variance = group_mean((flat - group_mean(flat)[groups]).square()).mean(dim=1)
    return (variance / (1 + group_mean(flat.square()).mean(dim=1))).mean()


def bounded_rollout(
    coefficients: Tensor, starts: Tensor, step: float, steps: int, substeps: int
) -> Tensor:
    """RK4 paths (case, step, channel) whose values and gradients are finite for any equation."""
    channels = starts.shape[1]
    # Cases go last, where elementwise operations are fast.
    own = coefficients.permute(1, 2, 0).contiguous()
    if own.requires_grad:
        # A gradient can overflow along a bounded path too, and would spoil every other case's.
        own.register_hook(lambda gradient: gradient.nan_to_num(0.0).clamp(-1, 1))
    left, right = torch.triu_indices(channels + 1, channels + 1, device=starts.device)
    form = own.new_zeros(channels, channels + 1, channels + 1, len(starts))
    form[:, left, right] = own
    ones = starts.new_ones(1, len(starts))

    def field(states: Tensor) -> Tensor:
        factors = torch.cat([ones, states.clamp(-BOUND, BOUND)])
        return ((form * factors).sum(dim=2) * factors).sum(dim=1)

    states, path = starts.T.contiguous(), []
    for _ in range(steps):
        for _ in range(substeps):
            states = rk4_step(field, states, step / substeps).clamp(-BOUND, BOUND)
        path.append(states)
    return torch.stack(path).permute(2, 0, 1)


def birkhoff_mmd(path: Tensor, truth: Tensor) -> Tensor:
    """The biased squared MMD of each case's two sets of states, tapered towards their ends.

    The kernel is the mean over the bandwidths b of b² / (b² + distance²).
    """
    weights = path.new_tensor(birkhoff_weights(path.shape[1]) / path.shape[1])
    pairs = zip(path.split(_CASES_PER_BLOCK), truth.split(_CASES_PER_BLOCK), strict=True)
    return torch.cat(
        [
            (_kernel(ours, ours) - 2 * _kernel(ours, true) + _kernel(true, true))
            @ weights
            @ weights
            for ours, true in pairs
        ]
    )


def _kernel(some: Tensor, others: Tensor) -> Tensor:
    lengths = some.square().sum(dim=2)[:, :, None] + others.square().sum(dim=2)[:, None]
    squares = torch.baddbmm(lengths, some, others.mT, alpha=-2).relu()
    first, *rest = (b**2 / len(_BANDWIDTHS) / (b**2 + squares) for b in _BANDWIDTHS)
    return sum(rest, first)
