"""The sweep over every f32 misses no wrong result, although it estimates most exact values."""

import numpy as np
import pytest
from tools import screen_kernels, sweep
from tools.accuracy import FUNCTIONS

import support

CASES = [
    ("exp", 70.0), ("exp", -100.0), ("exp", 1e30), ("log", 1.0), ("log", 1e-40), ("log", -3.0),
    ("tanh", 50.0), ("sin", -1e25), ("cos", 3.0), ("tan", 1e5), ("lgamma", -2.5), ("erf", np.nan),
]  # fmt: skip


@pytest.fixture(scope="module")
def screens():
    return support.library_on(support.LEVELS[0], screen_kernels.__file__)


def blocks_around(x):
    return sweep.Blocks.of(int(np.float32(x).view(np.uint32)) >> 23, stride=61)


@pytest.mark.parametrize(("name", "near"), CASES)
def test_one_wrong_result_is_found_and_measured(screens, name, near, rng):
    function, blocks = FUNCTIONS[name], blocks_around(near)
    inputs = blocks.inputs().ravel()
    chosen = rng.choice(inputs).view(np.uint32)

    def rounded(x):
        return function.in_wider_type(x).astype(np.float32)

    def spoilt(x):
        y = rounded(x)
        wrong = np.where(np.isfinite(y), np.nextafter(np.nextafter(y, -np.inf), -np.inf), 1)
        return np.where(x.view(np.uint32) == chosen, wrong, y)

    expected = function.worst_error(spoilt(inputs), function.in_wider_type(inputs), inputs)
    assert expected > 0.6
    assert sweep.worst_errors(function, [rounded, spoilt], screens, blocks) == [0.501, expected]


def test_the_blocks_hold_each_bit_pattern_once():
    starts = np.concatenate([sweep.Blocks.of(n).first_bits for n in range(sweep.BINADES)])
    np.testing.assert_array_equal(starts, np.arange(0, 1 << 32, sweep.BLOCK))
    last = sweep.Blocks.of(sweep.BINADES - 1).inputs(-1).view(np.uint32)
    np.testing.assert_array_equal(last, np.arange((1 << 32) - sweep.BLOCK, 1 << 32))
