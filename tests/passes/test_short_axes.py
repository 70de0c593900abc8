"""Short axes: unrolled when their extent is static, else packed or transposed."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from support import assert_same

COUNTS = [0, 1, 7, 33, 1500]


@kk.kernel("f32[n, 3], f32[m, 3]")
def distances(a, b):
    return ((a[:, None] - b) ** 2).sum(-1)


@kk.kernel("f32[..., 4]")
def softmax_of_four(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True), x.argmax(-1), x.sum(-1)


@kk.kernel("f64[n, 2], f64[n]")
def forces(place, mass):
    apart = place - place[:, None]
    squared = (apart * apart).sum(-1) + 1
    return (apart * (mass / squared / np.sqrt(squared))[..., None]).sum(1)


@kk.kernel("T[n, 3]", T="u8 i16 i64")
def rotate_channels(x):
    return np.stack([x[:, 1], x[:, 2] + x[:, 0], x[:, 0]], -1)


@kk.kernel("i32[m, 2, n, 2]")
def pool(x):
    return x.max((1, 3))


@kk.kernel("i32[n]")
def overlapping_stores(x):
    y = kk.zeros(x.shape[0] + 1, np.int32)
    y[1:] = x
    y[:-1] = x * 2
    return y


@kk.kernel("T[m, n], T[m, n]", T="u8 i16 f32 f64")
def add(x, y):
    return x + y


def whole_numbers(rng, shape, dtype):
    return rng.integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize("n", COUNTS[:4])
def test_a_sum_over_coordinates_is_right_in_any_layout(lib, rng, n):
    a, b = whole_numbers(rng, (n, 3), "f4"), whole_numbers(rng, (70, 7), "f4")
    for other in (b[:, :3].copy(), b[:, 1:4], b[::-1, ::3], np.asfortranarray(b[:, :3])):
        assert_same(lib.distances(a, other), distances(a, other))


@pytest.mark.parametrize("n", COUNTS)
def test_a_row_of_static_length_keeps_its_meaning(lib, rng, n):
    x = whole_numbers(rng, (2, n, 4), "f4") % 3
    x[0, :1], x[1, :1] = -0.0, [1, np.nan, 2, np.nan]
    actual, expected = lib.softmax_of_four(x), softmax_of_four(x)
    np.testing.assert_allclose(actual[0], expected[0], rtol=1e-6)
    assert_same(actual[1], expected[1])
    assert_same(actual[2], expected[2])


@pytest.mark.parametrize("n", COUNTS[:4])
def test_a_short_sum_within_a_long_one(lib, rng, n):
    place, mass = rng.random((n, 2)), rng.random(n)
    np.testing.assert_allclose(lib.forces(place, mass), forces(place, mass), atol=1e-14)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8"])
def test_interleaved_results_leave_their_neighbours_alone(lib, rng, dtype):
    for n in COUNTS:
        x = whole_numbers(rng, (n, 3), dtype)
        assert_same(lib.rotate_channels(x), rotate_channels(x))
        wider = np.full((n, 5), 77, dtype)
        lib.rotate_channels(x, out=wider[:, 1:4])
        assert_same(wider, np.pad(rotate_channels(x), ((0, 0), (1, 1)), constant_values=77))
        expected = rotate_channels(x)
        assert_same(lib.rotate_channels(x, out=x), expected)


def test_two_short_axes_are_reduced_together(lib, rng):
    x = whole_numbers(rng, (5, 2, 67, 2), "i4")
    assert_same(lib.pool(x), pool(x))


def test_stores_that_overlap_keep_their_order(lib, rng):
    x = whole_numbers(rng, 100, "i4")
    assert_same(lib.overlapping_stores(x), np.append(x * 2, x[-1]))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_transposed_arguments_and_results_of_any_size(lib, rng, dtype):
    sizes = [2, 3, 4, 5, 8, 15, 16, 17, 31, 33, 70, 300]
    for shape in ((m, n) for m in sizes for n in sizes):
        x, y = whole_numbers(rng, (2, *shape), dtype)
        assert_same(lib.add(np.asfortranarray(x), y), x + y)
        assert_same(lib.add(x, y, out=np.empty_like(x, order="F")), x + y)
        assert_same(lib.add(x, np.broadcast_to(y[:, :1], shape)), x + y[:, :1])


@pytest.mark.cpu_only
def test_a_result_larger_than_the_cache_may_have_rows_at_any_alignment(lib, rng):
    x = np.resize(whole_numbers(rng, 1009, "f8"), (4099, 2051))[:, 1:-1]
    out = np.zeros((4099, 2051))
    lib.add(x, x, out=out[:, 1:-1])
    assert np.array_equal(out[:, 1:-1], x + x)
    assert not out[:, [0, -1]].any()


@kk.kernel("T[m, n]", T="u8 f32 f64")
def of_neighbours(x):
    return (x[:, 2:] - x[:, 1:-1] * x[:, :-2]).max(1)


@kk.kernel("T[m, n, 3]", T="u8 f32 f64")
def of_cropped_pixels(x):
    return x[:, 1:, 0] * x[:, 1:, 2] - x[:, 1:, 1]


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("spec", [of_neighbours, of_cropped_pixels])
def test_views_of_one_array_may_share_a_pack(lib, rng, spec, dtype):
    channels = [3] * (spec is of_cropped_pixels)
    for shape in (1, 3), (70, 3), (333, 4), (1500, 7), (131, 19):
        x = whole_numbers(rng, (*shape, *channels), dtype)
        for own in x, x[::-2], x[:, ::-1]:
            assert_same(getattr(lib, spec.__name__)(own), spec(own))


def test_nested_axes_of_many_costly_terms_stay_loops(tmp_path):
    (spec := tmp_path / "nested.py").write_text(
        "import numpy as np\nimport kernelkiln as kk\n"
        "@kk.kernel('f32[n, 12, 12, 12]')\n"
        "def f(x):\n    return np.tanh(np.sin(x).sum(3)).max(2).sum(1)\n"
    )
    (unit,) = read_library("nested", [spec], ["x86-64"], {}).units
    steps = support.lowered_through(unit, "fuse").region.walk()
    assert 1 <= sum(op.name == "math.sin" for op in steps) <= 12 * 12 // 2
