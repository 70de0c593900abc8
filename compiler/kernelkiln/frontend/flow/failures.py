"""`raise` on a run-time path, and its message."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kernelkiln.abi import Status
from kernelkiln.compose import control
from kernelkiln.compose.exceptions import Part
from kernelkiln.compose.integers import in_loop
from kernelkiln.diagnostics import Location
from kernelkiln.dialects.num import Num
from kernelkiln.dialects.shape import Failing
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import current_trace, dispatch, handles, open_scopes, the_trace
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.ir.core import Region, cursor
from kernelkiln.loader.errors import exception_for, own_exception

_PLACEHOLDER = re.compile(r"<\0run-time value (\d+)>")
_CONVERSION = re.compile(r"%([-+ 0]*)(\d*(?:\.\d+)?)([a-zA-Z%])")
_UNBOUND = "where it is not associated with a value"
IS_UNBOUND = "a variable is read before it has a value"


@handles(format)
def _format(number: Traced, spec: str = "") -> str:
    """Text that stands for the number, in case it ends up in an exception's message."""
    shown = the_trace().shown
    shown.append((variables.scalar_of(number.value), spec))
    return f"<\0run-time value {len(shown) - 1}>"


def interpolated(template: str, values: Any) -> str:
    """The hook for `%` after a string."""
    given = values if isinstance(values, tuple) else (values,)
    if not any(isinstance(own, Traced) for own in given):
        return str(template % values)
    template % tuple(0 if isinstance(own, Traced) else own for own in given)  # They may not match.
    each = iter(given)

    def converted(found: re.Match[str]) -> str:
        flags, width, kind = found.groups()
        if kind == "%":
            return kind
        if not isinstance(own := next(each), Traced):
            return str(found[0] % (own,))
        is_plain = kind in "sr" or (kind in "diu" and own.element.kind == "f")
        align = "<" if "-" in flags else ""
        kind = "" if is_plain else "d" if kind in "iu" else kind
        return str(dispatch(format, own, align + flags.replace("-", "") + width + kind))

    return _CONVERSION.sub(converted, template)


@dataclass(frozen=True)
class Raised:
    """How a path ends."""

    kind: type[BaseException]
    message: list[Part]
    location: Location | None

    def when(self, condition: Num) -> None:
        cursor().location = self.location
        control.raise_if(condition, self.kind, self.message)


def raised(exception: Any) -> Any:
    """The hook for what a `raise` names. Most other exceptions are faults of the spec."""
    if (trace := current_trace.get()) is not None:
        exception = exception() if isinstance(exception, type) else exception
        trace.raised.append((exception, source.here()))
    return exception


def outcome_of(path: Callable[[], Any]) -> Any:
    """What it returns, or a `Raised`."""
    try:
        return path()
    except BaseException as exception:
        for known, location in the_trace().raised:
            if known is exception:
                return Raised(type(exception), _message(exception), location)
        location = source.as_compile_error(exception).location
        if isinstance(exception, ZeroDivisionError):  # Of constants, on a path that may be avoided.
            return Raised(ZeroDivisionError, [str(exception)], location)
        if in_loop.get() and isinstance(exception, NameError) and _UNBOUND in str(exception):
            # An earlier turn may assign it, which the next attempt at the loop will know.
            return Raised(UnboundLocalError, [IS_UNBOUND + source.at_line(location)], location)
        raise


def _message(exception: BaseException) -> list[Part]:
    is_quoted = type(exception).__str__ is KeyError.__str__ and len(exception.args) == 1
    pieces = _PLACEHOLDER.split(str(exception.args[0] if is_quoted else exception))
    shown = the_trace().shown
    return [shown[int(piece)] if n % 2 else piece for n, piece in enumerate(pieces) if piece]


@contextmanager
def trying(caught: Callable[[], Any]) -> Iterator[None]:
    """The hook around the body of a `try`. A handler cannot run when the kernel does."""
    if current_trace.get() is None:
        yield
        return
    ops, body = open_scopes()[-1].region.ops, Region()
    start = len(ops)
    yield
    body.ops = ops[start:]
    for check in body.find(Failing):
        is_own = bool(getattr(check, "exception", ""))
        kind = type(own_exception(f"{check.attrs['exception']}\n", ())) if is_own else None
        kind = kind or exception_for(Status[check.status])
        for handled in _flattened(caught()):
            is_general = handled in (Exception, BaseException)
            is_caught = issubclass(kind, handled) or handled.__name__ == kind.__name__
            if is_caught and (is_own or not is_general):
                raise source.error(
                    f"a kernel cannot catch the {kind.__name__} that this may raise as it runs",
                    "test for its cause with `if`, in place of `try`",
                )


def _flattened(classes: Any) -> Iterator[type]:
    for each in classes:
        yield from _flattened(each) if isinstance(each, tuple) else [each]
