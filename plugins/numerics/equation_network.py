"""The network that turns a context into the coefficients of one quadratic equation."""

import math

import torch
from torch import Tensor, nn


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    first, second = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
    return nn.Sequential(nn.LayerNorm(inputs), first, nn.GELU(), second, nn.GELU())


class EquationNetwork(nn.Module):
    """A GRU's summary of the rows, fused with a frozen embedding unless that has width 0."""

    def __init__(self, channels: int, embedding_width: int, width: int, seed: int = 0) -> None:
        super().__init__()
        self.shape = (channels, math.comb(channels + 2, 2))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            # What every encoder shares is drawn first, so that it starts the same for all.
            self.gru = nn.GRU(channels + 1, width, batch_first=True)
            self.coefficient_head = nn.Linear(width, math.prod(self.shape))
            self.support_head = nn.Linear(width, math.prod(self.shape))
            self.fusion = _perceptron(2 * width if embedding_width else width, 2 * width, width)
            self.adapter = _perceptron(embedding_width, width, width) if embedding_width else None

    def summarise(self, rows: Tensor) -> Tensor:
        return self.gru(rows)[1][0]

    def forward(self, summary: Tensor, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """Coefficients (case, channel, term), zero off the support; and each term's probability."""
        if self.adapter is not None:
            summary = torch.cat([self.adapter(embedding), summary], dim=1)
        features = self.fusion(summary)
        probability = self.support_head(features).sigmoid().unflatten(1, self.shape)
        # Straight through: the value of the cut, with the gradient of the probability.
        support = (probability > 0.5) + (probability - probability.detach())
        return self.coefficient_head(features).unflatten(1, self.shape) * support, probability
