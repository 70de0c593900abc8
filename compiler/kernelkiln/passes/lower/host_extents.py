"""Computes symbolic extents in a host program, from the descriptors of its arguments."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from kernelkiln import abi
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import builtin, ptr, seqll
from kernelkiln.dialects.num import Num, i64, larger, smaller
from kernelkiln.ir.core import Region, building
from kernelkiln.ir.extent import Atom, Call, Extent, Lead, Monomial, Symbol
from kernelkiln.ir.types import Shaped
from kernelkiln.mathlib import integer

_FUNCTIONS: dict[str, Callable[[Num, Num], Num]] = {
    "floordiv": integer.floor_divide,
    "mod": integer.remainder,
    "min": smaller,
    "max": larger,
}


class HostExtents:
    """Each extent is computed once, in `entry`, which runs before all else.

    Sums and products are checked. A broadcast argument can be of any size, and an extent that
    wrapped around would give a buffer too small for what is written to it.
    """

    def __init__(self, function: builtin.Func, descriptors: list[Num], entry: Region) -> None:
        self._entry, self._location = entry, function.location
        self._axes: dict[Atom, tuple[Num, int]] = {}
        self._owners: dict[str, Num] = {}
        self._leads: dict[Lead, Num] = {}
        self._values: dict[Extent, Num] = {}
        for argument, descriptor in zip(function.region.args, descriptors, strict=True):
            if isinstance(memref := argument.type, Shaped):
                self._owners |= dict.fromkeys(memref.lead.sized if memref.lead else (), descriptor)
                for number, extent in enumerate(memref.named_shape):
                    if isinstance(extent.atom, Symbol):
                        self._axes.setdefault(extent.atom, (descriptor, number))

    def value(self, extent: Extent) -> Num:
        if extent not in self._values:
            with building(self._entry):
                terms = [self._term(monomial, factor) for monomial, factor in extent.terms]
                self._values[extent] = reduce(seqll.AddExtents.call, terms) if terms else i64(0)
        return self._values[extent]

    def lead(self, lead: Lead) -> Num:
        """A `kk_buffer` with the shape of these `...` axes."""
        if lead not in self._leads:
            if not self._owners.keys() >= {*lead.sized, *lead.ranked}:
                raise self._unbound(lead)
            buffers = [self._owners[name] for name in lead.sized + lead.ranked]
            with building(self._entry):
                storage = ptr.stack(abi.LEAD_STORAGE_BYTES)
                self._leads[lead] = seqll.Broadcast.call(
                    storage, len(lead.sized), len(buffers), ptr.words(buffers)
                )
        return self._leads[lead]

    def _term(self, monomial: Monomial, factor: int) -> Num:
        factors = [*map(self._atom, monomial)]
        if factor != 1 or not factors:
            factors.append(i64(factor))
        return reduce(seqll.ComputeRange.call, factors)

    def _atom(self, atom: Atom) -> Num:
        if isinstance(atom, Lead):
            return seqll.Count.call(self.lead(atom))
        if isinstance(atom, Call):
            return _FUNCTIONS[atom.function](self.value(atom.left), self.value(atom.right))
        if atom not in self._axes:
            raise self._unbound(atom)
        return seqll.Size.call(*self._axes[atom])

    def _unbound(self, atom: Atom) -> CompileError:
        return CompileError(f"no parameter has the extent {atom}", self._location)
