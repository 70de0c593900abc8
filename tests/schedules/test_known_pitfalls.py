"""Inputs on which other compilers have gone wrong, each with its right answer, on every machine."""

import ml_dtypes
import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same, f32

inf, nan = np.inf, np.nan
BF16 = ml_dtypes.bfloat16


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@kk.kernel("f32[n]")
def unary(x):
    casts = x.astype(np.int32), x.astype(np.float16)
    return 1 / (x + 0.0), 1 / (1 + np.exp(-x)), np.tanh(x), *casts


@kk.kernel("T[n], T[n]", T="i32 i64")
def integers(x, y):
    return x // y, x % y, x >> y, x << y, np.gcd(x, y)


@kk.kernel("f32[n], f32[n]")
def power(x, y):
    return x**y


@kk.kernel("c64[n], c64[n]")
def complex_power_and_modulus(z, w):
    return z**w, abs(z)


@kk.kernel("f32[...], f32[...]")
def product(x, y):
    return x * y


@kk.kernel("f32[...]")
def double(x):
    return x * 2


@kk.kernel("f32[m, n]")
def magnitude(x):
    return abs(x)


@kk.kernel("f32[..., n], f32")
def scaled_softmax(x, s):
    return softmax(x * s)


@kk.kernel("f32[n]")
def argmax(x):
    return np.argmax(x)


@kk.kernel("T[n]", T="f16 bf16")
def total(x):
    return x.sum()


@kk.kernel("i8[m, n]")
def count(x):
    return x.sum(dtype=np.int64)


@kk.kernel("f32[m, n]")
def sum_down(x):
    return x.sum(0)


@kk.kernel("f32[m, n], f32[n]")
def dot_rows(x, y):
    return (x * y).sum(1)


@kk.kernel("f32[]")
def cumsum(x):
    return np.cumsum(x)


@kk.kernel("f32[m, n]", tile_sizes=[32])
def sum_transposed(x):
    return (x.T + 1).sum(0)


def i32(*values):
    return np.array(values, np.int32)


def i64(*values):
    return np.array(values, np.int64)


def c64(*values):
    return np.array(values, np.complex64)


