"""Which elements an op reads or writes, be it a load, a store or a whole-array statement."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelkiln.dialects import matmul, memref, seq
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import identity
from kernelkiln.passes.aliases import arrays_in, base_of
from kernelkiln.passes.effects import written_by
from kernelkiln.passes.loops.analysis.integers import Integers
from kernelkiln.passes.loops.analysis.polynomials import Polynomial

ON_ARRAYS = (seq.Dispatch, matmul.OfBuffers, seq.Read, seq.Check)


@dataclass(frozen=True, eq=False)
class Touch:
    op: Op
    array: Value
    indices: list[Polynomial] | None
    """None if it may be any element. Each axis of a view is a variable."""
    writes: bool


def touches(op: Op, integers: Integers) -> Iterator[Touch]:
    if isinstance(op, memref.Access):
        indices = [integers[index] for index in op.indices]
        yield Touch(op, op.array, indices, isinstance(op, memref.Store))
    elif isinstance(op, ON_ARRAYS):
        written = written_by(op)
        for array in arrays_in(op.operands):
            yield Touch(op, base_of(array), _window(array, op, integers), array in written)


def _window(array: Value, op: Op, integers: Integers) -> list[Polynomial] | None:
    space = array.shaped.shape
    index, has_lead = identity(space), bool(array.shaped.lead)
    while isinstance(array.op, seq.View):
        index = tuple(entry.at(index) for entry in array.op.index)
        array = array.op.operands[0]
        has_lead |= bool(array.shaped.lead)
    return None if has_lead or array is not base_of(array) else integers.of_index(index, space, op)
