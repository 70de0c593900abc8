"""Calls a routine on the importer's tensors, wherever its ops are going.

Each call is a trace of its own, whose ops are then moved in. So it needs no scopes for the regions
that the importer has opened, leaves no variables or facts behind, and starts again by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects.num import as_num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import Decisions
from kernelkiln.frontend.flow.routines import traced_call
from kernelkiln.frontend.handlers import Trace, current_trace, the_trace
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.scopes import Scope
from kernelkiln.frontend.trace import until_settled
from kernelkiln.ir.core import Region, Value, building, cursor
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.types import Scalar, Tensor


def call_routine(
    routine: Callable[..., Any], tensors: Sequence[Value], **named: Any
) -> list[Value]:
    """It gives an array or a tuple of them. What it does to its arguments, no other op sees."""
    outer, decisions = the_trace(), Decisions()

    def attempt() -> tuple[Region, list[Value]]:
        scope, refusals = Scope(Region()), list[CompileError]()
        own = Trace(outer.settle, [scope], decisions, outer.hooks, numbers=outer.numbers)
        tokens = current_trace.set(own), source.refusals.set(refusals)
        try:
            with building(scope.region), np.errstate():
                returned = traced_call(routine, *(Traced(t).as_array() for t in tensors), **named)
                each = returned if isinstance(returned, tuple) else [returned]
                results = [as_value(outer.hooks.present(result)) for result in each]
        finally:
            current_trace.reset(tokens[0])
            source.refusals.reset(tokens[1])
        if refusals:
            raise refusals[0]
        return scope.region, results

    token = source.imported_op.set(cursor().location)
    try:
        region, results = until_settled(attempt, decisions)
    finally:
        source.imported_op.reset(token)
    cursor().ops.extend(region.ops)
    return results


def zeros(shape: Shape, element: Scalar) -> Value:
    """For a result that needs no routine."""
    return as_num(0, Tensor(shape, element)).value
