"""Extents, counters and states are Python's numbers: they give its value, or its error."""

import itertools
import os
import random
import re
import sys
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import kernelkiln as kk
from kernelkiln.dialects import hlo
from kernelkiln.interpreter import interpret
from support import assert_same, f32, interpreted, refusal, traced

FLOAT_FORMULAS = [
    lambda n: n * (n**2 - 1),
    lambda n: n**4,
    lambda n: n * (n + 1) / ((n - 1) * (n - 2) * (n - 3)),
    lambda n: abs(5 - n**3),
    lambda n: 2**-n,
    lambda n: 3 ** (4 - n % 9),
    lambda n: (n**4 + 2**70) - n**4 > 2**70 - 1,
    lambda n: n * (n + 1) * (1 - 2 * n) // 6,
    lambda n: n**4 % 1_000_000_007,
    lambda n: (n**3 * 1103515245 + 12345) % 2**31,
]


@kk.kernel("f64[], u8[n]", unroll_factors=1)
def in_float_formulas(one, x):
    return tuple(one * formula(x.shape[0]) for formula in FLOAT_FORMULAS)


@kk.kernel("f32[n], i64", unroll_factors=1)
def halving_weights(x, turns):
    return kk.fori_loop(0, turns, lambda i, s: s + x * 2**-i, x)


@kk.kernel("i64", unroll_factors=1)
def factorial(turns):
    return kk.fori_loop(1, turns + 1, lambda i, s: s * i, 1)


@kk.kernel("f64[n]", unroll_factors=1)
def over_a_power(x):
    return x / 2 ** x.shape[0]


@kk.kernel("u8[n], i64", unroll_factors=1)
def clipped_by_a_counter(x, at):
    return kk.fori_loop(at, at + 1, lambda i, s: np.clip(s, 300 - 2 * i, i), x)


@kk.kernel("u8[n], i64", unroll_factors=1)
def plus_a_counter(x, at):
    return kk.fori_loop(at, at + 1, lambda i, s: s + i, x)


