"""Affine one-step regressions, refitted on a window that slides over its own predictions.

An operator B is (1 + channel, channel), and the next state is [1, x] B.
"""

import numpy as np

from harness import Array

from . import least_squares as ls
from .compiled import kernel

_HOPELESS = 1e100


def regress(
    states: Array, horizon: int = 0, *, refit: bool = False, penalty: float = 0.0, rank: int = 0
) -> tuple[Array, Array, Array]:
    """Forecasts, with the operator of each observed context and the rank that it used.

    `penalty` makes it ridge regression; `rank` makes it total least squares.
    """
    series = _with_room(states, horizon)
    cases, length, channels = states.shape
    operators, ranks = np.empty((cases, channels + 1, channels)), np.empty(cases, np.int64)
    _regress(series, length, refit, float(penalty), int(rank), operators, ranks)
    return _future(series, length), operators, ranks


def descend(
    states: Array, horizon: int, *, refit: bool, budget: int, squared: bool, centre: bool
) -> tuple[Array, Array]:
    """Forecasts by `budget` gradient steps from B = I, with each observed context's operator."""
    series = _with_room(states, horizon)
    cases, length, channels = states.shape
    operators = np.empty((cases, channels + 1, channels))
    _descend(series, length, refit, int(budget), squared, centre, operators)
    return _future(series, length), operators


def one_step(states: Array, operators: Array) -> Array:
    """The successor of each of (case, time, channel) states."""
    return operators[:, :1] + states @ operators[:, 1:]


def _with_room(states: Array, horizon: int) -> Array:
    cases, length, channels = states.shape
    series = np.full((cases, channels, length + horizon), np.nan)
    series[:, :, :length] = states.mT
    return series


def _future(series: Array, length: int) -> Array:
    return np.ascontiguousarray(series[:, :, length:].mT)


@kernel
def _load(series: Array, start: int, pairs: int, centre: Array, columns: Array) -> None:
    """Fill `columns` with [1, X, Y], and with a second constant if there is room for it."""
    channels = len(series)
    for k in range(len(columns)):
        if k == 0 or k > 2 * channels:
            for t in range(pairs):
                columns[k, t] = 1.0
        else:
            channel, lag = (k - 1) % channels, (k - 1) // channels
            source, shift = series[channel, start + lag :], centre[channel]
            for t in range(pairs):
                columns[k, t] = source[t] - shift
        for t in range(pairs, columns.shape[1]):
            columns[k, t] = 0.0


@kernel
def _append(series: Array, end: int, operator: Array) -> bool:
    """Predict the state at `end`, and say whether it is worth going on."""
    size = 0.0
    for c in range(len(series)):
        value = operator[0, c]
        for k in range(len(series)):
            value += series[k, end - 1] * operator[k + 1, c]
        series[c, end] = value
        size += abs(value)
    return size < _HOPELESS


@kernel
def _regress(
    series: Array,
    length: int,
    refit: bool,
    penalty: float,
    rank: int,
    operators: Array,
    ranks: Array,
) -> None:
    cases, channels, total = series.shape
    count, pairs = channels + 1, length - 1
    width = 2 * count if rank else count + channels
    columns = np.empty((width, ls.padded(pairs + count if penalty else pairs)))
    triangle, scratch = np.empty((width, width)), np.empty(width)
    operator, origin = np.empty((count, channels)), np.zeros(channels)
    for case in range(cases):
        own = series[case]
        for step in range(max(total - length, 1)):
            if refit or step == 0:
                _load(own, step, pairs, origin, columns)
                for k in range(count if penalty else 0):
                    columns[k, pairs + k] = np.sqrt(penalty)
                ls.triangulate(columns, width if rank else count, triangle)
                if rank:
                    ls.orthogonalise_rows(triangle, width, width, scratch)
                if not rank and ls.is_well_conditioned(triangle, count, scratch):
                    ls.back_substitute(triangle, operator)
                    used = count
                else:
                    rows = min(rank, width) if rank else count
                    used = ls.solve_truncated(triangle, rows, operator, scratch)
                if step == 0:
                    ranks[case] = used
                    for k in range(count):
                        for c in range(channels):
                            operators[case, k, c] = operator[k, c]
            if total > length and not _append(own, length + step, operator):
                break


@kernel
def _scaled_moments(columns: Array, squared: bool, moments: Array) -> None:
    """η Xᵀ[X | Y]."""
    count, size = len(moments), 0.0
    for i in range(count):
        for j in range(i, len(columns)):
            product = 0.0
            for t in range(columns.shape[1]):
                product += columns[i, t] * columns[j, t]
            moments[i, j] = product
            if j < count:
                moments[j, i] = product
        size += moments[i, i]
    rate = 1.0 / size if squared else 1.0 / np.sqrt(size)  # The constant keeps `size` above 0.
    for i in range(count):
        for j in range(len(columns)):
            moments[i, j] *= rate


@kernel
def _descended(moments: Array, budget: int, query: Array, change: Array, result: Array) -> None:
    """query · B after `budget` steps, without forming B.

    With T = I − ηXᵀX, B = Tᵏ + (I + T + … + Tᵏ⁻¹) ηXᵀY, so only vectors need iterating.
    """
    count = len(moments)
    for i in range(count):
        change[1, i] = 0.0
    for _ in range(budget):
        for i in range(count):
            product = 0.0
            for j in range(count):
                product += moments[i, j] * query[j]
            change[0, i] = product
        for i in range(count):
            change[1, i] += query[i]
            query[i] -= change[0, i]
    for c in range(count - 1):
        value = query[c + 1]
        for i in range(count):
            value += change[1, i] * moments[i, count + c]
        result[c] = value


@kernel
def _descend(
    series: Array,
    length: int,
    refit: bool,
    budget: int,
    squared: bool,
    centre: bool,
    operators: Array,
) -> None:
    cases, channels, total = series.shape
    count = channels + 1
    columns = np.empty((count + channels, ls.padded(length - 1)))
    moments, mean = np.empty((count, count + channels)), np.zeros(channels)
    query, scratch, result = np.empty(count), np.empty((2, count)), np.empty(channels)
    for case in range(cases):
        own, operator = series[case], operators[case]
        for step in range(total - length):
            if refit or step == 0:
                for c in range(channels if centre else 0):
                    mean[c] = own[c, step : step + length].mean()
                _load(own, step, length - 1, mean, columns)
                _scaled_moments(columns, squared, moments)
            if step == 0:
                for k in range(count):
                    for j in range(count):
                        query[j] = 1.0 if j == k else 0.0
                    _descended(moments, budget, query, scratch, operator[k])
                for c in range(channels):
                    operator[0, c] += mean[c]
                    for k in range(channels):
                        operator[0, c] -= mean[k] * operator[k + 1, c]
            query[0] = 1.0
            for c in range(channels):
                query[c + 1] = own[c, length + step - 1] - mean[c]
            _descended(moments, budget, query, scratch, result)
            size = 0.0
            for c in range(channels):
                own[c, length + step] = result[c] + mean[c]
                size += abs(result[c])
            if not size < _HOPELESS:
                break
