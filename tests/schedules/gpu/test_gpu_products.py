"""A GPU's own kernels for products, with each kind of matrix core and with none.

The inputs are small whole numbers, so that every order of the sums gives the same bits.
"""

import itertools
import json
import re

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view

import kernelkiln as kk
import support
from device_arrays import Gpu, WithInterface
from kernelkiln.cli import main
from support import assert_same

OTHER_CORES = [
    pytest.param(name, marks=[pytest.mark.slow, *[pytest.mark.exhaustive] * (name == "gfx90a")])
    for name in ("gfx1100", "gfx1200", "gfx90a")
]


@kk.kernel("T[..., m, k], T[..., k, n], T[n]", T="f16 bf16")
def dense(x, w, bias):
    return np.maximum(x @ w + bias, 0)


@kk.kernel("T[m, k], i8[k, n], f32[n]", T="i8 u8")
def quantised(x, w, scale):
    sums = x.astype(np.int32) @ w.astype(np.int32)
    return sums.astype(np.float32) * scale, sums > 0


@kk.kernel("f16[m, k], i8[n, g, 16], f16[n, g]")
def dequantised(x, codes, scales):
    return x @ (codes * scales[:, :, None]).reshape(len(codes), -1).T


@kk.kernel("f16[b, h, w, 8], f16[3, 3, 8, f]")
def convolution(image, filters):
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = sliding_window_view(padded, (3, 3), (1, 2))
    return np.einsum("bhwcij,ijcf->bfhw", windows, filters)


@kk.kernel("f32[m, k], bf16[k, n]")
def widened(x, w):
    return (x @ w.astype(np.float32)).T


@kk.kernel("f16[h, t, d], f16[h, s, d], f16[h, s, e]")
def attention(q, k, v):
    scores = (q @ k.mT).astype(np.float32)
    scores = np.where(kk.arange(q.shape[1])[:, None] >= kk.arange(k.shape[1]), scores, -np.inf)
    e = np.exp(scores - scores.max(-1, keepdims=True))
    return (e / e.sum(-1, keepdims=True)).astype(np.float16) @ v + 1


@pytest.fixture(scope="module", params=["cuda", "hip", *OTHER_CORES])
def lib(request):
    return support.library_on(request.param, __file__)


@pytest.fixture(autouse=True)
def gpu(lib):
    yield from Gpu.named(lib.device).without_faults()


@pytest.fixture
def numbers(rng):
    return lambda dtype, *shape: rng.integers(-3, 4, shape).astype(dtype)


def run(gpu, kernel, *arguments, **options):
    """Its result, and the last word and the blocks of each launch."""
    with gpu.driver.launches() as launches:
        result = kernel(*arguments, **options)
    return result, [(name.rpartition("_")[2], blocks) for name, blocks, _ in launches]


def exact_dense(x, w, bias):
    """NumPy's product of bf16 is an f32."""
    product = x.astype(float) @ w.astype(float)
    return np.maximum(product.astype(np.float16 if x.dtype == np.float16 else np.float32) + bias, 0)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (64, 96, 64), (70, 45, 67), (17, 104, 8), (5, 0, 9)])
def test_halves_with_an_epilogue_are_one_launch(lib, gpu, numbers, dtype, sizes):
    m, k, n = sizes
    x, w, bias = numbers(dtype, m, k), numbers(dtype, k, n), numbers(dtype, n)
    for a, b in itertools.product((x, np.asfortranarray(x)), (w, np.asfortranarray(w))):
        result, launches = run(gpu, lib.dense, a, b, bias)
        assert_same(result, exact_dense(x, w, bias))
        assert [name for name, _ in launches] == ["matmul64"]


def test_such_a_product_has_no_temporary(lib, gpu, numbers):
    x, w, bias, out = (
        WithInterface(gpu, numbers(np.float16, *shape))
        for shape in ((9, 40), (40, 24), (24,), (9, 24))
    )
    before = gpu.calls("pool_allocate", "allocate")
    lib.dense(x, w, bias, out=out)
    assert gpu.calls("pool_allocate", "allocate") == before
    assert_same(out.read(), exact_dense(x.read(), w.read(), bias.read()))


def test_any_strides_will_do(lib, numbers):
    x, w = numbers(np.float16, 20, 81)[::-1, 1::2], numbers(np.float16, 41, 33)[1:, :0:-1]
    bias, memory = numbers(np.float16, 64)[::2], np.full((32, 23), 9, np.float16)
    lib.dense(x, w, bias, out=memory[:, 2:22].T)
    assert_same(memory, np.pad(exact_dense(x, w, bias).T, [(0, 0), (2, 1)], constant_values=9))


@pytest.mark.parametrize(
    ("left", "right", "blocks"),
    [((6,), (), 1), ((), (3,), 1), ((2, 3), (2, 3), 6), ((3, 1), (2,), 1), ((2, 1, 2), (3, 1), 2)],
)
def test_a_batch_that_shares_a_factor_shares_its_tiles(lib, gpu, numbers, left, right, blocks):
    x, w = numbers(np.float16, *left, 9, 8), numbers(np.float16, *right, 8, 10)
    bias = numbers(np.float16, 10)
    for a in x, x.mT.copy().mT:
        result, _ = run(gpu, lib.dense, a, w, bias)
        assert_same(result, exact_dense(x, w, bias))
    assert sum(count for _, count in run(gpu, lib.dense, x, w, bias)[1]) == blocks


