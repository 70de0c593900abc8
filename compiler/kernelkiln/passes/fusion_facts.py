"""What fusion needs to know of each tensor, from the ops that lead up to it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import count

from kernelkiln.dialects import arith, hlo, mem
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import ZERO, Extent, Shape, identity, without_units
from kernelkiln.ir.types import Tensor

_COST_CEILING = 1000
_COST_OF_A_ROW = 2
"""For an element of a gather that takes whole rows, which is a plain load."""
_COST_OF_PACKING = 6
LONGEST_UNROLLED = 16
MOST_CHANNELS = 16
"""Of an array that is sorted in registers."""
MOST_STACKED = 36
"""The channels of a tensor whose short axes are written out, as in a matrix of 6 by 6."""


@dataclass(frozen=True)
class Facts:
    cost: int = 0
    """The cost of computing an element from stored values, reductions and scans."""
    sources: int = 0
    """A bit for each stored tensor that it depends on. With none, it is one scalar."""
    row: Shape | None = None
    """If each element comes from reducing one row, the shape of that row."""
    views: int = 0
    """A bit for each view that it is an elementwise function of."""
    cost_when_cut: int = 0
    """Its cost, if rolls and pads become views."""
    is_index: bool = False
    """It is an integer or a truth that depends only on positions and scalars."""
    picks_rows: bool = False
    """It is an integer or a truth that stays the same along a long last axis, and so is free."""
    has_borders: bool = False
    """Each element comes from a roll or a pad of about the same size, which no stencil shares."""


def can_fuse(op: Op) -> bool:
    """Any other op runs by itself, in its turn, with its operands in memory."""
    kinds = arith.Elementwise | mem.Gather | mem.Note | hlo.View | hlo.Splat | hlo.Combining
    return isinstance(op, kinds) and isinstance(op.results[0].type, Tensor)


def is_short(extent: Extent) -> bool:
    """Whether code may be written out for each position along an axis of this extent."""
    return 1 < (extent.static or 0) <= LONGEST_UNROLLED


def tensors_in(values: list[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, Tensor)]


def row_of(op: hlo.Reduce) -> Shape:
    shape = op.operands[0].shaped.shape
    row = without_units(tuple(shape[number] for number in op.axes))
    op.require(row, "reduces nothing: run simplify first")
    return row


def gather_facts(region: Region) -> dict[Value, Facts]:
    bits, view_bits = ((1 << bit for bit in count()) for _ in range(2))
    facts = {v: Facts(sources=next(bits)) for v in tensors_in(region.args + region.free_values())}
    viewed = Counter(op.operands[0] for op in region.ops if isinstance(op, hlo.View))
    for op in region.body:
        if not can_fuse(op):
            is_index = isinstance(op, hlo.Positions)
            facts |= {v: Facts(0, next(bits), is_index=is_index) for v in tensors_in(op.results)}
            continue
        known = [facts[operand] for operand in tensors_in(op.operands)]
        sources = views = 0
        for each in known:
            sources, views = sources | each.sources, views | each.views
        row = next((each.row for each in known if each.row), None)
        cost = min(arith.cost_of(op) + sum(each.cost for each in known), _COST_CEILING)
        is_index = op.results[0].element.kind in "biu" and all(each.is_index for each in known)
        own = 0 if is_index else 1 if op.attrs.get("has_borders") else arith.cost_of(op)
        when_cut = min(own + sum(each.cost_when_cut for each in known), _COST_CEILING)
        has_borders = op.attrs.get("has_borders") or any(each.has_borders for each in known)
        if isinstance(op, hlo.Combining):
            row = row_of(op) if isinstance(op, hlo.Reduce) else None
            cost, sources, views = 0, sources or next(bits), 0
            when_cut, is_index, has_borders = 0, False, False
        elif not sources:
            cost = when_cut = 0
        elif isinstance(op, hlo.View):
            has_borders &= _repeats_nothing(op) and viewed[op.operands[0]] == 1
            if row and len(op.axes()) < len(without_units(op.result.shaped.shape)):
                cost = when_cut = 0  # It is computed once for a row, or else stored.
            if _is_transposed(op) and not (op.operands[0].op and can_fuse(op.operands[0].op)):
                cost += _COST_OF_PACKING
            row, views = row if _only_rearranges(op) else None, next(view_bits)
        if picks_rows := _picks_rows(op, known):
            cost = 0
        elif isinstance(op, mem.Gather) and known[0].picks_rows and known[2].picks_rows:
            cost = _COST_OF_A_ROW
        found = Facts(cost, sources, row, views, when_cut, is_index, picks_rows, has_borders)
        facts.update(dict.fromkeys(op.results, found))
    return facts


def _picks_rows(op: Op, operands: list[Facts]) -> bool:
    shape = op.results[0].shaped.shape
    if op.results[0].element.kind not in "bi" or not shape:
        return False
    if isinstance(op, hlo.View):
        is_long = not (shape[-1].is_unit or is_short(shape[-1]))
        return is_long and len(shape) - 1 not in op.axes()
    is_light = isinstance(op, arith.Elementwise) and arith.cost_of(op) <= _COST_OF_A_ROW
    return isinstance(op, hlo.Splat) or (is_light and all(each.picks_rows for each in operands))


def _is_transposed(view: hlo.View) -> bool:
    own, shape = view.operands[0].shaped.shape, view.result.shaped.shape
    if len(own) < 2 or len(shape) < 2 or is_short(own[-1]) or is_short(shape[-1]):
        return False
    return bool(view.index[-1].axes()) and any(
        len(shape) - 1 in at.axes() for at in view.index[:-1]
    )


def _repeats_nothing(view: hlo.View) -> bool:
    axes = [number for entry in view.index for number in entry.axes()]
    is_plain = all(len(entry.axes()) < 2 for entry in view.index)
    return is_plain and len(axes) == len(without_units(view.result.shaped.shape))


def _only_rearranges(view: hlo.View) -> bool:
    old, new = view.operands[0].shaped.shape, view.result.shaped.shape
    moving = [Counter(e for e in index if e != ZERO) for index in (view.index, identity(new))]
    return Counter(without_units(old)) == Counter(without_units(new)) and moving[0] == moving[1]
