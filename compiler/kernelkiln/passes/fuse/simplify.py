"""Fold views and constants, and merge what is computed twice. Only a sum's order may change.

    %t = hlo.view %x {index = [$1, $0]}
    %u = hlo.view %t {index = [$1, $0]}
    %y = arith.div %u, <splat of 4.0>
becomes
    %y = arith.mul %x, <splat of 0.25>
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from kernelkiln.dialects import arith, hlo, mem
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import ZERO, axis, identity, without_units
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops, substitute
from kernelkiln.ir.types import BF16, BOOL, F32, F64, I64, SCALAR_OF_DTYPE, Tensor
from kernelkiln.passes.effects import host_ops, host_regions
from kernelkiln.passes.fusion_facts import MOST_CHANNELS
from kernelkiln.passes.gathers import steps_of

_EXACT_ON_INTEGERS = ("math.remainder", "math.minimum", "math.maximum")


def simplify(module: Module) -> None:
    convert_partially(
        module,
        {
            hlo.View: _fold_view,
            mem.Gather: _fold_gather,
            hlo.Reshape: _fold_reshape,
            hlo.Reduce: _drop_unit_reduction,
            arith.Elementwise: _fold_constants,
        },
    )
    merge_duplicates(module.region)
    for function in module.functions:
        for region in host_regions(function.region):
            _share_extremes(region)
    remove_dead_ops(module.region)
    uses = Counter(value for op in module.region.walk() for value in op.operands)
    if samples := {op for op in module.region.find(hlo.View) if _samples_reduction(op, uses)}:
        convert_partially(
            module, {hlo.View: lambda op: _reduce_sample(op) if op in samples else _fold_view(op)}
        )
        remove_dead_ops(module.region)


def _share_extremes(region: Region) -> None:
    """The search for the position of an extreme finds that extreme too."""
    reductions = [op for op in region.ops if isinstance(op, hlo.Reduce)]
    searches = {
        (op.operands[0], op.axes, _name_of_extreme(op)): op
        for op in reductions
        if op.extreme and len(op.results) == 2
    }
    for op in reductions:
        match op.region.body, op.region.yielded:
            case [step], [result] if step.results == [result] and step.operands == op.region.args:
                search = searches.get((op.operands[0], op.axes, step.name))
                if search and search.identities[0] == op.identities[0] and not op.of_softmax:
                    _replace_by(region, op, search)


def _name_of_extreme(search: hlo.Reduce) -> str:
    if search.operands[0].element is BOOL:
        return "arith.or" if search.extreme == "maximum" else "arith.and"
    return f"math.{search.extreme}"


def _replace_by(region: Region, extreme: hlo.Reduce, search: hlo.Reduce) -> None:
    """The extreme goes. The search moves up if it must, with the views that make its positions."""
    place = region.ops.index(extreme)
    later, needed = region.ops[place + 1 :], set[Op | None]([search])
    for op in reversed(later):
        if op in needed:
            needed.update(operand.op for operand in op.operands)
    moved = [op for op in later if op in needed]
    if not all(op.pure for op in moved):
        return
    region.ops[place:] = moved + [op for op in later if op not in needed]
    for op in host_ops(region):
        substitute(op, {extreme.result: search.results[0]})


def _samples_reduction(view: hlo.View, uses: Counter[Value]) -> bool:
    """Whether all that is used of a reduction's results is every second one, or fewer."""
    (source,), shape = view.operands, view.result.shaped.shape
    if not (isinstance(source.op, hlo.Reduce) and len(source.op.results) == uses[source] == 1):
        return False
    if len(view.index) != len(shape) or source.shaped.lead:
        return False
    steps = [at.step(n).static if at.axes() == {n} else None for n, at in enumerate(view.index)]
    return all(steps) and any(abs(step or 0) > 1 for step in steps) and not source.op.of_softmax


def _reduce_sample(view: hlo.View) -> list[Value]:
    reduction = view.operands[0].op
    assert isinstance(reduction, hlo.Reduce)
    shape = list(reduction.operands[0].shaped.shape)
    kept, index = (
        [n for n in range(len(shape)) if n not in reduction.axes],
        list(identity(tuple(shape))),
    )
    for number, extent, entry in zip(kept, view.result.shaped.shape, view.index, strict=True):
        shape[number], index[number] = extent, entry.at(list(map(axis, kept)))
    terms = hlo.view(reduction.operands[0], tuple(shape), index)
    regions = [reduction.region.clone({})]
    return hlo.Reduce.build([terms], [view.result.type], regions, **reduction.attrs).results


def _fold_view(op: hlo.View) -> list[Value] | None:
    producer, shape = op.operands[0].op, op.result.shaped.shape
    if isinstance(producer, hlo.Splat):
        return [hlo.splat(producer.operands[0], shape)]
    if isinstance(producer, hlo.Constant):
        return fold_constant_element(op)
    if isinstance(producer, hlo.Positions) and len(op.index) == 1:
        place = op.index[0].static
        return None if place is None else [hlo.splat(arith.constant(place, I64), shape)]
    if isinstance(producer, hlo.View):
        return [hlo.view(producer.operands[0], shape, [i.at(op.index) for i in producer.index])]
    if isinstance(producer, hlo.Reshape) and _keeps_order(op):
        return [hlo.reshape(producer.operands[0], shape)]
    return None


