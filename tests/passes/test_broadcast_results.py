"""Results whose `...` differ share one pass when the shapes agree, and are right either way."""

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.dialects import builtin, scf, seq
from support import ROOT, assert_same

SHAPES = [
    [(5, 7), (5, 7), (5, 7)],
    [(1, 5, 7), (5, 7), (1, 1, 5, 7)],
    [(5, 7), (7,), (7,)],
    [(7,), (5, 7), (7,)],
    [(7, 7), (7, 1), (1, 7)],
    [(0, 7), (7,), (7,)],
    [(0, 7), (0, 1), (1, 7)],
    [(0, 7), (0, 1), (0, 7)],
    [(), (), ()],
]


@kk.kernel("i32[...], i32[...], i32[...]")
def momentum(weight, gradient, speed):
    speed = 3 * speed + gradient
    return weight - speed, speed, -gradient


@kk.kernel("i32[..., n], i32[..., n], i32[..., n]")
def totals(x, y, z):
    return x * z, (x * y).sum(-1)


@kk.kernel("i32[..., n], i32[..., n]")
def mirrored(x, y):
    return x[..., ::-1] + x, x + y


@kk.kernel("i32[...], i32[..., n], i32[..., n]")
def scaled_and_summed(scale, y, z):
    return y * scale[..., None], (y * z).sum(-1, dtype=np.int32)


def arrays(rng, shapes):
    return [rng.integers(-99, 99, shape, np.int32) for shape in shapes]


def assert_all_same(results, wanted):
    for result, each in zip(results, wanted, strict=True):
        assert_same(result, each)


@pytest.mark.parametrize("shapes", SHAPES)
def test_each_result_has_the_shape_of_its_own_arguments(lib, rng, shapes):
    points = arrays(rng, shapes)
    assert_all_same(lib.momentum(*points), momentum(*points))
    rows = arrays(rng, [(*shape, 11) for shape in shapes])
    assert_all_same(lib.totals(*rows), totals(*rows))


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_any_result_may_overwrite_any_argument(lib, rng, order):
    given = arrays(rng, [(3, 1001)] * 3)
    wanted, out = momentum(*given), tuple(given[n] for n in order)
    lib.momentum(*given, out=out)
    assert_all_same(out, wanted)


def test_a_broadcast_argument_is_overwritten_once(lib, rng):
    weight, gradient, speed = arrays(rng, [(3, 1001), (1001,), (1001,)])
    wanted, out = momentum(weight, gradient, speed), (weight, speed, gradient)
    lib.momentum(weight, gradient, speed, out=out)
    assert_all_same(out, wanted)


def test_an_argument_is_not_overwritten_while_another_result_reads_it_backwards(lib, rng):
    x, y = arrays(rng, [(3, 1001)] * 2)
    wanted, out = mirrored(x, y), (np.empty_like(x), x)
    lib.mirrored(x, y, out=out)
    assert_all_same(out, wanted)


@pytest.mark.parametrize("shape", [(5, 7), (50, 300), (2, 100_000)])
def test_a_rows_total_is_not_stored_over_what_its_points_still_read(lib, rng, shape):
    scale, y, z = arrays(rng, [shape[:1], shape, shape])
    wanted, out = scaled_and_summed(scale, y, z), (np.empty_like(y), scale)
    lib.scaled_and_summed(scale, y, z, out=out)
    assert_all_same(out, wanted)


def test_the_dispatches_are_joined_unless_that_would_bar_writing_in_place():
    branches = {}
    for unit in read_library("t", [ROOT / __file__], ["x86-64"], {}).units:
        module = builtin.parse_module(unit.text)
        for name in ("simplify", "fuse", "sequence", "plan-buffers", "specialize-broadcast"):
            pipeline.PASSES[name](module)
        regions = [region for choice in module.region.find(scf.If) for region in choice.regions]
        branches[unit.name] = [len(region.find(seq.Dispatch)) for region in regions]
    assert branches == {
        "momentum": [1, 3],
        "totals": [1, 2],
        "mirrored": [],
        "scaled_and_summed": [],
    }
