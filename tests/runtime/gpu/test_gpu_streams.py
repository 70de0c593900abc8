"""Queued work must not depend on memory or streams that are gone, nor spoil a capture."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import device_kernels
import device_programs
import kernelkiln as kk
import support
from device_arrays import SPEC, Gpu, WithDlpack, WithInterface, tensor_in
from support import assert_same

X = np.arange(200, dtype=np.float32).reshape(5, 40)


@pytest.fixture(params=support.GPUS)
def gpu(request):
    """Its kernels are loaded. A destroyed stream that is used counts as a fault."""
    gpu = Gpu(request.param)
    lib = support.library_on(gpu.vendor, SPEC)
    lib.weigh(lib.axpy(2, X, X))
    gc.collect()
    before = gpu.driver.faults, gpu.driver.live_allocations
    yield gpu
    gc.collect()
    assert (gpu.driver.faults, gpu.driver.live_allocations) == before


@pytest.fixture
def lib(gpu):
    return support.library_on(gpu.vendor, SPEC)


class LikeJax(WithDlpack):
    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=lambda result: Adopted(self.gpu, result))


class Adopted:
    """XLA names one stream to `__dlpack__`, and computes in another."""

    def __init__(self, gpu, result):
        self.gpu, self.named = gpu, gpu.stream()
        self.capsule = result.__dlpack__(stream=self.named)

    def copy_and_delete(self):
        copy = WithDlpack(self.gpu, np.zeros_like(X), self.gpu.stream())
        self.gpu.order(copy.stream, self.named)
        self.gpu.call("copy", copy.data, tensor_in(self.capsule).data, X.nbytes, copy.stream)
        del self.capsule
        return copy


def assert_no_pending_use_of_freed_memory(gpu, copy):
    """The reader's stream runs last."""
    gpu.call("synchronize", 0)
    assert_same(copy.read(), 3 * X)


def test_a_result_outlives_the_work_that_jax_has_queued_in_another_stream(lib, gpu):
    x = LikeJax(gpu, X, gpu.stream())
    assert_no_pending_use_of_freed_memory(gpu, lib.axpy(2, x, x).copy_and_delete())


@pytest.mark.parametrize("has_stream", [False, True])
@pytest.mark.parametrize("protocol", ["unordered", "interface"])
def test_a_result_outlives_the_work_of_a_consumer_that_names_no_stream(
    lib, gpu, protocol, has_stream
):
    if (protocol, gpu.vendor) == ("interface", "hip"):
        pytest.skip("only CUDA results have the interface")
    x = WithInterface(gpu, X, gpu.stream() if has_stream else 0)
    result, copy = lib.axpy(2, x, x), WithDlpack(gpu, np.zeros_like(X), gpu.stream())
    if protocol == "interface":
        data = result.__cuda_array_interface__["data"][0]
    else:
        data = tensor_in(capsule := result.__dlpack__(stream=-1)).data
        del capsule
    gpu.order(copy.stream, x.stream)
    gpu.call("copy", copy.data, data, X.nbytes, copy.stream)
    del result
    gpu.call("synchronize", x.stream)
    assert_no_pending_use_of_freed_memory(gpu, copy)


def test_a_consumer_may_destroy_its_stream_before_it_drops_a_result(lib, gpu):
    x, stream = WithInterface(gpu, X), gpu.stream()
    capsule = lib.axpy(2, x, x).__dlpack__(stream=stream)
    assert_same(gpu.fetch(tensor_in(capsule).data, X.shape, X.dtype, stream), 3 * X)
    gpu.call("destroy_stream", stream)


def test_a_result_may_outlive_the_stream_of_its_call(lib, gpu):
    x, stream = WithInterface(gpu, X), gpu.stream()
    dropped, read, passed_on = (lib.axpy(2, x, x, stream=stream) for _ in range(3))
    gpu.call("destroy_stream", stream)
    del dropped
    assert_same(gpu.read(read), 3 * X)
    assert_same(gpu.read(lib.axpy(2, passed_on, x, stream=gpu.stream())), 7 * X)


def test_a_result_is_freed_after_the_calls_that_read_it_in_any_stream(lib, gpu):
    x = WithInterface(gpu, X, gpu.stream())
    out = WithInterface(gpu, X, gpu.stream())
    lib.axpy(1, lib.axpy(1, x, x), out, out=out, stream=out.stream)
    gpu.call("synchronize", x.stream)
    assert_same(out.read(), 3 * X)


def test_many_short_lived_streams_leave_few_of_the_librarys_own(lib, gpu):
    x, before = WithInterface(gpu, X), gpu.handles()
    for _ in range(80):
        stream = gpu.stream()
        result = lib.axpy(2, x, x, stream=stream)
        gpu.call("destroy_stream", stream)
    assert gpu.handles() - before <= 32
    assert_same(gpu.read(result), 3 * X)


def test_a_stream_object_lives_while_a_result_would_take_calls_to_it(lib, gpu):
    class Stream:
        ptr = gpu.stream()

    stream = Stream()
    alive = weakref.finalize(stream, gpu.call, "destroy_stream", stream.ptr)
    result = lib.axpy(1, lib.axpy(1, WithInterface(gpu, X), 0.0, stream=stream), 0.0)
    del stream
    assert_same(gpu.read(lib.axpy(2, result, result)), 3 * X)
    del result
    assert not alive.alive


