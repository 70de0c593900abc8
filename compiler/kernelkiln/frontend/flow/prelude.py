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


def first(iterable: Any, default: tuple[Any, ...]) -> Any:
    for item in iterable:
        return item
    if default:
        return default[0]
    raise StopIteration


def fold(function: Callable[[Any, Any], Any], iterable: Any, total: Any = None) -> Any:
    for item in iterable:
        total = item if total is None else function(total, item)
    if total is None:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def collect(elements: Any, shape: Any, dtype: Any, convert: Callable[[Any], Any]) -> Any:
    """A list comprehension of run-time length, as an array and a count."""
    array = np.empty(shape, dtype)
    count = 0
    for element in elements:
        array[count] = convert(element)
        count += 1
    return array, count
