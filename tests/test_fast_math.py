"""`fast_math` loosens the spec's own arithmetic, and nothing inside a math function."""

import numpy as np
from tools.accuracy import FUNCTIONS, ulps

import kernelkiln as kk

# Each rests on roundings that reassociation would remove.
NAMES = ("exp", "expm1", "log1p", "sin", "arcsinh")


@kk.kernel("f32[n]", fast_math=True, unroll_factors=1)
def amid_arithmetic(x):
    return [2 * getattr(np, name)(x + 0.5) for name in NAMES]


def test_math_functions_keep_their_bounds_and_special_values(lib):
    (x,) = FUNCTIONS["sin"].samples(np.float32, 20_000)
    x[:4] = np.inf, -np.inf, np.nan, -1.5
    for name, actual in zip(NAMES, lib.amid_arithmetic(x), strict=True):
        assert ulps(actual, 2 * FUNCTIONS[name].in_wider_type(x + 0.5)).max() <= 2, name
