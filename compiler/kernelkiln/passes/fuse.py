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

Every result of the function becomes a result of its own of some region.
"""

from __future__ import annotations

from collections import defaultdict

from kernelkiln.diagnostics import Location
from kernelkiln.dialects import arith, builtin, fuse, hlo
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.rewriter import merge_duplicates, remove_dead_ops
from kernelkiln.passes.fusion_groups import Group, find_groups, is_stored_already, operand_indices


def fuse_ops(module: builtin.Module) -> None:
    for function in module.functions:
        region = function.region
        groups, returned = find_groups(region), region.yielded
        fused = arith.Elementwise | hlo.View | hlo.Splat | hlo.Reduce
        region.ops = [op for op in region.body if not isinstance(op, fused)]
        copies: dict[Value, list[Value]] = defaultdict(list)
        for group in groups:
            with building(region, _location(group) or function.location):
                results = _build_region(group, copies)
            for (value, _), result in zip(group.writes, results, strict=True):
                copies[value].append(result)
        with building(region, function.location):
            builtin.Return.build([copies[value].pop() for value in returned])
    for op in module.region.find(fuse.Fused):
        merge_duplicates(op.region)
    remove_dead_ops(module.region)


def _location(group: Group) -> Location | None:
    return group.steps[0][0].location if group.steps else None


def _build_region(group: Group, copies: dict[Value, list[Value]]) -> list[Value]:
    body = Region(value.element for value, _ in group.reads)
    elements = dict(zip(group.reads, body.args, strict=True))
    scalars: dict[Value, Value] = {}
    with building(body):
        for op, index in reversed(group.steps):
            if isinstance(op, hlo.Splat):
                results = [_scalar(op.operands[0], body, scalars)]
            else:
                at = operand_indices(group, op, index)
                results = _on_elements(op, [elements[u] for u in zip(op.operands, at, strict=True)])
            elements.update(zip(((result, index) for result in op.results), results, strict=True))
        fuse.Yield.build([elements[write] for write in group.writes])
    space, reduced = _without_idle_rows(group)
    return fuse.Fused.build(
        [*(v if is_stored_already(v) else copies[v][0] for v, _ in group.reads), *scalars],
        [value.type for value, _ in group.writes],
        [body],
        space=space,
        reduced=reduced,
        reads=tuple(index for _, index in group.reads),
        writes=tuple(index for _, index in group.writes),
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
        attrs, regions = {"identities": op.identities}, [op.region.clone({})]
        scalar_op: Op = fuse.Reduce(
            fuse.Reduce.name, operands, elements, attrs, regions, op.location
        )
    else:
        scalar_op = type(op)(op.name, operands, elements, dict(op.attrs), (), op.location)
    return insert(scalar_op).results


def _without_idle_rows(group: Group) -> tuple[Shape, tuple[int, ...]]:
    """A group may have made room for a reduction that went elsewhere in the end."""
    spans = {frozenset(n for entry in index for n in entry.axes()) for _, index in group.writes}
    if group.reductions or len(spans) > 1:
        return group.space, group.reduced
    return group.space[: len(spans.pop())], ()
