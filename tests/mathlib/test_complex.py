"""c64 and c128 in memory, in scalars, in comparisons and in reductions."""

import ctypes
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same

each_type = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


@kk.kernel("T, T[...], T[...]", T="c64 c128", unroll_factors=1)
def exact(a, z, w):
    parts = z.real, np.imag(w), kk.complex(w.imag, z.real), z.conj(), w.copy(), z + w
    choices = np.maximum(z, w), np.fmin(z, w), np.where(z != w, -z, 2 - 3j), z - a
    truths = z < w, z >= w, z == w, np.isnan(z), np.isinf(z), np.isfinite(z), z.astype(bool)
    changed = w.copy()
    changed.imag = 3
    changed.real *= 2
    casts = changed, z.astype(np.complex64), w.astype(np.complex128), z.real.astype(np.float16) + w
    return *parts, *choices, *truths, *casts


@kk.kernel("T[m, n]", T="c64 c128", unroll_factors=1)
def rows(z):
    total = z.sum(1)
    return total, z.prod(1), z - total[:, None]


@kk.kernel("T, T[]", T="c64 c128", unroll_factors=1)
def rotate(a, z):
    return a * z


@kk.kernel("c64[n], c64[n], c128[n]", unroll_factors=1)
def functions(z, w, wide):
    return abs(z), z**w, np.log(wide) / np.tanh(wide)


def assert_same_parts(actual, expected):
    assert actual.dtype == expected.dtype
    assert_same(actual.real, expected.real)
    assert_same(actual.imag, expected.imag)


def small_integers(rng, shape, dtype):
    return kk.complex(*rng.integers(-9, 10, (2, *shape))).astype(dtype)


@each_type
def test_parts_comparisons_and_casts_follow_numpy(lib, dtype):
    grid = np.array(list(itertools.product([-1.5, -0.0, 0.1, np.inf, np.nan], repeat=4)))
    z, w = grid.view(complex).T.astype(dtype, order="C")
    for actual, expected in zip(lib.exact(1 + 2j, z, w), exact(1 + 2j, z, w), strict=True):
        assert_same_parts(actual, expected)


@each_type
def test_complex_arrays_may_be_strided_or_broadcast(lib, dtype, rng):
    z = small_integers(rng, (19, 37), dtype)
    a = dtype(0.5 - 7j)
    for pair in (z, z[:, :1]), (z[:19, :19].T, z[::-1, ::2]), (z[0, 0], z[1]):
        expected = exact(a, *np.broadcast_arrays(*pair))
        actual = np.broadcast_arrays(*lib.exact(a, *pair))
        for one, wanted in zip(actual, expected, strict=True):
            assert_same_parts(one, wanted)


@each_type
@pytest.mark.parametrize("shape", [(5, 0), (3, 1), (7, 45), (1, 70_001)])
def test_complex_rows_add_and_multiply(lib, dtype, shape, rng):
    z = rng.choice(np.array([1, 1, 1j, -1, -1j], dtype), shape)
    z[:, :9] *= 1 + 2j
    for order in "CF":
        for actual, expected in zip(lib.rows(z.copy(order)), rows(z), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_functions_neither_overflow_nor_vanish_on_the_way(lib):
    z = np.complex64([3e30 + 4e30j, 3e-30 + 4e-30j, complex(np.nan, -np.inf), 3e25])
    wide = np.array([1e308 + 1e308j, 3e-200 - 4e-200j, -800 + 1e22j, 0.6 + 0.8j])
    modulus, power, quotient = lib.functions(z, np.zeros_like(z), wide)
    np.testing.assert_array_max_ulp(modulus, np.float32([5e30, 5e-30, np.inf, 3e25]), 1)
    np.testing.assert_array_equal(power, np.ones_like(z))
    np.testing.assert_allclose(quotient, np.log(wide) / np.tanh(wide), rtol=1e-15)


@each_type
def test_c_passes_a_complex_scalar_as_a_memref_of_rank_0(dtype):
    folder, name = support.build(Path(__file__)), f"rotate_c{8 * np.dtype(dtype).itemsize}"
    entry = ctypes.CDLL(folder / "libtest_complex.so")[f"_mlir_ciface_test_complex_{name}"]
    numbers = np.array([0, 2 - 3j, 1j], dtype)
    a, z = ((ctypes.c_int64 * 3)(0, numbers.ctypes.data, offset) for offset in (1, 2))
    result = (ctypes.c_void_p * 3)()
    entry(result, None, a, z)
    assert np.frombuffer(ctypes.string_at(result[1], numbers.itemsize), dtype) == [3 + 2j]
    ctypes.CDLL(None).free(ctypes.c_void_p(result[0]))
    header = " ".join((folder / "test_complex.h").read_text().split())
    assert re.search(rf"ciface_test_complex_{name}\([^)]*context \*, \w+_memref0 \*,", header)


def test_kk_complex_keeps_infinities_and_refuses_complex_parts():
    assert_same_parts(kk.complex(np.float32([-0.0]), np.inf), np.complex64([complex(-0.0, np.inf)]))
    with pytest.raises(TypeError, match="two real numbers"):
        kk.complex(1j, 2)
