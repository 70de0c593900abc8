"""Elementwise NumPy: ufuncs, casts, `where`, `clip` and `round`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import control, movement
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.num import Num
from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.aliases import PartView, TracedView, ViewOrCopy, as_changeable
from kernelkiln.frontend.numpy.constant_power import constant_power
from kernelkiln.frontend.numpy.layouts import is_flat, unless_copied
from kernelkiln.frontend.numpy.new_arrays import order_letter
from kernelkiln.frontend.numpy.operands import (
    as_constant,
    as_mask,
    as_traced,
    as_value,
    broadcast_to,
    broadcast_together,
    common_type,
    promotion_class,
    require_cast,
    require_equal,
    scalar_of,
)
from kernelkiln.frontend.numpy.traced import Int, Number, Order, Traced, is_weak
from kernelkiln.frontend.numpy.ufunc_formulas import FORMULAS, apply_op
from kernelkiln.frontend.refusals import describe, unsupported
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Shape, product
from kernelkiln.ir.types import BF16, BOOL, I64, U64, Scalar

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


def call(ufunc: np.ufunc, *inputs: Any) -> Any:
    """With no keywords. `methods.ufunc_keywords` has those."""
    if ufunc.__name__ in _COMPARISONS:
        return _compare(ufunc, *inputs)
    if ufunc is np.power:
        return _power(*inputs)
    if ufunc.__name__ in FORMULAS:
        operands = map(as_value, inputs, loop_types(ufunc, *inputs))
        return FORMULAS[ufunc.__name__](*map(Traced, operands))
    return _call_op(ufunc, *inputs)


def has_op(ufunc: np.ufunc, element: Scalar) -> bool:
    return (ufunc.__name__, element.kind) in _OPS


def store(
    result: Traced, out: Any, casting: str = "same_kind", mask: Traced | None = None
) -> Traced:
    """What `out=` and the in-place operators do."""
    if out is None:
        return result
    into = as_changeable(out)
    require_cast(result.dtype, out.dtype, casting)
    new = cast(result.value, into.element)
    if mask is not None:
        new = apply("arith.select", mask.value, new, into.value)
    into.overwrite(broadcast_to(new, into.extents))
    return into


def store_result(result: Traced, out: Any, casting: str = "same_kind") -> Traced:
    """The `out=` of a function that does not broadcast its result."""
    if isinstance(out, Traced):
        complaint = f"out= has the shape {describe(out.extents)}, not {describe(result.extents)}"
        shapes = out.value.shaped.named_shape, result.value.shaped.named_shape
        if len(shapes[0]) != len(shapes[1]):
            raise source.error(complaint)
        for pair in zip(*shapes, strict=True):
            require_equal(*pair, complaint)
    return store(result, out, casting)


def loop_types(
    ufunc: np.ufunc,
    *inputs: Any,
    dtype: Any = None,
    signature: Any = None,
    casting: Any = "same_kind",
) -> list[Scalar]:
    """The types to which NumPy casts these operands, for results of `dtype` if that is given."""
    classes = [promotion_class(operand) for operand in inputs]
    results = [None if dtype is None else np.dtype(dtype)] * ufunc.nout
    is_plain = signature is None and (dtype is None or results[0] == BOOL.dtype)
    if ufunc.__name__.startswith("logical_") and is_plain:
        return [BOOL] * len(inputs)
    if ufunc.__name__ in _COMPARISONS and all(each is int for each in classes):
        classes = [I64.dtype] * len(inputs)  # NumPy would compare them as objects.
    try:
        resolved = ufunc.resolve_dtypes(
            (*classes, *[None] * ufunc.nout),
            signature=signature or (*[None] * ufunc.nin, *results),
            casting="unsafe" if casting == "unsafe" else "same_kind",
        )
    except TypeError as fault:
        names = " and ".join(np.dtype(each).name for each in classes)
        wanted = "" if dtype is None else f" for a result of {np.dtype(dtype)}"
        raise source.error(
            f"np.{ufunc.__name__} does not take {names}{wanted}",
            "convert the operands with .astype",
        ) from fault
    return [scalar_of(dtype) for dtype in resolved[: ufunc.nin]]


def in_loop_types(
    ufunc: np.ufunc, inputs: tuple[Any, ...], dtype: Any, signature: Any, casting: Any
) -> tuple[Any, ...]:
    elements = loop_types(ufunc, *inputs, dtype=dtype, signature=signature, casting=casting)
    if ufunc.__name__ in _COMPARISONS and signature is None:
        return inputs
    return tuple(map(_converted, inputs, elements))


def _converted(operand: Any, element: Scalar) -> Any:
    """A constant stays one, since an exponent's value chooses the code."""
    if isinstance(operand, Traced) or np.ndim(operand):
        return Traced(as_value(operand, element))
    return element.dtype.type(operand)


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
        as_value(exponent, element)  # A Python integer must fit.
        result = constant_power(Traced(as_value(base, element)), as_constant(exponent).item())
        if result is not None:
            return astype(result, element.dtype)
    power = _call_op(np.power, base, exponent)
    require_whole_powers(exponent, element, power.extents)
    return power


