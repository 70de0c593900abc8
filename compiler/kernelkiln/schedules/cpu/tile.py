"""Access to the arrays of a tile, for all the CPU schedules."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial, reduce

from kernelkiln import abi
from kernelkiln.abi import Access, Span
from kernelkiln.dialects import ptr, scf, seq
from kernelkiln.dialects.num import Num, as_num, i64, select
from kernelkiln.ir.types import BOOL, I64, PTR, Type
from kernelkiln.schedules import indices
from kernelkiln.schedules.cpu import channels
from kernelkiln.schedules.cpu.columns import Columns, whole_iterations
from kernelkiln.schedules.cpu.lookups import ByRow, CpuLanes
from kernelkiln.schedules.cpu.transposed import Ring
from kernelkiln.schedules.cpu.vectors import CHEAP, Vectors
from kernelkiln.schedules.lanes import Lanes, LaneValue, flatten
from kernelkiln.schedules.sweep_plan import Array, Sweep, SweepPlan

_ALIASING_PITCH, _ALIASING_ROWS = 512, 16
_FEWEST_ALIGNED_LOADS = 3

Rows = Num | list[Num]
"""The number of one row, or of one for each copy."""


class Tile:
    """A `kk_tile`, read once at the top of the kernel."""

    def __init__(self, address: Num, plan: SweepPlan, layout: seq.Layout) -> None:
        def field(name: str) -> Num:
            is_pointer = "*" in abi.TILE.fields[name]
            return ptr.word_at(PTR if is_pointer else I64, address, abi.TILE.index(name))

        self.rows, self.width = field("rows"), field("width")
        self.sweep, self.states, self.cache = field("sweep"), field("states"), field("cache")
        self.carries = field("carries")
        self.is_first, self.is_last = field("first").ne(0), field("last").ne(0)
        self._streaming = field("streaming").ne(0)
        self._plan, self._uniform = plan, layout.uniform
        self.bundles = {number: bundle for bundle in layout.bundles for number in bundle}
        self._transposed, self._rings = dict(layout.transposed), dict[int, Ring]()
        self._scalars, operands = field("scalars"), field("operands")

        def of_each(name: str, type_: Type) -> list[Num]:
            first, size = abi.TILE_OPERAND.index(name), len(abi.TILE_OPERAND)
            return [ptr.word_at(type_, operands, first + size * a.number) for a in plan.arrays]

        self._data, self._pitch = of_each("data", PTR), of_each("pitch", I64)
        self._step, self._ahead = of_each("step", I64), of_each("ahead", I64)
        self._streams = [a for a in plan.streams if a.number not in self._uniform]
        distances = [self._ahead[array.number] for array in self._streams]
        self.prefetches = reduce(operator.or_, distances, i64(0)).ne(0)
        self.may_repeat, self.adds = field("may_repeat").ne(0), field("adds").ne(0)
        if plan.carried:
            self.may_repeat = as_num(False, BOOL)
        self._alignment_mask = field("alignment_mask")
        self._is_across = plan.has_rows and layout.lanes == "parallel"

    def scope(self, vectors: Vectors) -> Lanes:
        """The outermost scope, which knows the scalars."""
        lanes = CpuLanes(vectors.level.features | vectors.level.long_lanes)
        for position, scalar in enumerate(self._plan.scalars):
            lanes.known[scalar] = ptr.word_at(scalar.type, self._scalars, position)
        return lanes

    def pitch(self, array: Array) -> Num:
        return self._pitch[array.number]

    def step(self, array: Array) -> Num:
        return self._step[array.number]

    def row(self, array: Array, number: Num | int) -> Num:
        return self._data[array.number] + self.pitch(array) * number

    def for_each_row(self, body: Callable[[Tile], None]) -> None:
        """`body` gets a tile that starts at its row. That suits short rows."""

        def turn(_: Num, starts: list[Num]) -> list[Num]:
            own = copy(self)
            own._data = list(map(ptr.hide, starts))
            body(own)
            return [start + pitch for start, pitch in zip(own._data, self._pitch, strict=True)]

        scf.fold(0, self.rows, 1, self._data, turn)

    def with_rings(self, rows: Columns) -> Tile:
        """For the lanes of one iteration across rows."""
        own = copy(self)
        own._rings = {
            n: Ring(self._plan.arrays[n], way, rows, self._data[n], self._step[n], self.rows)
            for n, way in self._transposed.items()
        }
        return own

    def position(self, array: Array, row: Num, column: Num) -> Num:
        return ptr.as_integer(self.row(array, row)) + column * self.step(array)

    def read(self, lanes: Lanes, arrays: list[Array], row: Rows, columns: Columns | None) -> None:
        for array in arrays:
            if isinstance(row, Num) and array.number in self._rings:
                lanes.known[array.value] = self._rings[array.number].load(row)
            elif columns and isinstance(row, Num) and array.number in self.bundles:
                self._read_bundle(lanes, array, row, columns)
            elif isinstance(row, Num):
                spread_over = None if array.number in self._uniform else columns
                lanes.known[array.value] = self._element(array, row, spread_over)
            else:
                assert columns
                single, own = columns.single(), row if array.span & Span.PARALLEL else row[:1]
                each = [single.lanes.spread(self._element(array, r, single)) for r in own]
                each *= len(row) // len(own)
                lanes.known[array.value] = ByRow(flatten(each), each)

    def _read_bundle(self, lanes: Lanes, array: Array, row: Num, columns: Columns) -> None:
        """The first channel that a scope asks for brings all the others."""
        if array.value not in lanes.known.maps[0]:
            arrays = [self._plan.arrays[number] for number in self.bundles[array.number]]
            spreads = channels.load(columns, self.row(arrays[0], row), array.element, len(arrays))
            lanes.bind((own.value for own in arrays), spreads)

    def write(self, columns: Columns, arrays: list[Array], row: Rows) -> None:
        for array in (own for own in arrays if own.number in self._rings):
            assert isinstance(row, Num)
            self._rings[array.number].store(row, columns.lanes[array.value])
        if not (arrays := [own for own in arrays if own.number not in self._rings]):
            return
        stores = [store for array in arrays for store in self._stores(columns, array, row)]

        def store_all(**attrs: object) -> list[Num]:
            for store in stores:
                store(**attrs)
            return []

        narrowest = columns.lanes.width * min(array.element.size for array in arrays)
        vectors = columns.lanes.copies * min(len(self.bundles.get(a.number, [a])) for a in arrays)
        fills_lines = narrowest * vectors % abi.CACHE_LINE == 0 and all(
            channels.can_stream(array.element, len(self.bundles[array.number]))
            for array in arrays
            if array.number in self.bundles
        )
        may_stream = fills_lines and narrowest >= abi.STREAMING_ALIGNMENT and not self._is_across
        if columns.count is not None or not may_stream:
            store_all()
        else:
            streamed = partial(store_all, streaming=True, align=abi.STREAMING_ALIGNMENT)
            scf.choose(self._streaming, streamed, store_all)

    def shortest_repeat(self, vectors: Vectors) -> Num:
        """The shortest tail that `for_columns` should do by one overlapping unrolled iteration.

        For a costly body one masked vector is quicker, if the ISA has masked loads and stores.
        """
        sizes = {
            array.element.size for array in self._plan.arrays if array.access is not Access.POSITION
        }
        has_masks = sizes <= vectors.level.masked_sizes
        is_wasteful = vectors.unrolled_width > vectors.width and self._plan.cost > CHEAP
        shortest = vectors.width + 1 if has_masks and is_wasteful else 1
        return select(self.may_repeat, i64(shortest), vectors.unrolled_width)

    def first_strip(self, vectors: Vectors) -> Num:
        """A column at or before 0, from which strips cover whole cache lines of the first argument.

        A strip that straddles lines fetches them twice, if its rows evict each other.
        """
        array = next((each for each in self._streams if each.access is Access.READ), None)
        if array is None or vectors.unrolled_width * array.element.size % abi.CACHE_LINE:
            return i64(0)
        past = ptr.as_integer(self._data[array.number]) & abi.CACHE_LINE - 1
        evicts = (self.pitch(array) & _ALIASING_PITCH - 1).eq(0) & (self.rows >= _ALIASING_ROWS)
        fewest_strips = 8 if vectors.fills_lines else 4
        is_worth_it = (
            self.may_repeat & evicts & (self.width >= fewest_strips * vectors.unrolled_width)
        )
        return select(is_worth_it, -(past >> (array.element.size.bit_length() - 1)), 0)

    def aligned_column(self, vectors: Vectors) -> Num | None:
        """The first column at which most of a stencil's loads are aligned to cache lines."""
        reads = [
            array for array in self._streams if array.access is Access.READ and array.last_axis
        ]
        commonest = Counter(array.last_axis for array in reads).most_common(1)
        if not commonest or commonest[0][1] < _FEWEST_ALIGNED_LOADS or not vectors.fills_lines:
            return None
        array = next(array for array in reads if array.last_axis == commonest[0][0])
        size = array.element.size
        missing = -ptr.as_integer(self._data[array.number]) & vectors.width * size - 1
        is_worth_it = self.may_repeat & (self.width >= 4 * vectors.unrolled_width)
        return select(is_worth_it, missing >> (size.bit_length() - 1), 0)

    def start_row(self, row: Num, vectors: Vectors) -> Num:
        """The first column that is aligned for non-temporal stores."""
        writes = self._plan.last.writes

        def unaligned(array: Array, row: Num) -> Num:
            missing = -ptr.as_integer(self.row(array, row)) & self._alignment_mask
            return missing >> (array.element.size.bit_length() - 1)

        def with_edges() -> list[Num]:
            """The end of this row and the start of the next go through the cache, so fetch them."""
            first = unaligned(writes[0], row)
            tail = first + whole_iterations(self.width - first, vectors)
            for array in writes:
                size = array.element.size
                with scf.loop(tail * size, self.width * size, abi.CACHE_LINE) as offset:
                    ptr.prefetch(self.row(array, row) + offset)
                with scf.when(unaligned(array, row + 1).ne(0)):
                    ptr.prefetch(self.row(array, row + 1))
            return [first]

        return scf.choose(self._alignment_mask.ne(0), with_edges, lambda: [i64(0)])[0]

    def prefetch(self, columns: Columns, row: Num, sweep: Sweep, chosen: Sweep) -> None:
        """Prefetch ahead of `columns`, if `sweep` is the `chosen` one or the only one that runs."""
        if columns.count is not None:
            return
        is_alone = self.sweep.eq(
            next(n for n, each in enumerate(self._plan.sweeps) if each is sweep)
        )
        shares = self._is_across and chosen is not self._plan.sweeps[0]
        is_first = shares and sweep is self._plan.sweeps[0]
        is_due = self.prefetches if sweep is chosen or is_first else self.prefetches & is_alone
        with scf.when(is_due):
            half = int(not is_first) if is_first or (shares and sweep is chosen) else None
            self._prefetch_lines(Access.READ, columns, row, half)
            # Outputs are not prefetched along rows, as whole rows already crowd the L1 cache.
            if (self._is_across or not self._plan.has_rows) and sweep is chosen:
                with scf.when(~self._streaming & (self.sweep < 0)):
                    self._prefetch_lines(Access.WRITE, columns, row)
            if self._is_across and sweep is self._plan.last:
                with scf.when(is_alone):
                    self._prefetch_lines(Access.WRITE, columns, row)

    def _prefetch_lines(
        self, access: Access, columns: Columns, row: Num, half: int | None = None
    ) -> None:
        """Two sweeps may each take one `half` of a tile, so that memory is never idle."""
        unrolled_width = columns.lanes.width * columns.lanes.copies
        for array in self._streams:
            bundle = self.bundles.get(array.number, [array.number])
            is_state = self._plan.has_rows and not array.span & Span.REDUCED
            if array.access is not access or array.number != bundle[0] or is_state:
                continue
            size = array.element.size * len(bundle)
            down, across, first = self.pitch(array), i64(size), self._data[array.number]
            if array.number in self._transposed:
                first += (self.rows - 1) * (size * min(self._transposed[array.number], 0))
                down, across = across * unrolled_width, self.step(array)
            elif self._is_across:
                # Memory delivers fastest in order, and a tile with no gaps allows any order.
                is_dense = (down > 0) & (down <= self.width * across + 2 * abi.CACHE_LINE)
                down = select(is_dense, across * unrolled_width, down)
                across = select(is_dense, across * self.rows, across)
                if half is not None:
                    halved = (is_dense & (self.sweep < 0)).to(I64)
                    down, across = down >> halved, across >> halved
                    first += across * self.width * halved * half
            first += row * down + columns.start * across
            first = (first if self._plan.has_rows else ptr.hide(first)) + self._ahead[array.number]
            for offset in range(0, unrolled_width * size, abi.CACHE_LINE):
                ptr.prefetch(first + offset)

    def _stores(self, columns: Columns, array: Array, row: Rows) -> Iterator[Callable[..., None]]:
        lanes, bundle = columns.lanes, self.bundles.get(array.number)
        if not isinstance(row, Num):
            for part, own in zip(lanes[array.value], row, strict=True):
                yield partial(columns.single().store, [part], self.row(array, own))
        elif not bundle:
            yield partial(columns.store, lanes[array.value], self.row(array, row))
        elif bundle[0] == array.number:
            spreads = [lanes[self._plan.arrays[number].value] for number in bundle]
            yield partial(channels.store, columns, spreads, self.row(array, row))

    def _element(self, array: Array, number: Num, columns: Columns | None) -> LaneValue:
        row = self.row(array, number)
        if array.access is not Access.POSITION:
            return columns.load(row, array.element) if columns else ptr.load(array.element, row)
        if columns is None:
            return ptr.as_integer(row)
        step, lanes = self.step(array), columns.lanes
        first = ptr.as_integer(row) + columns.start * step
        return indices.positions(first, step, lanes.width, lanes.copies, columns.count)
