"""Scalar code on a GPU: what is launched, when the host waits, and what a failed check leaves."""

import numpy as np
import pytest

import device_programs
import kernelkiln as kk
import support
from device_arrays import Gpu, WithInterface
from support import assert_same

WAITS = ("synchronize", "synchronize_all", "download")


@kk.kernel("f64[n], f64")
def recur(y, rate):
    y[0] = 1.0
    for i in range(1, len(y)):
        y[i] += rate * y[i - 1]


@kk.kernel("f64[k], f64[k, n]")
def weighted(weights, rows):
    total = np.zeros(rows.shape[1])
    for i in range(len(weights)):
        total += weights[i] * rows[i] + rows[i].sum()
    return total


@kk.kernel("f64[m, n], f64[m, n], i64[k]")
def mix_rows(state, table, rows):
    for row in rows:
        state[row] += table[row - 1, ::-1] * table[row].max()


@kk.kernel("f64[n], i64")
def alternate(x, steps):
    old, new = x.copy(), np.zeros(len(x))
    for _ in range(steps):
        last = 0.0
        for i in range(len(x)):
            last = new[i] = old[i] + last / 2
        old, new = new, old
    return old * 2 - new


@kk.kernel("f64[n, 3]")
def largest_parts(points):
    result = np.empty(len(points))
    for i in range(len(points)):
        squares = points[i] ** 2
        result[i] = squares[int(abs(points[i, 0])) % 3] / squares.sum()
    return result


@kk.kernel("i32[n]")
def summary(x):
    parity, least, where, last_even = 0, np.int32(1 << 30), -1, -1
    for i in range(len(x)):
        parity ^= int(x[i])
        if x[i] < least:
            least, where = x[i], i
        if x[i] % 2 == 0:
            last_even = i
    return parity, least, where, last_even


@kk.kernel("f64[n]")
def roots(x):
    result = np.empty(len(x))
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError(f"x[{i}] is {x[i]:.1f}")
        result[i] = np.sqrt(x[i])
    return result


@kk.kernel("f64[n], i64[k], i64")
def bump(x, places, divisor):
    for place in places:
        x[place] += 1
    x *= 2
    if divisor == 0:
        raise ZeroDivisionError
    x[0] = 7 // divisor


@kk.kernel("T[n], T", T="f16 c128")
def turned(z, start):
    for i in range(len(z)):
        start = start * z[i] if i % 2 else start + z[i]
    return z * start


@pytest.fixture(params=support.GPUS)
def gpu(request):
    yield from Gpu(request.param).without_faults()


@pytest.fixture
def lib(gpu):
    return support.library_on(gpu.vendor, __file__)


def launched(gpu, call):
    """Its result, and the kind and the number of threads of each launch."""
    with support.driver(gpu.vendor).launches() as launches:
        result = call()
    return result, [(name.split("_")[-1], blocks * size) for name, blocks, size in launches]


def test_a_recurrence_is_one_launch_of_one_thread(lib, gpu, rng):
    y = rng.random(200)[::-2]
    expected = y.copy()
    recur(expected, 0.5)
    _, launches = launched(gpu, lambda: lib.recur(y, 0.5))
    assert_same(y, expected)
    assert launches == [("scalar", 1)]


def test_each_time_step_launches_a_thread_for_each_point_of_its_nest(gpu, rng):
    lib = support.library_on(gpu.vendor, device_programs.__file__)
    a, b = rng.random((18, 22)), np.zeros((18, 22))
    expected = a.copy()
    device_programs.smooth(expected, b.copy(), 3)
    _, launches = launched(gpu, lambda: lib.smooth(a, b, 3))
    assert_same(a, expected)
    assert [threads for kind, threads in launches if kind == "turns"] == [16 * 20] * 3
    lib.smooth(np.ones((9, 1)), np.ones((9, 1)), 2)


