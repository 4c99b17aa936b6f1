"""Centring, scaling and principal coordinates of (case, time, channel) states."""

from collections.abc import Callable

import numpy as np

from harness import Array

CUTOFF = 1e-12


def standardisation(states: Array, jointly: bool = False) -> tuple[Array, Array]:
    """The mean and spread over time: of each channel, or `jointly` one spread for them all.

    A constant has spread 1, so that it can be divided by.
    """
    # Measured from the first row, so that rounding gives a constant no spread.
    shifted = states - states[..., :1, :]
    shift = shifted.mean(axis=-2, keepdims=True)
    shifted -= shift
    variance = np.einsum("...tk,...tk->...k", shifted, shifted)[..., None, :] / states.shape[-2]
    if jointly:
        variance = variance.mean(axis=-1, keepdims=True)
    return states[..., :1, :] + shift, np.where(variance > 0, np.sqrt(variance), 1.0)


def wide_svd(rows: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
    """U, S and the map Y → Y Vᵀ of one matrix U S Vᵀ with more columns than rows.

    Y may stop short of the last directions. Forming V would cost most of a plain SVD; here it
    stays a product of reflections.
    """
    from scipy.linalg import lapack

    count, width = rows.shape
    reflections, factors, _ = lapack.dgeqrt(min(count, 32), rows.T)
    left, values, right = np.linalg.svd(np.triu(reflections[:count]).T)

    def expand(coordinates: Array) -> Array:
        padded = np.zeros((len(coordinates), width))
        padded[:, :count] = coordinates @ right[: coordinates.shape[1]]
        return lapack.dgemqrt(reflections, factors, padded.T, overwrite_c=True)[0].T

    return left, values, expand


def principal(states: Array, rank: int | None, denoise: bool = False) -> tuple[Array, Array, Array]:
    """(coordinates, basis, mean), with states ≈ coordinates @ basis + mean.

    Directions below the cutoff get coordinates of zero, and with `denoise` so do those below
    the hard threshold of Gavish and Donoho (2014).
    """
    mean = states.mean(axis=1, keepdims=True)
    centred = states - mean
    is_wide = centred.shape[2] > centred.shape[1]
    if is_wide:
        lefts, spectra, expansions = zip(*map(wide_svd, centred), strict=True)
        left, values = np.array(lefts), np.array(spectra)
    else:
        left, values, basis = np.linalg.svd(centred, full_matrices=False)
    rounding = 8 * np.finfo(float).eps * np.linalg.norm(states, axis=(1, 2))[:, None]
    floor = np.maximum(CUTOFF * values[:, :1], rounding)
    if denoise:
        aspect = min(states.shape[1:]) / max(states.shape[1:])
        factor = np.polyval([0.56, -0.95, 1.82, 1.43], aspect)
        threshold = factor * np.median(values, axis=1, keepdims=True)
        floor = np.maximum(floor, np.minimum(threshold, 0.5 * values[:, :1]))
    values = np.where(values > floor, values, 0.0)
    kept = slice(min(rank or values.shape[1], max(1, np.count_nonzero(values, axis=1).max())))
    if is_wide:
        basis = np.array([expand(np.eye(kept.stop)) for expand in expansions])
    return left[:, :, kept] * values[:, None, kept], basis[:, kept], mean
