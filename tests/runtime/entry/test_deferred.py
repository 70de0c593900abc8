"""Variants that are compiled at their first call."""

import ctypes
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import kernelkiln as kk
import support
from kernelkiln import abi
from kernelkiln.build import disk_cache, fingerprint, first_call
from kernelkiln.build.archive import Archive
from kernelkiln.build.library import read_library
from kernelkiln.dialects import jit
from support import assert_same

WEIGHTS = np.array([0.5, -2.0, 3.0])
X = np.arange(5.0)


@kk.kernel("T[...], T[...]", T="i32 f64 i64", jit="f64 i64")
def subtract(x, y):
    return x - y


@kk.kernel("f64[..., n]", jit=True)
def row_max(x):
    return x.max(-1)


@kk.kernel("f32[m], f64, f64[n, 3]", jit="f64")
def several(only_its_length, scale, x):
    return x * WEIGHTS * scale, kk.arange(only_its_length.shape[0])


@kk.kernel("f64[...]", jit=True)
def tenth(x):
    return x / 10


@kk.kernel("f64[n, n], i64[k], i64", jit=True)
def rows_of_a_power(matrix, rows, exponent):
    return kk.fori_loop(1, exponent, lambda _, power: power @ matrix, matrix)[rows]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELKILN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    """The target of each compilation in this process."""
    targets, compile_ = [], first_call._compiler.compile

    def counted(job, code, target, *others):
        targets.append(target)
        return compile_(job, code, target, *others)

    monkeypatch.setattr(first_call._compiler, "compile", counted)
    return targets


def folder():
    return support.build(Path(__file__))


def fresh(**environment):
    """The library as a new process would find it."""
    return support.load_with(folder(), **environment)


def entries(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


def start_python(code):
    """With the library imported as a package."""
    prelude = (
        f"import sys; sys.path.insert(0, {str(folder().parent)!r})\n"
        f"import numpy as np, {folder().name} as lib\n"
    )
    command = [sys.executable, "-c", prelude + code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def output_of(process):
    return process.communicate(timeout=120)[0].strip()


def call_tenth_from_c(file):
    """The status and the message. ctypes lets go of the GIL for the call."""
    library, name = ctypes.CDLL(str(file)), folder().name
    descriptor = (ctypes.c_int64 * 5)(X.ctypes.data, X.ctypes.data, 0, len(X), 1)
    result, x = (ctypes.c_int64 * 2)(), (ctypes.c_int64 * 2)(1, ctypes.addressof(descriptor))
    library[f"_mlir_ciface_{name}_tenth"](result, None, x)
    last_error = library[f"{name}_last_error"]
    last_error.restype = ctypes.c_char_p
    if status := library[f"{name}_last_status"]():
        assert list(result) == [0, 0]
        return status, last_error().decode()
    data = (ctypes.c_int64 * 2).from_address(result[1])[1]
    return status, list((ctypes.c_double * len(X)).from_address(data))


def test_deferred_variants_give_what_numpy_gives(lib, rng):
    x = rng.normal(size=(40, 7, 3))
    assert_same(lib.subtract(x[::-1], x[0]), x[::-1] - x[0])
    assert_same(lib.row_max(x), x.max(-1))
    arguments = np.ones(4, np.float32), 2.5, x[0]
    for actual, expected in zip(lib.several(*arguments), several(*arguments), strict=True):
        assert_same(actual, expected)
    a = np.arange(1.0, 7.0)
    lib.subtract(a[:-1], 10.0, out=a[1:])
    assert_same(a, [1.0, -9, -8, -7, -6, -5])


def test_deferred_code_can_loop_multiply_matrices_and_refuse_an_index():
    lib, matrix = fresh(), np.arange(9.0).reshape(3, 3)
    assert_same(lib.rows_of_a_power(matrix, [2, -3], 3), (matrix @ matrix @ matrix)[[2, 0]])
    with pytest.raises(IndexError):
        lib.rows_of_a_power(matrix, [3], 1)


def test_only_the_listed_types_wait_and_each_compiles_once_for_the_level_in_use(compilations):
    lib = fresh(KERNELKILN_CPU=support.LEVELS[0])
    lib.subtract(X.astype(np.int32), 1)
    assert compilations == []
    for _ in range(2):
        assert_same(lib.subtract(X, 1), X - 1)
    assert compilations == support.LEVELS[:1]
    variants = json.loads((folder() / "manifest.json").read_text())["kernels"][0]["variants"]
    assert [variant["deferred"] for variant in variants] == [False, True, True]


@pytest.mark.parametrize(("device", "target"), [("cuda:2", "sm_80"), ("hip:2", "gfx1100")])
def test_a_gpu_gets_code_for_itself_alone_and_from_the_cache_next_time(
    device, target, compilations
):
    built = support.folder_for("cuda", Path(__file__))
    for _ in range(2):
        assert_same(support.load_with(built).tenth(X, device=device), X / 10)
    assert compilations == [target]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lib: lib.subtract(X, X[1:]), "do not broadcast"),
        (lambda lib: lib.row_max(X[:0]), "at least one element"),
        (lambda lib: lib.tenth(X, out=X[1:].copy()), r"out.shape is \(4,\); expected \(5,\)"),
        (lambda lib: lib.row_max(X, out=X.copy()), r"out.shape is \(5,\); expected \(\)"),
    ],
)
def test_wrong_arguments_compile_nothing(call, message, compilations):
    with pytest.raises(ValueError, match=message):
        call(fresh())
    assert compilations == []


