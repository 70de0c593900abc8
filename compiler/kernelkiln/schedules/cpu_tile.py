"""What the CPU schedules share: the choice of vectors, and access to the arrays of a tile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kernelkiln import abi
from kernelkiln.abi import Access
from kernelkiln.dialects import arith, mem, ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, i64, smaller, splat
from kernelkiln.ir.types import BOOL, I64, PTR, Scalar, Type, integer
from kernelkiln.schedules import indices
from kernelkiln.schedules.cpu_search import searched_positions
from kernelkiln.schedules.lanes import Lane, Lanes, Spread
from kernelkiln.schedules.plan import Array, Plan
from kernelkiln.targets import CpuLevel

CACHE_LINE = 64
STREAMING_ALIGNMENT = 16
"""All that malloc promises, and so all that the runtime asks of an array before it streams."""


@dataclass(frozen=True)
class Vectors:
    level: CpuLevel
    width: int
    copies: int
    """Vectors in one iteration. They are independent, which hides the latency of each step."""

    @property
    def span(self) -> int:
        return self.width * self.copies


def choose_vectors(plan: Plan, level: CpuLevel, unroll: int | None) -> Vectors:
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
    accumulators = max(
        (sweep.state_bytes - (I64.size - size) * len(searched_positions(sweep))) / size
        for sweep in plan.sweeps
    )
    copies = 1 if cost > 400 or accumulators > 6 else 2 if cost > 100 or accumulators > 2 else 4
    return Vectors(level, level.vector_bytes // size, unroll or copies)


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


def whole_iterations(width: Num, vectors: Vectors) -> Num:
    """The columns that full, unrolled iterations cover."""
    return width - width % vectors.span


def tail_columns(lanes: Lanes, vectors: Vectors, start: Num, width: Num) -> Columns:
    columns = Columns(lanes.inner(vectors.width, 1), start, smaller(width - start, vectors.width))
    columns.lanes.in_use = columns.in_use(I64)
    return columns


def for_columns(
    lanes: Lanes, vectors: Vectors, width: Num, body: Callable[[Columns], None]
) -> None:
    """Run `body` on unrolled vectors, then on single ones that may be partly used."""
    whole = whole_iterations(width, vectors)
    with scf.loop(0, whole, vectors.span) as start:
        body(Columns(lanes.inner(vectors.width, vectors.copies), start))
    with scf.loop(whole, width, vectors.width) as start:
        body(tail_columns(lanes, vectors, start, width))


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
        self._step = of_each("step", I64)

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
        if columns.count is not None or narrowest < STREAMING_ALIGNMENT:
            store_all()
        else:
            streamed = partial(store_all, streaming=True, align=STREAMING_ALIGNMENT)
            scf.choose(self._streaming, streamed, store_all)

    def prefetch(self, columns: Columns, arrays: list[Array], row: Num) -> None:
        for array in arrays:
            size = array.element.size
            first = self.row(array, row) + columns.start * size
            for offset in range(0, columns.lanes.width * columns.lanes.copies * size, CACHE_LINE):
                ptr.prefetch(first + offset)

    def _element(self, array: Array, row: Num, columns: Columns | None) -> Lane:
        if array.access is not Access.POSITION:
            return columns.load(row, array.element) if columns else ptr.load(array.element, row)
        if columns is None:
            return ptr.as_integer(row)
        step, lanes = self.step(array), columns.lanes
        first = ptr.as_integer(row) + columns.start * step
        return indices.positions(first, step, lanes.width, lanes.copies, columns.count)
