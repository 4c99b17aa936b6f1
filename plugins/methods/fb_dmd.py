"""Forward-backward DMD."""

import numpy as np
from pydantic import PositiveInt

from harness import Array

from ..numerics.subspace import principal
from .context_fit import ContextFit


class ForwardBackwardDMD(ContextFit):
    """The geometric mean of the forward operator and the inverse of the backward one.

    Their biases from observation noise cancel. It is fitted once, on `rank` principal
    coordinates. Above the rank of the signal, modes of pure noise may grow.
    """

    citation = "Dawson, Hemati, Williams and Rowley (2016)"
    rank: PositiveInt | None = None

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        from ..numerics import sliding

        coordinates, basis, mean = principal(states, self.rank)
        forward, backward = (
            _square(sliding.regress(rows)[1]) for rows in (coordinates, coordinates[:, ::-1])
        )
        squares, vectors = np.linalg.eig(forward @ np.linalg.pinv(backward))
        duals = np.linalg.pinv(vectors)
        roots = np.sqrt(squares.astype(complex))
        # Of the two square roots, take the one on the side of the forward operator.
        sides = np.einsum("cij,cjk,cki->ci", duals, forward, vectors)
        roots = np.where((roots * sides.conj()).real < 0, -roots, roots)
        operators = ((vectors * roots[:, None]) @ duals).real[:, :, 1:]
        rows = [coordinates[:, -1:]]
        for _ in range(horizon):
            rows.append(sliding.one_step(rows[-1], operators))
        fitted = sliding.one_step(coordinates[:, :-1], operators)
        return np.concatenate(rows[1:], axis=1) @ basis + mean, fitted @ basis + mean


def _square(operators: Array) -> Array:
    """Add the column that carries the constant forward."""
    square = np.pad(operators, ((0, 0), (0, 0), (1, 0)))
    square[:, 0, 0] = 1.0
    return square
