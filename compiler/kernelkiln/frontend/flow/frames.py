"""The variables that a statement assigns, and what it must leave alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CellType
from typing import Any

from kernelkiln import limits
from kernelkiln.frontend import source
from kernelkiln.frontend.flow.absent import Missing, Unavailable
from kernelkiln.frontend.handlers import specs_own_code, the_trace
from kernelkiln.frontend.numpy.aliases import retrace_with
from kernelkiln.frontend.python.outside_state import Snapshot

_DEAD = Unavailable("a branch or a loop assigns it, and only a generator reads it afterwards")


class Variables:
    def __init__(self, holder: Any, live: Sequence[str]) -> None:
        """`holder` is a function whose closure has their cells."""
        names, cells = holder.__code__.co_freevars, holder.__closure__ or ()
        self.cells: dict[str, CellType] = dict(zip(names, cells, strict=True))
        self._holder, self.live = holder, list(live)

    def also(self, name: str | None) -> Variables:
        """With one more that is alive, in first place."""
        others = (own for own in self.live if own != name)
        return Variables(self._holder, [name, *others]) if name else self

    def __getitem__(self, name: str) -> Any:
        try:
            return self.cells[name].cell_contents
        except ValueError:
            return Missing.UNBOUND

    def __setitem__(self, name: str, thing: Any) -> None:
        self.cells[name].cell_contents = thing
        if thing is Missing.UNBOUND:
            del self.cells[name].cell_contents

    def state(self) -> list[Any]:
        return [self[name] for name in self.live]

    def everything(self) -> dict[str, Any]:
        return {name: self[name] for name in self.cells}

    def restore(self, things: dict[str, Any]) -> None:
        for name, thing in things.items():
            self[name] = thing

    def take(self, state: Sequence[Any]) -> None:
        """Where paths meet."""
        self.restore(dict.fromkeys(self.cells, _DEAD) | dict(zip(self.live, state, strict=True)))


@contextmanager
def traced_once(function: Callable[..., Any], own: Variables | None = None) -> Iterator[None]:
    """For the code of a branch or a loop, which may run any number of times."""
    active, code = the_trace().blocks, getattr(function, "__code__", None)
    if code and source.is_users(code):
        limits.RECURSION.check(sum(own is code for own in active))
    assigned = {id(own.cells[name]): own[name] for name in own.cells} if own else {}
    before = Snapshot(function, assigned)
    active.append(code)
    try:
        with specs_own_code():
            yield
    finally:
        active.pop()
    after = Snapshot(function, assigned)
    if changed := after.change_since(before):
        for array in after.arrays_changed_since(before):
            retrace_with(array)
        raise source.error(
            f"a branch or a loop changes `{changed}`, which would happen once, at build time",
            "keep what changes in variables and arrays: for a list, an array that is large enough "
            "and a count; draw random numbers before the loop",
        )
