"""Holds one variant's results against its spec."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln.audit.cases import Array, Case
from kernelkiln.audit.reference import (
    InterpretedReference,
    PythonReference,
    float_limits,
    is_inexact,
    last_place,
    widest,
)

# Disturbed runs: enough to judge the noise at all, and so many that no right result is unlucky.
_FEWEST_RUNS, _MOST_RUNS = 4, 24


@dataclass
class Outcome:
    worst_error: float = 0
    """In units in the last place, or in the spec's own rounding noise where that is more."""
    where: str = ""
    cases: int = 0
    refused: str = ""
    """Why the spec itself last failed on a case, which then proves nothing."""


@dataclass(frozen=True)
class Verifier:
    reference: PythonReference | InterpretedReference
    built: Callable[..., Any]
    tolerance: float
    flushes_denormals: bool

    def run(self, cases: Iterable[Case]) -> Outcome:
        outcome = Outcome()
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            for case in cases:
                try:
                    in_numpy = _results(self.reference.run(case.arguments))
                except Exception as fault:  # Such as the greatest of nothing, or a bad index.
                    outcome.refused = f"{type(fault).__name__}: {fault}"
                    continue
                outcome.cases += 1
                error, where = self._judge(case.arguments, in_numpy)
                if error > outcome.worst_error:
                    outcome.worst_error, outcome.where = error, f"{case}: {where}"
        return outcome

    def _judge(self, arguments: Sequence[Array], in_numpy: list[Array]) -> tuple[float, str]:
        try:
            actual = _results(self.built(*arguments))
        except (ValueError, IndexError, TypeError) as fault:
            return np.inf, f"{type(fault).__name__}: {fault}"
        if (shapes := [a.shape for a in actual]) != (wanted := [a.shape for a in in_numpy]):
            return np.inf, f"the results have the shapes {shapes}; expected {wanted}"
        precise = self._widened(arguments, None) or in_numpy
        comparisons = [
            _Comparison(*results, self.flushes_denormals)
            for results in zip(actual, in_numpy, precise, strict=True)
        ]
        rng = np.random.default_rng(0)
        for runs in range(_MOST_RUNS + 1):
            error, where = max(comparison.worst(self.tolerance) for comparison in comparisons)
            # More runs can only lower the figure, and matter only while it is near the limit.
            if error <= min(1 if runs < _FEWEST_RUNS else np.inf, self.tolerance / 2):
                break
            for comparison, result in zip(comparisons, self._widened(arguments, rng), strict=False):
                comparison.allow(result)
        return error, where

    def _widened(self, arguments: Sequence[Array], rng: np.random.Generator | None) -> list[Array]:
        try:
            return _results(self.reference.run_widened(arguments, rng))
        except Exception:  # It works on its types' bits, say. NumPy's own result must then do.
            return []


class _Comparison:
    """Of one result. To agree with NumPy in the kernel's own types is always right too."""

    def __init__(self, actual: Array, in_numpy: Array, precise: Array, flushes: bool) -> None:
        self._actual, self._in_numpy = actual, in_numpy
        self._precise = precise if precise.shape == actual.shape else in_numpy
        self._is_excused = np.zeros(actual.shape, bool)
        if is_inexact(actual.dtype):
            self._precise = self._precise.astype(widest(actual).dtype)
            self._unit = last_place(self._precise, actual.dtype)
            if flushes:
                self._unit = np.maximum(self._unit, float(float_limits(actual.dtype).tiny))
            # Where a step overflows in the kernel's type alone, the outcome hangs on the order.
            is_finite = np.isfinite(self._precise.astype(actual.dtype))
            self._is_excused = np.asarray(is_finite & ~np.isfinite(in_numpy) & ~np.isfinite(actual))

    def allow(self, disturbed: Array) -> None:
        if disturbed.shape != self._actual.shape:
            return
        if is_inexact(self._actual.dtype):
            self._unit = np.fmax(
                self._unit, np.nan_to_num(abs(disturbed - self._precise), posinf=0)
            )
        self._is_excused = self._is_excused | self._equals(disturbed)

    def worst(self, tolerance: float) -> tuple[float, str]:
        if not self._actual.size:
            return 0, ""
        errors = self._errors(self._precise)
        if errors.max() > tolerance:
            errors = np.where(
                errors > tolerance, np.fmin(errors, self._errors(self._in_numpy)), errors
            )
        at = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        expected = self._precise.astype(self._actual.dtype)[at]
        return float(errors[at]), f"at {list(at)}, got {self._actual[at]!s}; expected {expected!s}"

    def _errors(self, expected: Array) -> Array:
        errors: Any = np.inf
        if is_inexact(self._actual.dtype):
            errors = abs(widest(self._actual) - widest(expected)) / self._unit
            is_odd = ~np.isfinite(errors)
            errors = np.where(is_odd, np.where(self._equals(expected), 0, np.inf), errors)
            return np.where(self._is_excused, 0, errors)
        return np.where(self._is_excused | self._equals(expected), 0, errors)

    def _equals(self, expected: Array) -> Any:
        """Once rounded to the result's type. Any NaN will do for a NaN."""
        a, b = self._actual, expected.astype(self._actual.dtype)
        return (a == b) | ((a != a) & (b != b))


def _results(returned: Any) -> list[Array]:
    return list(map(np.asarray, returned if isinstance(returned, tuple | list) else [returned]))
