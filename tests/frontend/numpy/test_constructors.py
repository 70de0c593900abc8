"""NumPy's constructors on run-time values give NumPy's arrays, to the bit."""

import numpy as np
import pytest

from kernelkiln.frontend.handlers import dispatch
from support import assert_same, interpreted, traced


def call(function, *args, **named):
    from kernelkiln.frontend.handlers import current_trace

    return dispatch(function, *args, **named) if current_trace.get() else function(*args, **named)


def at(grid, key):
    from kernelkiln.frontend.handlers import current_trace

    return dispatch((type(grid), "__getitem__"), grid, key) if current_trace.get() else grid[key]


def filled_diagonal(a, value):
    a = a.copy()
    np.fill_diagonal(a, value)
    return a


def shared_and_copied(x):
    own = x.copy()
    same, other = call(np.asarray, own), call(np.array, own)
    also_same = call(np.ascontiguousarray, own)
    own += 1
    return same, other, also_same


CASES = {
    "zeros": lambda a, x: (call(np.zeros, a.shape), call(np.ones, [x.size, 2], dtype=np.int8)),
    "full": lambda a, x: (call(np.full, a.shape, x[0]), call(np.full, x.size, -1, np.int32)),
    "like": lambda a, x: call(np.zeros_like, np.float32([1]), shape=a.shape),
    "scalars": lambda a, x: (call(np.float32, a[0, 0]), call(np.bool_, x[1]), call(np.int8, 4)),
    "own type": lambda a, x: call(x.dtype.type, a.size),
    "array": lambda a, x: call(np.array, [[x[0], 1], [x.size, a[1, 1]]]),
    "ndmin": lambda a, x: call(np.array, x, np.float64, ndmin=3),
    "aliases": lambda a, x: shared_and_copied(x),
    "arange": lambda a, x: (call(np.arange, x.size), call(np.arange, a.size, 1, -3, np.float32)),
    "linspace": lambda a, x: call(np.linspace, a[0, 0], a[2, 1], a.size, retstep=True),
    "open linspace": lambda a, x: call(np.linspace, -1.13, x[1], a.size, endpoint=False),
    "whole linspace": lambda a, x: call(np.linspace, -7, 9, a.size, dtype=int),
    "short linspace": lambda a, x: tuple(call(np.linspace, x[0], 2, n) for n in range(3)),
    "rows of linspace": lambda a, x: call(np.linspace, x, 2, 7, axis=1),
    "eye": lambda a, x: (call(np.eye, *a.shape, k=1), call(np.identity, x.size, np.int32)),
    "tri": lambda a, x: (call(np.tri, x.size, k=-1), np.triu(a, x.size - 3), np.tril(a)),
    "mgrid": lambda a, x: at(np.mgrid, np.s_[0 : x.size, 1 : a.size : 5]),
    "counted mgrid": lambda a, x: at(np.mgrid, np.s_[0 : x.size : 4j, -1:1:7j]),
    "ogrid": lambda a, x: at(np.ogrid, np.s_[: x.size, : a.size]),
    "r_": lambda a, x: at(np.r_, np.s_[0, x, 1 : x.size]),
    "meshgrid": lambda a, x: (*np.meshgrid(x, a), *np.meshgrid(x, a, indexing="ij", sparse=True)),
    "indices": lambda a, x: call(np.indices, a.shape),
    "diag": lambda a, x: (np.diag(x), np.diag(x, -2), np.diag(a, 2), a.diagonal(-1), np.diag(a, 9)),
    "trace": lambda a, x: (np.trace(a), a.T.trace(1)),
    "fill_diagonal": lambda a, x: (filled_diagonal(a, 7), filled_diagonal(a.T, x)),
    "outer": lambda a, x: (np.add.outer(x, a), np.less.outer(x, 0.5)),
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
        return call(np.empty, x.size), np.empty_like(x), call(np.ndarray, x.shape, dtype=bool)

    assert [op.name for op in traced("f32[n]", spec).region.body] == ["hlo.empty"] * 3


@pytest.mark.parametrize(
    ("number", "error"), [(256.0, OverflowError), (-1.5, OverflowError), (np.nan, ValueError)]
)
def test_a_python_number_must_fit_its_scalar_type(number, error):
    with pytest.raises(error):
        np.uint8(number)
    with pytest.raises(error):
        interpreted("f64", lambda x: call(np.uint8, call(float, x)), number)
