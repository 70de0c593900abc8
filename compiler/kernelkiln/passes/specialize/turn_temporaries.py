"""On the CPU, lay a temporary with short rows out column by column, if its work goes by columns.

    %t = seq.alloc_heap : memref<?x?xf32, #kk.shape<m, n>>
gains
    {turned_below = 48}

This is the change from an array of structures to a structure of arrays. The lanes then lie along
the long axis, so that slicing, rolling or reducing a row takes no shuffle, no mask and no packing.
The temporaries that meet in a dispatch are a *family*, and are turned together or not at all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from kernelkiln.dialects import builtin, scf, seq
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import identity, static_count, without_units
from kernelkiln.passes.aliases import STRUCTURED, Aliases, arrays_in
from kernelkiln.passes.sequence.overlaps import in_base

_SHORT_ROW = 48
"""In elements. Each column is a stream of its own, and main memory serves only so many."""
_STATIC_ROW_IN_STRIPS = 160
"""A strip's own temporaries never reach main memory."""
_PACKED_ROW = 13
"""Shorter rows are packed in any case, unless a dispatch takes them whole."""
_FEWEST_ROWS = 128
_LEAST_GAIN = 2
"""The dispatches that gain, for each that must transpose."""
_USUAL_TURNS = 8
_INDIFFERENT = (
    *STRUCTURED, scf.Parallel, scf.Yield, seq.Addresses, seq.Data, seq.Dealloc, seq.Release,
    seq.Stride, seq.View,
)  # fmt: skip


def turn_temporaries(module: builtin.Module) -> None:
    for function in (function for function in module.functions if function.device == "cpu"):
        _Families(function.region).turn()


class _Families:
    def __init__(self, region: Region) -> None:
        self._aliases, self._family = Aliases(region), dict[Value, frozenset[Value]]()
        self._fixed: set[Value] = set()
        shared = (op.regions[0] for op in region.find(scf.Parallel))
        strips = (own for own in shared if any(op.over_strips for op in own.find(scf.For)))
        self._of_strips = {op.result for own in strips for op in own.find(seq.AllocHeap)}
        self._work: list[tuple[seq.Dispatch, int]] = []
        for op, times in _counted(region, 1):
            if isinstance(op, seq.Dispatch) and not op.serial:
                self._work.append((op, times))
                self._join([own for own in op.arrays if self._is_temporary(own)])
                tables = (own for own in op.arrays if seq.access_to(own) == "position")
                self._fixed.update(*map(self._roots, tables))
            elif not isinstance(op, _INDIFFERENT):
                self._fixed.update(*map(self._roots, arrays_in(op.uses())))
        self._gains = Counter[frozenset[Value]]()
        self._losses = Counter[tuple[frozenset[Value], int]]()
        """For rows up to each of the two lengths."""
        for op, times in self._work:
            self._weigh(op, times)

    def turn(self) -> None:
        for family, gain in self._gains.items():
            lengths = (_SHORT_ROW, _PACKED_ROW) if self._fixed.isdisjoint(family) else ()
            limit = next((n for n in lengths if gain >= _LEAST_GAIN * self._losses[family, n]), 0)
            for buffer in family:
                row, own = static_count(buffer.shaped.shape[1:]) or 0, limit
                if row and limit == _SHORT_ROW and buffer in self._of_strips:
                    own = _STATIC_ROW_IN_STRIPS
                if buffer.op and row < own:
                    buffer.op.attrs["turned_below"] = own
        for array in (array for op, _ in self._work for array in op.arrays):
            if isinstance(array.op, seq.View) and any(map(_is_turned_if_large, self._roots(array))):
                array.op.is_turned = True

    def _roots(self, array: Value) -> set[Value]:
        """Without the zero that stands for the outside of a pad."""
        return {root for root in self._aliases.roots(array) if root.shaped.shape}

    def _is_temporary(self, array: Value) -> bool:
        roots = self._roots(array)
        return bool(roots) and all(isinstance(r.op, seq.AllocHeap) and _has_rows(r) for r in roots)

    def _join(self, arrays: list[Value]) -> None:
        roots = [root for array in arrays for root in self._roots(array)]
        family = frozenset(roots).union(*(self._family.get(root, ()) for root in roots))
        self._family |= dict.fromkeys(family, family)

    def _weigh(self, op: seq.Dispatch, times: int) -> None:
        own = [array for array in op.arrays if self._is_temporary(array)]
        if not own:
            return
        family = self._family[next(iter(self._roots(own[0])))]
        wide = (array for array in op.arrays if len(seq.varying_axes(array)) > 1)
        # One channel of an array is packed in any case.
        if others := [array for array in wide if array not in own and not _is_channel(array)]:
            self._losses[family, _SHORT_ROW] += times
            if not op.reduced and any(map(_takes_whole_rows, others)):
                self._losses[family, _PACKED_ROW] += times
        elif op.reduced or not all(map(_takes_whole_rows, own)):
            self._gains[family] += times


def _counted(region: Region, times: int) -> Iterator[tuple[Op, int]]:
    """Each op of the host program, and about how often it goes over all rows."""
    for op in region.ops:
        if op.attrs.get("is_array_statement"):
            continue  # It stands in for a dispatch where that is tiny.
        yield op, times
        is_loop = isinstance(op, scf.For | scf.While) and not op.attrs.get("over_strips")
        for inner in op.regions if isinstance(op, (*STRUCTURED, scf.Parallel)) else ():
            yield from _counted(inner, times * (_USUAL_TURNS if is_loop else 1))


def _has_rows(buffer: Value) -> bool:
    shape = buffer.shaped.shape
    is_low = shape[0].lead or (shape[0].static or _FEWEST_ROWS) < _FEWEST_ROWS
    return not is_low and len(without_units(shape)) > 1


def _is_turned_if_large(buffer: Value) -> bool:
    return seq.may_be_turned(buffer) and static_count(buffer.shaped.shape[1:]) is not None


def _is_channel(array: Value) -> bool:
    _, index = in_base(array, identity(array.shaped.shape))
    return index[-1].static is not None


def _takes_whole_rows(array: Value) -> bool:
    space = array.shaped.shape
    buffer, index = in_base(array, identity(space))
    return (buffer.shaped.shape[1:], index[1:]) == (space[1:], identity(space)[1:])
