"""Choose the arrangements of its arrays for which each dispatch gets code of its own.

    seq.dispatch_nest %nest {spans = ["pr", "r", "p"]} {...}
gains
    layouts = [{lanes = "reduced", uniform = [2]}, {lanes = "parallel", uniform = [1]}]

A layout may also list `bundles`: arrays such as x, y and z that are interleaved.
At run time the strides pick one. Any strides fit the last: the runtime packs what is not adjacent.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from kernelkiln.abi import Access
from kernelkiln.dialects import arith, builtin, contraction, mem, prologue, seq
from kernelkiln.ir.core import Op
from kernelkiln.ir.extent import ZERO, Extent, Shape
from kernelkiln.passes.fusion_facts import MOST_CHANNELS

_COSTLIEST_INTERLEAVED, _COST_OF_A_CHANNEL = 100, 30
"""Beside a costlier body, the runtime's packing counts for too little to pay for more code."""


def specialize_layout(module: builtin.Module) -> None:
    for op in module.region.find(seq.DispatchNest):
        layouts = _with_rows(op) if op.has_rows else _elementwise(op)
        op.attrs["layouts"] = tuple(map(asdict, dict.fromkeys(layouts)))
    for owner in module.region.walk():
        if isinstance(owner, seq.Tiled):
            for op in owner.region.find(seq.DispatchNest):
                op.attrs["layouts"] = (asdict(_within(owner, op)),)


def _within(owner: Op, op: seq.DispatchNest) -> seq.Layout:
    """The op that runs it decides where the lanes lie. A product may turn its strips either way."""
    if op.has_rows:
        return seq.Layout("reduced", _lacking("r", op))
    is_prologue = isinstance(owner, prologue.OfNest) and op is owner.region.find(type(op))[0]
    is_fixed = is_prologue or isinstance(owner, contraction.OfNest)
    last = len(op.arrays[0].shaped.shape) - 1
    return seq.Layout("parallel", _constant_along(last, op) if is_fixed else ())


def _lacking(letter: str, op: seq.DispatchNest) -> tuple[int, ...]:
    return tuple(number for number, span in enumerate(op.spans) if letter not in span)


def _constant_along(axis: int, op: seq.DispatchNest) -> tuple[int, ...]:
    reads = op.arrays[: op.read_count]
    return tuple(n for n, array in enumerate(reads) if axis not in seq.varying_axes(array))


def _with_rows(op: seq.DispatchNest) -> list[seq.Layout]:
    """Lanes go along a row; or across rows, which suits columns and short rows."""
    layouts = [seq.Layout("reduced", _lacking("r", op))]
    if any("p" in span for span in op.spans):
        *others, inner = (n for n in range(len(op.arrays[0].shaped.shape)) if n not in op.reduced)
        hoisted = _constant_along(inner, op)
        # Another layout pays only if it hoists an array that is otherwise read at every step, or
        # an index, which would else have the lanes gather one by one.
        picks = op.region.find(mem.Gather) and any(
            "p" in op.spans[n] and op.arrays[n].element.kind in "iu" for n in hoisted
        )
        if picks or any(op.spans[number] == "pr" for number in hoisted):
            layouts.append(seq.Layout("parallel", hoisted))
            # Among all pairs of two sets, either may be the large one.
            theirs = _constant_along(others[-1], op) if len(others) == 1 else ()
            if any(op.spans[number] == "pr" for number in theirs):
                layouts.append(seq.Layout("parallel", theirs))
        layouts.append(seq.Layout("parallel", _lacking("p", op)))
    full = (
        array
        for array, span in zip(op.arrays, op.spans, strict=True)
        if span == max(op.spans, key=len)
    )
    reads = (array.op for array in full if isinstance(array.op, seq.View))
    innermost = (max(entry.axes()) for view in reads for entry in view.index[::-1] if entry.axes())
    if (last := next(innermost, None)) is not None and (bundles := _bundles(op, last)):
        lanes = "reduced" if last in op.reduced else "parallel"
        layouts.insert(0, seq.Layout(lanes, _lacking(lanes[0], op), bundles))
    return _of_recurrence(op, layouts) if op.recurs else layouts


