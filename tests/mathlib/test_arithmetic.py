"""Edge cases of plain arithmetic, in vector bodies and in tails."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, f32

INTEGERS = [np.int8, np.int32, np.int64, np.uint16, np.uint64]


@kk.kernel("T[n], T[n]", T="i8 i32 i64 u16 u64")
def divide_and_shift(x, y):
    return x // y, x % y, np.fmod(x, y), x << y, x >> y, abs(x), -x, x * y, np.sign(x)


@kk.kernel("T[n]", T="f32 f64")
def to_integers(x):
    return tuple(x.astype(dtype) for dtype in INTEGERS)


@kk.kernel("T[n]", T="f32 f64")
def rounded(x):
    return np.floor(x), np.ceil(x), np.trunc(x), np.rint(x), np.sign(x), x.astype(bool)


@kk.kernel("f32[n], f32[n], f32[n]")
def exact(x, y, z):
    return 1 / (x + 0.0), x * y, x * y + z, x / 3, np.sqrt(x), np.maximum(x, y) + 0


@kk.kernel("f32[n]")
def saturating(x):
    return 1 / (1 + np.exp(-x)), np.tanh(x)


@kk.kernel("f32[n], f32")
def scaled_softmax(x, s):
    e = np.exp(x * s - (x * s).max())
    return e / e.sum()


@kk.kernel("bool[n], bool[n]")
def logic(a, b):
    return a & b, ~a, a == b, a.astype(np.int32), a.sum()


def in_body_and_tail(values):
    """Repeated to a length that fills the widest unrolled loop, and leaves a tail."""
    return np.resize(values, max(len(values), 256) + 19)


def check(lib, kernel, *arguments):
    arguments = [in_body_and_tail(argument) for argument in arguments]
    for actual, expected in zip(
        getattr(lib, kernel.__name__)(*arguments), kernel(*arguments), strict=True
    ):
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_never_trap(lib, dtype):
    limits = np.iinfo(dtype)
    edges = [
        limits.min,
        limits.max,
        0,
        1,
        2,
        7,
        9,
        77,
        limits.bits - 1,
        limits.bits,
        70,
        -1,
        -7,
        -77,
    ]
    values = np.array([value for value in edges if value >= limits.min], dtype)
    check(lib, divide_and_shift, np.repeat(values, len(values)), np.tile(values, len(values)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_cast_to_an_integer_saturates_and_takes_nan_to_0(lib, dtype):
    edges = [
        np.nan,
        np.inf,
        -np.inf,
        3e9,
        -2.9,
        127.9,
        -128.9,
        2.0**31,
        2.0**63,
        2.0**64,
        -0.5,
        1e19,
    ]
    x = in_body_and_tail(np.array(edges, dtype))
    for actual, integer in zip(lib.to_integers(x), INTEGERS, strict=True):
        low, high = np.iinfo(integer).min, np.iinfo(integer).max
        expected = [0 if v != v else int(min(max(v, low), high)) for v in x.tolist()]
        assert_same(actual, np.array(expected, integer))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_keeps_signs_and_breaks_ties_to_even(lib, dtype):
    edges = [
        0,
        0.3,
        0.5,
        0.49999997,
        1.5,
        2.5,
        2**23 - 0.5,
        2**23 + 1,
        2**52 - 0.5,
        1e30,
        np.inf,
        np.nan,
    ]
    check(lib, rounded, np.array(edges + [-float(edge) for edge in edges], dtype))


def test_no_rewrite_or_contraction_changes_a_result(lib, rng):
    x, y, z = rng.standard_normal((3, 300), np.float32)
    x[:5], y[:5] = [-0.0, 0.0, 2.0**-100, np.nan, 1], [1, np.inf, 2.0**-40, 1, np.nan]
    check(lib, exact, x, y, z)
    assert lib.exact(x, y, z)[1][2] == 2.0**-140 == x[2] * y[2]


def test_nan_and_saturation_survive_exp_and_tanh(lib):
    assert np.isnan(lib.saturating(np.full(19, np.nan, np.float32))).all()
    sigmoid, tanh = lib.saturating(f32(160, -160, 1e30, np.inf))
    assert_same(sigmoid, f32(1, 0, 1, 1))
    assert_same(tanh, f32(1, -1, 1, 1))


def test_softmax_of_huge_values_is_exact(lib):
    assert_same(lib.scaled_softmax(f32(0.3, 1.7, -2.1), 3e12), f32(0, 1, 0))


def test_any_byte_but_0_is_true(lib):
    a, b = np.array([[0, 1, 2, 255], [4, 0, 1, 128]], np.uint8)
    for actual, expected in zip(
        lib.logic(a.view(bool), b.view(bool)), logic(a != 0, b != 0), strict=True
    ):
        assert_same(actual, expected)
