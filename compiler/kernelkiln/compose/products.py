"""Matrix products."""

from __future__ import annotations

import math

from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.matmul import ELEMENTS, OfTensors
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import axis
from kernelkiln.ir.types import BOOL, F32, Scalar, Tensor

_FEW_COLUMNS = 3
_FEW_STEPS = 128


def matmul(a: Value, b: Value) -> Value:
    """[batch..., m, k] by [batch..., k, n], with the same batch axes and element type."""
    element = a.element
    if element in arith.HALVES:
        return _cast(matmul(_cast(a, F32), _cast(b, F32)), element)
    if element not in ELEMENTS or _is_thin(a, b):
        return _as_reduction(a, b)
    shape = (*a.shaped.shape[:-1], b.shaped.shape[-1])
    return OfTensors.build([a, b], [Tensor(shape, element)]).result


def _cast(tensor: Value, element: Scalar) -> Value:
    """Beneath a broadcast, which would otherwise be stored in full."""
    view = tensor.op
    if isinstance(view, hlo.View) and len(view.axes()) < len(tensor.shaped.shape):
        return hlo.view(_cast(view.operands[0], element), tensor.shaped.shape, view.index)
    return arith.elementwise("math.cast", tensor, to=element)


def _is_thin(a: Value, b: Value) -> bool:
    """Whether it is known to reuse too little for packing to pay. A reduction also fuses."""
    *batch, m, k, n = (
        math.inf if extent.static is None else extent.static
        for extent in (*a.shaped.shape, b.shaped.shape[-1])
    )
    is_one_row = all(size == 1 for size in (*batch, m))
    return is_one_row or k == 1 or n <= _FEW_COLUMNS or m * n * k <= _FEW_STEPS


def _as_reduction(a: Value, b: Value) -> Value:
    *batch, m, k = a.shaped.shape
    rank, shape = len(batch), (*batch, m, b.shaped.shape[-1], k)
    shared, (i, j, inner) = [axis(n) for n in range(rank)], (axis(rank + n) for n in range(3))
    times, plus = ("arith.and", "arith.or") if a.element is BOOL else ("arith.mul", "arith.add")
    terms = arith.elementwise(
        times, hlo.view(a, shape, [*shared, i, inner]), hlo.view(b, shape, [*shared, inner, j])
    )
    return hlo.reduce([terms], [rank + 2], [0], lambda x, y: [arith.elementwise(plus, *x, *y)])[0]
