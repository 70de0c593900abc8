"""Indexing by arrays of bools, whose results have lengths that depend on the data.

`x[mask]` stays in the shape of `x` for as long as it can, so

    y[mask] = 2 * x[mask]
becomes
    y = np.where(mask, 2 * x, y)

and `x[mask].sum()` becomes `x.sum(where=mask)`. Any other use moves the chosen elements together.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import movement, scans
from kernelkiln.compose.compaction import Choice
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, apply, select
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import HANDLERS, back_in, handles, open_scopes
from kernelkiln.frontend.numpy import indexing
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.numpy.methods import ufunc_keywords
from kernelkiln.frontend.numpy.operands import (
    as_constant,
    as_traced,
    as_value,
    broadcast_to,
    require,
    with_shape,
)
from kernelkiln.frontend.numpy.reducing import reductions, statistics
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis
from kernelkiln.ir.types import BOOL, I64, Scalar

_WRAPPED_MODULES = (statistics, ufunc_keywords)
"""Imported for what they register."""


class Mask:
    """A tensor of bools. Each thing about it is computed when first needed, where it was made."""

    def __init__(self, truths: Value) -> None:
        self.truths, self.shape, self.scope = truths, truths.shaped.shape, open_scopes()[-1]

    @staticmethod
    def of(truths: Value) -> Mask:
        """One for all tensors that are computed alike, as `a > 0` is each time it is written."""
        for scope in open_scopes():
            for known in scope.memo.values():
                if isinstance(known, Mask) and _are_same(known.truths, truths, set()):
                    return known
        return variables.remembered((Mask, truths), lambda: Mask(truths))

    def over(self, shape: Shape) -> Value:
        """Along the first axes of a shape."""
        return hlo.view(self.truths, shape, [axis(n) for n in range(len(self.shape))])

    @cached_property
    def length(self) -> Extent:
        with back_in(self.scope):
            if "_choice" in vars(self):
                count = self._choice.total()
            else:
                ones = arith.cast(self.truths, I64)
                count = hlo.reduce_by("arith.add", ones, range(len(self.shape)), 0)
            return variables.bind(variables.new_variable(), variables.scalar_of(count).value)

    @cached_property
    def _choice(self) -> Choice:
        with back_in(self.scope):
            return Choice.of(self._flat)

    @cached_property
    def _flat(self) -> Value:
        with back_in(self.scope):
            return self._merged(self.truths)

    def _merged(self, spread: Value) -> Value:
        """With one axis in place of the mask's."""
        merged: Traced = stacked(Traced(spread), len(spread.shaped.shape) - len(self.shape))
        return merged.value

    @property
    def _has_lead(self) -> bool:
        return any(extent.lead for extent in self.shape)

    @cached_property
    def ranks(self) -> Num:
        """For each chosen element, how many others come before it."""
        with back_in(self.scope):
            ones = arith.cast(self._flat, I64)
            (counts,) = scans.scan([ones], 0, lambda a, b: [(Num(*a) + Num(*b)).value])
            return Num(unstacked(Traced(counts), Traced(self.truths), 0).value) - 1

    @cached_property
    def positions(self) -> Value:
        """Of the chosen elements, in row-major order."""
        with back_in(self.scope):
            return self._choice.moved(None, self.length)

    @cached_property
    def coordinates(self) -> list[Value]:
        """Of the chosen elements, for each axis."""
        with back_in(self.scope):
            rest, later = Num(self.positions), []
            for extent in reversed(self.shape[1:]):
                row = movement.filled((self.length,), extent)
                rows = apply("math.floor_divide", rest, row)
                later.append((rest - rows * row).value)
                rest = rows
            return [rest.value, *reversed(later)][: len(self.shape)]

    def compact(self, spread: Value) -> Value:
        if len(spread.shaped.shape) == len(self.shape):
            return self._choice.moved(self._merged(spread), self.length)
        indices = [self.positions] if self._has_lead else self.coordinates
        spread = self._merged(spread) if self._has_lead else spread
        own, rank = spread.shaped.shape, len(indices)
        shape = (self.length, *own[rank:])
        offsets = {n: Num(hlo.view(places, shape, [axis(0)])) for n, places in enumerate(indices)}
        valid = movement.filled(shape, 0).eq(0)
        for n, places in offsets.items():
            valid &= movement.is_within(places, own[n])
        index = [ZERO] * rank + [axis(n) for n in range(1, len(shape))]
        return movement.gather(spread, shape, index, offsets, valid)

    def spread(self, compact: Value, shape: Shape) -> Value:
        """The reverse of `compact`, which broadcasts."""
        rank = len(self.shape)
        own = compact.shaped.shape
        if len(own) <= len(shape) - rank or own[0] == ONE:
            row = indexing.fitted(compact, shape[rank:])
            return hlo.view(row, shape, [axis(n) for n in range(rank, len(shape))])
        compact = broadcast_to(compact, (self.length, *shape[rank:]))
        places = Num(hlo.view(self.ranks.value, shape, [axis(n) for n in range(rank)]))
        index = [ZERO, *(axis(n) for n in range(rank, len(shape)))]
        valid = movement.is_within(places, self.length)
        return movement.gather(compact, shape, index, {0: places}, valid)


