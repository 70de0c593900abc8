"""NumPy's types, shapes and errors for linear systems, and the algorithms as plain Python."""

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose

from kernelkiln.frontend.routines.linalg import stacks
from kernelkiln.interpreter import interpret
from matrices import assert_is_cholesky, general, normal, positive
from support import interpreted, refusal, traced

la = np.linalg


def assert_like_numpy(signature, function, *arguments):
    wanted = function(*arguments)
    results = interpreted(signature, function, *arguments)
    for given, own in zip(results, wanted if isinstance(wanted, tuple) else [wanted], strict=True):
        assert_allclose(given, own, rtol=2e-7 if own.dtype.char in "fF" else 1e-11, strict=True)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (37, 21), (21, 37), (50, 50)])
@pytest.mark.parametrize("dtype", [float, complex])
def test_lu_takes_lapacks_pivots(rng, shape, dtype):
    a = normal(rng, (1, *shape), dtype)
    factors, swaps, info = stacks.lu_factor(a)
    wanted, wanted_swaps = scipy.linalg.lu_factor(a[0])
    assert_allclose(factors[0], wanted, atol=1e-12)
    assert (swaps[0].tolist(), info.tolist()) == (wanted_swaps.tolist(), [0])


@pytest.mark.parametrize("n", [4, 20])
def test_info_numbers_the_first_pivot_that_fails(rng, n):
    a = normal(rng, (1, n, n))
    a[..., -2:] = 0
    factors, _, info = stacks.lu_factor(a)
    assert info == n - 1
    assert np.isfinite(factors).all()
    a = positive(rng, "plain", 1, n)
    a[0, -2, -2] = -1
    factor, info = stacks.cholesky_factor(a, lower=True)
    assert info == n - 1
    assert np.isnan(np.diag(factor[0])).tolist() == [False] * (n - 2) + [True] * 2


@pytest.mark.parametrize("n", [4, 53])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_a_triangular_solve_reads_one_triangle(rng, n, lower, unit):
    a, b = normal(rng, (n, n), complex) / n + 2 * np.eye(n), normal(rng, (n, 2), complex)
    wanted = scipy.linalg.solve_triangular(a, b, lower=lower, unit_diagonal=unit)
    is_unused = np.tri(n, k=unit - 1, dtype=bool)
    a[is_unused.T if lower else is_unused] = np.nan
    x = stacks.solve_triangular(a[None], b[None], lower=lower, unit_diagonal=unit)
    assert_allclose(x[0], wanted, rtol=1e-12)


def test_cholesky_reads_one_triangle(rng):
    a = positive(rng, "plain", 1, 35, complex)
    spoilt = np.where(np.tri(35), a, np.nan)
    assert_is_cholesky(a, stacks.cholesky_factor(spoilt, lower=True)[0])
    assert_is_cholesky(a, stacks.cholesky_factor(spoilt.conj().mT, lower=False)[0].conj().mT)


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [("float32", "float32"), ("float32", "int8"), ("complex64", "float32"), ("bool", "complex64")],
)
def test_results_have_numpys_types_and_the_accuracy_of_f64(of_a, of_b):
    a = np.array([[1, 1], [0, 1]] if of_a == "bool" else [[1, 0.999], [0.999, 1]]).astype(of_a)

    def everything(a, b):
        return la.solve(a, b), la.inv(a), la.det(a), *la.slogdet(a), la.cholesky(a)

    assert_like_numpy(f"{of_a}[2, 2], {of_b}[2]", everything, a, np.array([1, 2], of_b))


