"""Add up small integers in narrow types.

    %wide = math.cast %pixels : tensor<?x16xui64>
    %s = hlo.reduce %wide {axes = [1]} { arith.add }
becomes
    %0 = hlo.reduce <%pixels, as ui16> {axes = [1]} { arith.add }
    %s = math.cast %0 : tensor<?xui64>

That takes a static count. Any other sum keeps its type, and gets its terms straight from the
narrowest one that holds them, which lets a schedule add up each tile narrowly. A sum of floats
that were small integers is made exactly, of those.
"""

from __future__ import annotations

from collections import Counter
from functools import partial

from kernelkiln.compose.ranges import Ranges, is_of_integers
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.builtin import Module
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import F32, F64, I16, I32, I64, U8, U16, Scalar


def narrow_sums(module: Module) -> None:
    uses = Counter(value for op in module.region.walk() for value in op.operands)
    convert_partially(module, {hlo.Reduce: partial(_of_integers, uses)})
    sums = {op for op in module.region.find(hlo.Reduce) if op.is_sum and is_of_integers(op)}
    if sums:
        ranges = Ranges(module.region.walk())
        types = {op: _types_for(op, ranges) for op in sums}
        convert_partially(module, {hlo.Reduce: lambda op: _narrowed(op, *types.get(op, ()))})


def _of_integers(uses: Counter[Value], op: hlo.Reduce) -> list[Value] | None:
    terms = op.operands[0]
    if not (op.is_sum and terms.element in (F32, F64) and uses[terms] == 1):
        return None
    if (source := arith.before_widening(terms)) is terms or source.element.size > 2:
        return None
    total = hlo.reduce_by("arith.add", arith.cast(source, I64), op.axes, 0)
    return [arith.cast(total, terms.element)]


def _types_for(op: hlo.Reduce, ranges: Ranges) -> tuple[Scalar | None, Scalar | None]:
    """The narrowest for its total, and for its terms."""
    terms = op.operands[0]
    return (
        _narrowest(op.result, ranges, (U16, I16, I32)),
        _narrowest(arith.before_widening(terms), ranges, (U8, U16, I16)),
    )


def _narrowed(
    op: hlo.Reduce, of_total: Scalar | None = None, of_terms: Scalar | None = None
) -> list[Value] | None:
    terms = arith.before_widening(op.operands[0])
    if not (of_total or of_terms):
        return None
    terms = terms if of_total or not of_terms else arith.cast(terms, of_terms)
    total = hlo.reduce_by("arith.add", arith.cast(terms, of_total or op.result.element), op.axes, 0)
    return [arith.cast(total, op.result.element)]


def _narrowest(value: Value, ranges: Ranges, types: tuple[Scalar, ...]) -> Scalar | None:
    narrower = (own for own in types if own.size < value.element.size)
    return next((own for own in narrower if ranges[value].fits(own)), None)
