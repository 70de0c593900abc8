"""Hands each call of a NumPy function to its handler, within the trace that is in progress."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from kernelkiln import limits
from kernelkiln.frontend import source
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.ir.core import cursor

Handler = TypeVar("Handler", bound=Callable[..., Any])


HANDLERS: dict[object, Callable[..., Any]] = {}
"""By a function, or by `np.ufunc` and a method's name. The modules that `trace` lists fill it."""


def handles(*functions: object) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


@dataclass
class Trace:
    """The tracing of one variant."""

    settle: Callable[[Any, tuple[Any, ...], dict[str, Any], Any], Any]
    """Gets each function that the spec itself calls, with its arguments and its result."""
    warning_filters: list[Any] = field(default_factory=lambda: list(warnings.filters))
    watcher: Callable[[FrameType, str, Any], None] | None = None
    """The profile function that sees the spec's own Python."""
    is_in_handler: bool = False

    def hand_over(self, to_handler: bool) -> None:
        self.is_in_handler = to_handler
        # Watching the compiler too triples its time. From 3.12 on, switching costs more than that.
        if self.watcher and sys.version_info < (3, 12):
            sys.setprofile(None if to_handler else self.watcher)

    scopes: list[object] = field(default_factory=lambda: [object()])
    """The kernel's own, then one for each branch or loop body that is being traced."""
    calls: int = 0


current_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def nested_scope() -> Iterator[None]:
    """Arrays from outside cannot be changed in it, and those made in it cannot be used after it."""
    trace = _trace()
    limits.NESTING.check(len(trace.scopes))
    trace.scopes.append(object())
    try:
        with specs_own_code():
            yield
    finally:
        trace.scopes.pop()


@contextmanager
def specs_own_code() -> Iterator[None]:
    """For a handler that calls back into the spec."""
    _trace().hand_over(to_handler=False)
    try:
        yield
    finally:
        _trace().hand_over(to_handler=True)


def open_scopes() -> list[object]:
    trace = current_trace.get()
    return trace.scopes if trace else [None]


def dispatch(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Trace one call of a NumPy function, at the position of the user's code."""
    trace = _trace()
    if trace.is_in_handler:
        return _handle(trace, function, args, kwargs)
    trace.hand_over(to_handler=True)
    try:
        _require_quiet_floats(trace)
        return trace.settle(function, args, kwargs, _handle(trace, function, args, kwargs))
    except Exception as fault:
        if fault not in (source.refusals.get() or ()):
            source.noted(source.as_compile_error(fault))
        raise
    finally:
        trace.hand_over(to_handler=False)


def _trace() -> Trace:
    if (trace := current_trace.get()) is None:
        raise source.error("a traced array is used after its kernel has been traced")
    return trace


def _handle(trace: Trace, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    trace.calls += 1
    limits.OPS.check(max(trace.calls, len(cursor().ops)))
    if function not in HANDLERS:
        name = f"{function.__module__}.{function.__name__}".replace("numpy.", "np.", 1)
        raise unsupported(name)
    cursor().location = source.here()
    try:
        return HANDLERS[function](*args, **kwargs)
    except TypeError as fault:
        keyword = re.search(r"unexpected keyword argument '(\w+)'", str(fault))
        if keyword and hasattr(function, "__name__"):
            raise unsupported(f"the argument {keyword[1]}= of np.{function.__name__}") from None
        raise


def _require_quiet_floats(trace: Trace) -> None:
    """A kernel does not look at the processor's flags, so it cannot raise an error by them."""
    added = [
        own for own in warnings.filters if own[0] == "error" and own not in trace.warning_filters
    ]
    if {"raise", "call"} & {*np.geterr().values()} or any(
        issubclass(RuntimeWarning, category) for _, _, category, *_ in added
    ):
        raise source.error(
            "a kernel cannot raise an error for an overflow or an invalid float",
            "leave out np.errstate, np.seterr or the warning filter; test with np.isfinite",
        )


def refuse_escape(what: str, note: str) -> NoReturn:
    """For what would take a traced value out of the trace."""
    raise source.error(f"{what} needs a value that is known only when the kernel runs", note)
