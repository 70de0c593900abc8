"""Sums of products, over axes that have labels as in `einsum`."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping

from kernelkiln.compose import movement
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.matmul import ELEMENTS, OfTensors
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent, Shape, axis, product
from kernelkiln.ir.types import BOOL, F32, I32, I64, Scalar, Tensor

Labels = list[Hashable]
Term = tuple[Value, Labels]

_FEW_COLUMNS = 3
"""With so few, each element of the left factor is used too little to be worth any copy."""
_TINY_DEPTH = 4
"""As of points or colours. To store the results takes longer than to make them."""
_FEW_STEPS = 128
_FEW_STEPS_CONVERTED = 4096
"""For the types whose factors would first be copied."""
_SHORT_SIDE = 8


class Algebra:
    """All the terms have one type, which is no 16-bit float. Axes of extent 1 broadcast."""

    def __init__(self, extents: Mapping[Hashable, Extent]) -> None:
        self._extents = extents

    def spread(self, term: Term, labels: Labels) -> Value:
        """A view with these axes. It repeats along new labels, and a repeated one is a diagonal."""
        tensor, own = term
        return hlo.view(tensor, self._shape(labels), [axis(labels.index(label)) for label in own])

    def total(self, term: Term, needed: Labels) -> Term:
        """Sums over the labels that are not needed."""
        labels = self._in_order(term[1])
        tensor = self.spread(term, labels)
        if axes := [number for number, label in enumerate(labels) if label not in needed]:
            plus = "arith.or" if tensor.element is BOOL else "arith.add"
            tensor = hlo.reduce_by(plus, tensor, axes, 0)
        return tensor, [label for label in labels if label in needed]

    def multiply(self, a: Term, b: Term, needed: Labels) -> Term:
        a, b = self.total(a, needed + b[1]), self.total(b, needed + a[1])
        labels = self._in_order(a[1] + b[1])
        inner = [label for label in labels if label not in needed]
        rows, columns = (
            [x for x in own if x not in other] for own, other in ((a[1], b[1]), (b[1], a[1]))
        )
        is_batch = len(labels) > len(rows + inner + columns)
        if self._is_thin(rows, inner, columns, a[0].element, is_batch=is_batch):
            labels = self._in_order([x for x in needed if x in labels] + inner)
            times = "arith.and" if a[0].element is BOOL else "arith.mul"
            terms = arith.elementwise(times, self.spread(a, labels), self.spread(b, labels))
            sums, kept = self.total((terms, labels), needed)
            if isinstance(sums.op, hlo.Reduce):
                sums.op.of_products = True
            return sums, kept
        inner = _as_windows_lie(_as_windows_lie(inner, b), a)
        # Further rows and columns become batch axes, which needs no copy.
        row, column = self._side(rows), self._side(columns)
        batch = [label for label in labels if label not in row + column + inner]
        kept = batch + row + column

        def matmul(x: Value, y: Value) -> Value:
            left = self._matrices((x, a[1]), batch, row, inner)
            right = self._matrices((y, b[1]), batch, inner, column)
            result = Tensor((*left.shaped.shape[:-1], right.shaped.shape[-1]), x.element)
            whole = OfTensors.build([left, right], [result]).result
            return movement.reshape(whole, self._shape(kept))

        return _in_any_type(matmul, a[0], b[0]), kept

    def _is_thin(
        self, rows: Labels, inner: Labels, columns: Labels, element: Scalar, *, is_batch: bool
    ) -> bool:
        """Whether it is known to reuse too little for blocking to pay. A reduction also fuses."""
        m, k, n = (product(self._shape(labels)) for labels in (rows, inner, columns))
        if any(self._extents[label].lead for label in inner):
            return True
        few = _FEW_STEPS if element in ELEMENTS else _FEW_STEPS_CONVERTED
        shorter, longer = sorted(map(_at_most, (m, n)))
        # A batch of large results may be attention's scores, which must stay a product.
        is_shallow = _at_most(k) <= _TINY_DEPTH and (shorter <= _TINY_DEPTH or not is_batch)
        is_tiny = is_shallow or _at_most(m * k * n) <= few
        is_tiny |= max(_at_most(k), shorter) < _SHORT_SIDE < longer
        return 1 in (m.static, k.static) or _at_most(n) <= _FEW_COLUMNS or is_tiny

    def _side(self, labels: Labels) -> Labels:
        """The one that becomes an axis of the matrices: the last, unless that is short."""
        named = [label for label in reversed(labels) if not self._extents[label].lead]
        return sorted(named, key=lambda x: -min(_at_most(self._extents[x]), _SHORT_SIDE))[:1]

    def _matrices(self, term: Term, batch: Labels, rows: Labels, columns: Labels) -> Value:
        own = [label for label in batch if label in term[1]]
        sides = product(self._shape(rows)), product(self._shape(columns))
        merged = movement.reshape(self.spread(term, own + rows + columns), self._shape(own) + sides)
        places = [*map(batch.index, own), len(batch), len(batch) + 1]
        return hlo.view(merged, self._shape(batch) + sides, [axis(place) for place in places])

    def _shape(self, labels: Labels) -> Shape:
        return tuple(self._extents[label] for label in labels)

    def _in_order(self, labels: Labels) -> Labels:
        """Each once, with `...` first."""
        return sorted(dict.fromkeys(labels), key=lambda label: not self._extents[label].lead)


def _as_windows_lie(inner: Labels, term: Term) -> Labels:
    """Windows are read in place, so the depth should run through them in the order of memory."""
    tensor, labels = term
    view = tensor.op
    if not (isinstance(view, hlo.View) and any(len(entry.axes()) > 1 for entry in view.index)):
        return inner
    places = {labels[n]: place for place, entry in enumerate(view.index) for n in entry.axes()}
    return sorted(inner, key=lambda label: places.get(label, -1))


def _at_most(extent: Extent) -> float:
    return math.inf if extent.static is None else extent.static


def _in_any_type(matmul: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """`matmul` takes only the types of `ELEMENTS`."""
    element = a.element
    if element in ELEMENTS:
        return matmul(a, b)
    if element.kind == "c":
        (ar, ai), (br, bi) = (
            [_mapped(f"arith.{part}", z) for part in ("real", "imag")] for z in (a, b)
        )
        real = Num(matmul(ar, br)) - Num(matmul(ai, bi))
        imaginary = Num(matmul(ar, bi)) + Num(matmul(ai, br))
        return arith.elementwise("arith.complex", real.value, imaginary.value)
    # Integers wrap, so their low bits are the same in any wider type, signed or not.
    wide = F32 if element is BOOL else I64 if element.bits > I32.bits else I32
    return cast_under_views(matmul(cast_under_views(a, wide), cast_under_views(b, wide)), element)


def cast_under_views(tensor: Value, element: Scalar) -> Value:
    """Like `arith.cast`, but a broadcast stays one."""
    return tensor if tensor.element is element else _mapped("math.cast", tensor, to=element)


def _mapped(name: str, tensor: Value, **attrs: Scalar) -> Value:
    """An elementwise op beneath any broadcast or sliding window, which would be stored in full."""
    view = tensor.op
    if isinstance(view, hlo.View):
        source, shape = view.operands[0], tensor.shaped.shape
        if len(shape) > min(len(view.axes()), len(source.shaped.shape)):
            return hlo.view(_mapped(name, source, **attrs), shape, view.index)
    return arith.elementwise(name, tensor, **attrs)
