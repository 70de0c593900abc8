"""Builds a dispatch that writes an array in place, though it may read that array too.

If a point may read an element that another point writes, something goes through a temporary: what
is read, if that is of lower rank, and else the window that is written. Where only the values of
variables decide, as for two rows, the program tests them.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import reduce

from kernelkiln.dialects import fuse, scf, seq, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, identity, never_meet, range_of
from kernelkiln.passes.buffers import allocate, clone, copy, view
from kernelkiln.passes.joint_dispatch import Place

_Gaps = tuple[Extent, ...]
"""Two windows are apart if any of these is 0 or more."""


@dataclass(frozen=True)
class Work:
    """A fused region, with buffers for its tensors."""

    op: fuse.Fused
    reads: list[Place]
    writes: list[Place]
    scalars: list[Value]


def dispatch_in_place(work: Work, shared: list[int]) -> None:
    """`shared` numbers the reads that may lie in the memory of the first write."""
    if shared and _changes_nothing(work):
        return
    found = {
        number: _overlap(work.reads[number], work.writes[0], work.op.space) for number in shared
    }
    overlaps = {number: gaps for number, gaps in found.items() if gaps is not None}
    if not overlaps:
        _dispatch(work)
    elif all(overlaps.values()):
        have_gaps = reduce(operator.and_, map(_has_gap, dict.fromkeys(overlaps.values())))
        scf.choose(
            ~have_gaps,
            lambda: _through_temporary(_again(work), list(overlaps)),
            lambda: _dispatch(work),
            rare=True,
        )
    else:
        _through_temporary(work, list(overlaps))


def _changes_nothing(work: Work) -> bool:
    """Python ends `a[i] += x` by assigning `a[i]` to itself."""
    body = work.op.region
    places = {in_base(*place) for place in work.reads + work.writes}
    return len(places) == len(work.writes) == 1 and body.yielded == body.args


def _again(work: Work) -> Work:
    return replace(work, op=work.op.clone({}))


def _dispatch(work: Work) -> list[Num]:
    op = work.op
    arrays = [view(buffer, op.space, at) for buffer, at in work.reads + work.writes]
    access = [seq.access_to(buffer) for buffer, _ in work.reads] + ["write"] * len(work.writes)
    seq.Dispatch.build(
        arrays + work.scalars, (), op.regions, access=tuple(access), reduced=op.reduced
    )
    return []


def _through_temporary(work: Work, overlapping: list[int]) -> list[Num]:
    space, reads = work.op.space, list(work.reads)
    window, index = _distinct(work.writes[0], space)
    if all(
        seq.access_to(reads[number][0]) == "read" and len(_axes(reads[number][1])) < len(index)
        for number in overlapping
    ):
        for number in overlapping:
            part, at = _distinct(reads[number], space)
            reads[number] = clone(part), at
        return _dispatch(replace(work, reads=reads))
    temporary = allocate(window)
    _dispatch(replace(work, writes=[(temporary, index), *work.writes[1:]]))
    copy(temporary, window)
    return []


def _distinct(place: Place, space: Shape) -> Place:
    """The same elements, in a view that has only the axes along which they differ."""
    buffer, index = place
    axes = _axes(index)
    position = [axis(axes.index(n)) if n in axes else ZERO for n in range(len(space))]
    part = view(buffer, tuple(space[n] for n in axes), tuple(e.at(position) for e in index))
    return part, tuple(map(axis, axes))


def _axes(index: Shape) -> list[int]:
    return sorted({number for entry in index for number in entry.axes()})


def _overlap(read: Place, written: Place, space: Shape) -> _Gaps | None:
    """None if the read is certain to do no harm."""
    (source, at), (target, to) = in_base(*read), in_base(*written)
    if source is not target:
        return ()
    # A kernel stores after its last load, so a point may read the very element that it writes.
    if at == to and len(_axes(to)) == len(space):
        return None
    gaps: list[Extent] = []
    for first, second, extent in zip(at, to, source.shaped.shape, strict=True):
        if never_meet(first, second, space):
            return None
        if (here := range_of(first, space)) and (there := range_of(second, space)):
            between = [there[0] - here[1] - 1, here[0] - there[1] - 1]
            if any(gap.never_negative for gap in between):
                return None
            # A stencil's windows, which lie a constant apart, overlap in all but tiny arrays.
            may_part = (first.origin() - second.origin()).variables()
            if may_part and (ZERO, extent - 1) not in (here, there):
                gaps += (gap for gap in between if not (-gap).never_negative)
    return tuple(gaps)


def are_apart(first: Value, second: Value) -> bool:
    """Whether two views are windows of one array that are known not to meet."""
    spaces = first.shaped.shape, second.shaped.shape
    (one, at), (other, to) = (in_base(own, identity(own.shaped.shape)) for own in (first, second))
    if one is not other:
        return False
    ranges = ((range_of(a, spaces[0]), range_of(b, spaces[1])) for a, b in zip(at, to, strict=True))
    return any(
        (there[0] - here[1] - 1).never_negative or (here[0] - there[1] - 1).never_negative
        for here, there in ranges
        if here and there
    )


def _has_gap(gaps: _Gaps) -> Num:
    return reduce(operator.or_, (Num(shape.extent_value(gap)) >= 0 for gap in gaps))


def in_base(buffer: Value, index: Shape) -> tuple[Value, Shape]:
    while isinstance(buffer.op, seq.View):
        index = tuple(entry.at(index) for entry in buffer.op.index)
        buffer = buffer.op.operands[0]
    return buffer, index
