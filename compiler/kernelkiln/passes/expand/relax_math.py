"""Under `fast_math`, free the user's own float arithmetic to be rearranged, and simplify some.

    %y = arith.mul %a, %x : f32
becomes
    %y = arith.mul %a, %x {fast = true} : f32

1 + tanh(x) becomes 2 / (1 + exp(-2 x)), 1 + erf(x) takes a shorter polynomial, and a complex
product no longer guards against an overflow on the way.

This comes before `expand-math`, whose accuracy rests on the exact order of its roundings.
"""

from __future__ import annotations

import math
from collections import Counter
from functools import partial

from kernelkiln.dialects import arith
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num, Operand, apply, nums
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import F32, F64
from kernelkiln.mathlib.relaxed import one_plus_exp2, rough_erf

_RELAXED = {"arith.add", "arith.sub", "arith.mul", "arith.div", "arith.neg"}


def relax_math(module: Module) -> None:
    if not module.options.fast_math:
        return
    for op in module.region.find(arith.Elementwise):
        if op.name in _RELAXED and op.result.element.kind == "f":
            op.fast = True
    uses = Counter(value for user in module.region.find(Op) for value in user.operands)
    convert_partially(module, {arith.Elementwise: partial(_simplified, uses)})
    remove_dead_ops(module.region)


def _simplified(uses: Counter[Value], op: arith.Elementwise) -> list[Value] | None:
    if op.name == "arith.mul" and op.result.type in arith.PARTS:
        return [_complex_product(*nums(op.operands)).value]
    if op.name not in ("arith.add", "arith.sub") or not op.fast or op.result.type not in (F32, F64):
        return None
    first, second = op.operands
    one, call = (second, first) if op.name == "arith.add" and _is_one(second) else (first, second)
    # A function that has other uses is computed in full anyway.
    if not _is_one(one) or call.op is None or uses[call] != 1:
        return None
    sign = 1 if op.name == "arith.add" else -1
    if call.op.name == "math.tanh":
        exponent = _fast("mul", Num(call.op.operands[0]), -2 * sign / math.log(2))
        return [_fast("div", 2, one_plus_exp2(exponent)).value]
    if call.op.name == "math.erf" and call.type is F32:
        erf = rough_erf(Num(call.op.operands[0]))
        return [_fast("add" if sign > 0 else "sub", 1, erf).value]
    return None


def _is_one(value: Value) -> bool:
    return bool(arith.constant_of(value) == 1)


def _complex_product(z: Num, w: Num) -> Num:
    a, b, c, d = nums(arith.parts(z.value) + arith.parts(w.value))
    real = _fast("sub", _fast("mul", a, c), _fast("mul", b, d))
    return apply("arith.complex", real, _fast("add", _fast("mul", a, d), _fast("mul", b, c)))


def _fast(name: str, *operands: Operand) -> Num:
    result = apply(f"arith.{name}", *operands)
    assert isinstance(result.value.op, arith.Elementwise)
    result.value.op.fast = True
    return result
