"""What the table of functions cannot show: built loops and scatters, fusion, and the limits."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from scipy import special

import kernelkiln as kk
from kernelkiln.dialects import scf
from support import assert_same, interpreted, refusal, traced


@kk.kernel("f64[k], f64[..., n]")
def polynomials(p, x):
    return np.polyval(p, x), *np.polydiv(p, p[:2])


@kk.kernel("f64[m, n]")
def mapped(x):
    roots = np.vectorize(lambda v: math.sqrt(v) if v < 1 else v)(x)
    return roots, np.apply_along_axis(lambda column: column[1:] - column[0], 0, x)


@kk.kernel("f64[m, n], i64[k]")
def marked_slopes(x, places):
    np.put(x, places, [1.0, 2.0])
    return np.gradient(x, axis=1), np.packbits(x > 0.5, axis=1)


@kk.kernel("f64[n], i64, i64")
def strided(x, count, stride):
    return as_strided(x, (count, 2), (stride, 8))


@pytest.mark.slow
def test_a_polynomial_of_run_time_degree(lib, rng):
    p, x = rng.normal(size=6), rng.normal(size=(3, 41))
    for own, wanted in zip(lib.polynomials(p, x[:, ::-1]), polynomials(p, x[:, ::-1]), strict=True):
        assert_same(own, wanted)


@pytest.mark.slow
def test_a_mapped_function_may_branch_and_raise(lib, rng):
    x = rng.random((5, 19)) * 2
    for own, wanted in zip(lib.mapped(x), mapped(x), strict=True):
        assert_same(own, wanted)
    with pytest.raises(ValueError, match="math domain error"):
        lib.mapped(x - 1)[0].sum()


@pytest.mark.slow
def test_put_changes_its_argument_in_order(lib, rng):
    ours, places = rng.random((3, 21)), np.array([4, -1, 4, 30, 62, 7])
    theirs = ours.copy()
    results = lib.marked_slopes(ours, places), marked_slopes(theirs, places)
    for own, wanted in [*zip(*results, strict=True), (ours, theirs)]:
        assert_same(own, wanted)
    with pytest.raises(IndexError):
        lib.marked_slopes(ours, np.array([63]))


@pytest.mark.slow
def test_a_strided_view_stays_within_its_array(lib):
    x = np.arange(10.0)
    for count, stride in (5, 16), (9, 8), (3, 0), (1, 2**60), (0, 800):
        assert_same(lib.strided(x, count, stride), strided(x, count, stride))
    for count, stride in (10, 8), (4, 24), (2, -8), (2, 4), (-1, 8), (2**61 + 1, 64), (65, 2**61):
        with pytest.raises(ValueError, match=r"stride|negative"):
            lib.strided(x, count, stride)


def test_a_strided_view_is_of_a_contiguous_array_and_is_only_read():
    assert "contiguous" in str(refusal("f32[n]", lambda x: as_strided(x[::2], (2,), (4,))))
    assert "changed" in str(refusal("f32[n]", lambda x: as_strided(x, (2,), (4,)).fill(0)))


@pytest.mark.parametrize(
    "formula",
    [
        lambda p, x: np.polyval(p, x),
        lambda p, x: np.polynomial.polynomial.polyval(x, p),
        lambda p, x: np.poly1d(np.arange(20.0))(x),
        lambda p, x: np.select([x < c for c in p], list(p)),
        lambda p, x: np.piecewise(x, [x < 0], [np.negative, np.sqrt]),
        lambda p, x: np.i0(x),
    ],
)
def test_a_formula_of_fixed_length_has_no_loop(formula):
    assert not traced("f64[12], f64[...]", formula).region.find(scf.For)


def test_i0_is_accurate_until_it_overflows():
    x = np.r_[np.linspace(0, 40, 801), np.geomspace(40, 709, 50), 1e308, np.nan]
    (actual,) = interpreted("f64[n]", lambda x: np.i0(-x), x)
    np.testing.assert_allclose(actual, special.i0(x), rtol=2e-15)


def test_a_type_that_would_depend_on_the_data_does_not():
    roots = np.array([1 + 2j, 3, 1 - 2j])
    assert_same(interpreted("c128[n]", lambda z: np.poly(z), roots)[0], np.poly(roots) + 0j)
    with pytest.raises(ValueError, match="must give real numbers"):
        interpreted("c128[n]", lambda z: np.real_if_close(z), roots)


def test_a_row_that_may_be_a_copy_cannot_be_changed():
    def cleared(row):
        row[0] = 0
        return row.sum()

    x = np.ones((2, 3))
    interpreted("f64[m, n]", lambda x: np.apply_along_axis(cleared, 0, x), x)
    assert x.tolist() == [[0] * 3, [1] * 3]
    assert "changed" in str(refusal("f64[k, m, n]", lambda x: np.apply_along_axis(cleared, 0, x)))


def test_multi_dot_takes_the_cheapest_order():
    def chain(a, b, c):
        return np.linalg.multi_dot([a, b, c])

    # (a @ b) would overflow.
    a, b, c = np.full((9, 2), 1e200), np.full((2, 9), 1e200), np.full((9, 1), 1e-200)
    assert np.isfinite(interpreted("f64[m, 2], f64[2, n], f64[n, 1]", chain, a, b, c)[0]).all()
