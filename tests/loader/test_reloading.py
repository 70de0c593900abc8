"""After a rebuild: which code a pickle runs, and when the old library leaves the process."""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from device_arrays import SPEC, Gpu, WithDlpack, WithInterface
from support import assert_same, f32

SOURCE = """
import kernelkiln as kk

@kk.kernel("f32[...]")
def scale(x):
    return x * {0}

@kk.kernel("f32[...]", jit=True)
def later(x):
    return x + {0}
"""
LARGE = np.ones(1 << 20, np.float32)


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The folder of each build of one library, by its factor."""
    folders = {}
    for factor in (2, 3):
        spec = tmp_path_factory.mktemp("spec") / "scaling.py"
        spec.write_text(SOURCE.format(factor))
        under = support.BUILDS / f"scaling-{factor}"
        folders[factor] = support.build(spec, (support.LEVELS[0],), under=under)
    return folders


@pytest.fixture
def rebuild(builds, tmp_path, monkeypatch):
    """Puts new files in the one folder, and gives that."""
    monkeypatch.setenv("KERNELKILN_NUM_THREADS", "3")

    def put(factor):
        shutil.rmtree(tmp_path / "scaling", ignore_errors=True)
        return shutil.copytree(builds[factor], tmp_path / "scaling")

    return put


def is_mapped(folder):
    return str(folder) in Path("/proc/self/maps").read_text()


def holdings():
    """This process's threads, open files and pieces of deferred code."""
    tasks = [task for task in Path("/proc/self/task").iterdir() if is_working(task)]
    code = Path("/proc/self/maps").read_text().count("memfd:kernelkiln")
    return len(tasks), len(list(Path("/proc/self/fd").iterdir())), code


def is_working(task):
    """A thread that has been joined may be listed a little longer, but it has no memory."""
    try:
        return "VmSize" in (task / "status").read_text()
    except OSError:
        return False


def run(folder, script, **options):
    script = "import gc, os, pickle, sys, numpy as np, kernelkiln as kk\n" + textwrap.dedent(script)
    environment = os.environ | {"PYTHONPATH": str(folder.parent), "PYTHONMALLOC": "debug"}
    command = [sys.executable, "-c", script, folder]
    return subprocess.run(command, env=environment, capture_output=True, **options)


def test_a_pickle_runs_the_code_that_it_was_made_from_or_none(rebuild):
    old = kk.load(rebuild(2)).scale
    new = kk.load(rebuild(3)).scale
    pickled = pickle.dumps(old)
    assert pickle.loads(pickled)(1.0) == 2 and pickle.loads(pickle.dumps(new))(1.0) == 3
    del old
    with pytest.raises(OSError, match="not the build that this kernel was pickled from"):
        pickle.loads(pickled)
    rebuild(2)
    assert pickle.loads(pickled)(1.0) == 2


def test_a_packages_pickle_is_refused_by_another_build(rebuild):
    dump = "import scaling; sys.stdout.buffer.write(pickle.dumps(scaling.scale))"
    pickled = run(rebuild(2), dump).stdout
    done = run(rebuild(3), "pickle.load(sys.stdin.buffer)", input=pickled)
    assert b"not the build that this kernel was pickled from" in done.stderr


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        ("kernelkiln.loader.library\nload", "{}/libscaling.so"),
        ("scaling._loader.library\n_load_from_package", "libscaling.so"),
    ],
)
def test_a_pickle_that_names_no_build_still_loads(rebuild, function, argument):
    folder = rebuild(2)
    pickled = f"cbuiltins\ngetattr\n(c{function}\n(V{argument.format(folder)}\ntRVscale\ntR."
    done = run(folder, "print(pickle.load(sys.stdin.buffer)(1.0))", input=pickled.encode())
    assert done.stdout == b"2.0\n", done.stderr


def test_a_worker_keeps_what_it_has_unpickled(rebuild):
    folder = rebuild(2)
    later = kk.load(folder).later
    assert later(1.0) == 3
    pickled = pickle.dumps(later)
    del later
    assert not is_mapped(folder)
    assert pickle.loads(pickled)(1.0) == 3
    assert is_mapped(folder)


