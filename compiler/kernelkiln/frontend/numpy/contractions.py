"""`@`, `dot`, `einsum` and their kin. Each labels its operands' axes for `contract`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from kernelkiln.compose import movement
from kernelkiln.compose.products import Algebra, Labels, Term, cast_under_views
from kernelkiln.dialects import hlo
from kernelkiln.dialects.arith import computed_in
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.aliases import indexed_view
from kernelkiln.frontend.numpy.operands import (
    as_traced,
    as_value,
    axis_numbers,
    broadcast_shapes,
    common_type,
    require,
    require_equal,
    scalar_of,
    with_shape,
)
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.frontend.numpy.ufunc_formulas import FORMULAS
from kernelkiln.frontend.numpy.ufuncs import in_order, store, store_result
from kernelkiln.frontend.numpy.views import flattened
from kernelkiln.frontend.refusals import describe, needs_rank, spelled
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, axis, call, product


def contract(
    operands: Sequence[Any], labels: Sequence[Labels], output: Labels, dtype: Any = None
) -> Traced:
    """Multiply the operands along equal labels, and sum over the labels that `output` lacks."""
    arrays = [Traced(as_value(operand)) for operand in operands]
    element = common_type(*arrays) if dtype is None else scalar_of(dtype)
    terms = [
        (cast_under_views(cast_under_views(x.value, element), computed_in(element)), own)
        for x, own in zip(arrays, labels, strict=True)
    ]
    extents = _extents(terms)
    if sum(bool(extent.lead) for extent in extents.values()) > 1:
        raise needs_rank("this product of arrays with `...`")
    if any(extents[label].lead for label in output[1:]):
        raise needs_rank("the place of `...` in this product")
    terms = [(_respelled(tensor, [extents[label] for label in own]), own) for tensor, own in terms]
    algebra = Algebra(extents)
    while len(terms) > 1:
        first, second, *rest = terms
        needed = output + [label for _, own in rest for label in own]
        terms = [algebra.multiply(first, second, needed), *rest]
    total = algebra.spread(algebra.total(terms[0], output), output)
    return Traced(cast_under_views(total, element))


def _extents(terms: list[Term]) -> dict[Hashable, Extent]:
    extents: dict[Hashable, Extent] = {}
    for tensor, labels in terms:
        for label, extent in zip(labels, tensor.shaped.shape, strict=True):
            (extents[label],) = broadcast_shapes((extents.get(label, extent),), (extent,))
    return extents


def _respelled(tensor: Value, extents: list[Extent]) -> Value:
    """Axes that have been checked to be equal get one name. Those that broadcast keep theirs."""
    pairs = zip(tensor.shaped.shape, extents, strict=True)
    return with_shape(
        tensor, tuple(a if a.lead else ONE if a != b and a.is_at_most_one else b for a, b in pairs)
    )


def _labelled(x: Traced, core: str) -> Labels:
    """The last axes get these letters, and the others numbers, counted from the end."""
    batch = len(x.extents) - len(core)
    if batch < x.has_lead:
        if x.has_lead:
            raise needs_rank("this product")
        raise source.error(f"the shape {describe(x.extents)} has too few axes for this product")
    return [*range(-batch, 0), *core]


def _batched(a: Traced, b: Traced, cores: str) -> Traced:
    """`cores` is like "ik,kj,ij". The other axes broadcast."""
    left, right, result = cores.split(",")
    labels = _labelled(a, left), _labelled(b, right)
    _require_same(a, labels[0].index("k"), b, labels[1].index("k"))
    batch = max(len(labels[0]) - len(left), len(labels[1]) - len(right))
    return contract([a, b], labels, [*range(-batch, 0), *result])


def _require_same(a: Traced, first: int, b: Traced, second: int) -> None:
    left, right = a.extents[first], b.extents[second]
    complaint = f"cannot multiply the shapes {describe(a.extents)} and {describe(b.extents)}"
    if (left.lead or right.lead) and left != right:
        raise needs_rank("this product")
    require_equal(left, right, f"{complaint}: {spelled(left)} is not {spelled(right)}")


def matmul(a: Traced, b: Traced) -> Traced:
    right = "k" if len(b.extents) == 1 and not b.has_lead else "kj"
    # Against a single matrix or vector, every axis of `a` but the last is alike, `...` too.
    left = "k" if len(a.extents) == 1 or len(b.extents) == len(right) else "ik"
    return _batched(a, b, f"{left},{right},{left[:-1]}{right[1:]}")


def _conjugate(x: Any) -> Traced:
    return as_traced(np.conjugate(x) if x.element.kind == "c" else x)


FORMULAS["matmul"] = matmul
FORMULAS["matvec"] = lambda a, b: _batched(a, b, "ik,k,i")
FORMULAS["vecmat"] = lambda a, b: _batched(_conjugate(a), b, "k,kj,j")
FORMULAS["vecdot"] = lambda a, b: _batched(_conjugate(a), b, "k,k,")


@handles(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Traced:
    a, b = as_traced(a), as_traced(b)
    given = (list(range(-axes, 0)), list(range(axes))) if isinstance(axes, int) else axes
    left: Labels = [("a", number) for number in range(len(a.extents))]
    right: Labels = [("b", number) for number in range(len(b.extents))]
    for first, second in zip(
        axis_numbers(given[0], a.extents), axis_numbers(given[1], b.extents), strict=True
    ):
        _require_same(a, first, b, second)
        right[second] = left[first]
    kept = [x for x in left + right if (x in left) != (x in right)]
    result: Any = contract([a, b], [left, right], kept)
    # NumPy makes even an outer product a sum, which starts from 0 and so is never -0.
    is_outer = left and right and kept == left + right and result.element.kind in "fc"
    return as_traced(result + 0 if is_outer else result)


@handles(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Traced:
    a, b = as_traced(a), as_traced(b)
    is_scaling = not (a.extents and b.extents)
    result = tensordot(a, b, 0 if is_scaling else (-1, -min(len(b.extents), 2)))
    if out is not None and out.dtype != result.dtype:
        raise source.error(f"np.dot cannot store {result.dtype} in an array of {out.dtype}")
    stored = store_result(result, out)
    return stored if result.extents else result  # NumPy gives a scalar, and not `out`.


@handles(np.inner)
def inner(a: Any, b: Any) -> Traced:
    a, b = as_traced(a), as_traced(b)
    return tensordot(a, b, (-1, -1) if a.extents and b.extents else 0)


@handles(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Traced:
    return store(tensordot(flattened(as_traced(a)), flattened(as_traced(b)), 0), out)


@handles(np.vdot)
def vdot(a: Any, b: Any) -> Traced:
    a, b = _conjugate(as_traced(a)), as_traced(b)
    a, b = (a, b) if a.extents == b.extents else (flattened(a), flattened(b))
    if a.extents:
        _require_same(a, 0, b, 0)
    labels: Labels = list(range(len(a.extents)))
    return contract([a, b], [labels, labels], [])


@handles(np.einsum)
def einsum(
    subscripts: Any,
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    optimize: Any = False,
    order: Any = "K",
    casting: Any = "safe",
) -> Traced:
    """The operands are multiplied from left to right, whatever `optimize` says."""
    if not isinstance(subscripts, str):
        given = (subscripts, *operands)
        last = "->" + _as_text(given[-1]) if len(given) % 2 else ""
        subscripts, operands = ",".join(map(_as_text, given[1::2])) + last, given[:-1:2]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    arrays, terms = [as_traced(operand) for operand in operands], inputs.split(",")
    if len(terms) != len(arrays):
        raise source.error(f"{subscripts!r} names {len(terms)} operands, not {len(arrays)}")
    labels = [_parsed(term, len(x.extents)) for term, x in zip(terms, arrays, strict=True)]
    for x, own in zip(arrays, labels, strict=True):
        if x.has_lead and isinstance(own[0], str):
            raise needs_rank(f"{subscripts!r}")
        for label, extent in zip(own, x.extents, strict=True):
            complaint = f"a diagonal of {describe(x.extents)} needs axes of one extent"
            require_equal(extent, x.extents[own.index(label)], complaint)
    letters = sorted(inputs.replace(".", "").replace(",", ""))
    if not arrow:
        output = "..." + "".join(letter for letter in letters if letters.count(letter) == 1)
    batch = max(sum(isinstance(label, int) for label in own) for own in labels)
    named = output.replace("...", "")
    if len(set(named) & set(letters)) != len(named) or (batch and "..." not in output):
        raise source.error(f"the output of {subscripts!r} does not fit its operands")
    kept = _parsed(output, batch + len(named))
    if len(arrays) == 1 and set(labels[0]) == set(kept) and out is None:
        # As in NumPy, a transpose or a diagonal is a view, whatever `dtype` says.
        index = [axis(kept.index(label)) for label in labels[0]]
        moved = contract(arrays, labels, kept)
        return indexed_view(arrays[0], moved.extents, index) if kept else moved
    result = contract(arrays, labels, kept, _einsum_type(arrays, dtype, out, optimize, casting))
    result.order = in_order(result, order).order or Order.UNKNOWN
    return store_result(result, out, casting)


def _as_text(numbers: Any) -> str:
    return "".join("..." if n is ... else (ascii_uppercase + ascii_lowercase)[n] for n in numbers)


def _einsum_type(
    arrays: list[Traced], dtype: Any, out: Any, optimize: Any, casting: Any
) -> np.dtype[Any]:
    """`out` counts as one more operand."""
    own = np.result_type(*(array.dtype for array in arrays))
    if dtype is None and out is not None and out.dtype != own and optimize and len(arrays) > 1:
        raise source.error(
            "with optimize=, NumPy may or may not compute in the type of out=", "give dtype= too"
        )
    wide = np.dtype(dtype or (own if out is None else np.result_type(own, out.dtype)))
    casts = [(x.dtype, wide) for x in arrays]
    casts += [] if out is None else [(wide, out.dtype), (out.dtype, wide)]
    if not all(np.can_cast(*pair, casting) for pair in casts):
        raise source.error(f"np.einsum cannot safely compute this in {wide}", "use .astype")
    return wide


def _parsed(term: str, rank: int) -> Labels:
    before, dots, after = term.partition("...")
    spare = rank - len(before + after)
    if not re.fullmatch("[A-Za-z]*", before + after) or spare < 0 or (spare and not dots):
        raise source.error(f"the subscripts {term!r} do not fit an array of {rank} axes")
    return [*before, *range(-spare, 0), *after]


def _longer_first(a: Value, v: Value) -> tuple[Value, Value]:
    """Each result takes a step for each element of the second. A short static one will do too."""
    (n,), (m,) = a.shaped.shape, v.shaped.shape
    if (n - m).never_negative or (m - n).never_negative:
        return (a, v) if (n - m).never_negative else (v, a)
    for first, second in (a, v), (v, a):
        if (static := second.shaped.shape[0].static) is not None and static <= _SHORT_WINDOW:
            return first, second
    both, start = movement.concatenate([a, v], 0), n * call("min", call("max", m - n, ZERO), ONE)
    return (
        hlo.view(both, (call("max", n, m),), [start + axis(0)]),
        hlo.view(both, (call("min", n, m),), [n - start + axis(0)]),
    )


def _is_known_finite(tensor: Value) -> bool:
    while tensor.op and (isinstance(tensor.op, hlo.View) or _is_safe_cast(tensor.op)):
        tensor = tensor.op.operands[0]
    known = tensor.op.value if isinstance(tensor.op, hlo.Constant) else hlo.splat_number(tensor)
    return tensor.element.kind in "biu" or (known is not None and bool(np.isfinite(known).all()))


def _is_safe_cast(op: Op) -> bool:
    return op.name == "math.cast" and np.can_cast(
        op.operands[0].element.dtype, op.result.element.dtype
    )


_SHORT_WINDOW = 256


def _slid(a: Traced, v: Traced, mode: str, leans_right: Extent) -> Traced:
    """The convolution. A window of even length has no middle, and `leans_right` is 0 or 1."""
    if any(x.has_lead or len(x.extents) != 1 for x in (a, v)):
        raise source.error("np.convolve and np.correlate take two vectors")
    (n,), (m,), element = a.extents, v.extents, common_type(a, v)
    shorter, longer = call("min", n, m), call("max", n, m)
    require(shorter - 1, "an empty array cannot be convolved")
    parts = {
        "full": (ZERO, n + m - 1),
        "same": (call("floordiv", shorter - 1 + leans_right, Extent.of(2)), longer),
        "valid": (shorter - 1, longer - shorter + 1),
    }
    if mode not in parts:
        raise source.error(f"there is no mode {mode!r}", "use full, same or valid")
    start, length = parts[mode]
    wide = computed_in(element)
    signal, weights = _longer_first(as_value(a, wide), as_value(v, wide))
    (n,), (m,) = signal.shaped.shape, weights.shaped.shape
    if mode == "valid" and ((n, m) == (longer, shorter)):
        forwards = Traced(hlo.view(signal, (length, m), [axis(0) + axis(1)]))
        products = np.multiply(forwards, Traced(weights)[::-1])
        return as_traced(np.sum(products, 1, wide.dtype).astype(element.dtype))
    shape, padded = (m, length), movement.pad(signal, as_value(0, wide), [(m, m, 0)])
    windows = Traced(hlo.view(padded, shape, [m + start + axis(1) - axis(0)]))
    terms = np.multiply(windows, Traced(weights)[:, None])
    if _is_known_finite(weights):
        return as_traced(np.sum(terms, 0, wide.dtype).astype(element.dtype))
    # The padding times an infinite weight would be NaN.
    places = movement.iota(shape, 1) - movement.iota(shape, 0) + movement.filled(shape, start)
    is_inside = Traced(movement.is_within(places, n).value)
    return as_traced(np.sum(terms, 0, wide.dtype, where=is_inside).astype(element.dtype))


@handles(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Traced:
    return _slid(as_traced(a), as_traced(v), mode, ZERO)


@handles(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Traced:
    a, v = as_traced(a), as_traced(v)
    excess = product(v.extents) - product(a.extents)
    return _slid(a, _conjugate(v)[::-1], mode, call("min", call("max", excess, ZERO), ONE))
