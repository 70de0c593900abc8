"""A spec means what NumPy means."""

import itertools

import numpy as np
import pytest
import scipy.special

import kernelkiln as kk
from kernelkiln.build.library import read_library
from support import assert_same, f32

TABLE = np.arange(12, dtype=np.float32).reshape(3, 4)
SLICES = [slice(1, None), slice(None, -2), slice(-3, None), slice(2, 5), slice(None, None, -1),
          slice(-2, 1, -2), slice(1, -1, 3), slice(4, None, -1)]  # fmt: skip


@kk.kernel("i8[n], u8[n], f32[n], i64[n], u64[n]")
def promotions(a, b, x, signed, unsigned):
    return (
        a + b, a + 100, b * 2.5, x + a, x + signed, x * 0.1, x * np.float64(0.1), a / b,
        signed < unsigned, b > -1, a == 1000, np.where(a > 0, x, 1), (a > 0) + (b > 9), a.sum(),
        (a > 0) ** 2, (a > 0) ** 3, np.power(a > 0, 2), a.any() ** 2,
    )  # fmt: skip


@kk.kernel("f32[m, n]")
def with_extents(x):
    m, n = x.shape
    return (
        x / n + (m * n - 1) // 2,
        x * np.sqrt(n),
        kk.arange(n) * 2,
        kk.ones((m, 2), np.int8),
        x.size,
    )


@kk.kernel("f32[m, 3, 4]")
def with_constants(x):
    return x * TABLE + TABLE[1], TABLE, x, x


@kk.kernel("f32[k, m, n]")
def rearranged(x):
    return (
        x.transpose(1, 2, 0), np.moveaxis(x, 0, -1) + 1, np.swapaxes(x, 0, 1)[:, None],
        np.broadcast_to(x[-1, :, :1].sum(1), (2, x.shape[1])), np.expand_dims(x, (0, 2)).squeeze(0),
    )  # fmt: skip


@kk.kernel("f32[n]")
def sliced(x):
    return tuple(x[key] for key in SLICES)


@kk.kernel("f32[m, n]")
def in_place(x):
    y = x * 2
    alias, view, total = y, y.T, y.sum()
    before = total
    y += 1
    total += 1
    np.multiply(y, x[0], out=y)
    return alias, view, before, total


@kk.kernel("f32[n]", jit=True)
def sorted_in_place(x):
    y = x.copy()
    y.sort(kind="stable")
    return y


@kk.kernel("f32[...], f32[..., n]")
def own_shapes(x, y):
    return x * 2, x.sum(), y.sum(-1) + x, y.max(keepdims=True)


@kk.kernel("f32[n]")
def like_python_numbers(x):
    n = x.shape[0]
    half, odd = divmod(n, 2)
    total = kk.zeros((), np.float32)
    total += x.sum(dtype=np.float64)
    return (
        x * odd * ((n > 0.5) * 0.5),
        x * n**-1,
        kk.ones(n**2),
        total,
        x[:half] * x[half : 2 * half],
    )


@kk.kernel("f32[...], f32[...]")
def accumulate(x, y):
    total = x * 2
    aliases = kk.asarray(total), total.real, total.astype(np.float32, copy=False)
    total += y
    return *aliases, x.sum(where=y > 0)


@kk.kernel("i8[n]")
def plus_length(x):
    return (x + x.shape[0],)


@kk.kernel("f32[n]")
def both_erfs(x):
    return kk.erf(x), scipy.special.erf(x)


def check(lib, kernel, *arguments):
    built = getattr(lib, kernel.__name__)
    for actual, expected in zip(built(*arguments), kernel(*arguments), strict=True):
        assert_same(actual, expected)


def test_types_promote_as_in_numpy(lib):
    a, b = np.array([-128, 127, 5, 0], np.int8), np.array([255, 0, 7, 3], np.uint8)
    signed = np.array([-1, 2**63 - 1, 2**62 + 1, 0], np.int64)
    unsigned = np.array([2**64 - 1, 2**63, 2**62 + 1, 1], np.uint64)
    check(lib, promotions, a, b, f32(0.1, 3, -7.5, 1e10), signed, unsigned)


