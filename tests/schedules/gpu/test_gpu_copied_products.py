"""Products whose factors NVIDIA's GPUs copy straight into shared memory, for `mma` and `wgmma`.

The inputs are small whole numbers, so that every order of the sums gives the same bits.
"""

import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view

import kernelkiln as kk
import support
from device_arrays import Gpu
from support import assert_same

pytestmark = pytest.mark.slow


@kk.kernel("T[..., m, k], T[..., k, n], T[n], T[m]", T="f16 bf16")
def dense(x, w, bias, scale):
    return (x @ w + bias) * scale[:, None]


@kk.kernel("T[..., m, k], i8[..., k, n]", T="i8 u8")
def of_bytes(x, w):
    return x.astype(np.int32) @ w.astype(np.int32)


@kk.kernel("f16[b, h, w, c], f16[3, 3, c, f]")
def convolution(image, filters):
    return np.einsum("bhwcij,ijcf->bhwf", sliding_window_view(image, (3, 3), (1, 2)), filters)


@pytest.fixture(scope="module")
def both():
    """The newer target runs, of two that could."""
    return support.load_on("cuda", support.build(__file__, ("sm_80", "sm_90a")))


@pytest.fixture(autouse=True)
def gpu():
    yield from Gpu.named("cuda").without_faults()


@pytest.fixture
def numbers(rng):
    return lambda dtype, *shape: rng.integers(-2, 3, shape).astype(dtype)


def run(gpu, kernel, *arguments, **options):
    """Its result, and the last word of each launch."""
    with gpu.driver.launches() as launches:
        result = kernel(*arguments, **options)
    return result, [name.rpartition("_")[2] for name, _, _ in launches]


def either_way(*factors):
    return itertools.product(*((own, own.mT.copy().mT) for own in factors))


def exact_dense(x, w, bias, scale):
    """NumPy's product of bf16 is an f32."""
    product = x.astype(float) @ w.astype(float)
    return (product.astype(np.float16 if x.dtype == np.float16 else np.float32) + bias) * scale[
        :, None
    ]


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("sizes", [(136, 328, 264), (72, 8, 72)])
def test_wgmma_takes_factors_that_lie_either_way(both, gpu, numbers, dtype, sizes):
    m, k, n = sizes
    x, w, *rest = (numbers(dtype, *shape) for shape in ((m, k), (k, n), (n,), (m,)))
    for a, b in either_way(x, w):
        result, launches = run(gpu, both.dense, a, b, *rest)
        assert_same(result, exact_dense(x, w, *rest))
        assert launches == ["wgmma"]


def test_an_older_gpu_takes_the_older_image(both, gpu, numbers):
    x, w, *rest = (numbers(np.float16, *s) for s in ((128, 72, 72), (128, 72, 72), (72,), (72,)))
    for a, b in either_way(x, w):
        result, launches = run(gpu, both.dense, a, b, *rest, device="cuda:2")
        assert_same(result, exact_dense(x, w, *rest))
        assert launches == ["mma"]


@pytest.mark.parametrize(("left", "right"), [((3,), ()), ((), (3,)), ((2, 1), (2,)), ((2,), (2,))])
def test_a_batch_may_lengthen_either_side(both, gpu, numbers, left, right):
    shapes = (*left, 72, 24), (*right, 24, 80), (80,), (72,)
    x, w, *rest = (numbers(np.float16, *shape) for shape in shapes)
    for a, b in either_way(x, w):
        assert_same(both.dense(a, b, *rest), exact_dense(x, w, *rest))


@pytest.mark.parametrize("sizes", [(72, 20, 72), (72, 24, 76), (70, 24, 72)])
def test_what_lies_past_an_edge_is_not_multiplied(both, numbers, sizes):
    m, k, n = sizes
    rest = numbers(np.float16, n), numbers(np.float16, m)
    for x, w in either_way(*np.full((2, 80, 80), np.nan, np.float16)):
        x, w = x[:m, :k], w[:k, :n]
        x[...], w[...] = numbers(np.float16, m, k), numbers(np.float16, k, n)
        assert_same(both.dense(x, w, *rest), exact_dense(x, w, *rest))


def test_a_deep_product_is_split(both, gpu, numbers):
    arguments = [numbers(np.float16, *s) for s in ((17, 2056), (2056, 72), (72,), (17,))]
    result, launches = run(gpu, both.dense, *arguments)
    assert_same(result, exact_dense(*arguments))
    assert launches == ["wgmma", "join"]


@pytest.mark.parametrize(
    ("dtype", "batch", "kernel"), [(np.int8, 1, "wgmma"), (np.uint8, 128, "mma")]
)
def test_bytes_are_copied_if_they_lie_along_the_depth(both, gpu, rng, dtype, batch, kernel):
    x = rng.integers(256, size=(batch, 67, 144)).astype(dtype)
    w = rng.integers(-128, 128, (batch, 68, 144), np.int8).mT
    result, launches = run(gpu, both.of_bytes, x, w)
    assert_same(result, of_bytes(x, w))
    assert launches == [kernel]


@pytest.mark.parametrize(("channels", "kernel"), [(24, "wgmma"), (3, "matmul64")])
def test_the_windows_of_a_convolution_are_copied(both, gpu, numbers, channels, kernel):
    image = numbers(np.float16, 2, 11, 13, channels)
    filters = numbers(np.float16, 3, 3, channels, 72)
    result, launches = run(gpu, both.convolution, image, filters)
    assert_same(result, convolution(image, filters))
    assert launches[-1] == kernel
