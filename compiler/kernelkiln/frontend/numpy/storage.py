"""Where a traced array's elements are: in a tensor, or in memory.

A tensor is replaced when the array changes, which lets everything fuse. That cannot show a change
from within a branch or a loop, or to an argument. Such an array moves into memory for good.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import memref
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import Decision, Site
from kernelkiln.frontend.handlers import current_trace, open_scopes, the_trace
from kernelkiln.ir.core import Value, building
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.types import MemRef, Scalar, Tensor


class Owners(NamedTuple):
    """Who else may hold an array."""

    arguments: frozenset[str] = frozenset()
    is_read_only: bool = False
    snapshots: frozenset[Site] = frozenset()
    """The branches and loops that pass on a copy for a view of it. Neither may then change."""

    def __or__(self, other: Owners) -> Owners:
        return Owners(*map(operator.or_, self, other))


class Storage:
    owners = Owners()
    copied_at: frozenset[Site] = frozenset()
    """The branches and loops that took or gave its values, where Python passes the array itself.
    That is the same only for as long as it does not change."""
    is_passed_on = False
    """A branch or a loop has given it, so it may be any of several arrays."""
    meets_others = False
    """A branch or a loop has taken or given it, so another object may stand for the same array."""
    _is_in_doubt = False
    _changes = 0

    def __init__(self, value: Value) -> None:
        limits.RANK.check(len(value.shaped.shape))
        self._value = value
        self._belong()

    def _belong(self) -> None:
        self._trace, self.scope = the_trace(), open_scopes()[-1]
        self.viewers: list[weakref.ref[Any]] = []
        """The arrays that show its elements, or may."""

    def detached(self) -> Self:
        """Another object in its present state, for when this one is to `become` a view of that."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def become(self, other: Storage) -> None:
        """For a change that every name for this object must see."""
        vars(self).clear()
        vars(self).update(vars(other))
        vars(object)["__class__"].__set__(self, type(other))

    @property
    def is_in_scope(self) -> bool:
        return self.scope.home in open_scopes()

    def _require_in_scope(self) -> None:
        if self._trace is not current_trace.get():
            raise source.error(
                "this array was traced in another kernel or variant",
                "do not keep traced arrays in globals or caches",
            )
        if not self.is_in_scope:
            raise source.error(
                "this array was made inside a branch or a loop",
                "pass it on in a variable or a tuple, not in a list or an object",
            )

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self._value.type, MemRef)

    @property
    def value(self) -> Value:
        """What it holds now, as a tensor."""
        self._require_in_scope()
        if self._is_in_doubt:
            raise in_doubt()
        if isinstance(self._value.type, Tensor):
            return self._value
        reads = open_scopes()[-1].reads
        if self._value not in reads:
            reads[self._value] = memref.read(self._value)
        return reads[self._value]

    @property
    def extents(self) -> Shape:
        return self._value.shaped.shape

    @property
    def element(self) -> Scalar:
        return self._value.element

    @property
    def changes(self) -> int:
        """How often its elements have been overwritten."""
        return self._changes

    def in_memory(self) -> Value:
        """Its place. The move is made ahead of the branches and loops that it is outside of."""
        self._require_in_scope()
        decisions = the_trace().decisions
        for site in sorted(self.copied_at):
            decisions.restart(Decision.BY_REFERENCE, site)
        if not self.is_in_memory:
            self._drop_snapshots()
            for name in self.owners.arguments:
                decisions.restart(Decision.IN_MEMORY, (name,))
            with building(self.scope.home.region):
                self._value = memref.of(self.value)
            self.scope.home.moves += 1
        return self._value

    def overwrite(self, value: Value | None) -> None:
        """With None, nobody can tell any more what it holds."""
        self._drop_snapshots()
        is_own = self.scope.home is open_scopes()[-1] and not self.is_in_memory
        if is_own and not (self.owners.arguments or self.copied_at):
            self._value, self._is_in_doubt = value or self._value, value is None
            self._count_change()
        elif value is None:
            raise in_doubt()
        else:
            memref.assign(self._about_to_change(), value)

    def read_element(self, indices: Sequence[Num]) -> Num:
        """The indices are in range."""
        self._require_in_scope()
        return memref.load(self.in_memory() if self.is_in_memory else self.value, indices)

    def write_element(self, scalar: Num, indices: Sequence[Num]) -> None:
        memref.store(scalar, self._about_to_change(), indices)

    def _about_to_change(self) -> Value:
        self._drop_snapshots()
        place = self.in_memory()
        if self.owners.is_read_only:
            raise source.error("this may be an array that cannot be changed", "change a .copy()")
        the_trace().written |= self.owners.arguments
        open_scopes()[-1].reads.clear()
        self._count_change()
        return place

    def _drop_snapshots(self) -> None:
        for site in sorted(self.owners.snapshots):
            the_trace().decisions.restart(Decision.TAKEN_OVER, site)

    def _count_change(self) -> None:
        self._changes += 1
        the_trace().changes += 1


def in_doubt() -> CompileError:
    return source.error(
        "this array may or may not share its elements with one that has changed",
        "take a .copy() before the change; a reshape, for one, is a view only if the strides allow",
    )