ELEMENTWISE = {
    "adding 0 drops the sign of 0": ("unary", 0, [f32(-0.0, 0)], f32(inf, inf)),
    "a sigmoid keeps NaN": ("unary", 1, [f32(*[nan] * 19)], f32(*[nan] * 19)),
    "tanh saturates": ("unary", 2, [f32(60, -60, 1e30, inf)], f32(1, -1, 1, 1)),
    "a cast to i32 saturates": (
        "unary", 3, [f32(nan, inf, 3e9, -2.9)], i32(0, 2**31 - 1, 2**31 - 1, -2)
    ),
    "a cast to f16 overflows": (
        "unary", 4, [f32(65519, 65520, -1e9)], np.float16([65504, inf, -inf])
    ),
    "the lowest i32 // -1 wraps": (
        "integers", 0, [i32(-(2**31), 9), i32(-1, -1)], i32(-(2**31), -9)
    ),
    "the lowest i32 % -1 is 0": ("integers", 1, [i32(-(2**31), 9), i32(-1, -1)], i32(0, 0)),
    "// 0 is 0": ("integers", 0, [i64(7, -7, -7), i64(0, 0, 2)], i64(0, 0, -4)),
    "% 0 is 0": ("integers", 1, [i64(7, -7, -7), i64(0, 0, 2)], i64(0, 0, 1)),
    ">> too far": ("integers", 2, [i64(77, -77, 77), i64(64, 70, -1)], i64(0, -1, 0)),
    "<< too far": ("integers", 3, [i64(77, -77, 77), i64(64, 70, -1)], i64(0, 0, 0)),
    "gcd of the lowest i32": ("integers", 4, [i32(-(2**31)), i32(24)], i32(8)),
    "powers of a negative base": (
        "power", None, [f32(-2, -2, -2, -inf), f32(3, 4, 0.5, 3)], f32(-8, 16, nan, -inf)
    ),
    "a huge complex ** 0": ("complex_power_and_modulus", 0, [c64(3e25), c64(0)], c64(1)),
    "a modulus neither overflows nor vanishes": (
        "complex_power_and_modulus", 1,
        [c64(3e30 + 4e30j, 3e-30 + 4e-30j, complex(nan, -inf)), c64(0, 0, 0)],
        f32(5e30, 5e-30, inf),
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", ELEMENTWISE)
def test_an_elementwise_edge_is_right_in_tails_and_in_vector_bodies(lib, case):
    name, position, operands, expected = ELEMENTWISE[case]
    for copies in (1, 301):
        results = getattr(lib, name)(*(np.tile(operand, copies) for operand in operands))
        assert_same(results if position is None else results[position], np.tile(expected, copies))


def test_softmax_of_hugely_scaled_values_is_exact(lib):
    assert_same(lib.scaled_softmax(f32(0.3, 1.7, -2.1), 3e12), f32(0, 1, 0))


def test_softmax_of_minus_infinity_is_nan_only_where_the_whole_row_is(lib):
    assert_same(lib.scaled_softmax(f32([-inf, -inf], [-inf, 2]), 1), f32([nan, nan], [0, 1]))


def test_argmax_gives_the_first_of_equals(lib):
    x = np.zeros(1001, np.float32)
    x[[5, 8, 1000]] = 4
    assert lib.argmax(x) == 5


@pytest.mark.parametrize(("half", "length"), [(np.float16, 40_000), (BF16, 4096)])
def test_a_sum_of_halves_does_not_stall(lib, half, length):
    assert_same(lib.total(np.ones(length, half)), half(length))


def test_a_long_sum_down_columns_stays_accurate(lib):
    sums = lib.sum_down(np.full((3_000_000, 2), 0.3, np.float32))
    np.testing.assert_allclose(sums, [900_000.04] * 2, rtol=1e-6)


def test_a_denormal_product_is_kept_and_so_is_the_callers_mode(lib):
    x, y = f32(2.0**-100), f32(2.0**-40)
    # As bits, since a comparison under denormals-are-zero would take 0 for it.
    assert lib.product(x, y).view(np.int32) == 1 << (149 - 140)
    assert (x * y).view(np.int32) == 1 << (149 - 140)


def test_an_empty_sum_overwrites_garbage(lib):
    out = f32(7, nan, -1)
    lib.dot_rows(np.empty((3, 0), np.float32), f32(), out=out)
    assert_same(out, f32(0, 0, 0))


def test_the_running_sum_of_no_axes_has_one(lib):
    assert_same(lib.cumsum(np.array(2.5, np.float32)), f32(2.5))


def test_the_sum_of_one_row_is_that_row(lib):
    assert_same(lib.sum_down(f32([4, 5, 9])), f32(4, 5, 9))


def test_a_call_that_broadcasts_does_not_affect_the_next(lib):
    y = f32([2, 3], [5, 7])
    assert_same(lib.product(f32([10, 100]), y), f32([20, 300], [50, 700]))
    assert_same(lib.product(f32([10, 100], [1, -1]), y), f32([20, 300], [5, -7]))


def test_a_reversed_slice_of_one_channel_is_read_rightly(lib, rng):
    x = rng.random((200, 600, 3), np.float32)[::-1, :, 1]
    assert_same(lib.double(x), x * 2)


def test_any_alignment_and_byte_order_work(lib, rng):
    a = rng.random(1000, np.float32)
    for x in (a[1:], np.frombuffer(b"\0" + a.tobytes(), np.float32, offset=1), a.astype(">f4")):
        assert_same(lib.product(x, x), x * x)


def test_an_output_one_step_ahead_of_its_input_does_not_feed_back(lib):
    a = f32(1, 2, 3, 4, 5, 6)
    lib.double(a[:-1], out=a[1:])
    assert_same(a, f32(1, 2, 4, 6, 8, 10))


def test_an_empty_output_is_refused_and_nothing_is_written(lib):
    around = np.full((8, 4), 7, np.float32)
    with pytest.raises(ValueError, match=r"out.shape is \(0, 4\); expected \(4, 4\)"):
        lib.magnitude(np.ones((4, 4), np.float32), out=around[2:2])
    assert (around == 7).all()


@pytest.mark.cpu_only
def test_more_than_2_to_the_31_elements_are_counted(lib):
    assert lib.count(np.broadcast_to(np.int8(1), (65537, 32768))) == 2**31 + 2**15


@pytest.mark.gpu_only
def test_a_transposed_sum_may_need_more_than_65535_blocks(lib, machine, rng):
    x = rng.integers(-9, 10, (64 * 65_540, 2)).astype(np.float32)
    with support.driver(machine).launches() as seen:
        assert_same(lib.sum_transposed(x), (x.T + 1).sum(0))
    assert max(blocks for _, blocks, _ in seen) > 65_535
