"""How far one result of a kernel is from its spec's."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.audit.reference import Array, float_limits, is_inexact, last_place, widest


class Errors:
    """To agree with NumPy in the kernel's own types is always right too."""

    def __init__(
        self, actual: Array, in_numpy: Array, precise: Array, flushes: bool, label: str = ""
    ) -> None:
        self._actual, self._in_numpy, self._label = actual, in_numpy, label
        self._precise = precise if precise.shape == actual.shape else in_numpy
        self._is_excused = np.zeros(actual.shape, bool)
        if is_inexact(actual.dtype):
            self._precise = self._precise.astype(widest(actual).dtype)
            self._unit = last_place(self._precise, actual.dtype)
            if flushes:
                self._unit = np.maximum(self._unit, float(float_limits(actual.dtype).tiny))
            self._quiet_unit = self._unit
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
        return float(errors.max()), self._at(errors.argmax())

    def wrong_zero(self) -> str:
        """Where the spec's zero has one sign in both precisions, and the kernel's has the other."""
        if not is_inexact(self._actual.dtype) or self._actual.dtype.kind == "c":
            return ""
        own, *others = map(widest, (self._actual, self._in_numpy, self._precise))
        is_wrong = own == 0
        for other in others:
            is_wrong = is_wrong & (other == 0) & (np.signbit(other) != np.signbit(own))
        return self._at(is_wrong.argmax()) if is_wrong.any() else ""

    def is_drowned(self, tolerance: float) -> bool:
        """Whether most elements pass only by a noise so great that 0 would pass too."""
        if not is_inexact(self._actual.dtype):
            return False
        actual = widest(self._actual)
        distance = np.fmin(abs(actual - self._precise), abs(actual - widest(self._in_numpy)))
        needs_noise = distance > tolerance * self._quiet_unit
        return bool(np.mean(needs_noise & (tolerance * self._unit > abs(self._precise))) > 0.5)

    def _at(self, flat: np.intp) -> str:
        at = tuple(map(int, np.unravel_index(flat, self._actual.shape)))
        is_float = is_inexact(self._actual.dtype)
        expected = (self._precise.astype(self._actual.dtype) if is_float else self._precise)[at]
        return f"{self._label}at {list(at)}, got {self._actual[at]!s}; expected {expected!s}"

    def _errors(self, expected: Array) -> Array:
        errors: Any = np.inf
        if is_inexact(self._actual.dtype):
            errors = abs(widest(self._actual) - widest(expected)) / self._unit
            is_odd = ~np.isfinite(errors)
            errors = np.where(is_odd, np.where(self._equals(expected), 0, np.inf), errors)
            return np.where(self._is_excused, 0, errors)
        return np.where(self._is_excused | self._equals(expected), 0, errors)

    def _equals(self, expected: Array) -> Any:
        """A float is first rounded to the result's type. Any NaN will do for a NaN."""
        a = self._actual
        b = expected.astype(a.dtype) if is_inexact(a.dtype) else expected
        return (a == b) | ((a != a) & (b != b))
