"""Tells how each value of a loop differs from one lane to the next."""

from __future__ import annotations

from enum import Enum

from kernelkiln.dialects import arith, mem, memref, scf, seq, shape
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.types import I64, Scalar
from kernelkiln.passes.loops.analysis.nests import Obstacle, is_loop, within

_MOST_CHECKS = 48


class Pattern(Enum):
    """Of the elements that the lanes of a load or a store touch."""

    UNIFORM = "one for all"
    FORWARD = "neighbours"
    BACKWARD = "neighbours, in reverse"
    MOSTLY_FORWARD = "neighbours except at an edge, where an index is clamped or wraps"
    STRIDED = "evenly spaced"
    SCATTERED = "anywhere"


class Shapes:
    def __init__(self, loop: scf.For) -> None:
        self.loop, self.inside = loop, within(loop)
        self.is_innermost = not any(map(is_loop, self.inside))
        self.private = [op.result for op in loop.region.ops if isinstance(op, seq.AllocHeap)]
        """The arrays that each turn makes. On vectors they get a last axis, for the lanes."""
        counter, *carried = loop.region.args
        step = arith.constant_of(loop.operands[2])
        self._own = {counter: None if step is None else int(step)}
        self.ramps: dict[Value, int | None] = {}
        """The values that rise evenly along the lanes; by how much, if that is a constant."""
        self.varying: set[Value] = set(carried)
        """The values that differ in any other way. All the rest are uniform."""
        self.divergent: set[Op] = set()
        """The branches and loops in which lanes may go different ways."""
        count = -1
        while count < (count := len(self.varying)):
            self.ramps = dict(self._own)
            self._visit(loop.region)

    def is_uniform(self, value: Value) -> bool:
        return value not in self.varying and value not in self.ramps

    def pattern(self, op: Op) -> Pattern:
        if not isinstance(op, memref.Access):
            return Pattern.SCATTERED
        if op.array in self.private:
            return Pattern.FORWARD if all(map(self.is_uniform, op.indices)) else Pattern.SCATTERED
        if all(map(self.is_uniform, op.indices)):
            return Pattern.UNIFORM if isinstance(op, memref.Load) else Pattern.SCATTERED
        *outer, last = op.indices
        if all(map(self.is_uniform, outer)):
            if self.ramps.get(last) in (1, -1):
                return Pattern.FORWARD if self.ramps[last] == 1 else Pattern.BACKWARD
            if isinstance(op, memref.Load) and self._mostly_rises_by_one(last, 8):
                return Pattern.MOSTLY_FORWARD
        return Pattern.STRIDED if self.varying.isdisjoint(op.indices) else Pattern.SCATTERED

    def obstacle(self) -> Obstacle | None:
        """What has no form on vectors."""
        local = {value for op in self.inside for value in op.results}.difference(self.private)
        carried = [v for op in (self.loop, *self.inside) if op.regions for v in op.results]
        if not all(isinstance(v.type, Scalar) and v.type.kind != "c" for v in carried):
            return Obstacle("it passes arrays through a branch or an inner loop")
        if sum(isinstance(op, seq.Check) for op in self.inside) > _MOST_CHECKS:
            return Obstacle("it has too many checks")
        for op in self.inside:
            if self.makes_or_frees_private(op):
                continue
            if isinstance(op, seq.AllocHeap):
                return Obstacle("{} makes an array in a branch or an inner loop", (op,))
            if not isinstance(op, memref.Access) and any(v in self.private for v in op.operands):
                return Obstacle("{} needs a whole array that the turn has made", (op,))
            is_known = isinstance(op, _IN_LANES) and not (
                isinstance(op, memref.Access) and op.array in local
            )
            is_plain = op.pure and all(map(self.is_uniform, op.operands))
            if isinstance(op, shape.Bind) or not (is_known or is_plain):
                return Obstacle("{} works on an array whose size differs from turn to turn", (op,))
        return None

    def makes_or_frees_private(self, op: Op) -> bool:
        is_lifetime = isinstance(op, seq.AllocHeap | seq.Dealloc)
        return is_lifetime and (op.results or op.operands)[0] in self.private

    def _mostly_rises_by_one(self, index: Value, depth: int) -> bool:
        if index not in self.varying or not (op := index.op) or not depth:
            return self.ramps.get(index) == 1
        if op.name == "arith.select":
            return any(self._mostly_rises_by_one(arm, depth - 1) for arm in op.operands[1:])
        if op.name in ("arith.add", "arith.sub", "arith.and", "arith.rem"):
            moved, by = op.operands
            return self.is_uniform(by) and self._mostly_rises_by_one(moved, depth - 1)
        return False

    def _visit(self, region: Region) -> None:
        for op in region.body:
            if is_loop(op):
                self._visit_loop(op)
            elif isinstance(op, scf.If):
                for inner in op.regions:
                    self._visit(inner)
                if not self.is_uniform(op.operands[0]):
                    self.divergent.add(op)
                for result, *arms in zip(op.results, *(r.yielded for r in op.regions), strict=True):
                    if op in self.divergent or not all(map(self.is_uniform, arms)):
                        self.varying.add(result)
            elif isinstance(op, mem.Read) or (
                isinstance(op, memref.Load) and op.array in self.private
            ):
                self.varying.add(op.result)
            elif not all(map(self.is_uniform, op.operands)):
                if self._is_ramp(op):
                    self.ramps[op.result] = self._slope(op)
                else:
                    self.varying.update(op.results)

    def _visit_loop(self, op: Op) -> None:
        if isinstance(op, scf.For):
            start, counter = op.operands[0], op.region.args[0]
            if start in self.ramps:
                self.ramps[counter] = self.ramps[start]
            elif start in self.varying:
                self.varying.add(counter)
        for region in op.regions:
            self._visit(region)
        bounds = len(op.operands) - len(op.results)
        ends = op.regions[0].yielded[: isinstance(op, scf.While) or bool(op.attrs.get("breaks"))]
        if not all(map(self.is_uniform, [*op.operands[:bounds], *ends])):
            self.divergent.add(op)
        for slot, result in enumerate(op.results):
            sources = op.operands[bounds + slot], op.regions[-1].yielded[slot]
            if op in self.divergent or not all(map(self.is_uniform, sources)):
                self.varying.update([result, *(r.args[slot - len(op.results)] for r in op.regions)])

    def _is_ramp(self, op: Op) -> bool:
        if op.name not in ("arith.add", "arith.sub", "arith.neg", "arith.mul"):
            return False
        is_linear = op.name != "arith.mul" or any(map(self.is_uniform, op.operands))
        return op.result.type is I64 and is_linear and self.varying.isdisjoint(op.operands)

    def _slope(self, op: Op) -> int | None:
        if op.name == "arith.mul":
            a, b = (self.ramps.get(each, arith.constant_of(each)) for each in op.operands)
            return None if a is None or b is None else int(a) * int(b)
        a, b = (self.ramps.get(each, 0) for each in (op.operands[0], op.operands[-1]))
        if a is None or b is None:
            return None
        return a + b if op.name == "arith.add" else a - b if op.name == "arith.sub" else -a


_IN_LANES = (
    arith.Elementwise, memref.Access, mem.Read, mem.Write, scf.For, scf.If, scf.While, scf.Yield,
    seq.Check,
)  # fmt: skip
