"""Matrix products, at every edge of their blocks and with any strides.

Small whole numbers make every sum exact, so the results can be compared to the bit.
"""

import itertools

import ml_dtypes
import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same

each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=["f32", "f64"])
each_type = pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])


@kk.kernel("T[..., m, k], T[..., k, n]", T="f32 f64 i32")
def product(a, b):
    return a @ b


@kk.kernel("f32[..., t, d], f32[d, d], f32[d]")
def layers(x, weights, bias):
    """They share a kernel, since each kernel compiles its own GPU tiles."""
    hidden = np.maximum(x @ weights + bias, 0) @ weights.T
    read_again = weights @ weights
    read_transposed = read_again @ weights
    halves = x.astype(ml_dtypes.bfloat16) @ weights.astype(ml_dtypes.bfloat16)
    return (
        hidden @ x.mT,
        hidden[..., 1:, :] @ weights[:, ::2],
        x[..., 0, :] @ weights - bias,
        read_again + 1,
        read_transposed + read_transposed.T,
        halves.astype(np.float32),
    )


@kk.kernel("f32[..., m, k], f32[k, n], f32[..., m, n], i8[m], f32")
def with_epilogue(a, b, residual, per_row, scale):
    total = (a @ b) * scale + residual + per_row[:, None]
    return total > 0, total


@kk.kernel("f32[b, t, h, e], f32[b, h, t, t], i64[t, t]")
def rearranged(values, weights, counts):
    """Each product goes to its place with its axes in another order."""
    mixed = np.einsum("bhqk,bkhe->bqhe", weights, values)
    ramp = np.broadcast_to(kk.arange(counts.shape[0]), counts.shape)
    return mixed.reshape(*mixed.shape[:2], -1), (ramp @ counts).T - counts


@kk.kernel("f32[m, k], f32[k, n], f32[m, n], f32[n, m]")
def accumulated(a, b, c, turned):
    c -= a @ b
    turned += (a @ b[:, ::-1]).T


def whole(rng, shape, dtype=np.float32):
    return rng.integers(-4, 5, shape).astype(dtype)


def exact(a, b):
    return (a.astype(np.int64) @ b.astype(np.int64)).astype(a.dtype)


def layouts(x):
    """The same matrix by rows, by columns, backward, and with gaps."""
    spaced = np.zeros((2 * x.shape[0], 3 * x.shape[1]), x.dtype)[::2, ::3]
    spaced[...] = x
    return x.copy(), x.T.copy().T, x[::-1, ::-1].copy()[::-1, ::-1], spaced


@pytest.mark.parametrize("sizes", [(7, 0, 9), (1, 5, 70), (13, 520, 3), (30, 9, 75)])
def test_a_product_is_added_to_an_array_of_any_strides(lib, rng, sizes):
    m, k, n = sizes
    a, b, c = whole(rng, (m, k)), whole(rng, (k, n)), whole(rng, (m, n))
    for given, turned in zip(layouts(c), layouts(c.T), strict=True):
        lib.accumulated(a, b, given, turned)
        assert_same(given, c - exact(a, b))
        assert_same(turned, c.T + exact(a, b[:, ::-1]).T)


@each_type
def test_every_edge_of_a_block_is_right(lib, dtype, rng):
    sizes = [(m, 5, n) for m, n in itertools.product((1, 5, 6, 13), (1, 3, 8, 17, 64, 75))]
    sizes += [(7, k, 19) for k in (1, 3, 4, 8, 9, 511, 512, 513, 1027)]
    for m, k, n in [*sizes, (65, 9, 129), (3, 2, 700), (700, 2, 3)]:
        a, b = whole(rng, (m, k), dtype), whole(rng, (k, n), dtype)
        assert_same(lib.product(a, b), exact(a, b))


@each_type
def test_factors_and_result_may_have_any_strides(lib, dtype, rng):
    a, b = whole(rng, (14, 260), dtype), whole(rng, (260, 37), dtype)
    outs = layouts(np.zeros((14, 37), dtype))
    for (i, left), (j, right) in itertools.product(enumerate(layouts(a)), enumerate(layouts(b))):
        out = outs[(i + j) % 4]
        out[...] = 9999
        lib.product(left, right, out=out)
        assert_same(out, exact(a, b))
    repeated = np.broadcast_to(a[:1], a.shape), np.broadcast_to(b[:, :1], b.shape)
    assert_same(lib.product(*repeated), exact(*repeated))


