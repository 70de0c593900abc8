"""What a call in a spec really calls."""

from __future__ import annotations

import inspect
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, reduce
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.flow import prelude, sequences
from kernelkiln.frontend.flow.absent import present
from kernelkiln.frontend.flow.comparisons import ordered
from kernelkiln.frontend.flow.conditions import choose, truth
from kernelkiln.frontend.flow.lists import Flat, Listed
from kernelkiln.frontend.flow.sequences import Counted, Generated, counted, is_computed
from kernelkiln.frontend.flow.slots import Slot, is_number
from kernelkiln.frontend.handlers import (
    HANDLERS,
    compiling,
    current_trace,
    dispatch,
    entered,
    is_nested,
    the_trace,
)
from kernelkiln.frontend.numpy.aliases import as_alias, as_changeable
from kernelkiln.frontend.numpy.operands import as_traced, gathered
from kernelkiln.frontend.numpy.traced import Int, Traced
from kernelkiln.frontend.python.numbers import bounds_of
from kernelkiln.frontend.scopes import Scope
from kernelkiln.frontend.spec import Kernel
from kernelkiln.frontend.syntax.functions import twin
from kernelkiln.frontend.syntax.templates import HOOKS
from kernelkiln.ir.core import Region
from kernelkiln.ir.types import I64

Function = Callable[..., Any]


def callee(function: Any) -> Any:
    if current_trace.get() is None:
        return function
    kind = type(function)
    if kind is MethodType:
        return MethodType(callee(function.__func__), function.__self__)
    if kind is partial:
        return partial(callee(function.func), *function.args, **function.keywords)
    if kind is np.ufunc or (kind is BuiltinMethodType and type(function.__self__) is np.ufunc):
        return partial(_of_ufunc, function)
    if kind is Kernel:
        return callee(function._function)
    if kind is BuiltinMethodType and type(function.__self__) is np.ndarray:
        return partial(_method_of_constant, function)
    if (own := _of_numba(function)) is not function:
        return callee(own)
    if kind.__hash__ is not None and not issubclass(kind, Traced):
        if function in _BUILT_IN:
            return _BUILT_IN[function]
        home = getattr(function, "__module__", None) or ""
        if function in HANDLERS and function is not setattr and not home.startswith("kernelkiln"):
            return partial(_handled, function)
    if kind is FunctionType:
        return _rewritten(function)
    is_callable_object = type(getattr(kind, "__call__", None)) is FunctionType  # noqa: B004
    return MethodType(callee(kind.__call__), function) if is_callable_object else function


def is_rewritten(function: Any) -> bool:
    code = getattr(callee(function), "__code__", None)
    return code is not None and HOOKS in code.co_freevars


def _of_numba(function: Any) -> Any:
    """Neither imports numba."""
    home = function if isinstance(function, type) else type(function)
    if not home.__module__.startswith("numba."):
        return function
    return range if home.__name__ == "prange" else getattr(function, "py_func", function)


def _rewritten(function: FunctionType) -> Function:
    code = function.__code__
    if code.co_filename.startswith(source.ROUTINES_FOLDER):
        with compiling():  # Watched like the spec's own Python, rewriting takes thrice as long.
            return twin(function, the_trace().hooks)
    if not source.is_users(code):
        return function
    if not code.co_filename.startswith(source.INSTALLED_FOLDERS):
        return twin(function, the_trace().hooks)

    def call(*args: Any, **named: Any) -> Any:
        """An installed package's code is read only if it gets run-time values."""
        is_traced = is_computed([args, list(named.values())])
        return (twin(function, the_trace().hooks) if is_traced else function)(*args, **named)

    return call


def _in_kernel(function: Function) -> Function:
    return lambda *args, **named: twin(function, the_trace().hooks)(*args, **named)  # type: ignore[arg-type]


