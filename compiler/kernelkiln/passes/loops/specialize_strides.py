"""Give each innermost scalar loop a second copy, for arrays whose last axis is contiguous.

    scf.for %i = ... { ptr.load <data + %i * seq.stride %a> }
becomes
    scf.if <seq.stride %a is not 8> {
      scf.for %i = ... { ptr.load <data + %i * seq.stride %a> }
    } else {
      scf.for %i = ... { ptr.load <data + %i * 8> }
    } {rare = true}

An index then needs no multiplication and the stride no register, and LLVM can see that a turn
loads what the turn before it stored. Both copies compute the same bits. The shortest loops are
also marked for LLVM to unroll.
"""

from __future__ import annotations

import operator
from functools import reduce

from kernelkiln.dialects import builtin, scf, seq
from kernelkiln.dialects.num import Num, i64, nums
from kernelkiln.ir.core import Op, Region, Value, insert
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import I64, Vector
from kernelkiln.passes.loops.native import native_programs

_LARGEST = 1000
"""In ops. A larger loop gains little, and takes long to compile."""
_BUDGET = 4000
"""For all the loops of a program."""
_SHORT = 40
"""In ops. A loop up to this size is unrolled too, as its own branch is much of its work."""


def specialize_strides(module: builtin.Module) -> None:
    for function in native_programs(module):
        _specialize(function)


def _specialize(function: builtin.Func) -> None:
    chosen, left = {}, _BUDGET
    for _, loop in sorted(_innermost(function.region, 0), key=lambda found: -found[0]):
        inside = [op for region in loop.regions for op in region.walk()]
        is_scalar = not any(isinstance(v.type, Vector) for op in inside for v in op.results)
        if is_scalar and isinstance(loop, scf.For) and not loop.breaks and len(inside) <= _SHORT:
            loop.unrolls = True
        if is_scalar and len(inside) <= min(left, _LARGEST) and (arrays := _walked(loop, inside)):
            chosen[loop] = arrays
            left -= len(inside)

    def in_two_copies(loop: Op) -> list[Value] | None:
        return _in_two_copies(loop, chosen.pop(loop)) if loop in chosen else None

    if chosen:
        convert_partially(function, {scf.For: in_two_copies, scf.While: in_two_copies})


def _innermost(region: Region, depth: int) -> list[tuple[int, Op]]:
    """With their depths. Those that seldom run, or that finish what vectors began, are left out."""
    found = []
    for op in region.ops:
        is_loop = isinstance(op, scf.For | scf.While)
        if op.attrs.get("fallback") or op.attrs.get("after_vectors") or op.isolated:
            continue
        if op.attrs.get("stays_scalar") and not any(map(_has_loop, op.regions)):
            continue
        if is_loop and not op.pure and not any(map(_has_loop, op.regions)):
            found.append((depth, op))
        else:
            usual = op.regions[1:] if op.attrs.get("rare") else op.regions
            found += (each for inner in usual for each in _innermost(inner, depth + is_loop))
    return found


def _has_loop(region: Region) -> bool:
    """Those within the functions of the math library do not count."""
    return any(isinstance(op, scf.For | scf.While) and not op.pure for op in region.walk())


def _walked(loop: Op, inside: list[Op]) -> list[Value]:
    """The arrays from outside the loop, of unknown strides, along whose last axis it moves."""
    defined = {value for op in inside for value in op.results if op.operands or op.regions}
    defined.update(v for op in (loop, *inside) for region in op.regions for v in region.args)
    arrays = (
        array
        for op in inside
        if op.name == "arith.mul" and op.operands[0] in defined
        if (array := _array_along_last_axis(op.operands[1].op))
    )
    return [a for a in dict.fromkeys(arrays) if a not in defined and not seq.is_known_dense(a)]


def _array_along_last_axis(op: Op | None) -> Value | None:
    if isinstance(op, seq.Stride) and op.axis == len(op.operands[0].shaped.shape) - 1:
        return op.operands[0]
    return None


def _in_two_copies(loop: Op, arrays: list[Value]) -> list[Value]:
    def is_strided(array: Value) -> Num:
        stride = seq.Stride.build([array], [I64], axis=len(array.shaped.shape) - 1)
        return Num(stride.result).ne(array.element.size)

    def known(op: seq.Stride) -> list[Value] | None:
        array = _array_along_last_axis(op)
        return [i64(array.element.size).value] if array and array in arrays else None

    def contiguous() -> list[Num]:
        copy = insert(loop.clone({}))
        convert_partially(copy, {seq.Stride: known})
        return nums(copy.results)

    def general() -> list[Num]:
        return nums(insert(loop.clone({})).results)

    condition = reduce(operator.or_, map(is_strided, arrays))
    return [each.value for each in scf.choose(condition, general, contiguous, rare=True)]
