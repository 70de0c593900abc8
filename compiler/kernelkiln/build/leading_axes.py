"""Whether a function treats each point of its `...` axes apart, so that `vmap` can add one to them.

It reads a function as it was imported. A value is *mixed* if it may depend on more than one point,
on a point's position, or on how many there are. The answer is no wherever that is not plain.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kernelkiln.dialects import arith, builtin, hlo, matmul, mem
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import Extent, Lead, Shape, axis
from kernelkiln.ir.types import Shaped

_POINT_BY_POINT = (
    arith.Elementwise, hlo.Splat, hlo.Empty, hlo.Copy, hlo.Addresses, hlo.Reshape, hlo.Scan,
    mem.Gather, matmul.OfTensors,
)  # fmt: skip


def treats_leading_axes_apart(function: builtin.Func) -> bool:
    if "written" in function.attrs or not any(map(_lead_of, function.region.args)):
        return False
    mixed: set[Value] = set()
    for op in function.region.body:
        if _keeps_apart(op, mixed):
            continue
        # An index is out of range in a batch exactly if it is in one of its calls.
        is_index_check = isinstance(op, hlo.Check) and op.status == "BAD_INDEX" and not op.exception
        if not (op.pure or is_index_check):
            return False
        mixed.update(op.results)
    return mixed.isdisjoint(function.region.yielded)


def _keeps_apart(op: Op, mixed: set[Value]) -> bool:
    # The last operand of a procedure only tells how much work there is.
    uses = op.operands[:-1] if isinstance(op, hlo.Procedure) else op.uses()
    if not mixed.isdisjoint(uses) or any(map(_counts_points, _named_extents(op))):
        return False
    nested = [inner for region in op.regions for inner in region.walk()]
    if any(_counts_points(extent) for inner in nested for extent in _named_extents(inner)):
        return False
    values = [*uses, *op.results, *(result for inner in nested for result in inner.results)]
    if not any(map(_lead_of, values)) or isinstance(op, hlo.Stride):
        return True
    if not op.results or not all(map(_lead_of, op.results)):
        return False
    if isinstance(op, hlo.View):
        return _stays_at_its_point(op.operands[0], op.index)
    if isinstance(op, hlo.Update):
        base, window = op.operands
        return _lead_of(base) == _lead_of(window) and _stays_at_its_point(base, op.index)
    if isinstance(op, hlo.Procedure):
        pairs = zip(op.tensors, op.indices, strict=True)
        has_lead = bool(op.space) and all(op.space[0].lead == _lead_of(r) for r in op.results)
        return has_lead and all(_stays_at_its_point(tensor, index) for tensor, index in pairs)
    if isinstance(op, hlo.Reshape):
        return _lead_of(op.operands[0]) == _lead_of(op.result)
    return 0 not in op.axes if isinstance(op, hlo.Reduce) else isinstance(op, _POINT_BY_POINT)


def _stays_at_its_point(tensor: Value, index: Shape) -> bool:
    """For an index from a space whose first axis is `...`."""
    if _lead_of(tensor) and index[0] != axis(0):
        return False
    return all(0 not in entry.axes() for entry in index[bool(_lead_of(tensor)) :])


def _lead_of(value: Value) -> Lead | None:
    return value.type.lead if isinstance(value.type, Shaped) else None


def _counts_points(extent: Extent) -> bool:
    return any(isinstance(atom, Lead) for atom in extent.atoms())


def _named_extents(op: Op) -> Iterator[Extent]:
    """Those of its results and attributes, but for a `...` that stands as a first axis."""
    for result in op.results:
        if isinstance(result.type, Shaped):
            yield from result.type.named_shape
    for name, value in op.attrs.items():
        is_space = isinstance(op, hlo.Procedure) and name == "space" and value and value[0].lead
        yield from _extents_in(value[1:] if is_space else value)


def _extents_in(value: Any) -> Iterator[Extent]:
    if isinstance(value, Extent):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _extents_in(item)
