"""Linear algebra."""

import numpy as np

from benchmarks.programs.program import Program


def solve_tridiagonal(below, diagonal, above, rhs):
    """The Thomas algorithm."""
    n = len(diagonal)
    ratio = np.empty(n)
    x = np.empty(n)
    ratio[0] = above[0] / diagonal[0]
    x[0] = rhs[0] / diagonal[0]
    for i in range(1, n):
        pivot = diagonal[i] - below[i] * ratio[i - 1]
        if pivot == 0:
            raise ZeroDivisionError("a pivot is zero")
        ratio[i] = above[i] / pivot
        x[i] = (rhs[i] - below[i] * x[i - 1]) / pivot
    for i in range(n - 2, -1, -1):
        x[i] -= ratio[i] * x[i + 1]
    return x


def tridiagonal_inputs(rng):
    n = 300_000
    return -rng.random(n), rng.uniform(3, 4, n), -rng.random(n), rng.uniform(1, 2, n)


def eliminate(matrix, rhs):
    """Gaussian elimination with partial pivoting, then back substitution."""
    a, b = matrix.copy(), rhs.copy()
    n = b.size
    for k in range(n):
        p = k + np.argmax(np.abs(a[k:, k]))
        if a[p, k] == 0:
            raise ValueError("the matrix is singular")
        if p != k:
            a[k], a[p] = a[p].copy(), a[k].copy()
            b[k], b[p] = b[p], b[k]
        for row in range(k + 1, n):
            factor = a[row, k] / a[k, k]
            a[row, k:] -= factor * a[k, k:]
            b[row] -= factor * b[k]
    x = np.zeros(n)
    for k in range(n - 1, -1, -1):
        x[k] = (b[k] - np.dot(a[k, k + 1 :], x[k + 1 :])) / a[k, k]
    return x


def eliminate_inputs(rng):
    n = 220
    matrix = rng.permutation(rng.uniform(-1, 1, (n, n)) + n * np.eye(n))
    return matrix, matrix @ rng.uniform(1, 2, n)


PROGRAMS = [
    Program(
        solve_tridiagonal,
        "f64[n], f64[n], f64[n], f64[n]",
        tridiagonal_inputs,
        fault=((np.ones(3), np.ones(3), np.ones(3), np.ones(3)), ZeroDivisionError),
    ),
    Program(
        eliminate,
        "f64[n, n], f64[n]",
        eliminate_inputs,
        fault=((np.ones((3, 3)), np.ones(3)), ValueError),
    ),
]
