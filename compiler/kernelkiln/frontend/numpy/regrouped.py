"""Reshapes that merge `...` with other axes, or make it of them."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import variables
from kernelkiln.frontend.handlers import is_nested
from kernelkiln.frontend.numpy.aliases import TracedView, in_row_major
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.refusals import needs_rank
from kernelkiln.ir.core import building
from kernelkiln.ir.extent import Shape, product


class Regrouped(TracedView):
    def __init__(self, whole: Traced, shape: Shape) -> None:
        super().__init__(
            whole,
            lambda old: hlo.reshape(old, shape),
            lambda old, new: hlo.reshape(new, old.shaped.shape),
        )

    @property
    def reaches_elements(self) -> bool:
        return not self._origin.has_lead

    @property
    def _origin(self) -> Traced:
        return self.whole._origin if isinstance(self.whole, Regrouped) else self.whole

    def read_element(self, indices: Sequence[Num]) -> Num:
        if self._origin.has_lead:
            return super().read_element(indices)
        return self._origin.read_element(in_row_major(self._origin.extents, self.extents)(indices))

    def write_element(self, scalar: Num, indices: Sequence[Num]) -> None:
        if self._origin.has_lead and not is_nested():
            return super().write_element(scalar, indices)
        if self._origin.has_lead:
            _store_flat(self._origin)
        place = in_row_major(self._origin.extents, self.extents)(indices)
        return self._origin.write_element(scalar, place)


def _store_flat(array: Traced) -> None:
    """A store cannot index `...`. So the array gets one axis, and its old shape is a view."""
    if type(array) is not Traced or array.is_in_memory or array.owners.arguments:
        raise needs_rank("a store to one element of this array, in a branch or a loop,")
    flat, viewers = array.detached(), array.viewers
    with building(array.scope.home.region):
        flat._value = hlo.reshape(array.value, (product(map(variables.counted, array.extents)),))
        flat.viewers = []
        array.become(Regrouped(flat, array.extents))
    array.scope, array.order, array.viewers = flat.scope, flat.order, viewers
