import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest
from kernels.fused import elementwise, reductions, rows

import support
from support import FUSED

SOURCES = support.ROOT / "tests/c"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
ZIG = [sys.executable, "-m", "ziglang", "cc"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run_c(tmp_path, compiler, source, folder=FUSED, runner=()):
    program = tmp_path / "program"
    library = [f"-I{folder}", f"-L{folder}", "-lfused", f"-Wl,-rpath,{folder}"]
    subprocess.run([*compiler, SOURCES / source, *library, "-o", program], check=True)
    done = subprocess.run([*runner, program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_checksums(output):
    x = (np.arange(301 * 1003) % 1009 * 37 % 101).astype(np.float32) / 25 - 1
    x = x.reshape(301, 1003).astype(np.float64)
    results = [rows.softmax(x), elementwise.bias_gelu(x, x[0]), elementwise.axpy(2.5, x, x),
               reductions.column_sum(x), rows.logsumexp(x), reductions.argmax(x)]  # fmt: skip
    expected = [result.ravel() @ (np.arange(result.size) % 7) for result in results]
    np.testing.assert_allclose(np.array(output.split(), float), expected, rtol=1e-6)


@needs("gcc")
def test_a_program_with_its_own_mlir_descriptors_calls_softmax(tmp_path):
    output = run_c(tmp_path, ["gcc", "-fsanitize=address", *STRICT], "own_descriptors.c")
    calls = dict(line.split(": ", 1) for line in output.splitlines())
    for label, x in (("rows", [[0, 1, 2], [4, 6, 8]]), ("columns", [[2, 8], [1, 6], [0, 4]])):
        status, *values = map(float, calls.pop(label).split())
        assert status == 0
        np.testing.assert_allclose(values, rows.softmax(np.array(x, float)).ravel(), rtol=1e-6)
    assert calls == {
        "rank": "2 rank 0 x.ndim is 0; expected at least 1",
        "negative": "2 rank 0 x.shape[0] is -2; it cannot be negative",
        "null": "6 rank 0 the data of x is null",
        "no descriptor": "6 rank 0 the descriptor of x is null",
        "huge": "4 rank 0 an array's size does not fit in 64 bits",
    }


@needs("g++")
@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-std=c++17", "-xc++"]])
def test_the_header_serves_c_and_cpp(tmp_path, compiler):
    check_checksums(run_c(tmp_path, [*compiler, *STRICT], "with_header.c"))


@needs("qemu-x86_64")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is not for x86-64")
@pytest.mark.parametrize("cpu", ["Nehalem", "Haswell,-xsave"])
def test_the_baseline_runs_where_avx_is_missing_or_not_enabled(tmp_path, cpu):
    check_checksums(run_c(tmp_path, ["gcc"], "with_header.c", runner=["qemu-x86_64", "-cpu", cpu]))


@needs("qemu-aarch64")
def test_a_cross_built_aarch64_library_gives_right_answers(tmp_path):
    specs = sorted((support.ROOT / "kernels/fused").glob("*.py"))
    output = support.BUILDS / "aarch64"
    built = support.kernelkiln("build", *specs, "--name=fused", "--target=aarch64", "-o", output)
    assert built.returncode == 0, built.stderr
    compiler = [*ZIG, "--target=aarch64-linux-gnu.2.17", "-O1"]
    runner = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    check_checksums(run_c(tmp_path, compiler, "with_header.c", output / "fused", runner))
