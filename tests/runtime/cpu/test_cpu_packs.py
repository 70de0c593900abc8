"""The runtime's copies into and out of scratch memory, at the shapes where each takes over."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

pytestmark = pytest.mark.cpu_only

CANARY = 77


@kk.kernel("T[m, n]", T="u8 i32 i64")
def doubled(x):
    return x + x


@kk.kernel("f32[m, n], f32[n], f32[n]")
def normalised(x, gain, bias):
    centred = x - (x * gain).mean(1, keepdims=True)
    return centred * gain + bias


@kk.kernel("f32[m, n], f32[n]")
def squashed(x, bias):
    return np.tanh(x + bias)


@kk.kernel("T[m, n], T[m]", T="i32 i64")
def rescaled(x, factor):
    return x * factor[:, None]


@kk.kernel("T[m, n]", T="i32 i64")
def above_least(x):
    return x - x.min(1, keepdims=True)


@kk.kernel("T[m, n]", T="u8 i16 i32")
def columns(x):
    return x.T + 1


@kk.kernel("u8[h, w, c]")
def to_planes(image):
    return image.transpose(2, 0, 1) + 1


def placed(array, offset):
    """A copy that starts `offset` elements into a cache line, and the memory around it."""
    memory = np.full(array.size + 192, CANARY, array.dtype)
    start = 64 - memory.ctypes.data % 64 // array.itemsize + offset
    view = memory[start : start + array.size].reshape(array.shape)
    view[...] = array
    return view, (memory[:start], memory[start + array.size :])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("width", range(4, 19))
def test_short_rows_are_turned_and_turned_back(lib, rng, dtype, width):
    for rows in (7, 8, 15, 16, 17, 100, 1000):
        x = rng.integers(-(1 << 29), 1 << 29, (rows, width)).astype(dtype)
        out, around = placed(x, 3)
        assert_same(lib.above_least(x, out=out), above_least(x))
        assert_same(lib.doubled(np.asfortranarray(x), out=out), x + x)
        assert_same(lib.doubled(x, out=np.asfortranarray(x)), x + x)
        assert (np.concatenate(around) == CANARY).all()


@pytest.mark.parametrize("channels", [2, 3, 4])
@pytest.mark.parametrize("width", [31, 63, 64, 65, 129, 1000])
def test_pixels_are_split_and_joined(lib, rng, channels, width):
    image = rng.integers(0, 256, (3, width + 1, channels), np.uint8)[:, 1:]
    assert_same(lib.to_planes(image), to_planes(image))
    planes = np.ascontiguousarray(image[0].T)
    out, around = placed(image[0], 5)
    lib.doubled(planes, out=out.T)
    assert_same(out, image[0] * 2)
    assert (np.concatenate(around) == CANARY).all()


@pytest.mark.parametrize("width", [130, 500, 1024])
def test_a_row_that_is_copied_to_align_it_changes_no_bit(lib, rng, width):
    x = rng.standard_normal((400, width), np.float32)
    vectors = rng.standard_normal((2, width), np.float32)
    results = []
    for offset in (0, 1, 4):
        gain, bias = (placed(vector, offset)[0] for vector in vectors)
        results.append(np.stack([lib.normalised(x, gain, bias), lib.squashed(x, bias)]))
        assert_same(results[-1], results[0])
    expected = [normalised(x, *vectors), squashed(x, vectors[1])]
    np.testing.assert_allclose(results[0], expected, atol=1e-5)


@pytest.mark.parametrize("width", [7, 8, 15, 16, 31, 33, 100, 127, 128])
def test_rows_keep_their_own_values_whether_or_not_they_are_laid_end_to_end(lib, rng, width):
    x = rng.standard_normal((60_000 // width, width), np.float32)
    assert_same(lib.squashed(x, x[0])[-3:], lib.squashed(x[-3:], x[0]))
    np.testing.assert_allclose(lib.squashed(x, x[0]), squashed(x, x[0]), atol=1e-6)
    for dtype in (np.int32, np.int64):
        whole = (x * 1000).astype(dtype)
        assert_same(lib.rescaled(whole, whole[:, 0]), rescaled(whole, whole[:, 0]))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
@pytest.mark.parametrize("count", [33, 36, 48, 1001])
def test_rows_shorter_than_a_block_are_transposed(lib, rng, dtype, count):
    most = 16 // np.dtype(dtype).itemsize
    for length in range(2, most):
        for pitch in length, length + 1, most + 1:
            x = rng.integers(0, 255, (count, pitch)).astype(dtype)[:, :length]
            out = np.empty((length, count), dtype)
            assert_same(lib.columns(x, out=out), x.T + 1)