def _of_recurrence(op: seq.DispatchNest, layouts: list[seq.Layout]) -> list[seq.Layout]:
    """It has a row in each lane, and itself transposes the arrays that it walks by columns."""
    across = [own for own in layouts if own.lanes == "parallel"]
    plain, (turns,) = next(own for own in across if not own.bundles), op.reduced
    steps = {
        number: array.op.index[-1].step(turns).static or 0
        for number, array in enumerate(op.arrays)
        if isinstance(array.op, seq.View) and op.spans[number] == "pr"
        if op.accesses[number] is not Access.POSITION and array.element.kind in "iuf"
    }
    transposed = tuple((n, s) for n, s in steps.items() if abs(s) == 1 and n not in plain.uniform)
    return [replace(plain, transposed=transposed), *across] if transposed else across


def _elementwise(op: seq.DispatchNest) -> list[seq.Layout]:
    """When the lanes lie along the last axis, what is broadcast along it is hoisted."""
    if op.serial:
        return [seq.Layout("parallel", ())]
    hoisted = _constant_along(len(op.arrays[0].shaped.shape) - 1, op)
    scalars = tuple(number for number in range(op.read_count) if not op.spans[number])
    layouts = [seq.Layout("parallel", hoisted), seq.Layout("parallel", scalars)]
    bundles = _bundles(op, len(op.arrays[0].shaped.shape) - 1)
    return [seq.Layout("parallel", hoisted, bundles), *layouts]


def _bundles(op: seq.DispatchNest, last: int) -> tuple[tuple[int, ...], ...]:
    """If they are worth a layout, with its lanes along this axis."""
    bundles = tuple(_interleaved(op, last))
    costliest = max(_COSTLIEST_INTERLEAVED, _COST_OF_A_CHANNEL * sum(map(len, bundles)))
    return bundles if sum(map(arith.cost_of, op.region.body)) <= costliest else ()


def _interleaved(op: seq.DispatchNest, last: int) -> Iterator[tuple[int, ...]]:
    """Views that are the channels of one array, if that turns out to have no gaps."""
    axes = set().union(*map(seq.varying_axes, op.arrays))
    channels: dict[tuple[Any, ...], dict[int, int]] = defaultdict(dict)
    for number, (array, access) in enumerate(zip(op.arrays, op.accesses, strict=True)):
        view = array.op
        # A broadcast array is reused, so the runtime had better pack it once.
        if not isinstance(view, seq.View) or last not in axes or seq.varying_axes(array) != axes:
            continue
        source, (outer, moving, count, channel) = view.operands[0], _as_channel(view, last)
        is_plain = array.element.kind != "c" and access is not Access.POSITION
        if is_plain and 2 <= count <= MOST_CHANNELS and not view.is_turned:
            channels[source, access, *outer, moving, count][channel] = number
    for (*_, count), members in channels.items():
        if len(members) == count:
            yield tuple(members[channel] for channel in range(count))


def _as_channel(view: seq.View, last: int) -> tuple[Shape, Extent, int, int]:
    """The outer entries of its index, a first channel's entry, the count of channels, and its own.

    The channels are the static axes at the end, or else the steps of the last. The count may be 0.
    """
    index, extents, count, channel = list(view.index), view.operands[0].shaped.shape, 1, 0
    while index and index[-1].static is not None and (size := extents[len(index) - 1].static):
        count, channel = count * size, channel + count * (index.pop().static or 0)
    if count > 1 or not index:
        return tuple(index), ZERO, count, channel
    step, origin = index[-1].step(last).static, index[-1].origin().static
    if not step or origin is None:
        return (), ZERO, 0, 0
    return tuple(index[:-1]), index[-1] - origin % step, step, origin % step
