"""Runs a spec's function on traced arrays, which leaves its `hlo` behind."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import builtin, hlo
from kernelkiln.frontend import (
    assembly,
    complex_parts,
    contractions,
    control_flow,
    conveniences,
    indexing,
    reductions,
    scans,
    source,
    stand_ins,
    statistics,
    ufuncs,
    views,
)
from kernelkiln.frontend.handlers import Trace, current_trace
from kernelkiln.frontend.operands import as_value
from kernelkiln.frontend.spec import Variant
from kernelkiln.frontend.traced import Traced
from kernelkiln.ir.core import Value, building
from kernelkiln.ir.types import Scalar

_HANDLER_MODULES = (
    assembly, complex_parts, contractions, control_flow, conveniences, indexing, reductions, scans,
    stand_ins, statistics, ufuncs, views,
)  # fmt: skip
"""Imported for what they register."""


def trace(variant: Variant) -> builtin.Func:
    """Build the variant's function where `building` points."""
    location = variant.declaration.location
    function = builtin.function(
        variant.name, variant.parameters.values(), parameters=tuple(variant.parameters)
    )
    function.location = location
    state = Trace()
    token = current_trace.set(state)
    try:
        with building(function.region, location) as cursor:
            named = zip(variant.parameters, function.region.args, strict=True)
            returned = variant.function(*[_argument(name, value) for name, value in named])
            cursor.location = location
            builtin.Return.build(_results(returned))
    except (Exception, SystemExit) as fault:
        raise _explain(fault, state, variant) from None
    finally:
        current_trace.reset(token)
    if isinstance(returned, tuple | list):
        function.attrs["returns_tuple"] = True
    return function


def _argument(name: str, value: Value) -> Traced:
    value.hint = name
    if isinstance(value.type, Scalar):
        return Traced(hlo.splat(value, ()))
    return Traced(value, argument=name)


def _results(returned: Any) -> list[Value]:
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    limits.PARAMETERS.check(len(results))
    for result in results or [None]:
        if not isinstance(result, Traced | np.ndarray | np.generic | int | float | complex):
            raise CompileError(
                f"the kernel returns {returned!r}", note="return an array, or a tuple of arrays"
            )
    return [as_value(result) for result in results]


def _explain(fault: BaseException, state: Trace, variant: Variant) -> CompileError:
    error = source.as_compile_error(fault)
    if state.escapes and state.escapes[-1].location == error.location:
        error = state.escapes[-1]
    if error.location is None or error.location == source.here():
        error.location = variant.declaration.location
    if variant.declaration.variables:
        error.message += f" (in {variant.name})"
    return error