def _are_same(a: Value, b: Value, proved: set[tuple[Value, Value]]) -> bool:
    if a is b or (a, b) in proved:
        return True
    x, y = a.op, b.op
    if not (x and y and x.pure and x.name == y.name and a.type == b.type) or x.regions:
        return False
    is_same = (
        not isinstance(x, hlo.Constant)
        and repr(x.attrs) == repr(y.attrs)
        and len(x.operands) == len(y.operands)
        and all(_are_same(*pair, proved) for pair in zip(x.operands, y.operands, strict=True))
    )
    if is_same:
        proved.add((a, b))
    return is_same


class Selection(Traced):
    """What `x[mask]` gives."""

    order = Order.CONTIGUOUS

    def __init__(self, spread: Value, mask: Mask) -> None:
        self.mask = mask
        self.spread: Value | None = spread
        """Its elements among the others, until they are moved together."""
        self._belong()

    @cached_property
    def _value(self) -> Value:  # type: ignore[override]
        spread, self.spread = self.spread, None
        assert spread
        with back_in(self.scope):
            return self.mask.compact(spread)

    @property
    def is_array(self) -> bool:
        return True

    @property
    def element(self) -> Scalar:
        return self.spread.element if self.spread else super().element

    @property
    def extents(self) -> Shape:
        return (self.mask.length, *self.row) if self.spread else super().extents

    @property
    def row(self) -> Shape:
        """The axes that the mask leaves."""
        assert self.spread
        return self.spread.shaped.shape[len(self.mask.shape) :]


def _is_lazy(operand: Any) -> bool:
    """A loop gets it compacted, or each turn would go through the whole mask."""
    if isinstance(operand, Selection) and operand.spread:
        operand._require_in_scope()
        return operand.scope.home is open_scopes()[-1]
    return False


def _lies_like(operand: Any, mask: Mask, shape: Shape) -> bool:
    return (
        _is_lazy(operand)
        and operand.mask is mask
        and len(operand.spread.shaped.shape) == len(shape)
    )


def _is_one_thing(operand: Any) -> bool:
    if isinstance(operand, Traced):
        return not (_is_lazy(operand) or operand.extents)
    return not isinstance(operand, list | tuple) and np.shape(operand) == ()


