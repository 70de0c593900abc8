"""NumPy's constructors on run-time values give NumPy's arrays, to the bit."""

import numpy as np
import pytest

from support import assert_same, interpreted, refusal, traced


def filled_diagonal(a, value):
    a = a.copy()
    np.fill_diagonal(a, value)
    return a


def shared_and_copied(x):
    own = x.copy()
    same, other = np.asarray(own), np.array(own)
    also_same = np.ascontiguousarray(own)
    own += 1
    return same, other, also_same


CASES = {
    "zeros": lambda a, x: (np.zeros(a.shape), np.ones([x.size, 2], dtype=np.int8)),
    "full": lambda a, x: (np.full(a.shape, x[0]), np.full(x.size, -1, np.int32)),
    "like": lambda a, x: np.zeros_like(np.float32([1]), shape=a.shape),
    "scalars": lambda a, x: (np.float32(a[0, 0]), np.bool_(x[1]), np.int8(4)),
    "own type": lambda a, x: x.dtype.type(a.size),
    "array": lambda a, x: np.array([[x[0], 1], [x.size, a[1, 1]]]),
    "ndmin": lambda a, x: np.array(x, np.float64, ndmin=3),
    "aliases": lambda a, x: shared_and_copied(x),
    "arange": lambda a, x: (np.arange(x.size), np.arange(a.size, 1, -3, np.float32)),
    "linspace": lambda a, x: np.linspace(a[0, 0], a[2, 1], a.size, retstep=True),
    "open linspace": lambda a, x: np.linspace(-1.13, x[1], a.size, endpoint=False),
    "whole linspace": lambda a, x: np.linspace(-7, 9, a.size, dtype=int),
    "short linspace": lambda a, x: tuple(np.linspace(x[0], 2, n) for n in range(3)),
    "rows of linspace": lambda a, x: np.linspace(x, 2, 7, axis=1),
    "eye": lambda a, x: (np.eye(*a.shape, k=1), np.identity(x.size, np.int32)),
    "tri": lambda a, x: (np.tri(x.size, k=-1), np.triu(a, x.size - 3), np.tril(a)),
    "mgrid": lambda a, x: np.mgrid[0 : x.size, 1 : a.size : 5],
    "counted mgrid": lambda a, x: np.mgrid[0 : x.size : 4j, -1:1:7j],
    "ogrid": lambda a, x: np.ogrid[: x.size, : a.size],
    "r_": lambda a, x: np.r_[0, x, 1 : x.size],
    "meshgrid": lambda a, x: (*np.meshgrid(x, a), *np.meshgrid(x, a, indexing="ij", sparse=True)),
    "indices": lambda a, x: np.indices(a.shape),
    "diag": lambda a, x: (np.diag(x), np.diag(x, -2), np.diag(a, 2), a.diagonal(-1), np.diag(a, 9)),
    "trace": lambda a, x: (np.trace(a), a.T.trace(1)),
    "fill_diagonal": lambda a, x: (filled_diagonal(a, 7), filled_diagonal(a.T, x)),
    "outer": lambda a, x: (np.add.outer(x, a), np.less.outer(x, 0.5)),
    "cross": lambda a, x: np.cross(a[:, :3], x[1:]),
    "unravel_index": lambda a, x: np.unravel_index(a.argmax(), a.shape),
    "array_equal": lambda a, x: tuple(np.array_equal(x, y) for y in (x, -x, x[:-1], a)),
    "positional out": lambda a, x: np.multiply(x, x, x.copy()),
    "reduce in order": lambda a, x: (np.subtract.reduce(a, 1), np.divide.reduce(x, keepdims=True)),
}  # fmt: skip


def inputs():
    rng = np.random.default_rng(0)
    return rng.standard_normal((3, 5)), rng.standard_normal(4).astype(np.float32)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("case", CASES)
def test_a_constructor_gives_numpys_array(case):
    actual = interpreted("f64[m, n], f32[k]", CASES[case], *inputs())
    for got, wanted in zip(actual, as_tuple(CASES[case](*inputs())), strict=True):
        assert_same(got, wanted)


def test_covariances_and_associative_reductions():
    def spec(a, x):
        reduced = (
            np.logaddexp.reduce(a),
            np.hypot.reduce(-x),
            np.gcd.reduce((a * 4).astype(int) * 6),
        )
        return (
            np.cov(a),
            np.cov(a, rowvar=False, ddof=0),
            np.cov(x),
            np.corrcoef(x, x * x),
            *reduced,
        )

    for got, wanted in zip(
        interpreted("f64[m, n], f32[k]", spec, *inputs()), spec(*inputs()), strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, strict=True)


