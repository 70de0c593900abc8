"""The accuracy, branch cuts and special values of the complex functions."""

import itertools
import sysconfig
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from tools import complex_accuracy
from tools.complex_accuracy import EXACT, cases, errors, exact_results, run

import kernelkiln as kk
import support
from support import assert_same

each_type = pytest.mark.parametrize("dtype", [np.complex64, np.complex128], ids=["c64", "c128"])
CMATH_NAMES = {
    "sqrt": "sqrt", "exp": "exp", "log": "log", "log10": "log10", "sin": "sin", "cos": "cos",
    "tan": "tan", "sinh": "sinh", "cosh": "cosh", "tanh": "tanh", "asin": "arcsin",
    "acos": "arccos", "atan": "arctan", "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
}  # fmt: skip


@pytest.fixture(scope="module")
def lib(machine):
    return support.library_on(machine, Path(complex_accuracy.__file__).with_stem("complex_kernels"))


@pytest.fixture(scope="module")
def cmath_rows():
    found = list(Path(sysconfig.get_path("stdlib"), "test").rglob("cmath_testcases.txt"))
    if not found:
        pytest.skip("this Python was installed without its tests")
    return [line.split() for line in found[0].read_text().splitlines() if " -> " in line]


def special_grid(dtype, operands):
    parts = [0.0, -0.0, 1, -2, np.inf, -np.inf, np.nan]
    grid = np.array(list(itertools.product(parts, repeat=2 * operands)))
    return list(grid.view(complex).T.astype(dtype, order="C"))


def assert_parts_close(actual, expected):
    for part in np.real, np.imag:
        np.testing.assert_allclose(
            part(actual), part(expected), rtol=4 * np.finfo(actual.dtype).eps
        )


@each_type
@pytest.mark.parametrize("name", sorted(EXACT.keys() - {"power"}))
def test_a_function_is_within_3_ulp_of_mpmath(lib, name, dtype):
    operands, exact = cases(name, dtype, 301)
    found = errors(name, run(lib, name, *operands), exact)
    assert found.max() <= 3, [operand[found.argmax()] for operand in operands]


@each_type
def test_exp2_keeps_its_digits_at_huge_angles_and_next_to_quarter_turns(lib, dtype):
    limits = np.finfo(dtype)
    with mp.workprec(1300):
        quarter = Fraction(int(mp.ldexp(mp.pi / mp.log(4), 1250)), 2**1250)
    # Of all the floats n * 2^k, these lie nearest to a multiple of a quarter turn.
    angles = [
        (Fraction(2) ** k / quarter).limit_denominator(2 ** (limits.nmant + 1)).denominator * 2.0**k
        for k in [*range(-limits.nmant, 9, 3), 70, limits.maxexp - limits.nmant - 2]
    ]
    z = kk.complex(0.5, np.array([*angles, -limits.max, -(2.0**40)])).astype(dtype)
    assert errors("exp2", run(lib, "exp2", z), exact_results("exp2", z)).max() <= 3


@pytest.mark.parametrize(("dtype", "bound"), [(np.complex64, 1), (np.complex128, 40)])
def test_a_power_is_within_its_stated_bound(lib, dtype, bound):
    operands, exact = cases("power", dtype, 301)
    assert errors("power", run(lib, "power", *operands), exact).max() <= bound


@pytest.mark.parametrize("name", CMATH_NAMES)
def test_cpythons_cases_pass_with_their_signs_of_zero(lib, cmath_rows, name):
    rows = [row for row in cmath_rows if row[1] == name and not row[0].startswith("--")]
    numbers = np.array([row[2:4] + row[5:7] for row in rows], float).view(complex)
    actual = run(lib, CMATH_NAMES[name], numbers[:, 0])
    for part, flag in (np.real, "ignore-real-sign"), (np.imag, "ignore-imag-sign"):
        is_free = np.array([flag in row for row in rows])
        got, wanted = (np.where(is_free, abs(part(z)), part(z)) for z in (actual, numbers[:, 1]))
        found = complex_accuracy.ulps(got, wanted.astype(np.longdouble))
        assert [row[0] for row, error in zip(rows, found, strict=True) if error > 3] == []


@pytest.mark.parametrize("name", sorted(EXACT.keys() - {"multiply", "divide", "power"}))
def test_c64_has_the_special_values_and_cuts_of_c128(lib, name):
    narrow, wide = (run(lib, name, *special_grid(t, 1)) for t in (np.complex64, np.complex128))
    for part in np.real, np.imag:
        assert complex_accuracy.ulps(part(narrow), part(wide)).max() <= 1


@each_type
@pytest.mark.parametrize("name", ["multiply", "divide", "absolute", "sign", "log2", "log1p"])
def test_special_values_outside_cmath_are_numpys(lib, name, dtype):
    function = getattr(np, name)
    operands = special_grid(dtype, function.nin)
    assert_parts_close(run(lib, name, *operands), function(*operands))


@each_type
def test_exp2_and_expm1_have_the_special_values_of_exp(lib, dtype):
    (z,) = special_grid(dtype, 1)
    z = z[~np.isfinite(z) | (z == 0)]
    usual = run(lib, "exp", z)
    assert_parts_close(run(lib, "expm1", z), usual - 1)
    has_same_turn = ~np.isfinite(z.imag) | (abs(z.imag) < 2)
    assert_parts_close(run(lib, "exp2", z)[has_same_turn], usual[has_same_turn])


@each_type
def test_a_product_does_not_overflow_on_the_way_to_a_finite_part(lib, dtype):
    root = 2.0 ** (np.finfo(dtype).maxexp // 2)
    z = np.array([root * (1 + 1j), root * (1 + 0.25j)], dtype)
    expected = [complex(0, np.inf), complex(0.9375 * root * root, 0.5 * root * root)]
    for actual in run(lib, "multiply", z, z), run(lib, "square", z):
        np.testing.assert_array_equal(actual, np.array(expected, dtype))


@each_type
def test_whole_powers_are_exact_and_zero_has_its_own_rules(lib, dtype):
    nan = kk.complex(np.nan, np.nan)
    rows = [
        (3e25, 0, 1), (nan, 0, 1), (0, 0, 1), (0, 2 + 1j, 0), (0, -1, nan), (1j, 2, -1),
        (1 + 1j, 10, 32j), (2 - 1j, 3, 2 - 11j), (2j, -3, 0.125j), (-1, 99, -1),
    ]  # fmt: skip
    z, w, expected = np.array(rows, dtype).T
    np.testing.assert_array_equal(run(lib, "power", z, w), expected)


@each_type
def test_the_reciprocals_of_zero_and_infinity_are_each_other(lib, dtype):
    actual = run(lib, "reciprocal", np.array([0, np.inf, complex(1, -np.inf)], dtype))
    assert_same(abs(actual), np.array([np.inf, 0, 0], actual.real.dtype))
