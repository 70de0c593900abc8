"""Built solves and factorisations, by each method, beside LAPACK's residuals."""

import json

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose

import kernelkiln as kk
import support
from matrices import KINDS, assert_is_cholesky, assert_solves, general, normal, positive
from support import assert_same

pytestmark = pytest.mark.slow
each_kind = pytest.mark.parametrize("kind", KINDS)


@kk.kernel("T[..., n, n], T[..., n, k]", T="f64 c128")
def solve(a, b):
    return np.linalg.solve(a, b)


@kk.kernel("f64[..., n, n]")
def cholesky(a):
    return np.linalg.cholesky(a)


@kk.kernel("f64[b, 8, 8]")
def inverses(a):
    return np.linalg.inv(a)


@kk.kernel("f32[b, 3, 3], c128[b, 2, 2]")
def unrolled(a, hermitian):
    return np.linalg.inv(a), np.linalg.det(a), np.linalg.cholesky(hermitian, upper=True)


@pytest.fixture
def sizes(machine):
    """Counts and orders: in lanes, and in blocks. The simulator is slow."""
    if machine in support.GPUS:
        return [(3, 4), (1, 35)]
    return [(19, 2), (19, 7), (9, 33), (1, 18), (17, 66), (1, 150)]


@each_kind
@pytest.mark.parametrize("dtype", [float, complex])
def test_a_solve_is_as_accurate_as_lapacks(lib, rng, sizes, kind, dtype):
    for count, n in sizes:
        a, b = general(rng, kind, count, n, dtype), normal(rng, (count, n, 3), dtype)
        assert_solves(a, lib.solve(a, b), b)


@each_kind
def test_cholesky_is_as_accurate_as_lapacks(lib, rng, sizes, kind):
    for count, n in sizes:
        a = positive(rng, kind, count, n)
        assert_is_cholesky(a, lib.cholesky(np.where(np.tri(n), a, np.nan)))


@each_kind
def test_static_inverses_are_as_accurate_as_lapacks(lib, rng, kind):
    a = general(rng, kind, 21, 8)
    assert_solves(a, lib.inverses(a), np.eye(8))


def test_f32_is_computed_in_f64(lib, rng):
    a, hermitian = normal(rng, (21, 3, 3), np.float32), positive(rng, "plain", 21, 2, complex)
    a[:, 2] = a[:, 1] + a[:, 2] / 1000
    for given, wanted in zip(lib.unrolled(a, hermitian), unrolled(a, hermitian), strict=True):
        assert_allclose(given, wanted, rtol=2e-7, strict=True)


@pytest.mark.cpu_only
def test_large_work_on_threads_takes_any_strides(lib, rng):
    a, b = general(rng, "plain", 1, 300)[0, ::-1].T, normal(rng, (70, 300)).T
    assert_solves(a, lib.solve(a, b), b)
    a = positive(rng, "plain", 1, 300)[0]
    assert_is_cholesky(a, lib.cholesky(a.T))
    a, b = general(rng, "plain", 700, 5)[:, None].mT, normal(rng, (3, 5, 2))
    assert_solves(a, lib.solve(a, b), b)


def test_one_bad_matrix_in_a_batch_raises(lib, rng, sizes):
    for count, n in sizes:
        a = positive(rng, "plain", count, n)
        a[count // 2, :, n // 2] = 0
        with pytest.raises(LinAlgError, match="Singular matrix"):
            lib.solve(a, np.ones((n, 0)))
        with pytest.raises(LinAlgError, match="not positive definite"):
            lib.cholesky(a)


@pytest.mark.parametrize("dtype", [float, complex])
def test_equal_rows_cancel_exactly(lib, rng, dtype):
    for a in general(rng, "plain", 5, 6, dtype):
        a[4] = a[1]
        with pytest.raises(LinAlgError):
            lib.solve(a, a)


def test_nan_stays_in_its_own_matrix_and_raises_nothing(lib, rng, sizes):
    for count, n in sizes:
        a = positive(rng, "plain", count, n)
        a[0, -1, 0] = np.nan
        b = np.ones((n, 1))
        assert_same(np.isnan(lib.solve(a, b)), np.isnan(np.linalg.solve(a, b)))
        assert_same(np.isnan(lib.cholesky(a)), np.isnan(np.linalg.cholesky(a)))


@pytest.mark.parametrize("shape", [(0, 0), (3, 0, 0), (0, 3, 3), (0, 90, 90)])
def test_empty_matrices_and_batches_give_empty_results(lib, shape):
    a = np.zeros(shape)
    assert_same(lib.solve(a, a), a)
    assert_same(lib.cholesky(a), a)


def test_a_batch_runs_in_lanes_and_on_threads():
    if support.LEVELS[-1] not in ("x86-64-v3", "x86-64-v4"):
        pytest.skip("two lanes are not always worth having")
    loops = json.loads((support.build(__file__) / "manifest.json").read_text())["loops"]
    assert all(loop["threads"] and loop["lanes"] for loop in loops["inverses"])
