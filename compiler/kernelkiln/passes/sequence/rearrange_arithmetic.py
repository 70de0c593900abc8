"""Under `fast_math`, reassociate products, and contract them with sums into FMAs.

    %0 = arith.div %x, %total {fast = true}
    %y = arith.add %0, %bias {fast = true}
becomes, if %total varies along fewer axes than %x,
    %0 = arith.div <1.0>, %total
    %y = arith.fma %x, %0, %bias

LLVM could do this, but it would decide anew for a main loop and for its tail, and which of them
gets an element depends on the threads. LLVM may only contract a product into a reduction's sum.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

from kernelkiln.dialects import arith, fuse, seq
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num, as_num, fma, nums
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops

_PRODUCTS = ("arith.mul", "arith.div")
_LARGEST_FOLDED = 2.0**60
"""Constants that would combine into more, or into less than its reciprocal, stay apart."""

Axes = frozenset[int]


class _Factor(NamedTuple):
    value: Num
    divides: bool = False


def rearrange_arithmetic(module: Module) -> None:
    if not module.options.fast_math:
        return
    for dispatch in module.region.find(seq.Dispatch):
        for rewrite in (_Body.regroup, _Body.contract):
            convert_partially(dispatch, {arith.Elementwise: partial(rewrite, _Body(dispatch))})
            merge_duplicates(dispatch.region)
            remove_dead_ops(dispatch.region)
    summed = {op for reduction in module.region.find(fuse.Reduce) for op in _summed_by(reduction)}
    for op in module.region.find(arith.Elementwise):
        if op not in summed:
            op.attrs.pop("fast", None)


def _summed_by(reduction: fuse.Reduce) -> list[Op]:
    products = [value.op for value in reduction.operands if _is_fast(value.op, "arith.mul")]
    sums = [op for op in reduction.region.body if op.name == "arith.add"]
    return [*filter(None, products), *sums]


def _is_fast(op: Op | None, *names: str) -> bool:
    return isinstance(op, arith.Elementwise) and op.fast and op.name in names


class _Body:
    def __init__(self, dispatch: seq.Dispatch) -> None:
        self._every_axis = frozenset(range(len(dispatch.arrays[0].shaped.shape)))
        self._reduced = dispatch.reduced
        reads = [frozenset(seq.varying_axes(a)) for a in dispatch.arrays[: dispatch.read_count]]
        scalars: list[Axes] = [frozenset()] * len(dispatch.scalars)
        self._axes = dict(zip(dispatch.region.args, reads + scalars, strict=True))
        self._users: dict[Value, list[Op]] = defaultdict(list)
        self._homes: dict[Op, Region] = {}
        self._visit(dispatch.region)
        self._divisions = Counter(op.operands[1] for op in self._homes if _is_fast(op, "arith.div"))

    def _visit(self, region: Region) -> None:
        for op in region.ops:
            self._homes[op] = region
            for value in op.operands:
                self._users[value].append(op)
            for inner in op.regions:
                self._axes |= dict.fromkeys(inner.args, self._every_axis)
                self._visit(inner)
            axes = frozenset().union(*(self._axes[value] for value in op.uses()))
            if isinstance(op, fuse.Reduce):
                axes = axes.difference(self._reduced)
            elif isinstance(op, fuse.Scan):
                axes = axes.union(self._reduced)
            self._axes |= dict.fromkeys(op.results, axes if op.pure else self._every_axis)

    def _only_user(self, op: Op) -> Op | None:
        users = self._users[op.result]
        return users[0] if len(users) == 1 and self._homes[users[0]] is self._homes[op] else None

    def _is_part_of_product(self, op: Op | None) -> bool:
        """A divisor is not, since each of its factors would take a division."""
        if op not in self._homes or not (op and _is_fast(op, *_PRODUCTS)):
            return False
        user = self._only_user(op)
        return _is_fast(user, "arith.mul") or bool(
            user and _is_fast(user, "arith.div") and user.operands[0] is op.result
        )

    def _factors(self, product: Op) -> list[_Factor]:
        factors, waiting = [], [_Factor(Num(product.result))]
        while waiting:
            op = (factor := waiting.pop()).value.value.op
            if op and (op is product or self._is_part_of_product(op)):
                first, second = nums(op.operands)
                waiting += _Factor(second, op.name == "arith.div"), _Factor(first)
            else:
                factors.append(factor)
        return factors

    def regroup(self, op: arith.Elementwise) -> list[Value] | None:
        """Factors that vary along fewer axes go together, so that the schedules can hoist them."""
        if op not in self._homes or not _is_fast(op, *_PRODUCTS) or self._is_part_of_product(op):
            return None
        own, constant = self._axes[op.result], 1.0
        groups: dict[Axes, list[_Factor]] = defaultdict(list)
        for factor in self._factors(op):
            value = factor.value.value
            if (number := arith.constant_of(value)) is None:
                is_shared = factor.divides and self._divisions[value] > 1
                groups[self._axes[value]].append(_Factor(1 / factor.value) if is_shared else factor)
            elif folded := _folded(constant, float(number), factor.divides):
                constant = folded
            else:
                groups[own].append(factor)
        varying = groups.pop(own, [])
        scalars = [] if constant == 1 else [_Factor(as_num(constant, op.result.element))]
        scalars += groups.pop(frozenset(), [])
        first, *others = list(groups.values()) or [[]]
        hoisted = [_Factor(_product(group)) for group in (scalars + first, *others) if group]
        result = _product(varying + hoisted or [_Factor(as_num(1, op.result.element))]).value
        self._axes.setdefault(result, own)
        self._divisions[result] += self._divisions[op.result]
        return [result]

    def contract(self, op: arith.Elementwise) -> list[Value] | None:
        if op not in self._homes or not _is_fast(op, "arith.add", "arith.sub"):
            return None
        for side, value in enumerate(op.operands):
            term = value.op
            if not (term and _is_fast(term, "arith.mul") and self._only_user(term)):
                continue
            if self._axes[value] == self._axes[op.result]:
                (a, b), c = nums(term.operands), Num(op.operands[1 - side])
                if op.name == "arith.sub":
                    a, c = (-a, c) if side else (a, -c)
                return [fma(a, b, c).value]
        return None


def _folded(constant: float, number: float, divides: bool) -> float | None:
    folded = constant / number if divides and number else constant * number
    return folded if 1 / _LARGEST_FOLDED < abs(folded) < _LARGEST_FOLDED else None


def _product(factors: list[_Factor]) -> Num:
    """In their order, except that it starts with one that does not divide."""
    start = next((n for n, factor in enumerate(factors) if not factor.divides), None)
    total = factors[0].value.like(1) if start is None else factors[start].value
    for number, (value, divides) in enumerate(factors):
        if number != start:
            total = total / value if divides else total * value
            assert isinstance(total.value.op, arith.Elementwise)
            total.value.op.fast = True
    return total
