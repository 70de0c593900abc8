"""Decides which ops share a pass over memory. `fuse` then builds what is decided here.

One walk goes from the results back to the arguments. Each group *demands* values at an index, and
the op that defines a value is either computed inside every group that demands it, or stored.
Groups run in the reverse of the order in which they are made, but one that waits for no other may
move to the front to share its rows. A stored value is computed by the
first of its readers to run, or by a group that runs before them all, so no cycle can arise.
An op that cannot be fused takes its turn as a group of its own, and demands its operands in memory.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import combinations, islice, repeat
from math import inf

from kernelkiln.dialects import builtin, hlo, memref
from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.dialects.shape import Assert
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import ONE, ZERO, Axis, Extent, Shape, axis, never_meet, without_units
from kernelkiln.passes.effects import is_imperative, written_by
from kernelkiln.passes.fusion_facts import (
    MOST_STACKED,
    Facts,
    can_fuse,
    gather_facts,
    is_short,
    row_of,
    tensors_in,
)

Index = Shape

WORTH_STORING = 12
"""The cost above which storing a value beats computing it twice."""
_WORTH_SHARING = 14
"""The steps and loads that neighbouring points may repeat, for one value."""
_DIVISION = SCALAR_OPS["arith.div"].cost
MAX_READS = 40
MAX_REDUCTIONS = 12
SIBLINGS_TRIED = 8
_FEW = 2
"""A group with more reductions is short of registers already, and does not move to gain others."""


@dataclass(eq=False)
class Group:
    number: int
    space: Shape
    reduced: tuple[int, ...] = ()
    steps: list[tuple[Op, Index]] = field(default_factory=list)
    """What it computes, last first. A reduction's index is that of its results."""
    reads: dict[tuple[Value, Index], None] = field(default_factory=dict)
    writes: list[tuple[Value, Index]] = field(default_factory=list)
    reductions: int = 0
    sources: int = 0
    alone: Op | None = None
    """The op that cannot be fused, if the group is only that."""
    preludes: list[Op] = field(default_factory=list)
    """The addresses and strides that it is the first to need, last first."""
    updates: list[hlo.Update] = field(default_factory=list)
    """A chain of them, last first. The first writes are their windows."""

    @property
    def axes(self) -> list[int]:
        return list(range(len(self.space)))

    @property
    def parallel(self) -> list[int]:
        return [number for number in self.axes if number not in self.reduced]

    def extents(self, axes: list[int] | tuple[int, ...]) -> Shape:
        return tuple(self.space[number] for number in axes)

    def covered(self, shape: Shape, index: Index, *, exactly: bool) -> list[int] | None:
        """The axes along which `index` visits every element once, if it does.

        Unless `exactly`, the tensor's `...` may be broadcast to the group's.
        """
        axes = []
        for extent, entry in zip(shape, index, strict=True):
            if not extent.is_unit:
                if not isinstance(atom := entry.atom, Axis) or atom.number in axes:
                    return None
                if self.space[atom.number] != extent and (exactly or not extent.lead):
                    return None
                axes.append(atom.number)
        return sorted(axes)

    def take_rows(self, parallel: list[int], row: Shape) -> bool:
        """Make this a group with these parallel axes and rows of this shape, if it can be one."""
        if not self.reduced and parallel == self.axes:
            self.space += row
        rest = tuple(number for number in self.axes if number not in parallel)
        if self.extents(rest) != row or self.reduced not in ((), rest):
            return False
        self.reduced = rest
        return True

    def operand_index(self, op: hlo.Reduce, index: Index) -> Index:
        kept, reduced = iter(index), iter(self.reduced)
        return tuple(
            next(kept) if number not in op.axes else ZERO if extent.is_unit else axis(next(reduced))
            for number, extent in enumerate(op.operands[0].shaped.shape)
        )


def find_groups(region: Region, function: builtin.Func) -> list[Group]:
    """The groups of one of its regions, in the order in which they must run."""
    return _Grouper(region, function).groups[::-1]


