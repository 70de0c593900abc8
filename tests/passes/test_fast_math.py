"""`fast_math` loosens the spec's own arithmetic. A math function by itself keeps its bound."""

import random

import numpy as np
import pytest
import scipy.special
from tools.accuracy import FUNCTIONS, ulps

import kernelkiln as kk
from support import assert_same

# Each rests on roundings that reassociation would remove.
NAMES = ("exp", "expm1", "log1p", "sin", "arcsinh")


@kk.kernel("f32[n]", fast_math=True, unroll_factors=1)
def amid_arithmetic(x):
    return [2 * getattr(np, name)(x + 0.5) for name in NAMES]


@kk.kernel("T[n], T[n]", T="f32 f64", fast_math=True, unroll_factors=1)
def beside_one(x, y):
    return np.tanh(x) + 1, 1 - np.tanh(y), 1 + kk.erf(x), 1 - kk.erf(y)


@kk.kernel("c64[n], c64[n]", fast_math=True, unroll_factors=1)
def product(z, w):
    return z * w


@kk.kernel("f32[m, n]", fast_math=True)
def unit_rows(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True))


@kk.kernel("f32[n]", fast_math=True, unroll_factors=1)
def extreme_constants(x):
    return x * 1e30 * 1e30, x / 1e-40, x * 4 / 4, x / 0.0, 3 * (2 / (x * 1e30))


STEPS = [
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: a + b,
    lambda a, b: 5 * a * b - a * b / 3,
    lambda a, b: a - a * b / (1 + b),
    lambda a, b: 2 / a * b,
]
SEEDS = range(6)


def program(seed):
    def compute(x, rows, columns, scalar):
        chance = random.Random(seed)
        values = [x, rows[:, None], columns, scalar, x.sum(1, keepdims=True) / 50]
        for _ in range(8):
            values.append(chance.choice(STEPS)(*chance.sample(values, 2)))
        return x * values[-1] / values[-2] + values[-3] * values[-4]

    return kk.kernel("f64[m, n], f64[m], f64[n], f64", fast_math=True, unroll_factors=1)(compute)


globals().update({f"program_{seed}": program(seed) for seed in SEEDS})


@pytest.mark.parametrize("seed", SEEDS)
def test_regrouped_products_keep_their_values(lib, rng, seed):
    arguments = *(rng.uniform(0.5, 2, shape) for shape in ((5, 37), 5, 37)), 1.25
    actual = getattr(lib, f"program_{seed}")(*arguments)
    np.testing.assert_allclose(actual, program(seed)(*arguments), rtol=1e-11)


def test_constants_are_not_folded_into_one_that_overflows(lib):
    x = np.float32([1e-35, -3e-33])
    np.testing.assert_allclose(lib.extreme_constants(x), extreme_constants(x), rtol=1e-6)


@pytest.mark.cpu_only
def test_a_row_gets_the_same_bits_in_a_main_loop_and_in_a_tail(lib, rng):
    x = np.asfortranarray(rng.standard_normal((640, 5), np.float32))
    in_tails = np.concatenate([lib.unit_rows(x[start : start + 20]) for start in range(0, 640, 20)])
    assert_same(lib.unit_rows(x), in_tails)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tanh_and_erf_beside_one_are_off_by_at_most_four_epsilons(lib, dtype):
    x = np.concatenate([*FUNCTIONS["tanh"].samples(dtype, 20_000), np.linspace(-5, 5, 20_000)])
    x = x.astype(dtype)
    tanh, erf = np.tanh(x.astype(np.longdouble)), scipy.special.erf(x.astype(float))
    sums = 1 + tanh, 1 - tanh, 1 + erf, 1 - erf
    for actual, exact in zip(lib.beside_one(x, x), sums, strict=True):
        assert abs(actual - exact).max() <= 4 * np.finfo(dtype).eps
        assert actual.min() >= 0
        assert actual.max() <= 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tanh_and_erf_beside_one_reach_their_limits_exactly(lib, dtype):
    x = np.array([-np.inf, -1e30, -400, 0, 400, 1e30, np.inf, np.nan], dtype)
    for actual in lib.beside_one(x, -x):
        assert_same(actual, np.array([0, 0, 0, 1, 2, 2, 2, np.nan], dtype))


def test_a_complex_product_is_still_right(lib, rng):
    z, w = rng.normal(size=(2, 202)).astype(np.float32).view(np.complex64)
    np.testing.assert_allclose(lib.product(z, w), z.astype(complex) * w, rtol=2**-22)


def test_math_functions_keep_their_bounds_and_special_values(lib):
    (x,) = FUNCTIONS["sin"].samples(np.float32, 20_000)
    x[:4] = np.inf, -np.inf, np.nan, -1.5
    for name, actual in zip(NAMES, lib.amid_arithmetic(x), strict=True):
        assert ulps(actual, 2 * FUNCTIONS[name].in_wider_type(x + 0.5)).max() <= 2, name
