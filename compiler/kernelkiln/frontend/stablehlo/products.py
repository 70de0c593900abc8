"""Dot products and convolutions, all as batched matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.compose.movement import reshape
from kernelkiln.compose.products import matmul
from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import as_num
from kernelkiln.frontend.stablehlo.elementwise import cast
from kernelkiln.frontend.stablehlo.importer import Step
from kernelkiln.frontend.stablehlo.movement import padded, transposed
from kernelkiln.frontend.stablehlo.program import Malformed
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.frontend.stablehlo.windows import Window, windows_of
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, Extent, axis, call, product
from kernelkiln.ir.types import Tensor


def _contract(step: Step, a: Value, b: Value, batched: int, summed: int) -> Value:
    """[batch..., rows..., summed...] by [batch..., summed..., columns...]."""
    own = a.shaped.shape
    batch, rows, inner = own[:batched], own[batched : len(own) - summed], own[len(own) - summed :]
    columns = b.shaped.shape[batched + summed :]
    b = step.facts.conform(b, batch + inner + columns)
    left = reshape(cast(a, step.element), (*batch, product(rows), product(inner)))
    right = reshape(cast(b, step.element), (*batch, product(inner), product(columns)))
    return reshape(matmul(left, right), batch + rows + columns)


@imports("dot_general")
def _dot_general(step: Step) -> Value:
    def roles(side: str, operand: Value) -> tuple[list[int], list[int], list[int]]:
        rank = len(operand.shaped.shape)
        batch = step.axes(f"{side}_batching_dimensions", rank, ())
        summed = step.axes(f"{side}_contracting_dimensions", rank, ())
        return batch, [n for n in range(rank) if n not in batch + summed], summed

    a, b = step.operands
    (batch, rows, summed), (b_batch, columns, b_summed) = roles("lhs", a), roles("rhs", b)
    if (len(batch), len(summed)) != (len(b_batch), len(b_summed)):
        raise Malformed("both operands need as many batching axes, and as many contracting ones")
    a, b = transposed(a, batch + rows + summed), transposed(b, b_batch + b_summed + columns)
    return _contract(step, a, b, len(batch), len(summed))


@imports("dot")
def _dot(step: Step) -> Value:
    a, b = step.operands
    return _contract(step, a, b, 0, 1)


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

    # The patches are [group, batch, places..., window..., depth].
    reversal = step.integers("window_reversal", ()) or [0] * len(spatial)
    index = [axis(1) + group * batch * int(by_batch > 1)]
    for n, (window, is_reversed) in enumerate(zip(windows, reversal, strict=True)):
        within = axis(2 + len(spatial) + n)
        index.append(window.index(axis(2 + n), window.size - 1 - within if is_reversed else within))
    index.append(axis(2 + 2 * len(spatial)) + group * depth * int(by_feature > 1))
    patches = hlo.view(image, (Extent.of(groups), batch, *places, *sizes, depth), index)
    index = [
        *(axis(1 + n) for n in range(len(spatial) + 1)),
        group * share + axis(len(spatial) + 2),
    ]
    weights = hlo.view(kernel, (Extent.of(groups), *sizes, depth, share), index)

    result = _contract(step, patches, weights, 1, len(spatial) + 1)
    result = transposed(result, [*range(1, len(spatial) + 2), 0, len(spatial) + 2])
    result = reshape(result, (batch, *places, share * groups))
    return arranged(result, ["b", *spatial, "f"], result_layout)