def operand_indices(group: Group, op: Op, index: Index) -> list[Index]:
    """Where `op` needs each of its tensor operands, to give its result at `index`."""
    if isinstance(op, hlo.View):
        index = tuple(entry.at(index) for entry in op.index)
    elif isinstance(op, hlo.Reduce):
        index = group.operand_index(op, index)
    return [index] * len(tensors_in(op.operands))


class _Grouper:
    def __init__(self, region: Region, function: builtin.Func) -> None:
        self.groups: list[Group] = []
        self._is_for_cpu = function.device != "gpu"
        hoists_asserts = region is function.region and not is_imperative(function)
        self._passable = (hlo.Empty, Assert) if hoists_asserts else (hlo.Empty,)
        self._facts = gather_facts(region)
        self._use_counts = Counter(value for op in region.ops for value in op.uses())
        self._fusable = {op for op in region.body if can_fuse(op)}
        copied = (op.operands[0] for op in region.body if isinstance(op, hlo.Copy | memref.Of))
        self._kept = {*region.yielded, *copied}
        """The values that need memory of their own, and cannot be views of other memory."""
        self._demands: dict[Value, dict[tuple[Group, Index], None]] = defaultdict(dict)
        self._needed_in_memory: dict[Value, Group] = {}
        """For each value that must be in memory, the earliest group that needs it there."""
        self._first_user: dict[Value, Group] = {}
        self._last_write = -1
        """The latest group that changes an array. No update may be delayed beyond it."""
        self._placed: set[Value] = set()
        for op in reversed(region.body):
            if op in self._fusable:
                self._place(op)
            elif isinstance(op, hlo.Update):
                self._place_update(op)
            else:
                self._place_alone(op)
            self._placed.update(op.results)

    def _new_group(self, shape: Shape, facts: Facts) -> Group:
        group = Group(len(self.groups), without_units(shape), sources=facts.sources)
        self.groups.append(group)
        if facts.row:
            group.take_rows(group.axes, facts.row)
        return group

    def _demand(self, value: Value, group: Group, index: Index) -> None:
        if value.op in self._fusable:
            self._demands[value][group, index] = None
        else:
            group.reads[value, index] = None

    def _place_alone(self, op: Op) -> None:
        # As late as can be, so that several tables can be computed in one pass.
        user = (
            self._first_user.get(op.result) if isinstance(op, hlo.Addresses | hlo.Stride) else None
        )
        if user and user.number > self._last_write and not user.alone:
            user.preludes.append(op)
            earlier = self._needed_in_memory.get(op.operands[0], user)
            self._needed_in_memory[op.operands[0]] = max(earlier, user, key=_number)
            return
        group = self._new_group((), Facts())
        self._first_user.update(dict.fromkeys(op.uses(), group))
        group.alone = op
        self._last_write = group.number if written_by(op) else self._last_write
        self._needed_in_memory.update(dict.fromkeys(op.uses(), group))

    def _place_update(self, op: hlo.Update) -> None:
        base, window = op.operands
        shape = window.shaped.shape
        group = self._needed_in_memory.get(op.result)
        if not (group and group.number > self._last_write and self._can_precede(op, group.updates)):
            group = self._new_group(shape, self._facts[window])
        index = group.writes[0][1] if group.updates else _index_over(shape, group.parallel)
        group.writes.insert(len(group.updates), (window, index))
        group.updates.append(op)
        self._demand(window, group, index)
        self._needed_in_memory[base] = group

    def _can_precede(self, op: hlo.Update, chain: list[hlo.Update]) -> bool:
        """Whether it can be done in one pass with these, as the parts of a stack are."""
        base, window = op.operands
        if not 0 < len(chain) < MOST_STACKED or chain[-1].operands[0] is not op.result:
            return False
        is_new = isinstance(base.op, hlo.Empty | hlo.Update) and self._use_counts[base] == 1
        shape = window.shaped.shape
        return (
            (is_new or isinstance(base.op, hlo.Splat))
            and self._use_counts[op.result] == 1
            and shape == chain[0].operands[1].shaped.shape
            and all(any(map(never_meet, op.index, o.index, repeat(shape))) for o in chain)
        )

    def _place(self, op: Op) -> None:
        uses = list({use: None for result in op.results for use in self._demands[result]})
        stored = [v for v in op.results if v in self._kept or v in self._needed_in_memory]
        if isinstance(op, hlo.View) and stored and op.result not in self._kept:
            self._place_alone(op)  # Store the view's operand, and take the view of that.
            stored = []
        if not stored and self._fuses_into_all(op, uses):
            for group, index in uses:
                self._compute(op, group, index)
            return
        waiting = [self._needed_in_memory[v] for v in op.results if v in self._needed_in_memory]
        group, index = self._producer(op.results[0], uses, waiting)
        self._compute(op, group, index)
        for result in op.results:
            readers = [use for use in self._demands[result] if use != (group, index)]
            if readers or result in stored:
                group.writes.append((result, index))
            for reader, at in readers:
                reader.reads[result, at] = None

    def _compute(self, op: Op, group: Group, index: Index) -> None:
        group.steps.append((op, index))
        for operand in op.operands:
            self._first_user[operand] = max(
                self._first_user.get(operand, group), group, key=_number
            )
        group.reductions += isinstance(op, hlo.Combining)
        for operand, at in zip(op.operands, operand_indices(group, op, index), strict=False):
            self._demand(operand, group, at)

    def _fuses_into_all(self, op: Op, uses: list[tuple[Group, Index]]) -> bool:
        if isinstance(op, hlo.Combining):
            return not uses or (len(uses) == 1 and self._stitch(op, *uses[0], exactly=False))
        facts = self._facts[op.result]
        if isinstance(op, hlo.View):
            return True
        # A value that reads several views, and is itself read at several indices, multiplies the
        # group's reads when fused. Two views count as one: they are usually the factors of a
        # product, and storing its terms would take more memory traffic than reading them again.
        indices = max(Counter(group for group, _ in uses).values(), default=0)
        views = facts.views.bit_count()
        if indices > 1 and indices * (views if views > 2 else 1) > MAX_READS:
            return False
        if not facts.sources:
            return True
        if any(len(group.reads) >= MAX_READS for group, _ in uses):
            return False
        if facts.is_index and not any(_repeats(*use) for use in uses):
            return True
        if any(self._spoils_cuts(facts, group) for group, _ in uses):
            return False
        if self._is_for_cpu and not facts.has_borders and _is_shared_by_neighbours(facts, uses):
            return False
        if facts.row and facts.cost >= _DIVISION and _is_spread_elsewhere(uses):
            return False  # It is stored in place of the reduction that it comes from.
        if facts.cost <= WORTH_STORING:
            return True
        if facts.cost_when_cut <= WORTH_STORING and all(_can_be_cut(*use) for use in uses):
            return True
        return _visit_once(uses) and (facts.row is not None or not any(_repeats(*u) for u in uses))

    def _spoils_cuts(self, facts: Facts, group: Group) -> bool:
        """A reduction cannot be cut at borders, and would gather each element."""
        return self._is_for_cpu and facts.has_borders and bool(group.reduced) and not facts.row

    def _stitch(self, op: hlo.Combining, group: Group, index: Index, *, exactly: bool) -> bool:
        """Make room in `group` for a reduction or a scan, if its rows can be the group's rows."""
        shape = op.results[0].shaped.shape
        parallel = group.covered(shape, index, exactly=exactly)
        if parallel is None or group.reductions >= MAX_REDUCTIONS:
            return False
        if isinstance(op, hlo.Scan):
            # It would be done again along the axes that it lacks, unless those are unrolled.
            lacking = [group.space[n] for n in group.axes if n not in parallel]
            if lacking and (exactly or not all(map(is_short, lacking))):
                return False
            others = [n for n in group.axes if axis(n) != index[op.along]]
            return group.take_rows(others, (shape[op.along],))
        assert isinstance(op, hlo.Reduce)
        adds_axes = not group.reduced and parallel == group.axes
        # Otherwise a broadcast `...` would have one row reduced again for each of its copies.
        if adds_axes and group.covered(shape, index, exactly=True) is None:
            return False
        return group.take_rows(parallel, row_of(op))

    def _can_store(self, value: Value, group: Group, index: Index) -> bool:
        if isinstance(value.op, hlo.Combining):
            return self._stitch(value.op, group, index, exactly=True)
        axes, row = group.covered(value.shaped.shape, index, exactly=True), self._facts[value].row
        if axes is None or len(group.reads) >= MAX_READS:
            return False
        if self._spoils_cuts(self._facts[value], group):
            return False
        return axes in (group.axes, group.parallel) or bool(row and group.take_rows(axes, row))

    def _can_go_first(self, group: Group, value: Value) -> bool:
        """Whether it reduces rows as this value does, and needs nothing that others compute."""
        if self._facts[value].row != group.extents(group.reduced) or group.reductions > _FEW:
            return False
        own = {result for op in group.preludes for result in op.results}
        scalars = (op.operands[0] for op, _ in group.steps if isinstance(op, hlo.Splat))
        tables = (op.operands[0] for op in group.preludes)
        needed = {*(read for read, _ in group.reads), *scalars, *tables} - own
        uses_it = any(
            user is group for result in _results_with(value) for user, _ in self._demands[result]
        )
        is_new = all(isinstance(first.operands[0].op, hlo.Empty) for first in group.updates[-1:])
        is_free = is_new and not (uses_it or value in needed)
        passed = (other.alone for other in self.groups[group.number :] if other.alone)
        # A check or a bind has no result, but the group's indices may rest on it.
        is_free &= all(op.pure or isinstance(op, self._passable) for op in passed)
        return is_free and self._placed.isdisjoint(needed)

    def _move_first(self, group: Group) -> None:
        """With the empty tensor that it fills, if any."""
        bases = {first.operands[0].op for first in group.updates[-1:]}
        self.groups[group.number :] = sorted(
            self.groups[group.number :], key=lambda own: (own.alone in bases, own is group)
        )
        for number in range(group.number, len(self.groups)):
            self.groups[number].number = number
        self._first_user |= {value: group for op, _ in group.steps for value in op.operands}
        self._needed_in_memory |= {op.operands[0]: group for op in group.preludes}

    def _producer(
        self, value: Value, uses: list[tuple[Group, Index]], waiting: list[Group]
    ) -> tuple[Group, Index]:
        """The group that will compute and store `value`: a reader, a sibling, or a new one."""
        first_reader = max((g.number for g in waiting + [g for g, _ in uses]), default=-1)
        candidates = [use for use in uses if use[0].number == first_reader]
        if len(candidates) != 1 or candidates[0][0] in waiting:
            candidates = []
        facts, shape = self._facts[value], value.shaped.shape
        # Unfusable ops, such as scalar ones, do not count towards the siblings that are tried.
        recent = (group for group in reversed(self.groups) if not group.alone)
        siblings = [g for g in islice(recent, SIBLINGS_TRIED) if g.sources & facts.sources][::-1]
        early = [group for group in siblings if group.number > first_reader]
        late = [g for g in siblings if g.number < first_reader and self._can_go_first(g, value)]
        for group in early + late:
            candidates += [(group, _index_over(shape, a)) for a in _fitting_axes(value, group)]
        for group, index in candidates:
            if self._can_store(value, group, index):
                group.sources |= facts.sources
                if group in late:
                    self._move_first(group)
                return group, index
        group = self._new_group(shape, facts)
        index = _index_over(shape, group.parallel)
        if isinstance(value.op, hlo.Scan):
            self._stitch(value.op, group, index, exactly=True)
        return group, index


