"""What the methods that train in PyTorch have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness import Array, Unavailable


def check_device(device: str) -> None:
    if device == "cpu":
        return
    import torch

    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise Unavailable(f"the device {device!r} cannot be used ({reason}). Use cpu.") from error


class Windows:
    """Draws windows uniformly from trajectories of any lengths. None crosses a join."""

    def __init__(self, trajectories: Sequence[Array], length: int) -> None:
        self.trajectories, self.length = trajectories, length
        self.ends = np.cumsum([max(len(states) - length + 1, 0) for states in trajectories])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        positions = rng.integers(self.ends[-1], size=count)
        owners = np.searchsorted(self.ends, positions, side="right")
        from_end = self.ends[owners] - positions - 1
        return np.array(
            [
                self.trajectories[owner][-back - self.length : -back or None]
                for owner, back in zip(owners.tolist(), from_end.tolist(), strict=True)
            ]
        )


class Descent:
    """AdamW on one flat vector. An update whose gradient is not finite is skipped and counted.

    It calls PyTorch's functional form: the optimiser class costs more than a small model's step.
    """

    def __init__(self, weights: Any, weight_decay: float, clip: float = np.inf) -> None:
        self.weights, self.weight_decay, self.clip = weights, weight_decay, clip
        self.moments = [weights.new_zeros(weights.shape) for _ in range(2)]
        self.count = weights.new_zeros(()).float()
        self.skipped = 0
        self.losses: list[float] = []

    def update(self, loss: float, gradient: Any, rate: float) -> None:
        import torch
        from torch.optim.adamw import adamw

        self.losses.append(loss)
        norm = float(gradient.norm())
        if not np.isfinite(norm):
            self.skipped += 1
            return
        with torch.no_grad():
            adamw(
                [self.weights],
                [gradient * (self.clip / norm) if norm > self.clip else gradient],
                self.moments[:1],
                self.moments[1:],
                [],
                [self.count],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )

    def history(self) -> dict[str, float]:
        """The mean loss since the last call, and all updates skipped so far."""
        losses, self.losses = self.losses, []
        return {"loss": float(np.mean(losses or [np.nan])), "skipped_updates": self.skipped}
