"""Runs a spec's function on traced arrays, which leaves its `hlo` behind."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import builtin, hlo
from kernelkiln.frontend import routines, source
from kernelkiln.frontend.decisions import Decision, Decisions, Restart, Site
from kernelkiln.frontend.flow import combinators, hooks
from kernelkiln.frontend.flow.forms import SharedList
from kernelkiln.frontend.flow.slots import Slot
from kernelkiln.frontend.handlers import Trace, current_trace
from kernelkiln.frontend.numpy import (
    additions,
    assembly,
    complex_parts,
    contractions,
    conveniences,
    indexing,
    masks,
    ufuncs,
    views,
)
from kernelkiln.frontend.numpy.constructors import arrays, diagonals, padding, ranges, strided
from kernelkiln.frontend.numpy.methods import bits, layout, segments
from kernelkiln.frontend.numpy.new_arrays import settle
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.reducing import reductions, scans, statistics
from kernelkiln.frontend.numpy.storage import Owners
from kernelkiln.frontend.numpy.traced import Int, Order, Traced
from kernelkiln.frontend.python import (
    builtin_functions,
    cmath_functions,
    math_functions,
    numbers,
)
from kernelkiln.frontend.python.outside_state import Snapshot
from kernelkiln.frontend.python.watching import PASS_IT_IN, Watcher
from kernelkiln.frontend.scopes import Scope
from kernelkiln.frontend.spec import Variant
from kernelkiln.ir.core import Region, Value, building, insert
from kernelkiln.ir.rewriter import are_twins
from kernelkiln.ir.types import BOOL, MemRef, Scalar, Tensor

T = TypeVar("T")

_HANDLER_MODULES = (
    assembly, complex_parts, contractions, combinators, conveniences, indexing, numbers,
    reductions, scans, additions, statistics, ufuncs, views, arrays, diagonals, ranges, strided,
    builtin_functions, math_functions, cmath_functions, masks, routines,
    bits, layout, segments, padding,
)  # fmt: skip
"""Imported for what they register."""


def trace(variant: Variant) -> builtin.Func:
    """Build the variant's function where `building` points."""
    decisions = Decisions()
    if not variant.declaration.is_python:
        return insert(_settled(variant, None, decisions))
    before, watcher = Snapshot(variant.function), Watcher()
    function = _settled(variant, watcher, decisions)
    after = Snapshot(variant.function)
    if after.change_since(before) or watcher.has_doubts:
        # Filling a cache or seeding a generator does no harm: the next call then does the same.
        again = _settled(variant, Watcher(), decisions)
        if changed := Snapshot(variant.function).change_since(after):
            complaint = f"the kernel changes `{changed}`, which would happen once, at build time"
        elif again.attrs != function.attrs or not are_twins(again.region, function.region):
            complaint = "the kernel's Python does something else when it runs again"
        else:
            return insert(function)
        raise CompileError(complaint, variant.declaration.location, PASS_IT_IN)
    return insert(function)


def _settled(variant: Variant, watcher: Watcher | None, decisions: Decisions) -> builtin.Func:
    attempt = partial(_attempt, variant, watcher, decisions)
    function, changed_views = until_settled(attempt, decisions)
    if changed_views and not _may_be_copies(changed_views, variant, decisions.copy()):
        decisions.add(Decision.SHARED, changed_views)
        function, _ = until_settled(attempt, decisions)
    return function


def _may_be_copies(views: set[Site], variant: Variant, trial: Decisions) -> bool:
    """Whether the spec means the same if NumPy makes copies at these places."""
    trial.add(Decision.DOUBTED, views)
    try:
        until_settled(partial(_attempt, variant, None, trial), trial)
    except CompileError:
        return False
    return True


def until_settled(attempt: Callable[[], T], decisions: Decisions) -> T:
    """What the first attempt that needs no new decision gives."""
    while True:
        decisions.is_outdated = False
        try:
            with building(Region()), suppress(Restart):
                outcome = attempt()
        except CompileError as fault:
            is_too_long = fault.note == limits.OPS.note and decisions.setback
            if not decisions.is_outdated:
                raise (decisions.setback if is_too_long else fault) from None  # type: ignore[misc]
        if not decisions.is_outdated:
            return outcome


def _attempt(
    variant: Variant, watcher: Watcher | None, decisions: Decisions
) -> tuple[builtin.Func, set[Site]]:
    """The function, and where it has made views that change and rest on the arguments' layout."""
    location, names = variant.declaration.location, tuple(variant.parameters)
    types = [
        MemRef(own.shape, own.element)
        if isinstance(own, Tensor) and decisions.has(Decision.IN_MEMORY, (name,))
        else own
        for name, own in variant.parameters.items()
    ]
    function = builtin.function(variant.name, types, parameters=names)
    function.location = location
    refusals: list[CompileError] = []
    state = Trace(settle, [Scope(function.region)], decisions, hooks)
    tokens = current_trace.set(state), source.refusals.set(refusals)
    try:
        with building(function.region, location) as cursor, np.errstate():
            arguments = list(map(_argument, names, function.region.args))
            with watcher.watching(state) if watcher else nullcontext():
                returned = hooks.callee(variant.function)(*arguments)
            SharedList.require_unchanged()
            cursor.location = location
            returned = hooks.present(returned)
            builtin.Return.build(_results(returned))
            changed_views = {site for site, has_changed in state.presumed_views if has_changed()}
    except (Exception, SystemExit) as fault:
        error = source.as_compile_error(fault)
        # NumPy catches some refusals, and raises a vaguer error of its own.
        is_masked = refusals and refusals[-1].location == error.location
        raise _explained(refusals[-1] if is_masked else error, variant) from None
    finally:
        current_trace.reset(tokens[0])
        source.refusals.reset(tokens[1])
    if refusals:
        raise _explained(refusals[0], variant)
    if isinstance(returned, tuple | list):
        function.attrs["returns_tuple"] = True
    if state.written:
        function.attrs["written"] = tuple(sorted(map(names.index, state.written)))
    elif returned is None or returned is hooks.NOTHING_YET:
        complaint = "the kernel returns None, and changes none of its arguments"
        if not function.region.find(hlo.Check):
            raise _explained(CompileError(complaint, note="return what it computes"), variant)
    return function, changed_views


def _argument(name: str, value: Value) -> Traced:
    value.hint = name
    if isinstance(value.type, Scalar):
        scalar = Traced(hlo.splat(value, ()))
        scalar.is_flag = value.type is BOOL
        return scalar
    array = Traced(value).as_array()
    array.follows = frozenset([name])
    array.owners, array.order = Owners(array.follows), Order.CONTIGUOUS
    return array


def _results(returned: Any) -> list[Value]:
    if returned is None or returned is hooks.NOTHING_YET:
        return []
    each = returned if isinstance(returned, tuple | list) else [returned]
    results = list(map(hooks.present, each))
    limits.PARAMETERS.check(len(results))
    for result in results or [None]:
        if not isinstance(result, Traced | np.ndarray | np.generic | int | float | complex):
            raise CompileError(
                f"the kernel returns {returned!r}",
                note="return an array, a number, a tuple of those, or nothing",
            )
    return [as_value(result, _type_of_hash(result)) for result in results]


def _type_of_hash(result: Any) -> Scalar | None:
    return Slot.of(result).element if isinstance(result, Int) else None


def _explained(error: CompileError, variant: Variant) -> CompileError:
    if error.location is None or error.location == source.here():
        error.location = variant.declaration.location
    if variant.declaration.variables:
        error.message += f" (in {variant.name})"
    return error