@pytest.mark.parametrize(
    ("left", "right"),
    [((5,), (5,)), ((5,), ()), ((), (5,)), ((2, 1, 3, 1), (4, 1, 2)), ((2, 3), (2, 1)), ((1,), ())],
)
def test_batch_axes_broadcast(lib, rng, left, right):
    for m in (1, 7):
        a, b = whole(rng, (*left, m, 9)), whole(rng, (*right, 9, 10))
        assert_same(lib.product(a, b), exact(a, b))
        out = np.empty_like(exact(a, b).mT, order="C").mT
        assert_same(lib.product(a[..., ::-1, :], b, out=out), exact(a[..., ::-1, :], b))


@pytest.mark.cpu_only
@each_type
def test_thin_products_are_right_with_any_strides(lib, dtype, rng):
    """They take dots, a lone row, or b in place, and each has blocks of its own depth."""
    sizes = [(1, 70, 600), (3, 70, 300), (16, 45, 530), (200, 33, 40), (1, 2100, 1), (13, 1100, 3)]
    for m, k, n in sizes + [size[::-1] for size in sizes]:
        a, b = whole(rng, (m, k), dtype), whole(rng, (k, n), dtype)
        expected = exact(a, b)
        for left, right, out in itertools.product(layouts(a), layouts(b), layouts(expected)[:2]):
            out[...] = 9999
            assert_same(lib.product(left, right, out=out), expected)


@pytest.mark.cpu_only
def test_a_factor_may_be_too_deep_to_keep_packed_or_too_large_for_the_caches(lib, rng):
    for m, k, n in ((20, 70_000, 17), (1, 2100, 2048)):
        a, b = whole(rng, (m, k)), whole(rng, (k, n))
        assert_same(lib.product(a, b), a @ b)


@pytest.mark.cpu_only
def test_a_packed_factor_is_used_again_only_for_the_same_columns(lib, rng):
    a, column = whole(rng, (3, 100, 600))[:, 1:], whole(rng, (600, 1))
    for b in (np.broadcast_to(column, (600, 300)), whole(rng, (600, 300))):
        assert_same(lib.product(a, b), a @ b)


def test_a_batch_axis_may_continue_the_columns(lib, rng):
    a, b = whole(rng, (7, 9)), whole(rng, (9, 5, 6)).swapaxes(0, 1)
    out = np.zeros((7, 5, 6), np.float32).swapaxes(0, 1)
    assert_same(lib.product(a, b, out=out), exact(a, b))


def test_a_product_is_written_straight_to_a_transposed_place(lib, rng):
    arguments = (
        whole(rng, (2, 9, 3, 10)),
        whole(rng, (2, 3, 9, 9)),
        rng.integers(2**62, size=(9, 9)),
    )
    for actual, expected in zip(lib.rearranged(*arguments), rearranged(*arguments), strict=True):
        assert_same(actual, expected)


def test_many_large_tiles_and_many_threads_cover_the_result(lib, rng):
    for left, right in (((33, 130, 9), (33, 9, 131)), ((301, 70), (70, 530))):
        a, b = whole(rng, left), whole(rng, right)
        assert_same(lib.product(a, b), exact(a, b))


def test_an_empty_sum_is_zero_and_an_empty_result_is_left_alone(lib):
    out = np.full((7, 20), np.nan, np.float32)
    lib.product(np.ones((7, 0), np.float32), np.ones((0, 20), np.float32), out=out)
    assert_same(out, np.zeros_like(out))
    for left, right in (((0, 3), (3, 4)), ((2, 3), (3, 0)), ((0, 2, 3), (3, 4))):
        a, b = np.ones(left, np.float32), np.ones(right, np.float32)
        assert_same(lib.product(a, b), a @ b)


def test_an_infinity_reaches_only_its_own_row_and_column(lib):
    a, b = np.ones((7, 9), np.float32), np.ones((9, 11), np.float32)
    a[-1, -1], b[-1, -1] = np.inf, np.inf
    assert_same(lib.product(a, b), (a[:, :, None] * b).sum(1))


