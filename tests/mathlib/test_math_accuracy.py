"""The math functions keep their bounds over the whole domain, with and without FMA."""

import itertools
import math
import sysconfig
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from tools import math_kernels
from tools.accuracy import FUNCTIONS, ulps

import support
from support import assert_same, f32

NUMPY_DATA = Path(np.__file__).parent / "_core/tests/data"
NUMPY_FILES = {
    path.stem.rpartition("-")[2]: path for path in NUMPY_DATA.glob("umath-validation-set-*.csv")
}
CPYTHON_FILES = list(Path(sysconfig.get_path("stdlib"), "test").glob("**/math_testcases.txt"))
ZETAS = ("zeta", "polygamma")

each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=["f32", "f64"])


@pytest.fixture(scope="module")
def lib(machine):
    return support.library_on(machine, math_kernels.__file__)


def assert_within_bound(function, actual, exact, operands, slack=0):
    errors = function.errors(actual, exact, *operands)
    worst = errors.argmax()
    arguments = ", ".join(repr(operand[worst]) for operand in operands)
    assert errors[worst] <= function.bound + slack, (
        f"{function.name}({arguments}) is {actual[worst]!r}, not {exact[worst]}"
    )


def check(lib, name, *operands):
    function = FUNCTIONS[name]
    has_wide_form = function.has_wide_form(operands[0].dtype)
    exact = (function.in_wider_type if has_wide_form else function.in_mpmath)(*operands)
    assert_within_bound(function, function.run(lib, *operands), exact, operands)


def special_values(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, limits.eps, 0.5, 1 - limits.epsneg, 1]
    sizes += [1 + limits.eps, 2, 2.5, 3, 1 / limits.eps + 1, 2 / limits.eps, limits.max, np.inf]
    return np.array([*sizes, *(-np.array(sizes, dtype)), np.nan], dtype)


@cache
def samples_in_mpmath(name, dtype):
    """Computed once for all machines."""
    operands = FUNCTIONS[name].samples(dtype, 40 if name in ZETAS else 400)
    return operands, FUNCTIONS[name].in_mpmath(*operands)


@each_type
def test_seeded_samples_agree_with_mpmath(lib, dtype):
    for name, function in FUNCTIONS.items():
        operands, exact = samples_in_mpmath(name, dtype)
        assert_within_bound(function, function.run(lib, *operands), exact, operands)


@each_type
def test_many_more_samples_agree_with_a_wider_type(lib, dtype):
    for name, function in FUNCTIONS.items():
        if function.has_wide_form(dtype):
            check(lib, name, *function.samples(dtype, 10_001, seed=1))


@each_type
def test_special_values_are_those_of_c99(lib, dtype):
    values = special_values(dtype)
    pairs = np.array(list(itertools.product(values, values))).T
    for group, names in math_kernels.GROUPS.items():
        for name in set(names) - set(ZETAS):
            check(lib, name, *(pairs if group == "binary" else [values]))


@each_type
def test_numpys_validation_files_pass(lib, dtype):
    assert len(NUMPY_FILES) >= 20
    bits = np.dtype(f"u{dtype().itemsize}")
    for name, path in NUMPY_FILES.items():
        rows = [line.split(",") for line in path.read_text().splitlines()]
        rows = [row[1:3] for row in rows if row[0] == f"np.{dtype.__name__}"]
        x, listed = np.array([[int(cell, 16) for cell in row] for row in rows], bits).view(dtype).T
        check(lib, name, x)
        # The listed results are themselves off by up to a last place.
        function = FUNCTIONS[name]
        assert_within_bound(function, function.run(lib, x), listed.astype(np.longdouble), [x], 1)


@pytest.mark.skipif(not CPYTHON_FILES, reason="this Python is installed without its tests")
@pytest.mark.parametrize("name", ["erf", "erfc", "expm1", "lgamma", "log1p", "log2"])
def test_cpythons_cases_pass(lib, name):
    rows = [line.partition("--")[0].split() for line in CPYTHON_FILES[0].read_text().splitlines()]
    x, listed = np.array([(row[2], row[4]) for row in rows if row[1:2] == [name]], float).T
    function = FUNCTIONS[name]
    assert_within_bound(function, function.run(lib, x), listed.astype(np.longdouble), [x])
    check(lib, name, x.astype(np.float32))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_floats_next_to_a_multiple_of_a_quarter_turn_keep_their_digits(lib, name):
    check(lib, name, f32(math.ldexp(16367173, 72), 252.898208618, 52516.43359375, 3e38))
    check(lib, name, np.array([math.ldexp(6381956970095103, 797), 45.553093477052, 1e22]))
    for dtype in (np.float32, np.float64):
        check(lib, name, np.ldexp(dtype(math.pi / 2), np.arange(np.finfo(dtype).maxexp - 1)))


@each_type
def test_lgamma_keeps_its_bound_where_it_crosses_zero_next_to_a_pole(lib, dtype):
    poles = -np.arange(3, 21, dtype=dtype)[:, None]
    gaps = 1 / np.cumprod(np.arange(1.0, 21))[2:, None]
    x = (poles + gaps * [-3, -2, -1, -0.5, 0.5, 1, 2, 3]).astype(dtype)
    check(lib, "lgamma", np.append(x, np.nextafter(poles, [dtype(0), dtype(-np.inf)])))
    check(lib, "lgamma", np.array([-8.999973, -9.000014, -14.000000000004974], dtype))


def test_erfc_keeps_its_bound_just_below_one(lib):
    check(lib, "erfc", np.array([2.495858381450105e-08, 4.191924951326568e-06]))


def test_lgamma_is_finite_up_to_the_largest_result(lib):
    check(lib, "lgamma", np.array([2.55e305, 2.558e305, 2.5599e305, 2.56e305]))