def _results_with(value: Value) -> list[Value]:
    return value.op.results if value.op else [value]


def _number(group: Group) -> int:
    return group.number


def _fitting_axes(value: Value, group: Group) -> list[list[int]]:
    """The sets of the group's axes that have the value's shape."""
    choices = [group.axes, group.parallel]
    if isinstance(op := value.op, hlo.Reduce):
        source = op.operands[0].shaped.shape
        numbers = [number for number, extent in enumerate(source) if not extent.is_unit]
        if without_units(source) == group.space:
            choices.insert(0, [i for i, number in enumerate(numbers) if number not in op.axes])
    wanted = without_units(value.shaped.shape)
    return [axes for axes in choices if group.extents(axes) == wanted]


def _repeats(group: Group, index: Index) -> bool:
    """Whether the group's inner loop would compute the same elements again and again."""
    axes = {number for entry in index for number in entry.axes()}
    loops = [n for n in group.axes if n in group.reduced or not is_short(group.space[n])]
    return not axes.issuperset(loops) and not axes.isdisjoint(group.reduced or loops[-1:])


def _is_shared_by_neighbours(facts: Facts, uses: list[tuple[Group, Index]]) -> bool:
    """Whether a stencil or a window would compute each element too often."""
    if any(_slides(*use) for use in uses):
        return facts.cost > 1
    shifts = Counter(
        (group, tuple(entry - entry.origin() if entry.axes() else entry for entry in index))
        for group, index in uses
        if all(entry.step(number) == ONE for entry in index for number in entry.axes())
    )
    each = facts.cost + max(facts.views.bit_count(), facts.sources.bit_count())
    repeated = sum(count - 1 for count in shifts.values())
    return repeated * each > _WORTH_SHARING


