"""Turn the small dispatches inside loops into loops of loads and stores.

    scf.for %i = ... {
      seq.dispatch %x, %y {access = ["read", "write"]} {<body>}    // over [$size0]
becomes
    scf.for %i = ... {
      scf.if <$size0 is at most 1024> {
        scf.for %j = 0 to <$size0> { memref.store <body of memref.load %x, %j>, %y, %j }
      } else {
        seq.dispatch %x, %y ...

A dispatch costs about 100 ns before its first element. One of a static size needs no test. A
program that is native anyway has its tiny dispatches inlined outside loops too. On a GPU a
recurrence becomes loops as well, and so gets a thread for each row.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod

from kernelkiln.dialects import arith, builtin, matmul, memref, scf, seq
from kernelkiln.dialects.num import Num, i64
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Op, Region, Value, insert
from kernelkiln.ir.extent import Extent, Shape
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import base_of
from kernelkiln.passes.loops.inlining import as_dispatches, inline_dispatch, size_of
from kernelkiln.passes.loops.native import is_native
from kernelkiln.passes.variables import extent_of

_TINY = 16
"""So few points are inlined whatever they cost."""
_MOST_ON_A_GPU = 64
_MOST_WORK = 8192
"""In simple instructions. Beside more, the cost of a dispatch hardly shows."""
_MOST_POINTS = 1024
_MOST_IN_SHORT_ROWS = 128
"""With several axes. A dispatch joins their rows, and loops do not."""
_MOST_TERMS = 256
"""Of reductions. Without vectors a float sum adds them one by one, as a kernel's lane may."""
_MOST_STEPS = 64
"""Of a procedure, whose points would run in lockstep as a kernel."""
_LARGEST_TESTED = 96
"""In ops. A larger body is not worth compiling twice."""
_MOST_IN_A_LIGHT_LOOP = 12
"""Dispatches. A single loop with more is one of few turns over large arrays."""
_BUDGET = 800
"""Of such ops in one program, which bounds the time of its build."""


def inline_dispatches(module: builtin.Module) -> None:
    for function in module.functions:
        if function.device in ("cpu", "gpu") and _Inlining(function).run():
            if function.device == "cpu":
                convert_partially(function, {seq.Read: _read, seq.Check: _check})
            merge_duplicates(function.region)
            remove_dead_ops(function.region)


