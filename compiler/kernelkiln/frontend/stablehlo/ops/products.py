"""Dot products and convolutions, all as batched matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.compose.movement import reshape
from kernelkiln.compose.products import Algebra, Labels, Term, cast_under_views, has_few_columns
from kernelkiln.dialects import hlo
from kernelkiln.dialects.arith import computed_in
from kernelkiln.dialects.num import as_num
from kernelkiln.frontend.stablehlo.importer import Step
from kernelkiln.frontend.stablehlo.ops.movement import padded, transposed
from kernelkiln.frontend.stablehlo.ops.windows import Window, windows_of
from kernelkiln.frontend.stablehlo.program import Malformed
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, Extent, axis, call, product
from kernelkiln.ir.types import Tensor


def _contract(step: Step, a: Term, b: Term, kept: Labels) -> Value:
    """In the widest of the three types, so that the result is rounded once."""
    kin = [x.element for x in (a[0], b[0]) if x.element.kind == step.element.kind]
    wide = computed_in(max([step.element, *kin], key=lambda element: element.bits))
    extents = dict(zip(b[1] + a[1], b[0].shaped.shape + a[0].shaped.shape, strict=True))
    right = step.facts.conform(b[0], tuple(extents[label] for label in b[1]))
    algebra = Algebra(extents)
    left, right = cast_under_views(a[0], wide), cast_under_views(right, wide)
    result = algebra.multiply((left, a[1]), (right, b[1]), kept)
    return cast_under_views(algebra.spread(result, kept), step.element)


def _dot_product(step: Step, batch: Sequence[list[int]], summed: Sequence[list[int]]) -> Value:
    """`batch` and `summed` list the axes of each operand."""
    if len(batch[0]) != len(batch[1]) or len(summed[0]) != len(summed[1]):
        raise Malformed("both operands need as many batching axes, and as many contracting ones")
    terms: list[Term] = []
    kept: Labels = list(range(len(batch[0])))
    for side, operand in enumerate(step.operands):
        shared = batch[side] + summed[side]
        if len(set(shared)) < len(shared):
            raise Malformed("an axis cannot be both batching and contracting")
        axes = range(len(operand.shaped.shape))
        terms.append((operand, [shared.index(n) if n in shared else (side, n) for n in axes]))
        kept += [(side, n) for n in axes if n not in shared]
    return _contract(step, terms[0], terms[1], kept)


@imports("dot_general")
def _dot_general(step: Step) -> Value:
    batch, summed = (
        [
            step.axes(f"{side}_{role}_dimensions", len(operand.shaped.shape), ())
            for side, operand in zip(("lhs", "rhs"), step.operands, strict=True)
        ]
        for role in ("batching", "contracting")
    )
    return _dot_product(step, batch, summed)


@imports("dot")
def _dot(step: Step) -> Value:
    a, b = (len(operand.shaped.shape) for operand in step.operands)
    if not (a and b):
        raise Malformed("its operands need at least one axis")
    return _dot_product(step, [[], []], [[a - 1], [0]])


def _share(step: Step, whole: Extent, groups: int) -> Extent:
    part = call("floordiv", whole, Extent.of(groups))
    step.facts.require(part * groups - whole, f"{whole} does not divide into {groups} groups")
    return part


@imports("convolution", "dynamic_conv")
def _convolution(step: Step) -> Value:
    image, kernel, *given = step.operands
    image_layout, kernel_layout, result_layout = step.attribute("dimension_numbers")
    spatial = range(len(image_layout) - 2)

    def arranged(x: Value, layout: Sequence[int | str], order: Sequence[int | str]) -> Value:
        if set(layout) != set(order):
            raise Malformed(f"the layout {list(layout)} must name the axes {list(order)}")
        return transposed(x, [layout.index(name) for name in order])

    image = arranged(image, image_layout, ["b", *spatial, "f"])
    kernel = arranged(kernel, kernel_layout, [*spatial, "i", "o"])
    *sizes, depth, features = kernel.shaped.shape
    factors = ("window_strides", "lhs_dilation", "rhs_dilation")
    windows = windows_of(
        sizes,
        *(step.sizes(name, ()) or [ONE] * len(spatial) for name in factors),
        padding=step.extents(given[0]) if given else step.sizes("padding", [0, 0] * len(spatial)),
    )
    zero = as_num(0, Tensor((), image.element)).value
    image = padded(step, image, zero, [window.edges for window in (Window(), *windows, Window())])
    batch, *lengths, channels = image.shaped.shape
    places = [window.count(step, length) for window, length in zip(windows, lengths, strict=True)]

    by_feature, by_batch = (step.attribute(f"{n}_group_count", 1) for n in ("feature", "batch"))
    if min(by_feature, by_batch) != 1:
        raise Malformed("one group count must be 1, and the other 1 or more")
    groups, group = by_feature * by_batch, axis(0)
    batch, share = _share(step, batch, by_batch), _share(step, features, groups)
    step.facts.require_equal(channels, depth * by_feature)

    # A reversed window meets the kernel's elements in reverse.
    reversal = step.integers("window_reversal", ()) or [0] * len(spatial)
    index = [
        size - 1 - axis(1 + n) if is_reversed else axis(1 + n)
        for n, (size, is_reversed) in enumerate(zip(sizes, reversal, strict=True))
    ]
    index += [axis(len(spatial) + 1), group * share + axis(len(spatial) + 2)]
    weights = hlo.view(kernel, (Extent.of(groups), *sizes, depth, share), index)

    def patches(slides: list[Window], counts: list[Extent]) -> Value:
        """[group, batch, places..., window..., depth]"""
        index = [axis(1) + group * batch * int(by_batch > 1)]
        index += [w.index(axis(2 + n), axis(2 + len(spatial) + n)) for n, w in enumerate(slides)]
        index.append(axis(2 + 2 * len(spatial)) + group * depth * int(by_feature > 1))
        shape = Extent.of(groups), batch, *counts, *(w.size for w in slides), depth
        return hlo.view(image, shape, index)

    outer: Labels = ["group", "batch", *spatial]
    inner: Labels = [*(("window", n) for n in spatial), "depth"]
    if windows and _overlaps(windows[-1]) and not has_few_columns(share):
        # Neighbouring patches along the last axis can share their memory, if that axis is the
        # outermost of the window. The copy is then smaller by the window's width.
        slices = patches([*windows[:-1], Window()], [*places[:-1], lengths[-1]])
        left, inner = _joined(slices, len(outer), windows[-1], places[-1]), ["patch"]
        last = len(spatial)
        weights = transposed(weights, [0, last, *range(1, last), last + 1, last + 2])
        weights = reshape(weights, (Extent.of(groups), left.shaped.shape[-1], share))
    else:
        left = patches(windows, places)
    right: Term = weights, ["group", *inner, "feature"]
    result = _contract(step, (left, outer + inner), right, [*outer[1:], "group", "feature"])
    result = reshape(result, (batch, *places, share * groups))
    return arranged(result, ["b", *spatial, "f"], result_layout)


def _overlaps(window: Window) -> bool:
    return window.dilation == ONE and ((window.size - window.stride).static or 0) > 0


def _joined(slices: Value, rank: int, window: Window, count: Extent) -> Value:
    """[outer..., length, slice...] as [outer..., count, patch]: a patch is a window of slices."""
    shape = slices.shaped.shape
    outer, each = shape[: rank - 1], product(shape[rank:])
    flat = reshape(slices, (*outer, shape[rank - 1] * each))
    index = [*map(axis, range(rank - 1)), axis(rank - 1) * window.stride * each + axis(rank)]
    return hlo.view(flat, (*outer, count, window.size * each), index)
