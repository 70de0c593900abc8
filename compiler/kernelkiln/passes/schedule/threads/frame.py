"""Where a program's values are while it runs: on the host, or in a frame in device memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernelkiln.abi import WORD
from kernelkiln.diagnostics import Location
from kernelkiln.dialects import arith, builtin, gpu, ptr, scf, seq, seqll, shape
from kernelkiln.dialects.num import Num, apply, nums, values
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import I64, PTR, MemRef, Scalar, Type
from kernelkiln.passes.schedule.threads.thread_code import Parts, part_types
from kernelkiln.schedules.gpu import verdicts


class Frame:
    """A value that one launch makes and a later one uses has a slot here, for the whole call."""

    def __init__(self, function: builtin.Func, variant: str) -> None:
        self._function, self.variant = function, variant
        self.slots: dict[Value, int] = {}
        self.fetched: dict[Value, Value] = {}
        """The host's copies of those that it has read."""
        self._bytes = 0
        self._memory = Value(gpu.GLOBAL)
        self._first_use: int | None = None

    def add(self, names: Sequence[Value]) -> None:
        """One slot, for values of one type."""
        self.slots |= dict.fromkeys(names, self._bytes)
        self._bytes += sum(map(slot_size, part_types(names[0].type)))

    def is_on_host(self, value: Value) -> bool:
        return value not in self.slots or value in self.fetched

    def addresses(self, value: Value) -> list[Num]:
        """Of the parts of its slot."""
        if self._first_use is None:
            self._first_use = len(self._function.region.ops)
        return _spaced(Num(self._memory) + self.slots[value], value)

    def for_launch(self, value: Value) -> Parts:
        """Host values that stand for it in a launch, wherever it is."""
        if not self.is_on_host(value):
            pairs = zip(part_types(value.type), self.addresses(value), strict=True)
            return [gpu.load_at_launch(type_, address) for type_, address in pairs]
        value = self.fetched.get(value, value)
        if not isinstance(value.type, MemRef):
            return [Num(value)]
        data = ptr.cast(Num(seq.Data.build([value], [PTR]).result), gpu.GLOBAL)
        axes = range(bool(value.type.lead), len(value.type.shape))
        strides = [seq.Stride.build([value], [I64], axis=number).result for number in axes]
        return [data, *nums([seq.Allocation.build([value], [PTR]).result, *strides])]

    def fetch(self, listed: Sequence[Value]) -> None:
        """Wait for the device, and read slots that were added in this order."""
        first, last = self.slots[listed[0]], listed[-1]
        size = self.slots[last] + sum(map(slot_size, part_types(last.type))) - first
        copy = ptr.stack(size)
        seqll.Fetch.run(copy, ptr.cast(self.addresses(listed[0])[0], PTR), size)
        for value in listed:
            addresses = _spaced(copy + (self.slots[value] - first), value)
            pairs = zip(part_types(value.type), addresses, strict=True)
            first_part, *others = (ptr.load(type_, at, align=WORD) for type_, at in pairs)
            if isinstance(value.type, MemRef):
                parts = values([ptr.cast(first_part, PTR), *others])
                first_part = Num(seq.At.build(parts, [value.type]).result)
            self.fetched[value] = first_part.value

    def allocate(self) -> None:
        """Once all slots are known. It comes late, so that a refused call allocates nothing."""
        if self._first_use is None:
            return
        setup = Region()
        with building(setup, self._function.location):
            ptr.cast(seqll.Alloc.call(self._bytes), gpu.GLOBAL)
        self._memory.op, setup.ops[-1].results = setup.ops[-1], [self._memory]
        self._function.region.ops[self._first_use : self._first_use] = setup.ops


class Launch:
    """A launch under construction. What its threads ask of the host is built before it."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._host = Region()
        self._known: dict[Value | Extent, Parts] = {}
        self._own_verdicts: dict[bool, Num] = {}
        self._stops: dict[bool, tuple[Num, Num, Num]] = {}

    @contextmanager
    def building(
        self, kernel: str, blocks: Num | int, threads: int, location: Location | None
    ) -> Iterator[None]:
        launch = Region()
        with building(launch, location), gpu.launch(kernel, blocks, threads):
            yield
        for op in self._host.ops + launch.ops:
            insert(op)
        self._host.ops.clear()

    def parts(self, value: Value) -> Parts:
        with building(self._host):
            if value not in self._known:
                self._known[value] = self._frame.for_launch(value)
            (first, *_) = parts = self._known[value]
            if first.type not in arith.PARTS:
                return parts
            # A kernel's parameter is one word.
            halves = nums(arith.parts(first.value))
        return [apply("arith.complex", *halves)]

    def computed(self, op: Op) -> Parts:
        with building(self._host):
            return self.parts(insert(op.clone({})).result)

    def extent(self, extent: Extent) -> Num:
        if extent not in self._known:
            with building(self._host):
                self._known[extent] = [Num(shape.extent_value(extent))]
        return self._known[extent][0]

    def store(self, value: Value, parts: Parts) -> None:
        """Into the slot of `value`."""
        with building(self._host):
            addresses = self._frame.addresses(value)
        for part, address in zip(parts, addresses, strict=True):
            ptr.store(part, address, align=WORD)

    def verdict_of(self, check: shape.Failing) -> Num:
        with building(self._host):
            return verdicts.verdict_of(check, self._frame.variant)

    def own_verdict(self, *, is_awaited: bool) -> Num:
        if is_awaited not in self._own_verdicts:
            with building(self._host):
                self._own_verdicts[is_awaited] = verdicts.own_word(is_awaited=is_awaited)
        return self._own_verdicts[is_awaited]

    def give_up_if_interrupted(self, *, may_never_end: bool) -> None:
        if may_never_end not in self._stops:
            with building(self._host):
                word = ptr.cast(seqll.StopWord.call(int(may_never_end)), gpu.GLOBAL)
                verdict = verdicts.interruption(self._frame.variant)
                self._stops[may_never_end] = word, seqll.Ticket.call(), verdict
        word, ticket, verdict = self._stops[may_never_end]
        with scf.when(ptr.load(I64, word, align=WORD, volatile=True).eq(ticket), rare=True):
            verdicts.record(self.own_verdict(is_awaited=False), [verdict])
            builtin.Leave.build()

    def fail(self, check: shape.Failing, words: Sequence[Num]) -> None:
        """For a launch of one thread."""
        word = self.own_verdict(is_awaited=verdicts.is_exception(check))
        verdicts.record(word, [self.verdict_of(check), *words])


def slot_size(type_: Type) -> int:
    return max(type_.size, WORD) if isinstance(type_, Scalar) else WORD


def _spaced(first: Num, value: Value) -> list[Num]:
    return [first + WORD * position for position in range(len(part_types(value.type)))]
