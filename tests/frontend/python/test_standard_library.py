"""Built-ins, `math` and `cmath` on run-time numbers give Python's results, or Python's errors."""

import cmath
import math
import operator
from itertools import product

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.interpreter import interpret
from support import refusal, traced

ODD = [0.0, -0.0, math.inf, -math.inf, math.nan]
FEW = [*ODD, 1.0, -1.0, 0.25, -2.5, 3.0, 2.0, 1e308, -1e-300]
EDGES = [709.782712893384, 710.4758600739439, 1024.0, 1.0, 2.0**63, 171.6243769563027]
FLOATS = [*FEW, 0.5, 1.5, 2.5, 5e-324, 24.5, 7.3, -170.5, -175.5, -200.5, -201.5, -1e-3, -0.999] + [
    sign * math.nextafter(edge, toward)
    for edge in EDGES
    for sign, toward in product((1, -1), (0, edge, math.inf))
]
INTEGERS = [
    0,
    1,
    -1,
    2,
    12,
    -18,
    20,
    21,
    35,
    66,
    2**53 + 1,
    2**62 - 1,
    2**63 - 1,
    3037000499**2 - 1,
]
COMPLEX = [complex(*pair) for pair in product([0.0, 1.0, -0.5, 800.0, *ODD[2:]], repeat=2)]


def outcome(function, *arguments):
    try:
        results = function(*arguments)
    except (ValueError, OverflowError, ZeroDivisionError) as fault:
        return type(fault)
    results = list(results) if isinstance(results, tuple | list) else [results]
    is_beyond = any(type(r) is int and not -(2**63) <= r < 2**63 for r in results)
    return OverflowError if is_beyond else results


def compare(signature, function, cases, in_python=None, ulps=0):
    code = traced(signature, function)
    for case in cases:
        expected, actual = outcome(in_python or function, *case), outcome(interpret, code, case)
        if isinstance(expected, type) or isinstance(actual, type):
            assert actual is expected, case
            continue
        for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
            assert got.dtype == wanted.dtype, case
            if wanted.dtype.kind in "fc":
                slack = {"rtol": ulps * 2.0**-52, "atol": ulps * 5e-324}
                np.testing.assert_allclose(got, wanted, **slack, err_msg=str(case))
                assert wanted != 0 or np.signbit(got.real) == np.signbit(wanted.real), case
            else:
                assert got == wanted, case


ONE_FLOAT = """sqrt cbrt fabs exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh
cosh tanh asinh acosh atanh erf erfc degrees radians isnan isinf isfinite floor ceil trunc modf
frexp ulp gamma hypot"""


@pytest.mark.parametrize(
    "function", [int, float, bool, complex, round, *(getattr(math, n) for n in ONE_FLOAT.split())]
)
def test_functions_of_one_float(function):
    compare("f64", lambda x: function(x), product(FLOATS), function, ulps=8)


def test_lgamma_has_poles():
    cases = product([*FEW, -3.0, 100.5])
    compare("f64", lambda x: math.lgamma(x), cases, math.lgamma, ulps=100)


def test_gamma_of_a_whole_number_is_exact():
    compare("i64", lambda n: math.gamma(n), product(range(-1, 24)), math.gamma)


@pytest.mark.parametrize(
    "name",
    ["atan2", "copysign", "nextafter", "log", "pow", "fmod", "remainder", "hypot", "isclose"],
)
def test_functions_of_two_floats(name):
    function = getattr(math, name)
    compare("f64, f64", lambda x, y: function(x, y), product(FEW, FEW), function, ulps=2)


def test_narrow_numbers_are_computed_in_f64():
    cases = [(np.float32(0.1), np.uint8(200))]
    compare("f32, u8", lambda x, n: math.hypot(x, n), cases, math.hypot, ulps=1)
    compare("f32, u8", lambda x, n: int(n) * 2, cases, lambda x, n: int(n) * 2)
    compare("f32, u8", lambda x, n: (x.item(), n.item() << 9), cases)


def test_ldexp_overflows():
    cases = product(FEW, [0, 3, -1080, 1023, 2**40])
    compare("f64, i64", lambda x, n: math.ldexp(x, n), cases, math.ldexp)


@pytest.mark.parametrize("digits", [0, 1, 2, 15, 22, -1, -2, -22])
def test_round_goes_by_the_exact_value(digits):
    numbers = [*FEW, 2.675, 0.125, 0.375, 0.15, 0.25, 0.35, -0.04, 25.0, 35.0, 250.1, 1e22 / 3]
    cases = list(product(numbers, [digits]))
    compare("f64, i64", lambda x, n: round(float(x), digits), cases, round)
    compare("f64, i64", lambda x, n: round(float(x), n), cases, round)


