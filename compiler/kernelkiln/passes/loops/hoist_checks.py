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
from kernelkiln.ir.core import Op, Region, Value, building, insert, types_of
from kernelkiln.ir.types import BOOL, I64
from kernelkiln.passes.loops.analysis.counts import read_with_counts
from kernelkiln.passes.loops.analysis.integers import Integers, first_at
from kernelkiln.passes.loops.analysis.nests import is_loop, is_scalar_code, looping_programs, within
from kernelkiln.passes.loops.analysis.prover import NOTHING, Needs, Prover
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
    _settle(function.region, outcomes)
    tidy(function)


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
            is_likely = needs is not None and (_is_check(op) or not _limits_sizes(needs, integers))
            if needs is not None and is_likely and len(version.needs | needs) <= _MOST_TESTS:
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
        return _is_check(op) or bool(op.attrs.get("rare"))
    return _tests_sign(op.operands[0], op)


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


def _limits_sizes(needs: Needs, integers: Integers) -> bool:
    """Whether they hold only for tiny sizes: the program then means its indices to wrap."""
    return any(
        all(integers.interval(margin)[1] < 1 << 16 for margin in choices) for choices in needs
    )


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
