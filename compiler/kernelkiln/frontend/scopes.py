"""The kernel's own body, and those of the branches and loops that are being traced within it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from kernelkiln.ir.core import Region, Value
from kernelkiln.ir.extent import Extent


@dataclass(eq=False)
class Scope:
    region: Region
    facts: list[Extent] = field(default_factory=list)
    """What is never negative from here on."""
    memo: dict[Hashable, Any] = field(default_factory=dict)
    """What has been computed or checked, for this scope and those within it to use again."""
    reads: dict[Value, Value] = field(default_factory=dict)
    """The tensor that each array in memory holds, until anything is written."""
    moves: int = 0
    """How many of its arrays have been moved into memory."""
    _heir: Scope | None = None

    @property
    def home(self) -> Scope:
        """The scope whose region has its ops."""
        return self._heir.home if self._heir else self

    def defines(self, value: Value) -> bool:
        return value.op in reversed(self.region.ops) if value.op else value in self.region.args

    def absorb(self, branch: Scope) -> None:
        """Make a branch the rest of this scope, because the other branch ends the call."""
        self.region.ops += branch.region.ops
        self.facts += branch.facts
        self.memo |= branch.memo
        branch._heir = self
