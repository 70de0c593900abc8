"""Runs a spec in higher precision, and finds how far rounding alone could move its results.

That takes a few more runs, in which each inexact result is moved at random by about one unit in
the last place of the kernel's own type. So a cancellation that the spec itself has is excused.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from kernelkiln.audit.traits import Traits
from kernelkiln.dialects import builtin
from kernelkiln.interpreter import interpret

Array = np.ndarray[Any, Any]

float_limits: Callable[[Any], Any] = ml_dtypes.finfo

_WIDER = {"float64": np.longdouble, "complex64": np.complex128, "complex128": np.clongdouble}
_WIDER |= dict.fromkeys(("float16", "bfloat16", "float32"), np.float64)
_SUMS = (np.add, np.multiply, np.logaddexp, np.hypot)
# Each is a sum inside, which may cancel.
_FORMULAS = (np.logaddexp, np.logaddexp2)
_PRODUCTS = (np.matmul, np.vecdot, np.dot, np.einsum, np.tensordot, np.inner, np.cumsum)


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype.name == "bfloat16"


def widest(array: Array) -> Array:
    return np.asarray(array).astype(_WIDER.get(array.dtype.name, array.dtype))


def last_place(values: Array, dtype: np.dtype[Any]) -> Array:
    """The spacing of `dtype` at the size of each value."""
    info, sizes = float_limits(dtype), np.abs(values)
    _, exponents = np.frexp(np.maximum(np.nan_to_num(sizes), float(info.tiny)))
    return np.asarray(np.ldexp(np.ones_like(sizes), exponents - 1 - info.nmant))


def moved(values: Array, own: np.dtype[Any], rng: np.random.Generator, units: float = 1) -> Array:
    turns = rng.random(values.shape)
    if values.dtype.kind == "c":
        direction = np.exp(2j * np.pi * turns)
    else:
        direction = 1.0 - 2.0 * ((turns > 0.25) & (turns <= 0.75))
    step = units * last_place(values, own) * direction * rng.uniform(0.5, 1, values.shape)
    return np.where(np.isfinite(values), values + step, values).astype(values.dtype)


def _moved_unless_exact(values: Array, own: np.dtype[Any], rng: np.random.Generator) -> Array:
    """Only a wider type can tell whether a value is exact in `own`."""
    real = float_limits(own).dtype
    is_wider = real != float_limits(values.dtype).dtype
    is_exact = (values.real.astype(real) == values.real) & (values.imag.astype(real) == values.imag)
    return np.where(is_exact & is_wider, values, moved(values, own, rng))


@dataclass
class PythonReference:
    function: Callable[..., Any]
    scalars: Collection[int] = ()
    """The places of the parameters that are numbers, and not arrays."""
    traits: Traits = Traits()  # noqa: RUF009 (it is frozen)
    has_saturated: bool = False
    """The last widened run cast a float to an integer that cannot hold it, where NumPy is open."""

    def run(self, arguments: Sequence[Array]) -> Any:
        own = (a[()] if place in self.scalars else a.copy() for place, a in enumerate(arguments))
        return self.function(*own)

    def run_widened(self, arguments: Sequence[Array], rng: np.random.Generator | None) -> Any:
        """With `rng`, the results are disturbed."""
        own = sorted((a.dtype for a in arguments if is_inexact(a.dtype)), key=lambda d: -d.itemsize)
        stands_for = {np.finfo(_WIDER[d.name]).dtype: float_limits(d).dtype for d in own}
        if (narrowest := self.traits.narrowest_float) is not None:
            # An argument that is widened before any arithmetic brings no noise of its own type.
            stands_for = {
                wide: max(real, narrowest, key=lambda dtype: dtype.itemsize)
                for wide, real in stands_for.items()
            }
        self.has_saturated = False
        settings = {"stands_for": stands_for, "rng": rng, "reference": self}
        array_type = type("Widened", (_Widened,), settings)
        return self.function(*(widest(argument).view(array_type) for argument in arguments))


@dataclass(frozen=True)
class InterpretedReference:
    """For a spec that NumPy cannot run. It widens to f64 at most."""

    function: builtin.Func
    traits: Traits
    has_saturated = False

    def run(self, arguments: Sequence[Array]) -> Any:
        results = interpret(self.function, arguments)
        return results if "returns_tuple" in self.function.attrs else results[0]

    def run_widened(self, arguments: Sequence[Array], rng: np.random.Generator | None) -> Any:
        if rng is None:
            return interpret(self.function, arguments, widen=True)
        # A matrix product is one step, so only its operands can show its noise.
        nearby = [
            moved(widest(a), a.dtype, rng)
            if is_inexact(a.dtype) and self.traits.has_products
            else a
            for a in arguments
        ]
        rounding = partial(_moved_unless_exact, rng=rng)
        return interpret(self.function, nearby, widen=True, rounding=rounding)


class _Widened(np.ndarray[Any, Any]):
    stands_for: dict[np.dtype[Any], np.dtype[Any]]
    """The kernel's own real type, for each wider one."""
    rng: np.random.Generator | None
    reference: PythonReference

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        inputs, options = _plain(inputs), _plain(options)
        if method in ("reduce", "accumulate") and ufunc in _SUMS:
            inputs = (self._disturbed(inputs[0], in_sequence=method == "accumulate"),)
        elif method == "__call__" and ufunc in _FORMULAS:
            inputs = tuple(map(self._disturbed, inputs))
        elif ufunc in _PRODUCTS:
            inputs = tuple(self._disturbed(value, in_sequence=True) for value in inputs)
        try:
            result = getattr(ufunc, method)(*inputs, **options)
        except TypeError:  # SciPy's have no loop for long double.
            return self.apply_in_f64(lambda *x: getattr(ufunc, method)(*x, **options), inputs)
        return self._wrapped(result if "out" in options else self._rounded(result))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _PRODUCTS:
            args = [self._disturbed(value, in_sequence=True) for value in _plain(args)]
            return self._wrapped(self._rounded(function(*args, **_plain(kwargs))))
        return self._wrapped(super().__array_function__(function, types, args, kwargs))

    def __getitem__(self, index: Any) -> Any:
        return self._wrapped(super().__getitem__(index))

    def apply_in_f64(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """`kk.erf` and its kin call this too."""
        narrower = {np.dtype(np.longdouble): np.float64, np.dtype(np.clongdouble): np.complex128}
        operands = _plain(operands)
        was_long = [getattr(operand, "dtype", None) in narrower for operand in operands]
        pairs = zip(operands, was_long, strict=True)
        result = function(*(o.astype(narrower[o.dtype]) if long else o for o, long in pairs))
        return self._wrapped(self._disturbed(widest(result) if any(was_long) else result))

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        """A kernel saturates where NumPy leaves the result open."""
        values, dtype = np.asarray(self), np.dtype(dtype)
        result = values.astype(dtype, *args, **kwargs)
        if is_inexact(values.dtype) and dtype.kind in "iu":
            limits, real = np.iinfo(dtype), values.real
            outside = [real >= limits.max, real <= limits.min, np.isnan(real)]
            is_open = (real >= limits.max + 1.0) | (real <= limits.min - 1.0) | np.isnan(real)
            self.reference.has_saturated |= bool(is_open.any())
            result = np.select(outside, np.array([limits.max, limits.min, 0], dtype), result)
        return self._wrapped(result)

    def _rounded(self, result: Any) -> Any:
        if self.rng is None or not _holds_floats(result):
            return result
        return _moved_unless_exact(np.asarray(result), self._own_type(result), self.rng)

    def _disturbed(self, values: Any, in_sequence: bool = False) -> Any:
        """Terms that are added one after another gather more error than a pairwise sum's."""
        if self.rng is None or not _holds_floats(values):
            return values
        units = max(values.shape, default=1) ** 0.5 if in_sequence else 1
        return moved(values, self._own_type(values), self.rng, units)

    def _own_type(self, values: Array) -> np.dtype[Any]:
        real: np.dtype[Any] = float_limits(values.dtype).dtype
        return self.stands_for.get(real, real)

    def _wrapped(self, result: Any) -> Any:
        if isinstance(result, tuple | list):
            return tuple(map(self._wrapped, result))
        is_array = isinstance(result, np.ndarray | np.generic)
        return np.asarray(result).view(type(self)) if is_array else result


def _holds_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and is_inexact(value.dtype)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, _Widened) else value
