"""What the front end makes of short NumPy formulas and of odd indices. Nothing is built."""

import ml_dtypes
import numpy as np
import pytest

import kernelkiln as kk
from support import interpreted

HARD = np.array([0, -0.0, 1, 1 + 1e-6, -2.5, 0.3, np.nan, np.inf, -np.inf, np.inf, np.nan])
TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def run(signature, function, *arguments):
    return interpreted(signature, function, *arguments)[0]


def check(signature, function, *arguments):
    actual, expected = run(signature, function, *arguments), function(*arguments)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual.astype(complex), expected.astype(complex))


FORMULAS = {
    "fix": lambda x: np.fix(x),
    "isposinf": lambda x: np.isposinf(x),
    "isneginf": lambda x: np.isneginf(x),
    "sinc": lambda x: np.sinc(x),
    "nan_to_num": lambda x: np.nan_to_num(x),
    "nan_to_num with numbers": lambda x: np.nan_to_num(x, nan=np.inf, posinf=7, neginf=-1),
    "isclose": lambda x: np.isclose(x[:, None], x),
    "isclose with NaN": lambda x: np.isclose(x[:, None], x, 0.5, 0, equal_nan=True),
    "isclose to a number": lambda x: np.isclose(x, 1) | np.isclose(0.3, x),
    "allclose": lambda x: kk.asarray(np.allclose(x, x, equal_nan=True)),
    "clip": lambda x: np.clip(x, -1, 1),
    "clip below": lambda x: np.clip(x, 0.5, None),
    "norm": lambda x: np.linalg.norm(x[2:5:2], 1),
}


@pytest.mark.parametrize("element", [*TYPES, "i32"])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_gives_numpys_values_and_type(name, element):
    x = HARD.astype(TYPES[element]) if element in TYPES else np.int32([0, 1, -3, -(2**31), 7])
    check(f"{element}[n]", FORMULAS[name], x)


def test_nan_to_num_mends_both_parts_and_can_work_in_place():
    def in_place(z):
        y = z.copy()
        np.nan_to_num(y[1:], copy=False)
        return y

    check("c128[n]", in_place, kk.complex(HARD[::-1], HARD))


@pytest.mark.parametrize("pick", [lambda x: x[3], lambda x: x[-4], lambda x: x[[0, 3]]])
def test_a_plain_index_beyond_a_symbolic_extent_is_an_index_error(pick):
    with pytest.raises(IndexError, match="out of range"):
        run("f64[n]", pick, np.ones(3))


def test_a_negated_extent_counts_from_the_end():
    def lagged(x, w):
        k = w.shape[0]
        return x[k:] - x[:-k] + x[-k]

    check("f64[n], f64[k]", lagged, np.arange(7.0) ** 2, np.ones(2))


def test_a_zero_dimensional_index_array_gives_a_copy():
    def change_copy(x, i):
        y = x.copy()
        y[i][:] = 0
        return y

    check("f64[m, n], i64[]", change_copy, np.ones((2, 3)), np.array(1))


def test_a_reshaped_view_follows_its_base_unless_numpy_may_have_copied():
    def reshaped(x, part):
        y = x.copy()
        pairs = y[part].reshape(-1, 2)
        y[0] = 5
        return pairs

    assert run("f64[m, 4]", lambda x: reshaped(x, 0), np.ones((2, 4))).tolist() == [[5, 5]] * 2
    with pytest.raises(kk.CompileError, match="may or may not share"):
        run("f64[m, 4]", lambda x: reshaped(x, np.s_[:, 1:]), np.ones((2, 4)))


def test_a_zero_dimensional_view_changes_its_base():
    def bump(x):
        y = x.copy()
        first = y[0, ...]
        first += 1
        return y

    check("f64[n]", bump, np.ones(2))


def test_comparisons_of_a_counter_add_up_as_in_python():
    def count(x):
        return kk.fori_loop(0, 3, lambda i, total: total + ((i > 0) + (i > 1)), x)

    check("f32[n]", count, np.zeros(2, np.float32))
