"""Decides whether the turns of an `scf.for` may run in any order, or at once.

They may if no turn touches an element that another writes, and all that they carry is a reduction.
Two accesses stay apart if, along some axis, the later turn's index is always the greater one, or
always the smaller. Sums and products of counters and sizes are taken not to wrap around 2**64.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import gcd

from kernelkiln.dialects import builtin, mem, memref, scf, seq, shape
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.types import I64
from kernelkiln.passes.aliases import Aliases
from kernelkiln.passes.effects import host_ops, written_by
from kernelkiln.passes.loops.analysis.carried import Carried, classify
from kernelkiln.passes.loops.analysis.facts import GREATEST, LEAST, Context, Fact, Unknown
from kernelkiln.passes.loops.analysis.integers import Integers
from kernelkiln.passes.loops.analysis.nests import Obstacle, is_loop, is_scalar_code, within
from kernelkiln.passes.loops.analysis.polynomials import Polynomial
from kernelkiln.passes.loops.analysis.prover import Prover
from kernelkiln.passes.loops.analysis.touches import ON_ARRAYS, Touch, touches

_MOST_PAIRS = 20_000


@dataclass
class Verdict:
    obstacle: Obstacle | None = None
    carried: list[Carried] = field(default_factory=list)
    """Empty if there is an obstacle."""
    may_fail: bool = False
    """It holds a check. It may also allocate."""
    writes_argument: bool = False


class Dependences:
    """A snapshot of a host program, after `simplify-loops`."""

    def __init__(self, function: builtin.Func, fast_math: bool) -> None:
        self.integers, self.aliases = Integers(function.region), Aliases(function.region)
        self.prover = Prover(self.integers, ignores_wrapping=True)
        self._strict = Prover(self.integers)
        self._fast_math, self._arguments = fast_math, set(function.region.args)
        self._locals: dict[Op, set[Value]] = {}
        self._addressed = [
            op.operands[0] for op in host_ops(function.region) if isinstance(op, seq.Data)
        ]

    def of(self, loop: scf.For, *, may_dispatch: bool = False) -> Verdict:
        inside = within(loop)
        verdict = Verdict(
            may_fail=any(isinstance(op, shape.Failing) for op in inside),
            writes_argument=any(map(self.may_write_argument, inside)),
        )
        if loop.breaks:
            verdict.obstacle = Obstacle("it may end early")
        elif not is_scalar_code(loop, ON_ARRAYS if may_dispatch else ()):
            verdict.obstacle = Obstacle(
                "its turns work on whole arrays, which have their own schedules"
            )
        elif loop.operands[0].type is not I64:
            verdict.obstacle = Obstacle("its counter is narrow")
        elif isinstance(
            found := classify(loop, regroups_floats=self._fast_math or loop.reorders), Obstacle
        ):
            verdict.obstacle = found
        elif not (loop.independent or loop.reorders) and (conflict := self._conflict(loop, inside)):
            verdict.obstacle = conflict
        else:
            verdict.carried = found
        return verdict

    def only_reads_ahead(self, loop: scf.For) -> bool:
        """Whether turns may run in lockstep, although one loads what a later one overwrites."""
        inside = within(loop)
        return (
            not (loop.breaks or any(map(is_loop, inside)))
            and is_scalar_code(loop)
            and loop.operands[0].type is I64
            and isinstance(classify(loop, regroups_floats=self._fast_math), list)
            and not self._conflict(loop, inside, in_lockstep=True)
        )

    def may_write_argument(self, op: Op) -> bool:
        arrays = self._addressed if isinstance(op, mem.Write) else written_by(op)
        return any(not self._arguments.isdisjoint(self.aliases.roots(each)) for each in arrays)

    def defined_in(self, loop: scf.For) -> set[Value]:
        """All but its counter."""
        if loop not in self._locals:
            inside = within(loop)
            self._locals[loop] = {value for op in inside for value in op.results}.union(
                loop.region.args[1:], *(region.args for op in inside for region in op.regions)
            )
        return self._locals[loop]

    def differ(self, fixed: memref.Access, other: memref.Access) -> bool:
        """Whether two accesses of one turn are of different elements."""
        if fixed.array is not other.array:
            return not self.aliases.may_alias(fixed.array, other.array)
        context = self.integers.contexts[other]
        return any(
            self.prover.proves((self.integers[a] - self.integers[b]) * sign - 1, context)
            for a, b in zip(fixed.indices, other.indices, strict=True)
            for sign in (1, -1)
        )

    def is_in_range(self, access: memref.Access, loop: scf.For) -> bool:
        """In every turn, whether or not that reaches the access, and even if some sum wraps."""
        integers = self.integers
        local = self.defined_in(loop)
        indices = [integers[index] for index in access.indices]
        variables = {v for index in indices for monomial, _ in index.terms for v in monomial}
        extents = map(integers.of_extent, access.array.shaped.shape)
        top = integers.contexts[loop.region.ops[0]]
        return local.isdisjoint(integers.unknowns[v].source for v in variables) and all(
            extent and all(self._strict.proves(each, top) for each in (at, extent - at - 1))
            for at, extent in zip(indices, extents, strict=True)
        )

    def _conflict(
        self, loop: scf.For, inside: list[Op], *, in_lockstep: bool = False
    ) -> Obstacle | None:
        local = self.defined_in(loop)

        def is_shared(array: Value) -> bool:
            return not all(
                root in local and isinstance(root.op, seq.AllocHeap)
                for root in self.aliases.roots(array)
            )

        accesses = [t for op in inside for t in touches(op, self.integers) if is_shared(t.array)]
        stores = [each for each in accesses if each.writes]
        addressed = list(filter(is_shared, self._addressed))
        for op in inside:
            is_stale = isinstance(op, mem.Read) and any(
                self.aliases.may_alias(store.array, array)
                for store in stores
                for array in addressed
            )
            if is_stale or (isinstance(op, mem.Write) and addressed):
                return Obstacle("{} takes its indices from an array", (op,))
        if len(stores) * len(accesses) > _MOST_PAIRS:
            return Obstacle("it has too many loads and stores to compare")
        order = {touch: number for number, touch in enumerate(accesses)}
        pairs = [
            (store, other)
            for store in stores
            for other in accesses
            if not (other.writes and order[other] < order[store])
            if self.aliases.may_alias(store.array, other.array)
        ]
        turns = _TwoTurns(self.integers, loop, self.prover)
        for store, other in sorted(pairs, key=lambda pair: pair[1].writes):
            is_comparable = store.array is other.array and store.array not in local
            is_loaded_first = not other.writes and order[other] < order[store]
            only_later = in_lockstep and is_loaded_first
            if not (is_comparable and turns.stay_apart(store, other, only_later=only_later)):
                if other is store:
                    return Obstacle("two turns may write the same element at {}", (store.op,))
                verb = "write" if other.writes else "read"
                return Obstacle(
                    f"{{}} may {verb} what another turn writes at {{}}", (other.op, store.op)
                )
        return None


class _TwoTurns:
    """Compares an access in one turn of a loop with an access in another."""

    def __init__(self, integers: Integers, loop: scf.For, prover: Prover) -> None:
        self._integers, self._prover = integers, prover
        own = integers[loop.region.args[0]]
        start, stop, step = (integers[value] for value in loop.operands[:3])
        self._counter, self._step = own.highest, step.static or 1
        self._bounder = Prover(integers, self._counter + 1, ignores_wrapping=True)
        self._placeholder = self._fresh(0, Context())
        self._others = []
        for is_later in (True, False):
            other = self._fresh(integers.depths[loop] + 1, integers.contexts[loop])
            low, high = (own + self._step, stop - 1) if is_later else (start, own - self._step)
            integers.unknowns[other.highest].facts += [Fact(other - low), Fact(high - other)]
            self._others.append(other)

    def _fresh(self, depth: int, context: Context) -> Polynomial:
        return self._integers.fresh(depth, Unknown(None, LEAST, GREATEST, context))

    def stay_apart(self, first: Touch, second: Touch, *, only_later: bool) -> bool:
        """With `only_later`, it counts only if the second is in the later turn."""
        if first.indices is None or second.indices is None:
            return False
        pairs = list(zip(first.indices, second.indices, strict=True))
        if any(self._never_meet(a, b) for a, b in pairs):
            return True
        here, there = (self._integers.contexts[each.op] for each in (first, second))
        return all(
            any(self._exceeds(a * s, here, b * s, there, other) for a, b in pairs for s in (1, -1))
            for other in self._others[: 1 if only_later else 2]
        )

    def _never_meet(self, a: Polynomial, b: Polynomial) -> bool:
        """The common cases: the same multiple of the counter, or different remainders."""
        slope, apart = a.slope(self._counter).static, (a - b).static
        if apart is None:
            return False
        if a.highest <= self._counter and slope is not None and abs(slope) < 1 << 32:
            return apart % (slope * self._step) != 0 or apart == 0 if slope else apart != 0
        period = gcd(*(factor for _, factor in a.terms))
        return apart % period != 0

    def _exceeds(
        self, a: Polynomial, here: Context, b: Polynomial, there: Context, other: Polynomial
    ) -> bool:
        """Whether `b` in the other turn is above `a` in this one.

        What `b` needs of its turn's counter is found first, with a placeholder for `a`.
        """
        needs = self._bounder.margin(b - self._placeholder - 1, there)
        renamed = {self._counter: other, self._placeholder.highest: a}
        return needs is not None and all(
            any(self._prover.proves(margin.substitute(renamed), here) for margin in sorted(choices))
            for choices in sorted(needs, key=sorted)
        )