def require_whole_powers(exponent: Any, element: Scalar, shape: Shape) -> None:
    """As in NumPy, a negative power of an integer fails. `shape` is that of the powers."""
    complaint = "integers have no negative powers"
    if element.kind != "i":
        return
    if not isinstance(exponent, Traced):
        if np.any(np.less(exponent, 0)):
            raise source.error(complaint, "convert the base with .astype")
    elif exponent.element.kind == "i" and not (
        isinstance(exponent, Number) and exponent.bounds.low >= 0
    ):
        is_negative = control.anywhere(Num(exponent.value) < 0)
        has_elements = movement.filled((), product(shape)) > 0
        control.fail_if(is_negative & has_elements, Status.BAD_VALUE, complaint)


def _unchanged(x: Any) -> Traced:
    return Traced(as_value(x))


@handles(np.astype)
def astype(
    x: Any,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Traced:
    element = scalar_of(dtype)
    if casting == "same_value":
        _require_same_values(as_traced(x), element)
    elif casting != "unsafe":
        require_cast(x.dtype, element.dtype, casting)
    if not copy and isinstance(x, Traced) and x.element is element:
        is_c, letter = x.order is Order.CONTIGUOUS, order_letter(order or "K")
        is_as_asked = (letter != "F" and is_c) or (letter != "C" and x.is_fortran)
        if letter == "K" or not x.is_array:
            return x
        return unless_copied(x, x) if is_as_asked else in_order(ViewOrCopy(x, x.value), order)
    return in_order(Traced(as_value(x, element)), order)


def _require_same_values(x: Any, element: Scalar) -> None:
    if element is BOOL or np.can_cast(x.dtype, element.dtype, "equiv"):
        return
    new: Any = astype(x, element.dtype)
    is_kept = ((new == x) & (astype(new, x.dtype) == x)) | (np.isnan(x) & np.isnan(new))
    # A float just beyond an integer's range saturates, and so passes those tests.
    for whole, other in (x, new), (new, x):
        if whole.element.kind in "iu" and other.element.kind in "fc":
            wide: Any = astype(other.real, np.float64)
            is_kept &= wide < float(np.iinfo(whole.dtype).max + 1)
    complaint = f"a cast to {element.name} would change a value"
    control.fail_if(~Num(is_kept.value), Status.BAD_VALUE, complaint)


@handles(np.copy)
def copy(a: Any, order: str = "K", subok: bool = False) -> Traced:
    return in_order(_unchanged(a), order)


def in_order(array: Traced, order: str | None) -> Traced:
    letter = order_letter(order or "K")
    array.is_fortran = letter == "F"
    if letter in "CF":
        array.follows = frozenset()
        array.order = Order.CONTIGUOUS if letter == "C" or is_flat(array) else Order.UNKNOWN
    return array


def _part(z: Traced, which: int) -> Traced:
    part = PartView(z, which)
    return Number(part.value) if isinstance(z, Number) else part


@handles(np.real)
def real(val: Traced) -> Any:
    return _part(val, 0) if val.element.kind == "c" else val


@handles(np.imag)
def imag(val: Any) -> Any:
    if val.element.kind == "c":
        return _part(val, 1)
    if isinstance(val, Number):
        return val.specimen.imag
    zeros = Traced(hlo.splat(arith.constant(0, val.element), val.extents))
    return TracedView(zeros, lambda whole: whole, None)


@handles(np.angle)
def angle(z: Traced, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag, z.real) if z.element.kind == "c" else np.arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@handles(np.round, np.around)
def round_(a: Any, decimals: int = 0, out: Any = None) -> Traced:
    decimals = operator.index(decimals)
    scale = float(f"1e{abs(decimals)}")
    if a.element is BOOL and decimals and out is None:
        raise source.error("np.round takes no decimals for bool", "convert it with .astype")
    if a.element.kind in "iu" and decimals >= 0:
        result = _unchanged(a)
    elif decimals == 0:
        result = np.rint(a)
    elif a.element.kind == "c":
        result = apply_op("arith.complex", round_(real(a), decimals), round_(imag(a), decimals))
    elif decimals > 0:
        result = np.rint(_as_in(out, a * scale)) / scale
    else:
        result = np.rint(_as_in(out, a / scale)) * scale
        whole = a if out is None else out
        if a.element.kind in "iu" and whole.dtype.kind in "iu":
            result = astype(result, whole.dtype)
    return store(result, out)


def _as_in(out: Any, step: Any) -> Any:
    """NumPy keeps the steps of a rounding in `out`, if that holds floats."""
    return astype(step, out.dtype) if out is not None and out.dtype.kind in "fc" else step


@handles(np.where)
def where(condition: Any, *choices: Any) -> Traced:
    if len(choices) != 2:
        raise source.error("np.where takes both of x and y, or neither")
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
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Traced:
    x = _unchanged(a)
    given = {
        np.maximum: min if a_min is None else a_min,
        np.minimum: max if a_max is None else a_max,
    }
    reached = {limit: _within_reach(limit, bound, x.element) for limit, bound in given.items()}
    bounds = {limit: bound for limit, bound in reached.items() if bound is not None}
    element = common_type(x, *bounds.values())
    if len(bounds) == 2 and BF16 in (element, x.element):  # NumPy has no such loop for it.
        element = common_type(np.float32(0), x, *bounds.values())
    element = element if dtype is None else scalar_of(dtype)
    if dtype is not None or casting != "same_kind":
        for own in (x, *(bound for bound in bounds.values() if not is_weak(bound))):
            require_cast(promotion_class(own), element.dtype, casting)
    result = astype(x, element.dtype)
    for limit, bound in bounds.items():
        edge = _converted(bound, element)
        if element.kind == "c" and len(bounds) == 2:
            result = _complex_clip(limit, result, as_traced(edge))
        else:
            result = limit(edge, result)  # In this order, -0.0 passes a bound of 0.
    return store(result, out, casting, None if where is True else Traced(as_mask(where)))


def _complex_clip(limit: np.ufunc, z: Any, edge: Any) -> Traced:
    """Unlike np.maximum, it compares the real parts even if the bound's imaginary one is NaN."""
    beyond = np.greater if limit is np.maximum else np.less
    stays = np.where(z.real == edge.real, beyond(z.imag, edge.imag), beyond(z.real, edge.real))
    return where(np.isnan(z) | stays, z, edge)


def _within_reach(limit: np.ufunc, bound: Any, element: Scalar) -> Any:
    """A Python integer need not fit the type, if it lies where it cannot take effect."""
    if element.kind not in "iu":
        return bound
    room = np.iinfo(element.dtype)
    if isinstance(bound, Int):
        own = bound.integer
        return Int(own.at_least(room.min) if limit is np.maximum else own.at_most(room.max))
    if type(bound) is int and (bound < room.min if limit is np.maximum else bound > room.max):
        return None
    return bound


@handles(np.result_type)
def result_type(*operands: Any) -> np.dtype[Any]:
    arrays = (np.empty(0, o) if isinstance(o, np.dtype | type | str) else o for o in operands)
    return common_type(*arrays).dtype
