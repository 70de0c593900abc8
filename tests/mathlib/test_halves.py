"""f16 and bf16: arithmetic, conversions and reductions."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.ir.printer import print_ir

BF16 = np.dtype(ml_dtypes.bfloat16)
HALVES = [np.dtype(np.float16), BF16]
each_half = pytest.mark.parametrize("half", HALVES, ids=str)


@kk.kernel("T, T[n], T[n]", T="f16 bf16", unroll_factors=1)
def arithmetic(a, x, y):
    chained = (x * y + a) * 0.1 - x
    return x + y, x - y, x * y, x / y, np.sqrt(x), chained, np.where(x < y, -abs(x), y), x == y


@kk.kernel("f32[n], f64[n], i32[n], i64[n], u64[n]", unroll_factors=1)
def narrowed(a, b, c, d, e):
    return [x.astype(half) for half in HALVES for x in (a, b, c, d, e)]


@kk.kernel("f16[n], bf16[n]", unroll_factors=1)
def converted(x, y):
    plain = [h.astype(to) for h in (x, y) for to in (np.float32, np.int16, bool)]
    return [*plain, x.astype(BF16), y.astype(np.float16), np.nextafter(x, 1), np.nextafter(y, -y)]


@kk.kernel("f16[m, n], bf16[m, n]", unroll_factors=1)
def row_statistics(x, y):
    return x.sum(1), y.sum(1), x.mean(1), y.argmax(1)


@kk.kernel("f16[n, 3], bf16[n, 3]", unroll_factors=1)
def short_rows(x, y):
    return x.sum(1), x.prod(1), y.sum(1), kk.reduce(np.add, y, 0, axis=1)


def every(half):
    return np.arange(1 << 16, dtype=np.uint16).view(half)


def assert_same_halves(actual, expected):
    assert actual.dtype == expected.dtype
    is_nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), is_nan)
    unsigned = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(unsigned)[~is_nan], expected.view(unsigned)[~is_nan])


def nearest(numbers, half):
    """Exact numbers rounded once, by a search among all the values of the type."""
    ladder = every(half)[: np.array(np.inf, half).view("u2") + 1].astype(float)
    ladder[-1] = 2.0 ** ml_dtypes.finfo(half).maxexp
    codes = []
    for number in numbers.tolist():
        size = abs(Fraction(number))
        above = min(max(int(np.searchsorted(ladder, float(size))), 1), len(ladder) - 1)
        code = min(above - 1, above, key=lambda c: (abs(Fraction(ladder[c]) - size), c % 2))
        codes.append(code | 0x8000 * (number < 0))
    return np.array(codes, np.uint16).view(half)


def around_ties(dtype, rng, count=600):
    """Midpoints between neighbouring halves, and the numbers of `dtype` next to them."""
    ties = []
    for half in HALVES:
        top = np.array(np.inf, half).view("u2")
        codes = np.r_[rng.integers(0, top - 1, count), 0, 1].astype(np.uint16)
        ties.append((codes.view(half).astype(float) + (codes + 1).view(half).astype(float)) / 2)
    ties = np.r_[np.concatenate(ties), 65520, 2.0**128 - 2.0**119]
    if dtype.kind == "f":
        ties = ties.astype(dtype)
        near = np.r_[ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.finfo(dtype).max]
    else:
        ties = ties[(ties > 1) & (ties < np.iinfo(dtype).max)].astype(dtype)
        near = np.r_[ties, ties - 1, ties + 1, [dtype.type(np.iinfo(dtype).max)]]
    return near if dtype.kind == "u" else np.r_[near, -near]


@each_half
def test_each_op_rounds_correctly_to_its_own_type(lib, half, rng):
    x = every(half)[:-3]
    neighbours = (x.view("u2") + rng.integers(-900, 900, x.size)).astype("u2").view(half)
    y = np.where(rng.random(x.size) < 0.5, neighbours, rng.permutation(x))
    for actual, expected in zip(lib.arithmetic(0.3, x, y), arithmetic(0.3, x, y), strict=True):
        assert_same_halves(actual, expected)


@each_half
def test_a_scalar_may_be_a_numpy_one_and_arrays_may_be_strided(lib, half, rng):
    x = rng.normal(size=(41, 3)).astype(half)
    arguments = half.type(-1.7), x[::-1, 0], x[:, 2]
    assert_same_halves(lib.arithmetic(*arguments)[5], arithmetic(*arguments)[5])


def test_a_conversion_to_a_half_rounds_once(lib, rng):
    inputs = [
        np.resize(around_ties(np.dtype(t), rng), 7240) for t in ("f4", "f8", "i4", "i8", "u8")
    ]
    expected = [nearest(x, half) for half in HALVES for x in inputs]
    for actual, wanted in zip(lib.narrowed(*inputs), expected, strict=True):
        assert_same_halves(actual, wanted)


def test_a_conversion_to_a_half_overflows_and_keeps_special_values(lib):
    x = np.array([65519, 65520, -1e9, np.inf, -0.0, np.nan, 0], np.float32)
    x.view("u4")[-1] = 0x7F800001  # A NaN whose payload is all in the bits that are dropped.
    results = lib.narrowed(x, x.astype("f8"), *(np.zeros(x.size, t) for t in ("i4", "i8", "u8")))
    for actual in results[:2]:
        expected = [65504, np.inf, -np.inf, np.inf, -0.0, np.nan, np.nan]
        assert_same_halves(actual, np.array(expected, np.float16))
    for actual in results[5:7]:
        assert_same_halves(actual[3:], np.array([np.inf, -0.0, np.nan, np.nan], BF16))


def test_every_half_converts_and_steps_to_its_neighbour(lib):
    x, y = map(every, HALVES)
    expected = converted(x, y)
    for position, half in ((1, x), (4, y)):
        saturated = np.clip(np.nan_to_num(half.astype(float)), -(2**15), 2**15 - 1)
        expected[position] = saturated.astype(np.int16)
    for actual, wanted in zip(lib.converted(x, y), expected, strict=True):
        assert_same_halves(actual, wanted)


def test_sums_accumulate_in_f32(lib):
    x = np.ones((2, 40_000), np.float16) * np.float16([[1], [100]])
    y = np.zeros(x.shape, BF16)
    y[:, 7 : 7 + 4096] = 1
    for order in "CF":
        sums, other_sums, means, peaks = lib.row_statistics(x.copy(order), y.copy(order))
        assert_same_halves(sums, np.float16([40_000, np.inf]))
        assert_same_halves(other_sums, np.array([4096, 4096], BF16))
        assert_same_halves(means, np.float16([1, 100]))
        assert peaks.tolist() == [7, 7]


def test_a_reduction_over_a_short_static_axis_accumulates_in_f32_too(lib):
    x = np.float16([[60_000, 60_000, -60_000], [2048, 1, 1], [1024, 1024, 2**-10]])
    sums, products, *other_sums = lib.short_rows(x, np.array([[256, 1, 1]] * 3, BF16))
    assert_same_halves(sums, np.float16([60_000, 2050, 2048]))
    assert_same_halves(products, np.float16([-np.inf, 2048, 1024]))
    for actual in other_sums:
        assert_same_halves(actual, np.full(3, 258, BF16))


@pytest.mark.parametrize(
    "constant",
    [
        "0.1 : f16",
        "0x7C00 : f16",
        "-0.0 : bf16",
        "0x7FC1 : bf16",
        "(1.5, -0.0) : complex<f32>",
        "(0x7FF0000000000000, 1.0e-320) : complex<f64>",
    ],
)
def test_a_constant_prints_as_it_was_parsed(constant):
    assert f"arith.constant {constant}\n" in print_ir(
        parse_module(f"%c = arith.constant {constant}")
    )


@pytest.mark.parametrize(
    "constant", ["7.0e4 : f16", "3.4e38 : bf16", "(1.0, 2.0) : f32", "(1.0) : complex<f32>"]
)
def test_a_constant_that_its_type_cannot_hold_is_refused(constant):
    with pytest.raises(kk.CompileError, match="is not a value of"):
        parse_module(f"%c = arith.constant {constant}")


def test_a_python_number_leaves_bf16_as_it_is(lib):
    x = np.ones(3, BF16)
    assert lib.arithmetic(0.3, x, x)[5].dtype == BF16
