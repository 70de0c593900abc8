"""`kernelkiln simulate`, on libraries that the compiler has built, whole and damaged."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.cli import main


@kk.kernel("f32[m, n]")
def row_sums(x):
    return x.sum(-1)


@kk.kernel("i32[n]", jit=True)
def deferred_triple(x):
    return 3 * x


SUM_ON_EACH_GPU = """
for device in "cuda", "hip":
    try:
        print(lib.row_sums(np.ones((3, 5000), np.float32), device=device))
    except (RuntimeError, MemoryError) as error:
        print(type(error).__name__, error)
"""
SUMS = "[5000. 5000. 5000.]\n"


@pytest.fixture(scope="module")
def folder():
    return support.build(Path(__file__), ("sm_90", "gfx942"))


def simulate(folder, program, *options, **environment):
    """Of a Python program, which has the library as `lib`."""
    opening = f"import sys; sys.path.insert(0, {str(folder.parent)!r})"
    program = f"{opening}; import ctypes, numpy as np, {folder.name} as lib\n{program}"
    command = "simulate", folder, *options, "--", sys.executable, "-c", program
    return support.kernelkiln(*command, env={**os.environ, **environment})


def damaged(folder, tmp_path, pattern, replacement):
    copy = shutil.copytree(folder, tmp_path / folder.name)
    for source in copy.glob("llvm/*.ll"):
        text, count = re.subn(pattern, replacement, source.read_text())
        assert count
        source.write_text(text)
    return copy


def test_built_and_deferred_variants_run_on_both_vendors_and_leak_nothing(folder):
    triple = "print(*(lib.deferred_triple(np.int32([1, 2]), device=d) for d in ('cuda', 'hip')))"
    for _ in "compiled", "from the cache":
        done = simulate(folder, SUM_ON_EACH_GPU + triple)
        assert (done.stdout, done.stderr, done.returncode) == (2 * SUMS + "[3 6] [3 6]\n", "", 0)


def test_a_removed_barrier_is_caught(folder, tmp_path):
    broken = damaged(folder, tmp_path, r"call void @llvm\.\w+\.(s\.)?barrier.*", "")
    done = simulate(broken, SUM_ON_EACH_GPU)
    assert done.stdout.count("DeviceError") == done.stderr.count("race in shared memory") == 2
    assert done.returncode == 1


def test_an_out_of_bounds_store_is_caught_at_its_line(folder, tmp_path):
    store = r"(store .*), (ptr addrspace\(1\)) %(\w+),"
    numbers = iter(range(10**6))

    def one_further(found):
        name = f"%further{next(numbers)}"
        step = f"{name} = getelementptr float, {found[2]} %{found[3]}, i64 1"
        return f"{step}\n{found[1]}, {found[2]} {name},"

    done = simulate(damaged(folder, tmp_path, store, one_further), SUM_ON_EACH_GPU)
    places = re.findall(r"out-of-bounds store of 4 bytes .* \((.*):(\d+)\)", done.stderr)
    assert done.stdout.count("DeviceError") == len(places) == 2
    for file, line in places:
        assert re.match("store .* %further", Path(file).read_text().splitlines()[int(line) - 1])
    assert done.returncode == 1


def test_a_leak_fails_a_command_that_succeeds(folder):
    program = "ctypes.CDLL('libamdhip64.so').hipMalloc(ctypes.byref(ctypes.c_void_p()), 1000)"
    done = simulate(folder, program)
    assert re.fullmatch(r"error: leak: .* 1000 bytes of HIP memory in 1 allocation\n", done.stderr)
    assert done.returncode == 1


def test_cuda_python_drives_the_stand_in(folder):
    program = """
from cuda.bindings import driver as cu
def ok(results):
    assert results[0] == 0, results
    return results[-1]
