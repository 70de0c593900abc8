"""Under `fast_math`, mark the user's own float arithmetic as free to rearrange.

    %y = arith.mul %a, %x : f32
becomes
    %y = arith.mul %a, %x {fast = true} : f32

This comes before `expand-math`, whose accuracy rests on the exact order of its roundings.
"""

from __future__ import annotations

from kernelkiln.dialects import arith
from kernelkiln.dialects.builtin import Module

_RELAXED = {"arith.add", "arith.sub", "arith.mul", "arith.div", "arith.neg"}


def relax_math(module: Module) -> None:
    if module.options.fast_math:
        for op in module.region.find(arith.Elementwise):
            if op.name in _RELAXED and op.result.element.kind == "f":
                op.fast = True