def test_cold_processes_fill_one_cache_and_the_next_one_compiles_nothing(cache):
    call = "print(lib.tenth(np.array([5.0])))"
    processes = [start_python(call) for _ in range(3)]
    assert list(map(output_of, processes)) == ["[0.5]"] * 3
    assert len(entries(cache)) == 1
    without_workers = "import subprocess; subprocess.Popen = None\n"
    assert output_of(start_python(without_workers + call)) == "[0.5]"


def test_the_cache_tells_levels_and_compilers_apart(cache, compilations, monkeypatch):
    for level in support.LEVELS * 2:
        fresh(KERNELKILN_CPU=level).tenth(X)
    assert compilations == support.LEVELS
    monkeypatch.setattr(fingerprint, "of_compiler", lambda: "the next release")
    fresh().tenth(X)
    assert len(compilations) == len(entries(cache)) == len(support.LEVELS) + 1


def test_the_cache_tells_options_apart(tmp_path):
    three = np.array([3.0])
    for fast_math, expected in ((False, 3 / 10), (True, 3 * 0.1)):
        spec = tmp_path / f"fast_math_{fast_math}.py"
        decorator = f'@kk.kernel("f64[...]", jit=True, fast_math={fast_math})'
        spec.write_text(f"import kernelkiln as kk\n{decorator}\ndef tenth(x): return x / 10")
        assert kk.load(support.build(spec)).tenth(three) == expected


@pytest.mark.parametrize("damage", ["emptied", "truncated", "flipped", "swapped", "fifo"])
def test_a_damaged_entry_is_compiled_again(damage, cache, compilations):
    fresh().tenth(X)
    (entry,) = entries(cache)
    whole = entry.read_bytes()
    middle = len(whole) // 2
    if damage == "swapped":
        fresh().subtract(X, X)
        (other,) = set(entries(cache)) - {entry}
        other.replace(entry)
    elif damage == "fifo":
        entry.unlink()
        os.mkfifo(entry, 0o600)
    else:
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
        entry.write_bytes({"emptied": b"", "truncated": whole[:middle], "flipped": flipped}[damage])
    compilations.clear()
    assert_same(fresh().tenth(X), X / 10)
    assert len(compilations) == 1
    assert entry.read_bytes() == whole


def test_a_full_cache_evicts_what_has_gone_unused_longest(cache, monkeypatch):
    archives = [Archive(key, bytes(1000), {}, {}) for key in "abcd"]
    monkeypatch.setattr(disk_cache, "_MOST_BYTES", 3 * len(archives[0].to_bytes()))
    for archive in archives[:3]:
        disk_cache.write(archive)
    for second, entry in enumerate(entries(cache)):
        os.utime(entry, (second, second))
    assert disk_cache.read("a") == archives[0]
    disk_cache.write(archives[3])
    assert [entry.name for entry in entries(cache)] == ["a", "c", "d"]


def test_a_cache_that_cannot_be_written_still_lets_the_call_work(cache, monkeypatch):
    cache.mkdir(0o500)
    assert_same(fresh().tenth(X), X / 10)
    # That stops no superuser, but this does.
    monkeypatch.setenv("KERNELKILN_CACHE_DIR", f"{__file__}/cache")
    assert_same(fresh().tenth(X), X / 10)


def test_the_cache_is_private_and_what_others_may_write_is_not_loaded(cache, compilations):
    fresh().tenth(X)
    (entry,) = entries(cache)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (cache, entry.parent, entry)]
    assert modes == [0o700, 0o700, 0o600]
    for path in (entry, entry.parent):
        path.chmod(0o777)
        assert_same(fresh().tenth(X), X / 10)
    assert len(compilations) == 3


def test_many_threads_share_one_compilation(compilations):
    lib, barrier = fresh(), threading.Barrier(8)

    def call(number):
        barrier.wait()
        return lib.tenth(X + number)

    with ThreadPoolExecutor(8) as pool:
        assert_same(np.stack(list(pool.map(call, range(8)))), (X + np.arange(8)[:, None]) / 10)
    assert len(compilations) == 1


