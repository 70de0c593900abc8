"""A GPU finds an index out of range after its call has returned. The next wait reports it."""

import numpy as np
import pytest

import device_programs as spec
import support
from device_arrays import Gpu, WithDlpack, WithInterface
from support import assert_same

TABLE, WEIGHTS = np.arange(15.0).reshape(5, 3), np.ones((3, 4))
GOOD, BAD = np.array([4, -5, 2]), np.array([1, 1 << 40, -6])
LINE = r"extent m \(device_programs.py, line \d+\)"
LATE = f"out of range for an axis of {LINE}, in work that embed queued on"


@pytest.fixture(params=support.GPUS)
def gpu(request):
    yield from Gpu(request.param).without_faults()


@pytest.fixture
def lib(gpu):
    lib = support.library_on(gpu.vendor, spec.__file__)
    lib.embed(TABLE, GOOD, WEIGHTS)
    return lib


def on_device(gpu, rows, stream):
    return [WithInterface(gpu, array, stream) for array in (TABLE, rows, WEIGHTS)]


def test_the_host_does_not_wait_and_the_error_comes_once_in_its_own_stream(lib, gpu):
    stream, other = gpu.stream(), gpu.stream()
    bad, good = on_device(gpu, BAD, stream), on_device(gpu, GOOD, stream)
    before = gpu.calls("synchronize", "synchronize_all", "download")
    lib.embed(*bad)
    result = lib.embed(*good)
    assert gpu.calls("synchronize", "synchronize_all", "download") == before
    gpu.call("synchronize_all")
    lib.synchronize(stream=other)
    with pytest.raises(IndexError, match=f"{LATE} {gpu.name}"):
        lib.synchronize(stream=stream)
    lib.synchronize(stream=stream)
    assert_same(gpu.read(result), spec.embed(TABLE, GOOD, WEIGHTS))


def test_after_another_librarys_wait_the_next_call_reports_it_and_writes_nothing(lib, gpu):
    stream = gpu.stream()
    bad, good = on_device(gpu, BAD, stream), on_device(gpu, GOOD, stream)
    out = WithInterface(gpu, np.zeros((3, 4)), stream)
    lib.embed(*bad)
    gpu.call("synchronize", stream)
    with pytest.raises(IndexError, match=LATE):
        lib.embed(*good, out=out)
    assert not out.read().any()
    lib.embed(*good, out=out)
    assert_same(out.read(), spec.embed(TABLE, GOOD, WEIGHTS))


def test_a_call_with_host_results_reports_its_own_and_leaves_them_alone(lib):
    out = np.zeros((3, 4))
    with pytest.raises(IndexError, match=f"{LINE}$"):
        lib.embed(TABLE, BAD, WEIGHTS, out=out)
    assert not out.any()
    with pytest.raises(IndexError, match=f"{LINE}$"):
        lib.embed(TABLE, BAD, WEIGHTS[:, :0])
    lib.synchronize()


def test_a_graph_reports_it_whichever_stream_replays_it(lib, gpu):
    stream = gpu.stream()
    arrays, out = on_device(gpu, GOOD, stream), WithInterface(gpu, np.zeros((3, 4)), stream)
    replay = gpu.capture(stream, lambda: lib.embed(*arrays, out=out))
    replay()
    lib.synchronize(stream=stream)
    assert_same(out.read(), spec.embed(TABLE, GOOD, WEIGHTS))
    arrays[1].write(BAD)
    replay()
    gpu.call("synchronize", stream)
    with pytest.raises(IndexError, match=LATE):
        lib.synchronize(stream=gpu.stream())


def test_it_ends_a_loop_that_would_go_on_for_ever(lib, gpu):
    links, start = np.array([9, 1, 1]), np.array(0)
    assert lib.follow(links, np.array(2)) == 1
    for arguments in (links, start), (WithInterface(gpu, links), WithInterface(gpu, start)):
        with pytest.raises(IndexError, match="extent n"):
            lib.follow(*arguments)
    lib.synchronize()


def test_a_call_waits_for_the_verdict_if_another_library_would_read_its_result(lib, gpu):
    def arrays(rows):
        return [WithDlpack(gpu, array, 0) for array in (TABLE, rows, WEIGHTS)]

    assert_same(gpu.read(lib.embed(*arrays(GOOD))), spec.embed(TABLE, GOOD, WEIGHTS))
    with pytest.raises(IndexError, match="out of range"):
        lib.embed(*arrays(BAD))
    stream, bad = gpu.stream(), arrays(BAD)
    lib.embed(*bad, stream=stream)
    with pytest.raises(IndexError, match=LATE):
        lib.synchronize(stream=stream)
