"""Hands each call of a NumPy function to its handler, within the trace that is in progress."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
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

    escapes: list[CompileError] = field(default_factory=list)
    """NumPy swallows some of these and raises its own vaguer error, so they are kept."""
    scopes: list[object] = field(default_factory=lambda: [object()])
    """The kernel's own, then one for each branch or loop body that is being traced."""
    calls: int = 0


current_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def nested_scope() -> Iterator[None]:
    """Arrays from outside cannot be changed in it, and those made in it cannot be used after it."""
    scopes = open_scopes()
    limits.NESTING.check(len(scopes))
    scopes.append(object())
    try:
        yield
    finally:
        scopes.pop()


def open_scopes() -> list[object]:
    trace = current_trace.get()
    return trace.scopes if trace else [None]


def dispatch(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Trace one call of a NumPy function, at the position of the user's code."""
    if (trace := current_trace.get()) is None:
        raise source.error("a traced array is used after its kernel has been traced")
    trace.calls += 1
    limits.OPS.check(max(trace.calls, len(cursor().ops)))
    if function not in HANDLERS:
        name = f"{function.__module__}.{function.__name__}".replace("numpy.", "np.", 1)
        raise unsupported(name)
    cursor().location = source.here()
    handler = HANDLERS[function]
    try:
        return handler(*args, **kwargs)
    except TypeError as fault:
        keyword = re.search(r"unexpected keyword argument '(\w+)'", str(fault))
        if keyword and hasattr(function, "__name__"):
            raise unsupported(f"the argument {keyword[1]}= of np.{function.__name__}") from None
        raise


def refuse_escape(what: str, note: str) -> NoReturn:
    """For what would take a traced value out of the trace."""
    fault = source.error(f"{what} needs a value that is known only when the kernel runs", note)
    if trace := current_trace.get():
        trace.escapes.append(fault)
    raise fault
