"""What a traced spec tells about how strictly its results can be compared."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln.dialects import arith, builtin, hlo, matmul, memref, scf, shape
from kernelkiln.ir.core import Region
from kernelkiln.ir.types import Tensor

# NumPy does not say which of two zeros these give, nor what a sum of them starts from.
_CHOOSE_A_ZERO = ("math.maximum", "math.minimum", "math.fmax", "math.fmin")


@dataclass(frozen=True)
class Traits:
    """The defaults are those of a spec that does not trace."""

    narrowest_float: np.dtype[Any] | None = None
    """Of the real types that it computes in."""
    has_products: bool = True
    fixes_signs_of_zeros: bool = False
    is_program: bool = False
    """It works on scalars or in place, computes its own extents, raises, or returns nothing."""
    has_routines: bool = False

    @staticmethod
    def of(function: builtin.Func) -> Traits:
        ops = list(function.region.walk())
        floats = [(op, r.element) for op in ops for r in op.results if r.element.kind in "fc"]
        computed = [
            arith.PARTS.get(element, element)
            for op, element in floats
            if isinstance(op, arith.Elementwise | hlo.Reduce | matmul.OfTensors)
        ]
        is_open = any(
            isinstance(op, hlo.Combining | hlo.Procedure | matmul.OfTensors)
            or op.name in _CHOOSE_A_ZERO
            or element.kind == "c"
            for op, element in floats
        ) or any(value.element.kind == "c" for value in function.region.args)
        # Of two types of one size, bf16 is the coarser.
        narrowest = min(computed, key=lambda element: (element.bits, element.name), default=None)
        return Traits(
            narrowest.dtype if narrowest else None,
            any(isinstance(op, matmul.OfTensors) for op in ops),
            not is_open,
            _is_program(function.region) or not function.region.yielded,
            any("in_routine" in op.attrs for op in ops),
        )


def _is_program(region: Region) -> bool:
    for op in region.ops:
        if isinstance(op, scf.If | scf.For | scf.While):
            passes_scalars = any(not isinstance(result.type, Tensor) for result in op.results)
            if passes_scalars or any(map(_is_program, op.regions)):
                return True
        elif isinstance(op, memref.Access | memref.Assign | shape.Bind) or op.attrs.get(
            "exception"
        ):
            return True
    return False
