"""A ufunc's call with all its keywords, and its `outer`."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy import ufuncs, views
from kernelkiln.frontend.numpy.operands import as_mask, as_traced, as_value, promotion_class
from kernelkiln.frontend.numpy.traced import Traced


@handles((np.ufunc, "__call__"))
def call(
    ufunc: np.ufunc,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    casting: Any = "same_kind",
    order: Any = "K",
    dtype: Any = None,
    signature: Any = None,
    subok: bool = True,
    **placing: Any,
) -> Any:
    if casting not in ("same_kind", "unsafe"):
        _require_casts(
            ufunc, inputs, casting, signature or (*[None] * ufunc.nin, *[dtype] * ufunc.nout)
        )
    if dtype is not None or signature is not None or casting == "unsafe":
        inputs = ufuncs.in_loop_types(ufunc, inputs, dtype, signature, casting)
    mask = None if where is True else Traced(as_mask(where))
    if mask is not None and ufunc is np.power and _may_be_refused(*inputs):
        one = ufuncs.loop_types(ufunc, *inputs)[1].dtype.type(1)
        inputs = inputs[0], ufuncs.where(mask, inputs[1], one)
    made = _along_axes(ufunc, inputs, **placing) if placing else ufuncs.call(ufunc, *inputs)
    results = []
    for result, into in zip(
        made if ufunc.nout > 1 else [made], out or [None] * ufunc.nout, strict=True
    ):
        if into is not None:
            results.append(ufuncs.store(result, into, casting, mask))
        elif mask is not None:  # NumPy leaves the other elements undefined.
            results.append(ufuncs.in_order(ufuncs.where(mask, result, result), order))
        else:
            results.append(result if order == "K" else ufuncs.in_order(result, order))
    return tuple(results) if ufunc.nout > 1 else results[0]


@handles((np.ufunc, "outer"))
def outer(ufunc: np.ufunc, a: Any, b: Any, **named: Any) -> Any:
    left, right = Traced(as_value(a)), Traced(as_value(b))
    return call(ufunc, left[(..., *[None] * right.require_rank("`outer`"))], right, **named)


def _may_be_refused(base: Any, exponent: Any) -> bool:
    """A negative power of an integer is no error where it is not asked for."""
    return ufuncs.loop_types(np.power, base, exponent)[0].kind == "i"


def _require_casts(ufunc: np.ufunc, inputs: tuple[Any, ...], casting: Any, signature: Any) -> None:
    """NumPy itself is asked, since it has special rules for Python's numbers."""
    classes = map(promotion_class, inputs)
    examples = [np.empty((0, 0), own) if isinstance(own, np.dtype) else own() for own in classes]
    ufunc(*examples, casting=casting, signature=signature)


def _along_axes(
    ufunc: np.ufunc,
    inputs: tuple[Any, ...],
    axes: Any = None,
    axis: Any = None,
    keepdims: Any = False,
) -> Traced:
    """A product whose own axes are not the last ones."""
    if (axis is not None or keepdims) and ufunc is not np.vecdot:
        raise source.error(f"np.{ufunc.__name__} takes neither axis= nor keepdims=", "use axes=")
    if axes is None and axis is None and not keepdims:
        return as_traced(ufuncs.call(ufunc, *inputs))
    if axes is None:
        axes = [-1 if axis is None else axis] * (2 + keepdims)
    first, second, *own = (each if isinstance(each, tuple) else (each,) for each in axes)
    arrays = map(as_traced, inputs)
    moved = [
        views.moveaxis(x, at, _last(at)) for x, at in zip(arrays, (first, second), strict=True)
    ]
    result = ufuncs.call(ufunc, *moved)
    places = own[0] if own else (-1,) * keepdims
    counts = {
        "matmul": [min(len(x.extents), 2) for x in moved], "matvec": [2, 1], "vecmat": [1, 2],
    }.get(ufunc.__name__, [1, 1])  # fmt: skip
    if [len(first), len(second), len(places)] != [*counts, sum(counts) - 2 + keepdims]:
        raise source.error(f"axes={axes} does not fit the operands of np.{ufunc.__name__}")
    result = views.expand_dims(result, -1) if keepdims else result
    return Traced(views.moveaxis(result, _last(places), places).value)


def _last(axes: tuple[int, ...]) -> list[int]:
    return list(range(-len(axes), 0))
