"""Sliding DMD forecasts, one row and one fit at a time."""

import warnings

import numpy as np


def slide(states, horizon, fit):
    """`fit(X, Y)` gives the B of Y ≈ XB, for rows with a constant appended."""
    rows = np.c_[states, np.ones(len(states))]
    for _ in range(horizon):
        window = rows[-len(states) :]
        rows = np.vstack([rows, np.r_[(window[-1] @ fit(window[:-1], window[1:]))[:-1], 1]])
    return rows[len(states) :, :-1]


def by_pydmd(rank):
    """PyDMD's fit: total least squares at `rank`, or least squares at rank 0."""
    import pydmd

    def fit(x, y):
        with warnings.catch_warnings(action="ignore"):
            model = pydmd.DMD(svd_rank=rank or -1, tlsq_rank=rank, exact=True).fit(x.T, y.T)
        # The exact modes Φ, reduced eigenvectors W and left singular vectors U give Φ W⁻¹ Uᵀ.
        inverse = np.linalg.solve(model.operator.eigenvectors, model._svd_modes.T)
        return (model.modes @ inverse).real.T

    return fit


def whitened_descent(rows, horizon, delays, stride, step, whitening, loops):
    """GD++ as attention on tokens. Each forecast step is one more query token, with no value."""
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    series, length, span = list((rows - mean) / spread), len(rows), (delays - 1) * stride

    def token(time):
        return np.r_[np.ravel(series[time - span : time + 1 : stride]), 1]

    for now in range(length - 1, length - 1 + horizon):
        tokens = np.array([token(time) for time in [*range(span, length - 1), now]])
        values = np.diff(series[span:length], axis=0, append=[series[length - 1]])
        for _ in range(loops):
            attention = tokens @ tokens[:-1].T / np.square(tokens[:-1]).sum()
            values = values - step * attention @ values[:-1]
            tokens = tokens - whitening * attention @ tokens[:-1]
        series.append(series[-1] - values[-1])
    return np.array(series[length:]) * spread + mean
