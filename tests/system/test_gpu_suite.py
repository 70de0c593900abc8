"""ci/gpu.py, the suite for real GPUs, under the simulator."""

import os
import sys

import pytest
from ci.gpu_suite import checks

import kernelkiln as kk
import support

GENERATED = support.FUSED.parent

TORCH_THAT_FAILS = """
from types import SimpleNamespace
cuda = SimpleNamespace(is_available=lambda: True)
compiler = SimpleNamespace(reset=lambda: None)
from_numpy = lambda array: SimpleNamespace(cuda=lambda: array)
def compile(function, dynamic):
    raise RuntimeError("no Triton")
"""


def run_suite(*arguments, generated=GENERATED, **environment):
    suite = [sys.executable, support.ROOT / "ci/gpu.py", "--small", "--generated", generated]
    simulate = ["simulate", support.FUSED, GENERATED / "device_programs", *["--arch=sm_90"] * 2]
    return support.kernelkiln(*simulate, "--", *suite, *arguments, env=os.environ | environment)


def test_it_passes_on_what_the_build_makes_and_counts_what_it_skips():
    done = run_suite()
    assert done.returncode == 0, done.stdout + done.stderr
    for line in "calls can be captured", "products match numpy, with cuBLAS", "index errors":
        assert f"ok    {line}" in done.stdout
    assert "copy: " in done.stdout
    skipped = [line for line in done.stdout.splitlines() if line.startswith("skip")]
    assert all(any(peer in line for peer in ("PyTorch", "CuPy", "JAX")) for line in skipped)
    assert done.stdout.endswith(f"0 failed, {len(skipped)} skipped\n")


def test_it_fails_without_one_of_its_own_libraries(tmp_path):
    (tmp_path / "fused").symlink_to(support.FUSED)
    done = run_suite("--only=checks", generated=tmp_path)
    assert done.returncode == 1 and "./dev build makes it" in done.stdout
    assert "all passed" not in done.stdout


def test_a_peer_that_raises_ends_no_benchmark(tmp_path):
    (tmp_path / "torch.py").write_text(TORCH_THAT_FAILS)
    done = run_suite("--only=benchmarks", PYTHONPATH=str(tmp_path))
    assert done.returncode == 0, done.stdout + done.stderr
    rows = {line.split()[0]: line.split()[-2:] for line in done.stdout.splitlines() if "%" in line}
    assert rows.keys() == checks.CASES.keys()
    assert rows["sum"][0].isdigit() and rows["softmax"] == ["-", "-"]
    assert "skip  sum of (8, 128) beside compiled: RuntimeError('no Triton')" in done.stdout


@pytest.mark.parametrize(
    ("name", "shape"), [("column_sum", (300_000, 5)), ("layer_norm", (3, 1_000_003))]
)
def test_the_references_of_long_sums_are_accurate_enough(name, shape):
    assert shape in checks.LARGE_SHAPES
    checks.matches_numpy(kk.load(support.FUSED), name, [shape], "cpu")
