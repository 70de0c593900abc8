"""Methods and keywords in built code and in loops, and what they refuse. See function_table too."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, interpreted, refusal


@kk.kernel("i64, i64")
def steps_to_one(rows, columns):
    """Flattens its arrays by assignment, and then shrinks them in a loop."""
    i, j = np.mgrid[0:rows, 0:columns]
    numbers = i * columns + j + 1
    steps = np.zeros(numbers.shape, np.int64)
    i.shape = j.shape = numbers.shape = rows * columns
    while len(numbers):
        goes_on = numbers > 1
        i, j, numbers = i[goes_on], j[goes_on], numbers[goes_on]
        steps[i, j] += 1
        numbers = np.where(numbers % 2, 3 * numbers + 1, numbers // 2)
    return steps


@kk.kernel("i32[..., n]")
def running_in_flat_order(x):
    totals, total = np.ones_like(x), 0
    for at, element in enumerate(x.flat):
        total += element + totals.sum() % 2
        totals.flat[at] = total
    return totals


@kk.kernel("u32[m, n], u16[k]")
def through_other_types(x, halves):
    pieces, pairs = x.view(np.uint8), x.view(np.uint64)
    for i in range(len(x)):
        for j in range(1, pieces.shape[1]):
            pieces[i, j] += pieces[i, j - 1]
        pairs[i, -1] += pairs[i, 0]
    return x.view(np.complex64).view(np.int16), halves.view(np.float16), halves.byteswap()


@kk.kernel("f64[..., n], i64[k], bool[n]")
def folds(x, starts, mask):
    return (
        np.add.reduceat(x, starts, axis=-1),
        np.subtract.reduce(x, -1, initial=3, where=mask),
        np.heaviside.accumulate(x, -1),
    )


@kk.kernel("f32[m, n]")
def in_memory_order(x):
    return (x.T + 1).ravel("K")


@kk.kernel("f32[..., n]")
def is_contiguous(x):
    return x.flags.c_contiguous


def assert_agrees(kernel, spec, *arguments):
    ours, theirs = ([np.copy(each)[()] for each in arguments] for _ in range(2))
    results = [f(*own) for f, own in ((kernel, ours), (spec, theirs))]
    results = [own if isinstance(own, tuple) else (own,) for own in results]
    for actual, expected in zip((*results[0], *ours), (*results[1], *theirs), strict=True):
        assert_same(actual, expected)


def test_arrays_with_assigned_shapes_shrink_in_a_loop(lib):
    assert_agrees(lib.steps_to_one, steps_to_one, 3, 2)


@pytest.mark.parametrize("shape", [(5,), (2, 3, 2), (0, 3)])
def test_flat_reads_and_writes_an_array_of_any_rank(lib, rng, shape):
    x = rng.integers(9, size=shape, dtype=np.int32)
    assert_agrees(lib.running_in_flat_order, running_in_flat_order, x)


def test_a_view_of_another_type_keeps_every_bit_and_writes_through(lib, rng):
    x, halves = rng.integers(2**32, size=(37, 4), dtype=np.uint32), np.arange(2**16, dtype="u2")
    assert_agrees(lib.through_other_types, through_other_types, x.copy(), halves)
    assert_same(lib.through_other_types(x, halves)[1].view("u2"), halves)
    with pytest.raises(ValueError, match="no whole u64s"):
        lib.through_other_types(x[:, :3].copy(), halves)


def test_segments_and_ordered_reductions(lib, rng):
    x, mask = rng.integers(-2, 3, (19, 2, 300)).astype(float), rng.random(300) < 0.5
    assert_agrees(lib.folds, folds, x, np.array([0, 7, 7, 290, 2, 5]), mask)
    for start in -1, 300, 2**63 - 1:
        with pytest.raises(IndexError):
            lib.folds(x, np.array([0, start, 3]), mask)


def test_a_kernel_that_shows_the_layout_insists_on_c_order(lib, rng):
    x = rng.random((3, 4), np.float32)
    assert_agrees(lib.in_memory_order, in_memory_order, x)
    with pytest.raises(ValueError, match="layout of x"):
        lib.in_memory_order(x.T)


def test_an_arguments_flag_is_the_callers(lib):
    x = np.zeros((2, 3, 4), np.float32)
    for each in x, x.T, x[:, :2], x[:1, :2], x[..., ::2], x[:0].T, x[::-1], x[0, 0, :1]:
        assert lib.is_contiguous(each) == each.flags.c_contiguous


def listed(x):
    numbers = x.tolist()
    return sum(number * 2**40 for number in numbers), len(numbers), numbers[-1]


def changed_after_it_is_passed_on(x):
    flat = (x + 1).reshape(-1) if x[0, 0] > 0 else (x - 1).reshape(-1)[1:]
    flat[0] *= 2
    return flat


def only_read_after_it_is_passed_on(x):
    flat = x.ravel()
    for _ in range(len(x)):
        flat = flat[1:]
    return flat, x


@pytest.mark.parametrize(
    ("signature", "function", "shape"),
    [
        ("i8[n]", listed, (5,)),
        ("i8[m, n]", changed_after_it_is_passed_on, (3, 4)),
        ("i8[m, n]", only_read_after_it_is_passed_on, (3, 4)),
    ],
)
def test_loops_over_lists_and_reshapes(rng, signature, function, shape):
    x = rng.integers(-9, 9, shape, np.int8)
    assert_agrees(lambda x: tuple(interpreted(signature, function, x)), function, x)


def shape_of_argument(x):
    x.shape = -1


def shape_in_a_branch(x):
    y = x + 1
    if x[0, 0] > 0:
        y.shape = -1
    return y


def shape_of_either(x):
    y = x + 1
    z = y if x[0, 0] > 0 else x * 2
    y.shape = -1
    return z


def shape_of_transpose(x):
    y = x.T
    y.shape = -1
    return y


def origin_changes_after_the_loop(x):
    y = x + 1
    flat = y.reshape(-1)
    for _ in range(len(x)):
        flat = flat[1:]
    y[-1] = 0
    return flat, y


def through_bools(x):
    x.view(np.uint8).view(bool)[0] = True


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (shape_of_argument, "shape of an argument"),
        (shape_in_a_branch, "depends on the path"),
        (shape_of_either, "depends on the path"),
        (shape_of_transpose, "may need a copy"),
        (origin_changes_after_the_loop, "may or may not share"),
        (through_bools, "cannot be changed"),
        (lambda x: x.T.view(np.uint8), "contiguous last axis"),
        (lambda x: x[:, ::2].view(np.float64), "contiguous last axis"),
        (lambda x: x.view(">f4"), "byte order"),
        (lambda x: (x + x.T).ravel("K"), "layout of this array is not known"),
        (lambda x: (x + x.T).strides, "layout of this array is not known"),
        (lambda x: x.T.reshape(-1, copy=False), "may need a copy"),
        (lambda x: x.flags.owndata, "`.flags.owndata` is not supported"),
        (lambda x: x.resize(3), "resized in place"),
        (lambda x: x.tolist(), "only numbers"),
        (lambda x: np.add(x, 1, where=x), "must be bool"),
        (lambda x: np.zeros_like(x, device="cuda"), "device="),
        (lambda x: np.matmul(x, x, axes=[0, 0, 0]), "does not fit"),
        (lambda x: np.pad(x, 1, "edge", end_values=1), "takes no end_values="),
    ],
)
def test_what_cannot_be_followed_is_refused(function, words):
    assert words in refusal("f32[n, n]", function).message


def test_only_the_kernel_s_own_arrays_tell_whether_they_are_writeable():
    def flags(x):
        own = x + 1
        return [a.flags.writeable for a in (own, own[::2], np.broadcast_to(own, (2, len(x))))]

    x = np.ones(3)
    assert interpreted("f64[n]", lambda x: tuple(flags(x)), x) == flags(x)
    assert "has not made" in str(refusal("f64[n]", lambda x: x.flags.writeable))