def test_the_blas_handle_keeps_no_stream(gpu):
    lib, a = gpu.with_blas(device_programs), X[:, :5]
    for _ in range(2):
        stream = gpu.stream()
        assert_same(lib.product(a, a, stream=stream), a @ a)
        gpu.call("destroy_stream", stream)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.complex128])
@pytest.mark.parametrize("is_numpy", [True, False])
def test_a_pinned_argument_of_rank_0_is_read_during_the_call(lib, gpu, dtype, is_numpy):
    ones, results = np.ones(3, dtype), []
    values = np.array([1, 10, -100 + 2j if dtype == np.complex128 else -100], dtype)
    x = WithInterface(gpu, ones, gpu.stream())
    with gpu.pinned(np.zeros((), dtype)) as factor:
        protocol = {name: getattr(factor, name) for name in ("__dlpack__", "__dlpack_device__")}
        given = factor if is_numpy else SimpleNamespace(shape=(), **protocol)
        waits = gpu.calls("synchronize", "synchronize_all")
        for value in values:
            factor[...] = value
            results.append(lib.scale(given, x))
        assert gpu.calls("synchronize", "synchronize_all") == waits
        for value, result in zip(values, results, strict=True):
            assert_same(gpu.read(result), value * ones)


def test_a_call_that_fetches_nothing_still_finishes_with_its_host_arguments(lib, gpu):
    with gpu.pinned(X) as x:
        waits = gpu.calls("synchronize")
        lib.axpy(2, x, np.empty((0, 1, 1), np.float32))
        assert gpu.calls("synchronize") == waits + 1
        gpu.driver.fail_next(gpu.function("launch"), 701)
        with pytest.raises(kk.DeviceError, match="cannot launch"):
            lib.axpy(2, x, x)
        assert gpu.calls("synchronize") == waits + 2


def test_an_out_whose_stream_is_unknown_is_written_when_the_call_returns(lib, gpu):
    x, out = (WithDlpack(gpu, X, gpu.stream()) for _ in range(2))
    lib.axpy(2, x, x, out=out)
    assert_same(out.read(), 3 * X)
    gpu.call("synchronize_all")
    lib.axpy(2, X, X)


@pytest.mark.parametrize("is_blocking", [False, True])
@pytest.mark.parametrize("own", ["default", "other"])
@pytest.mark.parametrize("kind", [WithInterface, WithDlpack])
def test_a_side_stream_can_be_captured_whatever_the_arrays_stream(lib, gpu, kind, own, is_blocking):
    side = gpu.make("create_stream", int(not is_blocking))
    x, out = (kind(gpu, X, 0 if own == "default" else gpu.stream()) for _ in range(2))
    replay = gpu.capture(
        side, lambda: lib.axpy(2, lib.axpy(1, x, x, stream=side), x, out=out, stream=side)
    )
    for values in (X + 1, X + 2):
        x.write(values)
        gpu.call("synchronize_all")
        replay()
        gpu.call("synchronize", side)
        assert_same(out.read(), 5 * values)


def test_a_call_goes_to_the_stream_that_is_being_captured(lib, gpu):
    x, out = WithInterface(gpu, X), WithInterface(gpu, X, gpu.stream())
    gpu.call("synchronize_all")
    replay = gpu.capture(out.stream, lambda: lib.axpy(2, x, out, out=out))
    assert_same(out.read(), X)
    replay()
    assert_same(out.read(), 3 * X)


def test_a_side_stream_joins_the_capture_of_the_arrays_stream(lib, gpu):
    x, out = WithInterface(gpu, X), WithInterface(gpu, X, gpu.stream())
    gpu.call("synchronize_all")
    gpu.capture(out.stream, lambda: lib.axpy(2, x, out, out=out, stream=gpu.stream()))()
    assert_same(out.read(), 3 * X)


def test_an_earlier_result_follows_the_replays_that_write_it(lib, gpu):
    x = WithInterface(gpu, X, gpu.stream())
    out = lib.axpy(0, x, x)
    gpu.capture(x.stream, lambda: lib.axpy(2, x, x, out=out))()
    assert_same(gpu.read(out), 3 * X)
    gpu.call("destroy_stream", x.stream)


@pytest.mark.parametrize("is_blocking", [False, True])
def test_the_default_stream_is_refused_where_it_would_spoil_a_capture(lib, gpu, is_blocking):
    x = WithInterface(gpu, X, gpu.make("create_stream", int(not is_blocking)))

    def work():
        with pytest.raises(kk.DeviceError, match=r"default stream.*captured"):
            lib.axpy(2, x, x, out=x, stream=0)
        if is_blocking:
            with pytest.raises(kk.DeviceError, match=r"default stream.*captured"):
                lib.axpy(2, X, X)
        lib.axpy(2, x, x, out=x)

    gpu.capture(x.stream, work)()
    assert_same(x.read(), 3 * X)


def test_work_in_other_streams_does_not_spoil_a_capture(lib, gpu):
    x, elsewhere = WithInterface(gpu, X, gpu.stream()), WithInterface(gpu, X, gpu.stream())
    lent = [lib.axpy(2, elsewhere, 1.0).__dlpack__(stream=gpu.stream())]
    lib.axpy(2, WithDlpack(gpu, X), 1.0, out=elsewhere)

    def work():
        assert_same(lib.weigh(X, stream=elsewhere.stream)[0], device_kernels.weigh(X)[0])
        lent.clear()
        lib.axpy(2, x, x, out=x)

    gpu.capture(x.stream, work)()
    assert_same(x.read(), 3 * X)
