"""What `kk` adds to NumPy: the functions that it lacks, and other names for its constructors.

Each works both in a traced kernel and on ordinary arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.frontend.handlers import current_trace, dispatch, handles
from kernelkiln.frontend.numpy.operands import (
    as_value,
    common_type,
)
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufunc_formulas import apply_op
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
    """`np.asarray`. In a kernel, the result is traced even if `a` is not."""
    return _always_traced(np.asarray, a, dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """`np.full`. In a kernel, the result is traced even if no argument is."""
    return _always_traced(np.full, shape, fill_value, dtype)


def zeros(shape: Any, dtype: Any = float) -> Any:
    """`np.zeros`. In a kernel, the result is traced even if no extent is."""
    return _always_traced(np.zeros, shape, dtype)


def empty(shape: Any, dtype: Any = float) -> Any:
    """For routines: `np.empty`, whose result is traced even if no extent is."""
    return _always_traced(np.empty, shape, dtype)


def ones(shape: Any, dtype: Any = float) -> Any:
    """`np.ones`. In a kernel, the result is traced even if no extent is."""
    return _always_traced(np.ones, shape, dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    """`np.arange`."""
    start, stop = (0, start) if stop is None else (start, stop)
    if any(isinstance(number, Traced) for number in (start, stop, step)):
        return dispatch(np.arange, start, stop, step, dtype)
    return np.arange(start, stop, step, dtype=dtype)


def _always_traced(function: Callable[..., Any], *args: Any) -> Any:
    return function(*args) if current_trace.get() is None else dispatch(function, *args)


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