def test_scalars_that_only_feed_dispatches_stay_on_the_device(lib, gpu, rng):
    arrays, stream = [rng.integers(9, size=s).astype(float) for s in (3, (3, 100))], gpu.stream()
    weights, rows, out = (WithInterface(gpu, a, stream) for a in (*arrays, np.zeros(100)))
    lib.weighted(*arrays)
    before = gpu.calls(*WAITS)
    replay = gpu.capture(stream, lambda: lib.weighted(weights, rows, out=out))
    assert gpu.calls(*WAITS) == before
    weights.write(arrays[0] + 1)
    replay()
    assert_same(out.read(), weighted(arrays[0] + 1, arrays[1]))


def test_the_host_does_not_wait_for_an_index_that_only_moves_a_row(lib, gpu, rng):
    arrays = [*rng.integers(9, size=(2, 4, 101)).astype(float), np.array([3, 0, -3, 0])]
    on_device = [WithInterface(gpu, array.copy()) for array in arrays]
    before = gpu.calls(*WAITS)
    lib.mix_rows(*on_device)
    assert gpu.calls(*WAITS) == before
    mix_rows(*arrays)
    assert_same(on_device[0].read(), arrays[0])


@pytest.mark.parametrize("steps", [0, 3, 4])
def test_arrays_that_a_kernel_has_swapped_serve_the_dispatches_after_it(lib, gpu, rng, steps):
    x = rng.random(100)
    result, launches = launched(gpu, lambda: lib.alternate(x, steps))
    assert_same(result, alternate(x, steps))
    assert launches.count(("scalar", 1)) == 1


def test_a_small_temporary_is_each_threads_own(lib, gpu, rng):
    points = rng.integers(1, 9, (128, 3)).astype(float)
    result, launches = launched(gpu, lambda: lib.largest_parts(points))
    assert_same(result, largest_parts(points))
    assert ("turns", 128) in launches


@pytest.mark.parametrize("count", [0, 1, 700, 70_000])
def test_reductions_on_many_threads_keep_the_first_least_and_the_last_assigned(
    lib, gpu, rng, count
):
    x = rng.integers(0, 50, count, np.int32)
    result, launches = launched(gpu, lambda: lib.summary(x))
    assert tuple(result) == summary(x)
    assert ("join", 256) in launches


@pytest.mark.parametrize("count", [300, 66_000])
def test_of_the_turns_that_raise_at_once_the_earliest_is_reported(lib, gpu, count):
    x = np.ones(count)
    result, launches = launched(gpu, lambda: lib.roots(x))
    assert_same(result, x)
    assert "turns" in dict(launches)
    x[[count - 1, 299, 70]] = -1, -2, -3
    for argument in x, WithInterface(gpu, x):
        with pytest.raises(ValueError, match=r"^x\[70\] is -3.0$"):
            lib.roots(argument)
    lib.synchronize()


def test_what_was_stored_before_a_late_failure_stays_and_nothing_later_is(lib, gpu):
    x, places = WithInterface(gpu, np.zeros(3)), WithInterface(gpu, np.array([1, -1, 3, 0]))
    before = gpu.calls(*WAITS)
    lib.bump(x, places, 1)
    assert gpu.calls(*WAITS) == before
    with pytest.raises(IndexError, match="in work that bump queued"):
        lib.synchronize()
    assert_same(x.read(), np.array([0.0, 1, 1]))


def test_a_failure_on_the_device_comes_before_a_later_one_on_the_host(lib):
    x = np.zeros(3)
    with pytest.raises(IndexError):
        lib.bump(x, np.array([1, 3]), 0)
    assert_same(x, np.array([0.0, 1, 0]))
    with pytest.raises(ZeroDivisionError):
        lib.bump(x, np.array([2]), 0)
    assert_same(x, np.array([0.0, 2, 2]))


@pytest.mark.parametrize("start", [np.float16(0.3), np.complex128(1 + 2j)])
def test_narrow_and_wide_scalars_pass_into_a_kernel_and_on_to_a_dispatch(lib, start):
    z = np.arange(1, 6, dtype=start.dtype) * start
    assert_same(lib.turned(z, start), turned(z, start))
