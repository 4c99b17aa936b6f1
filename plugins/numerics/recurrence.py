"""The compiled loop of the learned recurrence, which forecasts.

Because Z = U + QM, a loop needs only width × width matrices: M ← M − C − G M P. Every array has
the cases on its last axis, so that vector instructions work on several cases at once.
The last case is repeated to fill a group of `_LANES`.
"""

import numpy as np

from harness import Array

from .compiled import kernel

_LANES = 16
# Moments are updated as the window slides, and summed afresh before rounding can build up.
_REFRESH = 128


def forecast(
    states: Array, horizon: int, maps: dict[str, Array], budget: int, squared: bool, centre: bool
) -> tuple[Array, Array]:
    """Sliding forecasts, and M for each observed context. `maps` come from `recurrence_torch`."""
    cases, length, channels = states.shape
    width = len(maps["loop"])
    future, first = np.empty((cases, horizon, channels)), np.empty((cases, width, width))
    arrays = [
        np.ascontiguousarray(maps[name]) for name in ("features", "loop", "direct", "decoder")
    ]
    for start in range(0, cases, _LANES):
        some = np.minimum(np.arange(start, start + _LANES), cases - 1)
        series = np.full((length + horizon, channels, _LANES), np.nan)
        series[:length] = states[some].transpose(1, 2, 0)
        memory = np.empty((width, width, _LANES))
        # The length of a tuple is known to the compiler, which unrolls sums over it.
        _slide(series, length, *arrays, int(budget), squared, centre, memory, (0,) * width)
        future[some], first[some] = series[length:].transpose(2, 0, 1), memory.transpose(2, 1, 0)
    return future, first


@kernel(reorder=False)
def _loop(scaled: Array, loop: Array, budget: int, unroll: tuple) -> Array:
    """M, from what `_scaled` gives. Each matrix is stored transposed: (column, row, case)."""
    width = len(unroll)
    # Arrays that are made here have constant strides and cannot overlap, which vectorises best.
    shape = (width, width, _LANES)
    gain, drive, memory, mixed = np.empty(shape), np.empty(shape), np.zeros(shape), np.empty(shape)
    for j in range(width):
        for i in range(width):
            for lane in range(_LANES):
                gain[j, i, lane] = scaled[width + j, i, lane]
                drive[j, i, lane] = scaled[2 * width + j, i, lane]
    flat = (width, width * _LANES)
    flat_memory, flat_mixed, weights = memory.reshape(flat), mixed.reshape(flat), loop.copy()
    for _ in range(budget):
        for j in range(width):
            for x in range(width * _LANES):
                total = 0.0
                for k in range(width):
                    total += flat_memory[k, x] * weights[k, j]
                flat_mixed[j, x] = total
        for j in range(width):
            for i in range(width):
                for lane in range(_LANES):
                    total = memory[j, i, lane] - drive[j, i, lane]
                    for k in range(width):
                        total -= gain[k, i, lane] * mixed[j, k, lane]
                    memory[j, i, lane] = total
    return memory


@kernel(reorder=False)
def _add_rows(rows: Array, constant: float, matrix: Array, out: Array) -> None:
    """out += [rows, constant] @ matrix."""
    for j in range(matrix.shape[1]):
        for lane in range(_LANES):
            out[j, lane] += constant * matrix[-1, j]
        for k in range(len(rows)):
            weight = matrix[k, j]
            for lane in range(_LANES if weight else 0):
                out[j, lane] += rows[k, lane] * weight


@kernel(reorder=False)
def _features(
    series: Array, time: int, lags: int, origin: Array, features: Array, row: Array, out: Array
) -> None:
    """[key, query, error] of the pair that ends at `time`, from its first `lags` rows."""
    out.fill(0.0)
    for lag in range(lags):
        _difference(series[time - lag], origin, row)
        _add_rows(row, 1.0, features[lag], out)


@kernel(reorder=False)
def _difference(left: Array, right: Array, out: Array) -> None:
    for k in range(len(out)):
        for lane in range(_LANES):
            out[k, lane] = left[k, lane] - right[k, lane]


