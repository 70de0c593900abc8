"""What a call in a spec really calls."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.flow import prelude, sequences
from kernelkiln.frontend.flow.conditions import choose, truth
from kernelkiln.frontend.flow.sequences import Counted, Generated, counted, is_computed
from kernelkiln.frontend.handlers import (
    HANDLERS,
    compiling,
    current_trace,
    dispatch,
    entered,
    is_nested,
    the_trace,
)
from kernelkiln.frontend.numpy.aliases import as_alias
from kernelkiln.frontend.numpy.operands import as_traced
from kernelkiln.frontend.numpy.traced import Int, Traced
from kernelkiln.frontend.scopes import Scope
from kernelkiln.frontend.spec import Kernel
from kernelkiln.frontend.syntax.functions import twin
from kernelkiln.ir.core import Region

Function = Callable[..., Any]


def callee(function: Any) -> Any:
    if current_trace.get() is None:
        return function
    kind = type(function)
    if kind is MethodType:
        return MethodType(callee(function.__func__), function.__self__)
    if kind is partial:
        return partial(callee(function.func), *function.args, **function.keywords)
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


def _of_numba(function: Any) -> Any:
    """Neither imports numba."""
    home = function if isinstance(function, type) else type(function)
    if not home.__module__.startswith("numba."):
        return function
    return range if home.__name__ == "prange" else getattr(function, "py_func", function)


def _rewritten(function: FunctionType) -> Function:
    code = function.__code__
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
        args = (_collected(args[0]), *args[1:])
    if is_computed([args, list(named.values())]):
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


def _collected(elements: Generated) -> Any:
    items = counted(elements.items)
    assert items
    with compiling(), entered(Scope(Region())):  # Only to learn the elements' type.
        ((*tests, element),) = elements.turn(items.item(items.start + items.length))
        if tests or isinstance(example := element(), Generated):
            raise source.error(
                "a list of run-time length can have only one `for`, and no `if`",
                "fill an array in a loop",
            )
        example = as_traced(np.stack(example) if isinstance(example, tuple | list) else example)
    return _in_kernel(prelude.collect)(elements, items.length, example)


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
    map: _map,
    sum: _folding(sum, prelude.sum_),
    any: _folding(any, prelude.any_),
    all: _folding(all, prelude.all_),
    math.prod: _folding(math.prod, prelude.product),
    min: _extreme(min, operator.lt, sequences.least),
    max: _extreme(max, operator.gt, sequences.greatest),
    print: _print,
}
