"""Bufferization: give every tensor a buffer, and turn each fused region into a dispatch.

    %y = fuse.region %x {reads = [[$1, $0]], writes = [[$0, $1]]} {...}
    func.return %y
becomes
    %y = seq.output {index = 0}
    %0 = seq.view %x {index = [$1, $0]}
    %1 = seq.view %y {index = [$0, $1]}
    seq.dispatch %0, %1 {access = ["read", "write"]} {...}
    func.return %y

An update takes over its base's buffer if nothing needs the old values. What a branch gives, or a
loop carries, lives in one buffer outside it. All outputs, and all checks of shapes that do not
depend on data, come before the first dispatch, so a refused call writes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kernelkiln.dialects import builtin, fuse, hlo, matmul, scf, seq
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.types import I64, MemRef, Tensor
from kernelkiln.passes.buffers import allocate, base_of, clone, move_results, view
from kernelkiln.passes.sequence.early_checks import take_checks


def sequence(module: builtin.Module) -> None:
    for function in module.functions:
        _sequence(function)


def _sequence(function: builtin.Func) -> None:
    region = function.region
    for argument in region.args:
        if isinstance(argument.type, Tensor):
            argument.type = _memref(argument)
    checks = take_checks(region)
    entry = Region()
    with building(entry, function.location):
        outputs = [
            seq.Output.build((), [_memref(value)], index=index).result
            for index, value in enumerate(region.yielded)
        ]
    with building(Region(), function.location):
        _Sequencer(region, {}, owned=()).run(outputs)
    region.ops[:0] = checks + entry.ops
    region.ops[-1].operands = outputs


class _Sequencer:
    """Converts one region in place. `placed` gives the buffer of each tensor so far."""

    def __init__(self, region: Region, placed: dict[Value, Value], owned: Iterable[Value]) -> None:
        self._region, self._placed, self._owned = region, placed, set(owned)
        self._last_user = {base_of(value): op for op in region.ops for value in op.uses()}

    def run(self, destinations: Sequence[Value] | None) -> None:
        """The region's results go to `destinations`. With None, it yields scalars, as before."""
        *ops, terminator = self._region.ops
        self._region.ops = []
        with building(self._region) as cursor:
            for op in ops:
                cursor.location = op.location
                results = _CONVERSIONS.get(type(op), _Sequencer._keep)(self, op)
                self._placed.update(zip(op.results, results, strict=True))
                self._owned.update(
                    v for v in op.results if isinstance(self._at(v).op, seq.AllocHeap)
                )
            terminator.operands = [self._at(value) for value in terminator.operands]
            if destinations is not None:
                move_results(self._region, terminator.operands, destinations)
                terminator.operands = []
            insert(terminator)

    def _at(self, value: Value) -> Value:
        return self._placed.get(value, value)

    def _in_memory(self, value: Value) -> Value:
        buffer = self._at(value)
        return clone(buffer) if isinstance(base_of(buffer).op, seq.Positions) else buffer

    def _take(self, value: Value, op: Op, other_uses: Iterable[Value]) -> Value:
        """A buffer that starts out as `value`, for `op` to change."""
        is_last = value in self._owned and self._last_user[value] is op
        if is_last and value not in map(base_of, other_uses):
            return self._at(value)
        return clone(self._at(value))

    def _take_first(self, op: Op, values: list[Value], rest: list[Value]) -> list[Value]:
        return [
            self._take(v, op, values[:n] + values[n + 1 :] + rest) for n, v in enumerate(values)
        ]

    def _keep(self, op: Op) -> list[Value]:
        """Any other op stays as it is, with buffers for its operands."""
        op.operands = [self._in_memory(value) for value in op.operands]
        return insert(op).results

    def _renamed(self, op: Op, cls: type[Op]) -> list[Value]:
        types = [_memref(v) if isinstance(v.type, Tensor) else v.type for v in op.results]
        place = self._at if cls is seq.View else self._in_memory
        return cls.build(map(place, op.operands), types, **op.attrs).results

    def _fused(self, op: fuse.Fused) -> list[Value]:
        reads, written = list(zip(op.tensors, op.reads, strict=True)), []
        if op.updates:
            (base, _), *reads = reads
            del op.region.args[0]
            # Reading the very element that is about to be replaced does no harm.
            is_once = _visits_once(op.writes[0], op.space)
            others = [v for v, at in reads if not (v is base and at == op.writes[0] and is_once)]
            written = [self._take(base, op, others)]
        written += map(allocate, op.results[len(written) :])
        arrays = [(self._at(v), at) for v, at in reads] + list(zip(written, op.writes, strict=True))
        access = [seq.access_to(buffer) for buffer, _ in arrays[: len(reads)]]
        seq.Dispatch.build(
            [*(view(buffer, op.space, at) for buffer, at in arrays), *map(self._at, op.scalars)],
            (),
            op.regions,
            access=(*access, *["write"] * len(written)),
            reduced=op.reduced,
        )
        return written

    def _procedure(self, op: hlo.Procedure) -> list[Value]:
        changed, read = op.tensors[: len(op.results)], op.tensors[len(op.results) :]
        results = self._take_first(op, changed, read)
        buffers = results + [self._in_memory(tensor) for tensor in read]
        arrays, strides = [], []
        for buffer, index in zip(buffers, op.indices, strict=True):
            memref = buffer.shaped
            arrays.append(
                view(seq.Addresses.build([buffer], [memref.of(I64)]).result, op.space, index)
            )
            axes = range(bool(memref.lead), len(memref.shape))
            strides += [seq.Stride.build([buffer], [I64], axis=number).result for number in axes]
        operands = [*arrays, *strides, *map(self._at, op.operands[len(buffers) :])]
        access = ("position",) * len(arrays)
        seq.Dispatch.build(operands, (), op.regions, access=access, reduced=(), serial=True)
        return results

    def _matmul(self, op: matmul.OfTensors) -> list[Value]:
        product, no_epilogue = allocate(op.result), Region()
        with building(no_epilogue):
            scf.Yield.build()
        matmul.OfBuffers.build(
            [*map(self._in_memory, op.operands), product], (), [no_epilogue], **op.attrs
        )
        return [product]

    def _branch(self, op: scf.If) -> list[Value]:
        results = [allocate(result) for result in op.results]
        for region in op.regions:
            _Sequencer(region, self._placed, owned=()).run(results)
        scf.If.build(map(self._at, op.operands), (), op.regions)
        return results

    def _loop(self, op: scf.For | scf.While) -> list[Value]:
        bounds = len(op.operands) - len(op.results)
        carried = self._take_first(op, op.operands[bounds:], op.uses()[len(op.operands) :])
        for region in op.regions:
            counters = len(region.args) - len(carried)
            own, region.args = region.args[counters:], region.args[:counters]
            self._placed.update(zip(own, carried, strict=True))
            is_body = region is op.regions[-1]
            _Sequencer(region, self._placed, own if is_body else ()).run(
                carried if is_body else None
            )
        type(op).build(map(self._at, op.operands[:bounds]), (), op.regions)
        return carried


def _renaming(cls: type[Op]) -> Callable[[_Sequencer, Op], list[Value]]:
    return lambda sequencer, op: sequencer._renamed(op, cls)


_CONVERSIONS: dict[type[Op], Callable[[_Sequencer, Any], list[Value]]] = {
    fuse.Fused: _Sequencer._fused,
    hlo.Procedure: _Sequencer._procedure,
    matmul.OfTensors: _Sequencer._matmul,
    scf.If: _Sequencer._branch,
    scf.For: _Sequencer._loop,
    scf.While: _Sequencer._loop,
    hlo.Addresses: _renaming(seq.Addresses),
    hlo.Check: _renaming(seq.Check),
    hlo.Constant: _renaming(seq.Constant),
    hlo.Empty: _renaming(seq.AllocHeap),
    hlo.Extract: _renaming(seq.Read),
    hlo.Positions: _renaming(seq.Positions),
    hlo.Stride: _renaming(seq.Stride),
    hlo.View: _renaming(seq.View),
}


def _visits_once(index: Shape, space: Shape) -> bool:
    return len({number for entry in index for number in entry.axes()}) == len(space)


def _memref(tensor: Value) -> MemRef:
    return MemRef(tensor.shaped.shape, tensor.element)
