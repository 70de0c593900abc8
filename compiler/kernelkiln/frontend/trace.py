"""Runs a spec's function on traced arrays, which leaves its `hlo` behind."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import numpy as np

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import builtin, hlo
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import Trace, current_trace
from kernelkiln.frontend.numpy import (
    additions,
    assembly,
    bins,
    complex_parts,
    contractions,
    conveniences,
    creation,
    diagonals,
    indexing,
    ranges,
    reductions,
    scans,
    statistics,
    ufuncs,
    views,
)
from kernelkiln.frontend.numpy.new_arrays import settle
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.frontend.python import (
    builtin_functions,
    cmath_functions,
    control_flow,
    math_functions,
    numbers,
)
from kernelkiln.frontend.python.outside_state import Snapshot
from kernelkiln.frontend.python.watching import PASS_IT_IN, Watcher
from kernelkiln.frontend.spec import Variant
from kernelkiln.ir.core import Region, Value, building
from kernelkiln.ir.printer import print_ir
from kernelkiln.ir.types import Scalar

_HANDLER_MODULES = (
    assembly, complex_parts, contractions, control_flow, conveniences, indexing, numbers,
    reductions, scans, additions, statistics, ufuncs, views, creation, diagonals, ranges,
    builtin_functions, math_functions, cmath_functions, bins,
)  # fmt: skip
"""Imported for what they register."""


def trace(variant: Variant) -> builtin.Func:
    """Build the variant's function where `building` points."""
    if not variant.declaration.is_python:
        return _run(variant, None)
    before, watcher = Snapshot(variant.function), Watcher()
    function = _run(variant, watcher)
    after = Snapshot(variant.function)
    if after.change_since(before) or watcher.has_doubts:
        # Filling a cache or seeding a generator does no harm: the next call then does the same.
        with building(Region()):
            again = _run(variant, Watcher())
        if changed := Snapshot(variant.function).change_since(after):
            complaint = f"the kernel changes `{changed}`, which would happen once, at build time"
        elif print_ir(again) != print_ir(function):
            complaint = "the kernel's Python does something else when it runs again"
        else:
            return function
        raise CompileError(complaint, variant.declaration.location, PASS_IT_IN)
    return function


def _run(variant: Variant, watcher: Watcher | None) -> builtin.Func:
    location = variant.declaration.location
    function = builtin.function(
        variant.name, variant.parameters.values(), parameters=tuple(variant.parameters)
    )
    function.location = location
    refusals: list[CompileError] = []
    state = Trace(settle)
    tokens = current_trace.set(state), source.refusals.set(refusals)
    try:
        with building(function.region, location) as cursor, np.errstate():
            named = zip(variant.parameters, function.region.args, strict=True)
            arguments = [_argument(name, value) for name, value in named]
            with watcher.watching(state) if watcher else nullcontext():
                returned = variant.function(*arguments)
            cursor.location = location
            builtin.Return.build(_results(returned))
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
    return function


def _argument(name: str, value: Value) -> Traced:
    value.hint = name
    if isinstance(value.type, Scalar):
        return Traced(hlo.splat(value, ()))
    array = Traced(value).as_array()
    array.argument, array.order = name, Order.CONTIGUOUS
    return array


def _results(returned: Any) -> list[Value]:
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    limits.PARAMETERS.check(len(results))
    for result in results or [None]:
        if not isinstance(result, Traced | np.ndarray | np.generic | int | float | complex):
            raise CompileError(
                f"the kernel returns {returned!r}", note="return an array, or a tuple of arrays"
            )
    return [as_value(result) for result in results]


def _explained(error: CompileError, variant: Variant) -> CompileError:
    if error.location is None or error.location == source.here():
        error.location = variant.declaration.location
    if variant.declaration.variables:
        error.message += f" (in {variant.name})"
    return error
