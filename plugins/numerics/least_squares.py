"""Small least-squares problems, for use inside compiled loops.

At these sizes a LAPACK call costs more than its arithmetic. A problem [X | Y] is stored
transposed, as `columns`, so that every loop runs over contiguous memory.
"""

import numpy as np

from harness import Array

from .compiled import kernel

CUTOFF = 1e-12
_SWEEPS = 40


@kernel
def padded(length: int) -> int:
    """Trailing zeros change no sum, and spare each vector loop its scalar remainder."""
    return (length + 15) // 16 * 16


@kernel
def triangulate(columns: Array, count: int, triangle: Array) -> None:
    """Modified Gram-Schmidt on the first `count` columns, which is backward stable.

    `triangle` becomes Qᵀ[X | Y], and the remaining columns become their residuals.
    """
    total, length = columns.shape
    for j in range(count):
        square = 0.0
        for t in range(length):
            square += columns[j, t] * columns[j, t]
        norm = np.sqrt(square)
        for k in range(total):
            triangle[j, k] = 0.0
        if square == 0.0:
            continue
        triangle[j, j] = norm
        for k in range(j + 1, total):
            product = 0.0
            for t in range(length):
                product += columns[j, t] * columns[k, t]
            triangle[j, k] = product / norm
            share = product / square
            for t in range(length):
                columns[k, t] -= share * columns[j, t]


@kernel
def back_substitute(triangle: Array, solution: Array) -> None:
    """Solve R B = QᵀY. A column that was exactly dependent gets no weight."""
    count, targets = solution.shape
    for i in range(count - 1, -1, -1):
        inverse = 1.0 / triangle[i, i] if triangle[i, i] != 0.0 else 0.0
        for c in range(targets):
            value = triangle[i, count + c]
            for k in range(i + 1, count):
                value -= triangle[i, k] * solution[k, c]
            solution[i, c] = value * inverse


@kernel
def is_well_conditioned(triangle: Array, count: int, scratch: Array) -> bool:
    """Whether no singular value can be below the cutoff, by ‖R‖_F ‖R⁻¹‖_F."""
    size = inverse_size = 0.0
    for j in range(count):
        for i in range(j, -1, -1):
            value = 1.0 if i == j else 0.0
            for k in range(i + 1, j + 1):
                value -= triangle[i, k] * scratch[k]
            scratch[i] = value / triangle[i, i]
            size += triangle[i, j] ** 2
            inverse_size += scratch[i] ** 2
    return size * inverse_size < CUTOFF**-2


@kernel
def orthogonalise_rows(matrix: Array, rows: int, width: int, squares: Array) -> None:
    """One-sided Jacobi: rotate the first `rows` rows until they are S Vᵀ in `width` columns.

    Further columns are carried along. `squares` becomes the squared singular values, and the
    largest come first.
    """
    for _ in range(_SWEEPS):
        largest = 0.0
        for i in range(rows):
            square = 0.0
            for k in range(width):
                square += matrix[i, k] ** 2
            squares[i], largest = square, max(largest, square)
        negligible, worst = 1e-32 * largest, 0.0
        # Pairs on one antidiagonal are disjoint, so the processor can overlap their rotations.
        for antidiagonal in range(1, 2 * rows - 2):
            for i in range(max(0, antidiagonal - rows + 1), (antidiagonal + 1) // 2):
                j = antidiagonal - i
                first, second, product = squares[i], squares[j], 0.0
                for k in range(width):
                    product += matrix[i, k] * matrix[j, k]
                if min(first, second) > negligible and product**2 > 1e-30 * first * second:
                    worst = max(worst, product**2 / (first * second))
                    gap = 0.5 * (first - second)
                    tangent = product / (gap + np.copysign(np.sqrt(gap**2 + product**2), gap))
                    cosine = 1.0 / np.sqrt(1.0 + tangent**2)
                    sine = cosine * tangent
                    for k in range(matrix.shape[1]):
                        upper, lower = matrix[i, k], matrix[j, k]
                        matrix[i, k] = cosine * upper + sine * lower
                        matrix[j, k] = cosine * lower - sine * upper
                    squares[i], squares[j] = first + tangent * product, second - tangent * product
        if worst < 1e-18:  # Convergence is quadratic, so what is left is below rounding.
            break
    for i in range(rows):
        top = i
        for j in range(i + 1, rows):
            top = j if squares[j] > squares[top] else top
        squares[i], squares[top] = squares[top], squares[i]
        for k in range(matrix.shape[1]):
            matrix[i, k], matrix[top, k] = matrix[top, k], matrix[i, k]


@kernel
def solve_truncated(matrix: Array, rows: int, solution: Array, squares: Array) -> int:
    """The minimum-norm B for the first `rows` rows of [X | Y], and the rank that it used."""
    count, targets = solution.shape
    orthogonalise_rows(matrix, rows, count, squares)
    rank = 0
    while rank < rows and squares[rank] > CUTOFF**2 * squares[0]:
        rank += 1
    for k in range(count):
        for c in range(targets):
            value = 0.0
            for i in range(rank):
                value += matrix[i, k] * matrix[i, count + c] / squares[i]
            solution[k, c] = value
    return rank
