"""Multiply in place of dividing a small integer by a constant, where no bit changes by that.

    %x = math.cast %pixel : (ui8) -> f32
    %y = arith.div %x, <255.0>
becomes
    %y = arith.fma %x, <the first bits of 1 / 255>, <%x times the rest of it>

The first product is exact, so a target without FMA gets the same result. Every value that the
integer can have is tried here.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from kernelkiln.dialects import arith
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num, fma
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import F32, F64


def replace_divisions(module: Module) -> None:
    convert_partially(module, {arith.Elementwise: _replace})


def _replace(op: arith.Elementwise) -> list[Value] | None:
    if op.name != "arith.div" or op.fast or op.result.type not in (F32, F64):
        return None
    x, divisor = op.operands[0], arith.constant_of(op.operands[1])
    if not (x.op and x.op.name == "math.cast" and divisor and 2**-64 < abs(divisor) < 2**64):
        return None
    source, real = x.op.operands[0].element, op.result.element.dtype.type
    if source.kind not in "iu" or source.bits > 16:
        return None
    # Rounded toward zero, so that both parts have the divisor's sign.
    fraction, exponent = math.frexp(1 / float(divisor))
    bits = np.finfo(real).nmant + 1 - source.bits
    high = real(math.ldexp(math.trunc(math.ldexp(fraction, bits)), exponent - bits))
    low = real(float(1 / Fraction(float(divisor)) - Fraction(float(high))))
    limits = np.iinfo(source.dtype)
    every = np.arange(limits.min, limits.max + 1).astype(real)
    if (every * high + every * low).tobytes() != (every / divisor).tobytes():
        return None
    return [fma(Num(x), float(high), Num(x) * float(low)).value]