def test_a_child_forked_during_a_compilation_can_compile_too():
    code = """if True:
        import os, signal, threading, time, warnings
        warnings.simplefilter("ignore")
        thread = threading.Thread(target=lib.tenth, args=[np.ones(1)])
        thread.start()
        while "kernelkiln" not in sys.modules:
            time.sleep(0.001)
        child = os.fork()
        signal.alarm(100)
        if child:
            os.waitpid(child, 0)
        print(lib.tenth(np.ones(1)), lib.subtract(np.ones(1, float if child else int), 3))
    """
    assert output_of(start_python(code)).splitlines() == ["[0.1] [-2]", "[0.1] [-2.]"]


def test_deferred_code_runs_on_its_own_librarys_threads():
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    large = np.ones(1 << 22)
    first, second = (fresh(KERNELKILN_NUM_THREADS="3") for _ in range(2))
    first.tenth(X), second.tenth(X)
    before = threads()
    first.subtract(large.view(np.int32), 1)
    with_pool = threads()
    assert with_pool - before
    assert_same(first.tenth(large), large / 10)
    assert threads() <= with_pool


def test_c_code_that_does_not_hold_the_gil_can_make_the_first_call(tmp_path):
    (file,) = folder().glob("lib*.so")
    copy = shutil.copy(file, tmp_path)
    kk.load(copy)
    assert call_tenth_from_c(copy) == (abi.Status.OK, list(X / 10))


def test_plain_c_is_told_how_to_build_the_variant_ahead(tmp_path):
    (file,) = folder().glob("lib*.so")
    status, message = call_tenth_from_c(shutil.copy(file, tmp_path))
    assert status == abi.Status.NOT_COMPILED
    assert "tenth is compiled at its first call" in message
    assert message.endswith("--ahead-of-time (in SCons, ahead_of_time=True)")


def test_plain_c_gets_a_deferred_variants_shapes_without_the_compiler(tmp_path):
    (file,) = folder().glob("lib*.so")
    shapes = ctypes.CDLL(shutil.copy(file, tmp_path))[f"{folder().name}_row_max_shapes"]
    sizes, shape = np.array([2, 3, 4]), np.zeros(1 + abi.MAX_RANK, np.int64)
    cpu, f64 = 1, 2 | 64 << 8 | 1 << 16
    dl_tensor = np.array([0, cpu, len(sizes) | f64 << 32, sizes.ctypes.data, 0, 0])
    assert shapes(dl_tensor.ctypes, shape.ctypes) == abi.Status.OK
    assert shape[:3].tolist() == [f64 | 2 << 32, 2, 3]


def test_without_kernelkiln_only_the_deferred_variants_fail_and_say_what_to_do():
    code = """if True:
        assert "kernelkiln" not in sys.modules
        sys.modules["kernelkiln"] = None
        print(lib.subtract(np.ones(1, np.int32), 3))
        lib.subtract(np.ones(1), 3)
    """
    first, *_, last = output_of(start_python(code)).splitlines()
    assert first == "[-2]"
    assert last.startswith("RuntimeError: test_deferred.subtract_f64 is compiled at its first call")
    assert "needs kernelkiln installed" in last
    assert "--ahead-of-time" in last


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, RuntimeError)]
)
def test_a_failed_first_call_writes_nothing_and_can_be_made_again(fault, raised, monkeypatch):
    def fail(*arguments):
        raise fault

    lib, out = fresh(), np.full(5, 7.0)
    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr(first_call._compiler, "compile", fail)
        lib.tenth(X, out=out)
    assert_same(out, np.full(5, 7.0))
    assert_same(lib.tenth(X, out=out), X / 10)


def test_a_library_of_a_later_format_is_refused(monkeypatch):
    lib = fresh()
    monkeypatch.setattr(jit, "FORMAT_VERSION", jit.FORMAT_VERSION - 1)
    with pytest.raises(RuntimeError, match="newer kernelkiln"):
        lib.tenth(X)


def test_a_gpu_that_is_newer_than_the_compiler_gets_ptx():
    code = (support.ROOT / "tests/releases/0.1/row_max.mlir").read_text()
    archive = first_call._compiler.compile("compile_deferred", code, "sm_99", False, "key")
    assert sorted(archive.files) == ["llvm/row_max.compute_90.ll", "ptx/row_max.compute_90.ptx"]


def test_ahead_of_time_overrules_the_jit_option():
    library = read_library("all", [Path(__file__)], ["cpu"], {"jit": True}, ahead_of_time=True)
    variants = [v for kernel in library.manifest["kernels"] for v in kernel["variants"]]
    assert [unit.name for unit in library.units] == [variant["name"] for variant in variants]
    assert not any(variant["deferred"] for variant in variants)


@pytest.mark.parametrize(
    ("value", "message"), [("f32 f128", "unknown type 'f128' in jit"), (1, "jit must be True")]
)
def test_a_wrong_jit_option_is_an_error_at_its_line(value, message):
    with pytest.raises(kk.CompileError, match=rf"test_deferred.py:\d+:\d+: error: {message}"):
        kk.kernel("f32[...]", jit=value)
