"""The library as a guest in a Python process."""

import mmap
import os
import signal
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import hard_use
import kernelkiln as kk
import support

MAP_NORESERVE = 0x4000
PRELUDE = """
import os, sys, threading, numpy as np, hard as lib
x = np.ones((600, 500), np.float32)
"""


@pytest.fixture(scope="module")
def cpu():
    return kk.load(hard_use.folder())


def run_script(text, **settings):
    """In an interpreter that fills freed memory with garbage."""
    settings |= {"PYTHONPATH": str(hard_use.folder().parent), "PYTHONMALLOC": "debug"}
    script = PRELUDE + textwrap.dedent(text)
    return hard_use.run(sys.executable, "-c", script, OPENBLAS_NUM_THREADS="1", **settings)


def test_a_finaliser_can_call_kernels_and_daemons_can_be_in_calls_as_python_exits():
    output = run_script("""
        class Late:
            def __del__(self, blend=lib.blend, x=x, write=os.write):
                write(1, b"%d" % blend(x, x)[0, 0])
                try:
                    blend(x, x[:2])
                except ValueError:
                    write(1, b" refused")

        def work(softmax=lib.softmax, x=x.T, started=(started := threading.Semaphore(0))):
            while True:
                softmax(x)
                started.release()

        sys.late, sys.loader = Late(), dict(sys.modules)
        for _ in range(2):
            threading.Thread(target=work, daemon=True).start()
            started.acquire()
    """)
    assert output == "2 refused"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")
@pytest.mark.parametrize("when", ["before loading", "after loading"])
def test_a_process_that_pins_itself_to_one_cpu_gets_no_workers(when, monkeypatch):
    def pin_and_call(note):
        early = when == "after loading" and support.load_with(hard_use.folder())
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        (early or support.load_with(hard_use.folder())).softmax(np.ones((600, 500), np.float32))
        assert not workers()

    monkeypatch.delenv("KERNELKILN_NUM_THREADS", raising=False)
    hard_use.folder()
    support.in_a_child(pin_and_call)


def workers():
    tasks = Path("/proc/self/task").iterdir()
    return [task for task in tasks if task.name != str(os.getpid())]


def test_an_idle_pool_uses_no_cpu():
    def activity():
        lines = [line for task in workers() for line in (task / "status").read_text().splitlines()]
        return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

    def call_and_rest(note):
        library.softmax(np.ones((600, 500), np.float32))
        for _ in range(200):
            before = activity()
            time.sleep(0.1)
            if before == activity() and before.count("State:\tS (sleeping)") == 2:
                return
        pytest.fail(str(before))

    library = support.load_with(hard_use.folder(), KERNELKILN_NUM_THREADS="3")
    support.in_a_child(call_and_rest)


def test_a_million_calls_do_not_grow_the_process():
    """In a new interpreter, whose heap has no free room from other tests to hide a leak in."""
    script = """
        import ctypes
        from contextlib import suppress
        from pathlib import Path

        # Linux fills the holes of a heap when it merges its pages, at a time of its own choice.
        PR_SET_THP_DISABLE = 41
        assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0

        x, out, beyond = np.ones((2, 3), np.float32), np.ones((2, 3), np.float32), np.int32([9])
        row, swapped = x[0], x.astype(">f4")

        def call(rounds):
            for turn in range(rounds):
                lib.blend(x, x)
                lib.blend(x, row, out=out)
                lib.centre(x)
                with suppress(IndexError):
                    lib.gather(row, beyond)
                if turn % 50 == 0:
                    lib.softmax(swapped)
                    with suppress(TypeError):
                        lib.softmax(beyond)

        def own_pages():
            _, resident, of_files, *_ = map(int, Path("/proc/self/statm").read_text().split())
            return resident - of_files

        call(5000)
        before = own_pages()
        call(250_000)
        print(own_pages() - before)
    """
    assert int(run_script(script)) < 64


