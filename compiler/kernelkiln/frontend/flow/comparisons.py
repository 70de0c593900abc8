"""Comparisons, also those that Python would decide by itself: of tuples, and with None."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.absent import Maybe, operand, present
from kernelkiln.frontend.flow.conditions import (
    Delayed,
    Truth,
    both,
    choose,
    either,
    is_in_range,
    negated,
    presence,
    truth,
)
from kernelkiln.frontend.flow.sequences import is_computed
from kernelkiln.frontend.handlers import refuse_escape
from kernelkiln.frontend.numpy.aliases import holder_of
from kernelkiln.frontend.numpy.traced import Number, Traced
from kernelkiln.ir.types import BOOL

Test = Callable[[Any, Any], Any]


def compared(left: Any, name: str, right: Any) -> Any:
    return _COMPARISONS[name](left, right)


def compare(left: Any, step: tuple[str, Delayed], *more: tuple[str, Delayed]) -> Any:
    """A chain."""
    name, right = step[0], step[1]()
    result = compared(left, name, right)
    return both(result, lambda: compare(right, *more)) if more else result


def _on_each_path(test: Test, one: Maybe, other: Any) -> Any:
    return choose(presence(one), lambda: test(one.value, other), lambda: test(one.absent, other))


def _equality(test: Test, left: Any, right: Any) -> Any:
    for one, other in (left, right), (right, left):
        if type(one) is Maybe:
            return _on_each_path(partial(_equality, test), one, other)
        if other is None and isinstance(one, Traced) and not one.is_array:
            return test is operator.ne
    return _in_order(test, left, right) if _are_sequences(left, right) else test(left, right)


def ordered(test: Test, left: Any, right: Any) -> Any:
    left, right = operand(left), operand(right)
    return _in_order(test, left, right) if _are_sequences(left, right) else test(left, right)


def _are_sequences(left: Any, right: Any) -> bool:
    """Of one kind, and with something in them that Python cannot compare."""
    are_alike = any(isinstance(left, own) and isinstance(right, own) for own in (tuple, list))
    return are_alike and (is_computed([left, right]) or Maybe in map(type, [*left, *right]))


def _in_order(test: Test, left: Sequence[Any], right: Sequence[Any]) -> Any:
    """The first items that differ decide, or else the lengths."""
    is_equality = test in (operator.eq, operator.ne)
    if not (left and right) or (is_equality and len(left) != len(right)):
        return test(len(left), len(right))
    return choose(
        _is_same(left[0], right[0]),
        lambda: _in_order(test, left[1:], right[1:]),
        lambda: test is operator.ne if is_equality else ordered(test, left[0], right[0]),
    )


def _is_same(left: Any, right: Any) -> Truth:
    """As a container sees it."""
    return left is right or truth(_equality(operator.eq, left, right))


def _is(left: Any, right: Any) -> Any:
    for one, other in (left, right), (right, left):
        if type(one) is Maybe:
            return _on_each_path(_is, one, other)
    one, other = (right, left) if isinstance(right, Traced) else (left, right)
    return _traced_is(one, other) if isinstance(one, Traced) and one is not other else one is other


def _may_be_of_one_rank(one: Traced, other: Any) -> bool:
    return one.has_lead or getattr(other, "has_lead", False) or other.ndim == one.ndim


def _traced_is(one: Traced, other: Any) -> Truth:
    if type(other) is bool and one.element is BOOL and not one.is_array:
        if not (isinstance(one, Number) or one.is_flag):
            refuse_escape("whether this bool is Python's or NumPy's", "write `if x` or `if not x`")
        return truth(one) if other else negated(truth(one))
    if isinstance(other, Traced | np.ndarray) and one.is_array and _may_be_of_one_rank(one, other):
        holders = [own for own in map(holder_of, (one, other)) if isinstance(own, Traced)]
        are_arguments = [bool(own.owners.arguments) for own in holders] == [True, True]
        if are_arguments or any(own.is_passed_on or own.copied_at for own in holders):
            refuse_escape("whether these are the same array", "keep a flag that tells")
    elif not one.is_array and isinstance(other, Traced | int | float) and type(other) is not bool:
        refuse_escape("whether two numbers are the same object", "compare them with ==")
    return False


def _contains(item: Any, container: Any) -> Any:
    if type(item) is Maybe:
        return _on_each_path(_contains, item, container)
    if isinstance(container := present(container), Traced | np.ndarray):
        return truth(np.any(container == item))
    if hasattr(type(container), "has"):  # Its length is known only at run time.
        return container.has(item)
    if isinstance(container, range) and container and isinstance(item, Traced):
        return is_in_range(item, container.start, container.step, len(container))
    is_listed = isinstance(container, tuple | list | set | frozenset | dict)
    if not (is_listed and is_computed([item, *container])):
        return item in container
    found: Any = False
    for candidate in container if isinstance(container, tuple | list) else sorted(container):
        found = either(found, partial(_is_same, candidate, item))
    return found


_COMPARISONS: dict[str, Test] = {
    "Eq": partial(_equality, operator.eq), "NotEq": partial(_equality, operator.ne),
    "Lt": partial(ordered, operator.lt), "LtE": partial(ordered, operator.le),
    "Gt": partial(ordered, operator.gt), "GtE": partial(ordered, operator.ge),
    "Is": _is, "IsNot": lambda a, b: negated(_is(a, b)),
    "In": _contains, "NotIn": lambda a, b: negated(_contains(a, b)),
}  # fmt: skip
