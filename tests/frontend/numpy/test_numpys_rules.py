"""Views and copies, `dtype=` and `out=`, and the values for which NumPy raises an error."""

import copy

import numpy as np
import pytest
import scipy.special

import kernelkiln as kk
from support import assert_same, f32, interpreted, refusal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
TABLE = np.zeros(3, np.float32)


@kk.kernel("f32[m, n]", unroll_factors=1)
def best_of_rows(x):
    return np.nanargmax(x, -1)


@kk.kernel("i32[n], i32[n]", unroll_factors=1)
def powers(x, y):
    return x**y


@kk.kernel("f32[m, n], f32[n]", unroll_factors=1)
def weighted(x, w):
    return np.average(x, -1, w)


@kk.kernel("f16[m, n], c64[n], f32[n]", unroll_factors=1)
def typed(x, z, p):
    def into(shape):
        return kk.zeros(shape, np.float32)

    return (
        np.sum(x, 1, out=into(x.shape[0])),
        np.cumsum(x, 1, out=into(x.shape)),
        np.einsum("ij,ij->j", x, x, out=into(x.shape[1])),
        np.abs(z, dtype=np.float32),
        np.isnan(p, dtype=bool),
        np.reciprocal(z * 0),
        np.round(scipy.special.logit(p)),
    )


def test_a_row_of_nothing_but_nan_has_no_best_place(lib):
    assert lib.best_of_rows(f32([np.nan, 1], [2, np.nan])).tolist() == [1, 0]
    with pytest.raises(ValueError, match="nothing but NaN"):
        lib.best_of_rows(f32([1, 2], [np.nan, np.nan]))


def test_an_integer_has_no_negative_power(lib):
    assert lib.powers(np.int32([2, -3]), np.int32([0, 3])).tolist() == [1, -27]
    with pytest.raises(ValueError, match="no negative powers"):
        lib.powers(np.int32([2, 1]), np.int32([1, -1]))


def test_weights_must_not_sum_to_zero(lib):
    assert_same(lib.weighted(X, f32(1, 1, 2)), f32(1.25, 4.25))
    with pytest.raises(ZeroDivisionError, match="sum to zero"):
        lib.weighted(X, f32(1, -1, 0))


def test_dtype_and_out_choose_the_type_to_compute_in(lib):
    chances = np.tile(f32(np.nan, 1e-40, 0.9), 3)
    arguments = np.full((2, 9), 8192, np.float16), np.full(9, 3 + 4j, "c8"), chances
    for actual, wanted in zip(lib.typed(*arguments), typed(*arguments), strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.angle(x > 2),
        lambda x: np.nanvar(x.astype(int), 0, ddof=3),
        lambda x: np.clip(x + 1j, -1, complex(3, np.nan)),
        lambda x: np.clip(x.astype(np.uint8), 0.5, x),
        lambda x: np.concatenate([x, 2.0], None),
        lambda x: x * (1j * x.shape[0]).imag + x.shape[0].imag,
        lambda x: np.ptp((x * 50 - 128).astype(np.int8), out=kk.zeros((), np.int16)),
    ],
)
@pytest.mark.filterwarnings("ignore:Degrees of freedom")
def test_the_corners_of_functions_are_numpys(function):
    assert_same(interpreted("f32[m, n]", function, X)[0], function(X))


def written_through(alias):
    def function(x):
        y = x.copy()
        alias(y)[...] = 9
        return y

    return function


@pytest.mark.parametrize(
    "alias",
    [
        lambda y: copy.copy(y[1:]),
        lambda y: copy.deepcopy(y),
        lambda y: y.conj(),
        lambda y: np.conj(y),
        lambda y: y.ravel(),
        lambda y: y[1:].reshape(-1),
        lambda y: y[0, ::2].reshape(-1, 1),
        lambda y: y.flatten(),
        lambda y: y[0, 0, ...],
        lambda y: y[0, 0][None],
        lambda y: np.einsum("ij->ji", y, dtype=np.float64),
    ],
)
def test_a_write_reaches_the_array_only_through_a_view(alias):
    function = written_through(alias)
    assert_same(interpreted("f32[m, n]", function, X)[0], function(X))