def test_the_result_may_overwrite_a_factor(lib, rng):
    a, b = whole(rng, (40, 40)), whole(rng, (40, 40))
    expected = exact(a, b)
    assert_same(lib.product(a, b, out=a), expected)


@pytest.mark.parametrize(("m", "k", "n"), [(7, 0, 19), (13, 256, 3), (20, 300, 290), (1, 5, 1)])
def test_an_epilogue_takes_any_strides_and_runs_once(lib, rng, m, k, n):
    a, b, residual = whole(rng, (m, k)), whole(rng, (k, n)), whole(rng, (m, n))
    per_row = whole(rng, m, np.int8)
    expected = with_epilogue(a, b, residual, per_row, np.float32(2))
    outs = zip(*(layouts(np.zeros_like(each)) for each in expected), strict=True)
    for added, out in zip(layouts(residual)[::-1], outs, strict=True):
        lib.with_epilogue(a, b, added, per_row, 2.0, out=out)
        assert_same(out[0], expected[0])
        np.testing.assert_array_equal(out[1], expected[1])
    lib.with_epilogue(a, b, residual, per_row, 2.0, out=(out[0], residual))
    np.testing.assert_array_equal(residual, expected[1])


def test_an_epilogue_follows_the_batch(lib, rng):
    b, per_row = whole(rng, (9, 10)), whole(rng, 4, np.int8)
    for left, added in (((3, 2), (3, 2)), ((3, 2), (2,)), ((2,), (3, 1))):
        arguments = whole(rng, (*left, 4, 9)), b, whole(rng, (*added, 4, 10)), per_row, 1.0
        np.testing.assert_array_equal(
            lib.with_epilogue(*arguments)[1], with_epilogue(*arguments)[1]
        )


def test_halves_are_summed_in_f32(lib):
    ones = np.ones((300, 300), np.float32)
    assert_same(lib.layers(ones[:2], ones, ones[0])[-1], 300 * ones[:2])


def test_products_chain_with_views_and_fused_code(lib, rng):
    stack, *others = whole(rng, (2, 5, 9, 14)), whole(rng, (14, 14)), whole(rng, 14)
    for x in (stack, stack[:, ::2], stack[0, 0]):
        for actual, expected in zip(lib.layers(x, *others), layers(x, *others), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


@each_float
def test_rounding_errors_stay_small(lib, dtype, rng):
    a, b = rng.random((9, 600), dtype), rng.random((600, 21), dtype)
    expected = (a.astype(np.longdouble) @ b).astype(float)
    np.testing.assert_allclose(lib.product(a, b), expected, 20 * np.finfo(dtype).eps)


@pytest.mark.gpu_only
def test_a_gpu_gets_large_tiles_for_large_products_and_one_tile_for_a_stack(lib, machine, rng):
    with support.driver(machine).launches() as seen:
        lib.product(whole(rng, (32, 129, 1)), whole(rng, (32, 1, 129)))
        lib.product(whole(rng, (50, 1, 3)), whole(rng, (3, 4)))
    launches = [(kernel.rpartition("_")[2], blocks) for kernel, blocks, _ in seen]
    assert launches == [("matmul128", 128), ("matmul64", 1)]


@pytest.mark.parametrize(("m", "n"), [(150, 290), (1, 900), (900, 2), (16, 300)])
def test_the_bits_do_not_depend_on_the_threads(rng, m, n):
    a, b = rng.random((m, 1100), np.float32), rng.random((1100, n), np.float32)
    alone, shared = (
        support.load_with(support.build(__file__), KERNELKILN_NUM_THREADS=n) for n in "15"
    )
    for left, right in zip(layouts(a), layouts(b), strict=True):
        assert_same(shared.product(left, right), alone.product(left, right))


@pytest.mark.cpu_only
def test_the_bits_of_a_product_that_is_not_thin_do_not_depend_on_strides(lib, rng):
    a, b = rng.random((150, 600), np.float32), rng.random((600, 290), np.float32)
    expected = lib.product(a, b)
    for left, right, out in zip(layouts(a), layouts(b), layouts(0 * expected), strict=True):
        assert_same(lib.product(left, right, out=out), expected)
