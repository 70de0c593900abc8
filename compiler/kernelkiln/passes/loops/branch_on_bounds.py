"""Have a slice's bound that lies within its array pass with one comparison.

    %start = <%x, counted from the end if it is negative, and clamped to 0..n>
becomes
    %start = scf.if <%x > n, unsigned> {
      scf.yield <the same steps>
    } else {
      scf.yield %x
    } {rare = true}

Those steps are a dozen in a row. Where the bound comes from memory, as a compressed row's does,
the loop over the slice would wait for them all.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, scf, shape
from kernelkiln.dialects.num import Num, larger, nums
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import I64, U64
from kernelkiln.passes.loops.analysis.facts import GREATEST, LEAST
from kernelkiln.passes.loops.analysis.nests import is_loop, within
from kernelkiln.passes.loops.analysis.polynomials import Polynomial, number
from kernelkiln.passes.loops.native import native_programs

_FEWEST_SELECTS = 4
"""A shorter chain is as fast as the branch."""
_FARTHEST = 64
"""In ops, from the first step to the last."""
_BOUND, _LENGTH = Polynomial.of(0), Polynomial.of(1)


def branch_on_bounds(module: builtin.Module) -> None:
    for function in native_programs(module):
        _branch(function)


def _branch(function: builtin.Func) -> None:
    in_loops = (inner for op in within(function) if is_loop(op) for inner in (op, *within(op)))
    chains: dict[Op, _Chain] = {}
    for region in dict.fromkeys(r for op in in_loops if not op.isolated for r in op.regions):
        taken: set[Op] = set()
        for position, op in enumerate(region.ops):
            if op not in taken and _caps_a_bound(op):
                chain = _Chain(op, region.ops[position + 1 : position + _FARTHEST])
                if sum(step.name == "arith.select" for step in chain.steps) >= _FEWEST_SELECTS:
                    chains[chain.steps[-1]] = chain
                    taken.update(chain.steps)
    if chains:
        convert_partially(
            function, {arith.Elementwise: lambda op: chains[op].branch() if op in chains else None}
        )
        remove_dead_ops(function.region)


def _caps_a_bound(op: Op) -> bool:
    """As `min(x, n)` does, with which a slice's steps begin."""
    if op.name != "arith.select" or op.result.type is not I64:
        return False
    test = op.operands[0].op
    return bool(test and test.name == "arith.lt" and test.operands == op.operands[1:])


class _Chain:
    """The steps that give the bound back unchanged, provided that 0 <= bound <= length."""

    def __init__(self, first: Op, following: list[Op]) -> None:
        self._first, test = first, first.operands[0].op
        assert test
        self._bound, self._length = first.operands[1:]
        self._known = {self._bound: _BOUND, self._length: _LENGTH, first.result: _BOUND}
        derived, last = {first.result}, first
        for op in following:
            if isinstance(op, arith.Elementwise) and not derived.isdisjoint(op.operands):
                derived.add(op.result)
                if op.result.type is I64 and (value := self._evaluate(op)) is not None:
                    self._known[op.result] = value
                    last = op if value == _BOUND else last
        needed = {last.result}
        self.steps: list[Op] = []
        for op in reversed([first, *following]):
            if not needed.isdisjoint(op.results) and op.results[0] in derived:
                needed.update(op.operands)
                self.steps.insert(0, op)

    def branch(self) -> list[Value]:
        bound, length = nums(self._first.operands[1:])

        def unusual() -> list[Num]:
            copies: dict[Value, Value] = {}
            return nums([insert(op.clone(copies)) for op in self.steps][-1].results)

        limit = larger(length + 1, 0)
        is_unusual = bound.bitcast(U64) >= limit.bitcast(U64)
        return [scf.choose(is_unusual, unusual, lambda: [bound], rare=True)[0].value]

    def _value(self, value: Value) -> Polynomial | None:
        if value in self._known:
            return self._known[value]
        op, length = value.op, self._length.op
        if isinstance(op, shape.ExtentOf) and isinstance(length, shape.ExtentOf):
            # A variable may have been bound anew between the two.
            for sign in () if op.value.variables() else (1, -1):
                if (rest := (op.value - length.value * sign).static) is not None:
                    return _LENGTH * sign + rest
        constant = arith.constant_of(value)
        return None if constant is None else number(int(constant))

    def _evaluate(self, op: Op) -> Polynomial | None:
        a, b = map(self._value, op.operands[-2:]) if len(op.operands) > 1 else (None, None)
        if a is None or b is None:
            return None
        if op.name == "arith.select":
            test = op.operands[0].op
            if not test or test.operands != op.operands[1:]:
                return None
            is_lesser = {"arith.lt": True, "arith.gt": False}.get(test.name)
            return None if is_lesser is None else _extreme(a, b, is_lesser)
        return {"arith.add": a + b, "arith.sub": a - b, "arith.mul": a * b}.get(op.name)


def _extreme(a: Polynomial, b: Polynomial, is_lesser: bool) -> Polynomial | None:
    """Linear functions are compared at the corners of 0 <= bound <= length < 2**63 - 1."""
    if any(len(monomial) > 1 for each in (a, b) for monomial, _ in each.terms):
        return None
    top = number(GREATEST - 1)
    corners = [{0: number(0), 1: number(0)}, {0: number(0), 1: top}, {0: top, 1: top}]
    pairs = [(a.substitute(at).constant, b.substitute(at).constant) for at in corners]
    if not all(LEAST <= each <= GREATEST for pair in pairs for each in pair):
        return None
    if all(x <= y for x, y in pairs):
        return a if is_lesser else b
    if all(x >= y for x, y in pairs):
        return b if is_lesser else a
    return None
