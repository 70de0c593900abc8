"""Vectors of integers are divided as floats, and give NumPy's answer at every size."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same

TYPES = "i8 u16 i32 u32 i64 u64"


@kk.kernel("T[n], T[n]", T=TYPES)
def by_arrays(a, b):
    return a // b, a % b, np.fmod(a, b)


@kk.kernel("T[n]", T="i64 u64")
def by_constants(a):
    return a // 3, a % 86_400, a // (2**47 + 1), a % (2**61 - 1)


@kk.kernel("T[n]", T="i8 i16 i32 i64")
def by_small_constants(a):
    return a // 7, a % 7, a // 127, a % 60


@pytest.fixture(scope="module", params=support.LEVELS)
def machine(request):
    return request.param


def near_multiples(rng, dtype, bits, divisors):
    """Of so many bits at most. A quotient that is nearly whole is the one to be rounded wrongly."""
    top = min(2**bits - 1, np.iinfo(dtype).max) - 1
    sizes = rng.integers(0, top, len(divisors), np.uint64, endpoint=True)
    steps = np.maximum(np.abs(divisors), 1).astype(np.uint64)
    numbers = (sizes // steps * steps).astype(dtype) + rng.integers(-1, 2, len(sizes)).astype(dtype)
    if np.iinfo(dtype).min:
        return numbers * rng.choice([-1, 1], len(sizes)).astype(dtype)
    return np.minimum(numbers, dtype(top))


@pytest.mark.parametrize("bits", [20, 48, 49, 64])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_divisors_of_every_size(lib, rng, dtype, bits):
    limits, count = np.iinfo(dtype), 20_001
    b = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
    b >>= rng.integers(max(limits.bits - bits, 0), limits.bits, count).astype(dtype)
    a = near_multiples(rng, dtype, bits, b)
    ends = np.array([limits.min, limits.max, 0, 1, -1 if limits.min else 2], dtype)
    a[:25], b[:25] = np.repeat(ends, 5), np.tile(ends, 5)
    for pair in zip(lib.by_arrays(a, b), by_arrays(a, b), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("bits", [48, 64])
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_constant_divisors(lib, rng, dtype, bits):
    a = near_multiples(rng, dtype, bits, np.full(20_001, 86_400, dtype))
    for pair in zip(lib.by_constants(a), by_constants(a), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_negative_numbers_round_down_to_the_ends_of_their_type(lib, dtype):
    limits, near = np.iinfo(dtype), np.arange(128, dtype=dtype)
    a = np.concatenate([limits.min + near, -near, near, limits.max - near])
    for actual, expected in zip(lib.by_small_constants(a), by_small_constants(a), strict=True):
        assert_same(actual, expected)
