"""All that rewritten code calls (see `frontend.syntax`). Given plain values, it is Python."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.flow.absent import Maybe, Missing, Unavailable, assigned, operand, present
from kernelkiln.frontend.flow.calls import called_with_list, callee, is_rewritten, listed
from kernelkiln.frontend.flow.comparisons import compare, compared
from kernelkiln.frontend.flow.conditions import (
    assert_,
    both,
    choose,
    either,
    if_,
    negated,
    truth,
)
from kernelkiln.frontend.flow.failures import interpolated, raised, trying
from kernelkiln.frontend.flow.sequences import (
    InnerClause,
    fail_when,
    generated,
    is_computed,
    item_of,
    value_of,
)
from kernelkiln.frontend.flow.shape_sets import distinct
from kernelkiln.frontend.flow.statements import for_, while_
from kernelkiln.frontend.handlers import HANDLERS, current_trace, dispatch, refuse_escape
from kernelkiln.frontend.numpy.aliases import as_changeable, newborn
from kernelkiln.frontend.numpy.traced import Traced

__all__ = [
    "NOTHING_YET", "argument", "assert_", "assigned", "both", "called_with_list", "callee",
    "choose", "compare", "compared", "distinct", "either", "for_", "generated", "if_", "indexed",
    "inner_clause", "interpolated", "listed", "made", "negated", "operand", "present", "raised",
    "truth", "trying", "unpacked", "while_",
]  # fmt: skip

NOTHING_YET = Missing.NOTHING_YET
inner_clause = InnerClause


def argument(thing: Any, function: Callable[[], Any]) -> Any:
    """Only a function that has been rewritten can take what may be None."""
    may_be_none = type(thing := assigned(thing)) is Maybe
    return present(thing) if may_be_none and not is_rewritten(function()) else thing


def unpacked(thing: Any, pattern: Any) -> Any:
    """What an assignment takes apart. The length of an array may have to be checked."""
    if pattern is None:
        return thing
    if isinstance(thing := present(thing), Traced) and isinstance(thing.length, Traced):
        complaint = f"an array does not have {len(pattern)} values to unpack{source.at_line()}"
        fail_when(operator.ne(thing.length, len(pattern)), ValueError, complaint)
        thing = tuple(thing[place] for place in range(len(pattern)))
    if isinstance(thing, Traced | tuple | list) and any(pattern) and len(thing) == len(pattern):
        return tuple(map(unpacked, thing, pattern))
    return thing


def made(thing: Any) -> Any:
    """The value of a call or an operator."""
    if type(thing) is Unavailable:
        thing.refuse()
    return newborn(thing) if type(thing) is np.ndarray and current_trace.get() else thing


def indexed(thing: Any) -> Any:
    """What stands before a subscript."""
    kind = type(thing := operand(thing))
    is_table = kind in (np.ndarray, list, dict) or issubclass(kind, tuple)
    is_ours = is_table or (kind, "__getitem__") in HANDLERS
    return _Table(thing) if is_ours and current_trace.get() else thing


@dataclass
class _Table:
    """It is known at build time, but its key may not be."""

    table: Any

    def __getitem__(self, key: Any) -> Any:
        handler = type(self.table), "__getitem__"
        if handler in HANDLERS and is_computed(key):
            return dispatch(handler, self.table, key)
        return (value_of if type(self.table) is dict else item_of)(self.table, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(self.table) is np.ndarray and is_computed([key, value]):
            as_changeable(self.table)
        if type(self.table) is list and is_computed(key):
            refuse_escape("this change to a list", "make an array of it, with np.array")
        self.table[key] = value
