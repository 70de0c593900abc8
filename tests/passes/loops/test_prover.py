"""The prover on random nests of affine bounds: what it proves must hold in every turn."""

import itertools
import random

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, larger, smaller
from kernelkiln.ir.core import Region, building
from kernelkiln.ir.types import I64
from kernelkiln.mathlib.integer import floor_divide, remainder
from kernelkiln.passes.loops.analysis.integers import Integers, first_at
from kernelkiln.passes.loops.analysis.polynomials import number
from kernelkiln.passes.loops.analysis.prover import Prover

FORMS = [
    (lambda a, b: a + b,) * 2,
    (lambda a, b: a - b,) * 2,
    (lambda a, b: a * b,) * 2,
    (lambda a, b: a * 2 - 1,) * 2,
    (lambda a, b: a + 1,) * 2,
    (lambda a, b: a & b,) * 2,
    (lambda a, b: a | b,) * 2,
    (lambda a, b: a >> 1,) * 2,
    (min, smaller),
    (max, larger),
    (lambda a, b: a // 3, lambda a, b: floor_divide(a, a.like(3))),
    (lambda a, b: a // b if b else 0, floor_divide),
    (lambda a, b: a % b if b else 0, remainder),
]


def expression(chance, names, depth):
    """A function of the variables, for Python's integers (side 0) or the IR's (side 1)."""
    if not depth or chance.random() < 0.25:
        at = chance.randrange(names)
        return lambda side, values: values[at]
    form, a, b = chance.choice(FORMS), *(expression(chance, names, depth - 1) for _ in "ab")
    return lambda side, values: form[side](a(side, values), b(side, values))


def test_what_is_proved_holds_wherever_its_needs_do():
    assert sum(check_one(random.Random(seed)) for seed in range(60)) > 20


def check_one(chance):
    bounds = [[expression(chance, names, 1) for _ in "ab"] for names in (2, 3)]
    given, goal = ([expression(chance, 4, depth) for _ in "ab"] for depth in (1, 2))
    region = Region([I64, I64])
    with building(region):
        known = [Num(argument) for argument in region.args]
        with (
            scf.loop(*(end(1, known) for end in bounds[0])) as i,
            scf.loop(*(end(1, [*known, i]) for end in bounds[1])) as j,
            scf.when(given[0](1, values := [*known, i, j]) < given[1](1, values)),
        ):
            holds = (goal[0](1, values) <= goal[1](1, values)).value
        scf.Yield.build()
    integers = Integers(region)
    needs = Prover(integers, first_at(1)).condition(holds, True, integers.contexts[holds.op])
    arguments = [integers[argument].highest for argument in region.args]
    if needs is None:
        return False
    for pair in itertools.product(range(-4, 6), repeat=2):
        numbers = dict(zip(arguments, map(number, pair), strict=True))
        margins = [[margin.substitute(numbers).static for margin in each] for each in needs]
        if all(any(m is not None and m >= 0 for m in each) for each in margins):
            for i in range(*(end(0, pair) for end in bounds[0])):
                for j in range(*(end(0, [*pair, i]) for end in bounds[1])):
                    values = [*pair, i, j]
                    if given[0](0, values) < given[1](0, values):
                        assert goal[0](0, values) <= goal[1](0, values)
    return True