ok(cu.cuInit(0))
minor = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
print([ok(cu.cuDeviceGetAttribute(minor, n)) for n in range(ok(cu.cuDeviceGetCount()))])
context = ok(cu.cuCtxCreate(None, 0, 1))
stream, data, x = ok(cu.cuStreamCreate(0)), ok(cu.cuMemAlloc(8)), np.zeros(2, np.int32)
ok(cu.cuMemsetD32Async(data, 7, 2, stream))
ok(cu.cuMemcpyDtoH(x, data, 8))
ok(cu.cuCtxSynchronize())
print(x, int(ok(cu.cuCtxGetDevice())), int(ok(cu.cuStreamGetCtx(stream))) == int(context))
ok(cu.cuCtxDestroy(context))
"""
    done = simulate(folder, program, "--arch=sm_86", "--arch=compute_89")
    assert done.stdout == "[6, 9]\n[7 7] 1 True\n"
    assert "leak: a context ends with 8 bytes allocated" in done.stderr
    assert done.returncode == 1


def test_arch_picks_the_gpu_and_so_the_image(folder):
    newer, other = simulate(
        folder, SUM_ON_EACH_GPU, "--arch=sm_120", "--arch=gfx1100"
    ).stdout.split("\n", 1)
    assert newer + "\n" == SUMS
    assert re.match("DeviceError .*gfx1100", other)


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "DeviceError"),
        ({"KERNELKILN_SIMULATOR_MEMORY": "50000"}, "MemoryError"),
        ({"KERNELKILN_SIMULATOR_FAIL": "cuLaunchKernel"}, "DeviceError .*LAUNCH_FAILED"),
    ],
)
def test_the_environment_provokes_failures(folder, variables, outcome):
    done = simulate(folder, SUM_ON_EACH_GPU, **variables)
    assert re.match(outcome, done.stdout)
    assert done.returncode == 0


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_exit_status_is_the_command_s_own(folder, script, status):
    file = next(folder.glob("*.so"))
    assert support.kernelkiln("simulate", file, "--", "sh", "-c", script).returncode == status


def test_bad_usage_gets_a_clear_error(folder, tmp_path, capsys):
    def error(*arguments):
        try:
            status = main(["simulate", *map(str, arguments)])
        except SystemExit as usage:
            status = usage.code
        return f"{status} {capsys.readouterr().err}"

    manifest = json.loads((folder / "manifest.json").read_text())
    stripped = shutil.copytree(folder, tmp_path / "stripped", ignore=shutil.ignore_patterns("llvm"))
    assert re.match("(?s)2 .*name the command to run after --", error(folder))
    assert re.match("(?s)2 .*invalid choice: 'sm_1'", error(folder, "--arch=sm_1", "--", "true"))
    assert re.match("1 .*expected a built library", error(tmp_path / "nothing", "--", "true"))
    assert re.match("1 .*has no llvm/ folder", error(stripped, "--", "true"))
    assert re.match("1 .*No such file.*no-such-program", error(folder, "--", "no-such-program"))
    (stripped / "manifest.json").write_text(
        json.dumps(manifest | {"targets": ["cpu"], "gpu_resources": {}})
    )
    assert re.match("1 .*no library has a GPU target", error(stripped, "--", "true"))
    (stripped / "manifest.json").write_text("[")
    assert re.match("1 .*manifest.json: it is not JSON", error(stripped, "--", "true"))


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="qemu-aarch64 is not installed")
def test_the_simulator_runs_on_aarch64(tmp_path):
    folder = support.build(Path(__file__), ("aarch64", "sm_90"), under=support.BUILDS / "aarch64")
    program, source = tmp_path / "program", support.ROOT / "tests/c/on_a_gpu.c"
    compiler = [sys.executable, "-m", "ziglang", "cc", "--target=aarch64-linux-gnu.2.17", "-O1"]
    library = [f"-I{folder}", f"-L{folder}", f"-l{folder.name}", f"-Wl,-rpath,{folder}"]
    subprocess.run([*compiler, source, *library, "-o", program], check=True)
    emulator = "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"
    done = support.kernelkiln("simulate", folder, "--", *emulator, program)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(int, done.stdout.split())) == list((np.arange(15000) % 7).reshape(3, -1).sum(1))
