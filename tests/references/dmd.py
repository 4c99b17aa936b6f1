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
