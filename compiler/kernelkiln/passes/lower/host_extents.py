"""Computes symbolic extents in a host program, from the descriptors of its arguments."""

from __future__ import annotations

from functools import reduce

from kernelkiln import abi
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import builtin, ptr, seqll
from kernelkiln.dialects.num import Num, i64
from kernelkiln.ir.core import Region, building
from kernelkiln.ir.extent import Atom, Call, Extent, Lead, Monomial, Symbol, Variable
from kernelkiln.ir.types import Shaped
from kernelkiln.passes.variables import FUNCTIONS, compute


class HostExtents:
    """An extent of the signature is computed once, in `entry`, which runs before all else.

    Sums and products are checked. A broadcast argument can be of any size, and an extent that
    wrapped around would give a buffer too small for what is written to it.

    An extent with variables is computed where it is used, which may be a hot loop. Its sums and
    constant multiples are checked only where it gives a buffer its size.
    """

    def __init__(self, function: builtin.Func, descriptors: list[Num], entry: Region) -> None:
        self._entry, self._location = entry, function.location
        self._axes: dict[Atom, tuple[Num, int]] = {}
        self._owners: dict[str, Num] = {}
        self._leads: dict[Lead, Num] = {}
        self._values: dict[Extent, Num] = {}
        self._bound: dict[Variable, Num] = {}
        for argument, descriptor in zip(function.region.args, descriptors, strict=True):
            if isinstance(memref := argument.type, Shaped):
                self._owners |= dict.fromkeys(memref.lead.sized if memref.lead else (), descriptor)
                for number, extent in enumerate(memref.named_shape):
                    if isinstance(extent.atom, Symbol):
                        self._axes.setdefault(extent.atom, (descriptor, number))

    def bind(self, variable: Variable, number: Num) -> None:
        self._bound[variable] = number

    def value(self, extent: Extent, *, is_size: bool = False) -> Num:
        if not (variables := extent.variables()):
            return self._at_entry(extent)
        if unbound := variables - self._bound.keys():
            raise CompileError(f"{min(map(str, unbound))} is used unbound", self._location)
        add, multiply = seqll.AddExtents.call, seqll.ComputeRange.call
        if is_size:
            return compute(extent, self._bound, self._at_entry, add, multiply, multiply)
        return compute(extent, self._bound, self._at_entry, multiply=multiply)

    def _at_entry(self, extent: Extent) -> Num:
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
            return FUNCTIONS[atom.function](self.value(atom.left), self.value(atom.right))
        if atom not in self._axes:
            raise self._unbound(atom)
        return seqll.Size.call(*self._axes[atom])

    def _unbound(self, atom: Atom) -> CompileError:
        return CompileError(f"no parameter has the extent {atom}", self._location)
