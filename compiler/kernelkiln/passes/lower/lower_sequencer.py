"""Turn the indices and extents of the host programs into pointers, byte offsets and byte ranges.

    func.func @f(%x: memref<?xf32, #kk.shape<n>>) {
      %0 = seq.view %x {index = [$0 + 1]}
      %1 = seq.alloc_heap : memref<?xf32, #kk.shape<n>>
becomes
    func.func @f(%ctx: !ral.context) {
      %x = ral.recv_input %c0
      %stride = seqll.stride %x, %c0
      %offset = seqll.compute_offset %c1, %stride
      %0 = ptr.advance <the data of %x>, %offset
      %bytes = seqll.compute_range <n>, %c4
      %1 = seqll.alloc %bytes

The conversion is full, and signatures are converted too. Kernels are left alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

from kernelkiln import abi
from kernelkiln.dialects import arith, builtin, jit, ptr, ral, scf, seq, seqll, shape
from kernelkiln.dialects.num import Num, as_num, i64, larger, nums, select, values
from kernelkiln.ir.core import Op, Region, Value, building, cursor, types_of
from kernelkiln.ir.extent import ZERO, Extent, static_count
from kernelkiln.ir.rewriter import Patterns, convert_fully, merge_duplicates, remove_dead_ops
from kernelkiln.ir.types import BOOL, I64, PTR, MemRef, Shaped
from kernelkiln.passes.aliases import arrays_in
from kernelkiln.passes.lower.host_extents import HostExtents

_LEGAL = (
    "arith",
    "func",
    "gpu.launch_func",
    "gpu.target_has",
    "jit",
    "ptr",
    "ral",
    "scf",
    "seqll",
    "vector",
)
_WEIGHTS = {"position": 0, "read": 1, "write": 2}
"""A store that misses the cache costs a load too, and a position costs nothing."""


@dataclass(frozen=True)
class Buffer:
    data: Num
    strides: list[Num]
    """In bytes, for the axes after `...`."""
    lead: Num
    """A `kk_buffer` with the sizes and strides of `...`, or null. An output's is its own."""
    lead_scale: Num
    allocation: Num
    """The start of the heap memory that it lies in, or null."""

    def parts(self) -> list[Value]:
        """What a branch or a loop passes on in its place."""
        return values([self.data, self.lead, self.lead_scale, self.allocation, *self.strides])


_FEWEST_TURNED_ROWS = 16


def lower_sequencer(module: builtin.Module) -> None:
    weights = {
        op.key: {"key": op.key, "bytes": _bytes_of(op.result.shaped), "recipe": op.recipe}
        for op in module.region.find(seq.Weight)
    }
    if weights:
        module.weights = tuple(weights.values())
    for function in module.functions:
        if function.device:
            _Lowering(function).run()


