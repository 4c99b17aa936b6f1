"""The learned recurrence in its differentiable form, which trains."""

import math

import torch
from torch import Tensor

# Loops are taken this many at a time; the binomial sum then loses about two digits.
_LEAP = 7


def shapes(channels: int, width: int) -> dict[str, tuple[int, ...]]:
    """The layout of the flat weight vector. Each affine map has its offset as its last row."""
    return {
        "encoder": (channels + 1, width),
        "projections": (5, width, width),  # K, Q, V, Z, O
        "taps": (3, 2, 1, width),  # K, Q and V, each at lags 0 and 1
        "decoder": (width + 1, channels),
    }


def unpack(weights: Tensor, channels: int, width: int) -> dict[str, Tensor]:
    layout = shapes(channels, width)
    parts = weights.split([math.prod(shape) for shape in layout.values()])
    return {name: part.view(layout[name]) for name, part in zip(layout, parts, strict=True)}


def descent_weights(basis: Tensor) -> Tensor:
    """The weights that make it `gd_dmd`, on the (channel, coordinate) directions of `basis`."""
    channels, width = basis.shape[0], basis.shape[1] + 1
    weights = basis.new_zeros(sum(map(math.prod, shapes(channels, width).values())))
    parts = unpack(weights, channels, width)
    parts["encoder"][:-1, :-1], parts["encoder"][-1, -1] = basis, 1
    parts["projections"][:] = torch.eye(width)
    parts["taps"][0, 1] = parts["taps"][1:, 0] = 1
    parts["decoder"][:-2] = basis.T
    return weights


def maps(weights: Tensor, channels: int, width: int) -> dict[str, Tensor]:
    """The weights, multiplied out into maps of a row r = [x, 1].

    For the pair that ends at t, Σ_lag r[t − lag] @ features[lag] holds the key K[t], the query
    Q[t−1] and the error (U[t−1] W_Z − V[t]) W_O, side by side.
    """
    encoder, projections, taps, decoder = unpack(weights, channels, width).values()
    inward, state, outward = projections.split([3, 1, 1])
    key, query, value = ((encoder @ inward)[:, None] * taps).unbind()
    zero = torch.zeros_like(encoder)[None]
    error = (torch.cat([zero, encoder @ state]) - value) @ outward
    columns = [torch.cat([key, zero]), torch.cat([zero, query]), torch.cat([error, zero])]
    return {
        "features": torch.cat(columns, dim=2),
        "loop": (state @ outward)[0],
        "direct": encoder @ decoder[:-1],
        "decoder": decoder,
    }


def predict(
    windows: Tensor, maps: dict[str, Tensor], budget: int, squared: bool, centre: bool
) -> Tensor:
    """The state after each of (case, time, channel) windows."""
    width, features = len(maps["loop"]), maps["features"].flatten(0, 1)
    mean = windows.mean(1, keepdim=True) if centre else torch.zeros_like(windows[:, :1])
    rows = torch.nn.functional.pad(windows - mean, (0, 1), value=1.0)
    padded = torch.nn.functional.pad(rows, (0, 0, 1, 1))
    lagged = torch.cat([padded[:, 2:], padded[:, 1:-1], padded[:, :-2]], dim=2)
    # The data enter through their moments alone, and those need no gradient.
    moments = lagged[:, :-1].mT @ lagged[:, :-1]
    key_map, query_map, _ = features.split(width, dim=1)
    keys, gain, drive = ((moments @ key_map).mT @ features).split(width, dim=2)
    square = keys.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    rate = torch.where(square > 0, square, torch.inf) ** (-1.0 if squared else -0.5)
    memory = _loops(-rate * gain, -rate * drive, maps["loop"], budget)
    update = torch.nn.functional.pad(lagged[:, -1:] @ query_map @ memory, (0, 1), value=1.0)
    return (rows[:, -1:] @ maps["direct"] + update @ maps["decoder"] + mean)[:, 0]


def _loops(gain: Tensor, drive: Tensor, loop: Tensor, budget: int) -> Tensor:
    """M ← M + drive + gain M loop, `budget` times from zero, in few large operations.

    n loops turn M into Σ_m gainᵐ (binom(n, m) M + binom(n, m + 1) drive) loopᵐ.
    """
    cases, width, _ = gain.shape
    # Powers 0 to 7 of both matrices, side by side, by doubling.
    power = torch.cat([gain, loop[None]])
    powers = torch.cat([torch.eye(width).to(power).expand_as(power), power], dim=2)
    while powers.shape[2] <= _LEAP * width:
        power = torch.bmm(power, power)
        powers = torch.cat([powers, torch.bmm(power, powers)], dim=2)
    gains, loops = powers.split([cases, 1])
    gains = gains.view(cases, width, -1, width).mT.reshape(cases, width, -1)

    def weighted(count: int, offset: int) -> Tensor:
        binomials = [math.comb(count, m + offset) for m in range(_LEAP + 1)]
        return loops[0] * loops.new_tensor(binomials).repeat_interleave(width)

    def spread(matrix: Tensor, weights: Tensor) -> Tensor:
        return (matrix @ weights).view(cases, -1, width)

    leaps, rest = divmod(budget, _LEAP)
    leap, constant = weighted(_LEAP, 0), torch.bmm(gains, spread(drive, weighted(_LEAP, 1)))
    if rest or not leaps:
        memory = torch.bmm(gains, spread(drive, weighted(rest, 1)))
    else:
        memory, leaps = constant, leaps - 1
    for _ in range(leaps):
        memory = torch.baddbmm(constant, gains, spread(memory, leap))
    return memory
