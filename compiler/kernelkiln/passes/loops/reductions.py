"""Splits what a loop carries among lanes or chunks, and joins their shares again."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.num import Num, apply, i64, select
from kernelkiln.ir.core import Region, Value, building, insert
from kernelkiln.ir.types import I64
from kernelkiln.mathlib import basic
from kernelkiln.passes.loops.analysis.carried import Carried
from kernelkiln.passes.loops.analysis.facts import LEAST
from kernelkiln.passes.loops.analysis.nests import is_loop
from kernelkiln.passes.loops.folding import carry


class Shares:
    """Changes the loop: where order matters, it also carries a *stamp*, the last change's turn.

    So a minimum keeps the first of equal values, as Python does, even of 0.0 and -0.0.
    The stamps' first values are built where `building` points.
    """

    def __init__(self, loop: scf.For, carried: Sequence[Carried]) -> None:
        self._carried, self._stamps = carried, {}
        self.count = len(carried)
        """Of the loop's own results, which come before the stamps."""
        for slot in stamped(loop, carried):
            self._stamps[slot] = len(loop.results)
            counter, own = loop.region.args[0], loop.region.args[1 + slot]
            stamps = {own: carry(loop, i64(LEAST).value)[0]}
            _stamp(loop.region, carried[slot].chain, stamps, counter)
            loop.region.yielded.append(stamps.get(loop.region.yielded[slot], counter))

    def starts(self, first: Sequence[Num]) -> list[Num]:
        """What a share starts from, if the whole loop starts from `first`."""
        starts = list(first)
        for slot, each in enumerate(self._carried):
            own = first[slot]
            if each.kind == "and":
                starts[slot] = ~own.like(0)
            elif each.kind in ("add", "mul", "or", "xor"):
                zero = -0.0 if own.element.kind == "f" else 0
                starts[slot] = own.like(1 if each.kind == "mul" else zero)
        return starts

    def join(self, ours: Sequence[Num], theirs: Sequence[Num]) -> list[Num]:
        """Of scalars, or lane by lane."""
        joined, takes = list(ours), {}
        for slot, each in enumerate(self._carried):
            a, b, stamp = ours[slot], theirs[slot], self._stamps.get(slot)
            if each.kind == "best":
                takes[slot] = apply(f"arith.{each.comparison[0]}t", b, a)
                if stamp is not None:
                    order = "arith.lt" if each.comparison[1] == "t" else "arith.gt"
                    takes[slot] |= a.eq(b) & apply(order, theirs[stamp], ours[stamp])
            elif stamp is not None:
                takes[slot] = theirs[stamp] > ours[stamp]
            elif each.kind in ("maximum", "minimum"):
                joined[slot] = getattr(basic, each.kind)(a, b)
            elif each.kind != "last":
                joined[slot] = apply(f"arith.{each.kind}", a, b)
        for slot, each in enumerate(self._carried):
            if (take := takes.get(slot if each.leader is None else each.leader)) is not None:
                for at in (slot, self._stamps.get(slot, slot)):
                    joined[at] = select(take, theirs[at], ours[at])
        return joined


def stamped(loop: scf.For, carried: Sequence[Carried]) -> list[int]:
    """The slots that need a stamp."""
    leaders = {each.leader for each in carried}
    return [
        slot
        for slot, each in enumerate(carried)
        if (each.kind == "last" and each.leader is None)
        or (each.kind == "best" and (slot in leaders or loop.results[slot].element.kind == "f"))
    ]


def _stamp(region: Region, chain: set[Value], stamps: dict[Value, Value], turn: Value) -> None:
    """Give each state of the chain a stamp, which passes through the same selects and branches."""
    ops, region.ops = region.ops, []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            insert(op)
            slots = [slot for slot, result in enumerate(op.results) if result in chain]
            if op.name == "arith.select" and slots:
                arms = (stamps.get(arm, turn) for arm in op.operands[1:])
                stamps[op.result] = arith.elementwise("arith.select", op.operands[0], *arms)
            if not (op.regions and slots):
                continue
            for slot in slots if is_loop(op) else ():
                from_end = slot - len(op.results)
                states = [inner.args[from_end] for inner in op.regions]
                stamps.update(zip(states, carry(op, stamps[op.operands[from_end]]), strict=True))
                stamps[op.results[slot]] = op.results[-1]
            for inner in op.regions:
                _stamp(inner, chain, stamps, turn)
            for slot in slots:
                for inner in op.regions[is_loop(op) * -1 :]:
                    inner.yielded.append(stamps.get(inner.yielded[slot], turn))
                if not is_loop(op):
                    op.results.append(Value(I64, op))
                    stamps[op.results[slot]] = op.results[-1]