class _Lowering:
    def __init__(self, function: builtin.Func) -> None:
        self._function = function
        self._entry = Region()
        self._buffers: dict[Value, Buffer] = {}
        self._scalars: dict[Value, Value] = {}
        arguments = function.region.args
        with building(self._entry, function.location):
            descriptors = [ral.RecvInput.call(index) for index in range(len(arguments))]
            for argument, descriptor in zip(arguments, descriptors, strict=True):
                if isinstance(argument.type, MemRef):
                    self._buffers[argument] = _described(descriptor, argument.type)
                else:
                    loaded = ptr.load(argument.type, seqll.Data.call(descriptor))
                    self._scalars[argument] = loaded.value
        collapses = function.region.find(seq.Collapse) + function.region.find(seq.IsDense)
        self._spaces = {op: op.operands[0].shaped for op in collapses}
        self._lead_axes = {
            op: bool(op.operands[0].shaped.lead) for op in function.region.find(seq.Stride)
        }
        self._extents = HostExtents(function, descriptors, self._entry)

    def run(self) -> None:
        function, region = self._function, self._function.region
        function.attrs["argument_types"] = tuple(argument.type for argument in region.args)
        results = [op.type for op in region.find(jit.CheckOutput)] or types_of(region.yielded)
        function.attrs["result_types"] = tuple(results)
        for op in region.walk():
            op.operands = [self._scalars.get(value, value) for value in op.operands]
        region.args = [Value(ral.CONTEXT, hint="ctx")]
        patterns: Patterns = {
            shape.ExtentOf: lambda op: [self._extents.value(op.value).value],
            shape.Bind: self._bind,
            shape.Assert: self._assert,
            seq.Constant: self._constant,
            seq.Weight: self._weight,
            seq.Tile: lambda op: self._define(_nowhere(op.result.shaped)),
            seq.Positions: lambda op: self._dense(op, lambda size: ptr.null(), element_size=1),
            seq.AllocHeap: self._allocate,
            seq.AllocStack: lambda op: self._dense(op, lambda _: ptr.stack(op.bytes, zeroed=True)),
            seq.Reshape: self._reshape,
            seq.IsDense: self._is_dense,
            seq.Allocation: lambda op: [self._buffers[op.operands[0]].allocation.value],
            seq.At: self._at,
            seq.Addresses: lambda op: op.operands,
            seq.Stride: lambda op: [self._stride(op).value],
            seq.Data: lambda op: [self._buffers[op.operands[0]].data.value],
            seq.Read: lambda op: [seqll.Read.call(self._buffers[op.operands[0]].data).value],
            seq.Check: self._check,
            scf.If: self._with_parts,
            scf.For: lambda op: self._with_parts(op) or _as_while(op),
            scf.While: self._while,
            scf.Yield: self._yield,
            seq.Release: self._release,
            seq.Dealloc: self._dealloc,
            seq.Output: self._output,
            jit.CheckOutput: self._check_output,
            seq.View: self._view,
            seq.Collapse: self._collapse,
            builtin.Return: self._return,
        }
        if function.is_native:
            # `leave-on-failure` and `poll-loops` end its loops at a far lower cost.
            patterns = {**patterns, scf.For: self._with_parts, scf.While: self._with_parts}
        convert_fully(function, patterns, _LEGAL, "in the low-level sequencer")
        region.ops[:0] = self._entry.ops
        merge_duplicates(region)
        remove_dead_ops(region)

    def _define(self, buffer: Buffer) -> list[Value]:
        """Gives a placeholder, by which later ops look up the buffer's pointer and strides."""
        token = Value(PTR)
        self._buffers[token] = buffer
        return [token]

    def _with_parts(self, op: Op) -> list[Value] | None:
        """Have a branch or a loop pass on the pointers and strides of its arrays."""
        if not arrays_in(op.results):
            return None
        for region in op.regions:
            region.args = self._split(region.args)
        operands, results = self._parts(op.operands), op.results
        op = type(op).build(operands, (), op.regions, **op.attrs)
        fresh = [Value(result.type) for result in results]
        op.results = self._split(fresh)
        for result in op.results:
            result.op = op
        return fresh

    def _while(self, op: scf.While) -> list[Value] | None:
        if (results := self._with_parts(op)) is None:
            _stop_on_failure(op)
        return results

    def _split(self, defined: list[Value]) -> list[Value]:
        for array in arrays_in(defined):
            strides = [Num(Value(I64)) for _ in array.shaped.named_shape]
            rest = (Num(Value(type_)) for type_ in (PTR, I64, PTR))
            self._buffers[array] = Buffer(Num(Value(PTR)), strides, *rest)
        return self._parts(defined)

    def _parts(self, mixed: list[Value]) -> list[Value]:
        buffers = self._buffers
        return [part for v in mixed for part in (buffers[v].parts() if v in buffers else [v])]

    def _yield(self, op: scf.Yield) -> list[Value] | None:
        parts = self._parts(op.operands)
        return None if parts == op.operands else scf.Yield.build(parts).results

    def _release(self, op: seq.Release) -> list[Value]:
        own, *others = (self._buffers[array].allocation for array in op.operands)
        address = ptr.as_integer(own)
        is_last = address.ne(0)
        for other in others:
            is_last &= address.ne(ptr.as_integer(other))
        with scf.when(is_last):
            seqll.Dealloc.run(own)
        return []

    def _bind(self, op: shape.Bind) -> list[Value]:
        self._extents.bind(op.variable, Num(op.operands[0]))
        return []

    def _assert(self, op: shape.Assert) -> list[Value]:
        value = self._extents.value(op.value)
        if abi.Status[op.status] is abi.Status.WRONG_SHAPE:
            seqll.Assert.run(value, ptr.address_of(op.message))
        else:
            _fail_if((value < 0).to(I64), op)
        return []

    def _check(self, op: seq.Check) -> list[Value]:
        buffer = self._buffers.get(op.operands[0])
        _fail_if(seqll.Read.call(buffer.data) if buffer else Num(op.operands[0]), op)
        return []

    def _stride(self, op: seq.Stride) -> Num:
        return self._buffers[op.operands[0]].strides[op.axis - self._lead_axes[op]]

    def _constant(self, op: seq.Constant) -> list[Value]:
        return self._dense(op, lambda size: seqll.Constant.call(ptr.address_of(op.value), size))

    def _weight(self, op: seq.Weight) -> list[Value]:
        place = ptr.address_of_symbol(abi.weight_symbol(op.key))
        data = ptr.word_at(PTR, place, abi.WEIGHT.index("all"))
        data += ptr.word_at(I64, place, abi.WEIGHT.index("offset"))
        if self._function.device == "cpu":
            return self._dense(op, lambda size: data)
        return self._dense(op, lambda size: seqll.Constant.call(data, size))

    def _dense(
        self, op: Op, memory: Callable[[Num], Num], element_size: int | None = None
    ) -> list[Value]:
        return self._define(self._packed(op.result.shaped, memory, element_size))

    def _allocate(self, op: seq.AllocHeap) -> list[Value]:
        if op.turned_below:
            buffer = self._perhaps_turned(op.result.shaped, op.turned_below)
        else:
            buffer = self._packed(op.result.shaped, seqll.Alloc.call)
        return self._define(replace(buffer, allocation=buffer.data))

    def _perhaps_turned(self, memref: Shaped, limit: int) -> Buffer:
        """A column has an odd number of cache lines, so that the columns share no set."""
        rows, size = self._extents.value(memref.shape[0], is_size=True), memref.element.size
        strides = self._packed(memref, lambda size: ptr.null(), element_size=1).strides
        is_turned = (strides[0] < limit) & (rows >= larger(strides[0], _FEWEST_TURNED_ROWS))
        column = _range(rows, i64(size))
        step = select(is_turned, (column & -abi.CACHE_LINE) + abi.CACHE_LINE | abi.CACHE_LINE, size)
        data = seqll.Alloc.call(_range(strides[0], select(is_turned, step, column)))
        first = select(is_turned, i64(size), strides[0] * size)
        strides = [first, *(own * step for own in strides[1:])]
        return Buffer(data, strides, self._lead(memref), i64(0), ptr.null())

    def _packed(
        self, memref: Shaped, memory: Callable[[Num], Num], element_size: int | None = None
    ) -> Buffer:
        strides = [i64(element_size or memref.element.size)]
        for extent in reversed(memref.shape):
            count = self._extents.value(extent, is_size=True)
            strides.insert(0, _range(count, strides[0]))
        size, *strides = strides
        lead_scale = strides.pop(0) if memref.lead else i64(0)
        return Buffer(memory(size), strides, self._lead(memref), lead_scale, ptr.null())

    def _reshape(self, op: seq.Reshape) -> list[Value]:
        source = self._buffers[op.operands[0]]
        buffer = self._packed(op.result.shaped, lambda size: source.data)
        return self._define(replace(buffer, allocation=source.allocation))

    def _is_dense(self, op: seq.IsDense) -> list[Value]:
        """It is if it collapses to one axis beside a dense array, which decides the order."""
        space = self._spaces[op]
        model = self._packed(space, lambda size: ptr.null(), element_size=1)
        nest = self._nest(space, (), [(self._buffers[op.operands[0]], 0), (model, 1)])
        group = abi.Group.PARALLEL.value
        if op.may_have_gaps:

            def and_falls(axis: Num, so_far: list[Num]) -> list[Num]:
                inner, outer = (seqll.NestStride.call(nest, group, n, 0) for n in (axis - 1, axis))
                return [so_far[0] & (larger(outer, -outer) >= larger(inner, -inner))]

            rank = seqll.NestRank.call(nest, group)
            return [scf.fold(1, rank, 1, [as_num(True, BOOL)], and_falls)[0].value]
        is_one_axis = seqll.NestRank.call(nest, group).eq(1)
        has_no_gaps = seqll.NestStride.call(nest, group, 0, 0).eq(space.element.size)
        return [(is_one_axis & (has_no_gaps | (seqll.NestSize.call(nest, group, 0) < 2))).value]

    def _at(self, op: seq.At) -> list[Value]:
        data, allocation, *strides = nums(op.operands)
        return self._define(Buffer(data, strides, ptr.null(), i64(0), allocation))

    def _dealloc(self, op: seq.Dealloc) -> list[Value]:
        seqll.Dealloc.run(self._buffers[op.operands[0]].data)
        return []

    def _output(self, op: seq.Output) -> list[Value]:
        memref = op.result.shaped
        in_place = sum(1 << position for position in op.in_place)
        sizes = self._sizes(memref, is_new=True)
        if op.extends is not None:
            seqll.MayExtend.run(op.index, op.extends)
        descriptor = seqll.Output.call(op.index, self._lead(memref), sizes, in_place)
        return self._define(_described(descriptor, memref))

    def _check_output(self, op: jit.CheckOutput) -> list[Value]:
        if not op.is_late:
            seqll.CheckOutput.run(op.index, self._lead(op.type), self._sizes(op.type))
        return []

    def _view(self, op: seq.View) -> list[Value]:
        source, memref = self._buffers[op.operands[0]], op.result.shaped
        lead_entries = len(op.index) - len(source.strides)
        named = op.index[lead_entries:]

        def offset(indices: list[Extent]) -> Num:
            pairs = [
                part
                for index, stride in zip(indices, source.strides, strict=True)
                if index != ZERO
                for part in (self._extents.value(index), stride)
            ]
            return Num(seqll.ComputeOffset.build(values(pairs), [I64]).result)

        axes = range(bool(memref.lead), len(memref.shape))
        return self._define(
            Buffer(
                source.data + offset([entry.origin() for entry in named]),
                [offset([entry.step(number) for entry in named]) for number in axes],
                source.lead if lead_entries and op.index[0] != ZERO else ptr.null(),
                source.lead_scale,
                source.allocation,
            )
        )

    def _collapse(self, op: seq.Collapse) -> list[Value]:
        arrays = zip(op.operands, op.access, strict=True)
        weighed = [(self._buffers[array], _WEIGHTS[access]) for array, access in arrays]
        return [self._nest(self._spaces[op], op.reduced, weighed, op.whole_bytes).value]

    def _nest(
        self,
        space: Shaped,
        reduced: tuple[int, ...],
        weighed: list[tuple[Buffer, int]],
        whole_bytes: tuple[Extent, ...] = (),
    ) -> Num:
        words: list[Num] = []
        for buffer, weight in weighed:
            words += abi.NEST_OPERAND.words(
                data=buffer.data,
                weight=i64(weight),
                lead=buffer.lead,
                lead_scale=buffer.lead_scale,
            )
            words += buffer.strides
        axes = range(0 if space.lead else -1, len(space.shape))
        groups = tuple(int(number in reduced) for number in axes)
        facts = (*groups, place.site if (place := cursor().location) else 0)
        return seqll.Collapse.call(
            self._lead(space),
            len(space.named_shape),
            self._sizes(space),
            ptr.words([*map(i64, facts), *map(self._extents.value, whole_bytes)])
            if whole_bytes
            else ptr.address_of((*facts, 0, 0)),
            len(weighed),
            ptr.words(words),
        )

    def _return(self, op: builtin.Return) -> list[Value] | None:
        if not op.operands:
            return None
        for index, result in enumerate(op.operands):
            ral.SendOutput.run(index, self._buffers[result].lead)
        builtin.Return.build()
        return []

    def _lead(self, memref: Shaped) -> Num:
        return self._extents.lead(memref.lead) if memref.lead else ptr.null()

    def _sizes(self, memref: Shaped, *, is_new: bool = False) -> Num:
        return ptr.words([self._extents.value(e, is_size=is_new) for e in memref.named_shape])


