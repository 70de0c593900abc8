"""Let Ctrl-C end any loop of native code, by a counter of fuel that LLVM keeps in a register.

    scf.while {<test>} {<turn>}
becomes
    scf.while {<test>} {
      %fuel = <the fuel, less the cost of a turn>
      scf.if <%fuel < 0> { <refill it, poll, and leave if the call has failed> } {rare = true}
      <turn>
    }

An innermost loop is kept free of that where it can be. If arrays bound its length, the loop around
it pays for all its turns at once. If there is no loop around it, it runs in strips that each pay.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, ptr, scf, seqll
from kernelkiln.dialects.num import Num, i64, larger, nums, select, values
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.types import I64, U64

_TANK = 1 << 22
"""In simple instructions: about a millisecond between polls."""
_FEW_TURNS = 1 << 12
_LESSER, _GREATER = ("arith.lt", "arith.le"), ("arith.gt", "arith.ge")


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
        self._bounds = _Bounds()

    def run(self) -> None:
        self._visit(self._region, in_loop=False)
        self._region.ops[:0] = self._entry.ops

    def _visit(self, region: Region, *, in_loop: bool) -> int:
        """Gives the cost of the region that it has not paid for."""
        ops, region.ops, cost = region.ops, [], 0
        with building(region) as cursor:
            for op in ops:
                cursor.location = op.location
                self._bounds.note(op)
                inside = [self._visit(own, in_loop=in_loop or _is_loop(op)) for own in op.regions]
                if _is_loop(op):
                    cost += self._loop(op, 1 + sum(inside), in_loop=in_loop)
                else:
                    insert(op)
                    usual = inside[1:] if op.attrs.get("rare") else inside
                    cost += max(usual) if usual else _cost(op)
        return cost

    def _loop(self, op: Op, turn: int, *, in_loop: bool) -> int:
        body = op.regions[-1]
        if isinstance(op, scf.For):
            start, stop, step = map(arith.constant_of, op.operands[:3])
            is_innermost = not any(map(_is_loop, body.walk()))
            if start is not None and stop is not None and step is not None:
                turns = max(0, -((int(start) - int(stop)) // int(step)))
                if turns <= _FEW_TURNS and turns * turn <= _TANK:
                    insert(op)
                    return turns * turn
            if is_innermost and step is not None and op.operands[0].type is I64:
                each = -(-turn // int(step))
                if not in_loop:
                    self._in_strips(op, max(1, _TANK // turn) * int(step))
                    return 0
                if self._bounds.limits(op) and not op.breaks:
                    self._pay(larger(Num(op.operands[1]) - Num(op.operands[0]), 0) * each)
                    insert(op)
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


class _Bounds:
    """Which integers are no further above zero, or below it, than arrays are long."""

    def __init__(self) -> None:
        self._above: set[Value] = set()
        self._below: set[Value] = set()

    def limits(self, loop: scf.For) -> bool:
        return loop.operands[0] in self._below and loop.operands[1] in self._above

    def note(self, op: Op) -> None:
        defined = op.region.args[:1] if isinstance(op, scf.For) else op.results[:1]
        if defined and defined[0].type is I64:
            for side, other in (self._above, self._below), (self._below, self._above):
                if self._is_bounded(op, side, other):
                    side.add(defined[0])

    def _is_bounded(self, op: Op, side: set[Value], other: set[Value]) -> bool:
        is_above, operands = side is self._above, op.operands
        match op.name:
            case "arith.constant":
                return abs(int(op.attrs["value"])) <= _TANK
            case "scf.for":
                return operands[is_above] in side
            case "arith.add":
                return side.issuperset(operands)
            case "arith.sub":
                return operands[0] in side and operands[1] in other
            case "arith.quotient" | "arith.rem" | "arith.shr" | "arith.neg":
                return operands[0] in side and operands[0] in other
            case "arith.select":
                is_clamp = _is_pick(op, _LESSER if is_above else _GREATER)
                return (any if is_clamp else all)(value in side for value in operands[1:])
        return isinstance(op, seqll.Size)


def _is_pick(select: Op, comparisons: tuple[str, ...]) -> bool:
    test = select.operands[0].op
    return bool(test and test.name in comparisons and test.operands == select.operands[1:])


def _is_loop(op: Op) -> bool:
    return isinstance(op, scf.For | scf.While)


def _cost(op: Op) -> int:
    return arith.cost_of(op) + isinstance(op, ptr.Load | ptr.Store)
