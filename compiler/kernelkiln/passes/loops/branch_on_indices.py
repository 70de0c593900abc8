"""Have an index that lies in range, and is not negative, pass with one comparison.

    seq.check <%i < -%n or %i >= %n>
    %at = arith.select <%i < 0>, <%i + %n>, %i
becomes
    %at = scf.if <%i >= %n, unsigned> {
      seq.check <%i < -%n or %i >= %n>
      scf.yield <the select>
    } else {
      scf.yield %i
    } {rare = true}

The select would also lie between a load and the next one, where an index comes from memory.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, scf, seq
from kernelkiln.dialects.num import Num, larger, nums, select
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import I64, U64
from kernelkiln.passes.loops.native import native_programs


def branch_on_indices(module: builtin.Module) -> None:
    for function in native_programs(module):
        _branch(function)


def _branch(function: builtin.Func) -> None:
    checked_by: dict[Op, Op] = {}
    for region in (function.region, *(r for op in function.region.walk() for r in op.regions)):
        checks: dict[tuple[Value, Value] | None, Op] = {}
        for op in region.ops:
            if isinstance(op, seq.Check) and (found := _range_of(op)):
                checks[found[0], found[2]] = op
            elif check := checks.get(_wrap_of(op)):
                checked_by[op] = check
    wrapping = set(checked_by.values())
    positions: dict[Op, Value] = {}

    def check_rarely(op: seq.Check) -> list[Value] | None:
        if op not in wrapping or not (found := _range_of(op)):
            return None
        index, low, extent = nums(found)
        # Whatever the bounds are, an index below this limit passes. LLVM hoists it.
        limit = select(low <= 0, larger(extent, 0), 0)

        def unusual() -> list[Num]:
            insert(op.clone({}))
            return [select(index < 0, index + extent, index)]

        is_unusual = index.bitcast(U64) >= limit.bitcast(U64)
        positions[op] = scf.choose(is_unusual, unusual, lambda: [index], rare=True)[0].value
        return []

    def position(op: Op) -> list[Value] | None:
        return [positions[checked_by[op]]] if op in checked_by else None

    if checked_by:
        convert_partially(function, {seq.Check: check_rarely, arith.Elementwise: position})
        remove_dead_ops(function.region)


def _operands(value: Value, name: str) -> list[Value]:
    return value.op.operands if value.op and value.op.name == name else []


def _range_of(check: Op) -> tuple[Value, Value, Value] | None:
    """The index, its least value, and the extent."""
    for condition in _operands(check.operands[0], "arith.convert"):
        if tests := _operands(condition, "arith.or"):
            below, above = _operands(tests[0], "arith.lt"), _operands(tests[1], "arith.ge")
            if below and above and below[0] is above[0] and below[0].type is I64:
                return below[0], below[1], above[1]
    return None


def _wrap_of(op: Op) -> tuple[Value, Value] | None:
    """The index and the extent, if it counts a negative index from the end."""
    if op.name != "arith.select":
        return None
    condition, wrapped, index = op.operands
    test, terms = _operands(condition, "arith.lt"), _operands(wrapped, "arith.add")
    is_sign_test = test and test[0] is index and arith.constant_of(test[1]) == 0
    return (index, terms[1]) if is_sign_test and terms and terms[0] is index else None
