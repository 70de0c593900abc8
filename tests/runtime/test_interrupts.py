"""Long work ends when a signal handler raises, or when the call has failed."""

import os
import signal
import threading

import numpy as np
import pytest

import kernelkiln as kk
import support
from alarms import ENDLESS, assert_interruptible, on_alarms
from device_arrays import Gpu, WithDlpack
from support import assert_same, f32

LOOP = """
func.func public @main(%x: tensor<2xf32>, %n: tensor<i64>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %one = stablehlo.constant dense<1> : tensor<i64>
  %last:2 = stablehlo.while(%i = %zero, %s = %x) : tensor<i64>, tensor<2xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i64>
    %t = stablehlo.negate %s : tensor<2xf32>
    stablehlo.return %next, %t : tensor<i64>, tensor<2xf32>
  }
  return %last#1 : tensor<2xf32>
}
"""


@kk.kernel("f32[n], i64")
def counted(x, turns):
    return kk.fori_loop(0, turns, lambda _, s: 1 - s, x)


@kk.kernel("f32[n], i64", jit=True)
def deferred(x, turns):
    return kk.fori_loop(0, turns, lambda _, s: 1 - s, x)


@kk.kernel("f32[n], i64")
def nested(x, turns):
    return kk.fori_loop(0, turns, lambda _, s: counted(s, turns), x)


@kk.kernel("f32[n], i64")
def unsettled(x, turns):
    return kk.while_loop(lambda s: s.max() < 9, lambda s: 1 - s, x)


@kk.kernel("f32[n], i64")
def circling(x, turns):
    """On a GPU it is one launch, and the loop that never ends is the inner one."""
    at = 0
    for _ in range(turns):
        while x[at] < 9:
            at = (at + 1) % len(x)
    return x * at


@kk.kernel("f32[n], i64[n], i64")
def permuted(x, order, turns):
    return kk.fori_loop(0, turns, lambda _, s: s[order], x)


@kk.kernel("f32[m, n]")
def row_sums(x):
    return x.sum(1)


@kk.kernel("f32[m, k], f32[k, n]")
def product(a, b):
    return a @ b


@kk.kernel("f32[m], f32[m, n]")
def scaled(x, weights):
    return x * weights.sum(1)


class OnHost:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


def in_a_child(work):
    support.in_a_child(lambda note: work(), seconds=60)


@pytest.fixture(scope="module")
def folder():
    return support.build(__file__, (support.LEVELS[-1],))


@pytest.fixture(scope="module")
def cpu(folder):
    library = support.load_with(folder, KERNELKILN_NUM_THREADS="2")
    library.deferred(f32(1), 1)
    return library


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, OnHost])
@pytest.mark.parametrize("name", ["counted", "deferred", "nested", "unsettled"])
def test_a_handler_ends_any_loop_and_the_input_stays_whole(cpu, name, wrap):
    def work():
        x, kernel = f32(2, 3), getattr(cpu, name)
        assert_interruptible(lambda: kernel(wrap(x), ENDLESS, out=x))
        assert_same(x, f32(2, 3))
        assert_same(cpu.counted(x, 3), f32(-1, -2))

    in_a_child(work)


def test_a_handler_ends_a_loop_of_stablehlo(tmp_path):
    (spec := tmp_path / "negating.mlir").write_text(LOOP)
    kernel = kk.load(support.build(spec, (support.LEVELS[0],))).negating
    in_a_child(lambda: assert_interruptible(lambda: kernel(f32(1, 2), ENDLESS)))


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("row_sums", [(1, 10**13)]),
        ("row_sums", [(500, 10**11)]),
        ("row_sums", [(2 * 10**8, 2000)]),
        ("product", [(8, 10**12), (10**12, 64)]),
        ("product", [(4000, 10**6), (10**6, 4000)]),
        ("product", [(1, 10**13), (10**13, 1)]),
    ],
)
def test_a_handler_ends_one_long_dispatch(folder, threads, name, shapes):
    def work():
        library = support.load_with(folder, KERNELKILN_NUM_THREADS=threads)
        assert_interruptible(lambda: getattr(library, name)(*(ones(*s) for s in shapes)))
        assert (library.row_sums(ones(500, 1000)) == 1000).all()

    in_a_child(work)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_handlers_that_return_or_call_kernels_change_no_result(folder, threads):
    def work():
        library = support.load_with(folder, KERNELKILN_NUM_THREADS=threads)
        on_alarms(lambda *_: library.row_sums(ones(500, 1000)))
        assert (library.row_sums(ones(2**20, 2**11)) == 2**11).all()
        assert_same(library.counted(f32(2), 2**22 + 1), f32(-1))

    in_a_child(work)


def test_an_input_is_never_left_half_overwritten(cpu):
    def work():
        x = np.ones(2**21, np.float32)
        with pytest.raises(KeyboardInterrupt):
            signal.signal(signal.SIGVTALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            while True:
                cpu.scaled(x, ones(len(x), 2**12), out=x)
        assert x.min() == x.max()

    in_a_child(work)


def test_a_loop_of_small_steps_lets_other_threads_run(cpu):
    def work():
        started = threading.Event()
        spin = threading.Thread(target=lambda: started.set() or cpu.counted(f32(1), ENDLESS))
        spin.start()
        started.wait()
        spin.join(0.2)
        assert spin.is_alive()

    in_a_child(work)


def test_a_loop_stops_once_its_call_has_failed(cpu):
    def work():
        with pytest.raises(IndexError):
            cpu.permuted(f32(1, 2), np.array([0, 2]), ENDLESS)

    in_a_child(work)


@pytest.fixture(params=support.GPUS)
def gpu(request):
    """The simulated devices do not survive `fork`, so a test that hangs must end this process."""
    previous = signal.getsignal(signal.SIGVTALRM)
    support.library_on(request.param, __file__)
    watchdog = threading.Timer(300, os.abort)
    watchdog.start()
    yield Gpu(request.param)
    watchdog.cancel()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("is_on_host", [True, False])
@pytest.mark.parametrize("name", ["counted", "unsettled", "circling"])
def test_a_handler_ends_a_loop_on_a_gpu(gpu, name, is_on_host):
    lib = support.library_on(gpu.vendor, __file__)
    x = f32(2, 3) if is_on_host else WithDlpack(gpu, f32(2, 3))
    assert_interruptible(lambda: getattr(lib, name)(x, ENDLESS))
    assert_same(lib.counted(f32(2, 3), 3), f32(-1, -2))


@pytest.mark.parametrize("is_on_host", [True, False])
def test_a_loop_stops_once_a_check_has_failed_on_a_gpu(gpu, is_on_host):
    arrays = [a if is_on_host else WithDlpack(gpu, a) for a in (f32(1, 2), np.array([0, 2]))]
    with pytest.raises(IndexError):
        support.library_on(gpu.vendor, __file__).permuted(*arrays, ENDLESS)
