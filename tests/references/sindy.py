"""The Lorenz study's regressions and solver, by SciPy and PySINDy alone."""

import numpy as np
import pysindy
from numpy.polynomial import legendre
from scipy.integrate import cumulative_trapezoid, solve_ivp, trapezoid
from scipy.signal import savgol_filter


def lorenz(time, state, sigma=10, rho=28, beta=8 / 3):
    x, y, z = state
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def solve(field, start, dt, steps, tolerance=1e-12):
    times = dt * np.arange(1, steps + 1)
    span = (0, times[-1])
    return solve_ivp(field, span, start, "DOP853", times, rtol=tolerance, atol=tolerance).y.T


def _terms(states, degree):
    return np.asarray(pysindy.PolynomialLibrary(degree).fit_transform(states))


def _stlsq(terms, rates, threshold, weights=None):
    scale = np.sqrt(np.square(terms * (1 if weights is None else weights[:, None] ** 0.5)).mean(0))
    optimizer = pysindy.STLSQ(threshold=threshold, alpha=1e-8)
    if weights is not None:
        terms, rates = terms * weights[:, None] ** 0.5, rates * weights[:, None] ** 0.5
    return optimizer.fit(terms / scale, rates).coef_ / scale


def strong(trajectories, dt, degree, threshold=0.0, is_central=False):
    if is_central:
        rates = [(8 * (x[3:-1] - x[1:-3]) - x[4:] + x[:-4]) / (12 * dt) for x in trajectories]
    else:
        rates = [savgol_filter(x, 7, 3, deriv=1, delta=dt, axis=0)[3:-3] for x in trajectories]
    edge = 2 if is_central else 3
    terms = _terms(np.vstack([x[edge:-edge] for x in trajectories]), degree)
    return _stlsq(terms, np.vstack(rates), threshold)


def weak(trajectories, dt, is_weighted=False):
    s, modes = np.linspace(-1, 1, 81), np.eye(4)
    values, slopes = legendre.legval(s, modes), legendre.legval(s, legendre.legder(modes))
    test = (1 - s**2) ** 2 * values
    rate = ((1 - s**2) ** 2 * slopes - 4 * s * (1 - s**2) * values) / (40 * dt)
    terms, rates, weights = [], [], []
    for states in trajectories:
        windows = np.arange(0, len(states) - 80, 20)[:, None, None] + np.arange(81)
        terms.append(trapezoid(test[..., None] * _terms(states, 2)[windows], dx=dt, axis=2))
        rates.append(-trapezoid(rate[..., None] * states[windows], dx=dt, axis=2))
        u = np.linspace(0, 1, len(windows))
        with np.errstate(divide="ignore"):
            bump = np.exp(-1 / (u * (1 - u)))
        weights.append(np.repeat(bump / bump.mean(), 4))
    rows = (np.concatenate(part).reshape(-1, part[0].shape[-1]) for part in (terms, rates))
    return _stlsq(*rows, 0.0, np.concatenate(weights) if is_weighted else None)


def integral_matching(trajectories, dt):
    """σ, ρ and β."""
    sides = []
    for states in trajectories:
        x, y, z = states.T
        dx, dy, dz = (states - states[0]).T
        integrals = cumulative_trapezoid([y - x, x, z, x * z + y, x * y], dx=dt, initial=0)
        sides.append([*integrals[:3], dx, dy + integrals[3], integrals[4] - dz])
    inputs, outputs = np.split(np.hstack(sides), 2)
    return (inputs * outputs).sum(axis=1) / (inputs * inputs).sum(axis=1)
