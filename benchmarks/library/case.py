"""A call of a kernel, how its result is checked, and the speed that it must reach."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.suite.contender import as_tuple

Function = Callable[..., Any]
Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Group:
    """Cases that share a geometric mean, and perhaps goals for the peer's time over ours."""

    name: str
    each: float = 0
    mean: float = 0


@dataclass(frozen=True)
class Case:
    group: Group
    spec: Any
    """A kernel of the family's module, which leaves its arguments alone. NumPy runs its source."""
    label: str
    make: Callable[[np.random.Generator], Arguments]
    scipy: Function | None = None
    """The same work by SciPy, whose FFTs get a worker for each CPU."""
    check: Callable[[Arguments, Any], None] | None = None
    """For a result that need not be NumPy's. It raises AssertionError if that is wrong."""

    @property
    def kernel(self) -> str:
        names = vars(sys.modules[self.spec.__module__])
        return next(name for name, own in names.items() if own is self.spec)

    @property
    def name(self) -> str:
        return f"{self.kernel}, {self.label}"

    def arguments(self, seed: int | str = 0) -> Arguments:
        return self.make(np.random.default_rng(int(seed)))

    def verify(self, compiled: Function) -> None:
        """Integers must be NumPy's, and floats must share half their digits with its largest."""
        arguments = self.arguments()
        result = compiled(*arguments)
        if self.check:
            return self.check(arguments, result)
        expected = self.spec.__wrapped__(*arguments)
        for got, wanted in zip(as_tuple(result), as_tuple(expected), strict=True):
            wanted, limit = np.asarray(wanted), 0
            if wanted.dtype.kind in "fc":
                limit = np.finfo(wanted.dtype).eps ** 0.5 * np.abs(wanted).max(initial=0)
            np.testing.assert_allclose(np.asarray(got), wanted, rtol=0, atol=limit, strict=True)
        return None