def test_reloading_leaves_no_threads_files_or_code_behind(rebuild):
    def use(factor):
        lib = kk.load(rebuild(factor))
        assert (lib.scale(LARGE) == factor).all() and lib.later([np.float32(1)]) == 1 + factor
        assert lib.scale(f32(1), device="cpu") == factor
        lib.synchronize("cpu")

    def work(note):
        use(2), use(3)
        gc.collect()
        gc.disable()
        before = holdings()
        use(2), use(3), use(2)
        assert holdings() == before and not is_mapped(rebuild(2))

    support.in_a_child(work)


def test_a_kernel_keeps_its_library_and_its_deferred_code(rebuild):
    folder = rebuild(2)
    later = kk.load(folder).later
    kk.load(rebuild(3)).later(1.0)
    gc.collect()
    assert later(1.0) == later(1.0) == 3 and is_mapped(folder)
    del later
    assert not is_mapped(folder)


def test_a_library_that_has_compiled_nothing_stays_for_c_until_it_is_replaced(rebuild, builds):
    kk.load(folder := rebuild(2))
    assert is_mapped(folder)
    rebuild(3)
    support.load_with(builds[3])
    assert not is_mapped(folder)


def test_a_finaliser_can_call_and_keep_a_kernel_that_is_garbage_too(rebuild):
    script = """
        class Late:
            def __del__(self):
                global kept
                print(self.lib.scale(np.ones(1 << 20, "f4"))[0], self.lib.later(1.0))
                kept = self.lib.scale

        late = Late()
        late.lib, late.cycle = kk.load(sys.argv[1]), late
        del late
        gc.collect()
        print(kept(x=2.0))
        cycle = [kept]
        cycle.append(cycle)
        del kept, cycle
        gc.collect()
        print(sys.argv[1] in open("/proc/self/maps").read())
    """
    done = run(rebuild(2), script, text=True)
    assert (done.returncode, done.stdout) == (0, "2.0 3.0\n4.0\nFalse\n"), done.stderr


def test_a_library_outlives_one_of_its_two_loaders(rebuild):
    script = """
        lib = kk.load(sys.argv[1])
        import scaling
        del lib
        kk.load(sys.argv[1])
        gc.collect()
        print(scaling.later(1.0), scaling.scale(np.ones(1, "f4")))
        scaling.scale(np.ones(1, "f4"), out=np.ones(2, "f4"))
    """
    done = run(rebuild(2), script, text=True)
    assert done.stdout == "3.0 [2.]\n" and "ValueError: out.shape" in done.stderr, done.stderr


def test_a_forked_child_can_unload_what_its_parent_started(rebuild):
    held = [kk.load(folder := rebuild(2))]
    held[0].later(LARGE)

    def work(note):
        held.clear()
        assert not is_mapped(folder)
        support.in_a_child(lambda note: kk.load(folder).scale(LARGE))

    support.in_a_child(work)


@pytest.fixture(params=support.GPUS)
def gpu(request):
    return Gpu(request.param)


@pytest.fixture
def fresh(gpu):
    """Loads another copy of one library."""
    folder = support.folder_for(gpu.vendor, SPEC)
    return lambda: support.load_with(folder)


def test_the_next_load_releases_a_gpus_library_once_its_results_are_gone(gpu, fresh):
    x, lib = np.ones((2, 40), np.float32), fresh()
    file, result = lib._file, lib.axpy(2, WithDlpack(gpu, x), 1.0)
    capsule = result.__dlpack__(stream=gpu.stream())
    del lib
    fresh()
    assert_same(gpu.read(result), 3 * x)
    del result
    fresh()
    assert is_mapped(file)
    del capsule
    gpu.call("synchronize_all")
    fresh()
    assert not is_mapped(file)


def test_a_graph_outlives_the_library_that_it_was_captured_from(gpu, fresh):
    stream, held = gpu.stream(), [fresh(), fresh()]
    x = WithInterface(gpu, f32(1), stream)
    for lib in held:
        lib.axpy(1, x, x, out=x, device=gpu.vendor)
    del lib

    def work():
        held.pop().axpy(1, x, x, out=x, device=gpu.vendor)
        held.clear()
        gc.collect()

    replay = gpu.capture(stream, work)
    fresh()
    replay()
    assert_same(x.read(), f32(8))
