"""Take checks out of loops, by testing beforehand that none of them can fail.

    scf.for %i = 0 to %k {
      seq.check <%i + 1 >= n>
      %x = memref.load %a, <%i + 1>
becomes
    scf.if <%k >= n> {
      <the loop as it was> {fallback = true}
    } else {
      scf.for %i = 0 to %k { %x = memref.load %a, <%i + 1> ...
    } {rare = true}

The same goes for tests of overflow, and for the selects by which a negative index counts from the
end. What holds for any input needs no test. An inner loop gets a test of its own for what depends
on the loop around it, such as a row's bounds. A fallback gets none, so code grows linearly.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from kernelkiln.dialects import arith, builtin, scf, seq
from kernelkiln.dialects.num import nums, select
from kernelkiln.ir.core import Op, Region, Value, building, insert, types_of
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, I64
from kernelkiln.passes.loops.analysis.counts import read_with_counts
from kernelkiln.passes.loops.analysis.facts import Fact
from kernelkiln.passes.loops.analysis.integers import Integers, first_at
from kernelkiln.passes.loops.analysis.nests import is_loop, is_scalar_code, looping_programs, within
from kernelkiln.passes.loops.analysis.polynomials import Polynomial
from kernelkiln.passes.loops.analysis.prover import NOTHING, ROOMY, Needs, Prover
from kernelkiln.passes.loops.folding import carries_scalars, tidy
from kernelkiln.passes.loops.guards import Entry

_MOST_TESTS = 64


@dataclass
class _Version:
    needs: Needs = NOTHING
    outcomes: dict[Op, bool] = field(default_factory=dict)
    """Of the condition of each check, branch or select that `needs` settles."""


def hoist_checks(module: builtin.Module) -> None:
    for function in looping_programs(module):
        _settle_statically(function)
        integers = read_with_counts(function.region)
        versions: dict[Op, _Version] = {}
        _plan(function.region, integers, {}, versions)
        if versions:
            _build(function.region, integers, versions)
            tidy(function)


def _settle_statically(function: builtin.Func) -> None:
    integers = read_with_counts(function.region)
    prover, outcomes = Prover(integers), {}
    for op, context in integers.contexts.items():
        if integers.depths[op] and _has_condition(op):
            for truth in (False,) if isinstance(op, seq.Check) else (False, True):
                if prover.condition(op.operands[0], truth, context) == NOTHING:
                    outcomes[op] = truth
                    prover.decided.update(dict.fromkeys(op.results, truth))
                    break
    near = {
        op
        for op, context in integers.contexts.items()
        if op.name == "arith.rem" and op.result.type is I64 and integers.depths[op]
        if all(prover.holds(fact, context) for fact in _within_a_period(op, integers))
    }
    _settle(function.region, outcomes)
    convert_partially(
        function, {arith.Elementwise: lambda op: _subtracted(op) if op in near else None}
    )
    tidy(function)


def _within_a_period(op: Op, integers: Integers) -> list[Fact]:
    """As in `(i + 1) % n` and `(i - 1) % n`."""
    a, b = (integers[value] for value in op.operands)
    return [Fact(margin, (a, b)) for margin in (b - 1, a + b, b * 2 - 1 - a)]


def _subtracted(op: Op) -> list[Value]:
    """Such a remainder needs no division, and then has a form on vectors."""
    a, b = nums(op.operands)
    return [select(a >= b, a - b, select(a.eq(-b), 0, a)).value]


def _has_condition(op: Op) -> bool:
    is_conditional = isinstance(op, scf.If | seq.Check) or op.name == "arith.select"
    return is_conditional and op.operands[0].type in (BOOL, I64)


def _plan(
    region: Region, integers: Integers, settled: dict[Op, bool], versions: dict[Op, _Version]
) -> None:
    for op in region.ops:
        inside = settled
        if is_loop(op) and carries_scalars(op) and is_scalar_code(op):
            version = _version(op, integers, settled)
            if version.outcomes:
                versions[op], inside = version, settled | version.outcomes
        for number, inner in enumerate(() if op.isolated else op.regions):
            if settled.get(op, not number) == (not number):
                _plan(inner, integers, inside, versions)


def _version(loop: Op, integers: Integers, settled: dict[Op, bool]) -> _Version:
    prover, version = Prover(integers, first_at(integers.depths[loop] + 1)), _Version()
    prover.decided = {result: truth for op, truth in settled.items() for result in op.results}
    dead: set[Op] = set()
    for op in within(loop):
        if op not in dead and op not in settled and _is_seldom_true(op):
            needs = prover.condition(op.operands[0], False, integers.contexts[op])
            if (
                needs is not None
                and _are_likely(needs, op)
                and len(version.needs | needs) <= _MOST_TESTS
            ):
                version.needs |= needs
                version.outcomes[op] = False
                prover.decided.update(dict.fromkeys(op.results, False))
        if isinstance(op, scf.If) and (op in settled or op in version.outcomes):
            dead.update(op.regions[0].walk())
    return version


def _is_check(op: Op) -> bool:
    """A branch that does nothing but raise counts as one."""
    if isinstance(op, scf.If):
        return any(
            isinstance(inner, seq.Check) and arith.constant_of(inner.operands[0])
            for inner in op.regions[0].ops
        )
    return isinstance(op, seq.Check)


def _is_seldom_true(op: Op) -> bool:
    if not _has_condition(op):
        return False
    if op.name != "arith.select":
        return _is_check(op) or (bool(op.attrs.get("rare")) and _tests_overflow(op.operands[0]))
    return _tests_sign(op.operands[0], op)


def _tests_overflow(condition: Value, depth: int = 8) -> bool:
    if (test := condition.op) and test.name == "arith.or" and depth:
        return any(_tests_overflow(part, depth - 1) for part in test.operands)
    return bool(test and test.name.endswith("_overflows"))


def _tests_sign(condition: Value, select: Op) -> bool:
    """As the wrap of an index does, and the correction of a quotient or a remainder."""
    if (test := condition.op) is None or select.result.type is not I64:
        return False
    if test.name == "arith.and":
        return any(_tests_sign(part, select) for part in test.operands)
    if test.name != "arith.lt" or arith.constant_of(test.operands[1]) != 0:
        return False
    corrected, plain = select.operands[1].op, select.operands[2]
    return bool(
        corrected and corrected.name in ("arith.add", "arith.sub") and plain in corrected.operands
    )


def _are_likely(needs: Needs, op: Op) -> bool:
    """A test that mostly fails would cost the nest its vectors, and all its other gains.

    A check mostly passes, even if it limits a size. But an index that wraps unless some number is
    small is meant to wrap, and `n * n <= n` comes of a bound that is too rough.
    """

    def is_likely(margin: Polynomial) -> bool:
        degree = max(len(monomial) for monomial, _ in margin.terms)
        grows = any(factor > 0 for monomial, factor in margin.terms if len(monomial) == degree)
        is_limit = _is_check(op) and degree == 1 < margin.constant
        return grows or is_limit or margin.constant >= ROOMY

    return all(any(map(is_likely, choices)) for choices in needs)


def _settle(region: Region, outcomes: dict[Op, bool]) -> None:
    ops, region.ops = region.ops, []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            if op in outcomes:
                op.operands[0] = arith.constant(outcomes[op], op.operands[0].element)
            for inner in () if op.isolated else op.regions:
                _settle(inner, outcomes)
            insert(op)


def _build(region: Region, integers: Integers, versions: dict[Op, _Version]) -> None:
    ops, region.ops = region.ops, []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            version = versions.get(op)
            if version and version.needs:
                _build_both(op, integers, version)
            else:
                insert(op)
            for inner in () if op.isolated else op.regions:
                if version:
                    _settle(inner, version.outcomes)
                _build(inner, integers, versions)


def _build_both(loop: Op, integers: Integers, version: _Version) -> None:
    may_fail = ~Entry(integers, loop).test(version.needs)
    fallback, regions = loop.clone({}), [Region(), Region()]
    for op in (fallback, *within(fallback)):
        if is_loop(op):
            op.attrs["fallback"] = True
    both = scf.If.build([may_fail.value], types_of(loop.results), regions, rare=True)
    # Later ops and tests use the loop's results, so the branch takes those over.
    both.results, loop.results = loop.results, both.results
    for owner in (both, loop):
        for result in owner.results:
            result.op = owner
    for region, own in zip(regions, (fallback, loop), strict=True):
        with building(region):
            scf.Yield.build(insert(own).results)