@kk.kernel("f32[n]", unroll_factors=1)
def divisions(x):
    n = x.shape[0]
    return x * (7 // (n - 4) + 7 % (n - 5) + 1 / (n - 6) + (n - 7.0) ** -1)


@kk.kernel("u8[n]", unroll_factors=1)
def largest_or_200(x):
    return kk.cond((x > 100).any(), lambda: x.max(), lambda: 200) + 100


@kk.kernel("u32[n]", unroll_factors=1)
def djb2(x):
    return kk.fori_loop(0, x.shape[0], lambda i, h: h * 33 + x[i], 5381)


def long(length):
    return as_strided(np.zeros(1, np.uint8), (length,), (0,))


@pytest.mark.parametrize("length", [4, 70, 2_100_001, 30_000_001])
def test_an_extent_of_any_size_can_stand_in_a_float_formula(lib, length):
    arguments = np.array(1.0), long(length)
    actual, wanted = lib.in_float_formulas(*arguments), in_float_formulas(*arguments)
    assert actual[:2] == wanted[:2]
    np.testing.assert_allclose(actual, wanted, rtol=5e-16)


def test_a_float_of_a_far_larger_integer_is_close():
    for n in (5 * 10**9 + 1, 2**56 + 1):
        (actual,) = interpreted("u8[n]", lambda x: x.shape[0] ** 4 / 3, long(n))
        assert actual == pytest.approx(n**4 / 3, rel=1e-15)


def test_a_negative_power_of_a_counter_is_a_fraction(lib):
    assert_same(lib.halving_weights(f32(1, -2), 4), f32(2.875, -5.75))


def test_a_state_that_outgrows_64_bits_is_an_overflow(lib):
    assert lib.factorial(20) == 2432902008176640000
    with pytest.raises(OverflowError, match="does not fit in i64"):
        lib.factorial(21)


def test_a_power_beyond_64_bits_meets_floats_until_python_gives_up(lib):
    assert_same(lib.over_a_power(np.ones(70)), np.full(70, 2.0**-70))
    assert_same(lib.over_a_power(np.ones(1023)), np.full(1023, 2.0**-1023))
    with pytest.raises(OverflowError, match="too large for a float"):
        lib.over_a_power(np.ones(1024))


def test_a_counter_must_fit_the_type_that_it_meets(lib):
    x = np.uint8([1, 200, 250])
    assert_same(lib.clipped_by_a_counter(x, 299), x)
    assert_same(lib.clipped_by_a_counter(x, 140), np.uint8([20, 140, 140]))
    assert_same(lib.plus_a_counter(x, 255), x + 255)
    for at in (256, -1):
        with pytest.raises(OverflowError, match="does not fit in u8"):
            lib.plus_a_counter(x, at)


def test_a_division_by_zero_raises_before_anything_is_written(lib):
    assert_same(lib.divisions(f32(1, 2, 3)), divisions(f32(1, 2, 3)))
    for n in (4, 5, 6, 7):
        out = np.zeros(n, np.float32)
        with pytest.raises(ZeroDivisionError):
            lib.divisions(np.ones(n, np.float32), out=out)
        assert not out.any()


def test_a_number_that_has_adapted_wraps_only_where_it_is_numpys(lib):
    assert_same(lib.largest_or_200(np.uint8([250])), np.uint8(94))
    with pytest.raises(OverflowError, match=r"np\.uint8"):
        lib.largest_or_200(np.uint8([9]))
    text = np.arange(50, dtype=np.uint32)
    assert_same(lib.djb2(text), djb2(text))


@pytest.mark.parametrize(
    ("signature", "function"),
    [
        ("i32[n]", lambda x: kk.fori_loop(0, 3, lambda i, s: np.minimum(x[i], 0), sys.maxsize)),
        ("u8[n]", lambda x: kk.cond(x.any(), x.max, lambda: -1)),
    ],
)
def test_a_sentinel_that_its_type_cannot_hold_is_refused(signature, function):
    assert "does not fit in" in refusal(signature, function).message


@pytest.mark.parametrize(
    ("error", "formula"),
    [
        (OverflowError, lambda n: n**40),
        (OverflowError, lambda n: n**60 // 3**39),
        (OverflowError, lambda n: 1 << n * 20),
        (OverflowError, lambda n: 2 ** (n - 5)),
        (OverflowError, lambda n: 10.0 ** (n * 100)),
        (OverflowError, lambda n: np.uint64(1) + (n - 5)),
        (OverflowError, lambda n: kk.cond(n > 3, lambda: n * 1e38, lambda: np.float32(1))),
        (ValueError, lambda n: 1 >> n - 5),
        (ValueError, lambda n: (n - 5) ** 0.5),
        (ZeroDivisionError, lambda n: (n - 4) ** -n),
        (ZeroDivisionError, lambda n: 1j / (n - 4)),
        (ZeroDivisionError, lambda n: 2.5 % (n - 4)),
    ],
)
def test_what_has_no_value_of_its_type_raises(error, formula):
    with pytest.raises(error):
        interpreted("u8[n]", lambda x: formula(x.shape[0]), long(4))


@pytest.mark.parametrize(
    "formula",
    [
        lambda n: ~(n > 1),
        lambda n: (n > 1) + (n > 2) + True,
        lambda n: (n > 1) & (n > 9),
        lambda n: (n + 2**63) * np.uint64(1),
        lambda n: (2**n) ** 20 - (2**n) ** 20 + n,
        lambda n: (-1) ** n - 3**n + (1 << n),
        lambda n: -n // 3 + -n % 3 + (-n >> 70),
    ],
)
def test_the_operators_are_pythons(formula):
    (actual,) = interpreted("u8[n]", lambda x: formula(x.shape[0]), long(4))
    assert_same(actual, formula(4))


def over(x, body, init):
    return kk.fori_loop(0, x.shape[0], body, init)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 2 ** over(x, lambda i, s: s + i, 0) + 100 % over(x, lambda i, s: i + s, 1),
        lambda x: np.clip(x.astype(np.uint8), 0, over(x, lambda i, s: s + i * 50, 0)),
        lambda x: over(x, lambda i, s: (s * 16777619 & 0xFFFFFFFF) ^ x[i], 2166136261),
        lambda x: over(x, lambda i, s: (s * 1664525 + 1013904223) % 2**31 + x[i], 12345),
        lambda x: kk.fori_loop(0, 40, lambda i, s: (s ^ s << 13 ^ s >> 3) & 2**62 - 1, 3),
        lambda x: kk.fori_loop(x[0] - 9, 4, lambda i, s: s + 2**-i, 0),
        lambda x: kk.while_loop(lambda s: s[0] < 5, lambda s: (1 + s[0], 2 ** -s[0]), (0, 0))[1],
        lambda x: x * 2 ** -(x.shape[0] - 1) + kk.full(x.shape, 2 ** (1 - x.shape[0])),
        lambda x: over(x, lambda i, s: np.minimum(s, x[i].astype(np.float32)), sys.float_info.max),
        lambda x: kk.cond(x.any(), lambda: x[0].astype(np.float16), lambda: -1e9),
    ],
)
def test_states_hashes_and_sentinels_give_pythons_value(function):
    x = np.uint32([9, 200, 5, 7])
    assert_same(interpreted("u32[n]", function, x)[0], function(x))


