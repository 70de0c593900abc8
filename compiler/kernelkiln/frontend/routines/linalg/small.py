"""Factorisations of one small matrix, element by element.

Nothing here branches on the data, or takes an index from it. So a loop over a batch runs them in
the lanes of vectors, and a matrix of a static size may be a dict of scalars, with `unrolled` loops.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import brief
from kernelkiln.frontend.routines.linalg.scalars import (
    conjugate,
    divider,
    over_real,
    pick,
    product,
    size,
)


@dataclass(frozen=True)
class Matrix:
    elements: Any
    """An array, or a dict by row and column."""
    dtype: np.dtype[Any]
    down: Callable[[Any, Any], Any] = brief
    """Gives the range of a loop over rows or steps."""
    across: Callable[[Any, Any], Any] = brief
    """Likewise for columns."""

    def load(self, stack: Any, item: Any, first_column: Any = 0) -> None:
        for i in self.across(0, stack.shape[1]):
            for j in self.across(0, stack.shape[2]):
                self.elements[i, first_column + j] = stack[item, i, j].astype(self.dtype)

    def store(self, stack: Any, item: Any, first_column: Any = 0) -> None:
        for i in self.across(0, stack.shape[1]):
            for j in self.across(0, stack.shape[2]):
                stack[item, i, j] = self.elements[i, first_column + j]


def eliminate(matrix: Matrix, k: Any, rows: Any, width: Any, *, keeps_lower: bool = False) -> Any:
    """Step k of LU with partial pivoting. Gives the row that has changed places with row k."""
    m, down, across = matrix.elements, matrix.down, matrix.across
    at = np.int64(k)
    displaced = pivot = m[k, k]
    for i in down(k + 1, rows):
        is_larger = size(m[i, k]) > size(pivot)
        at, pivot = pick(is_larger, i, at), pick(is_larger, m[i, k], pivot)
    m[k, k] = pivot
    divided = divider(pick(pivot == 0, 1, pivot))
    for i in down(k + 1, rows):
        m[i, k] = divided(pick(at == i, displaced, m[i, k]))

    def exchange(j: Any, *, subtracts: bool) -> None:
        old = top = m[k, j]
        for i in down(k + 1, rows):
            top = pick(at == i, m[i, j], top)
        m[k, j] = top
        for i in down(k + 1, rows):
            own = pick(at == i, old, m[i, j])
            m[i, j] = own - product(m[i, k], top) if subtracts else own

    for j in across(0, k if keeps_lower else 0):
        exchange(j, subtracts=False)
    for j in across(k + 1, width):
        exchange(j, subtracts=True)
    return at


def substitute(matrix: Matrix, n: Any, width: Any, *, unit_diagonal: bool = False) -> None:
    """Solves for the columns after the first n, whose upper triangle is the system."""
    m, down, across = matrix.elements, matrix.down, matrix.across
    for done in down(0, n):
        i = n - 1 - done
        divided = divider(m[i, i])
        for j in across(n, width):
            rest = m[i, j]
            for k in down(i + 1, n):
                rest = rest - product(m[i, k], m[k, j])
            m[i, j] = rest if unit_diagonal else divided(rest)


def cholesky(matrix: Matrix, n: Any) -> Any:
    """Of the upper triangle. Gives the number, from 1, of the first pivot that fails, or 0."""
    m, down, across = matrix.elements, matrix.down, matrix.across
    info = np.int64(0)

    def reduced(i: Any, j: Any) -> Any:
        rest = m[i, j]
        for k in down(0, i):
            rest = rest - product(conjugate(m[k, i]), m[k, j])
        return rest

    for i in down(0, n):
        pivot = reduced(i, i).real
        info = pick((info == 0) & (pivot <= 0), i + 1, info)
        root = np.sqrt(pick(pivot > 0, pivot, np.nan))
        m[i, i] = root.astype(matrix.dtype)
        for j in across(i + 1, n):
            m[i, j] = over_real(reduced(i, j), root)
    return info
