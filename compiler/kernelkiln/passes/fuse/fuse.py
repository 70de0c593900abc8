"""Fuse views and elementwise ops into their consumers, and stitch the reductions of a row together.

    %m = hlo.reduce %x {axes = [1]}
    %b = hlo.view %m {index = [$0]}
    %y = arith.sub %x, %b
becomes
    %y = fuse.region %x {reduced = [1], reads = [[$0, $1]], writes = [[$0, $1]]} {
    ^bb0(%element: f32):
      %m = fuse.reduce %element
      %d = arith.sub %element, %m
      fuse.yield %d
    }

The bodies of branches and loops are fused in the same way, each by itself.
"""

from __future__ import annotations

from kernelkiln.diagnostics import Location
from kernelkiln.dialects import arith, builtin, fuse, hlo
from kernelkiln.ir.core import Op, Region, Value, building, insert, types_of
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.rewriter import merge_duplicates, remove_dead_ops, substitute
from kernelkiln.passes.fuse.fusion_groups import Group, find_groups, operand_indices
from kernelkiln.passes.fuse.fusion_order import thin_out


def fuse_ops(module: builtin.Module) -> None:
    remove_dead_ops(module.region)
    for function in module.functions:
        _fuse(function.region, function.location, function)
    for op in module.region.find(fuse.Fused):
        merge_duplicates(op.region)
        thin_out(op.region)
    remove_dead_ops(module.region)


def _fuse(region: Region, location: Location | None, function: builtin.Func) -> None:
    for op in region.ops:
        for inner in () if op.isolated else op.regions:
            _sink_views(inner)
            _fuse(inner, op.location, function)
    _drop_unused(region)
    groups, terminator = find_groups(region, function), region.ops[-1]
    stored: dict[Value, Value] = {}
    region.ops = []
    with building(region) as cursor:
        for group in groups:
            if isinstance(group.alone, hlo.View):
                insert(group.alone.clone(stored))  # Later groups may fuse the original.
                continue
            if group.alone:
                substitute(insert(group.alone), stored)
                continue
            for op in reversed(group.preludes):
                substitute(insert(op), stored)
            cursor.location = group.steps[0][0].location if group.steps else location
            values = [value for value, _ in group.writes]
            values[: len(group.updates)] = [update.result for update in group.updates[:1]]
            stored.update(zip(values, _build_region(group, values, stored), strict=True))
        substitute(insert(terminator), stored)


def _sink_views(region: Region) -> None:
    """Views and splats from outside are repeated inside, where they can fuse and need no memory.

    A table's strides must go with its addresses: outside, the same view may be stored densely.
    """
    kinds = hlo.View | hlo.Splat | hlo.Addresses | hlo.Stride
    copies: dict[Value, Value] = {}
    sunk: list[Op] = []

    def sink(value: Value) -> None:
        if isinstance(value.op, kinds) and value not in copies:
            sink(value.op.operands[0])
            sunk.append(value.op.clone(copies))

    for value in region.free_values():
        sink(value)
    for op in region.ops:
        substitute(op, copies)
    region.ops[:0] = sunk


def _drop_unused(region: Region) -> None:
    """Remove the originals of sunk views and splats, if nothing uses them any more."""
    if any(op.regions and not op.isolated for op in region.ops):
        remove_dead_ops(region)


def _build_region(group: Group, results: list[Value], stored: dict[Value, Value]) -> list[Value]:
    reads, writes = list(group.reads), [index for _, index in group.writes]
    for number, update in enumerate(group.updates):
        writes[number] = tuple(entry.at(writes[number]) for entry in update.index)
    reads[:0] = [(first.operands[0], writes[0]) for first in group.updates[-1:]]
    body = Region(value.element for value, _ in reads)
    elements = dict(zip(reads, body.args, strict=True))
    scalars: dict[Value, Value] = {}
    with building(body):
        for op, index in reversed(group.steps):
            if isinstance(op, hlo.Splat):
                computed = [_scalar(op.operands[0], body, scalars)]
            else:
                at = operand_indices(group, op, index)
                computed = _on_elements(
                    op, [elements[u] for u in zip(op.operands, at, strict=True)]
                )
            elements.update(zip(((result, index) for result in op.results), computed, strict=True))
        fuse.Yield.build([elements[write] for write in group.writes])
    space, reduced = _without_idle_rows(group)
    return fuse.Fused.build(
        [*(stored.get(value, value) for value, _ in reads), *scalars],
        types_of(results),
        [body],
        space=space,
        reduced=reduced,
        reads=tuple(index for _, index in reads),
        writes=tuple(writes),
        **({"updates": len(group.updates)} if group.updates else {}),
    ).results


def _scalar(outer: Value, body: Region, scalars: dict[Value, Value]) -> Value:
    if isinstance(outer.op, arith.Constant):
        return insert(outer.op.clone({})).result
    if outer not in scalars:
        scalars[outer] = Value(outer.type)
        body.args.append(scalars[outer])
    return scalars[outer]


def _on_elements(op: Op, operands: list[Value]) -> list[Value]:
    if isinstance(op, hlo.View):
        return operands
    elements = [result.element for result in op.results]
    if isinstance(op, hlo.Reduce):
        attrs = {key: own for key, own in op.attrs.items() if key not in ("axes", "of_products")}
        regions = [op.region.clone({})]
        scalar_op: Op = fuse.Reduce(
            fuse.Reduce.name, operands, elements, attrs, regions, op.location
        )
    elif isinstance(op, hlo.Scan):
        regions = [op.region.clone({})]
        scalar_op = fuse.Scan(fuse.Scan.name, operands, elements, {}, regions, op.location)
    else:
        scalar_op = type(op)(op.name, operands, elements, dict(op.attrs), (), op.location)
    return insert(scalar_op).results


def _without_idle_rows(group: Group) -> tuple[Shape, tuple[int, ...]]:
    """The group's axes, without any that were added for a reduction that went to another group."""
    spans = {frozenset(n for entry in index for n in entry.axes()) for _, index in group.writes}
    if group.reductions or len(spans) > 1:
        return group.space, group.reduced
    return group.space[: len(spans.pop())], ()
