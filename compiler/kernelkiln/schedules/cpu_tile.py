"""What the CPU schedules share: the choice of vectors, and access to the arrays of a tile."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

from kernelkiln import abi
from kernelkiln.abi import Access
from kernelkiln.dialects import arith, mem, ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, i64, select, smaller, splat
from kernelkiln.ir.types import BOOL, I64, PTR, Scalar, Type, integer
from kernelkiln.schedules import indices
from kernelkiln.schedules.cpu_search import searched_positions
from kernelkiln.schedules.lanes import Lane, Lanes, Spread
from kernelkiln.schedules.plan import Array, Plan, Sweep
from kernelkiln.targets import CpuLevel


@dataclass(frozen=True)
class Vectors:
    level: CpuLevel
    width: int
    copies: int
    """Vectors in one iteration. They are independent, which hides the latency of each step."""

    @property
    def span(self) -> int:
        return self.width * self.copies

    @property
    def lane_bytes(self) -> int:
        return self.level.vector_bytes // self.width


def choose_vectors(
    plan: Plan, level: CpuLevel, unroll: int | None, *, across: bool = False
) -> Vectors:
    """Fill a register with the type of most of the work, and unroll while registers last."""
    work = Counter(array.element.size for array in plan.arrays if array.access is Access.READ)
    for sweep in plan.sweeps:
        work.update(value.element.size for value in sweep.results[:1])
        work.update(array.element.size for array in sweep.writes)
        for op in indices.steps_on_data(sweep):
            operands = [] if isinstance(op, mem.Gather) else op.operands
            elements = [value.element for value in operands + op.results]
            if sizes := [element.size for element in elements if element is not BOOL]:
                work[max(sizes)] += arith.cost_of(op)
    # A c128 is computed as two f64.
    size = min(max(work, key=lambda size: (work[size], size), default=4), 8)
    cost = max(sweep.cost for sweep in plan.sweeps)
    held = max(_bytes_held(sweep, size, across=across) for sweep in plan.sweeps) / size
    copies = 1 if cost > 400 or held > 6 else 2 if cost > 100 or held > 2 else 4
    return Vectors(level, level.vector_bytes // size, unroll or copies)


def _bytes_held(sweep: Sweep, lane_bytes: int, *, across: bool) -> int:
    """What a lane keeps in registers throughout a sweep that reduces."""
    own = sweep.state_bytes - (I64.size - lane_bytes) * len(searched_positions(sweep))
    return own + (sum(value.element.size for value in sweep.of_row) if across and own else 0)


@dataclass(frozen=True)
class Columns:
    """The columns of a tile that one iteration covers."""

    lanes: Lanes
    start: Num
    count: Num | None = None
    """How many lanes are in use, if perhaps not all. There is only one vector then."""

    def addresses(self, row: Num, element: Scalar) -> list[Num]:
        first = row + self.start * element.size
        return [first + c * self.lanes.width * element.size for c in range(self.lanes.copies)]

    def load(self, row: Num, element: Scalar) -> Spread:
        type_ = self.lanes.type_of(element)
        return [ptr.load(type_, address, self.count) for address in self.addresses(row, element)]

    def store(self, spread: Spread, row: Num, **attrs: object) -> None:
        for part, address in zip(spread, self.addresses(row, spread[0].element), strict=True):
            ptr.store(part, address, self.count, **attrs)

    def in_use(self, like: Scalar) -> Num:
        """A mask of the lanes in use, computed at the width of the values that it will select."""
        counter, width = integer(8 * like.size), self.lanes.width
        count = i64(width) if self.count is None else self.count
        return vector.step(width, counter) < splat(count.to(counter), width)


class MostlyWhole(Columns):
    """A vector that is partly used only at the end of a row. Only then is it moved under a mask."""

    def load(self, row: Num, element: Scalar) -> Spread:
        return self._either(lambda columns: columns.load(row, element))

    def store(self, spread: Spread, row: Num, **attrs: object) -> None:
        def store_in(columns: Columns) -> Spread:
            columns.store(spread, row, **attrs)
            return []

        self._either(store_in)

    def _either(self, move: Callable[[Columns], Spread]) -> Spread:
        assert self.count is not None
        part, whole = Columns(self.lanes, self.start, self.count), Columns(self.lanes, self.start)
        is_part = self.count < self.lanes.width
        return scf.choose(is_part, partial(move, part), partial(move, whole), rare=True)


def whole_iterations(width: Num, vectors: Vectors) -> Num:
    """The columns that full, unrolled iterations cover."""
    return width & -vectors.span if vectors.span.bit_count() == 1 else width - width % vectors.span


def tail_columns(lanes: Lanes, vectors: Vectors, start: Num, width: Num) -> Columns:
    columns = Columns(lanes.inner(vectors.width, 1), start, smaller(width - start, vectors.width))
    columns.lanes.in_use = columns.in_use(I64)
    return columns


def for_columns(
    lanes: Lanes, vectors: Vectors, first: Num, end: Num, body: Callable[[Columns], None]
) -> None:
    """Run `body` on unrolled vectors, then on single ones that may be partly used."""
    whole = first + whole_iterations(end - first, vectors)
    with scf.loop(first, whole, vectors.span) as start:
        body(Columns(lanes.inner(vectors.width, vectors.copies), start))
    with scf.loop(whole, end, vectors.width) as start:
        body(tail_columns(lanes, vectors, start, end))


def for_two_stretches(
    lanes: Lanes,
    vectors: Vectors,
    pause: Num,
    resume: Num,
    end: Num,
    body: Callable[[Columns], None],
) -> None:
    """The columns before `pause`, then those from `resume` on. The code is written once."""
    with scf.loop(pause.eq(0).to(I64), 2) as stretch:
        is_head = stretch.eq(0)
        for_columns(lanes, vectors, select(is_head, 0, resume), select(is_head, pause, end), body)


class Tile:
    """A `kk_tile`, read once at the top of the kernel."""

    def __init__(self, address: Num, plan: Plan, layout: seq.Layout) -> None:
        def field(name: str) -> Num:
            is_pointer = "*" in abi.TILE.fields[name]
            return ptr.unpack(PTR if is_pointer else I64, address, abi.TILE.index(name))

        self.rows, self.width = field("rows"), field("width")
        self.sweep, self.states, self.cache = field("sweep"), field("states"), field("cache")
        self.is_first, self._streaming = field("first").ne(0), field("streaming").ne(0)
        self._plan, self._uniform = plan, layout.uniform
        self._scalars, operands = field("scalars"), field("operands")

        def of_each(name: str, type_: Type) -> list[Num]:
            first, size = abi.TILE_OPERAND.index(name), len(abi.TILE_OPERAND)
            return [ptr.unpack(type_, operands, first + size * a.number) for a in plan.arrays]

        self._data, self._pitch = of_each("data", PTR), of_each("pitch", I64)
        self._step, self._ahead = of_each("step", I64), of_each("ahead", I64)
        self._streams = [
            a for a in plan.arrays if a.span == plan.span and a.number not in self._uniform
        ]
        self._prefetches = reduce(
            operator.or_, [self._ahead[a.number] for a in self._streams], i64(0)
        ).ne(0)
        self.may_repeat = field("may_repeat").ne(0)
        self._alignment_mask = field("alignment_mask")

    def scope(self, vectors: Vectors) -> Lanes:
        """The outermost scope, which knows the scalars."""
        lanes = Lanes(vectors.level.features)
        for position, scalar in enumerate(self._plan.scalars):
            lanes.known[scalar] = ptr.unpack(scalar.type, self._scalars, position)
        return lanes

    def pitch(self, array: Array) -> Num:
        return self._pitch[array.number]

    def step(self, array: Array) -> Num:
        return self._step[array.number]

    def row(self, array: Array, number: Num | int) -> Num:
        return self._data[array.number] + self.pitch(array) * number

    def position(self, array: Array, row: Num, column: Num) -> Num:
        return ptr.as_integer(self.row(array, row)) + column * self.step(array)

    def read(self, lanes: Lanes, arrays: list[Array], row: Num, columns: Columns | None) -> None:
        for array in arrays:
            spread_over = None if array.number in self._uniform else columns
            lanes.known[array.value] = self._element(array, self.row(array, row), spread_over)

    def write(self, columns: Columns, arrays: list[Array], row: Num) -> None:
        stores = [(columns.lanes[array.value], self.row(array, row)) for array in arrays]

        def store_all(**attrs: object) -> list[Num]:
            for spread, address in stores:
                columns.store(spread, address, **attrs)
            return []

        narrowest = columns.lanes.width * min(array.element.size for array in arrays)
        if columns.count is not None or narrowest < abi.STREAMING_ALIGNMENT:
            store_all()
        else:
            streamed = partial(store_all, streaming=True, align=abi.STREAMING_ALIGNMENT)
            scf.choose(self._streaming, streamed, store_all)

    def columns_before_alignment(self, array: Array, row: Num) -> Num:
        address = ptr.as_integer(self.row(array, row))
        return (-address & self._alignment_mask) >> (array.element.size.bit_length() - 1)

    def prefetch(self, columns: Columns, row: Num, *, by_strips: bool = False) -> None:
        """Ask for what the runtime says will be read, or written through the cache, soon."""
        span = columns.lanes.width * columns.lanes.copies

        def lines_of(access: Access) -> None:
            for array in (array for array in self._streams if array.access is access):
                down, across = self.pitch(array), i64(array.element.size)
                if by_strips:
                    # Memory delivers fastest in order, and a tile with no gaps allows any order.
                    is_dense = (down > 0) & (down <= self.width * across + 2 * abi.CACHE_LINE)
                    down = select(is_dense, across * span, down)
                    across = select(is_dense, across * self.rows, across)
                first = self._data[array.number] + self._ahead[array.number]
                first += row * down + columns.start * across
                for offset in range(0, span * array.element.size, abi.CACHE_LINE):
                    ptr.prefetch(first + offset)

        if columns.count is None:
            with scf.when(self._prefetches):
                lines_of(Access.READ)
                # Whole rows already crowd the first cache.
                if by_strips or not self._plan.reducing:
                    with scf.when(~self._streaming):
                        lines_of(Access.WRITE)

    def _element(self, array: Array, row: Num, columns: Columns | None) -> Lane:
        if array.access is not Access.POSITION:
            return columns.load(row, array.element) if columns else ptr.load(array.element, row)
        if columns is None:
            return ptr.as_integer(row)
        step, lanes = self.step(array), columns.lanes
        first = ptr.as_integer(row) + columns.start * step
        return indices.positions(first, step, lanes.width, lanes.copies, columns.count)
