"""Built QR, eigenvalue and singular value decompositions, beside LAPACK's errors."""

import numpy as np
import pytest
from numpy import linalg as la
from numpy.testing import assert_allclose

import kernelkiln as kk
import support
from hard_matrices import (
    assert_as_accurate,
    eig_errors,
    eigh_errors,
    hard_matrices,
    qr_errors,
    svd_errors,
)
from matrices import normal

pytestmark = pytest.mark.slow
each_type = pytest.mark.parametrize("dtype", [float, complex])


@kk.kernel("T[m, n]", T="f64 c128")
def qr(a):
    return la.qr(a)


@kk.kernel("T[n, n]", T="f64 c128")
def eigh(a):
    return la.eigh(a)


@kk.kernel("T[m, n]", T="f64 c128")
def svd(a):
    return la.svd(a)


@kk.kernel("T[n, n]", T="f64 c128")
def eig(a):
    w, v = la.eig(a)
    return w.astype(complex), v.astype(complex)


@kk.kernel("f64[b, 6, 6], c128[b, 3, 3]")
def eigh_in_lanes(a, z):
    return *la.eigh(a), *la.eigh(z)


@kk.kernel("f64[b, 5, 3]")
def svd_and_qr_in_lanes(a):
    return *la.svd(a), *la.qr(a)


@kk.kernel("f64[m, n], f64[m, k]")
def lstsq(a, b):
    return la.lstsq(a, b)


@kk.kernel("f64[n, n]")
def eigvals(a):
    return la.eigvals(a)


@pytest.fixture(scope="module", params=[support.LEVELS[-1], "cuda"])
def machine(request):
    return request.param


@pytest.fixture
def shapes(machine):
    """Within one block of reflectors, and beyond two. The simulator is slow."""
    if machine in support.GPUS:
        return [(4, 3)]
    return [(1, 1), (2, 2), (9, 4), (5, 12), (33, 33), (100, 70), (67, 80)]


@each_type
@pytest.mark.parametrize(("spec", "errors"), [(qr, qr_errors), (svd, svd_errors)])
def test_any_shape_is_as_accurate_as_by_lapack(lib, rng, shapes, dtype, spec, errors):
    for shape in shapes:
        for name, a in hard_matrices(rng, *shape, dtype).items():
            assert_as_accurate(errors, a, getattr(lib, spec.__name__)(a), spec(a), name)


@each_type
@pytest.mark.parametrize(("spec", "errors"), [(eigh, eigh_errors), (eig, eig_errors)])
def test_eigenpairs_are_as_accurate_as_by_lapack(lib, rng, shapes, dtype, spec, errors):
    for n, _ in shapes:
        for name, a in hard_matrices(rng, n, n, dtype, hermitian=spec is eigh).items():
            assert_as_accurate(errors, a, getattr(lib, spec.__name__)(a), spec(a), name)


def assert_each_as_accurate(errors, named, results, function):
    for (name, a), *own in zip(named.items(), *results, strict=True):
        assert_as_accurate(errors, a, own, function(a), name)


def test_small_matrices_do_not_disturb_their_neighbours_in_a_vector(lib, rng):
    real, hermitian = (
        hard_matrices(rng, n, n, t, hermitian=True) for n, t in ((6, float), (3, complex))
    )
    results = lib.eigh_in_lanes(*(np.stack([*own.values()]) for own in (real, hermitian)))
    assert_each_as_accurate(eigh_errors, real, results[:2], la.eigh)
    assert_each_as_accurate(eigh_errors, hermitian, results[2:], la.eigh)
    tall = hard_matrices(rng, 5, 3)
    results = lib.svd_and_qr_in_lanes(np.stack([*tall.values()]))
    assert_each_as_accurate(svd_errors, tall, results[:3], la.svd)
    assert_each_as_accurate(qr_errors, tall, results[3:], la.qr)


def test_least_squares_gives_the_shortest_solution(lib, rng, shapes):
    for m, n in shapes:
        for name in "plain", "half rank", "ones", "zeros":
            a, b = hard_matrices(rng, m, n)[name], normal(rng, (m, 2))
            for given, wanted in zip(lib.lstsq(a, b), lstsq(a, b), strict=True):
                assert_allclose(given, wanted, rtol=1e-10, atol=1e-12, err_msg=name, strict=True)


@pytest.mark.parametrize("name", ["svd", "eig", "eigh"])
def test_a_nan_raises_as_in_numpy(lib, name):
    a = np.full((4, 4), np.nan)
    for function in getattr(la, name), getattr(lib, name):
        with pytest.raises(la.LinAlgError):
            function(a)


def test_eigenvalues_that_turn_out_complex_raise_where_they_are_taken_as_real(lib):
    assert_allclose(np.sort(lib.eigvals(np.array([[2.0, 1], [1, 2]]))), [1.0, 3.0], strict=True)
    with pytest.raises(ValueError, match=r"astype\(complex\)"):
        lib.eigvals(np.array([[0.0, 1], [-1, 0]]))
