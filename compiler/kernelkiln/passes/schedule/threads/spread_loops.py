"""Which loops of a GPU program get a thread for each turn.

The outermost loop whose turns are independent does, together with the independent loops that are
perfectly nested in it. Any loop around it then runs on the host, and launches it in each turn.
"""

from __future__ import annotations

from collections.abc import Collection
from math import prod

from kernelkiln.dialects import arith, builtin, mem, memref, scf, shape
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.passes.effects import host_ops, ops_within
from kernelkiln.passes.loops.analysis.carried import Carried
from kernelkiln.passes.loops.analysis.dependences import Dependences
from kernelkiln.passes.loops.reductions import Shares
from kernelkiln.passes.schedule.threads import thread_code
from kernelkiln.passes.schedule.threads.thread_code import static_turns
from kernelkiln.passes.schedule.threads.turns import Nest

_FEWEST_TURNS = 128
"""One thread does fewer short turns in about the time that a launch takes."""
_TRAPPING = ("arith.quotient", "arith.rem")


def spread_loops(function: builtin.Func, fast_math: bool) -> dict[Op, Nest]:
    """By their outermost loops. It moves the bounds of their inner loops out before them."""
    if not function.region.find(scf.For):
        return {}
    choice = _Choice(function, fast_math)
    chosen = choice.among(function.region, ())
    nests: dict[Op, Nest] = {}
    for region, loops in chosen:
        before = Region()
        with building(before, loops[0].location):
            for inner in loops[1:]:
                inner.operands = [_hoisted(bound, loops[0]) for bound in inner.operands]
            nests[loops[0]] = Nest(loops, Shares(loops[0], choice.carried(loops[0])))
        position = region.ops.index(loops[0])
        region.ops[position:position] = before.ops
    return nests


class _Choice:
    def __init__(self, function: builtin.Func, fast_math: bool) -> None:
        self._dependences = Dependences(function, fast_math)
        self._verdicts = {loop: self._dependences.of(loop) for loop in _loops(function.region)}
        self._private = thread_code.private_buffers(function.region)

    def carried(self, loop: scf.For) -> list[Carried]:
        return self._verdicts[loop].carried

    def among(
        self, region: Region, loaded: Collection[Value]
    ) -> list[tuple[Region, list[scf.For]]]:
        """`loaded` is what a serial loop around it gets from memory in each turn."""
        chosen = []
        for op in region.ops:
            loops = self._nest(op) if isinstance(op, scf.For) else []
            # Such a loop is often short, as a row of a sparse matrix is.
            if any(bound in loaded for bound in op.operands[:2]):
                loops = []
            if loops and not _is_short(loops):
                chosen.append((region, loops))
            elif isinstance(op, scf.For | scf.While | scf.If) and not op.attrs.get("fallback"):
                is_one_launch = not isinstance(op, scf.If) and thread_code.fits(op, self._private)
                inside = {*loaded, *_loaded_in(op)} if is_one_launch else loaded
                found = [each for inner in op.regions for each in self.among(inner, inside)]
                has_long_turns = any(map(thread_code.may_be_long, ops_within(op)))
                chosen += found or [(region, loops)] * bool(loops and has_long_turns)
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


def _loops(region: Region) -> list[scf.For]:
    return [op for op in host_ops(region) if isinstance(op, scf.For)]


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