def _slides(group: Group, index: Index) -> bool:
    """Whether each element is in many of the windows that the group reduces."""
    for entry in (at for at in index if len(at.axes()) > 1 and at.axes() & {*group.reduced}):
        steps = {number: abs(entry.step(number).static or 0) for number in entry.axes()}
        if all(step == 1 for step in steps.values()):
            return True
        # A dilated window overlaps others too, but the parts of a split axis do not.
        widest, kept = max(steps.values()), steps.keys() - {*group.reduced}
        is_long = (steps[n] == 1 and (group.space[n].static or inf) > widest for n in kept)
        if all(steps.values()) and any(is_long):
            return True
    return False


def _is_spread_elsewhere(uses: list[tuple[Group, Index]]) -> bool:
    """Whether a value of a row is broadcast in a group that cannot itself reduce that row."""
    is_shared = len({group for group, _ in uses}) > 1
    for group, index in uses:
        axes = {number for entry in index for number in entry.axes()}
        is_spread = any(n not in axes and not is_short(own) for n, own in enumerate(group.space))
        if is_spread and (is_shared or not axes.isdisjoint(group.reduced)):
            return True
    return False


def _can_be_cut(group: Group, index: Index) -> bool:
    """Whether `cut-at-borders` could follow it, with each of the group's axes taken once."""
    axes = [number for entry in index for number in entry.axes()]
    return (
        not group.reduced and sorted(axes) == group.axes and all(len(e.axes()) < 2 for e in index)
    )


