"""`if`, and the expressions that decide: `and`, `or`, `not`, `a if c else b`, `is` and `in`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.decisions import current_site
from kernelkiln.frontend.flow.absent import Maybe, Unavailable
from kernelkiln.frontend.flow.branches import branch
from kernelkiln.frontend.flow.failures import raised
from kernelkiln.frontend.flow.frames import Variables, traced_once
from kernelkiln.frontend.flow.merging import Merger
from kernelkiln.frontend.handlers import compiling, refuse_escape
from kernelkiln.frontend.numpy.aliases import holder_of
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.traced import Int, Number, Traced, is_weak
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.extent import ONE
from kernelkiln.ir.types import BOOL

Truth = bool | Number
Delayed = Callable[[], Any]


def truth(thing: Any) -> Truth:
    if type(thing) is bool:
        return thing
    if isinstance(thing, Maybe):
        present: Truth = both(_as_truth(thing.is_present), lambda: truth(thing.value))
        return present
    if not isinstance(thing, Traced):
        return bool(thing)
    if isinstance(thing, Int):
        return truth(operator.ne(thing, 0)) if 0 in thing.bounds else True
    if any(extent != ONE for extent in thing.extents):
        raise source.error(
            f"a condition must be one number, not an array of shape {describe(thing.extents)}",
            "use np.where to choose for each element, or .any() or .all()",
        )
    with compiling():
        one = thing.reshape(()) if thing.extents else thing
        is_ready = isinstance(thing, Number) and thing.element is BOOL
        return thing if is_ready else _as_truth(variables.scalar_of(as_value(one, BOOL)))  # type: ignore[return-value]


def as_scalar(condition: Number) -> Num:
    return variables.scalar_of(condition.value)


def _as_truth(scalar: Num) -> Number:
    return Number(hlo.splat(scalar.value, ()))


def negated(condition: Truth) -> Truth:
    if not isinstance(condition, Number):
        return not condition
    with compiling():
        return _as_truth(~as_scalar(condition))


def if_(
    condition: Truth, then: Delayed, otherwise: Delayed, holder: Any, live: Sequence[str]
) -> None:
    if isinstance(condition, Number):
        fork(condition, then, otherwise, Variables(holder, live))
    else:
        (then if condition else otherwise)()


def fork(condition: Number, then: Delayed, otherwise: Delayed, own: Variables) -> None:
    before = own.everything()

    def arm(block: Delayed) -> list[Any]:
        own.restore(before)
        with traced_once(block, own):
            block()
        return own.state()

    with compiling():
        arms = partial(arm, then), partial(arm, otherwise)
        own.take(branch(as_scalar(condition), *arms, Merger(current_site())))


def choose(condition: Truth, then: Delayed, otherwise: Delayed) -> Any:
    if not isinstance(condition, Number):
        return then() if condition else otherwise()

    def arm(expression: Delayed) -> list[Any]:
        with traced_once(expression):
            return [expression()]

    with compiling():
        arms = partial(arm, then), partial(arm, otherwise)
        (chosen,) = branch(as_scalar(condition), *arms, Merger(current_site()), may_select=True)
    return chosen.refuse() if isinstance(chosen, Unavailable) else chosen


def both(first: Any, second: Delayed) -> Any:
    return choose(truth(first), second, lambda: first)


def either(first: Any, second: Delayed) -> Any:
    return choose(truth(first), lambda: first.value if type(first) is Maybe else first, second)


def assert_(condition: Truth, message: Delayed | None = None) -> None:
    def fail() -> None:
        raise raised(AssertionError(message()) if message else AssertionError())

    choose(condition, lambda: None, fail)


def compare(left: Any, step: tuple[str, Delayed], *more: tuple[str, Delayed]) -> Any:
    name, right = step[0], step[1]()
    result = _COMPARISONS[name](left, right)
    return both(result, lambda: compare(right, *more)) if more else result


def _is(left: Any, right: Any) -> Any:
    one, other = (right, left) if isinstance(right, Maybe | Traced) else (left, right)
    one, other = (left, right) if isinstance(left, Maybe) else (one, other)
    if isinstance(one, Maybe):
        present = _as_truth(one.is_present)
        return choose(present, lambda: _is(one.value, other), lambda: _is(one.absent, other))
    return _traced_is(one, other) if isinstance(one, Traced) and one is not other else one is other


def _traced_is(one: Traced, other: Any) -> Truth:
    if type(other) is bool and one.element is BOOL and not one.is_array:
        if not (isinstance(one, Number) or one.is_flag):
            refuse_escape("whether this bool is Python's or NumPy's", "write `if x` or `if not x`")
        return truth(one) if other else negated(truth(one))
    if isinstance(other, Traced | np.ndarray) and one.is_array and np.ndim(other) == one.ndim:
        holders = [own for own in map(holder_of, (one, other)) if isinstance(own, Traced)]
        are_arguments = [bool(own.owners.arguments) for own in holders] == [True, True]
        if are_arguments or any(own.is_passed_on or own.copied_at for own in holders):
            refuse_escape("whether these are the same array", "keep a flag that tells")
    elif not one.is_array and isinstance(other, Traced | int | float) and type(other) is not bool:
        refuse_escape("whether two numbers are the same object", "compare them with ==")
    return False


def is_in_range(number: Any, start: Any, step: Any, length: Any) -> Any:
    place, rest = divmod((number if is_weak(number) else number.item()) - start, step)
    return truth((rest == 0) & (place >= 0) & (place < length))


def _contains(item: Any, container: Any) -> Any:
    if isinstance(container, Traced | np.ndarray):
        return truth(np.any(container == item))
    if hasattr(type(container), "has"):  # A range of run-time integers.
        return container.has(item)
    if isinstance(container, range) and container and isinstance(item, Traced):
        return is_in_range(item, container.start, container.step, len(container))
    is_listed = isinstance(container, tuple | list | set | frozenset | dict)
    if not (is_listed and any(isinstance(own, Traced) for own in (item, *container))):
        return item in container
    found: Any = False
    for candidate in container if isinstance(container, tuple | list) else sorted(container):
        found = either(found, partial(lambda own: truth(own == item), candidate))
    return found


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le,
    "Gt": operator.gt, "GtE": operator.ge, "Is": _is, "In": _contains,
    "IsNot": lambda a, b: negated(_is(a, b)), "NotIn": lambda a, b: negated(_contains(a, b)),
}  # fmt: skip