def adapted(x, number):
    return kk.cond(x[0] > 100, lambda: x[0], lambda: number)


def assigned(dtype, value):
    y = kk.zeros(2, dtype)
    y[0] = value
    return y


@pytest.mark.parametrize(
    ("error", "function"),
    [
        (OverflowError, lambda x: np.square(adapted(x, 200))),
        (OverflowError, lambda x: adapted(x, 200) * 2 / 3),
        (ZeroDivisionError, lambda x: 7 // adapted(x, 0)),
        (ZeroDivisionError, lambda x: 6 / over(x, lambda i, s: s - i, 6)),
        (OverflowError, lambda x: x + over(x, lambda i, s: s + i * 50, 0)),
        (OverflowError, lambda x: kk.fori_loop(0, x[0], lambda i, s: np.float32(1), 1e300)),
        (OverflowError, lambda x: kk.cond(x.any(), lambda: np.float32(1), lambda: 1e300)),
        (OverflowError, lambda x: assigned(np.int8, x[0] + 200)),
        (OverflowError, lambda x: assigned(np.uint8, x.shape[0] * 100.0)),
        (ValueError, lambda x: assigned(np.int32, x[0] / x[1])),
    ],
)
def test_a_number_that_would_change_on_its_way_into_a_type_raises(error, function):
    with pytest.raises(error):
        interpreted("u8[n]", function, np.zeros(4, np.uint8))


def test_a_list_is_not_multiplied_where_python_would_repeat_it():
    assert "repeating a list" in refusal("f32[n]", lambda x: [1.0, 2.0] * x.shape[0]).message


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.mean(0) + x.var(ddof=1) + x.size / (x.shape[0] + 1) + x.shape[1] ** 0.5,
        lambda x: kk.fori_loop(0, x.shape[0], lambda i, s: s + (2 * i + 1) * 2**-i / (i + 1), x),
        lambda x: kk.while_loop(lambda s: s[0].max() > 1, lambda s: (s[0] / 2, s[1] + 1), (x, 0)),
        lambda x: kk.fori_loop(0, 200, lambda i, s: s + i, x.astype(np.uint8)),
        lambda x: kk.fori_loop(0, 9, lambda i, s: s + 0.9**i, x),
    ],
)
def test_a_check_that_can_be_proved_is_left_out(function):
    assert traced("f32[m, n]", function).region.find(hlo.Check) == []


def random_formula(chance, depth):
    if depth == 0:
        return chance.choice(["n", "i", "i", str(chance.getrandbits(chance.choice([2, 31, 66])))])
    a, b = (random_formula(chance, chance.randrange(depth)) for _ in range(2))
    forms = "a + b, a - b, a * b, a * b, -a, abs(a), a ** 2, a & b, a ^ b, a >> 3"
    form = chance.choice(
        [
            *forms.split(", "),
            "a // (b + 0 * i)",
            "a % (b + 0 * i)",
            "a << i % 70",
            "(a > b)",
            "(-3) ** (b % 50)",
        ]
    )
    return re.sub(r"\b[ab]\b", lambda name: f"({a if name[0] == 'a' else b})", form)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KERNELKILN_FUZZ_CASES", 20)) // 4))
def test_a_random_formula_gives_pythons_value_or_overflows(seed):
    chance, answers = random.Random(seed), 0
    for _ in range(30):
        text, start = f"i - i + {random_formula(chance, 4)}", chance.choice([0, 1.5])
        formula = eval(f"lambda n, i: {start} + ({text})")
        kernel = traced("u8[n], i64", partial(at_a_counter, formula=formula, start=start))
        for n, i in itertools.product([0, 5, 2**31 + 1, 2**45 - 3], [-(2**62), -7, 0, 2**33 + 9]):
            try:
                (actual,) = interpret(kernel, (long(n), i))
            except OverflowError:
                continue
            except ZeroDivisionError:
                with pytest.raises(ZeroDivisionError):
                    formula(n, i)
                continue
            wanted = formula(n, i)
            assert actual == (pytest.approx(wanted, rel=1e-12) if start else wanted), (text, n, i)
            answers += 1
    assert answers > 30 * 16 / 2


def at_a_counter(x, at, formula, start):
    return kk.fori_loop(at, at + 1, lambda i, _: formula(x.shape[0], i), start)