@dataclass(frozen=True)
class _Site:
    op: seq.Dispatch | matmul.OfBuffers
    loops: tuple[Op, ...]
    """Those around it, from the outermost."""

    @property
    def space(self) -> Shape:
        if isinstance(self.op, seq.Dispatch):
            return self.op.arrays[0].shaped.shape
        a, _, product = self.op.operands
        return (*product.shaped.shape, a.shaped.shape[-1])

    @property
    def recurs(self) -> bool:
        return isinstance(self.op, seq.Dispatch) and self.op.recurs

    @property
    def steps(self) -> Value | None:
        return self.op.operands[-1] if self.op.attrs.get("serial") else None

    @property
    def points(self) -> int | None:
        """If their number is static. A procedure's steps count as points."""
        factors = [extent.static for extent in self.space]
        if self.steps:
            factors.append(_static(self.steps))
        return None if None in factors else prod(int(factor or 0) for factor in factors)

    @property
    def most_points(self) -> int:
        if self.steps:
            return _MOST_STEPS
        if isinstance(self.op, matmul.OfBuffers) or self.op.reduced:
            most = _MOST_TERMS
        else:
            has_short_rows = sum(extent.static is None for extent in self.space) > 1
            most = _MOST_IN_SHORT_ROWS if has_short_rows else _MOST_POINTS
        cost = len(self.op.operands) + sum(map(arith.cost_of, self.op.region.ops))
        return max(_TINY, min(most, _MOST_WORK // cost))


class _Inlining:
    def __init__(self, function: builtin.Func) -> None:
        self._function = function
        self._sites = _sites(function.region, ())
        self._chosen: dict[Op, _Site] = {}

    def run(self) -> bool:
        """Whether it has inlined anything."""
        others = [site for site in self._sites if not site.recurs]
        in_loops = [site for site in others if site.loops]
        if self._function.device == "gpu":
            self._chosen = {site.op: site for site in self._sites if site.recurs}
            self._choose_static(in_loops, lambda site: _MOST_ON_A_GPU)
        else:
            self._choose_static(in_loops, lambda site: site.most_points)
            self._choose_tested(in_loops)
            if self._chosen or is_native(self._function):
                self._choose_static(others, lambda site: _TINY)
        if not self._chosen:
            return False
        convert_partially(
            self._function, {seq.Dispatch: self._inline, matmul.OfBuffers: self._inline}
        )
        return True

    def _choose_static(self, sites: list[_Site], most: Callable[[_Site], int]) -> None:
        for site in sites:
            is_large_procedure = site.steps and size_of(site.op) > _LARGEST_TESTED
            if site.points is not None and site.points <= most(site) and not is_large_procedure:
                self._chosen[site.op] = site

    def _choose_tested(self, sites: list[_Site]) -> None:
        """The arrays of a single loop are seldom small, unless it walks through rows or slices."""
        sites = [s for s in sites if not any(loop.attrs.get("over_blocks") for loop in s.loops)]
        left, counts = _BUDGET, Counter(site.loops for site in sites)
        light = (site for site in sites if counts[site.loops] <= _MOST_IN_A_LIGHT_LOOP)
        walking = {site.loops for site in light if _takes_a_slice(site)}
        likely = (site for site in sites if len(site.loops) > 1 or site.loops in walking)
        likely = (site for site in likely if not site.loops[-1].attrs.get("stays_scalar"))
        for site in sorted(likely, key=lambda site: -len(site.loops)):
            size = size_of(site.op)
            if site.points is None and _may_be_short(site) and size <= min(left, _LARGEST_TESTED):
                self._chosen[site.op] = site
                left -= size

    def _inline(self, op: seq.Dispatch | matmul.OfBuffers) -> list[Value] | None:
        if not (site := self._chosen.pop(op, None)):
            return None

        def loops() -> list[Num]:
            for dispatch in [op] if isinstance(op, seq.Dispatch) else as_dispatches(op):
                inline_dispatch(dispatch)
            return []

        def as_it_is() -> list[Num]:
            insert(op)
            return []

        if site.points is None and self._function.device == "cpu":
            scf.choose(_is_short(site), loops, as_it_is)
        else:
            loops()
        return []


def _sites(region: Region, loops: tuple[Op, ...]) -> list[_Site]:
    sites = []
    for op in region.ops:
        if isinstance(op, seq.Dispatch | matmul.OfBuffers):
            arrays = [value for value in op.uses() if isinstance(value.type, MemRef)]
            is_narrow = (
                isinstance(op, matmul.OfBuffers) and arrays[0].element not in matmul.ELEMENTS
            )
            is_special = is_narrow or op.attrs.get("has_teams")
            if not (is_special or any(base_of(a).shaped.lead or a.shaped.lead for a in arrays)):
                sites.append(_Site(op, loops))
        elif not isinstance(op, seq.Tiled):
            for inner in op.regions:
                sites += _sites(
                    inner, (*loops, op) if isinstance(op, scf.For | scf.While) else loops
                )
    return sites


def _may_be_short(site: _Site) -> bool:
    unknown = sum(extent.static is None for extent in site.space)
    known = prod(extent.static for extent in site.space if extent.static is not None)
    known *= (site.steps and _static(site.steps)) or 1
    return known << unknown <= site.most_points


def _takes_a_slice(site: _Site) -> bool:
    """Along one axis of an array, at a place or of a length that the program computes."""
    unknown = [extent for extent in site.space if extent.static is None]
    if site.steps or len(unknown) != 1:
        return False
    views = (value for value in site.op.operands if isinstance(value.type, MemRef))
    arrays = [own for own in views if seq.access_to(own) == "read" and seq.varying_axes(own)]
    moves = any(entry.variables() for array in arrays for entry in _entries(array.op))
    shapes = (base_of(array).shaped.shape for array in arrays)
    has_fixed_array = any(not any(map(Extent.variables, shape)) for shape in shapes)
    return moves or (has_fixed_array and any(map(Extent.variables, unknown)))


def _entries(op: Op | None) -> list[Extent]:
    return [*op.index, *_entries(op.operands[0].op)] if isinstance(op, seq.View) else []


def _is_short(site: _Site) -> Num:
    """Each factor is tested too, so that a product that wraps around does no harm."""
    factors = [Num(extent_value(extent)) for extent in site.space if extent.static is None]
    factors += [Num(site.steps)] if site.steps else []
    most = site.most_points // max(1, prod(e.static for e in site.space if e.static is not None))
    tested = factors + [reduce(operator.mul, factors)] * (len(factors) > 1)
    return reduce(operator.and_, (number <= most for number in tested))


def _static(number: Value) -> int | None:
    return None if (extent := extent_of(number)) is None else extent.static


def _read(op: seq.Read) -> list[Value]:
    return [_only_element(op.operands[0])]


def _check(op: seq.Check) -> list[Value] | None:
    condition, *words = op.operands
    if not isinstance(condition.type, MemRef):
        return None
    return seq.Check.build([_only_element(condition), *words], **op.attrs).results


def _only_element(buffer: Value) -> Value:
    return memref.load(buffer, [i64(0)] * len(buffer.shaped.shape)).value
