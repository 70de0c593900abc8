"""`if`, and the expressions that decide: `and`, `or`, `not` and `a if c else b`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.decisions import current_site
from kernelkiln.frontend.flow.absent import Maybe, Unavailable
from kernelkiln.frontend.flow.branches import branch
from kernelkiln.frontend.flow.failures import raised
from kernelkiln.frontend.flow.frames import Variables, traced_once
from kernelkiln.frontend.flow.merging import Merger
from kernelkiln.frontend.handlers import compiling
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
        present: Truth = both(presence(thing), lambda: truth(thing.value))
        return present
    if hasattr(type(thing), "has"):  # A range or a list, of run-time length.
        return truth(thing.length)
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


def presence(thing: Maybe) -> Number:
    return _as_truth(thing.is_present)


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


def is_in_range(number: Any, start: Any, step: Any, length: Any) -> Any:
    place, rest = divmod((number if is_weak(number) else number.item()) - start, step)
    return truth((rest == 0) & (place >= 0) & (place < length))
