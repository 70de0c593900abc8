"""StableHLO text as a spec: the corners of its semantics, compiled."""

import numpy as np
import pytest

import support
from support import assert_same, f32

PROGRAMS = support.ROOT / "tests/frontend/stablehlo/programs.mlir"
LOWEST = -(2**31)


@pytest.fixture(scope="module")
def lib(machine):
    return support.library_on(machine, PROGRAMS)


def i32(*values):
    return np.array(values, np.int32)


def test_integer_ops_have_xlas_corner_cases(lib):
    results = lib.integers(i32(-7, 7, LOWEST, -1, 0), i32(2, 0, -1, 32, 5))
    expected = [
        i32(-3, -1, LOWEST, 0, 0),
        i32(-1, 7, 0, -1, 0),
        i32(2**30 - 2, 7, 0, 0, 0),
        i32(-2, 7, -1, -1, 0),
        i32(30, 3, 1, 32, 0),
        i32(0, 29, 0, 0, 32),
        i32(0, 0, 1, 0, 1),
    ]
    assert_same(np.stack(results), np.stack(expected))


def test_float_ops_tell_the_zeros_apart(lib):
    a, b = f32(0.0, -0.0, -2.5, 0.49999997, np.nan), f32(-0.0, 0.0, -2, np.nan, np.inf)
    larger, sign, rounded, is_before = lib.floats(a, b)
    assert_same(larger, f32(0.0, 0.0, -2, np.nan, np.nan))
    assert_same(sign, f32(0.0, -0.0, -1, 1, np.nan))
    assert_same(rounded, f32(0.0, -0.0, -3, 0, np.nan))
    assert_same(is_before, [False, True, True, True, False])


def test_extents_that_must_agree_are_checked_at_each_call(lib):
    with pytest.raises(ValueError, match="arg1_dim0 and arg0_dim0 must be equal"):
        lib.floats(f32(1, 2), f32(1, 2, 3))


def test_constants_may_be_hexadecimal(lib):
    assert_same(np.stack(lib.constants(f32(10, 20))), f32([11, 22], [-np.inf, 19.75]))


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_a_reductions_initial_value_counts_once(lib, rng, length):
    x = rng.integers(-9, 9, (3, length), np.int32)
    plain, counting = lib.sums(x, np.int32(100))
    assert_same(plain, x.sum(1, np.int32) + 100)
    assert_same(counting, plain + length)


def test_a_gather_clamps_its_indices(lib):
    indices = np.array([1, 3, 2**63, 2**64 - 1], np.uint64)
    assert_same(lib.take(f32(5, 6, 7), indices), f32(6, 7, 7, 7))
    with pytest.raises(ValueError, match="a window of 1 does not fit"):
        lib.take(f32(), indices)


def test_a_scatter_drops_each_window_that_is_partly_out_of_range(lib):
    starts = np.array([[1], [1], [-1], [3], [2**63 - 1], [-(2**63)]])
    x, pairs = f32(0, 0, 0, 0), 2 ** np.arange(12, dtype=np.float32).reshape(6, 2)
    assert_same(lib.add_pairs(x, starts, pairs), f32(0, 1 + 4, 2 + 8, 0))
    assert not x.any()


def test_dynamic_slices_are_pushed_back_inside(lib):
    assert_same(lib.move_pair(f32(1, 2, 3, 4, 5), np.int32(99), np.int32(-3)), f32(4, 5, 3, 4, 5))
    with pytest.raises(ValueError, match="a window of 2 does not fit"):
        lib.move_pair(f32(1), np.int32(0), np.int32(0))


@pytest.mark.parametrize(
    ("turns", "doubles", "factor"), [(3, True, 8), (3, False, -1), (-2, True, 1)]
)
def test_a_loop_may_hold_a_branch(lib, turns, doubles, factor):
    count, result = lib.double_or_negate(f32(1, 2), np.int32(turns), np.bool_(doubles))
    assert count == max(turns, 0)
    assert_same(result, f32(1, 2) * factor)


def test_main_is_named_after_the_file_and_may_stretch_a_dynamic_axis(lib):
    assert_same(lib.programs(f32(7), f32(0, 0, 0)), f32(7, 7, 7))
    assert_same(lib.programs(f32(7, 8), f32(0, 0)), f32(7, 8))
    with pytest.raises(ValueError, match="must be 1 or"):
        lib.programs(f32(7, 8), f32(0, 0, 0))


@pytest.mark.parametrize("toll", [2, -2])
def test_combiners_and_comparators_may_use_values_from_outside(lib, rng, toll):
    x, at = rng.permutation(np.arange(-50, 51, dtype=np.float32)), np.full((101, 1), 3, np.int32)
    total, ordered, scattered = lib.captures(x, np.complex64(toll + 9j), at)
    assert total == 101 * toll
    assert_same(ordered, np.sort(x)[:: np.sign(toll)])
    assert_same(scattered, x + (np.arange(101) == 3) * (101 * total))


def test_the_maximum_of_a_row_tells_the_zeros_apart(lib):
    x = np.where(np.eye(19), 0, -0.0).astype(np.float32)
    for zeros in (x, -x):
        assert_same(np.stack(lib.extremes(zeros)), f32([0.0] * 19, [-0.0] * 19))