def test_many_tiles_are_large_ones(lib, gpu, numbers):
    x, w = numbers(np.float16, 64, 70, 41), numbers(np.float16, 64, 41, 136)
    bias = numbers(np.float16, 136)
    result, launches = run(gpu, lib.dense, x, w, bias)
    assert_same(result, exact_dense(x, w, bias))
    assert launches == [("matmul128", 128)]


def test_a_deep_product_is_split(lib, gpu, numbers):
    x, w, bias = (numbers(np.float16, *shape) for shape in ((16, 5001), (5001, 23), (23,)))
    result, launches = run(gpu, lib.dense, x, w, bias)
    assert_same(result, exact_dense(x, w, bias))
    assert launches == [("matmul64", 9), ("join", 4)]


def test_halves_are_summed_in_f32_and_keep_their_specials(lib):
    x, w = np.ones((4, 40), np.float16), np.zeros((40, 4), np.float16)
    x[0, 0], x[1, 39], x[2] = 2048, np.inf, 2.0**-24
    w[:, :2], w[39, 1] = 1, 0
    assert_same(lib.dense(x, w, w[0] * 0), exact_dense(x, w, w[0] * 0))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("sizes", [(3, 5, 2), (66, 144, 32), (33, 131, 70)])
def test_bytes_are_multiplied_as_they_are(lib, gpu, rng, dtype, sizes):
    m, k, n = sizes
    x, w = rng.integers(256, size=(m, k)).astype(dtype), rng.integers(-128, 128, (k, n), np.int8)
    scale = rng.random(n, np.float32)
    for a, b in (x, w), (x, np.asfortranarray(w)), (np.asfortranarray(x), w):
        results, launches = run(gpu, lib.quantised, a, b, scale)
        for actual, expected in zip(results, quantised(x, w, scale), strict=True):
            assert_same(actual, expected)
        assert len(launches) == 1


@pytest.mark.parametrize("sizes", [(3, 16, 5), (20, 80, 70)])
def test_weights_are_dequantised_as_they_are_loaded(lib, gpu, numbers, sizes):
    m, k, n = sizes
    x, scales = numbers(np.float16, m, k), numbers(np.float16, n, k // 16)
    for codes in numbers(np.int8, n, k // 16, 16), numbers(np.int8, 16, k // 16, n).T:
        result, launches = run(gpu, lib.dequantised, x, codes, scales)
        assert_same(result, dequantised(x, codes, scales))
        assert len(launches) == 1


def test_narrow_weights_are_widened_as_they_are_loaded(lib, gpu, numbers):
    x, w = numbers(np.float32, 70, 19), numbers(bfloat16, 19, 24)
    result, launches = run(gpu, lib.widened, x, w)
    assert_same(result, widened(x, w))
    assert len(launches) == 1


@pytest.mark.parametrize(("shape", "features"), [((2, 5, 7), 16), ((1, 9, 1), 3)])
def test_a_convolution_is_a_product(lib, gpu, numbers, shape, features):
    image, filters = numbers(np.float16, *shape, 8), numbers(np.float16, 3, 3, 8, features)
    result, launches = run(gpu, lib.convolution, image, filters)
    assert_same(result, convolution(image, filters))
    assert [name for name, _ in launches][-1] == "matmul64"


@pytest.mark.parametrize(("queries", "turns"), [(5, 1), (256, 1), (530, 3)])
def test_attention_takes_a_block_of_queries_at_a_time(lib, gpu, rng, queries, turns):
    shapes = (2, queries, 8), (2, 270, 8), (2, 270, 5)
    q, k, v = (rng.integers(-2, 3, shape).astype(np.float16) / 2 for shape in shapes)
    result, launches = run(gpu, lib.attention, q, k, v)
    np.testing.assert_allclose(result, attention(q, k, v), atol=2e-3)
    assert [name for name, _ in launches] == ["matmul64", "resident", "matmul64"] * turns
    assert launches[0][1] == 2 * 5 * -(-min(queries, 256) // 64)


def temporary_bytes(capsys, name, **extents):
    words = [f"--extent={own}={size}" for own, size in extents.items()]
    folder = str(support.folder_for("cuda", __file__))
    assert main(["inspect", folder, "--json", "--target=sm_90", "--only", name, *words]) == 0
    (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
    return kernel["variants"][0]["call"]["temporary_bytes"]


def test_a_convolution_stores_its_padded_image_and_no_patches(capsys):
    image = 2 * 66 * 66 * 8 * 2
    assert image <= temporary_bytes(capsys, "convolution", b=2, h=64, w=64, f=16) < 1.1 * image


def test_the_memory_of_attention_is_linear_in_the_length(capsys):
    short, long = (
        temporary_bytes(capsys, "attention", h=1, t=n, s=n, d=8, e=8) for n in (512, 1024)
    )
    assert (short, long) == (256 * 512 * 2, 256 * 1024 * 2)


@pytest.mark.parametrize(
    ("variant", "nvidia", "amd"),
    [
        ("dense_f16", "f32.f16", "f16"),
        ("dense_bf16", "f32.bf16", "bf16"),
        ("quantised_i8", "s32.s8", "i8"),
    ],
)
def test_narrow_factors_go_to_the_matrix_cores(variant, nvidia, amd):
    ptx = (support.folder_for("cuda", __file__) / f"ptx/{variant}.sm_90.ptx").read_text()
    assert all(word in ptx for word in (f"row.col.{nvidia}", "ldmatrix", "cp.async"))
    text = (support.folder_for("hip", __file__) / f"llvm/{variant}.gfx942.ll").read_text()
    assert re.search(rf"call .*amdgcn\.mfma\S*{amd}", text)
