"""NumPy's functions that are not ufuncs, but short formulas of them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import (
    as_shape,
    as_traced,
    as_value,
    axis_number,
    common_type,
    promotion_class,
    require_equal,
    with_shape,
)
from kernelkiln.frontend.numpy.traced import Number, Traced, is_weak, size
from kernelkiln.frontend.numpy.ufunc_formulas import apply_op
from kernelkiln.frontend.numpy.ufuncs import store
from kernelkiln.ir.extent import Extent, call, product
from kernelkiln.ir.types import I64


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
    x: Any, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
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

    if copy is not None and not (copy or x.is_array):
        raise source.error("copy=False cannot change a scalar in place", "leave it out")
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


@handles(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a, b = as_traced(a1), as_traced(a2)
    if a.require_rank("np.array_equal") != b.require_rank("np.array_equal"):
        return False
    common = tuple(call("min", *pair) for pair in zip(a.extents, b.extents, strict=True))
    x, y = (Traced(with_shape(each.value, common)) for each in (a, b))
    is_equal = np.all(np.equal(x, y) | (np.isnan(x) & np.isnan(y) & equal_nan))
    for first, second in zip(a.extents, b.extents, strict=True):
        is_equal &= size(first) == size(second)
    return Number(as_value(is_equal))


@handles(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    """A vector of 2 elements lies in the plane. Its extent must be that number in the signature."""
    if axis is not None:
        axisa = axisb = axisc = axis
    dtype = common_type(as_traced(a), as_traced(b)).dtype
    u, v = (_components(as_traced(x).astype(dtype), n) for x, n in ((a, axisa), (b, axisb)))

    def component(i: int, j: int) -> Any:
        if max(i, j) < min(len(u), len(v)):
            return u[i] * v[j] - u[j] * v[i]
        return u[i] * v[j] if i < len(u) and j < len(v) else -(u[j] * v[i])

    if len(u) == len(v) == 2:
        return as_traced(component(0, 1)).as_array()
    return np.stack([component(1, 2), component(2, 0), component(0, 1)], axisc)


def _components(vectors: Any, axis: int) -> list[Any]:
    moved = np.moveaxis(vectors, axis, -1)
    count = 2 if moved.extents[-1] == Extent.of(2) else 3
    require_equal(moved.extents[-1], Extent.of(count), "np.cross takes vectors of 3 elements")
    return [moved[..., n] for n in range(count)]


@handles(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    for shape in as_traced(x1).extents, as_traced(x2).extents:
        complaint = "np.linalg.cross takes vectors of 3 elements"
        require_equal(shape[axis_number(axis, shape)], Extent.of(3), complaint)
    return cross(x1, x2, axis=axis)


def _asked_of_types(function: Any, *args: Any, **named: Any) -> Any:
    return function(*(x.dtype if isinstance(x, Traced) else x for x in args), **named)


handles(np.finfo)(partial(_asked_of_types, np.finfo))
handles(np.iinfo)(partial(_asked_of_types, np.iinfo))


def _asked_of_specimens(function: Any, *args: Any, **named: Any) -> Any:
    return function(*(x.specimen if isinstance(x, Traced) else x for x in args), **named)


handles(np.can_cast)(partial(_asked_of_specimens, np.can_cast))
handles(np.common_type)(partial(_asked_of_specimens, np.common_type))
handles(np.iterable)(lambda y: bool(y.extents) if isinstance(y, Traced) else np.iterable(y))


@handles(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    if order not in ("C", "F"):
        raise source.error(f"np.unravel_index has no order {order!r}", "use C or F")
    if np.dtype(promotion_class(indices)).kind not in "iu":
        raise source.error("np.unravel_index takes integers")
    rest: Any = Traced(as_value(indices, I64))
    turn = 1 if order == "C" else -1
    extents, places = as_shape(shape)[::turn], []
    is_outside = (rest < 0) | (rest >= size(product(extents)))
    fail_if(Num(is_outside.value), Status.BAD_VALUE, "an index is out of bounds for this shape")
    for extent in reversed(extents[1:]):
        rest, place = np.divmod(rest, size(extent))
        places.append(place)
    return (rest, *reversed(places))[::turn]
