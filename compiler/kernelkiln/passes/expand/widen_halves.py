"""Compute f16 and bf16 in f32, and round each result to its own type.

    %y = arith.mul %a, %b : f16
becomes
    %0 = math.cast %a : (f16) -> f32
    %1 = math.cast %b : (f16) -> f32
    %2 = arith.mul %0, %1 : f32
    %y = math.cast %2 : (f32) -> f16

f32 has more than twice their precision, so `+ - * / sqrt` are still correctly rounded.
A reduction stays in f32 until its end.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, fuse, hlo
from kernelkiln.dialects.builtin import Module
from kernelkiln.ir.core import Op, Region, Value, building, inline
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops
from kernelkiln.ir.types import F32, Scalar
from kernelkiln.mathlib import halves

_EXACT = {
    "arith.abs", "arith.copysign", "arith.neg", "arith.select", "math.ceil", "math.floor",
    "math.fmax", "math.fmin", "math.maximum", "math.minimum", "math.rint", "math.sign",
    "math.trunc",
}  # fmt: skip
"""Their results need no rounding, so the next op can take them as they are."""


def widen_halves(module: Module) -> None:
    if any(_is_half(v) for op in module.region.walk() for v in op.operands + op.results):
        _Widening(rounds=True).run(module)
        merge_duplicates(module.region)
        remove_dead_ops(module.region)


class _Widening:
    def __init__(self, *, rounds: bool) -> None:
        self._rounds = rounds
        self._wide: dict[Value, Value] = {}
        """The f32 that a half was made from, where that may be used in its place."""

    def run(self, root: Op) -> None:
        convert_partially(root, {arith.Elementwise: self._elementwise, fuse.Reduce: self._reduce})

    def _narrow(self, wide: Value, to: Scalar, *, keep: bool) -> Value:
        narrow = arith.cast(wide, to)
        if keep and narrow is not wide:
            self._wide[narrow] = wide
        return narrow

    def _elementwise(self, op: arith.Elementwise) -> list[Value] | None:
        to, last = op.result.element, op.operands[-1]
        if not _is_half(last) or op.name == "arith.bitcast" or op.name in halves.OWN_FORMAT:
            return None
        if op.name == "math.cast" and to is F32:
            if (number := arith.constant_of(last)) is not None:
                return [arith.constant(number, F32)]
            return [self._wide[last]] if last in self._wide else None
        wide = arith.elementwise(op.name, *map(arith.widened, op.operands), to=to)
        if wide.op:
            wide.op.attrs.update(op.attrs)
        return [self._narrow(wide, to, keep=op.name in _EXACT or op.fast or not self._rounds)]

    def _reduce(self, op: fuse.Reduce) -> list[Value] | None:
        if not any(map(_is_half, op.operands)):
            return None
        elements = [operand.element for operand in op.operands]
        operands = [arith.widened(operand) for operand in op.operands]
        types = [operand.element for operand in operands]
        combiner, inside = Region(types * 2), _Widening(rounds=False)
        with building(combiner):
            pairs = zip(combiner.args, elements * 2, strict=True)
            combined = inline(op.region, [inside._narrow(v, to, keep=True) for v, to in pairs])
            hlo.Yield.build([arith.widened(value) for value in combined])
        identities = tuple(n.astype(t.dtype) for n, t in zip(op.identities, types, strict=True))
        wide = fuse.Reduce.build(operands, types, [combiner], identities=identities)
        inside.run(wide)
        return list(map(arith.cast, wide.results, elements))


def _is_half(value: Value) -> bool:
    return value.type in arith.HALVES
