"""The matrix product, at each level. It finds its operands in memory."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.dialects.num import Num, fma, nums
from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import F32, F64, I32, I64, Scalar

ELEMENTS = (F32, F64, I32, I64)
_TYPE_RULE = f"takes one of the types {', '.join(each.name for each in ELEMENTS)}"


def multiply_add(a: Num, b: Num, total: Num) -> Num:
    """One step of a product's sum."""
    return fma(a, b, total) if a.element.kind == "f" else a * b + total


class _Product(Op):
    of_halves = Attribute(False)
    """Every element of the f32 factors is exactly an f16 or a bf16."""
    adds = Attribute(0)
    """With 1 or -1, on the CPU: that times the product is added to what its buffer holds."""


class OfTensors(_Product, name="hlo.matmul"):
    """[batch..., m, depth] by [batch..., depth, n]. A factor that is a view is read in place."""

    pure = True
    arity = (2, 1, 0)

    def verify(self) -> None:
        tensors = [value.shaped for value in self.operands + self.results]
        elements = {tensor.element for tensor in tensors}
        self.require(len(elements) == 1 and elements <= set(ELEMENTS), _TYPE_RULE)
        self.require(all(len(tensor.named_shape) >= 2 for tensor in tensors), "takes matrices")
        a, b, (*batch, m, n) = (tensor.shape for tensor in tensors)
        self.require((a, b) == ((*batch, m, a[-1]), (*batch, a[-1], n)), "has the wrong shapes")


class OfBuffers(_Product, name="seq.matmul"):
    """Writes the product of its first two operands to the third, which overlaps neither.

    Its region may hold one elementwise dispatch over the product's shape: the epilogue. That may
    run on any part of the product as soon as the part is done.
    """

    terminator = "scf.yield"
    arity = (3, 0, 1)


@dataclass(frozen=True)
class Strides:
    """In bytes."""

    pitch: Num
    """To the next row."""
    step: Num
    """To the next column."""


class OfNest(_Product, name="seq.matmul_nest"):
    """Operands: a nest over the batch axes, m, n, the depth, and two strides of each array.

    The arrays are the factors, the product, and then those of the epilogue.
    """

    terminator = "scf.yield"
    arity = (None, 0, 1)
    type = Attribute[str]()

    def verify(self) -> None:
        self.require(len(self.operands) >= 10, "needs the strides of three matrices")
        self.require(self.type in (each.name for each in ELEMENTS), _TYPE_RULE)

    @property
    def element(self) -> Scalar:
        return next(each for each in ELEMENTS if each.name == self.type)

    @property
    def nest(self) -> Num:
        return Num(self.operands[0])

    @property
    def sizes(self) -> list[Num]:
        return nums(self.operands[1:4])

    @property
    def strides(self) -> list[Strides]:
        return [
            Strides(*nums(self.operands[at : at + 2])) for at in range(4, len(self.operands), 2)
        ]