def test_a_signal_handler_runs_during_an_endless_loop_and_can_end_it(cpu):
    def call(note):
        seen = []

        def give_up_the_second_time(*_):
            seen.append(cpu.halve_until_small(np.float32([3])).item())
            if len(seen) == 2:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                raise TimeoutError("given up")

        signal.signal(signal.SIGVTALRM, give_up_the_second_time)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
        with pytest.raises(TimeoutError, match="given up"):
            cpu.halve_until_small(np.float32([3, np.inf]))
        assert seen == [0.75, 0.75]

    support.in_a_child(call)


def test_any_number_of_arguments_is_refused_without_a_crash(cpu):
    def call(note):
        with pytest.raises(TypeError, match="too many"):
            cpu.blend(*[0] * 2_000_000)

    support.in_a_child(call)


def test_an_extent_that_overflows_is_refused_and_does_not_wrap_to_a_small_one(cpu):
    def call(note):
        for length in (1 << 62, 1 << 61, (1 << 62) + 1):
            with pytest.raises(MemoryError, match="does not fit in 64 bits"):
                cpu.four_times(np.broadcast_to(np.int8(1), length))

    support.in_a_child(call)


def test_very_many_rows_of_nothing_are_not_visited(cpu):
    def call(note):
        x = np.empty((1 << 50, 0), np.uint8)
        assert cpu.blend(x, x).size == cpu.transposed(x).size == cpu.total(x.view(np.int8)) == 0

    support.in_a_child(call)


def far_apart(shape, dtype):
    """Its rows lie over 2^32 bytes and 2^31 elements apart, in memory that is never touched."""
    pitch = (1 << 32) * np.dtype(dtype).itemsize + 64
    memory = mmap.mmap(-1, pitch * shape[0], flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
    rest = np.empty(shape[1:], dtype).strides
    return np.ndarray(shape, dtype, memory, strides=(pitch, *rest))


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("softmax", "f4", (3, 70)),
        ("column_max", "u1", (3, 70)),
        ("transposed", "u1", (3, 70)),
        ("gray", "u1", (3, 70, 3)),
        ("stencil", "f4", (4, 70)),
        ("scan", "i4", (3, 70)),
        ("sort", "i2", (3, 70)),
    ],
)
def test_offsets_beyond_32_bits_reach_the_right_elements(cpu, rng, name, dtype, shape):
    x = far_apart(shape, dtype)
    x[...] = rng.integers(0, 9, shape)
    for view in (x, x[::-1], x.swapaxes(0, 1)):
        expected = getattr(cpu, name)(view.copy())
        out = far_apart(expected.shape, expected.dtype) if len(expected) < 5 else None
        np.testing.assert_allclose(getattr(cpu, name)(view, out=out), expected, rtol=1e-5)


def test_a_gather_and_a_product_reach_beyond_32_bits(cpu, rng):
    a = far_apart((3, 3), "f4")
    a[...] = rng.integers(0, 9, a.shape)
    support.assert_same(cpu.gather(a[:, 1], np.int32([2, 0, -1])), a[[2, 0, -1], 1])
    out = far_apart((3, 3), "f4")
    support.assert_same(cpu.dense(a, a.T, a[:, 0], out=out), a.copy() @ a.T.copy() + a[:, 0])


@pytest.mark.skipif("KERNELKILN_LARGE" not in os.environ, reason="it needs 7 GB of memory")
def test_real_arrays_of_more_than_2_to_the_31_elements(cpu):
    row = (np.arange(32771) % 251).astype(np.uint8)
    x, out = np.tile(row, (65537, 1)), np.empty((65537, len(row)), np.uint8)
    x[-1, -1] = 255
    last = x[-1].copy()
    cpu.blend(x, x, out=out)
    assert (out[:-1] == row * row + row).all() and (out[-1] == last * last + last).all()
    cpu.transposed(x, out=(out := out.reshape(len(row), -1)))
    assert (out[:, :-1] == row[:, None] + 1).all() and (out[:, -1] == last + 1).all()
    support.assert_same(cpu.column_max(x), last)
    assert cpu.total(x.view(np.int8)) == 65536 * row.view(np.int8).sum() + last.view(np.int8).sum()
    del x, out
    peaks = np.zeros((1 << 31) + 77, np.int16)
    peaks[-3] = 1
    assert cpu.argmax(peaks) == len(peaks) - 3
