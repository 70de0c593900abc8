"""Reduce a large sliding window in stages, whose results neighbouring windows share.

    %y = hlo.reduce <%x at [$0 + $2, $1 + $3]> {axes = [2, 3]}
becomes
    %lines = hlo.reduce <%x at [$0, $1 + $2]> {axes = [2]}
    %y = hlo.reduce <%lines at [$0 + $2, $1]> {axes = [2]}

A long window along one axis is taken as a few blocks, and perhaps a rest. Each element then costs
the sum of the stages' lengths, and not their product.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import isqrt

from kernelkiln.dialects import builtin, hlo
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis, call, identity, product, unclamped
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.fuse.narrow_sums import narrow_sums
from kernelkiln.passes.fuse.unroll_reductions import can_be_taken_apart, on_tensors
from kernelkiln.passes.fusion_facts import LONGEST_UNROLLED
from kernelkiln.passes.movement.flow import Flow, computed_again, rewrite_flows

_SMALLEST_AREA, _SHORTEST_LINE = 16, 17
"""A stage must be stored, which costs about as much as eight more terms."""
_ROUNDS = 3


def stage_windows(module: builtin.Module) -> None:
    if any(map(slides_to_stage, module.region.walk())):
        narrow_sums(module)  # So that the stages are stored narrow too.
    rewrite_flows(module, hlo.Reduce, lambda flow: partial(_staged, flow), _ROUNDS)


@dataclass(frozen=True)
class _Slide:
    """One step along the reduced axis is so many along the kept one."""

    kept: int
    reduced: int
    step: int


def slides_to_stage(op: Op) -> bool:
    """Whether it is a view whose windows are large enough."""
    if not isinstance(op, hlo.View):
        return False
    shape = op.result.shaped.shape
    sides = [
        shape[max(at.axes())] for at in op.index if len(at.axes()) == 2 and _has_unit_steps(at)
    ]
    return _is_area(sides) or any(map(_is_long, sides))


def _has_unit_steps(entry: Extent) -> bool:
    return all(entry.step(number) == ONE for number in entry.axes())


def _is_area(sides: list[Extent]) -> bool:
    area = product(sides).static
    return len(sides) > 1 and (area is None or area >= _SMALLEST_AREA)


def _is_long(side: Extent) -> bool:
    return (side.static or 0) >= _SHORTEST_LINE


def _staged(flow: Flow, op: Op) -> list[Value] | None:
    if not (isinstance(op, hlo.Reduce) and len(op.operands) == 1 and can_be_taken_apart(op)):
        return None
    formula, shape = flow.formula(op.operands[0]), op.operands[0].shaped.shape
    if not (formula and len(formula.leaves) == 1):
        return None
    view = formula.leaves[0].op
    if not (isinstance(view, hlo.View) and view in flow.free):
        return None
    slides = _slides(view, op.axes)
    if _is_area([shape[own.reduced] for own in slides]):
        return [_in_lines(op, view, slides[0])]
    if len(op.axes) == len(slides) == 1 and _is_long(shape[slides[0].reduced]):
        return [_in_blocks(op, view, slides[0])]
    return None


def _slides(view: hlo.View, reduced: tuple[int, ...]) -> list[_Slide]:
    used = [number for entry in view.index for number in entry.axes()]
    found = []
    for entry in (entry for entry in view.index if len(entry.axes()) == 2):
        kept, inner = sorted(entry.axes(), key=lambda number: number in reduced)
        step = entry.step(inner).static or 0
        is_apart = used.count(kept) == used.count(inner) == 1
        is_slide = kept not in reduced and inner in reduced and entry.step(kept) == ONE
        if is_apart and is_slide and step > 0:
            found.append(_Slide(kept, inner, step))
    return found


def _first_stage(op: hlo.Reduce, view: hlo.View, shape: Shape, index: Shape) -> Value:
    """The reduction, of its formula at another shape and place."""
    own = hlo.view(view.operands[0], shape, [entry.at(index) for entry in view.index])
    return _reduced(op, computed_again(op.operands[0], shape, {view.result: own}), op.axes)


def _reduced(op: hlo.Reduce, terms: Value, axes: tuple[int, ...]) -> Value:
    type_ = Tensor(hlo.without_axes(terms.shaped.shape, axes), terms.element)
    attrs = op.attrs | {"axes": axes}
    return hlo.Reduce.build([terms], [type_], [op.region.clone({})], **attrs).result


def _with(shape: Shape, changes: dict[int, Extent]) -> Shape:
    return tuple(changes.get(number, own) for number, own in enumerate(shape))


def _second_stage(
    op: hlo.Reduce, view: hlo.View, slide: _Slide, block: int, count: Extent
) -> Value:
    """Of so many blocks. The first stage takes one block, and all the other reduced axes."""
    shape = view.result.shaped.shape
    step = slide.step * block
    longer = _lengthened(view, slide, (count - 1) * step, block) * call("min", count, ONE)
    wide = _with(shape, {slide.kept: longer, slide.reduced: Extent.of(block)})
    blocks = _first_stage(op, view, wide, identity(wide))
    kept = op.result.shaped.shape
    place = slide.kept - sum(number < slide.kept for number in op.axes)
    index = _with(identity(kept), {place: axis(place) + axis(len(kept)) * step})
    return _reduced(op, hlo.view(blocks, (*kept, count), index), (len(kept),))


def _lengthened(view: hlo.View, slide: _Slide, more: Extent, block: int) -> Extent:
    """The kept axis, with more positions unless it has none.

    Where it is safe, this is a simpler formula, which `strip-temporaries` can compare with others.
    """
    count = view.result.shaped.shape[slide.kept]
    pairs = zip(view.index, view.operands[0].shaped.shape, strict=True)
    entry, size = next((at, size) for at, size in pairs if slide.kept in at.axes())
    spare = size - entry.origin() - (unclamped(count) + more + (block - 1) * slide.step)
    if spare.never_negative and entry.origin().never_negative:
        return call("max", unclamped(count) + more, ZERO)
    return (count + more) * call("min", count, ONE)


def _in_lines(op: hlo.Reduce, view: hlo.View, slide: _Slide) -> Value:
    return _second_stage(op, view, slide, 1, view.result.shaped.shape[slide.reduced])


def _in_blocks(op: hlo.Reduce, view: hlo.View, slide: _Slide) -> Value:
    shape = view.result.shaped.shape
    length = shape[slide.reduced].static or 0
    sizes = range(4, LONGEST_UNROLLED + 1) if length <= LONGEST_UNROLLED**2 else [isqrt(length)]
    block = min(sizes, key=lambda size: size + length // size + length % size)
    total = _second_stage(op, view, slide, block, Extent.of(length // block))
    if rest := length % block:
        short = _with(shape, {slide.reduced: Extent.of(rest)})
        last = identity(short)[slide.reduced] + (length - rest)
        others = _first_stage(op, view, short, _with(identity(short), {slide.reduced: last}))
        (total,) = on_tensors(op.region, [total, others], total.shaped.shape)
    return total
