"""Compute in 16 bits where the values are proved to fit, so that a vector holds twice as many.

    %wide = math.cast %pixel : (ui8) -> i32
    %y = arith.mul %wide, <77> : i32
becomes
    %0 = math.cast %pixel : (ui8) -> ui16
    %1 = arith.mul %0, <77> : ui16
    %y = math.cast %1 : (ui16) -> i32

Most of a region is narrowed or none of it, as most of its steps set the width of its vectors.
"""

from __future__ import annotations

import numpy as np

from kernelkiln.compose.ranges import Ranges, is_of_integers
from kernelkiln.dialects import arith, fuse, mem
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops
from kernelkiln.ir.types import BOOL, F32, I16, I32, U16, Scalar

_WRAPPING = {"arith.add", "arith.sub", "arith.mul", "arith.neg", "math.square"}
"""The low bits of their results depend only on those of their operands."""
_GAIN_FOR_EACH_WIDE_STEP = 3
_EXACT_IN_FLOATS = 1 << 21
"""Below it, two roundings move a quotient by less than half a unit of its dividend."""


def narrow_integers(module: Module) -> None:
    for region in module.region.find(fuse.Fused):
        ranges = Ranges(region.region.body)
        if narrow_types := _narrow_types(region, ranges):
            _narrow(region, narrow_types)
            ranges = Ranges(region.region.body)
        _divide_as_floats(region, ranges)


def _divide_as_floats(region: fuse.Fused, ranges: Ranges) -> None:
    """A small quotient of i32 takes four steps in f32, and a dozen in the integers of a vector."""

    def is_due(op: Op) -> bool:
        if op.name != "math.floor_divide" or op.result.element is not I32:
            return False
        dividend, divisor = ranges[op.operands[0]], int(arith.constant_of(op.operands[1]) or 0)
        is_small = 0 <= dividend.low <= dividend.high < _EXACT_IN_FLOATS
        return is_small and divisor > 0 and divisor.bit_count() > 1

    def rewrite(op: Op) -> list[Value] | None:
        if op not in divisors:
            return None
        return [((Num(op.operands[0]).to(F32) + 0.5) * (1 / divisors[op])).to(I32).value]

    if divisors := {op: ranges[op.operands[1]].low for op in region.region.body if is_due(op)}:
        convert_partially(region, {arith.Elementwise: rewrite})


def _is_wide(value: Value) -> bool:
    return value.element.size > 2


def _narrow_types(region: fuse.Fused, ranges: Ranges) -> dict[Op, Scalar] | None:
    """The type that each wide step can be done in, unless too many cannot."""
    # `find-lookups` knows an index only by its wide steps.
    if region.region.find(mem.Gather):
        return None
    types: dict[Op, Scalar] = {}
    others: list[Op] = []
    for op in region.region.body:
        if not isinstance(op, arith.Constant) and any(map(_is_wide, op.operands + op.results)):
            if element := _narrow_type(op, types, ranges):
                types[op] = element
            elif not (isinstance(op, fuse.Reduce) and op.is_sum and op.operands[0].op in types):
                others.append(op)
    gained = sum(op.name != "math.cast" for op in types)
    return types if gained > _GAIN_FOR_EACH_WIDE_STEP * sum(map(arith.cost_of, others)) else None


def _narrow_type(op: Op, known: dict[Op, Scalar], ranges: Ranges) -> Scalar | None:
    if not (isinstance(op, arith.Elementwise) and is_of_integers(op)):
        return None
    wide = [value for value in op.operands if _is_wide(value)]
    if not all(value.op in known or isinstance(value.op, arith.Constant) for value in wide):
        return None
    if _is_wide(op.result):
        held = [op.result] if op.name in _WRAPPING else [op.result, *wide]
    elif op.name == "math.cast" or op.result.element is BOOL:
        held = wide
    else:
        return None
    return next((own for own in (U16, I16) if all(ranges[v].fits(own) for v in held)), None)


def _narrow(region: fuse.Fused, types: dict[Op, Scalar]) -> None:
    narrowed: dict[Value, Value] = {}

    def operand(value: Value, element: Scalar) -> Value:
        if not _is_wide(value):
            return value
        if (number := arith.constant_of(value)) is not None:
            return arith.constant(np.array(number).astype(element.dtype)[()], element)
        return arith.cast(narrowed[value], element)

    def rewrite(op: arith.Elementwise) -> list[Value] | None:
        if op not in types:
            return None
        operands = [operand(value, types[op]) for value in op.operands]
        is_cast = op.name == "math.cast"
        small = (
            arith.cast(operands[0], types[op]) if is_cast else arith.elementwise(op.name, *operands)
        )
        result = arith.cast(small, op.result.element)
        narrowed[result] = small
        return [result]

    convert_partially(region, {arith.Elementwise: rewrite})
    merge_duplicates(region.region)
    remove_dead_ops(region.region)
