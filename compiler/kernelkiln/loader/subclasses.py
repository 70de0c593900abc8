"""Finds the values that would lose their meaning if only their elements were read.

A masked array hides some elements, `*` of an `np.matrix` is a matrix product, a quantity has a
unit, and pandas skips NaN and aligns labels. Compiled code knows none of this.
"""

from __future__ import annotations

import functools
from collections import UserList, deque
from typing import Any

import numpy as np

_PLAIN = {np.ndarray, *np.sctypeDict.values(), bool, int, float, complex, str, range, memoryview}
_HARMLESS_CLASSES = np.memmap, np.recarray
_HARMLESS_NAMES = frozenset(
    f"__{name}__"
    for name in (
        "annotations", "array_finalize", "array_priority", "class_getitem", "copy", "deepcopy",
        "del", "dict", "dir", "doc", "firstlineno", "format", "getnewargs", "getstate", "hash",
        "init", "init_subclass", "module", "new", "reduce", "reduce_ex", "repr", "setattr",
        "setstate", "sizeof", "slotnames", "slots", "static_attributes", "str", "weakref",
    )
)  # fmt: skip
"""What a subclass may redefine, since no arithmetic depends on it."""
_DISPATCH = "__array_ufunc__", "__array_function__"
_EXCHANGE = "__dlpack__", "__cuda_array_interface__"
_CONVERSION = "__array__", "__array_interface__", "__array_struct__"
_OPERATORS = tuple(
    f"__{side}{name}__"
    for name in ("add", "sub", "mul", "truediv", "matmul", "pow")
    for side in ("", "r")
)


def changes_meaning(value: object) -> bool:
    """Whether NumPy code may treat it, or an item of it, otherwise than `np.asarray(value)`."""
    return culprit_in(value) is not None


def culprit_in(value: object) -> type | None:
    """The class of the first such value, at any depth of lists."""
    pending: list[Any] = [value]
    seen: dict[int, object] = {}
    while pending:
        item = pending.pop()
        if type(item) in _PLAIN:
            continue
        if type(item) not in (list, tuple) and _has_own_rules(item):
            return type(item)
        is_new_sequence = isinstance(item, (list, tuple, deque, UserList)) and id(item) not in seen
        if is_new_sequence and not _PLAIN.issuperset(map(type, item)):
            seen[id(item)] = item
            pending.extend(item)
    return None


def overrides(value: object, base: type) -> bool:
    """Whether its class redefines something of `base` that a computation may use."""
    own: type = type(value)
    return own is not base and _redefines(own, base)


@functools.lru_cache
def _redefines(subclass: type, base: type) -> bool:
    added = [c for c in subclass.__mro__ if c not in (*base.__mro__, *_HARMLESS_CLASSES)]
    names = {name for own in added for name in vars(own)} - _HARMLESS_NAMES
    return any(hasattr(base, name) or name in _DISPATCH for name in names)


def _has_own_rules(value: Any) -> bool:
    if isinstance(value, np.generic):
        return overrides(value, value.dtype.type)
    for base in (np.ndarray, int, float, complex):
        if isinstance(value, base):
            return overrides(value, base)
    # Of the class, since a wrapper may forward what it lacks to the array inside it.
    own = type(value)
    if hasattr(own, "__dask_graph__") and type(getattr(value, "_meta", None)) is np.ndarray:
        return False  # Dask's arrays mean what their chunks do.
    is_exchanged = any(hasattr(own, name) for name in _EXCHANGE)
    if any(getattr(own, name, None) for name in _DISPATCH):
        return not (is_exchanged and hasattr(own, "__array_namespace__"))
    is_array_like = any(hasattr(value, name) for name in _CONVERSION)
    return is_array_like and not is_exchanged and any(hasattr(own, name) for name in _OPERATORS)
