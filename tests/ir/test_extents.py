import random

import pytest

from kernelkiln.ir.attribute_parser import AttributeParser
from kernelkiln.ir.extent import FUNCTIONS, ZERO, Extent, Lead, Symbol, axis, call

M, N = Extent.of(Symbol("m")), Extent.of(Symbol("n"))


def random_extent(chance, depth):
    """An extent, and a function that computes it with plain integers."""
    if depth == 0:
        number = chance.randint(-3, 3)
        leaves = (M, lambda m, n: m), (N, lambda m, n: n), (Extent.of(number), lambda m, n: number)
        return chance.choice(leaves)
    (a, f), (b, g) = (random_extent(chance, chance.randrange(depth)) for _ in range(2))
    name = chance.choice(["__add__", "__sub__", "__mul__", *FUNCTIONS])
    if name in FUNCTIONS:
        return call(name, a, b), lambda m, n: FUNCTIONS[name](f(m, n), g(m, n))
    return getattr(a, name)(b), lambda m, n: getattr(f(m, n), name)(g(m, n))


def evaluate(extent, **values):
    return extent.substitute(lambda atom: Extent.of(values[atom.name])).static


@pytest.mark.parametrize("seed", range(10))
def test_folding_keeps_the_value_and_text_keeps_the_extent(seed):
    chance = random.Random(seed)
    for _ in range(60):
        extent, compute = random_extent(chance, 4)
        assert AttributeParser(str(extent), "").extent() == extent
        for m, n in [(0, 0), (1, 0), (2, 7), (5, 1)]:
            assert evaluate(extent, m=m, n=n) == compute(m, n)
            assert compute(m, n) >= 0 or not extent.never_negative


def test_equal_polynomials_are_equal_extents():
    assert (M + N) * (M - N) == M * M - N * N


def test_a_slice_of_a_slice_is_as_long_as_the_direct_slice():
    once = call("max", N - 1, ZERO)
    assert call("max", once - 1, ZERO) == call("max", N - 2, ZERO)


def test_an_index_splits_into_origin_and_steps():
    index = N - 1 - axis(0) * 2 + axis(1) * M
    assert (index.origin(), index.step(0), index.step(1)) == (N - 1, Extent.of(-2), M)


def test_leading_axes_that_are_sized_need_not_be_ranked_too():
    assert Lead(("x",), ("y",)) | Lead(("y",), ("z",)) == Lead(("x", "y"), ("z",))
