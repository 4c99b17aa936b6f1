"""The two learned models in eager PyTorch, token by token and point by point."""

import torch


def recurrence_step(windows, parts, loops, squared=True, centre=True):
    """The next state after (case, time, channel) windows."""
    mean = windows.mean(1, keepdim=True) * centre
    tokens = (windows - mean) @ parts["encoder"][:-1] + parts["encoder"][-1]
    *inward, state, outward = parts["projections"]

    def filtered(projection, taps):
        rows = tokens @ projection
        return taps[0] * rows + taps[1] * torch.nn.functional.pad(rows, (0, 0, 1, 0))[:, :-1]

    keys, queries, values = map(filtered, inward, parts["taps"])
    keys, values = keys[:, 1:], values[:, 1:]
    rate = keys.square().sum((1, 2), keepdim=True) ** (-1.0 if squared else -0.5)
    z = tokens
    for _ in range(loops):
        z = z - rate * queries @ (keys.mT @ (z[:, :-1] @ state - values)) @ outward
    return z[:, -1] @ parts["decoder"][:-1] + parts["decoder"][-1] + mean[:, 0]


def recurrence_forecast(windows, horizon, *arguments, **options):
    rows = []
    for _ in range(horizon):
        rows.append(recurrence_step(windows, *arguments, **options))
        windows = torch.cat([windows[:, 1:], rows[-1][:, None]], dim=1)
    return torch.stack(rows, dim=1)


def fourier_step(fields, weights):
    """Weights are [Re W, Im W, w]."""
    modes = len(weights) // 2
    low = torch.fft.rfft(fields)[..., :modes] * torch.complex(weights[:modes], weights[modes:-1])
    return torch.fft.irfft(low, fields.shape[-1]) + weights[-1] * fields


def fourier_loss(frames, weights):
    return (fourier_step(frames[..., :-1, :], weights) - frames[..., 1:, :]).square().mean()


def fourier_meta_loss(frames, weights, steps, rate=0.01, betas=(0.85, 0.999)):
    """Adapt on all frames but the last by a differentiable AdamW, and score the last."""
    mean = square = 0
    for step in range(1, steps + 1):
        loss = fourier_loss(frames[..., :-1, :], weights)
        [gradient] = torch.autograd.grad(loss, weights, create_graph=True)
        mean = betas[0] * mean + (1 - betas[0]) * gradient
        square = betas[1] * square + (1 - betas[1]) * gradient**2
        root = (square / (1 - betas[1] ** step) + 1e-300).sqrt()
        weights = weights - rate * mean / (1 - betas[0] ** step) / (root + 1e-8)
    return fourier_loss(frames[..., -2:, :], weights)