def test_an_empty_array_is_not_filled():
    def spec(x):
        return np.empty(x.size), np.empty_like(x), np.ndarray(x.shape, dtype=bool)

    assert [op.name for op in traced("f32[n]", spec).region.body] == ["hlo.empty"] * 3


@pytest.mark.parametrize(
    ("number", "error"), [(256.0, OverflowError), (-1.5, OverflowError), (np.nan, ValueError)]
)
def test_a_python_number_must_fit_its_scalar_type(number, error):
    with pytest.raises(error):
        np.uint8(number)
    with pytest.raises(error):
        interpreted("f64", lambda x: np.uint8(float(x)), number)


def ranges(start, stop, step):
    return np.arange(start, stop, step), np.arange(start, stop, step, dtype=np.float32)


@pytest.mark.parametrize(
    "bounds", [(3, 20, 4), (9, -3, -5), (5, 2, 1), (0.1, 1.0, 0.1), (1.0, -2.3, -0.7), (0, 1, 0.3)]
)
def test_a_range_takes_run_time_bounds(bounds):
    signature = ", ".join("i64" if type(bound) is int else "f64" for bound in bounds)
    for got, wanted in zip(interpreted(signature, ranges, *bounds), ranges(*bounds), strict=True):
        assert_same(got, wanted)


def counted(x, k):
    repeated = np.repeat(x, k), np.tile(x, k), np.roll(x, k), np.pad(x, (k, 1), "wrap")
    parts = *np.split(x, [k]), x.reshape(k, -1), np.triu(np.eye(k, 4, 1) + x[0], k - 2)
    return *repeated, *parts, np.hanning(k), np.bincount((x * x).astype(int), minlength=k)


@pytest.mark.parametrize("k", [1, 2, 6])
def test_counts_may_be_run_time_integers(k):
    x = np.linspace(-2, 1, 6)
    for got, wanted in zip(interpreted("f64[n], i64", counted, x, k), counted(x, k), strict=True):
        assert_same(got, wanted)


@pytest.mark.parametrize(
    "spec",
    [
        lambda a, b: a @ b,
        lambda a, b: np.einsum("ii,jk->ijk", a, b),
        lambda a, b: np.concatenate([a, b]),
        lambda a, b: np.average(a, weights=b),
        lambda a, b: np.dot(a, a.T, out=b.copy()),
    ],
)
def test_extents_of_two_names_are_compared_when_the_kernel_runs(spec):
    a = np.arange(1.0, 10).reshape(3, 3)
    assert_same(*interpreted("f64[m, n], f64[p, q]", spec, a, a.T), spec(a, a.T))
    with pytest.raises(ValueError, match=r"shape|one extent"):
        interpreted("f64[m, n], f64[p, q]", spec, a[:2], a[:1, :1])


@pytest.mark.parametrize(
    "spec",
    [
        lambda a: a / a[:, -1:],
        lambda a: a / a[-2:-1],
        lambda a: a / a[-1:, :-2:-1],
        lambda a: a / a[:, 1:-1][:, -1:],
        lambda a: a / a[:, ::2][:, -1:],
        lambda a: a / a[len(a) - 1 :],
    ],
)
def test_a_slice_of_one_from_the_end_is_stretched(spec):
    a = np.arange(1.0, 21).reshape(4, 5)
    assert_same(*interpreted("f64[m, n]", spec, a), spec(a))


def test_a_slice_of_one_column_is_stretched():
    def spec(a):
        a[:, :1] = a[:, 1:2]
        return a[:, 0:1].T - a[:, 1:2], np.einsum("ij,ij->j", a[:, 1:2], a), a * a[:1]

    def narrowed(a):
        a[:, :1] = a

    a = np.arange(6.0).reshape(2, 3)
    for got, wanted in zip(interpreted("f64[m, n]", spec, a.copy()), spec(a.copy()), strict=True):
        assert_same(got, wanted)
    for refused, argument in (spec, a[:, :1]), (narrowed, a):
        with pytest.raises(ValueError, match="cannot broadcast"):
            interpreted("f64[m, n]", refused, argument.copy())


@pytest.mark.parametrize(
    ("signature", "function"), [("f32[...]", np.atleast_1d), ("f32[..., n]", np.atleast_2d)]
)
def test_axes_that_only_some_ranks_would_gain_are_refused(signature, function):
    assert "depends on the rank" in str(refusal(signature, lambda x: function(x) + 1))
