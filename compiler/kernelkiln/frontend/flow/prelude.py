"""Built-ins that are loops, written in the kernel's own language. `calls` has them rewritten."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def sum_(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


def any_(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


def all_(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


def product(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def extreme(
    iterable: Any,
    beats: Callable[[Any, Any], Any],
    key: Callable[[Any], Any] | None,
    default: tuple[Any, ...],
    name: str,
) -> Any:
    best: Any = None
    for item in iterable:
        entry = key(item) if key else item, item
        best = entry if best is None or beats(entry[0], best[0]) else best
    if best is not None:
        return best[1]
    if default:
        return default[0]
    raise ValueError(f"{name}() arg is an empty sequence")


def collect(elements: Any, count: Any, example: Any) -> Any:
    """A list comprehension of run-time length, as an array."""
    array = np.empty((count, *example.shape), example.dtype)
    place = 0
    for element in elements:
        array[place] = element
        place += 1  # noqa: SIM113
    return array