def _fold_gather(op: mem.Gather) -> list[Value] | None:
    """One whose indices are constants is a view."""
    if not (hlo.splat_number(op.operands[0]) and (found := steps_of(op))):
        return None
    table, index, steps = found
    numbers = {number: hlo.splat_number(own) for number, own in steps.items()}
    if None in numbers.values():
        return None
    moved = [entry + int(numbers.get(number, 0)) for number, entry in enumerate(index)]
    return [hlo.view(table, op.result.shaped.shape, moved)]


def fold_constant_element(view: hlo.View) -> list[Value] | None:
    """If it shows one element of a constant everywhere. An empty view may lie outside that."""
    source, index = view.operands[0], view.index
    if any(at.static is None for at in index):
        return None
    while isinstance(source.op, hlo.View):
        index = tuple(at.at(index) for at in source.op.index)
        source = source.op.operands[0]
    if not isinstance(constant := source.op, hlo.Constant):
        return None
    places = [at.static for at in index]
    if not all(
        at is not None and 0 <= at < size
        for at, size in zip(places, constant.value.shape, strict=True)
    ):
        return None
    number = arith.constant(constant.value[tuple(places)], view.result.element)
    return [hlo.splat(number, view.result.shaped.shape)]


def _fold_reshape(op: hlo.Reshape) -> list[Value] | None:
    producer, shape = op.operands[0].op, op.result.shaped.shape
    if isinstance(producer, hlo.Splat):
        return [hlo.splat(producer.operands[0], shape)]
    if isinstance(producer, hlo.Reshape) or (
        isinstance(producer, hlo.View) and _keeps_order(producer)
    ):
        return [hlo.reshape(producer.operands[0], shape)]
    return None


def _keeps_order(view: hlo.View) -> bool:
    """Whether it only adds and drops axes of extent 1."""
    old, new = view.operands[0].shaped.shape, view.result.shaped.shape
    used, all_ = (
        [entry for entry in index if entry != ZERO] for index in (view.index, identity(new))
    )
    return without_units(old) == without_units(new) and used == all_


def _drop_unit_reduction(op: hlo.Reduce) -> list[Value] | None:
    shape = op.operands[0].shaped.shape
    if not all(shape[number].is_unit for number in op.axes):
        return None
    kept = iter(range(len(shape)))
    index = [ZERO if number in op.axes else axis(next(kept)) for number in range(len(shape))]
    results = [hlo.view(operand, op.results[0].shaped.shape, index) for operand in op.operands]
    if [inner.name for inner in op.region.body] == ["arith.add"]:
        return [(Num(results[0]) + 0).value]  # A sum starts from 0, and so is never -0.
    return results


def _fold_constants(op: arith.Elementwise) -> list[Value] | None:
    if (whole := _without_integer(op)) is not None:
        return [whole]
    if not isinstance(op.result.type, Tensor):
        return None
    constants = list(map(_known, op.operands))
    if op.name == "arith.div" and _has_exact_reciprocal(constants[1]):
        return [arith.elementwise("arith.mul", op.operands[0], _like(op, 1 / constants[1]))]
    # NumPy's own exp or log would make the result depend on the build machine.
    is_exact = op.name.startswith("arith.") or op.name == "math.cast"
    is_exact |= op.name in _EXACT_ON_INTEGERS and op.result.element.kind in "iu"
    if not (is_exact and op.definition.has_reference) or any(c is None for c in constants):
        return None
    # NumPy converts to these with two roundings, and has other formulas for complex numbers.
    if any(v.element in (*arith.HALVES, *arith.PARTS) for v in op.operands + op.results):
        return None
    stated = [op.result.element.dtype] if op.definition.result == "stated" else []
    known = op.definition.evaluate(*constants, *stated)
    return [hlo.constant(known) if np.ndim(known) else _like(op, known)]


def _known(tensor: Value) -> Any:
    """Its one number, or a few integers such as the order of some channels; or else None."""
    if isinstance(op := tensor.op, hlo.Constant) and tensor.element.kind in "biu":
        return op.value if 1 < op.value.size <= MOST_CHANNELS else None
    return hlo.splat_number(tensor)


def _without_integer(op: arith.Elementwise) -> Value | None:
    """`float(round(x))` needs no integer, since `arith.convert` assumes that the number fits."""
    inner = op.operands[0].op
    if not (op.name in ("arith.convert", "math.cast") and inner and inner.name == "arith.convert"):
        return None
    x = inner.operands[0]
    if (x.element, inner.result.element, op.result.element) != (F64, I64, F64):
        return None
    is_whole = x.op and x.op.name in ("math.rint", "math.floor", "math.ceil")
    return (Num(x) + 0).value if is_whole else None  # An integer has no -0.


def _like(op: arith.Elementwise, number: Any) -> Value:
    return hlo.splat(arith.constant(number, op.result.element), op.result.shaped.shape)


def _has_exact_reciprocal(number: Any) -> bool:
    if number is None or SCALAR_OF_DTYPE[number.dtype].kind != "f":
        return False
    fraction, exponent = math.frexp(number)
    limits = np.finfo(F32.dtype if SCALAR_OF_DTYPE[number.dtype] is BF16 else number.dtype)
    return abs(fraction) == 0.5 and abs(exponent) < limits.maxexp - 2
