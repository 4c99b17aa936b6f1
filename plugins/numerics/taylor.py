"""One integrator for every polynomial field, true or fitted: its Taylor series.

Each monomial is an earlier one times a channel, so its series is one Cauchy product. Cases lie
on the last axis, for vector instructions, but each chooses its own steps.
"""

import numpy as np

from harness import Array

from .compiled import kernel

ORDER = 14
TOLERANCE = 1e-15
# A case that needs more steps than this for one sample is blowing up, or hopelessly stiff.
MAX_STEPS = 2000
_LANES = 64


def integrate(powers: Array, coefficients: Array, starts: Array, dt: float, steps: int) -> Array:
    """The `steps` samples after each start of x' = coefficients @ monomials.

    `coefficients` are (channel, term), or (case, channel, term). A case that blows up is NaN
    from there on.
    """
    cases, channels = starts.shape
    each = coefficients.reshape(-1, channels, len(powers))
    rows, terms = np.nonzero((each != 0).any(axis=0))
    products, nodes = _products(powers[terms], channels)
    weights = np.broadcast_to(each[:, rows, terms], (cases, len(rows)))
    uses, path = np.column_stack([rows, nodes]), np.full((cases, steps, channels), np.nan)
    for first in range(0, cases, _LANES):
        some = slice(first, first + _LANES)
        state = np.array(starts[some].T, dtype=float, order="C")
        _integrate(products, uses, weights[some].T.copy(), state, float(dt), path[some])
    return path


def _products(powers: Array, channels: int) -> tuple[Array, Array]:
    """Nodes are the channels, the constant, then products (node, channel); and each term's node."""
    nodes: dict[tuple[int, ...], int] = {(): channels} | {(c,): c for c in range(channels)}
    products: list[tuple[int, int]] = []

    def node(factors: tuple[int, ...]) -> int:
        if factors not in nodes:
            products.append((node(factors[:-1]), factors[-1]))
            nodes[factors] = channels + len(products)
        return nodes[factors]

    terms = [node(tuple(np.repeat(np.arange(channels), row).tolist())) for row in powers]
    return np.array(products, dtype=np.int64).reshape(-1, 2), np.array(terms, dtype=np.int64)


@kernel(reorder=False)
def _expand(products: Array, uses: Array, weights: Array, channels: int, series: Array) -> None:
    """From the states in series[:channels, 0] to all their Taylor coefficients."""
    lanes = series.shape[2]
    for k in range(ORDER):
        for p in range(len(products)):
            node, left, right = channels + 1 + p, products[p, 0], products[p, 1]
            for lane in range(lanes):
                series[node, k, lane] = series[left, k, lane] * series[right, 0, lane] * (1 - k % 2)
            # Two terms a pass halve the stores.
            for m in range(0, k, 2):
                for lane in range(lanes):
                    series[node, k, lane] += (
                        series[left, m, lane] * series[right, k - m, lane]
                        + series[left, m + 1, lane] * series[right, k - m - 1, lane]
                    )
        for c in range(channels):
            for lane in range(lanes):
                series[c, k + 1, lane] = 0.0
        share = 1.0 / (k + 1)
        for u in range(len(uses)):
            c, node = uses[u, 0], uses[u, 1]
            for lane in range(lanes):
                series[c, k + 1, lane] += share * weights[u, lane] * series[node, k, lane]


@kernel(reorder=False)
def _integrate(
    products: Array, uses: Array, weights: Array, state: Array, dt: float, path: Array
) -> None:
    (channels, lanes), steps = state.shape, path.shape[1]
    series = np.zeros((channels + 1 + len(products), ORDER + 1, lanes))
    series[channels, 0].fill(1.0)
    left, step, size, tail = np.zeros((4, lanes))
    sample, tries = np.zeros((2, lanes), np.int64)
    left.fill(dt)
    while sample.min() < steps:
        for c in range(channels):
            for lane in range(lanes):
                series[c, 0, lane] = state[c, lane]
        _expand(products, uses, weights, channels, series)
        size.fill(0.0)
        tail.fill(0.0)
        for c in range(channels):
            for lane in range(lanes):
                size[lane] += abs(state[c, lane]) + left[lane] * abs(series[c, 1, lane]) * 1e-3
                tail[lane] += abs(series[c, ORDER, lane]) + 0.01 / dt * abs(series[c, -2, lane])
        for lane in range(lanes):
            step[lane] = left[lane]
            if tail[lane] * left[lane] ** ORDER > TOLERANCE * size[lane]:
                reach = (TOLERANCE * size[lane] / tail[lane]) ** (1 / ORDER)
                step[lane] = left[lane] / np.ceil(left[lane] / reach)
        for c in range(channels):
            for lane in range(lanes):
                state[c, lane] = series[c, ORDER, lane]
            for k in range(ORDER - 1, -1, -1):
                for lane in range(lanes):
                    state[c, lane] = state[c, lane] * step[lane] + series[c, k, lane]
        for lane in range(lanes):
            tries[lane] += 1
            if not tail[lane] + size[lane] < 1e250 or tries[lane] > MAX_STEPS:
                sample[lane] = steps
            if sample[lane] >= steps:  # Parked at zero, where it costs no further steps.
                for c in range(channels):
                    state[c, lane] = 0.0
            elif step[lane] == left[lane]:
                for c in range(channels):
                    path[lane, sample[lane], c] = state[c, lane]
                sample[lane], tries[lane], left[lane] = sample[lane] + 1, 0, dt
            else:
                left[lane] -= step[lane]
