"""The options of a kernel. They travel with its IR, so they are part of every cache key."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from math import prod
from typing import Any

from kernelkiln.diagnostics import CompileError


@dataclass(frozen=True)
class Options:
    tile_sizes: tuple[int, ...] = ()
    """Threads of a GPU block, or elements of a CPU tile. Empty leaves it to the schedule."""
    unroll_factors: tuple[int, ...] = ()
    """Elements of a GPU thread, or vectors of a CPU iteration. Empty likewise."""
    max_supported_rank: int = 5
    enable_ftz: bool = False
    fast_math: bool = False

    @staticmethod
    def of(given: Mapping[str, Any]) -> Options:
        """Check what a user wrote, and fill in the defaults."""
        known = Options.names()
        checked: dict[str, Any] = {}
        for name, value in given.items():
            if name not in known:
                raise CompileError(
                    f"unknown option '{name}'", note=f"the options are {', '.join(known)}"
                )
            checked[name] = _check(name, value)
        return Options(**checked)

    @property
    def tile_size(self) -> int | None:
        """Axes are collapsed before they are tiled, so only the product counts."""
        return prod(self.tile_sizes) if self.tile_sizes else None

    @property
    def unroll_factor(self) -> int | None:
        return prod(self.unroll_factors) if self.unroll_factors else None

    @staticmethod
    def names() -> list[str]:
        return [field.name for field in fields(Options)]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


_LIMITS = {"tile_sizes": 1 << 20, "unroll_factors": 16, "max_supported_rank": 8}


def _check(name: str, value: object) -> object:
    if name not in _LIMITS:
        if not isinstance(value, bool):
            raise CompileError(f"{name} must be True or False, not {value!r}")
        return value
    is_list = name != "max_supported_rank"
    numbers = tuple(value) if is_list and isinstance(value, list | tuple) else (value,)
    total = 1
    for number in numbers:
        total *= number if type(number) is int and number > 0 else 0
    if not 1 <= total <= _LIMITS[name]:
        form = ", or a list with such a product" if is_list else ""
        raise CompileError(
            f"{name} must be an integer from 1 to {_LIMITS[name]}{form}, not {value!r}"
        )
    return numbers if is_list else value
