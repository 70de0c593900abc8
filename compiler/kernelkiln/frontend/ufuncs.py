"""Elementwise NumPy: ufuncs, casts, `where`, `clip` and `round`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from kernelkiln.dialects import arith
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.frontend import source
from kernelkiln.frontend.constant_power import constant_power
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.operands import (
    as_traced,
    as_value,
    broadcast_to,
    broadcast_together,
    common_type,
    promotion_class,
    scalar_of,
)
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.frontend.traced import Traced
from kernelkiln.frontend.ufunc_formulas import FORMULAS, apply_op
from kernelkiln.frontend.views import part_view
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import BF16, BOOL, F32, I64, U64, Scalar

_OPS = {
    (ufunc, kind): op.name
    for op in reversed(SCALAR_OPS.values())
    for ufunc in op.ufuncs.split()
    for kind in op.kinds
}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}


def op_for(ufunc: str, element: Scalar) -> str:
    if (ufunc, element.kind) not in _OPS:
        is_known = any(name == ufunc for name, _ in _OPS)
        raise unsupported(f"np.{ufunc} of {element.name}" if is_known else f"np.{ufunc}")
    return _OPS[ufunc, element.kind]


def apply(name: str, *tensors: Value) -> Value:
    return arith.elementwise(name, *broadcast_together(tensors))


@handles((np.ufunc, "__call__"))
def call(ufunc: np.ufunc, *inputs: Any, out: Any = None, dtype: Any = None, **others: Any) -> Any:
    if others:
        raise source.error(
            f"{next(iter(others))}= is not supported on np.{ufunc.__name__}",
            "use np.where for where=, and .astype for casting=",
        )
    if dtype is not None and ufunc.__name__ not in _COMPARISONS:
        inputs = tuple(astype(operand, dtype) for operand in inputs)
    if ufunc.__name__ in _COMPARISONS:
        result = _compare(ufunc, *inputs)
    elif ufunc is np.power:
        result = _power(*inputs)
    elif ufunc.__name__ in FORMULAS:
        operands = map(as_value, inputs, loop_types(ufunc, *inputs))
        result = FORMULAS[ufunc.__name__](*map(Traced, operands))
    else:
        result = _call_op(ufunc, *inputs)
    if out and ufunc.nout > 1:
        return tuple(map(store, result, out))
    return store(result, out[0]) if out else result


def store(result: Traced, out: Any) -> Traced:
    """What `out=` and the in-place operators do."""
    if out is None:
        return result
    if not isinstance(out, Traced):
        raise source.error(
            "a NumPy array cannot hold traced values",
            "write `x = x + y` for `x += y`, or make the array with kk.zeros",
        )
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise source.error(f"cannot store {result.dtype} in an array of {out.dtype}", "use .astype")
    out.overwrite(broadcast_to(cast(result.value, out.element), out.extents))
    return out


def loop_types(ufunc: np.ufunc, *inputs: Any) -> list[Scalar]:
    """The types to which NumPy casts these operands."""
    classes = [promotion_class(operand) for operand in inputs]
    if ufunc.__name__.startswith("logical_"):
        return [BOOL] * len(inputs)
    if ufunc.__name__ in _COMPARISONS and all(each is int for each in classes):
        return [I64] * len(inputs)  # NumPy would compare them as objects.
    try:
        resolved = ufunc.resolve_dtypes((*classes, *[None] * ufunc.nout))
    except TypeError as fault:
        names = " and ".join(np.dtype(each).name for each in classes)
        raise source.error(
            f"np.{ufunc.__name__} does not take {names}", "convert the operands with .astype"
        ) from fault
    return [scalar_of(dtype) for dtype in resolved[: ufunc.nin]]


def _call_op(ufunc: np.ufunc, *inputs: Any) -> Traced:
    elements = loop_types(ufunc, *inputs)
    name = op_for(ufunc.__name__, elements[0])
    return Traced(apply(name, *map(as_value, inputs, elements)))


def _compare(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """NumPy compares integers by their values, whatever their types."""
    if not all(np.dtype(promotion_class(side)).kind in "iu" for side in (left, right)):
        return _call_op(ufunc, left, right)
    for number, array, sign in ((right, left, -1), (left, right, 1)):
        if type(number) is int:
            limits = np.iinfo(array.dtype)
            if limits.min <= number <= limits.max:
                return _call_op(ufunc, left, right)
            return as_traced(np.full_like(array, ufunc(sign if number > 0 else -sign, 0), bool))
    left, right = (Traced(as_value(side)) for side in (left, right))
    if np.result_type(left.dtype, right.dtype).kind != "f":
        return _call_op(ufunc, left, right)
    signed, sign = (right, 1) if left.element is U64 else (left, -1)
    as_unsigned = ufunc(astype(left, U64.dtype), astype(right, U64.dtype))
    return where(np.less(signed, 0), ufunc(sign, 0), as_unsigned)


def _power(base: Any, exponent: Any) -> Any:
    element = loop_types(np.power, base, exponent)[0]
    if not (isinstance(exponent, Traced) or np.ndim(exponent)):
        result = constant_power(Traced(as_value(base, element)), np.asarray(exponent).item())
        if result is not None:
            return astype(result, element.dtype)
    return _call_op(np.power, base, exponent)


def _unchanged(x: Any) -> Traced:
    return Traced(as_value(x))


@handles(np.astype)
def astype(x: Any, dtype: Any, order: Any = None, *, copy: bool = True) -> Traced:
    if not copy and isinstance(x, Traced) and x.element is scalar_of(dtype):
        return x
    return Traced(as_value(x, scalar_of(dtype)))


@handles(np.copy)
def copy(a: Any) -> Traced:
    return _unchanged(a)


@handles(np.real)
def real(val: Traced) -> Any:
    return part_view(val, 0) if val.element.kind == "c" else val


@handles(np.imag)
def imag(val: Any) -> Any:
    return part_view(val, 1) if val.element.kind == "c" else np.zeros_like(val)


@handles(np.angle)
def angle(z: Traced, deg: bool = False) -> Any:
    radians = np.arctan2(imag(z), real(z))
    return radians * (180 / np.pi) if deg else radians


@handles(np.round, np.around)
def round_(a: Any, decimals: int = 0, out: Any = None) -> Traced:
    decimals = operator.index(decimals)
    scale = float(f"1e{abs(decimals)}")
    if a.element.kind in "iu" and decimals >= 0:
        result = _unchanged(a)
    elif decimals == 0:
        result = np.rint(a)
    elif a.element.kind == "c":
        result = apply_op("arith.complex", round_(real(a), decimals), round_(imag(a), decimals))
    elif decimals > 0:
        result = np.rint(a * scale) / scale
    else:
        result = astype(np.rint(a / scale) * scale, a.dtype)
    return store(result, out)


@handles(np.where)
def where(condition: Any, *choices: Any) -> Traced:
    if len(choices) != 2:
        raise source.error(
            "the shape of np.where(condition) would depend on the data",
            "use np.where(condition, x, y)",
        )
    element = common_type(*choices)
    chosen = (as_value(choice, element) for choice in choices)
    return Traced(apply("arith.select", as_value(condition, BOOL), *chosen))


@handles(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Traced:
    result: Any = _unchanged(a)
    has_both = sum(bound is not None for bound in (a_min, a_max, min, max)) == 2
    if has_both and result.element is BF16:  # NumPy has no loop of three operands for it.
        result = Traced(as_value(result, F32))
    bounds = (np.maximum, a_min, min), (np.minimum, a_max, max)
    for limit, positional, keyword in bounds:
        bound = keyword if positional is None else positional
        if type(bound) is int and result.element.kind in "iu":
            limits = np.iinfo(result.dtype)
            never_reached = bound < limits.min if limit is np.maximum else bound > limits.max
            bound = None if never_reached else bound
        if bound is not None:
            result = limit(bound, result)  # In this order, -0.0 passes a bound of 0.
    return store(result, out)


@handles(np.result_type)
def result_type(*operands: Any) -> np.dtype[Any]:
    arrays = (np.empty(0, o) if isinstance(o, np.dtype | type | str) else o for o in operands)
    return common_type(*arrays).dtype
