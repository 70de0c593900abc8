"""Which loops of a GPU program get a thread for each turn.

The outermost loop whose turns are independent does, together with the independent loops that are
perfectly nested in it. Any loop around it then runs on the host, and launches it in each turn.
"""

from __future__ import annotations

from collections.abc import Collection
from math import prod

from kernelkiln.dialects import arith, builtin, mem, memref, scf, shape
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.passes.aliases import STRUCTURED
from kernelkiln.passes.effects import host_ops, ops_within
from kernelkiln.passes.loops.analysis.dependences import Dependences
from kernelkiln.passes.loops.analysis.nests import Obstacle, is_loop, static_turns
from kernelkiln.passes.loops.reductions import Shares
from kernelkiln.passes.schedule.threads import thread_code
from kernelkiln.passes.schedule.threads.turns import Nest

_FEWEST_TURNS = 128
"""One thread does fewer short turns in about the time that a launch takes."""
_TRAPPING = ("arith.quotient", "arith.rem")


_Chosen = list[tuple[Region, list[scf.For]]]
"""Each nest, after the region that it stands in."""


class Spreading:
    """It moves the bounds of the nests' inner loops out before them."""

    def __init__(self, function: builtin.Func, fast_math: bool) -> None:
        self.nests: dict[Op, Nest] = {}
        """By their outermost loops."""
        loops = [op for op in host_ops(function.region) if isinstance(op, scf.For)]
        if not loops:
            return
        self._dependences = Dependences(function, fast_math)
        self._verdicts = {loop: self._dependences.of(loop) for loop in loops}
        self._private = thread_code.private_buffers(function.region)
        for region, nest in self._among(function.region, ()):
            self._prepare(region, nest)

    def why_not(self, loop: Op) -> Obstacle:
        """Of a loop that is in none of the nests."""
        if not isinstance(loop, scf.For):
            return Obstacle("a `while` loop has no count of turns to share out")
        if obstacle := self._verdicts[loop].obstacle:
            return obstacle
        if not self._is_independent(loop):
            return Obstacle("it changes an argument, and a turn may fail")
        if not thread_code.fits(loop, self._private):
            return Obstacle("its turns allocate")
        return Obstacle("it is likely to be too short for a launch")

    def _prepare(self, region: Region, loops: list[scf.For]) -> None:
        outer, before = loops[0], Region()
        with building(before, outer.location):
            for inner in loops[1:]:
                inner.operands = [_hoisted(bound, outer) for bound in inner.operands]
            self.nests[outer] = Nest(loops, Shares(outer, self._verdicts[outer].carried))
        position = region.ops.index(outer)
        region.ops[position:position] = before.ops

    def _among(self, region: Region, loaded: Collection[Value]) -> _Chosen:
        """`loaded` is what a serial loop around it gets from memory in each turn."""
        chosen = []
        for op in region.ops:
            # A loop with such bounds is often short, as a row of a sparse matrix is.
            has_loaded_bounds = any(bound in loaded for bound in op.operands[:2])
            loops = self._nest(op) if isinstance(op, scf.For) and not has_loaded_bounds else []
            if loops and not _is_short(loops):
                chosen.append((region, loops))
            elif isinstance(op, STRUCTURED) and not op.attrs.get("fallback"):
                is_one_launch = is_loop(op) and thread_code.fits(op, self._private)
                inside = {*loaded, *_loaded_in(op)} if is_one_launch else loaded
                found = [each for inner in op.regions for each in self._among(inner, inside)]
                if loops and not found and any(map(thread_code.may_be_long, ops_within(op))):
                    found = [(region, loops)]
                chosen += found
        return chosen

    def _is_independent(self, loop: scf.For) -> bool:
        verdict = self._verdicts[loop]
        # Turns after a failing one would have changed the argument too.
        return not (verdict.obstacle or (verdict.may_fail and verdict.writes_argument))

    def _nest(self, outer: scf.For) -> list[scf.For]:
        is_launchable = thread_code.fits(outer, self._private) and thread_code.touches_memory(outer)
        if not (is_launchable and self._is_independent(outer)):
            return []
        loops = [outer]
        while not outer.results and loops[-1].region.body:
            *shared, inner = loops[-1].region.body
            if not (
                isinstance(inner, scf.For)
                and not inner.results
                and self._is_independent(inner)
                and all(_is_invariant(bound, outer) for bound in inner.operands)
                and all(self._may_repeat(op, inner) for op in shared)
            ):
                break
            loops.append(inner)
        return loops

    def _may_repeat(self, op: Op, loop: scf.For) -> bool:
        """Whether every thread of a loop may run an op that comes before the loop."""
        if not isinstance(op, memref.Load):
            return (op.pure and not thread_code.may_be_long(op)) or isinstance(op, shape.Bind)
        may_alias = self._dependences.aliases.may_alias
        return not any(
            isinstance(each, mem.Write)
            or (isinstance(each, memref.Store) and may_alias(each.array, op.array))
            for each in ops_within(loop)
        )


def _is_short(loops: list[scf.For]) -> bool:
    turns = [static_turns(loop) for loop in loops]
    return None not in turns and prod(count or 0 for count in turns) < _FEWEST_TURNS


def _loaded_in(loop: Op) -> set[Value]:
    """All that depends on what it loads, and any state that it carries besides its counter."""
    found: set[Value] = set()
    for op in ops_within(loop):
        if thread_code.touches_memory(op) or not found.isdisjoint(op.uses()):
            found.update(op.results)
        for region in op.regions:
            found.update(region.args[isinstance(op, scf.For) :])
    return found


def _defined_in(loop: Op) -> set[Value]:
    return {
        value
        for op in ops_within(loop)
        for value in (*op.results, *(arg for region in op.regions for arg in region.args))
    }


def _is_invariant(value: Value, loop: Op) -> bool:
    inside = _defined_in(loop)

    def may_hoist(value: Value) -> bool:
        op = value.op
        if value not in inside or isinstance(op, arith.Constant):
            return True
        if isinstance(op, shape.ExtentOf):
            return not op.value.variables()
        if not isinstance(op, arith.Elementwise):
            return False
        may_trap = op.name in _TRAPPING and (arith.constant_of(op.operands[1]) or 0) <= 0
        return not may_trap and all(map(may_hoist, op.operands))

    return may_hoist(value)


def _hoisted(value: Value, loop: Op) -> Value:
    inside, copies = _defined_in(loop), dict[Value, Value]()

    def copy(value: Value) -> None:
        if value.op and value in inside and value not in copies:
            for operand in value.op.operands:
                copy(operand)
            insert(value.op.clone(copies))

    copy(value)
    return copies.get(value, value)
