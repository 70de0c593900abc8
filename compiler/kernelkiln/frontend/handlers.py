"""Hands each call of a NumPy function to its handler, within the trace that is in progress."""

from __future__ import annotations

import inspect
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn, TypeVar

import numpy as np

from kernelkiln import limits
from kernelkiln.diagnostics import Location
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import Decisions, Site
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.frontend.scopes import Scope
from kernelkiln.ir.core import building, cursor

Handler = TypeVar("Handler", bound=Callable[..., Any])


HANDLERS: dict[object, Callable[..., Any]] = {}
"""By a function, or by `np.ufunc` and a method's name. The modules that `trace` lists fill it."""


OVERRIDES: dict[tuple[type, object], Callable[..., Any]] = {}
"""By the class of a function's first argument, and the function. They come before its handler."""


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
    scopes: list[Scope]
    """The kernel's own, then one for each branch or loop body that is being traced."""
    decisions: Decisions
    hooks: ModuleType
    """For rewritten functions."""
    written: set[str] = field(default_factory=set)
    """The arguments that the kernel changes."""
    births: dict[int, tuple[Any, Site]] = field(default_factory=dict)
    """By the `id` of each NumPy array that it has made: a weak reference to that, and where."""
    numbers: Iterator[int] = field(default_factory=count)
    """For variables."""
    blocks: list[CodeType | None] = field(default_factory=list)
    """The code of the open branches and loops."""
    raised: list[tuple[BaseException, Location | None]] = field(default_factory=list)
    """What `raise` statements have named."""
    shown: list[tuple[Num, str]] = field(default_factory=list)
    """The numbers that have been formatted, with their format specs."""
    copied_lists: list[tuple[Any, tuple[Any, ...], Location | None]] = field(default_factory=list)
    """Those that branches and loops have taken or given, with their items at that time."""
    presumed_views: list[tuple[Site, Callable[[], bool]]] = field(default_factory=list)
    """Those that NumPy makes only of arguments in C order, each with whether it has changed."""
    calls: int = 0
    changes: int = 0
    """How often an array has been changed."""
    warning_filters: list[Any] = field(default_factory=lambda: list(warnings.filters))
    watcher: Callable[[FrameType, str, Any], None] | None = None
    """The profile function that sees the spec's own Python."""
    is_in_handler: bool = False

    def hand_over(self, to_handler: bool) -> None:
        self.is_in_handler = to_handler
        # Watching the compiler too triples its time. From 3.12 on, switching costs more than that.
        if self.watcher and sys.version_info < (3, 12):
            sys.setprofile(None if to_handler else self.watcher)


current_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    """Ops go into its region. The arrays that are made in it cannot be used after it."""
    scopes = the_trace().scopes
    limits.NESTING.check(len(scopes))
    scopes.append(scope)
    try:
        with building(scope.region):
            yield
    finally:
        scopes.pop()
        scopes[-1].reads.clear()


@contextmanager
def back_in(scope: Scope) -> Iterator[None]:
    """Ops go into an earlier scope, ahead of any branches and loops that are being traced in it."""
    scopes, home = the_trace().scopes, scope.home
    now = list(scopes)
    scopes[scopes.index(home) if home in scopes else len(scopes) :] = [home]
    try:
        with building(home.region):
            yield
    finally:
        scopes[:] = now


@contextmanager
def specs_own_code() -> Iterator[None]:
    """For a handler that calls back into the spec."""
    with _handed_over(to_handler=False):
        yield


@contextmanager
def compiling() -> Iterator[None]:
    """For a hook that builds ops, at the position of the user's code."""
    with _handed_over(to_handler=True):
        cursor().location = source.here()
        yield


@contextmanager
def _handed_over(*, to_handler: bool) -> Iterator[None]:
    trace = the_trace()
    before = trace.is_in_handler
    trace.hand_over(to_handler)
    try:
        yield
    finally:
        trace.hand_over(before)


def open_scopes() -> list[Scope]:
    return the_trace().scopes


def is_nested() -> bool:
    """Whether this is within a branch or a loop of the IR."""
    return len(open_scopes()) > 1


def dispatch(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Trace one call of a NumPy function, at the position of the user's code."""
    trace = the_trace()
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


def the_trace() -> Trace:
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
        override = OVERRIDES.get((type(args[0]), function)) if args else None
        return (override or HANDLERS[function])(*args, **kwargs)
    except TypeError as fault:
        keyword = re.search(r"unexpected keyword argument '(\w+)'", str(fault))
        if not (keyword and hasattr(function, "__name__")):
            raise
        name = keyword[1]
    if name not in kwargs or not _changes_nothing(function, name, kwargs[name]):
        raise unsupported(f"the argument {name}= of np.{function.__name__}")
    return _handle(trace, function, args, {key: kwargs[key] for key in kwargs if key != name})


def _changes_nothing(function: Any, keyword: str, given: Any) -> bool:
    """A kernel has no subclasses and one device, and any keyword may be given its default."""
    try:
        default = inspect.signature(function).parameters[keyword].default
    except KeyError:
        return False
    except ValueError:  # Some functions that are written in C have no signature.
        default = inspect.Parameter.empty
    if keyword == "device":
        return given is None or (type(given) is str and given == "cpu")
    is_same = type(given) is type(default) is str and given == default
    return keyword in ("subok", "like") or given is default or is_same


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
