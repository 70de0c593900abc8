"""How many lanes, and how many unrolled copies, a body gets on the CPU."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from kernelkiln.abi import CACHE_LINE, Access
from kernelkiln.dialects import arith, mem
from kernelkiln.ir.types import BOOL, I64
from kernelkiln.schedules import indices
from kernelkiln.schedules.cpu import counting
from kernelkiln.schedules.cpu.chains import is_mostly_chains, longest_chain
from kernelkiln.schedules.searches import searched_positions
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan
from kernelkiln.targets.cpus import CpuLevel

CHEAP = 40
"""A body of up to this cost waits for loads and stores, not for the latency of its steps."""
BULKY = 400
"""A costlier body is not unrolled."""
_SHALLOW, _MANY_ALIVE, _MOST_STATES = 8, 8, 4


@dataclass(frozen=True)
class Vectors:
    level: CpuLevel
    width: int
    copies: int
    """Vectors in one iteration. They are independent, which hides the latency of each step."""
    rows: int = 1
    """1 if the copies are adjacent in one row. Equal to `copies` if each has a row of its own."""

    @property
    def unrolled_width(self) -> int:
        """The columns that one unrolled iteration covers."""
        return self.width * self.copies // self.rows

    def abreast(self) -> Vectors:
        """For unroll-and-jam over rows: a power of two of them, and at most one for each lane."""
        rows = 1 << (min(self.copies, self.width).bit_length() - 1)
        return Vectors(self.level, self.width, rows, rows)

    @property
    def fills_lines(self) -> bool:
        """Each vector is a cache line, so a tail or a short row can be several of them."""
        return self.level.vector_bytes >= CACHE_LINE

    @property
    def lane_bytes(self) -> int:
        return self.level.vector_bytes // self.width


def choose_vectors(
    plan: SweepPlan, level: CpuLevel, unroll: int | None, *, across: bool = False, channels: int = 1
) -> Vectors:
    """Fill a register with the type of most of the work, and unroll while registers last.

    `channels` is the most arrays that are interleaved, each of which takes a register to sort.
    """
    length = counting.longest_row(plan, across=across)
    work = Counter(array.element.size for array in plan.arrays if array.access is Access.READ)
    for sweep in plan.sweeps:
        narrow = counting.counters(sweep, length)
        work.update(narrow.get(op, op.results[0].element).size for op in sweep.reductions[:1])
        widenings = {op.operands[0].op for op in narrow}
        work.update(array.element.size for array in sweep.writes)
        for op in (op for op in indices.steps_on_data(sweep) if op not in widenings):
            operands = [] if isinstance(op, mem.Gather | mem.Lookup | mem.Note) else op.operands
            elements = [value.element for value in operands + op.results]
            if sizes := [element.size for element in elements if element is not BOOL]:
                work[max(sizes)] += arith.cost_of(op)
    # A c128 is computed as two f64.
    size = min(max(work, key=lambda size: (work[size], size), default=4), 8)
    costliest = max(plan.sweeps, key=lambda sweep: sweep.cost)
    cost = costliest.cost
    totals = max(_bytes_of_totals(sweep, size, length) for sweep in plan.sweeps) / size
    held = (
        max(_bytes_held(sweep, size, length) for sweep in plan.sweeps) / size if across else totals
    )
    if CHEAP < cost <= BULKY and is_mostly_chains(costliest):
        # Beside so much waiting, it costs little to keep these on the stack.
        totals = held = 0
    is_crowded = totals > 2 or held > 3 or any(_is_broad(sweep) for sweep in plan.sweeps)
    # Processors with no FMA start fewer steps at once, so more copies would only be more code.
    is_crowded |= "fma" not in level.features
    is_crowded |= channels > 2
    # A lookup's branches keep LLVM from reordering the copies so that their values fit.
    is_crowded |= any(_has_lookups(own) and _most_alive(own) >= _MANY_ALIVE for own in plan.sweeps)
    if any(sweep.carries for sweep in plan.sweeps) and "fma" in level.features:
        # Each turn waits for the one before, which costs more than a few spills do.
        is_crowded = sum(value.element.size for value in plan.carried) > _MOST_STATES * size
    copies = 1 if cost > BULKY or held > 6 or channels > 3 else 2 if is_crowded else 4
    return Vectors(level, level.vector_bytes // size, unroll or copies)


def _is_broad(sweep: Sweep) -> bool:
    """Whether one copy has enough instruction-level parallelism, and four would spill registers."""
    if any(array.element.kind == "c" for array in sweep.reads):
        return True
    return longest_chain(sweep.steps, arith.cost_of) <= _SHALLOW and _most_alive(sweep) > 4


def _has_lookups(sweep: Sweep) -> bool:
    return any(isinstance(op, mem.Lookup) for op in sweep.steps)


def _most_alive(sweep: Sweep) -> int:
    """The register pressure: the most values live at once. A load is live from its first use."""
    alive, most = {*sweep.operands, *(array.value for array in sweep.writes)}, 0
    first_use = {value: op for op in reversed(sweep.steps) for value in op.uses()}
    computed = {result for op in sweep.steps for result in op.results}
    loaded = {array.value for array in sweep.reads}
    for op in reversed(sweep.steps):
        alive.difference_update(op.results)
        for value in op.uses():
            is_held = value in computed or (value in loaded and first_use[value] is not op)
            (alive.add if is_held else alive.discard)(value)
        most = max(most, len(alive))
    return most


def _bytes_of_totals(sweep: Sweep, lane_bytes: int, length: int) -> int:
    narrow = counting.counters(sweep, length, lane_bytes)
    spared = sum(op.result.element.size - counter.size for op, counter in narrow.items())
    return sweep.state_bytes - spared - (I64.size - lane_bytes) * len(searched_positions(sweep))


def _bytes_held(sweep: Sweep, lane_bytes: int, length: int) -> int:
    """Bytes per lane that stay in registers through a reducing sweep, when each lane has a row."""
    of_row = sum(value.element.size for value in sweep.of_row) if sweep.reductions else 0
    return _bytes_of_totals(sweep, lane_bytes, length) + of_row
