"""Division by a reciprocal, at positions too large for the simulator to reach."""

import operator

import numpy as np
import pytest

from kernelkiln.dialects import arith
from kernelkiln.dialects.num import nums
from kernelkiln.ir.core import Region, building
from kernelkiln.ir.types import I32, I64
from kernelkiln.schedules.gpu.nest import Divisor

PRIMITIVES = {"arith.quotient": operator.floordiv, "arith.shr": operator.rshift}


def evaluate(region, arguments, results):
    known = dict(zip(region.args, arguments, strict=True))
    for op in region.ops:
        operands = [known[operand] for operand in op.operands]
        if isinstance(op, arith.Constant):
            known[op.result] = op.value
        elif op.name == "arith.convert":
            known[op.result] = operands[0].astype(op.result.element.dtype)
        else:
            known[op.result] = PRIMITIVES.get(op.name, op.definition.evaluate)(*operands)
    return [known[result.value] for result in results]


@pytest.mark.parametrize("index", [I32, I64])
def test_the_quotient_and_remainder_are_exact_for_every_position(index, rng):
    region = Region([index, I64])
    with building(region):
        position, size = nums(region.args)
        results = Divisor(size, index).divide(position)
    largest = np.iinfo(index.dtype).max
    sizes = np.maximum(rng.integers(0, largest, 5000) >> rng.integers(0, index.bits, 5000), 1)
    anywhere = rng.integers(0, largest, 5000)
    multiples = np.maximum(anywhere // sizes, 1) * sizes
    for positions in anywhere, multiples, multiples - 1, np.full(5000, largest), sizes * 0:
        actual = evaluate(region, [positions.astype(index.dtype), sizes], results)
        np.testing.assert_array_equal(actual, np.divmod(positions, sizes))
