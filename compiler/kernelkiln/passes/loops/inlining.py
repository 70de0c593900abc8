"""Writes a dispatch out as loops of loads and stores, for any device."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import prod

from kernelkiln.dialects import arith, fuse, hlo, matmul, mem, memref, ptr, scf, seq
from kernelkiln.dialects.num import Num, as_num, i64, nums, select, values
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Op, Region, Value, building, cursor, inline, insert
from kernelkiln.ir.extent import ZERO, Extent, identity
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, F32, F64
from kernelkiln.passes.aliases import base_of
from kernelkiln.passes.buffers import view
from kernelkiln.passes.loops.lower_accesses import address_of

_MOST_UNROLLED_POINTS = 16
_MOST_UNROLLED_OPS = 256

_Point = dict[int, Num]
"""A position along some of the axes."""
_Known = dict[Value, Value]
_Turn = Callable[[_Point, list[Num]], Sequence[Num]]
_Use = Callable[[_Known, _Point, list[Num]], Sequence[Num]]


def size_of(op: Op) -> int:
    """How many ops a copy of it has."""
    return len(op.operands) + sum(1 for _ in op.regions[0].walk())


def inline_dispatch(op: seq.Dispatch) -> None:
    """Build the loops where `building` points. The dispatch must have no `...`."""
    _Inliner(op).run()


def as_dispatches(op: matmul.OfBuffers) -> list[seq.Dispatch]:
    """The same work as a reduction and any epilogue. Only the views that they need are built."""
    a, _, product = op.operands
    space = (*product.shaped.shape, a.shaped.shape[-1])
    *batch, row, column, step = identity(space)
    indices = (*batch, row, step), (*batch, step, column), (*batch, row, column)
    arrays = [view(array, space, index) for array, index in zip(op.operands, indices, strict=True)]
    element = product.element
    body, add = Region([element] * 2), Region([element] * 2)
    with building(add):
        hlo.Yield.build([arith.elementwise("arith.add", *add.args)])
    with building(body):
        term = arith.elementwise("arith.mul", *body.args)
        total = fuse.Reduce.build([term], [element], [add], identities=(element.dtype.type(0),))
        fuse.Yield.build(total.results)
    with building(Region()):
        access, reduced = ("read", "read", "write"), (len(space) - 1,)
        reduction = seq.Dispatch.build(arrays, (), [body], access=access, reduced=reduced)
    mapping: dict[Value, Value] = {}
    for own in op.region.body:
        if not isinstance(own, seq.Dispatch):
            insert(own.clone(mapping))
    return [reduction, *(epilogue.clone(mapping) for epilogue in op.region.find(seq.Dispatch))]


class _Inliner:
    """Like a kernel, it stores each point's results after its last load of that point."""

    def __init__(self, op: seq.Dispatch) -> None:
        self._op, self._space = op, op.arrays[0].shaped.shape
        self._body = _with_reads_in_order(op).region
        count = op.read_count
        self._arrays = dict(zip(self._body.args[:count], op.arrays[:count], strict=True))
        self._scalars = dict(zip(self._body.args[count:], op.scalars, strict=True))
        self._writes = list(zip(self._body.yielded, op.arrays[count:], strict=True))
        points = prod(extent.static or 1 for extent in self._space)
        self._unrolls = (
            points <= _MOST_UNROLLED_POINTS and points * size_of(op) <= _MOST_UNROLLED_OPS
        )

    def run(self) -> None:
        parallel = [axis for axis in range(len(self._space)) if axis not in self._op.reduced]
        if not self._op.recurs:
            self._fold(parallel, {}, [], self._row if self._op.reduced else self._point)
            return
        with scf.when(_value(self._space[self._op.reduced[0]]) > 0):
            self._fold(parallel, {}, [], self._recurrence)

    def _fold(
        self, axes: Sequence[int], at: _Point, first: list[Num], turn: _Turn, in_order: bool = False
    ) -> list[Num]:
        if not axes:
            return list(turn(at, first))
        axis, *inner = axes
        extent = self._space[axis]

        def step(position: Num, carried: list[Num]) -> list[Num]:
            return self._fold(inner, at | {axis: position}, carried, turn)

        if extent.static is not None and (self._unrolls or extent.static <= 1):
            for position in range(extent.static):
                first = step(i64(position), first)
            return first
        results = scf.fold(0, _value(extent), 1, first, step)
        if not in_order:
            cursor().ops[-1].attrs["reorders" if first else "independent"] = True
        return results

    def _fold_row(
        self, wanted: list[Value], known: _Known, at: _Point, first: list[Num], use: _Use
    ) -> list[Num]:
        """`use` gets the wanted values at each point. Scans carry their totals beside its own."""
        needed, reduced = self._slice(wanted, known), sorted(self._op.reduced)
        scans = dict.fromkeys(value.op for value in needed if isinstance(value.op, fuse.Scan))
        totals = [result for op in scans for result in op.results]

        def turn(point: _Point, carried: list[Num]) -> list[Num]:
            here, before = dict(known), dict(zip(totals, carried[len(first) :], strict=True))
            for op in scans:
                self._compute(self._slice(op.operands, here), here, point)
                terms = [here[value] for value in op.operands]
                combined = inline(op.region, [*values(map(before.__getitem__, op.results)), *terms])
                for result, term, total in zip(op.results, terms, combined, strict=True):
                    here[result] = select(point[reduced[0]].eq(0), Num(term), Num(total)).value
            self._compute(self._slice(wanted, here), here, point)
            return [*use(here, point, carried[: len(first)]), *nums(here[own] for own in totals)]

        unused = [as_num(0, total.element) for total in totals]
        return self._fold(reduced, at, first + unused, turn, bool(scans))[: len(first)]

    def _point(self, at: _Point, nothing: list[Num]) -> list[Num]:
        elements = [self._element(array, at) for array in self._arrays.values()]
        results = inline(self._body, [*elements, *self._scalars.values()])
        for result, (_, array) in zip(results, self._writes, strict=True):
            self._store(result, array, at)
        return nothing

    def _recurrence(self, at: _Point, nothing: list[Num]) -> list[Num]:
        carries, known = self._body.find(fuse.Carry), dict(self._scalars)
        states, following = ([op.operands[side] for op in carries] for side in (0, 1))
        starts = [own.op.operands[0] for own in states if own.op]
        self._compute(self._slice(starts, known), known, at)
        along = [(value, array) for value, array in self._writes if self._is_along_row(array)]

        def turn(point: _Point, carried: list[Num]) -> list[Num]:
            here = known | dict(zip(states, values(carried), strict=True))
            self._compute(self._slice([*following, *(own for own, _ in along)], here), here, point)
            for value, array in along:
                self._store(here[value], array, point)
            return nums(here[own] for own in following)

        last = self._fold(self._op.reduced, at, nums(known[own] for own in starts), turn, True)
        ends = dict(zip((op.result for op in carries), values(last), strict=True))
        for value, array in self._writes:
            if not self._is_along_row(array):
                self._store(ends[value], array, at)
        return nothing

    def _row(self, at: _Point, nothing: list[Num]) -> list[Num]:
        """A sweep for each set of reductions that need no other, and one to store."""
        varying = {v for v, array in self._arrays.items() if self._is_along_row(array)}
        depths: dict[Value, int] = {}
        sweeps: dict[int, list[fuse.Reduce]] = {}
        for op in self._body.body:
            depth = max((depths.get(value, 0) for value in op.uses()), default=0)
            if isinstance(op, fuse.Reduce):
                sweeps.setdefault(depth, []).append(op)
                depth += 1
            elif isinstance(op, fuse.Scan) or not varying.isdisjoint(op.uses()):
                varying.update(op.results)
            depths |= dict.fromkeys(op.results, depth)
        known = dict(self._scalars)

        def prepare(wanted: Iterable[Value]) -> None:
            self._compute([v for v in self._slice(wanted, known) if v not in varying], known, at)

        for _, reductions in sorted(sweeps.items()):
            prepare(value for op in reductions for value in op.operands)
            results = [value for op in reductions for value in op.results]
            known.update(zip(results, self._sweep(reductions, known, at), strict=True))
        prepare(self._body.yielded)
        along = [(value, array) for value, array in self._writes if self._is_along_row(array)]

        def store(here: _Known, point: _Point, nothing: list[Num]) -> list[Num]:
            for value, array in along:
                self._store(here[value], array, point)
            return nothing

        if along:
            self._fold_row([value for value, _ in along], known, at, [], store)
        for value, array in self._writes:
            if not self._is_along_row(array):
                self._compute(self._slice([value], known), known, at)
                self._store(known[value], array, at)
        return nothing

    def _sweep(self, reductions: list[fuse.Reduce], known: _Known, at: _Point) -> list[Value]:
        if len(reductions) == 1 and self._is_search(reductions[0]):
            return self._search(reductions[0], known, at)
        return self._combine(reductions, known, at)

    def _is_search(self, op: fuse.Reduce) -> bool:
        """An argmin or argmax, in a loop that meets the positions in rising order."""
        if not op.extreme or len(op.operands) != 2 or len(self._op.reduced) != 1:
            return False
        if self._unrolls and self._space[self._op.reduced[0]].static is not None:
            return False
        element, array = op.operands[0].element, self._arrays.get(op.operands[1])
        if array is None or not isinstance(base_of(array).op, seq.Positions):
            return False
        rise = _linear(array).step(self._op.reduced[0]).static
        return (rise or 0) > 0 and (element.kind in "iu" or element in (F32, F64))

    def _search(self, op: fuse.Reduce, known: _Known, at: _Point) -> list[Value]:
        """One comparison for each element. Only a row with a NaN needs the whole combiner."""
        (axis,) = self._op.reduced

        def use(here: _Known, _: _Point, carried: list[Num]) -> list[Num]:
            best, where, *nans = carried
            term, position = (Num(here[value]) for value in op.operands)
            wins = term > best if op.extreme == "maximum" else term < best
            nans = [each | term.ne(term) for each in nans]
            return [select(wins, term, best), select(wins, position, where), *nans]

        worst, nowhere = _identities([op])
        start = Num(self._element(self._arrays[op.operands[1]], at | {axis: i64(0)}))
        first = [worst, select(_value(self._space[axis]) > 0, start, nowhere)]
        first += [as_num(False, BOOL)] * (worst.element.kind == "f")
        best, where, *nans = self._fold_row(op.operands, known, at, first, use)
        if not nans:
            return values([best, where])

        def with_nans() -> list[Num]:
            return nums(self._combine([op], known, at))

        return values(scf.choose(nans[0], with_nans, lambda: [best, where], rare=True))

    def _combine(self, reductions: list[fuse.Reduce], known: _Known, at: _Point) -> list[Value]:
        def use(here: _Known, _: _Point, carried: list[Num]) -> list[Num]:
            so_far, combined = iter(values(carried)), []
            for op in reductions:
                own = [next(so_far) for _ in op.operands]
                combined += inline(op.region, own + [here[value] for value in op.operands])
            return nums(combined)

        terms = [value for op in reductions for value in op.operands]
        return values(self._fold_row(terms, known, at, _identities(reductions), use))

    def _slice(self, wanted: Iterable[Value], known: _Known) -> list[Value]:
        """All that must still be computed for these values, in order."""
        needed = set(wanted) - known.keys()
        for op in reversed(self._body.body):
            if not needed.isdisjoint(op.results):
                needed.update(value for value in op.uses() if value not in known)
        defined = [*self._arrays, *(value for op in self._body.body for value in op.results)]
        return [value for value in defined if value in needed]

    def _compute(self, wanted: list[Value], known: _Known, at: _Point) -> None:
        for value in wanted:
            if value.op is None:
                known[value] = self._element(self._arrays[value], at)
            elif value not in known:
                insert(value.op.clone(known))

    def _is_along_row(self, array: Value) -> bool:
        return not seq.varying_axes(array).isdisjoint(self._op.reduced)

    def _indices(self, array: Value, at: _Point) -> list[Num]:
        moving = seq.varying_axes(array) & at.keys()
        return [at[axis] if axis in moving else i64(0) for axis in range(len(self._space))]

    def _element(self, array: Value, at: _Point) -> Value:
        indices = self._indices(array, at)
        if seq.access_to(array) == "read":
            return memref.load(array, indices).value
        if isinstance(base_of(array).op, seq.Positions):
            return _position(array, indices).value
        return ptr.as_integer(address_of(array, indices)).value

    def _store(self, value: Value, array: Value, at: _Point) -> None:
        memref.store(Num(value), array, self._indices(array, at))