def _bytes_of(array: Shaped) -> int:
    return (static_count(array.shape) or 0) * array.element.size


def _nowhere(array: Shaped) -> Buffer:
    return Buffer(ptr.null(), [i64(0) for _ in array.named_shape], ptr.null(), i64(0), ptr.null())


def _range(count: Num, size: Num) -> Num:
    """Their product, which fails the call if it overflows."""
    factors = [arith.constant_of(number.value) for number in (count, size)]
    if None not in factors and abs(known := prod(map(int, factors))) < 2**63:  # type: ignore[arg-type]
        return i64(known)
    return seqll.ComputeRange.call(count, size)


def _fail_if(is_bad: Num, check: shape.Failing) -> None:
    status = abi.Status[check.status].value
    if isinstance(check, seq.Check) and check.exception:
        words = nums(check.operands[1:])
        with scf.when(is_bad.ne(0), rare=True):
            seqll.Raise.run(status, ptr.address_of(check.raised), len(words), ptr.words(words))
    else:
        seqll.Check.run(is_bad, status, ptr.address_of(check.message))


def _as_while(op: scf.For) -> list[Value]:
    """Rewrite a counted loop as a `while`, so that a failure or Ctrl-C can end it early."""
    start, stop, step = map(Num, op.operands[:3])
    turn, test = op.region, Region(types_of(op.region.args))
    with building(test):
        goes_on = Num(test.args[0]) < stop
        scf.Yield.build([(goes_on & ~Num(test.args[1]) if op.breaks else goes_on).value])
    carried = turn.ops.pop().operands
    with building(turn):
        scf.Yield.build([(Num(turn.args[0]) + step).value, *carried])
    loop = scf.While.build([start.value, *op.operands[3:]], types_of(turn.args), [test, turn])
    return list(loop.results[1:])


def _stop_on_failure(op: scf.While) -> None:
    """After a failure or Ctrl-C dispatches do nothing, so the condition might hold for ever."""
    test = op.regions[0]
    terminator = test.ops.pop()
    with building(test):
        goes_on = seqll.IsRunning.call(Num(terminator.operands[0]).to(I64))
        scf.Yield.build([goes_on.ne(0).value])


def _described(descriptor: Num, memref: Shaped) -> Buffer:
    strides = [seqll.Stride.call(descriptor, number) for number in range(len(memref.named_shape))]
    return Buffer(seqll.Data.call(descriptor), strides, descriptor, i64(1), ptr.null())
