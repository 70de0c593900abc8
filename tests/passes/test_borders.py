"""Rolls and pads, which the CPU runs as views of a few stretches."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.plans import Planner
from kernelkiln.build.library import read_library
from kernelkiln.dialects import fuse
from support import assert_same

SHAPES = [(1, 1), (1, 40), (2, 3), (5, 2), (37, 70)]


def _around(p):
    return p[:-2, 1:-1] + 2 * p[2:, 1:-1] + 4 * p[1:-1, :-2] + 8 * p[1:-1, 2:]


@kk.kernel("f32[h, w]")
def padded_stencil(x):
    return _around(np.pad(x, 1, mode="edge")) + _around(np.pad(x, 1, constant_values=3))


@kk.kernel("i16[h, w]")
def wide_pads(x):
    modes = "wrap", "reflect", "symmetric"
    return tuple(np.pad(x, ((4, 1), (3, 7)), mode=mode) + k for k, mode in enumerate(modes))


@kk.kernel("f32[..., h, w], i64")
def rolled(x, shift):
    return np.roll(x, shift, -1) - 2 * np.roll(x, (1, -3), (-2, -1))[..., ::-1]


@kk.kernel("f32[h, w]")
def sums_of_rolled(x):
    y = x * np.roll(x, (1, 2), (0, 1))
    return (x * np.roll(x, 1, 0)).sum(1), y.sum(0)


@kk.kernel("f64[h, w]")
def framed(x):
    return np.pad(x, ((2, 0), (1, 3))) + 1


def image(rng, shape, dtype=np.float32):
    return rng.integers(-9, 9, shape).astype(dtype)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", SHAPES)
def test_borders_of_any_shape(lib, rng, shape, order):
    x = np.asarray(image(rng, shape), order=order)
    assert_same(lib.padded_stencil(x), padded_stencil(x))
    for got, wanted in (
        *zip(lib.wide_pads(x.astype(np.int16)), wide_pads(x.astype(np.int16)), strict=True),
        *zip(lib.sums_of_rolled(x), sums_of_rolled(x), strict=True),
    ):
        assert_same(got, wanted)
    for shift in 0, 1, -2, 75:
        assert_same(lib.rolled(x, shift), rolled(x, shift))


def test_leading_axes_are_not_cut(lib, rng):
    x = image(rng, (2, 3, 4, 9))[:, ::-1]
    assert_same(lib.rolled(x, 4), rolled(x, 4))


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (4, 0), (3, 3)])
def test_the_frame_of_an_empty_array_reads_none_of_it(lib, shape):
    assert_same(lib.framed(np.ones(shape)), framed(np.ones(shape)))


@pytest.mark.cpu_only
def test_a_padded_array_is_neither_stored_nor_gathered(rng):
    folder, x = support.build(__file__), image(rng, (37, 70))
    plans = Planner(folder).watch(lambda: kk.load(folder).padded_stencil(x)).plans
    assert sum(plan["uses"] for plan in plans) == 9
    assert {array["access"] for plan in plans for array in plan["arrays"]} == {"read", "write"}


@kk.kernel("f32[h, w]")
def shifted_misses(x):
    padded = np.pad(x, ((0, 0), (1, 1)), mode="edge")
    return tuple(abs(x - padded[:, at : at + x.shape[1]]).sum(1) for at in range(3))


def test_sums_over_the_shifts_of_a_pad_store_only_the_pad(request):
    units = read_library("t", [request.path], ["x86-64"], {}).units
    (unit,) = (own for own in units if own.name == "shifted_misses")
    regions = support.lowered_through(unit, "fuse").region.find(fuse.Fused)
    assert [len(region.results) for region in regions] == [1, 3]


@kk.kernel("f32[h, w], i64")
def relaxed(u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = _around(u) % 64
        u[-1:] += 1
    return u


@kk.kernel("f32[h, w]")
def interiors(u):
    twice, fresh = u * 2, np.full_like(u, 5)
    for _ in range(2):
        twice[1:-1, 1:-1] = _around(twice)
    fresh[2:, :-1] = u[:-2, 1:]
    return twice, fresh


@pytest.mark.parametrize("shape", [(0, 4), *SHAPES, (3, 3)])
def test_a_frame_keeps_its_values_while_the_interior_changes(lib, rng, shape):
    u = image(rng, shape)
    for steps in range(4):
        assert_same(lib.relaxed(u, steps), relaxed(u, steps))
    for got, wanted in zip(lib.interiors(u), interiors(u), strict=True):
        assert_same(got, wanted)


@kk.kernel("f32[n], f32[k]")
def decimated(x, taps):
    return np.convolve(x, taps, "valid")[::3], np.correlate(x, taps, "valid")[::-2]


@pytest.mark.parametrize(("length", "taps"), [(1, 1), (3, 7), (100, 33)])
def test_only_the_sampled_sums_are_taken(lib, rng, length, taps):
    arguments = image(rng, length), image(rng, taps)
    for got, wanted in zip(lib.decimated(*arguments), decimated(*arguments), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@kk.kernel("f32[3, h, w]")
def streamed(f):
    total = np.sqrt(f.sum(0) ** 2)
    return np.stack([np.roll(f[k] * total, (k - 1, k), (0, 1)) for k in range(3)])


@pytest.mark.cpu_only
def test_the_tables_of_several_rolls_are_computed_in_one_pass(lib, rng):
    folder, f = support.build(__file__), image(rng, (3, 37, 70))
    np.testing.assert_array_equal(lib.streamed(f), streamed(f), strict=True)
    first, *_ = Planner(folder).watch(lambda: kk.load(folder).streamed(f)).plans
    assert sum(array["access"] == "write" for array in first["arrays"]) == 3
