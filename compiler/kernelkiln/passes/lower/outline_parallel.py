"""Move the work of each `scf.parallel` into a function, which the runtime's threads can call.

    %sum = scf.parallel %start, %stop, %cost, %zero {<chunk>} {<combine>}
becomes
    %captured = <an array of words with what the chunk uses from outside>
    %count = scf.if <the total is small> {
      llvm.call @f.chunk0(%ctx, %captured, %start, %stop, %partials)
      scf.yield %one
    } else {
      scf.yield <seqll.run_chunks of the same>
    }
    %sum = scf.for %chunk = 0 to %count iter_args(%zero) {<combine with that chunk's partials>}
"""

from __future__ import annotations

from itertools import count

from kernelkiln import abi
from kernelkiln.dialects import arith, builtin, llvm, ptr, ral, scf, seqll
from kernelkiln.dialects.num import Num, i64, nums, values
from kernelkiln.ir.core import Region, Value, building, inline, insert, types_of
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import F64, I64, PTR, Scalar, Type, Vector
from kernelkiln.passes.loops.native import native_programs


def outline_parallel(module: builtin.Module) -> None:
    for program in native_programs(module):
        if program.region.find(scf.Parallel):
            _Outliner(module, program).run(program)


class _Outliner:
    def __init__(self, module: builtin.Module, program: builtin.Func) -> None:
        self._module, self._level = module, program.level
        self._names = (f"{program.sym_name}.chunk{n}.{program.level}" for n in count())

    def run(self, function: builtin.Func) -> None:
        entry = Region()
        with building(entry, function.location):
            least = [seqll.LeastSharedWork.call(is_ordered).to(F64) for is_ordered in (0, 1)]
        context = Num(function.region.args[0])
        convert_partially(function, {scf.Parallel: lambda op: self._call(op, context, least)})
        function.region.ops[:0] = entry.ops

    def _call(self, op: scf.Parallel, context: Num, least: list[Num]) -> list[Value]:
        start, stop, cost, *first = nums(op.operands)
        chunk, combine = op.regions
        captured = [value for value in chunk.free_values() if not _is_constant(value)]
        name = self._define(chunk, captured)
        record = ptr.stack(_offsets(types_of(captured))[-1])
        _store(nums(captured), record)
        partial_types = types_of(chunk.yielded)
        size = _offsets(partial_types)[-1]
        partials = ptr.stack(size * abi.MOST_ORDERED_CHUNKS) if size else ptr.null()

        def whole() -> list[Num]:
            llvm.call_void(name, context, record, start, stop, partials)
            return [i64(1)]

        def shared() -> list[Num]:
            work = abi.CHUNKED_LOOP.words(
                run=ptr.address_of_symbol(name),
                captured=record,
                start=start,
                stop=stop,
                multiple=i64(op.multiple),
                cost=cost,
                partials=partials,
                partial_bytes=i64(size),
            )
            return [seqll.RunChunks.call(ptr.words(work))]

        # In floats, since the count of turns times their cost may overflow.
        is_small = (stop.to(F64) - start.to(F64)) * cost.to(F64) < least[bool(size)]
        (chunks,) = scf.choose(is_small, whole, shared)

        def combined(number: Num, so_far: list[Num]) -> list[Num]:
            partial = _load(partial_types, partials + number * size)
            return nums(inline(combine, values([*so_far, *partial])))

        return values(scf.fold(0, chunks, 1, first, combined)) if first else []

    def _define(self, chunk: Region, captured: list[Value]) -> str:
        with building(self._module.region):
            function = builtin.function(
                next(self._names), [ral.CONTEXT, PTR, I64, I64, PTR], level=self._level, native=True
            )
        _, record, low, high, partials = nums(function.region.args)
        with building(function.region):
            mapping = dict(zip(captured, values(_load(types_of(captured), record)), strict=True))
            for value in chunk.free_values():
                if value.op and _is_constant(value):
                    insert(value.op.clone(mapping))
            _store(nums(inline(chunk.clone(mapping), values([low, high]))), partials)
            builtin.Return.build()
        if function.region.find(scf.Parallel):
            self.run(function)
        return function.sym_name


def _is_constant(value: Value) -> bool:
    return isinstance(value.op, arith.Constant | ptr.AddressOf)


def _offsets(types: list[Type]) -> list[int]:
    """Of each field of a record, and then of its end."""
    offsets = [0]
    for type_ in types:
        size = type_.size if isinstance(type_, Scalar) else abi.WORD
        size = type_.lanes * type_.element.size if isinstance(type_, Vector) else size
        offsets.append(offsets[-1] + size + -size % abi.WORD)
    return offsets


def _store(fields: list[Num], record: Num) -> None:
    for field, offset in zip(fields, _offsets([each.type for each in fields]), strict=False):
        ptr.store(field, record + offset)


def _load(types: list[Type], record: Num) -> list[Num]:
    return [ptr.load(t, record + offset) for t, offset in zip(types, _offsets(types), strict=False)]
