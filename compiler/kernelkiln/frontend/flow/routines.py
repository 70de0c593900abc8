"""Makes a function of `frontend/routines/` the meaning of one of NumPy's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kernelkiln.frontend.flow.calls import callee
from kernelkiln.frontend.flow.sequences import Counted
from kernelkiln.frontend.handlers import Handler, current_trace, handles, specs_own_code


def implements(*functions: object) -> Callable[[Handler], Handler]:
    def register(routine: Handler) -> Handler:
        handles(*functions)(partial(traced_call, routine))
        return routine

    return register


def traced_call(routine: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """For a handler. Ops and errors get the position of the user's call."""
    with specs_own_code():
        return callee(routine)(*args, **named)


def rolled(*bounds: Any) -> Any:
    """A `range` that stays a loop even if it is short and static. The trace need not restart."""
    return _marked(bounds)


def in_order(*bounds: Any) -> Any:
    """Like `rolled`, but on the CPU its loop gets no vectors or threads, and so builds faster.

    The loops within it and around it still may.
    """
    return _marked(bounds, "stays_scalar")


def any_order(*bounds: Any) -> Any:
    """Like `rolled`, but vectors may regroup its sums, and it gets none of the CPU's threads.

    The routine promises that no turn touches an element that another writes.
    """
    return _marked(bounds, "reorders")


def _marked(bounds: tuple[Any, ...], *marks: str) -> Any:
    start, stop = (0, *bounds) if len(bounds) == 1 else bounds
    is_static = type(start) is type(stop) is int
    if current_trace.get() is None or (is_static and start >= stop):
        return range(start, stop)
    return Counted(start, stop, lambda at: at, marks=marks)


def unrolled(start: int, stop: int) -> Iterator[int]:
    """A `range` that is always written out."""
    return iter(range(start, stop))