def _visit_once(uses: list[tuple[Group, Index]]) -> bool:
    """Whether no element is computed for two of the uses, once short axes are unrolled."""
    if len(uses) < 2:
        return True
    group = uses[0][0]
    if len(uses) > MAX_READS or any(other is not group for other, _ in uses):
        return False
    return _are_apart(frozenset(index for _, index in uses), group.space, group.reduced)


@lru_cache(maxsize=256)
def _are_apart(indices: frozenset[Index], space: Shape, reduced: tuple[int, ...]) -> bool:
    """Cached, since a run of elementwise ops asks the same each time."""
    for number, extent in enumerate(space):
        if number not in reduced and is_short(extent) and len(indices) <= MAX_READS:
            axes = [axis(n) for n in range(len(space))]
            fixed = map(Extent.of, range(extent.static or 0))
            points = [[*axes[:number], at, *axes[number + 1 :]] for at in fixed]
            indices = frozenset(tuple(e.at(p) for e in index) for index in indices for p in points)
    # There are hundreds of indices at most, but far fewer different entries.
    entries = list({entry for index in indices for entry in index})
    numbered = [tuple(map(entries.index, index)) for index in indices]
    differ = cache(lambda a, b: never_meet(entries[a], entries[b], space))
    return all(any(map(differ, *pair)) for pair in combinations(numbered, 2))


def _index_over(shape: Shape, axes: list[int]) -> Index:
    numbers = iter(axes)
    return tuple(ZERO if extent.is_unit else axis(next(numbers)) for extent in shape)
