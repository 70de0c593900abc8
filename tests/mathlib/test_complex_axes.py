"""Reals and imaginaries take shorter formulas, which must give what the general ones give."""

import itertools

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])
SPECIAL = [0.0, -0.0, 1, -2, np.inf, -np.inf, np.nan]


@kk.kernel("T[n], T[n], T[n], T", T="f32 f64", unroll_factors=1)
def on_axes(x, re, im, scale):
    z = re.astype(np.result_type(re, 1j))
    z.imag = im
    return z * x, 1j * x * z, (-2j * scale) * x * z, z / x, 1j * re / x * z, np.exp(1j * x)


@kk.kernel("T[n]", T="f32 f64")
def phasors(x):
    return np.exp(1j * x)


@kk.kernel("T[n], T[n]", T="c64 c128", unroll_factors=1)
def quotients_and_roots(z, w):
    return z / w, np.sqrt(z)


@each_type
@pytest.mark.parametrize("scale", [1, -0.0, np.inf])
def test_special_values_and_signs_of_zero_are_numpys(lib, dtype, scale):
    operands = *np.array(list(itertools.product(SPECIAL, repeat=3)), dtype).T.copy(), dtype(scale)
    *exact, turned = lib.on_axes(*operands)
    *expected, expected_turn = on_axes(*operands)
    for part in np.real, np.imag:
        for own, theirs in zip(exact, expected, strict=True):
            assert_same(part(own), part(theirs))
        np.testing.assert_allclose(part(turned), part(expected_turn), 4 * np.finfo(dtype).eps)
    assert_same(turned.imag[operands[0] == 0], expected_turn.imag[operands[0] == 0])


@each_type
def test_a_phasor_is_within_2_ulp(lib, rng, dtype):
    x = (rng.standard_normal(2000) * 10.0 ** rng.integers(-9, 9, 2000)).astype(dtype)
    found, wide = lib.phasors(x), x.astype(np.longdouble)
    for own, exact in (found.real, np.cos(wide)), (found.imag, np.sin(wide)):
        assert np.all(abs(own - exact) <= 2 * np.spacing(abs(exact).astype(dtype)))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_whole_quotients_and_roots_are_exact(lib, rng, dtype):
    real, imaginary = rng.integers(1, 40, (2, 2, 500)) * [[[1]], [[-1]]]
    a, b = (real + 1j * imaginary).astype(dtype)
    assert_same(lib.quotients_and_roots(a * b, b)[0], a)
    assert_same(lib.quotients_and_roots(a * a, b)[1], a)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_an_extreme_neighbour_changes_no_result(lib, rng, dtype):
    z, w = rng.standard_normal((2, 128)).view(complex).astype(dtype)
    usual = lib.quotients_and_roots(z, w)
    z[::5] *= np.finfo(dtype).max / 8
    is_usual = np.arange(len(z)) % 5 > 0
    for before, after in zip(usual, lib.quotients_and_roots(z, w), strict=True):
        assert_same(after[is_usual], before[is_usual])
