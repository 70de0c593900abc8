"""One dispatch that does the work of several, and does only once what they have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from kernelkiln.dialects import fuse, seq
from kernelkiln.ir.core import Region, Value, building, inline, insert
from kernelkiln.ir.extent import Shape, identity
from kernelkiln.ir.rewriter import merge_duplicates
from kernelkiln.passes.aliases import Aliases, memory_of
from kernelkiln.passes.buffers import view

MOST_ARRAYS = 64
"""A GPU kernel's parameters are limited to 4 KiB."""

Place = tuple[Value, Shape]
"""A buffer, and an index into it."""


def place_of(array: Value) -> Place:
    if isinstance(array.op, seq.View):
        return array.op.operands[0], array.op.index
    return array, identity(array.shaped.shape)


def join_runs(
    region: Region,
    can_follow: Callable[[list[seq.Dispatch], seq.Dispatch], bool],
    join: Callable[[list[seq.Dispatch]], None],
) -> None:
    """At any depth, have `join` build what replaces each run of two or more dispatches.

    `can_follow` is asked of an empty run too. Pure ops and allocations go before their run. Buffers
    with different bases must be distinct, so a dispatch that touches a reference joins no run.
    """
    _join_runs(region, Aliases(region), can_follow, join)


def _join_runs(
    region: Region,
    aliases: Aliases,
    can_follow: Callable[[list[seq.Dispatch], seq.Dispatch], bool],
    join: Callable[[list[seq.Dispatch]], None],
) -> None:
    ops, region.ops = region.ops, []
    run: list[seq.Dispatch] = []
    for op in ops:
        for inner in () if op.isolated or isinstance(op, seq.Tiled) else op.regions:
            _join_runs(inner, aliases, can_follow, join)
        dispatch = op if isinstance(op, seq.Dispatch) and not op.serial else None
        if dispatch and any(map(aliases.is_reference, dispatch.arrays)):
            dispatch = None
        may_go_first = op.pure or isinstance(op, seq.AllocHeap)
        if run and not (may_go_first or (dispatch and can_follow(run, dispatch))):
            with building(region, run[0].location):
                if len(run) > 1:
                    join(run)
                else:
                    insert(run[0])
            run = []
        if dispatch and (run or can_follow([], dispatch)):
            run.append(dispatch)
        else:
            region.ops.append(op)


class JointDispatch:
    def __init__(self) -> None:
        self._body = Region()
        self._reads: dict[Place, Value] = {}
        self._scalars: dict[Value, Value] = {}
        self._writes: dict[Place, Value] = {}

    def add(self, op: seq.Dispatch, places: list[Place]) -> None:
        """Run the body of `op` too, with its arrays at these places. It sees earlier writes."""
        reads, writes = places[: op.read_count], places[op.read_count :]
        arguments = [self._writes.get(place) or self._element(place) for place in reads]
        arguments += map(self._scalar, op.scalars)
        with building(self._body):
            self._writes.update(zip(writes, inline(op.region, arguments), strict=True))

    def _element(self, place: Place) -> Value:
        return self._reads.setdefault(place, Value(place[0].element))

    def _scalar(self, value: Value) -> Value:
        return self._scalars.setdefault(value, Value(value.type))

    def forget(self, buffers: Iterable[Value]) -> None:
        """Nothing else uses them. So they are not stored, unless a loop's next turn reads that."""
        unread = set(buffers).difference(memory_of(buffer) for buffer, _ in self._reads)
        kept = {at: value for at, value in self._writes.items() if at[0] not in unread}
        self._writes = kept or self._writes  # A dispatch must write something.

    def build(self, space: Shape, reduced: tuple[int, ...]) -> None:
        self._body.args = [*self._reads.values(), *self._scalars.values()]
        with building(self._body):
            fuse.Yield.build(self._writes.values())
        merge_duplicates(self._body)
        arrays = [view(buffer, space, index) for buffer, index in (*self._reads, *self._writes)]
        access = [seq.access_to(buffer) for buffer, _ in self._reads]
        access += ["write"] * len(self._writes)
        seq.Dispatch.build(
            [*arrays, *self._scalars], (), [self._body], access=tuple(access), reduced=reduced
        )


def without_unused_reads(op: seq.Dispatch) -> None:
    used = {value for step in op.region.ops for value in step.uses()}
    for number in reversed(range(op.read_count)):
        if op.region.args[number] not in used:
            del op.region.args[number], op.operands[number]
            op.access = op.access[:number] + op.access[number + 1 :]
