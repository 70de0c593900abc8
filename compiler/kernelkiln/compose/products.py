"""Matrix products."""

from __future__ import annotations

from kernelkiln.dialects import arith, hlo
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import axis
from kernelkiln.ir.types import BOOL, F32


def matmul(a: Value, b: Value) -> Value:
    """[batch..., m, k] by [batch..., k, n], with the same batch axes and element type."""
    *batch, m, k = a.shaped.shape
    rank, element = len(batch), a.element
    shape = (*batch, m, b.shaped.shape[-1], k)
    shared, (i, j, inner) = [axis(n) for n in range(rank)], (axis(rank + n) for n in range(3))
    if element in arith.HALVES:
        a, b = (arith.elementwise("math.cast", operand, to=F32) for operand in (a, b))
    times, plus = ("arith.and", "arith.or") if element is BOOL else ("arith.mul", "arith.add")
    terms = arith.elementwise(
        times, hlo.view(a, shape, [*shared, i, inner]), hlo.view(b, shape, [*shared, inner, j])
    )
    (total,) = hlo.reduce([terms], [rank + 2], [0], lambda x, y: [arith.elementwise(plus, *x, *y)])
    return total if total.element is element else arith.elementwise("math.cast", total, to=element)
