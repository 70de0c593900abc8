"""Let Ctrl-C end any loop of native code, by a counter of fuel that LLVM keeps in a register.

    scf.while {<test>} {<turn>}
becomes
    scf.while {<test>} {
      %fuel = <the fuel, less the cost of a turn>
      scf.if <%fuel < 0> { <refill it, poll, and leave if the call has failed> } {rare = true}
      <turn>
    }

A cheap innermost loop runs in strips that each pay instead, so that LLVM finds no call in it. One
that only walks along an array for a routine or a statement leaves the test to the loop around it.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, ptr, scf, seqll
from kernelkiln.dialects.num import Num, i64, nums, select, values
from kernelkiln.ir.core import Op, Region, building, insert
from kernelkiln.ir.types import I64, U64, Vector

_TANK = 1 << 22
"""In simple instructions: about a millisecond between polls."""
_FEW_TURNS = 1 << 12
_BRIEF_TURNS = 8
_COSTLY_TURN = 128


def poll_loops(module: builtin.Module) -> None:
    for function in module.functions:
        if function.is_native and any(map(_is_loop, function.region.walk())):
            _Poller(function).run()


class _Poller:
    def __init__(self, function: builtin.Func) -> None:
        self._region, self._entry = function.region, Region()
        with building(self._entry, function.location):
            self._fuel = ptr.stack(8)
            ptr.store(i64(_TANK), self._fuel)

    def run(self) -> None:
        self._visit(self._region, is_nested=False)
        self._region.ops[:0] = self._entry.ops

    def _visit(self, region: Region, *, is_nested: bool) -> int:
        """Gives the cost of the region that it has not paid for."""
        ops, region.ops, cost = region.ops, [], 0
        with building(region) as cursor:
            for op in ops:
                cursor.location = op.location
                is_looped = is_nested or _is_loop(op)
                inside = [self._visit(own, is_nested=is_looped) for own in op.regions]
                if _is_loop(op):
                    cost += self._loop(op, 1 + sum(inside), is_nested=is_nested)
                else:
                    insert(op)
                    usual = inside[1:] if op.attrs.get("rare") else inside
                    cost += max(usual) if usual else _cost(op)
        return cost

    def _loop(self, op: Op, turn: int, *, is_nested: bool) -> int:
        body = op.regions[-1]
        if isinstance(op, scf.For):
            if op.is_brief:
                insert(op)
                return min(_BRIEF_TURNS * turn, _TANK)
            start, stop, step = map(arith.constant_of, op.operands[:3])
            if start is not None and stop is not None and step is not None:
                turns = max(0, -((int(start) - int(stop)) // int(step)))
                if turns <= _FEW_TURNS and turns * turn <= _TANK:
                    insert(op)
                    return turns * turn
            if is_nested and step is not None and _walks_a_row(op):
                low, high = nums(op.operands[:2])
                used = select(low < high, high - low, 0) * max(1, turn // int(step))
                ptr.store(ptr.load(I64, self._fuel) - used, self._fuel)
                insert(op)
                return 0
            if step is not None and step <= _TANK and _suits_strips(op, turn):
                self._in_strips(op, _TANK // turn * int(step))
                return 0
        rest, body.ops = body.ops, []
        with building(body):
            self._pay(i64(turn))
        body.ops += rest
        insert(op)
        return 0

    def _in_strips(self, op: scf.For, length: int) -> None:
        start, stop, _, *first = nums(op.operands)

        def goes_on(carried: list[Num]) -> Num:
            return (carried[0] < stop) & ~carried[1] if op.breaks else carried[0] < stop

        def strip(carried: list[Num]) -> list[Num]:
            low, *rest = carried
            is_last = (stop - low).bitcast(U64) <= length
            high = select(is_last, stop, low + length)
            inner = scf.For.build(
                [low.value, high.value, op.operands[2], *values(rest)],
                [each.type for each in rest],
                op.regions,
                **op.attrs,
            )
            self._pay((high - low) * max(1, _TANK // length))
            return [high, *nums(inner.results)]

        position, *_ = scf.repeat([start, *first], goes_on, strip)
        # The new loop takes over the old one's results, which later ops use.
        outer = position.value.op
        assert outer
        outer.results[1:] = op.results
        for result in op.results:
            result.op = outer

    def _pay(self, cost: Num) -> None:
        left = ptr.load(I64, self._fuel) - cost
        ptr.store(left, self._fuel)
        with scf.when(left < 0, rare=True):
            ptr.store(i64(_TANK), self._fuel)
            with scf.when(seqll.IsRunning.call(1).eq(0), rare=True):
                builtin.Leave.build()


def _suits_strips(op: scf.For, turn: int) -> bool:
    """Beside vectors or a costly turn, one more subtraction does not show."""
    if op.fallback or op.after_vectors or turn > _COSTLY_TURN or op.operands[0].type is not I64:
        return False
    inside = list(op.region.walk())
    has_vectors = any(isinstance(value.type, Vector) for own in inside for value in own.results)
    return not has_vectors and not any(map(_is_loop, inside))


def _walks_a_row(op: scf.For) -> bool:
    is_marked = op.is_array_statement or op.stays_scalar
    return is_marked and op.operands[0].type is I64 and not any(map(_is_loop, op.region.walk()))


def _is_loop(op: Op) -> bool:
    return isinstance(op, scf.For | scf.While)


def _cost(op: Op) -> int:
    return arith.cost_of(op) + isinstance(op, ptr.Load | ptr.Store)
