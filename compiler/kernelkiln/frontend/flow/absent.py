"""What a variable holds if it has no value on some paths, or none that a kernel can represent."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NoReturn

from kernelkiln.compose.control import raise_if
from kernelkiln.compose.integers import in_loop
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import Decision, Site
from kernelkiln.frontend.flow.failures import IS_UNBOUND, raised
from kernelkiln.frontend.handlers import compiling, open_scopes, the_trace
from kernelkiln.frontend.scopes import Scope
from kernelkiln.frontend.variables import remembered

_IS_NONE = "a value is None"


class Missing(Enum):
    UNBOUND = auto()
    """The variable has not been assigned."""
    NOTHING_YET = auto()
    """Nothing will read it on this path."""


@dataclass(frozen=True, eq=False)
class Maybe:
    """It is `value`, or else `absent`: None, or unbound."""

    is_present: Num
    value: Any
    absent: Missing | None
    scope: Scope = field(default_factory=lambda: open_scopes()[-1])

    def required(self) -> Any:
        """Its value. Where it has none, the call fails as Python would."""
        kind: type[Exception] = TypeError
        complaint = _IS_NONE
        if self.absent is Missing.UNBOUND:
            kind, complaint = UnboundLocalError, IS_UNBOUND
        parts = [complaint + source.at_line()]
        remembered(self, lambda: raise_if(~self.is_present, kind, parts))
        return self.value


@dataclass(frozen=True)
class Unavailable:
    reason: str
    loop: Site | None = None
    """The loop whose turns disagree on it, if they may agree from the second one on."""

    def refuse(self) -> NoReturn:
        decisions = the_trace().decisions
        if self.loop and not decisions.has(Decision.PEELED, self.loop):
            decisions.restart(Decision.PEELED, self.loop)
        raise source.error(
            f"this has no one type in a kernel: {self.reason}",
            "on every path, give it numbers, arrays of one type and rank, or tuples of those",
        )


def assigned(thing: Any) -> Any:
    """A variable's value, which may be None."""
    if type(thing) is Unavailable:
        thing.refuse()
    if type(thing) is Maybe and thing.absent is Missing.UNBOUND:
        with compiling():
            return thing.required()
    return thing


def present(thing: Any) -> Any:
    """A variable's value, for an operation that None would not do for."""
    if type(thing := assigned(thing)) is Maybe:
        with compiling():
            return thing.required()
    return thing


def operand(thing: Any) -> Any:
    """For an operator. A later turn of a loop may find a value where its first guess has None."""
    if thing is None and in_loop.get():
        raise raised(TypeError(_IS_NONE + source.at_line()))
    return present(thing)
