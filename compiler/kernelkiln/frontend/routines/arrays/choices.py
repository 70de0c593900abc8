"""Choosing each element from one of several arrays or formulas."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements, unrolled
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.traced import is_weak
from kernelkiln.frontend.routines.arrays.indices import as_indices, within


def _of_one_type(choices: list[Any]) -> list[Any]:
    dtype = np.result_type(*[own if is_weak(own) else asarray(own) for own in choices])
    return [asarray(own).astype(dtype) for own in choices]


def _first_that_holds(conditions: list[Any], choices: list[Any]) -> Any:
    """The last choice has no condition."""
    chosen = choices[-1]
    for back in unrolled(1, len(choices)):
        chosen = np.where(conditions[-back], choices[-back - 1], chosen)
    return chosen


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions, choices = [asarray(own) for own in list(condlist)], list(choicelist)
    if not conditions or len(conditions) != len(choices):
        raise ValueError("np.select takes at least one condition, and a choice for each")
    if any(own.dtype != bool for own in conditions):
        raise TypeError("the conditions of np.select must be bools")
    return _first_that_holds(conditions, _of_one_type([*choices, default]))


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    indices = within(as_indices(a), len(choices), mode, "invalid entry in choice array")
    if isinstance(choices, tuple | list):
        options = _of_one_type(list(choices))
        conditions = [indices == number for number in range(len(options))]
        chosen = _first_that_holds(conditions, [*options, options[-1]])
    else:
        table = asarray(choices)
        if len(table) == 0:
            raise ValueError("np.choose needs something to choose from")
        places = np.indices(table.shape[1:], sparse=True)
        chosen = np.array(table[(indices, *places)])
    if out is None:
        return chosen if chosen.extents else chosen[()]
    out[...] = chosen.astype(out.dtype)
    return out


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = asarray(x)
    if not isinstance(condlist, tuple | list):
        has_several = len(asarray(condlist).extents) > min(len(x.extents), 1)
        condlist = list(condlist) if has_several else [condlist]
    elif x.extents and not asarray(condlist[0]).extents:
        condlist = [condlist]
    masks = [asarray(own, bool) for own in condlist]
    if len(funclist) == len(masks) + 1:
        masks.append(~functools.reduce(np.logical_or, masks))
    if len(funclist) != len(masks):
        raise ValueError("np.piecewise takes a function for each condition, and perhaps one more")
    y = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        _fill(y, x, mask, piece, args, kw)
    return y


def _fill(y: Any, x: Any, mask: Any, piece: Any, args: Any, kw: Any) -> None:
    if not x.extents:
        y, x, mask = y[None], x[None], mask[None]
    y[mask] = piece(x[mask], *args, **kw) if callable(piece) else piece
