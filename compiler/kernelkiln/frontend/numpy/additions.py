"""What `kk` adds to NumPy: the functions that it lacks, and those that bypass tracing.

Each works both in a traced kernel and on ordinary arrays.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.dialects import hlo
from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import current_trace, dispatch, handles
from kernelkiln.frontend.numpy.aliases import as_alias
from kernelkiln.frontend.numpy.assembly import stack
from kernelkiln.frontend.numpy.operands import (
    as_constant,
    as_shape,
    as_value,
    broadcast_to,
    common_type,
    scalar_of,
)
from kernelkiln.frontend.numpy.traced import OpenShape, Traced, extent_of, size
from kernelkiln.frontend.numpy.ufunc_formulas import apply_op
from kernelkiln.ir.extent import ZERO, Extent, call
from kernelkiln.ir.types import F64, Scalar


def erf(x: Any) -> Any:
    """The error function."""
    return _special_function("math.erf", x)


def erfc(x: Any) -> Any:
    """`1 - erf(x)`, without the cancellation."""
    return _special_function("math.erfc", x)


def erfinv(y: Any) -> Any:
    """The inverse of `erf`."""
    return _special_function("math.erfinv", y)


def lgamma(x: Any) -> Any:
    """The logarithm of the gamma function's magnitude."""
    return _special_function("math.lgamma", x)


def digamma(x: Any) -> Any:
    """The derivative of `lgamma`."""
    return _special_function("math.digamma", x)


def polygamma(n: Any, x: Any) -> Any:
    """The nth derivative of `digamma`. It is NaN unless `n` is a whole number and not negative."""
    return _special_function("math.polygamma", n, x)


def zeta(s: Any, q: Any = 1) -> Any:
    """Hurwitz's zeta function: the sum of `(q + k) ** -s` over k from 0. It is NaN for s < 1."""
    return _special_function("math.zeta", s, q)


def rsqrt(x: Any) -> Any:
    """`1 / np.sqrt(x)`."""
    return 1 / np.sqrt(x)


def asarray(a: Any, dtype: Any = None) -> Any:
    """`np.asarray`, also for traced arrays, symbolic extents, and lists of those."""
    return _traced_or(np.asarray, asarray, a, dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """`np.full`, also with symbolic extents or a traced value."""
    return _traced_or(np.full, full, shape, fill_value, dtype)


def zeros(shape: Any, dtype: Any = float) -> Any:
    """`np.zeros`, also with symbolic extents."""
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = float) -> Any:
    """`np.ones`, also with symbolic extents."""
    return full(shape, 1, dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    """`np.arange`, also between symbolic extents."""
    start, stop = (0, start) if stop is None else (start, stop)
    is_symbolic = isinstance(start, Traced) or isinstance(stop, Traced)
    if is_symbolic:
        return dispatch(arange, start, stop, step, dtype)
    return np.arange(start, stop, step, dtype=dtype)


def _traced_or(in_numpy: Callable[..., Any], traced: Callable[..., Any], *args: Any) -> Any:
    return in_numpy(*args) if current_trace.get() is None else dispatch(traced, *args)


def _special_function(name: str, *operands: Any) -> Any:
    """As in SciPy, integers are computed in f64."""
    if any(isinstance(operand, Traced) for operand in operands):
        return dispatch(_special_function, name, *operands)
    for operand in operands:
        if hasattr(operand, "apply_in_f64"):  # One of `verify`'s arrays, which follow rounding.
            return operand.apply_in_f64(lambda *plain: _special_function(name, *plain), operands)
    dtype = _float_type(operands).dtype
    return SCALAR_OPS[name].evaluate(*(np.asarray(operand, dtype) for operand in operands))[()]


def _float_type(operands: tuple[Any, ...]) -> Scalar:
    element = common_type(*operands)
    if element.kind == "c":
        raise TypeError("the special functions take no complex numbers")
    return element if element.kind == "f" else F64


@handles(_special_function)
def _trace_special_function(name: str, *operands: Any) -> Any:
    element = _float_type(operands)
    return apply_op(name, *(Traced(as_value(operand, element)) for operand in operands))


@handles(asarray)
def _trace_asarray(a: Any, dtype: Any) -> Traced:
    if isinstance(a, tuple | list) and _holds_traced(a):
        return stack([_trace_asarray(part, dtype) for part in a])
    element = None if dtype is None else scalar_of(dtype)
    if isinstance(a, Traced | np.ndarray) and element in (None, scalar_of(a.dtype)):
        return as_alias(a)
    return Traced(as_value(_constant(a, dtype), element)).as_array()


def _constant(given: Any, dtype: Any) -> Any:
    """A Python integer must fit the type, also within a list."""
    is_list = isinstance(given, tuple | list) and as_constant(given).dtype.kind in "iu"
    return np.asarray(given, dtype) if is_list else given


def _holds_traced(a: Any) -> bool:
    return any(map(_holds_traced, a)) if isinstance(a, tuple | list) else isinstance(a, Traced)


@handles(full)
def _trace_full(shape: Any, fill_value: Any, dtype: Any) -> Traced:
    return Traced(broadcast_to(_trace_asarray(fill_value, dtype).value, as_shape(shape))).as_array()


@handles(arange)
def _trace_arange(start: Any, stop: Any, step: Any, dtype: Any) -> Traced:
    step = operator.index(step)
    if step == 0:
        raise source.error("the step of a range cannot be 0")
    distance = (extent_of(stop) - extent_of(start)) * (1 if step > 0 else -1)
    length = call("floordiv", call("max", distance, ZERO) + (abs(step) - 1), Extent.of(abs(step)))
    positions: Any = Traced(hlo.positions(as_shape(size(length))))
    return _trace_asarray(positions * step + start, dtype)


@handles(np.full_like)
def _trace_full_like(a: Traced, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Traced:
    shape = OpenShape(a.extents) if shape is None else shape
    return _trace_full(shape, fill_value, a.dtype if dtype is None else dtype)


@handles(np.zeros_like, np.empty_like)
def _trace_zeros_like(a: Traced, dtype: Any = None, *, shape: Any = None) -> Traced:
    return _trace_full_like(a, 0, dtype, shape=shape)


@handles(np.ones_like)
def _trace_ones_like(a: Traced, dtype: Any = None, *, shape: Any = None) -> Traced:
    return _trace_full_like(a, 1, dtype, shape=shape)