@pytest.mark.parametrize(
    "alias",
    [lambda y: y.T.ravel(), lambda y: y[:, 1:].reshape(-1), lambda y: y[0, ::2].ravel()],
)
def test_a_reshape_that_depends_on_strides_can_change_only_if_nobody_looks(alias):
    assert "may or may not share" in refusal("f32[m, n]", written_through(alias)).message

    def alone(x):
        flat = alias(x * 2)
        flat[0] = 9
        return flat

    assert_same(interpreted("f32[m, n]", alone, X)[0], alone(X))


def test_flat_a_0d_array_and_a_loop_over_an_array_see_each_change():
    def function(x, z):
        y, ones = x[0].copy(), x.copy()
        ones.flat = 1
        cycled = x.T.copy()
        cycled.T.flat = [7, 8, 9, 10]
        for i, element in zip(range(2), y, strict=False):
            y[i + 1] += element + 1
        total = alias = z.copy()
        alias += 1
        corner = ones[0, 0, ...]
        before = np.einsum("->", corner)
        dotted = np.dot(y, y, out=corner)
        corner *= 5
        return y, ones, total, cycled, before, dotted

    actual = interpreted("f32[2, 3], f32[]", function, X, np.array(1, np.float32))
    for one, wanted in zip(actual, function(X, np.array(1, np.float32)), strict=True):
        assert_same(one, wanted)


def test_a_state_that_is_an_array_only_in_later_turns_has_no_alias_after_a_change():
    def body(i, s):
        old = s
        s += 1
        return np.where(s > old, s, old)

    assert "may or may not" in refusal("f32[n]", lambda x: kk.fori_loop(0, 3, body, x[0])).message


def test_a_product_is_in_c_order_whatever_its_factors_are():
    def function(x):
        y = x.T @ x
        y.reshape(-1)[1] = 7
        return y

    assert_same(interpreted("f32[m, n]", function, X)[0], function(X))


def test_asarray_of_a_constant_follows_it_and_can_change_only_if_nobody_else_has_it():
    def following(x):
        buffer = np.zeros(3, np.float32)
        alias, own = kk.asarray(buffer), kk.asarray(np.zeros(3, np.float32))
        before = alias + x
        buffer[0] = 5
        own[...] = alias
        return before + own

    def changing(x):
        kk.asarray(TABLE[:])[...] = x
        return x + TABLE

    assert_same(interpreted("f32[3]", following, X[0])[0], following(X[0]))
    assert "would change a NumPy array" in refusal("f32[3]", changing).message


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("make", [lambda: np.ma.masked_greater(X, 3), lambda: np.matrix(X)])
@pytest.mark.parametrize("use", [np.multiply, lambda x, c: x * c, lambda x, c: kk.asarray([c])])
def test_a_constant_with_rules_of_its_own_is_refused(make, use):
    constant = make()
    assert "rules of its own" in refusal("f32[2, 3]", lambda x: use(x, constant)).message
    refusal("f32[2, 3]", lambda x: constant * x)


@pytest.mark.parametrize(
    ("cause", "function"),
    [
        ("for a result of int32", lambda x: np.add(x, 1, dtype=np.int32)),
        ("out= has the shape", lambda x: np.sum(x, 0, out=kk.zeros(x.shape))),
        ("cannot store", lambda x: np.concatenate([x, x], dtype=np.int32)),
        ("cannot safely", lambda x: np.einsum("ij->i", x, dtype=np.float16)),
        ("200 out of bounds", lambda x: x.astype(np.int8) ** 200),
        ("at least one element", lambda x: x[:0].sum(0, initial=None)),
        ("for a result of float64", lambda x: np.logical_or(x, x, dtype=np.float64)),
        ("power of bools", lambda x: kk.fori_loop(0, 3, lambda i, _: ((x > 0) ** i).sum(), 0)),
        ("has just assigned", lambda x: setattr(y := x.copy(), "flat", y[::-1])),
        ("may wrap the steps", lambda x: np.max(x.astype(int), out=kk.zeros((), np.int8))),
        ("cannot store", lambda x: np.round(x, -1, out=kk.zeros(x.shape, bool))),
        ("axes of one extent", lambda x: np.einsum("ii->i", x[:1])),
        ("cannot change a scalar", lambda x: np.nan_to_num(x.sum(), copy=False)),
        ("must be bool", lambda x: x.sum(where=x)),
        ("no negative powers", lambda x: x.astype(int) ** np.array([1, -1, 1])),
        ("cannot be changed", lambda x: (x + 1).imag.fill(1)),
    ],
)
def test_what_numpy_refuses_is_refused(cause, function):
    assert cause in refusal("f32[2, 3]", function).message