def _shortcut(*functions: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A rule that is asked first, and gets the usual handler. NotImplemented passes the call on."""

    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        for function in functions:
            HANDLERS[function] = partial(_ask, rule, HANDLERS[function])
        return rule

    return register


def _ask(rule: Callable[..., Any], usual: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    result = rule(usual, *args, **named)
    return usual(*args, **named) if result is NotImplemented else result


def _is_mask(entry: Any) -> bool:
    if isinstance(entry, Traced):
        return entry.element is BOOL
    is_constant = isinstance(entry, np.ndarray) or (
        isinstance(entry, list) and not any(isinstance(each, Traced) for each in entry)
    )
    return is_constant and as_constant(entry).dtype == bool and np.ndim(entry) > 0


def _fitted_mask(given: Any, shape: Shape) -> Value:
    """In the first axes of `shape`. It does not broadcast."""
    truths = as_value(given)
    own = truths.shaped.shape
    complaint = f"a mask of the shape {describe(own)} does not fit {describe(shape)}"
    if len(own) > len(shape) or any(a.lead != b.lead for a, b in zip(own, shape, strict=False)):
        raise source.error(complaint)
    for a, b in zip(own, shape, strict=False):
        for excess in a - b, b - a:
            require(excess, complaint, Status.BAD_INDEX)
    return with_shape(truths, shape[: len(own)])


def _leading_mask(array: Traced, key: Any) -> Mask | None:
    """If the key is a run-time mask, and nothing else that chooses."""
    first, *rest = (key if isinstance(key, tuple) else [key]) or [None]
    takes_all = all(e is ... or _is_whole(e) for e in rest)
    if not (isinstance(first, Traced) and first.element is BOOL and takes_all):
        return None
    if len(first.extents) + sum(entry is not ... for entry in rest) > len(array.extents):
        raise source.error(f"too many indices for the shape {describe(array.extents)}")
    return Mask.of(_fitted_mask(first, array.extents))


def _later_mask(array: Traced, key: Any) -> Value | None:
    """If the key is a run-time mask among whole slices, that mask in the array's shape."""
    entries = list(key) if isinstance(key, tuple) else []
    before = len(list(takewhile(_is_whole, entries)))
    if not 0 < before < len(entries) or array.has_lead:
        return None
    mask, *after = entries[before:]
    if not (isinstance(mask, Traced) and mask.element is BOOL and mask.extents):
        return None
    is_all = all(map(_is_whole, after))
    if not is_all or before + len(mask.extents) + len(after) > len(array.extents):
        return None
    truths = _fitted_mask(mask, array.extents[before:])
    return hlo.view(truths, array.extents, [axis(before + n) for n in range(len(mask.extents))])


def _is_whole(entry: Any) -> bool:
    return isinstance(entry, slice) and entry.start is entry.stop is entry.step is None


def _without_masks(array: Traced, key: Any) -> Any:
    """As in NumPy, a mask among other indices stands for its coordinates."""
    entries = list(key) if isinstance(key, tuple) else [key]
    if not any(map(_is_mask, entries)):
        return key
    widths = [np.ndim(e) if _is_mask(e) else int(e is not None and e is not ...) for e in entries]
    plain: list[Any] = []
    along = 0
    for entry, width in zip(entries, widths, strict=True):
        if _is_mask(entry):
            if not width:
                raise source.error("one bool cannot stand among other indices", "use an `if`")
            truths = _fitted_mask(entry, array.extents[along:])
            plain += nonzero(Traced(truths)) if isinstance(entry, Traced) else np.nonzero(entry)
        else:
            plain.append(entry)
        along += len(array.extents) - sum(widths) if entry is ... else width
    return tuple(plain)


@_shortcut(operator.getitem)
def _read(usual: Callable[..., Any], array: Any, key: Any) -> Any:
    if mask := _leading_mask(array, key):
        return Selection(array.value, mask)
    return usual(array, _without_masks(array, key))


@_shortcut(operator.setitem)
def _write(usual: Callable[..., Any], array: Any, key: Any, new: Any) -> Any:
    if _is_one_thing(new) and (truths := _later_mask(array, key)):
        indexing.require_to_fit(new, array.element, is_basic=False)
        value = broadcast_to(as_value(new, array.element), array.extents)
        return array.overwrite(select(Num(truths), Num(value), Num(array.value)).value)
    if not (mask := _leading_mask(array, key)):
        return usual(array, _without_masks(array, key), new)
    shape = array.extents
    if _lies_like(new, mask, shape):
        value = broadcast_to(arith.cast(new.spread, array.element), shape)
    else:
        indexing.require_to_fit(new, array.element, is_basic=False)
        value = mask.spread(as_value(new, array.element), shape)
    return array.overwrite(select(Num(mask.over(shape)), Num(value), Num(array.value)).value)


def _elementwise(usual: Callable[..., Any], *args: Any, **named: Any) -> Any:
    """On selections by one mask, and on scalars. Nothing that it traces may fail the call."""
    operands = [*args, *named.values()]
    lazy = list(filter(_is_lazy, operands))
    if not lazy:
        return NotImplemented
    mask, shape = lazy[0].mask, lazy[0].spread.shaped.shape
    for operand in operands:
        if not (_lies_like(operand, mask, shape) or _is_one_thing(operand)):
            return NotImplemented

    def spread(operand: Any) -> Any:
        return Traced(operand.spread).as_array() if _is_lazy(operand) else operand

    results = usual(*map(spread, args), **{name: spread(each) for name, each in named.items()})
    if isinstance(results, tuple):
        return tuple(Selection(result.value, mask) for result in results)
    return Selection(results.value, mask)


def _function(most: int, usual: Callable[..., Any], *args: Any, **named: Any) -> Any:
    """One more argument than `most` would be `out`."""
    is_plain = len(args) <= most and not {"out", "copy"} & named.keys()
    return _elementwise(usual, *args, **named) if is_plain else NotImplemented


_shortcut(np.astype, np.clip, np.copy, np.angle)(partial(_function, 3))
_shortcut(np.round, np.around)(partial(_function, 2))


@_shortcut(np.where)
def _where(usual: Callable[..., Any], condition: Any, *choices: Any) -> Any:
    return _elementwise(usual, condition, *choices) if choices else nonzero(condition)


@_shortcut((np.ufunc, "__call__"))
def _ufunc(usual: Callable[..., Any], ufunc: np.ufunc, *inputs: Any, **named: Any) -> Any:
    if ufunc.signature or not any(map(_is_lazy, inputs)):
        return NotImplemented
    if ufunc is np.power and isinstance(inputs[1], Traced) and inputs[1].element.kind == "i":
        return NotImplemented  # An exponent that is not chosen may be negative.
    out, *more = named.pop("out", None) or [None]
    if out is None:
        return _elementwise(partial(usual, ufunc), *inputs, **named)
    if more or out is not inputs[0] or not _is_lazy(out):
        return NotImplemented

    def in_place(first: Traced, *others: Any) -> Any:
        return usual(ufunc, first, *others, out=(first,), **named)

    if (changed := _elementwise(in_place, *inputs)) is NotImplemented:
        return NotImplemented
    out.spread = changed.spread
    return out


def _reduction(usual: Callable[..., Any], a: Any, axis: Any = None, **named: Any) -> Any:
    """Over everything, or over the chosen rows."""
    if not _is_lazy(a) or axis not in (None, 0) or {"out", "keepdims", "where"} & named.keys():
        return NotImplemented
    axes = None if axis is None else tuple(range(len(a.mask.shape)))
    if axes and a.mask.shape[0].lead:
        return NotImplemented
    return usual(Traced(a.spread), axes, where=Traced(a.mask.over(a.spread.shaped.shape)), **named)


@_shortcut(np.sum, np.prod, np.any, np.all, np.mean, np.var, np.std)
def _total(usual: Callable[..., Any], *args: Any, **named: Any) -> Any:
    return _reduction(usual, *args, **named) if 0 < len(args) <= 2 else NotImplemented


def _extreme(op: str, usual: Callable[..., Any], *args: Any, **named: Any) -> Any:
    if not (len(args) == 1 and _is_lazy(a := args[0])) or named:
        return NotImplemented
    is_empty = ~Num(as_value(Traced(a.mask.over(a.spread.shaped.shape)).any()))
    fail_if(is_empty, Status.BAD_VALUE, f"the {op} needs at least one element, but none is chosen")
    return _reduction(usual, a, initial=reductions.IDENTITIES[f"math.{op}"](a.element))


_shortcut(np.max, np.amax)(partial(_extreme, "maximum"))
_shortcut(np.min, np.amin)(partial(_extreme, "minimum"))


@handles(np.nonzero)
def nonzero(a: Any) -> tuple[Traced, ...]:
    if not a.require_rank("np.nonzero"):
        raise source.error("np.nonzero takes no array of rank 0", "use np.atleast_1d")
    return tuple(map(Traced, Mask.of(as_value(a, BOOL)).coordinates))


@_shortcut((np.ufunc, "at"))
def _at(usual: Callable[..., Any], ufunc: np.ufunc, array: Any, key: Any, *operand: Any) -> Any:
    return usual(ufunc, array, _without_masks(as_traced(array), key), *operand)


@handles(np.flatnonzero)
def flatnonzero(a: Any) -> Traced:
    return Traced(Mask.of(as_value(a, BOOL)).positions)


@handles(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(nonzero(a), axis=1) if a.extents else flatnonzero(a)[:, None][:, :0].copy()
