"""An input that is also `out` stays whole, though a GPU's verdict comes after the call."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from device_arrays import Gpu, WithInterface
from support import assert_same

TABLE, BAD = np.arange(9.0).reshape(3, 3), np.array([1, 1 << 40, -6])


@kk.kernel("T[m, n], i64[m]", T="i8 f16 f32 f64")
def add_rows(x, rows):
    return x + x[rows]


@kk.kernel("f32[n], f32[m], i64[]")
def shift(x, table, at):
    """Its check comes before its one pass, which on the CPU may write over x."""
    return x + table[at]


@kk.kernel("f64[...]")
def double(x):
    return 2 * x


@pytest.fixture(params=support.GPUS)
def gpu(request):
    yield from Gpu(request.param).without_faults()


@pytest.fixture
def lib(gpu):
    return support.library_on(gpu.vendor, __file__)


def grid(raw, dtype, offset=0):
    return raw[offset : offset + 48 * np.dtype(dtype).itemsize].view(dtype).reshape(6, 8)


OVERLAPS = {
    "same": lambda raw, dtype: (grid(raw, dtype)[:3],) * 2,
    "shifted": lambda raw, dtype: (grid(raw, dtype)[:3, :5], grid(raw, dtype)[1:4, 1:6]),
    "stepped": lambda raw, dtype: (grid(raw, dtype)[:3, :4], grid(raw, dtype)[::-2, ::2]),
    "both misaligned": lambda raw, dtype: (grid(raw, dtype, 1)[:3],) * 2,
    "input misaligned": lambda raw, dtype: (grid(raw, dtype, 1)[:3], grid(raw, dtype)[:3]),
    "out misaligned": lambda raw, dtype: (grid(raw, dtype)[:3], grid(raw, dtype, 1)[:3]),
}


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("overlap", OVERLAPS.values(), ids=OVERLAPS)
def test_a_failed_call_leaves_the_input_that_its_out_overlaps(lib, gpu, rng, overlap, dtype):
    raw = rng.integers(56, 64, 400, np.uint8)  # Ordinary floats, wherever one starts.
    memory, good, before = WithInterface(gpu, raw), np.array([2, 0, -2]), raw.copy()
    x, out = (memory.view(lambda a, n=n: overlap(a, dtype)[n]) for n in (0, 1))
    bad, waits = WithInterface(gpu, BAD), gpu.calls("synchronize", "synchronize_all", "download")
    lib.add_rows(x, bad, out=out)
    assert gpu.calls("synchronize", "synchronize_all", "download") == waits
    with pytest.raises(IndexError, match="in work that add_rows"):
        lib.synchronize()
    assert_same(memory.read(), before)

    lib.add_rows(x, WithInterface(gpu, good), out=out)
    lib.synchronize()
    x, out = overlap(raw, dtype)
    with pytest.raises(IndexError):
        lib.add_rows(x, BAD, out=out)
    assert_same(raw, before)
    out[...] = add_rows(x, good)
    assert_same(memory.read(), raw)


def test_a_check_before_the_first_write_guards_an_input_too(lib, gpu):
    x, table = (WithInterface(gpu, np.arange(700, dtype=np.float32)) for _ in range(2))
    beyond = WithInterface(gpu, np.array(700))
    lib.shift(x, table, beyond, out=x)
    # This call is queued behind the verdict, which is not its own.
    lib.shift(table, table, 5, out=table)
    with pytest.raises(IndexError, match="in work that shift"):
        lib.synchronize()
    assert_same(x.read(), x.model)
    assert_same(table.read(), x.model + 5)
    lib.synchronize()


def test_each_replay_of_a_graph_keeps_or_changes_its_input_by_its_own_verdict(lib, gpu):
    stream, good = gpu.stream(), np.array([2, 0, 1])
    x, rows = WithInterface(gpu, TABLE, stream), WithInterface(gpu, good, stream)
    expected = lib.add_rows(TABLE, good)
    replay = gpu.capture(stream, lambda: lib.add_rows(x, rows, out=x))
    for indices in (BAD, good, BAD):
        rows.write(indices)
        replay()
    with pytest.raises(IndexError, match="in work that add_rows"):
        lib.synchronize(stream=stream)
    assert_same(x.read(), expected)


def test_a_call_that_reports_an_earlier_ones_failure_leaves_its_host_input(lib, gpu):
    table, bad, x = WithInterface(gpu, TABLE), WithInterface(gpu, BAD), TABLE.copy()
    lib.add_rows(lib.double(x), np.arange(3))
    lib.add_rows(table, bad, out=table)
    with pytest.raises(IndexError, match="in work that add_rows"):
        lib.double(x, out=x)
    assert_same(x, TABLE)