@kernel(reorder=False)
def _accumulate(vector: Array, sign: float, sums: Array, moments: Array) -> None:
    """Add one pair's features to their sums, and to their products with its key."""
    for j in range(len(vector)):
        for lane in range(_LANES):
            sums[j, lane] += sign * vector[j, lane]
        for i in range(moments.shape[1]):
            for lane in range(_LANES):
                moments[j, i, lane] += sign * vector[j, lane] * vector[i, lane]


@kernel(reorder=False)
def _scaled(
    moments: Array, sums: Array, pairs: int, shift: Array, oldest: Array, squared: bool, out: Array
) -> None:
    """η Kᵀ[K, Q, E]: moments about the window's mean, plus those of its oldest pair."""
    (size, width, _), rate = moments.shape, np.zeros(_LANES)
    for j in range(size):
        for i in range(width):
            for lane in range(_LANES if j >= width or i == j else 0):
                out[j, i, lane] = (
                    moments[j, i, lane]
                    - shift[j, lane] * (sums[i, lane] - pairs * shift[i, lane])
                    - shift[i, lane] * sums[j, lane]
                    + oldest[j, lane] * oldest[i, lane]
                )
    for lane in range(_LANES):
        square = 0.0
        for i in range(width):
            square += out[i, i, lane]
        if square != 0.0:
            rate[lane] = 1.0 / square if squared else 1.0 / np.sqrt(square)
    for j in range(width, size):
        for i in range(width):
            for lane in range(_LANES):
                out[j, i, lane] *= rate[lane]


@kernel(reorder=False)
def _window_mean(series: Array, start: int, length: int, mean: Array, afresh: bool) -> None:
    for k in range(len(mean)):
        for lane in range(_LANES):
            if afresh:
                mean[k, lane] = series[start : start + length, k, lane].mean()
            else:
                change = series[start + length - 1, k, lane] - series[start - 1, k, lane]
                mean[k, lane] += change / length


@kernel(reorder=False)
def _slide(
    series: Array,
    length: int,
    features: Array,
    loop: Array,
    direct: Array,
    decoder: Array,
    budget: int,
    squared: bool,
    centre: bool,
    first: Array,
    unroll: tuple,
) -> None:
    (total, channels, _), width = series.shape, len(unroll)
    mean, row = np.zeros((channels, _LANES)), np.zeros((channels, _LANES))
    origin, output = mean.copy(), mean.copy()
    kept, sums = np.empty((length, 3 * width, _LANES)), np.zeros((3 * width, _LANES))
    shift, oldest, query = sums.copy(), sums.copy(), sums.copy()
    moments = np.zeros((3 * width, width, _LANES))
    scaled = moments.copy()
    update, all_lags = np.zeros((width, _LANES)), features[0] + features[1] + features[2]
    for step in range(total - length):
        end, afresh = step + length, step % _REFRESH == 0
        if centre:
            _window_mean(series, step, length, mean, afresh)
        if afresh:
            origin = mean.copy()
            sums.fill(0.0)
            moments.fill(0.0)
        else:
            _accumulate(kept[(step + 1) % length], -1.0, sums, moments)
        for time in range(step + 2 if afresh else end - 1, end):
            _features(series, time, 3, origin, features, row, kept[time % length])
            _accumulate(kept[time % length], 1.0, sums, moments)
        # The oldest pair sees a row of zeros before the window, so it has a term of its own.
        _features(series, step + 1, 2, mean, features, row, oldest)
        _difference(mean, origin, row)
        shift.fill(0.0)
        _add_rows(row, 0.0, all_lags, shift)
        _scaled(moments, sums, length - 2, shift, oldest, squared, scaled)
        memory = _loop(scaled, loop, budget, unroll)

        _features(series, end - 1, 2, mean, features[1:], row, query)
        update.fill(0.0)
        for j in range(width):
            for i in range(width):
                for lane in range(_LANES):
                    update[j, lane] += query[width + i, lane] * memory[j, i, lane]
                for lane in range(_LANES if step == 0 else 0):
                    first[j, i, lane] = memory[j, i, lane]
        output.fill(0.0)
        _difference(series[end - 1], mean, row)
        _add_rows(row, 1.0, direct, output)
        _add_rows(update, 1.0, decoder, output)
        alive = 0
        for k in range(channels):
            for lane in range(_LANES):
                series[end, k, lane] = output[k, lane] + mean[k, lane]
                alive += abs(output[k, lane]) < 1e100
        if not alive:
            break