def test_round_of_an_integer_goes_to_the_even_multiple():
    cases = product([5, 15, 25, 26, -15, -25, -24])
    compare("i64", lambda n: round(int(n), -1), cases, lambda n: round(n, -1))


@pytest.mark.parametrize(
    "function", [operator.index, math.isqrt, int.bit_length, int.bit_count, float, round]
)
def test_functions_of_one_integer(function):
    compare("i64", lambda n: function(n), product([*INTEGERS, -(2**63)]), function)


def test_factorials_and_choices_fail_only_beyond_64_bits():
    small = [n for n in INTEGERS if n < 100]
    compare("i64", lambda n: math.factorial(n), product(small), math.factorial)
    for function in math.comb, math.perm:
        cases = [*product(small, small), (66, 33), (67, 33), (2**32, 2), (2**32 + 1, 2)]
        compare("i64, i64", lambda n, k, f=function: f(n, k), cases, function)


@pytest.mark.parametrize("function", [math.gcd, math.lcm])
def test_common_divisors_and_multiples(function):
    compare("i64, i64", lambda a, b: function(a, b), product(INTEGERS, repeat=2), function)


def test_a_power_takes_any_modulus_of_64_bits():
    cases = product([0, 6, -(2**62) - 5], [0, 5, 2**20 + 3, -3], [0, 1, -7, 10**9 + 7, 2**63 - 25])
    compare("i64, i64, i64", lambda a, b, m: pow(a, b, m), cases, pow)


def test_the_methods_of_numbers():
    compare("f64", lambda x: x.is_integer(), product(FEW))
    compare("i64", lambda n: int(n).bit_length(), product(INTEGERS), int.bit_length)


OF_COMPLEX = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh phase"


@pytest.mark.parametrize("name", [*OF_COMPLEX.split(), "polar", "isnan", "isinf", "isfinite"])
def test_functions_of_a_complex_number(name):
    function = getattr(cmath, name)
    code = traced("c128", lambda z: function(z))
    for z in [*COMPLEX, 1j, -1 + 0j]:
        expected, actual = outcome(function, z), outcome(interpret, code, [z])
        if isinstance(expected, type) or isinstance(actual, type):
            assert actual is expected, z
        elif cmath.isfinite(z):
            np.testing.assert_allclose(actual, expected, rtol=1e-14)


def test_complex_numbers_from_parts():
    for function in complex, cmath.rect:
        cases = product(FEW, FEW)
        compare("f64, f64", lambda x, y, f=function: f(x, y), cases, function, ulps=2)
    compare("c128, c128", lambda a, b: complex(a, b), [(1 + 2j, 3 + 5j)], complex)


def test_a_distance_takes_tuples_and_arrays():
    cases = [(np.array([1.0, 2, 3]), np.array([4.0, 6, 15]))]
    for signature in "f64[3], f64[3]", "f64[n], f64[n]":
        compare(signature, lambda p, q: math.dist(p, q), cases, math.dist, ulps=2)


def test_what_is_no_fitting_number_is_refused():
    assert "one number is needed" in refusal("f64[n]", lambda x: math.sqrt(x)).message
    assert "a real number is needed" in refusal("c64", lambda z: float(z)).message
    assert "an integer is needed" in refusal("f64", lambda x: math.isqrt(x)).message


@kk.kernel("f64[n], i64[n]")
def in_a_loop(x, k):
    floats, integers = np.empty(len(x)), np.empty(len(x), np.int64)
    for i in range(len(x)):
        wrapped = x[i] - 0.75 * round(x[i] / 0.75)
        wave = cmath.exp(complex(0, x[i])).imag
        floats[i] = math.gamma(x[i]) + math.log(x[i]) + round(float(x[i]), 2) + wrapped + wave
        n = int(k[i])
        integers[i] = pow(n, n, 2**61 - 1) + math.gcd(n, 360) + math.comb(n, 3) + n.bit_length()
    return floats, integers


def test_the_functions_work_in_a_built_loop(lib):
    x, k = np.linspace(0.1, 30, 20), np.arange(20) ** 3
    for got, wanted in zip(lib.in_a_loop(x, k), in_a_loop(x, k), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-14 * (wanted.dtype == float), strict=True)
    with pytest.raises(ValueError, match="math domain error"):
        lib.in_a_loop(-x, k)
    for odd, error in (math.nan, ValueError), (math.inf, OverflowError):
        with pytest.raises(error, match="to integer"):
            lib.in_a_loop(x + odd, k)
