"""Makes a function of `frontend/routines/` the meaning of one of NumPy's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from kernelkiln.frontend.flow.calls import callee
from kernelkiln.frontend.handlers import Handler, handles, specs_own_code


def implements(*functions: object) -> Callable[[Handler], Handler]:
    def register(routine: Handler) -> Handler:
        handles(*functions)(partial(traced_call, routine))
        return routine

    return register


def traced_call(routine: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """For a handler. Ops and errors get the position of the user's call."""
    with specs_own_code():
        return callee(routine)(*args, **named)