@each_type
def test_results_fade_through_the_denormals(lib, dtype):
    limits = np.finfo(dtype)
    exponents = np.linspace(limits.minexp + 2, limits.minexp - limits.nmant - 2, 60)
    logs, zeros = exponents * math.log(2), np.zeros_like(exponents)
    cases = {
        "exp": [logs],
        "exp2": [exponents],
        "power": [zeros + 3, logs / math.log(3)],
        "logaddexp": [zeros, logs],
        "erfc": [np.append(np.sqrt(-logs - np.log(-math.pi * logs) / 2), 26.703537555513243)],
    }
    for name, operands in cases.items():
        check(lib, name, *(operand.astype(dtype) for operand in operands))


def test_a_negative_base_takes_only_whole_powers(lib):
    actual = FUNCTIONS["power"].run(lib, f32(-2, -2, -2, -np.inf), f32(3, 4, 0.5, 3))
    assert_same(actual, f32(-8, 16, np.nan, -np.inf))


@each_type
def test_results_that_are_floats_come_out_exact(lib, dtype):
    def run(name, *operands):
        return FUNCTIONS[name].run(lib, *(np.asarray(operand, dtype) for operand in operands))

    limits = np.finfo(dtype)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    assert_same(run("exp2", exponents), np.ldexp(dtype(1), exponents))
    assert_same(run("log2", np.ldexp(1.0, exponents)), exponents.astype(dtype))
    assert_same(run("log10", 10 ** np.arange(11)), np.arange(11, dtype=dtype))
    roots = np.arange(-255, 256)
    assert_same(run("cbrt", roots**3), roots.astype(dtype))
    powers = [(x, y, x**y) for x in range(2, 200) for y in range(25) if x**y <= 2**24]
    x, y, expected = np.array(powers, dtype).T
    assert_same(run("power", x, y), expected)


@each_type
def test_a_result_does_not_depend_on_the_lanes_beside_it(lib, dtype, rng):
    for function in FUNCTIONS.values():
        operands, order = function.samples(dtype, 203), rng.permutation(203)
        for operand in operands:
            operand[::7] = special_values(dtype)[rng.integers(31, size=29)]
        shuffled = function.run(lib, *(operand[order] for operand in operands))
        assert_same(shuffled, function.run(lib, *operands)[order])


@each_type
def test_zeta_and_polygamma_have_their_poles_and_domains(lib, dtype):
    inf, nan = np.inf, np.nan
    zeta_cases = [
        (1, 2, inf), (0.5, 2, nan), (2, 0, inf), (2, -3, inf), (2.5, -0.5, nan), (2, inf, 0),
        (inf, 1, 1), (inf, 2, 0), (inf, 0.5, inf), (1e30, 1, 1), (nan, 1, nan), (2, nan, nan),
        (nan, inf, nan), (nan, 0, nan), (2, 1e-300, inf),
    ]  # fmt: skip
    polygamma_cases = [
        (-1, 2, nan), (1.5, 2, nan), (nan, 2, nan), (1, nan, nan), (1, 0, inf), (2, 0, -inf),
        (1, -2, inf), (1, inf, 0), (0, inf, inf), (0, -1, nan), (500, 1, -inf), (501, 1e30, 0),
    ]  # fmt: skip
    for name, cases in zip(ZETAS, (zeta_cases, polygamma_cases), strict=True):
        first, second, expected = np.array(cases, dtype).T
        assert_same(FUNCTIONS[name].run(lib, first, second), expected)
        assert_same(math_kernels.function_named(name)(first, second), expected)


@each_type
def test_zeta_and_polygamma_take_negative_arguments(lib, dtype):
    x = np.array([-0.25, -0.5, -0.875, -3.125, -20.75, -1000.25], dtype)
    for name, order in itertools.product(ZETAS, (2, 3, 6)):
        orders = np.full_like(x, order)
        expected = FUNCTIONS[name].in_wider_type(orders, x)
        # SciPy adds up every negative term, which costs it a few digits.
        tolerance = 8 * np.finfo(np.float32).eps if dtype is np.float32 else 1e-13
        np.testing.assert_allclose(FUNCTIONS[name].run(lib, orders, x), expected, tolerance)


def test_polygamma_of_order_zero_is_digamma(lib):
    (x,) = FUNCTIONS["digamma"].samples(np.float32, 100)
    assert_same(FUNCTIONS["polygamma"].run(lib, 0 * x, x), FUNCTIONS["digamma"].run(lib, x))


@pytest.mark.parametrize("name", [*math_kernels.GROUPS["special"], *ZETAS])
def test_the_special_functions_also_run_untraced(name):
    operands, exact = samples_in_mpmath(name, np.float32)
    actual = math_kernels.function_named(name)(*operands)
    assert actual.dtype == np.float32
    assert_within_bound(FUNCTIONS[name], actual, exact, operands)
    operands, exact = samples_in_mpmath(name, np.float64)
    actual = math_kernels.function_named(name)(*operands)
    np.testing.assert_allclose(
        actual, exact.astype(float), rtol=1e-13, atol=1e-15 * ("gamma" in name)
    )


def test_the_measure_counts_last_places_and_refuses_wrong_special_values():
    largest = np.finfo(np.float32).max
    actual = f32(1, 1, 0, np.inf, np.inf, largest, 0, np.nan, 1, np.nan)
    exact = [1 + 2**-22, 1 - 2**-23, 2**-149, 1e50, largest, np.inf, -0.0, 1, np.nan, np.nan]
    assert ulps(actual, np.array(exact)).tolist() == [2, 2, 1, 0, 1, *[np.inf] * 4, 0]
