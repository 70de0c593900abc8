"""The variables of extents, which `shape.bind` gives their values."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache, reduce
from itertools import count
from typing import Any

from kernelkiln.dialects import arith, builtin, shape
from kernelkiln.dialects.num import Num, i64, larger, smaller
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import Atom, Call, Extent, Variable
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import I64, Shaped
from kernelkiln.mathlib import integer
from kernelkiln.passes.effects import host_ops

FUNCTIONS: dict[str, Callable[[Num, Num], Num]] = {
    "floordiv": integer.floor_divide,
    "mod": integer.remainder,
    "min": smaller,
    "max": larger,
}


def variables_in(item: Any) -> set[Variable]:
    """Those of an extent, a type, an attribute, or a tuple of such."""
    return {variable for extent in _extents(item) for variable in extent.variables()}


def mentioned_by(op: Op) -> set[Variable]:
    """The variables that the op itself needs."""
    if isinstance(op, shape.Bind):
        return set()
    return variables_in((*op.attrs.values(), *(value.type for value in op.operands + op.results)))


def _extents(item: Any) -> Iterator[Extent]:
    if isinstance(item, Extent):
        yield item
    elif isinstance(item, Shaped):
        yield from item.shape
    elif isinstance(item, tuple):
        for each in item:
            yield from _extents(each)


def extent_of(number: Value) -> Extent | None:
    """The extent that it is the value of, if it is one or a constant."""
    if isinstance(number.op, shape.ExtentOf):
        return number.op.value
    constant = arith.constant_of(number) if number.type is I64 else None
    return None if constant is None else Extent.of(int(constant))


def compute(
    extent: Extent,
    bound: Mapping[Variable, Num],
    fixed: Callable[[Extent], Num],
    add: Callable[[Num, Num], Num] = operator.add,
    scale: Callable[[Num, Num], Num] = operator.mul,
    multiply: Callable[[Num, Num], Num] = operator.mul,
) -> Num:
    """Build the arithmetic here. `fixed` gives the parts that have no variable.

    `scale` multiplies by a constant, and `multiply` by a run-time value.
    """

    @cache
    def of_atom(atom: Atom) -> Num:
        if isinstance(atom, Variable):
            return bound[atom]
        if isinstance(atom, Call) and Extent.of(atom).variables():
            return FUNCTIONS[atom.function](of_extent(atom.left), of_extent(atom.right))
        return fixed(Extent.of(atom))

    def of_extent(whole: Extent) -> Num:
        varying = [term for term in whole.terms if Extent((term,)).variables()]
        parts = []
        for monomial, factor in varying:
            part = reduce(multiply, map(of_atom, monomial))
            parts.append(part if factor == 1 else scale(part, i64(factor)))
        rest = whole - Extent(tuple(varying))
        if rest.terms or not parts:
            parts.append(fixed(rest) if rest.static is None else i64(rest.static))
        return reduce(add, parts)

    return of_extent(extent)


def inline_variables(function: Op) -> None:
    """Turn each `shape.extent` of variables into arithmetic, which analyses can see through."""
    bound: dict[Variable, Num] = {}

    def bind(op: shape.Bind) -> None:
        bound[op.variable] = Num(op.operands[0])

    def extent(op: shape.ExtentOf) -> list[Value] | None:
        if op.value.static is None and not op.value.variables():
            return None
        return [compute(op.value, bound, lambda rest: Num(shape.extent_value(rest))).value]

    convert_partially(function, {shape.Bind: bind, shape.ExtentOf: extent})


def merge_variables(function: Op) -> None:
    """Give one name to the variables that are bound to one value, so that their extents agree."""
    ops = host_ops(function.region)
    binds = Counter(op.variable for op in ops if isinstance(op, shape.Bind))
    renamed: dict[Atom, Extent] = {}

    def find_twins(region: Region, named: dict[tuple[Value, bool], shape.Bind]) -> None:
        for op in region.ops:
            if isinstance(op, shape.Bind) and binds[op.variable] == 1:
                (number,), sign = op.operands, op.variable.may_be_negative
                first = named.get((number, False)) or named.setdefault((number, sign), op)
                if first is not op:
                    renamed[op.variable] = first.to
            for inner in () if op.isolated else op.regions:
                find_twins(inner, dict(named))

    def rename(item: Any) -> Any:
        if isinstance(item, Extent):
            return item if renamed.keys().isdisjoint(item.atoms()) else item.substitute(renamed.get)
        if isinstance(item, Shaped):
            return type(item)(rename(item.shape), item.element)
        return tuple(map(rename, item)) if isinstance(item, tuple) else item

    find_twins(function.region, {})
    for op in ops if renamed else ():
        if not isinstance(op, shape.Bind):
            op.attrs = {name: rename(attribute) for name, attribute in op.attrs.items()}
        for value in (*op.results, *(arg for region in op.regions for arg in region.args)):
            value.type = rename(value.type)


def drop_unused_binds(function: Op) -> bool:
    """Whether there were any."""
    ops = host_ops(function.region)
    if not (binds := [op for op in ops if isinstance(op, shape.Bind)]):
        return False
    used = {variable for op in ops for variable in mentioned_by(op)}
    unused = {op for op in binds if op.variable not in used}
    convert_partially(function, {shape.Bind: lambda op: [] if op in unused else None})
    return bool(unused)


def unused_numbers(function: builtin.Func) -> Iterator[int]:
    """For new variables."""
    binds = (op for op in host_ops(function.region) if isinstance(op, shape.Bind))
    return count(1 + max((op.variable.number for op in binds), default=-1))
