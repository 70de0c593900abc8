"""Compute just the elements that a gather takes, so that its table need not be stored.

    %t = arith.sub %x, <%total, broadcast>
    %y = mem.gather <%t at [$0, %label]>
becomes
    %y = arith.sub <%x at [$0, %label]>, %total

Along a short axis every element is at hand in any case, so selects pick among them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from kernelkiln.compose import movement
from kernelkiln.dialects import arith, builtin, hlo, mem
from kernelkiln.dialects.num import Num, select
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ONE, ZERO, Shape, exact_quotient, product
from kernelkiln.passes.gathers import steps_of
from kernelkiln.passes.movement.flow import Flow, computed_again, rewrite_flows

_MOST_SELECTS = 8
_MOST_LEAVES = 12
_COSTLIEST = 100
"""Beside a costlier formula, storing the table hardly shows."""
_COMPLEX_COST = 6


def pick_elements(module: builtin.Module) -> None:
    rewrite_flows(module, mem.Gather, lambda flow: partial(_picked, flow))


@dataclass(frozen=True)
class _Pick:
    table: Value
    index: Shape
    steps: dict[int, Value]
    valid: Value

    @property
    def shape(self) -> Shape:
        return self.valid.shaped.shape

    def gathered(self) -> Value:
        """From what the table is a view of, which may lack the axes of the steps."""
        table, index, steps = self.table, self.index, {n: Num(s) for n, s in self.steps.items()}
        if isinstance(view := table.op, hlo.View):
            table, index = view.operands[0], tuple(entry.at(index) for entry in view.index)
            terms = [
                [
                    own * movement.filled(self.shape, at.step(n))
                    for n, own in steps.items()
                    if n in at.axes()
                ]
                for at in view.index
            ]
            steps = {n: sum(own[1:], own[0]) for n, own in enumerate(terms) if own}
        if not steps:
            return hlo.view(table, self.shape, index)
        return movement.gather(table, self.shape, index, steps, Num(self.valid))


def picks_from_formula(op: Op) -> bool:
    return _pick_of(op) is not None


def _pick_of(op: Op) -> _Pick | None:
    """If it takes only a small part of a computed table."""
    if not (isinstance(op, mem.Gather) and not op.has_borders and (found := steps_of(op))):
        return None
    pick = _Pick(*found, op.operands[0])
    ratio = exact_quotient(product(pick.table.shaped.shape), product(pick.shape))
    is_few = ratio is not None and ratio != ONE and not pick.table.shaped.lead
    return pick if is_few and isinstance(pick.table.op, arith.Elementwise) else None


def _picked(flow: Flow, op: Op) -> list[Value] | None:
    pick = _pick_of(op)
    if not (pick and pick.table.op in flow.free):
        return None
    picked = _selected(pick) or _recomputed(flow, pick)
    return [select(Num(pick.valid), Num(picked), 0).value] if picked else None


def _selected(pick: _Pick) -> Value | None:
    if len(pick.steps) != 1:
        return None
    ((along, steps),) = pick.steps.items()
    count = pick.table.shaped.shape[along].static or 0
    if not 1 < count <= _MOST_SELECTS or pick.index[along] != ZERO:
        return None

    def at(place: int) -> Num:
        index = [entry + place * (n == along) for n, entry in enumerate(pick.index)]
        return Num(hlo.view(pick.table, pick.shape, index))

    chosen = at(0)
    for place in range(1, count):
        chosen = select(Num(steps).eq(place), at(place), chosen)
    return chosen.value


def _recomputed(flow: Flow, pick: _Pick) -> Value | None:
    formula, size = flow.formula(pick.table), product(pick.table.shaped.shape)
    if not formula or len(formula.leaves) > _MOST_LEAVES:
        return None
    if formula.cost * (_COMPLEX_COST if pick.table.element.kind == "c" else 1) > _COSTLIEST:
        return None
    for leaf in formula.leaves:
        source = leaf.op.operands[0] if isinstance(leaf.op, hlo.View) else leaf
        if not flow.is_in_memory(source) and exact_quotient(product(source.shaped.shape), size):
            return None  # That would be stored in the table's place.
    known = {leaf: replace(pick, table=leaf).gathered() for leaf in formula.leaves}
    return computed_again(pick.table, pick.shape, known)