@pytest.mark.parametrize(
    ("signature", "of_a", "of_b"),
    [
        ("f64[..., 2, 2], f64[2]", (2, 2, 2), (2,)),
        ("f64[..., 2, 2], f64[..., 2, 1]", (3, 1, 2, 2), (2, 2, 1)),
        ("f64[2, 2], f64[..., 2, 3]", (2, 2), (2, 2, 3)),
        ("f64[1, 2, 2], f64[p, q, 2, 1]", (1, 2, 2), (2, 3, 2, 1)),
        ("f64[..., 2, 2], f64[2, 2]", (0, 2, 2), (2, 2)),
        ("f64[1, 1], f64[1]", (1, 1), (1,)),
        ("f64[0, 0], f64[0, 2]", (0, 0), (0, 2)),
        ("f64[20, 20], f64[20]", (20, 20), (20,)),
    ],
)
def test_solve_broadcasts_as_numpy_does(rng, signature, of_a, of_b):
    assert_like_numpy(signature, lambda a, b: la.solve(a, b), normal(rng, of_a), normal(rng, of_b))


def test_either_operand_may_be_a_constant(rng):
    known = normal(rng, (2, 2))
    assert_like_numpy("f64[2, 2]", lambda a: (la.solve(known, a), la.solve(a, [1, 2])), known + 1)


def test_a_determinant_is_a_scalar_and_slogdet_has_names():
    def named(a):
        assert np.isscalar(la.det(a))
        return la.slogdet(a).sign, la.slogdet(a).logabsdet

    assert_like_numpy("c128[2, 2]", named, np.array([[1, 2j], [3, 4]]))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_determinant_overflows_only_as_a_whole(dtype):
    scales = [[1e300, 1e300, 1e-300, 1e-299], [1e-300, 1e-300, 1e300, 1e-9], [np.inf, 1, 1, 0]]
    a = np.array(list(map(np.diag, scales)), dtype)
    assert_like_numpy(f"{dtype}[b, 4, 4]", lambda a: (la.det(a), *la.slogdet(a)), a)


def test_matrix_power_takes_any_exponent():
    a, exponents = np.array([[[1, 1], [1, 0]], [[2, 1], [0, 1]]], np.int16), (-9, 0, 1, 2, 7, 13)
    assert_like_numpy(
        "i16[..., 2, 2]", lambda a: tuple(la.matrix_power(a, n) for n in exponents), a
    )
    function = traced("f64[..., 2, 2], i64", lambda a, n: la.matrix_power(a, n))
    for n in exponents:
        assert_allclose(interpret(function, (a * 1.0, np.int64(n)))[0], la.matrix_power(a, n))


def test_a_negative_power_of_integers_needs_a_constant_exponent():
    with pytest.raises(ValueError, match="convert the matrix to floats"):
        interpreted(
            "i64[2, 2], i64", lambda a, n: la.matrix_power(a, n), np.eye(2, dtype=int), np.int64(-1)
        )


@pytest.mark.slow
def test_tensors_are_solved_as_matrices(rng):
    a, b = general(rng, "plain", 1, 6).reshape(2, 3, 6), normal(rng, (3, 6))

    def both(a, b):
        return la.tensorinv(a), la.tensorsolve(a, b[:2, :3]), la.tensorsolve(a.T, b[:, :2], (0,))

    assert_like_numpy("f64[2, 3, 6], f64[3, 6]", both, a, b)
    assert_like_numpy("f64[p, q, r]", lambda a: la.tensorinv(a), a)


@pytest.mark.parametrize("name", ["inv", "det", "cholesky"])
def test_a_matrix_that_is_not_square_raises(name):
    with pytest.raises(LinAlgError, match="must be square"):
        interpreted("f64[m, 2]", lambda a: getattr(la, name)(a), np.ones((3, 2)))


def test_what_numpy_refuses_or_the_rank_would_decide_is_refused():
    assert "unsupported in linalg" in str(refusal("f16[2, 2]", lambda a: la.inv(a)))
    assert "two-dimensional" in str(refusal("f64[n]", lambda a: la.det(a)))
    assert "same number of rows" in str(
        refusal("f64[2, 2], f64[1, 2]", lambda a, b: la.solve(a, b))
    )
    assert "b[..., None]" in str(
        refusal("f64[..., n, n], f64[..., n]", lambda a, b: la.solve(a, b))
    )
