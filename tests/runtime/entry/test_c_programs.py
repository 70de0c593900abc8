"""C calls of kernels that change arguments, return nothing, raise, or size results late."""

import ctypes
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import hard_use
import support
from device_arrays import Gpu, Tensor, WithDlpack, tensor_in
from kernelkiln.abi import Status
from kernelkiln.cli import main


@pytest.fixture(scope="module")
def folder():
    return support.build(support.ROOT / "tests/program_kernels.py", (support.LEVELS[0],))


def test_the_header_tells_what_changes_and_what_sizes_a_result(folder):
    header = (folder / "program_kernels.h").read_text().replace("program_kernels_", "")
    for text in (
        "/* (total: written f64[n], x: f64[n]) -> None */",
        "accumulate(context *, double *, const double *, int64_t /* n */);",
        "accumulate_dlpack(context *, dl_tensor *, const dl_tensor *);",
        "(height: i64, width: i64) -> i32[height, width]",
        "-> f64[?], i64[]",
    ):
        assert text in header
    assert "status positives(" not in header and "table_dlpack_new" not in header
    assert main(["check", str(folder)]) == 0


@hard_use.needs_gcc
def test_each_entry_point_serves_them(folder, tmp_path):
    dlpack_h = next(Path(find_spec("cuda.core").origin).parent.rglob("dlpack.h"))
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{dlpack_h.parent}"]
    library = [f"-I{folder}", f"-L{folder}", "-lprogram_kernels", f"-Wl,-rpath,{folder}"]
    hard_use.gcc(*flags, support.ROOT / "tests/c/programs.c", *library, "-o", tmp_path / "main")
    lines = dict(line.split(": ", 1) for line in hard_use.run(tmp_path / "main").splitlines())
    assert lines.pop("shapes").startswith(f"{Status.BAD_ARGUMENT} the shapes of the results of")
    assert lines.pop("overlap").startswith(f"{Status.BAD_ARGUMENT} the kernel changes total, which")
    assert lines == {
        "flat": f"{Status.RAISED} x[2] is -0.1, or -1.0e-01: 100% {{wrong}} ✗",
        "total": "3 6 0",
        "table": "2 3 2",
        "made": "1 1 0",
        "shortened": "1 0 7",
        "kept": "2 6 1",
        "failed": "1",
        "0": "0 ",
        "1": f"{Status.RAISED} AssertionError",
        "2": f"{Status.BAD_VALUE} a\\u0000b True 002 0.50",
        "3": f"{Status.RAISED} {'ж' * 255}",
    }


class Managed(ctypes.Structure):
    _fields_ = (
        ("tensor", Tensor),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    )


@pytest.mark.parametrize("is_on_device", [False, True])
def test_a_gpu_call_allocates_its_results_where_the_arguments_are(is_on_device):
    gpu, folder = Gpu("cuda"), support.folder_for("cuda", support.ROOT / "tests/program_kernels.py")
    dll = ctypes.CDLL(folder / "libprogram_kernels.so")
    dll.program_kernels_context_create.restype = ctypes.c_void_p
    context = ctypes.c_void_p(dll.program_kernels_context_create())
    assert dll.program_kernels_context_set_device(context, b"cuda", None) == 0
    arrays = np.array([4.0, -1, 6]), np.zeros(1, np.int64)
    capsules = [
        WithDlpack(gpu, array).__dlpack__(stream=1) if is_on_device else array.__dlpack__()
        for array in arrays
    ]
    made = [ctypes.POINTER(Managed)() for _ in range(2)]
    words = map(ctypes.byref, [*map(tensor_in, capsules), *made])
    assert dll.program_kernels_positives_dlpack_new(context, *words) == 0
    kept = made[0].contents.tensor
    assert (kept.device_type, kept.shape[0]) == (2 if is_on_device else 1, 2)
    values = (
        gpu.fetch(kept.data, 2, float, 0)
        if is_on_device
        else (ctypes.c_double * 2).from_address(kept.data)
    )
    assert list(values) == [4, 6]
    before = gpu.driver.live_allocations
    for result in made:
        result.contents.deleter(result)
    assert dll.program_kernels_context_synchronize(context) == 0
    assert before - gpu.driver.live_allocations == 2 * is_on_device
    dll.program_kernels_context_destroy(context)