def test_an_extent_acts_as_a_python_integer(lib, rng):
    for shape in [(3, 7), (0, 5), (1, 1)]:
        check(lib, with_extents, rng.random(shape, np.float32))


def test_constants_and_arguments_can_be_used_and_returned(lib, rng):
    x = rng.random((5, 3, 4), np.float32)
    check(lib, with_constants, x)
    results = lib.with_constants(x)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations([x, *results], 2))


def test_views_match_numpy(lib, rng):
    check(lib, rearranged, rng.random((3, 37, 70), np.float32))


def test_an_index_is_checked_against_the_real_extent(lib):
    with pytest.raises(IndexError, match="index -1 is out of range"):
        lib.rearranged(np.empty((0, 2, 2), np.float32))


@pytest.mark.parametrize("length", range(8))
def test_slices_clamp_as_in_numpy(lib, length):
    check(lib, sliced, np.arange(length, dtype=np.float32))


@pytest.mark.cpu_only
def test_a_stable_sort_in_place_keeps_the_order_of_zeros(lib):
    x = np.float32([0.0, 1, -0.0, 0.0, -0.0])
    assert np.signbit(lib.sorted_in_place(x)).tolist() == [False, True, False, True, False]


def test_a_change_in_place_shows_through_aliases_and_views(lib):
    check(lib, in_place, TABLE)


@pytest.mark.parametrize(("first", "second"), [((1, 2), (2, 2, 5)), ((2, 2), (2, 2, 5)), ((), (3,)),
                                               ((4, 1, 3), (2, 1, 5))])  # fmt: skip
def test_each_result_keeps_the_leading_axes_that_numpy_gives_it(lib, rng, first, second):
    x, y = (rng.integers(-9, 9, shape).astype(np.float32) for shape in (first, second))
    check(lib, own_shapes, x, y)


def test_what_comes_of_extents_adapts_as_python_numbers_do(lib):
    for length in (4, 7):
        check(lib, like_python_numbers, np.arange(length, dtype=np.float32))


def test_leading_axes_that_fit_can_be_added_in_place(lib):
    check(lib, accumulate, TABLE, TABLE[0] - 1)
    with pytest.raises(ValueError, match="leading axes of x and y do not fit"):
        lib.accumulate(TABLE[0], TABLE)


def test_an_extent_that_is_too_large_for_its_type_is_refused(lib):
    check(lib, plus_length, np.ones(127, np.int8))
    with pytest.raises(OverflowError, match="n does not fit in i8"):
        lib.plus_length(np.ones(128, np.int8))


def test_scipys_ufunc_traces_like_our_own(lib):
    x = f32(-3, -0.5, 0, 0.9, 1.2)
    ours, scipys = lib.both_erfs(x)
    assert_same(ours, scipys)
    np.testing.assert_allclose(ours, scipy.special.erf(x.astype(float)), rtol=2e-7)


@pytest.mark.parametrize(
    "respelled",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("    ", "\t"),
        lambda text: text.rstrip(),
        lambda text: "# größe\n\n" + text,
        lambda text: text.replace("f32[..., n], f32", " float32 [ ... , n ] ,f32, "),
    ],
)
def test_a_spec_gives_the_same_code_however_it_is_saved(tmp_path, respelled):
    text = (
        'import kernelkiln as kk\n@kk.kernel("f32[..., n], f32")\ndef f(x, a):\n    return x * a\n'
    )
    keys = []
    for name, content in (("clean.py", text), ("with spaces.py", respelled(text))):
        (tmp_path / name).write_bytes(content.encode())
        keys.append(read_library("demo", [tmp_path / name], ["CPU"], {}).units[0].key)
    assert keys[0] == keys[1]
