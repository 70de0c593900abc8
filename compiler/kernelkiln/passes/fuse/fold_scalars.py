"""Fold the host's constants and decided branches, and drop what is carried to no purpose.

    %done = arith.constant false
    %y, %unused = scf.if %done -> (i64, f64) { ... } else { scf.yield %n, %x }
    %z = arith.add %y, <0>
becomes
    %n, wherever %z was used

A front end turns `break`, `continue` and `return` into flags, and carries every variable that a
body assigns. Most of that is decided, or never read.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.dialects import arith, builtin, hlo, scf, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, Scalar
from kernelkiln.passes.effects import is_imperative
from kernelkiln.passes.fuse.unused_results import drop_unused_results, forward_unchanged
from kernelkiln.passes.variables import drop_unused_binds, inline_variables

_NEUTRAL = {"arith.add": 0, "arith.mul": 1, "arith.or": 0, "arith.xor": 0}
_OF_EQUALS = {"arith.eq": 1, "arith.le": 1, "arith.ge": 1, "arith.ne": 0, "arith.lt": 0,
              "arith.gt": 0, "arith.sub": 0, "arith.xor": 0}  # fmt: skip


def fold_scalars(module: builtin.Module) -> None:
    for function in filter(is_imperative, module.functions):
        fold_function(function)


def fold_function(function: builtin.Func) -> None:
    inline_variables(function)
    has_changed = True
    while has_changed:
        convert_partially(
            function,
            {
                arith.Elementwise: _elementwise,
                scf.If: _branch,
                hlo.Check: lambda op: [] if arith.constant_of(op.operands[0]) == 0 else None,
                shape.Assert: lambda op: [] if op.value.never_negative else None,
            },
        )
        has_changed = forward_unchanged(function.region)
        drop_unused_results(function.region)
        has_changed |= drop_unused_binds(function)


def _branch(op: scf.If) -> list[Value] | None:
    if (condition := arith.constant_of(op.operands[0])) is None:
        return None
    taken = op.regions[0 if condition else 1]
    for inner in taken.body:
        insert(inner)
    return taken.yielded


def _elementwise(op: arith.Elementwise) -> list[Value] | None:
    if not isinstance(op.result.type, Scalar):
        return None
    numbers = [arith.constant_of(operand) for operand in op.operands]
    if op.name == "arith.select":
        found = _selected(op, *numbers)
    elif all(number is not None for number in numbers):
        found = _evaluated(op, numbers)
    elif all(value.element.kind in "biu" for value in op.operands + op.results):
        found = _by_identity(op, numbers)
    else:
        found = None
    return [found] if found else None


def _selected(op: Op, condition: Any, if_true: Any, if_false: Any) -> Value | None:
    flag, first, second = op.operands
    if condition is not None or first is second:
        return first if condition else second
    if op.result.type is BOOL and if_true is not None:
        return (Num(flag) | Num(second) if if_true else ~Num(flag) & Num(second)).value
    if op.result.type is BOOL and if_false is not None:
        return (~Num(flag) | Num(first) if if_false else Num(flag) & Num(first)).value
    return None


def _evaluated(op: arith.Elementwise, numbers: list[Any]) -> Value | None:
    """Only where NumPy gives the very bits that the generated code would."""
    element, elements = op.result.element, [v.element for v in op.operands + op.results]
    if any(each in (*arith.HALVES, *arith.PARTS) for each in elements):
        return None
    if op.name == "arith.convert" and elements[0].kind in "biu":
        return arith.constant(numbers[0].astype(element.dtype), element)
    is_integral = all(each.kind in "biu" for each in elements) and op.name != "math.power"
    is_exact = is_integral or op.name.startswith("arith.") or op.name == "math.cast"
    if not (is_exact and op.definition.has_reference):
        return None
    stated = [element.dtype] if op.definition.result == "stated" else []
    return arith.constant(np.asarray(op.definition.evaluate(*numbers, *stated))[()], element)


def _by_identity(op: arith.Elementwise, numbers: list[Any]) -> Value | None:
    """Of integers and bools, where not all operands are constants."""
    first, last, inner = op.operands[0], op.operands[-1], op.operands[0].op
    if len(op.operands) == 1:
        is_twice = inner and inner.name == op.name == "arith.not"
        return inner.operands[0] if inner and is_twice else None
    if first is last and op.name in _OF_EQUALS:
        return arith.constant(_OF_EQUALS[op.name], op.result.element)
    if op.name == "arith.ne" and numbers[1] == 0 and inner and _widens_a_bool(inner):
        return inner.operands[0]
    if op.name == "arith.sub" and numbers[1] == 0:
        return first
    for constant, other, number in ((first, last, numbers[0]), (last, first, numbers[1])):
        if number is None:
            continue
        if number == _NEUTRAL.get(op.name):
            return other
        if op.name in ("arith.and", "arith.mul") and number == 0:
            return constant
        if op.name in ("arith.and", "arith.or") and op.result.type is BOOL:
            return other if op.name == "arith.and" else constant
    return None


def _widens_a_bool(op: Op) -> bool:
    return op.name in ("arith.convert", "math.cast") and op.operands[0].type is BOOL
