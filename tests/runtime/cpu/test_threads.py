import ctypes
import ctypes.util
import os
import platform
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same

SHAPES = [(1_000_003,), (3, 300_000), (5000, 200), (100_000, 9), (20, 50, 700), (403, 1500)]


@pytest.fixture(scope="module")
def cpu():
    return kk.load(support.FUSED)


def test_bits_do_not_depend_on_the_number_of_threads_or_on_alignment(rng):
    libraries = [support.load_with(support.FUSED, KERNELKILN_NUM_THREADS=n) for n in "1237"]
    for shape in SHAPES:
        x = rng.standard_normal(shape, np.float32)
        moved = np.empty(x.size + 1, np.float32)[1:].reshape(shape)
        moved[...] = x
        for name in ("sum", "softmax", "logsumexp", "argmax", *["column_sum"] * (x.ndim > 1)):
            expected = getattr(libraries[0], name)(x)
            for library in libraries[1:]:
                assert getattr(library, name)(moved).tobytes() == expected.tobytes(), (name, shape)


def test_results_larger_than_any_cache_are_right(cpu):
    x = np.resize(np.arange(1021, dtype=np.float32), (40_000, 1028))
    for view in (x, x[:, 1:]):
        assert (cpu.axpy(2.0, view, view) == 3 * view).all()


def test_many_threads_each_get_their_own_result(cpu, rng):
    inputs = [rng.random((100 + n, 700), np.float32)[:, :: 1 + n % 2] for n in range(8)]
    expected = [cpu.softmax(x) for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        for actual, wanted in zip(pool.map(cpu.softmax, inputs * 10), expected * 10, strict=True):
            assert_same(actual, wanted)


def test_a_child_can_call_after_a_threaded_call_and_a_fork():
    library = support.load_with(support.FUSED, KERNELKILN_NUM_THREADS="3")
    x = np.ones(1 << 21, np.float32)
    assert library.sum(x) == x.size
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        signal.alarm(60)
        os._exit(0 if library.sum(x) == x.size else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_the_callers_rounding_mode_is_ignored_and_kept(cpu, rng):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    upward = 0x800 if platform.machine() == "x86_64" else 0x400000
    x = rng.random(1000, np.float32)
    nearest = cpu.softmax(x)
    libm.fesetround(upward)
    try:
        rounded_up = x / np.float32(3)
        assert_same(cpu.softmax(x), nearest)
        assert_same(x / np.float32(3), rounded_up)
    finally:
        libm.fesetround(0)
    assert (rounded_up != x / np.float32(3)).any()