def _value(extent: Extent) -> Num:
    return Num(extent_value(extent)) if extent.static is None else i64(extent.static)


def _identities(reductions: list[fuse.Reduce]) -> list[Num]:
    return [
        Num(arith.constant(start, operand.element))
        for op in reductions
        for start, operand in zip(op.identities, op.operands, strict=True)
    ]


def _linear(array: Value) -> Extent:
    """The elements of a view of `seq.positions`, by its axes."""
    index = identity(array.shaped.shape)
    while isinstance(array.op, seq.View):
        index = tuple(entry.at(index) for entry in array.op.index)
        array = array.op.operands[0]
    linear = ZERO
    for entry, extent in zip(index, array.shaped.shape, strict=True):
        linear = linear * extent + entry
    return linear


def _position(array: Value, indices: list[Num]) -> Num:
    linear = _linear(array)
    position = _value(linear.origin())
    for axis in sorted(linear.axes()):
        position += indices[axis] * _value(linear.step(axis))
    return position


def _with_reads_in_order(op: seq.Dispatch) -> seq.Dispatch:
    """A gather is pure only within its dispatch. In a loop, its table may change."""

    def read(gather: mem.Gather) -> list[Value]:
        valid, base, offset = nums(gather.operands)
        element = gather.result.element

        def load() -> list[Num]:
            return nums(mem.Read.build([(base + offset).value], [element]).results)

        return values(scf.choose(valid, load, lambda: [as_num(0, element)]))

    copy = op.clone({})
    convert_partially(copy, {mem.Gather: read})
    return copy
