"""Cholesky's factorisation, one matrix to a thread."""

from __future__ import annotations

import math

from kernelkiln.compose import movement, procedures
from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.num import Num, apply, select
from kernelkiln.dialects.shape import extent_value
from kernelkiln.frontend.stablehlo.importer import Step
from kernelkiln.frontend.stablehlo.ops.elementwise import FORMULAS, of_one_type
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, axis, call


@imports("cholesky")
def _cholesky(step: Step) -> Value:
    """The other triangle is not read, and is 0. A pivot that is not positive gives NaN."""
    (a,) = of_one_type(step, step.operands, "fc")
    *batch, _, size = a.value.shaped.shape
    shape, wide = (*batch, size, size), arith.computed_in(a.element)
    # The upper factor is the lower one with the axes' roles exchanged.
    down, across = (len(batch), len(batch) + 1)[:: 1 if step.attribute("lower", False) else -1]
    is_used = movement.iota(shape, down) >= movement.iota(shape, across)
    triangle = select(is_used, Num(cast(step.facts.conform(a.value, shape), wide)), 0)

    def factorise(cursors: list[procedures.Cursor]) -> None:
        def at(row: Num, column: Num) -> procedures.Cursor:
            return cursors[0].moved(down, row).moved(across, column)

        def less_product(k: Num, rest: list[Num]) -> list[Num]:
            return [rest[0] - at(i, k).read() * FORMULAS["chlo.conj"](at(j, k).read())]

        with scf.loop(0, Num(extent_value(size))) as i, scf.loop(0, i + 1) as j:
            (rest,) = scf.fold(0, j, 1, [at(i, j).read()], less_product)
            square = FORMULAS["stablehlo.real"](rest)
            pivot = apply("arith.sqrt", select(square > 0, square, math.nan))
            at(i, j).write(select(i.eq(j), Num(cast(pivot.value, wide)), rest / at(j, j).read()))

    corner = [*map(axis, range(len(batch))), ZERO, ZERO]
    steps = call("floordiv", size * size * size, Extent.of(3)) + 1
    (factor,) = procedures.procedure(tuple(batch), [(triangle.value, corner)], 1, factorise, steps)
    return cast(factor, a.element)
