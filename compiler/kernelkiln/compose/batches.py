"""Turns all the leading axes of a tensor into one that a loop can run over, and back."""

from __future__ import annotations

from contextlib import ExitStack

from kernelkiln.compose import movement
from kernelkiln.compose.procedures import Cursor, procedure
from kernelkiln.dialects import hlo, scf
from kernelkiln.dialects.num import Num
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, axis, product


def without_lead(x: Value, count: Extent) -> Value:
    """`count` is an ordinary extent with the value of its `...`."""
    lead, *item = x.shaped.shape

    def copy_item(cursors: list[Cursor]) -> None:
        into, own, place = cursors
        into = into.moved(0, place.read())
        with ExitStack() as nest:
            for number, extent in enumerate(item, 1):
                at = nest.enter_context(scf.loop(0, Num(extent_value(extent))))
                into, own = into.moved(number, at), own.moved(number, at)
            into.write(own.read())

    corner = [ZERO] * len(item)
    arrays = [
        (hlo.empty((count, *item), x.element), [ZERO, *corner]),
        (x, [axis(0), *corner]),
        (hlo.positions((lead,)), [axis(0)]),
    ]
    return procedure((lead,), arrays, 1, copy_item, product(item))[0]


def with_lead(x: Value, lead: Extent) -> Value:
    """Its first axis has as many elements as `lead`."""
    shape = (lead, *x.shaped.shape[1:])
    index = [ZERO, *map(axis, range(1, len(shape)))]
    return movement.gather(x, shape, index, {0: movement.iota(shape, 0)})
