"""Makes a function of `frontend/routines/` the meaning of one of NumPy's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any, cast

from kernelkiln.compose.integers import are_trusted
from kernelkiln.frontend.flow.calls import callee
from kernelkiln.frontend.flow.sequences import Counted
from kernelkiln.frontend.handlers import Handler, compiling, current_trace, handles, specs_own_code
from kernelkiln.frontend.numpy.traced import Traced, extent_of, size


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


def brief(*bounds: Any) -> Any:
    """Like `in_order`, for a few dozen turns at most. The loop around it looks for Ctrl-C."""
    return _marked(bounds, "stays_scalar", "is_brief")


def over_blocks(*bounds: Any) -> Any:
    """Like `in_order`, and its statements on arrays get no second version for small ones."""
    return _marked(bounds, "stays_scalar", "over_blocks")


def with_light_turns(*bounds: Any) -> Any:
    """Like `rolled`. Its statements on arrays are small, so even a few turns get threads."""
    return _marked(bounds, "has_light_turns")


def in_bounds(routine: Handler) -> Handler:
    """Promises that each run-time index and slice counts from the start and fits its axis, and
    that sums and products of Python's integers fit an i64.

    They then get no checks, here and in all that it calls, and a slice's length is `stop - start`.
    """

    @wraps(routine)
    def call(*args: Any, **named: Any) -> Any:
        token = are_trusted.set(True)
        try:
            return callee(routine)(*args, **named)
        finally:
            are_trusted.reset(token)

    return cast(Handler, call)


def as_size(number: Any) -> Any:
    """An integer whose bounds show that it is not negative, so that views know it too."""
    if not isinstance(number, Traced):
        return number
    with compiling():
        return size(extent_of(number))


def _marked(bounds: tuple[Any, ...], *marks: str) -> Any:
    start, stop = (0, *bounds) if len(bounds) == 1 else bounds
    is_static = type(start) is type(stop) is int
    if current_trace.get() is None or (is_static and start >= stop):
        return range(start, stop)
    return Counted(start, stop, lambda at: at, marks=marks)


def unrolled(start: int, stop: int) -> Iterator[int]:
    """A `range` that is always written out."""
    return iter(range(start, stop))
