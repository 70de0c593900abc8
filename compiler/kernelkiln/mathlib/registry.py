"""Ties a function to the `math` op of the same name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from kernelkiln.dialects.num import Num

Expansion = TypeVar("Expansion", bound=Callable[..., Num])

EXPANSIONS: dict[str, Callable[..., Num]] = {}


def expansion(function: Expansion) -> Expansion:
    EXPANSIONS[f"math.{function.__name__}"] = function
    return function
