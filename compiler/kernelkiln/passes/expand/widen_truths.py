"""Reduce truths as integers that are as wide as the numbers whose comparison gave them.

    %t = arith.gt %x, %y : (f32, f32) -> i1
    %any = fuse.reduce %t { arith.or }
becomes
    %0 = arith.select %t, <-1>, <0> : i32
    %1 = fuse.reduce %0 { arith.or }
    %any = arith.ne %1, <0>

On a level without mask registers, LLVM would pack the truths of each turn into narrower lanes.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, fuse
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num, as_num, select
from kernelkiln.ir.core import Value, insert
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, integer

_FARTHEST = 32


def widen_truths(module: Module) -> None:
    convert_partially(module, {fuse.Reduce: _widened})


def _widened(op: fuse.Reduce) -> list[Value] | None:
    is_plain = [step.name for step in op.region.body] in (["arith.or"], ["arith.and"])
    if op.operands[0].element is not BOOL or not (is_plain or op.extreme):
        return None
    if (size := _size_compared(op.operands[0])) == 1 and is_plain:
        return None
    # A search needs false to be less than true. A comparison gives all ones by itself.
    element, true = integer(8 * size), -1 if is_plain else 1
    terms = select(Num(op.operands[0]), as_num(true, element), 0)
    wide = op.clone({op.operands[0]: terms.value})
    wide.identities = (element.dtype.type(true * int(op.identities[0])), *op.identities[1:])
    totals = *wide.region.args[:: len(op.operands)], wide.region.yielded[0], wide.results[0]
    for value in totals:
        value.type = element
    first, *others = insert(wide).results
    return [Num(first).ne(0).value, *others]


def _size_compared(truth: Value) -> int:
    behind = [truth]
    for value in behind:
        if value.element is BOOL and isinstance(value.op, arith.Elementwise):
            behind += value.op.operands if len(behind) < _FARTHEST else ()
    return min(max(value.element.size for value in behind), 8)
