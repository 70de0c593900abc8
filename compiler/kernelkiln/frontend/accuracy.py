"""What a kernel says of its own accuracy. Only `kernelkiln verify` uses it; no code changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from kernelkiln.diagnostics import CompileError

Range = tuple[float, float]

SETTINGS = ("domain", "tolerance")


@dataclass(frozen=True)
class Accuracy:
    domain: Range | Mapping[str, Range] | None = None
    """Of every parameter, or of some by name. It includes its ends."""
    tolerance: float = 8

    @staticmethod
    def of(settings: Mapping[str, Any]) -> Accuracy:
        accuracy = Accuracy(**{name: settings[name] for name in SETTINGS if name in settings})
        domain, tolerance = accuracy.domain, accuracy.tolerance
        ranges = domain.values() if isinstance(domain, Mapping) else [domain] * (domain is not None)
        if not all(map(_is_range, ranges)):
            raise CompileError(
                f"domain must be (low, high), or a dict of those by parameter, not {domain!r}"
            )
        if not _is_number(tolerance) or not 0 <= tolerance < float("inf"):
            raise CompileError(f"tolerance must be a number of ULP from 0 up, not {tolerance!r}")
        return accuracy

    def ranges(self, parameters: Sequence[str]) -> Mapping[str, Range]:
        if isinstance(self.domain, Mapping):
            return self.domain
        return dict.fromkeys(parameters, self.domain) if self.domain else {}


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2 and all(map(_is_number, value))
    return is_pair and value[0] <= value[1] and value[0] < float("inf") and value[1] > -float("inf")
