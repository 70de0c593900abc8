"""A step that keeps the order may follow the minimum or maximum, and gives the same result."""

import numpy as np

import kernelkiln as kk

STEPS = [
    np.sqrt,
    lambda x: np.sqrt(x * 3) / 7 - 0.1,
    lambda x: 1e30 + 1e20 * x,
    lambda x: 2 - x,
    lambda x: 2 / x,
    lambda x: x * -3,
    lambda x: x * 0,
    lambda x: x * np.inf,
    lambda x: x - np.inf,
]


@kk.kernel("f32[m, n]")
def extremes(x):
    return tuple(reduce(step(x), 1) for step in STEPS for reduce in (np.min, np.max))


@kk.kernel("f32[m, n]")
def extremes_with_a_start(x):
    return (x * 2).min(1, initial=3), (x + 5).max(1, initial=7)


def test_every_step_gives_numpys_extremes(lib, rng):
    x = rng.choice(np.float32([0, 0.3, 4, 9, 1e30]), (64, 20))
    x[:, 7] = rng.choice(np.float32([-1, 2, np.nan, np.inf, -np.inf]), 64)
    x[0], x[1] = np.inf, 2
    for spec in extremes, extremes_with_a_start:
        with np.errstate(all="ignore"):
            expected = spec(x)
        for pair in zip(getattr(lib, spec.__name__)(x), expected, strict=True):
            # Of two zeros, an extreme may be either.
            np.testing.assert_array_equal(*pair, strict=True)
