"""An array's bytes as another type: `view` and `byteswap`. All targets are little-endian."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from inspect import isclass
from typing import Any

import numpy as np

from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.aliases import TracedView, indexed_view
from kernelkiln.frontend.numpy.operands import require, scalar_of
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.frontend.refusals import describe, needs_rank, unsupported
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis, call, identity
from kernelkiln.ir.types import BOOL, Scalar


def _unsigned(size: int) -> Scalar:
    return scalar_of(f"u{size}")


def _part(element: Scalar) -> Scalar:
    return scalar_of(np.empty(0, element.dtype).real.dtype) if element.kind == "c" else element


def _words(x: Num, size: int) -> list[Num]:
    """Of a scalar or of each element of a tensor: its pieces of `size` bytes, the lowest first."""
    if x.element.kind == "c":
        return [word for part in arith.parts(x.value) for word in _words(Num(part), size)]
    own = _unsigned(x.element.size)
    bits = x.to(own) if x.element is BOOL else x.bitcast(own)
    return [(bits >> 8 * at if at else bits).to(_unsigned(size)) for at in range(0, own.size, size)]


def _joined(words: Sequence[Num], element: Scalar) -> Num:
    if element.kind == "c":
        half = len(words) // 2
        parts = (_joined(own, _part(element)).value for own in (words[:half], words[half:]))
        return Num(arith.elementwise("arith.complex", *parts))
    wide, size = [word.to(_unsigned(element.size)) for word in words], words[0].element.size
    bits = reduce(
        operator.or_, (word << 8 * size * n if n else word for n, word in enumerate(wide))
    )
    return bits.ne(0) if element is BOOL else bits.bitcast(element)


def _recast(run: Sequence[Num], element: Scalar) -> list[Num]:
    """Neighbouring elements, as those of another type that fill the same bytes."""
    size = min(_part(run[0].element).size, _part(element).size)
    words, count = [word for x in run for word in _words(x, size)], element.size // size
    return [_joined(words[at : at + count], element) for at in range(0, len(words), count)]


def _recast_rows(x: Value, shape: Shape, element: Scalar) -> Value:
    def every(step: int, first: int) -> list[Extent]:
        return [*identity(shape)[:-1], axis(len(shape) - 1) * step + first]

    if x.element.size == element.size:
        return _recast([Num(x)], element)[0].value
    if count := element.size // x.element.size:
        run = [Num(hlo.view(x, shape, every(count, first))) for first in range(count)]
        return _recast(run, element)[0].value
    rows, pieces = hlo.empty(shape, element), _recast([Num(x)], element)
    for first, piece in enumerate(pieces):
        rows = hlo.update(rows, piece.value, every(len(pieces), first))
    return rows


class BitsView(TracedView):
    """One of bools is read-only, since it cannot keep a byte other than 0 and 1."""

    def __init__(self, whole: Traced, shape: Shape, element: Scalar) -> None:
        own, is_writable = (
            whole.extents,
            element is not BOOL and getattr(whole, "is_writable", True),
        )
        super().__init__(
            whole,
            lambda old: _recast_rows(old, shape, element),
            (lambda old, new: _recast_rows(new, own, old.element)) if is_writable else None,
        )
        self.order, self.merges = whole.order, whole.element.size > element.size

    @property
    def reaches_elements(self) -> bool:
        return not self.has_lead and getattr(self.whole, "reaches_elements", True)

    def read_element(self, indices: Sequence[Num]) -> Num:
        self._require_in_scope()
        places, which = self._located(indices)
        first, *others = _recast([*map(self.whole.read_element, places)], self.element)
        for number, other in enumerate(others, 1):
            first = select(which.eq(number), other, first)
        return first

    def write_element(self, scalar: Num, indices: Sequence[Num]) -> None:
        self._require_in_scope()
        self._writer()
        (places, which), run = self._located(indices), [scalar]
        if self.merges:
            old = _recast([self.whole.read_element(places[0])], self.element)
            run = [select(which.eq(number), scalar, own) for number, own in enumerate(old)]
        for place, new in zip(places, _recast(run, self.whole.element), strict=True):
            self.whole.write_element(new, place)

    def _located(self, indices: Sequence[Num]) -> tuple[list[list[Num]], Num]:
        """The elements of the whole that hold one of its own, and which piece of them that is."""
        own, theirs = self.element.size, self.whole.element.size
        if own == theirs:
            return [list(indices)], i64(0)
        *outer, last = indices
        if own < theirs:
            return [[*outer, last // (theirs // own)]], last % (theirs // own)
        return [[*outer, last * (own // theirs) + n] for n in range(own // theirs)], i64(0)


@handles((Traced, "view"))
def view(array: Traced, dtype: Any = None, type: Any = np.ndarray) -> Traced:
    if isclass(dtype) and issubclass(dtype, np.ndarray):
        dtype, type = None, dtype
    if type is not np.ndarray:
        raise unsupported(f"a view as a {type.__name__}")
    if dtype is not None and not np.dtype(dtype).isnative:
        raise source.error("a view in another byte order is not supported", "use .byteswap()")
    element, shape = array.element if dtype is None else scalar_of(dtype), array.extents
    if element is array.element:
        result = indexed_view(array, shape, identity(shape))
    else:
        result = BitsView(array, _resized(array, element), element)
    result.is_fortran = array.is_fortran
    return result.as_array() if array.is_array else Traced(result.value)


def _resized(array: Traced, element: Scalar) -> Shape:
    shape, own = array.extents, array.element.size
    if own == element.size:
        return shape
    if not shape or shape[-1].lead:
        what = "a view with another size of element"
        raise needs_rank(what) if shape else source.error(f"{what} needs an axis")
    if not _has_contiguous_rows(array):
        raise source.error(
            "a view with another size of element needs a contiguous last axis", "view a .copy()"
        )
    if own > element.size:
        return *shape[:-1], shape[-1] * (own // element.size)
    count = Extent.of(element.size // own)
    last = call("floordiv", shape[-1], count)
    complaint = f"the rows of {describe(shape, array.element.name)} are no whole {element.name}s"
    require(last * count - shape[-1], complaint)
    return *shape[:-1], last


def _has_contiguous_rows(array: Traced) -> bool:
    if array.order is Order.CONTIGUOUS or array.extents[-1] == ONE:
        return True
    if isinstance(array, BitsView):
        return _has_contiguous_rows(array.whole)
    if not (isinstance(array, TracedView) and array.index):
        return False
    *outer, last = (entry.step(len(array.extents) - 1) for entry in array.index)
    return last == ONE and set(outer) <= {ZERO} and _has_contiguous_rows(array.whole)


@handles((Traced, "byteswap"))
def byteswap(array: Traced, inplace: bool = False) -> Traced:
    size, words = _part(array.element).size, _words(Num(array.value), 1)
    turned = [word for at in range(0, len(words), size) for word in words[at : at + size][::-1]]
    value = _joined(turned, array.element).value
    if inplace:
        array.overwrite(value)
        return array
    return Traced(value).as_array() if array.is_array else Traced(value)