def _handled(function: Function, /, *args: Any, **named: Any) -> Any:
    if args and type(args[0]) is Generated and args[0].native is None:
        args = (listed(args[0]), *args[1:])
    is_numpys = (getattr(function, "__module__", None) or "").startswith("numpy")
    if is_numpys:
        args, named = tuple(map(_unlisted, args)), {key: _unlisted(named[key]) for key in named}
    if is_computed([args, list(named.values())]):
        if is_numpys:
            args, named = _with_arrays(function, args, named)
        if args and type(args[0]) is np.ndarray:
            args = (dispatch(as_alias, args[0]), *args[1:])
        return dispatch(function, *args, **named)
    result = function(*args, **named)
    if (
        function in (np.empty, np.empty_like, np.ndarray)
        and "buffer" not in named
        and len(args) < 3
    ):
        result[...] = np.zeros((), result.dtype)  # What the memory held must not be built in.
    return result


def _with_arrays(
    function: Function, args: tuple[Any, ...], named: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Lists become arrays where one array is meant, and not a shape or several arrays.

    The first operand becomes a traced one, whatever it is, and however it is passed.
    """
    names = _parameters(function)
    if not args and names[:1] and names[0] in named:
        args = (named.pop(names[0]),)

    def converted(name: str | None, given: Any) -> Any:
        return gathered(given) if name in _ONE_ARRAY else given

    args = tuple(map(converted, itertools.chain(names, itertools.repeat(None)), args))
    if names[:1] and names[0] in _ONE_ARRAY and type(args[0]) in (list, tuple):
        args = (np.asarray(args[0]), *args[1:])
    return args, {name: converted(name, given) for name, given in named.items()}


@cache
def _parameters(function: Function) -> list[str]:
    with suppress(ValueError):  # Some of those that are written in C have no signature.
        every = inspect.signature(function).parameters.values()
        return [own.name for own in itertools.takewhile(lambda p: p.kind < p.VAR_POSITIONAL, every)]
    return []


_ONE_ARRAY = {
    "A", "a", "a1", "a2", "a_max", "a_min", "ar", "ar1", "ar2", "arr", "array", "ary", "b",
    "condition", "element", "f", "fp", "m", "prototype", "test_elements", "v", "val", "weights",
    "x", "x1", "x2", "xp", "y", "z",
}  # fmt: skip
"""NumPy's names for such parameters."""


def _of_ufunc(call: Function, /, *args: Any, **named: Any) -> Any:
    """A ufunc, or a method of one."""
    is_key = [call.__name__ == "at" and place == 1 for place in range(len(args))]
    args = tuple(
        own if key else gathered(_unlisted(own)) for own, key in zip(args, is_key, strict=True)
    )
    if "where" in named:
        named["where"] = gathered(named["where"])
    if call.__name__ == "at" and is_computed(args):
        args = (as_changeable(args[0]), *args[1:])
    if call.__name__ == "reduce" and is_computed(named.get("initial")):
        args = (dispatch(as_alias, args[0]), *args[1:])
    return call(*args, **named)


def listed(elements: Any) -> Any:
    """The hook for a list comprehension."""
    if type(elements) is not Generated:
        return elements
    items = counted(elements.items)
    assert items
    trial = Region([I64])  # Only to learn the elements' type and shape.
    with compiling(), entered(Scope(trial)):
        anywhere = Int(Integer(Num(trial.args[0]), _positions(items)))
        is_filtered, example = _example(elements, items.item(anywhere))
        slot = Slot.of(example).unbounded() if is_number(example) else None
        element = slot.element if slot else as_traced(example).element
        shape = () if slot else as_traced(_example(elements, items.item(items.begin))[1]).shape
    collect = _in_kernel(prelude.collect)
    array, count = collect(elements, (items.length, *shape), element.dtype, _unlisted)
    with compiling():
        return Listed.of(array[:count] if is_filtered else array, slot)


def _positions(items: Counted) -> Bounds:
    low = bounds_of(items.begin).low
    return Bounds(low, max(low, bounds_of(items.end).high)).clipped(I64)


def _example(elements: Generated, item: Any) -> tuple[bool, Any]:
    """Whether it has an `if`, and its element for this item."""
    ((*tests, element),) = elements.turn(item)
    if isinstance(example := element(), Generated):
        raise source.error(
            "a list of run-time length can have only one `for`", "fill an array in a loop"
        )
    return bool(tests), _unlisted(present(example))


def _unlisted(thing: Any) -> Any:
    if type(thing) is Flat:
        return thing.copy()
    return thing.array if type(thing) is Listed else thing


def called_with_list(function: Any, elements: Any) -> Any:
    """What takes each item once, and in order, needs no array of them."""
    is_fold = any(function is own for own in (sum, min, max, math.prod))
    return callee(function)(elements if is_fold else listed(elements))


def _method_of_constant(method: Any, /, *args: Any, **named: Any) -> Any:
    if is_computed([args, list(named.values())]):
        method = getattr(dispatch(as_alias, method.__self__), method.__name__)
    return method(*args, **named)


def _is_lazy(items: Any) -> bool:
    return isinstance(items, Generated | Counted | Iterator)


def _folding(native: Function, own: Function) -> Function:
    def call(iterable: Any, /, *args: Any, **named: Any) -> Any:
        is_plain = not (_is_lazy(iterable) or is_computed([iterable, args, list(named.values())]))
        return (native if is_plain else _in_kernel(own))(iterable, *args, **named)

    return call


def _extreme(native: Function, beats: Function, of_integers: Function) -> Function:
    def of_two(best: Any, other: Any) -> Any:
        if all(type(own) is int or isinstance(own, Int) for own in (best, other)):
            is_small = all(abs(own) < 2**63 for own in (best, other) if type(own) is int)
            if is_small:
                return of_integers(best, other)
        return choose(truth(beats(other, best)), lambda: other, lambda: best)

    def call(*args: Any, **named: Any) -> Any:
        items = args[0] if len(args) == 1 else args
        if named.keys() - {"key", "default"} or not args:
            return native(*args, **named)
        if isinstance(items, tuple | list) and items and not named:
            return reduce(of_two, items) if is_computed(items) else native(items)
        if not (_is_lazy(items) or is_computed(items) or named.get("key")):
            return native(*args, **named)
        default = (named["default"],) if "default" in named else ()
        return _in_kernel(prelude.extreme)(items, beats, named.get("key"), default, native.__name__)

    return call


def _map(function: Function, *iterables: Any) -> Any:
    def each(*items: Any) -> Any:
        return callee(function)(*items)

    if all(not own or own.is_fixed for own in map(counted, iterables)):
        return map(each, *iterables)
    return Generated(sequences.zip_(*iterables), lambda items: [(partial(each, *items),)])


def _next(items: Any, /, *default: Any) -> Any:
    is_ours = type(items) is Generated and items.native is None
    return _in_kernel(prelude.first)(items, default) if is_ours else next(items, *default)


def _reduce(function: Function, items: Any, /, *start: Any) -> Any:
    if type(items) is Generated or ((own := counted(items)) and not own.is_fixed):
        return _in_kernel(prelude.fold)(function, items, *start)
    return reduce(callee(function), items, *start)


def _print(*args: Any, **named: Any) -> None:
    if is_nested():
        raise source.error("a kernel cannot print as it runs", "return what you want to see")
    print(*args, **named)


_BUILT_IN: dict[Any, Function] = {
    range: sequences.range_,
    len: sequences.len_,
    enumerate: sequences.enumerate_,
    zip: sequences.zip_,
    reversed: sequences.reversed_,
    itertools.count: sequences.count_,
    itertools.product: sequences.product_,
    np.ndindex: sequences.ndindex_,
    np.ndenumerate: sequences.ndenumerate_,
    itertools.combinations: sequences.combinations_,
    map: _map,
    next: _next,
    reduce: _reduce,
    sum: _folding(sum, prelude.sum_),
    any: _folding(any, prelude.any_),
    all: _folding(all, prelude.all_),
    math.prod: _folding(math.prod, prelude.product),
    min: _extreme(min, partial(ordered, operator.lt), sequences.least),
    max: _extreme(max, partial(ordered, operator.gt), sequences.greatest),
    print: _print,
}
