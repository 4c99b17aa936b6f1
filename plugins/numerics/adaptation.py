"""AdamW on the Fourier adapter's weights [Re W, Im W, w]: a compiled loop and a torch form.

`statistics` are (case, [power, cross], part), as `fourier.Modes.statistics` defines them.
"""

from typing import Any

import numpy as np

from harness import Array

from .compiled import kernel

EPSILON = 1e-8


def gain_matrix(size: int) -> Array:
    """gains = weights @ this: w adds to each Re W, and is itself the gain of the remainder."""
    matrix = np.eye(size)
    matrix[-1, : size // 2] = 1
    return matrix


def adapt(
    start: Array,
    statistics: Array,
    budget: int,
    rate: float,
    betas: tuple[float, float],
    tangents: bool = False,
) -> Array:
    """(case, weight, 1): the adapted weights. With `tangents`, ∂weight/∂start follows each."""
    first = np.column_stack([start, np.eye(len(start))]) if tangents else start[:, None]
    weights = np.repeat(first[None], len(statistics), axis=0)
    _adapt(weights, np.ascontiguousarray(statistics), int(budget), float(rate), *map(float, betas))
    return weights


def adapt_torch(
    start: Any, statistics: Any, budget: int, rate: float, betas: tuple[float, float]
) -> Any:
    """(case, weight), differentiable through the moments too, on any device."""
    import torch

    mixing = start.new_tensor(gain_matrix(len(start)))
    weights, mean, square = start.expand(len(statistics), -1), 0.0, 0.0
    for step in range(1, budget + 1):
        gradient = 2 * (statistics[:, 0] * (weights @ mixing) - statistics[:, 1]) @ mixing.T
        mean = betas[0] * mean + (1 - betas[0]) * gradient
        square = betas[1] * square + (1 - betas[1]) * gradient**2
        # The root has an infinite derivative at zero, where a weight has no gradient at all.
        moves = square > 0
        root = torch.where(moves, square, 1.0).div(1 - betas[1] ** step).sqrt() * moves
        weights = weights - rate / (1 - betas[0] ** step) * mean / (root + EPSILON)
    return weights


@kernel(reorder=False)
def _adapt(
    weights: Array, statistics: Array, budget: int, rate: float, beta1: float, beta2: float
) -> None:
    """Column 0 holds values, and any further columns their derivatives (forward mode)."""
    cases, size, columns = weights.shape
    gradient, mean, square = np.empty((3, size, columns))
    for case in range(cases):
        own, power, cross = weights[case], statistics[case, 0], statistics[case, 1]
        mean.fill(0.0)
        square.fill(0.0)
        for step in range(1, budget + 1):
            for j in range(columns):
                shared = 0.0
                for i in range(size):
                    gain = own[i, j] + own[-1, j] if i < size // 2 else own[i, j]
                    gradient[i, j] = 2 * (power[i] * gain - (cross[i] if j == 0 else 0.0))
                    shared += gradient[i, j] if i < size // 2 else 0.0
                gradient[-1, j] += shared
            stride, unbias = rate / (1 - beta1**step), 1 / (1 - beta2**step)
            for i in range(size):
                for j in range(columns):
                    product = gradient[i, 0] * gradient[i, j] * (1 if j == 0 else 2)
                    mean[i, j] = beta1 * mean[i, j] + (1 - beta1) * gradient[i, j]
                    square[i, j] = beta2 * square[i, j] + (1 - beta2) * product
                root = np.sqrt(square[i, 0] * unbias)
                own[i, 0] -= stride * mean[i, 0] / (root + EPSILON)
                for j in range(1, columns if root > 0 else 1):
                    root_change = square[i, j] * unbias / (2 * root)
                    change = mean[i, j] - mean[i, 0] * root_change / (root + EPSILON)
                    own[i, j] -= stride * change / (root + EPSILON)
