"""NumPy's elementwise functions that are not ufuncs, but short formulas of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import as_traced, as_value
from kernelkiln.frontend.numpy.traced import Number, Traced, is_weak
from kernelkiln.frontend.numpy.ufunc_formulas import apply_op
from kernelkiln.frontend.numpy.ufuncs import store


@handles(np.fix)
def fix(x: Any, out: Any = None) -> Any:
    return store(np.trunc(x), out)


def _is_infinity(x: Any, infinity: float, out: Any) -> Traced:
    if x.dtype.kind == "c":
        raise source.error("a complex infinity has no sign", "test .real or .imag")
    return store(x == infinity, out)


handles(np.isposinf)(lambda x, out=None: _is_infinity(x, np.inf, out))
handles(np.isneginf)(lambda x, out=None: _is_infinity(x, -np.inf, out))


@handles(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    def mended(part: Any) -> Any:
        limits, result = np.finfo(part.dtype), part
        for is_hit, number in (
            (np.isnan(part), nan),
            (part == np.inf, limits.max if posinf is None else posinf),
            (part == -np.inf, limits.min if neginf is None else neginf),
        ):
            result = np.where(is_hit, Traced(as_value(number, part.element)), result)
        return result

    if x.dtype.kind == "c":
        result = apply_op("arith.complex", mended(x.real), mended(x.imag))
    else:
        result = mended(x) if np.issubdtype(x.dtype, np.floating) else x.copy()
    if copy or not x.is_array:
        return result
    store(result, x)
    return x if x.extents else result


@handles(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a = a if is_weak(a) else as_traced(a)
    b = b * 1.0 if is_weak(b) else as_traced(b)
    if not is_weak(b):
        b = b.astype(np.result_type(b.dtype, 1.0))
    close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@handles(np.allclose)
def allclose(*args: Any, **named: Any) -> Any:
    return Number(as_value(np.all(isclose(*args, **named))))


@handles(np.sinc)
def sinc(x: Any) -> Any:
    angle = np.multiply(np.pi, Traced(x.value))
    return np.where(angle == 0, 1, np.sin(angle) / angle)
