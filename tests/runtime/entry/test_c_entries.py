"""The flat, DLPack and shapes entry points, and the caller's allocator."""

import ctypes
import json
import shutil
import subprocess
from ctypes import CFUNCTYPE, byref, c_bool, c_float, c_int64, c_size_t, c_void_p
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import device_kernels as spec
import support
from device_arrays import SPEC, Gpu, WithDlpack, tensor_in
from kernelkiln import abi
from kernelkiln.abi import Status
from support import assert_same

X = np.arange(200, dtype=np.float32).reshape(5, 40)
DLPACK_H = next(Path(find_spec("cuda.core").origin).parent.rglob("dlpack.h"))
needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="gcc is not installed")


class Shape(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_uint8 * 4), ("ndim", ctypes.c_int32), ("shape", c_int64 * 64))


class Api:
    """A library's C functions, and arrays on its device."""

    def __init__(self, device):
        self.gpu = None if device == "cpu" else Gpu(device)
        if self.gpu:
            self.folder = support.folder_for(device, SPEC)
        else:
            self.folder = support.build(SPEC, (support.LEVELS[0],))
        self.dll = ctypes.CDLL(self.folder / "libdevice_kernels.so")
        self.dll.device_kernels_context_create.restype = c_void_p
        self.dll.device_kernels_last_error.restype = ctypes.c_char_p
        self.ctx = c_void_p(self.context_create())
        assert self.context_set_device(self.ctx, device.encode(), None) == 0

    def __getattr__(self, name):
        return getattr(self.dll, f"device_kernels_{name}")

    def array(self, values):
        return WithDlpack(self.gpu, values.copy()) if self.gpu else values.copy()

    def read(self, array):
        return array.read() if self.gpu else array

    def view(self, array, choose):
        return array.view(choose) if self.gpu else choose(array)

    def fails(self, status, wanted, message):
        assert (status, self.last_status()) == (wanted, wanted)
        assert message in self.last_error().decode()


@pytest.fixture(params=["cpu", *support.GPUS])
def api(request):
    api = Api(request.param)
    yield api
    api.context_destroy(api.ctx)


@pytest.fixture
def cpu():
    return Api("cpu")


def address(array):
    return c_void_p(array.ctypes.data if isinstance(array, np.ndarray) else array.data)


def tensor(array, **changes):
    """A pointer to its DLTensor, which keeps that alive."""
    capsule = array.__dlpack__(stream=None if isinstance(array, np.ndarray) else -1)
    described = tensor_in(capsule)
    described.capsule = capsule
    for name, value in changes.items():
        setattr(described, name, value)
    return ctypes.pointer(described)


def test_a_flat_entry_takes_arguments_then_results_then_extents(api):
    x, first, second = (api.array(X) for _ in range(3))
    assert api.weigh(api.ctx, address(x), address(first), address(second), c_int64(5)) == 0
    assert_same(api.read(first), spec.weigh(X)[0])
    assert_same(api.read(second), X + 1)

    scale, rows, out = np.array(2 + 5j), api.array(X[:3]), api.array(X[:3])
    extents = map(c_int64, (3, 5, 40))
    arguments = address(x), address(scale), c_bool(True), address(rows)
    assert api.awkward(api.ctx, *arguments, address(out), *extents) == 0
    assert_same(api.read(out), 2 * X.sum(0) + X[:3])


def test_a_flat_result_may_overlap_an_argument(api):
    memory = api.array(X)
    x, out = address(memory), address(api.view(memory, lambda a: a.ravel()[1:]))
    assert api.axpy(api.ctx, c_float(2), x, x, out, c_int64(199)) == 0
    assert_same(api.read(memory).ravel()[1:], 3 * X.ravel()[:-1])


def test_a_flat_entry_refuses_bad_extents_and_pointers(api):
    x = api.array(X)

    def axpy(y, out, batch):
        return api.axpy(api.ctx, c_float(2), address(x), y, out, c_int64(batch))

    assert axpy(None, None, 0) == 0
    api.fails(axpy(address(x), address(x), -1), Status.WRONG_SHAPE, "batch is -1")
    api.fails(axpy(None, address(x), 9), Status.BAD_ARGUMENT, "the data of y is null")
    api.fails(axpy(address(x), None, 9), Status.BAD_ARGUMENT, "the data of out is null")
    api.fails(axpy(address(x), address(x), 1 << 62), Status.NO_MEMORY, "does not fit in 64 bits")
    api.fails(api.weigh(api.ctx, *[address(x)] * 3, c_int64(-2)), Status.WRONG_SHAPE, "m is -2")
    assert_same(api.read(x), X)


@pytest.mark.parametrize("has_context", [True, False])
def test_a_dlpack_entry_follows_types_strides_and_device(api, has_context):
    ctx = api.ctx if has_context else None
    for dtype in (np.int8, np.complex128):
        values = (X % 50).astype(dtype)
        x, out = api.array(values), api.array(np.zeros((40, 5), dtype))
        views = api.view(x, lambda a: a[::-1]), api.view(out, np.transpose)
        assert api.twice_dlpack(ctx, *map(tensor, views)) == 0
        assert_same(api.read(out).T, 2 * values[::-1])
    x, two = api.array(X), np.array(2, np.float32)
    assert api.axpy_dlpack(ctx, *map(tensor, (two, x, two, x))) == 0
    assert_same(api.read(x), 2 * X + 2)


def test_host_tensors_go_to_the_contexts_device_and_back(api):
    out = np.zeros_like(X)
    assert api.axpy_dlpack(api.ctx, *map(tensor, (np.array(2, np.float32), X, X[0], out))) == 0
    assert_same(out, 2 * X + X[0])


def test_a_dlpack_entry_refuses_bad_tensors(api):
    x, two = api.array(X), np.array(2, np.float32)
    wide, short = api.array(X.astype(float)), api.array(X[:2])
    for y, out, status, message in [
        (tensor(wide), tensor(x), Status.WRONG_TYPE, "no variant for (f32, f32, f64); it has axpy"),
        (tensor(x, code=77), tensor(x), Status.WRONG_TYPE, "(f32, f32, an unknown type)"),
        (tensor(x), tensor(wide), Status.WRONG_TYPE, "out has f64 elements; expected f32"),
        (tensor(x), tensor(short), Status.WRONG_SHAPE, "out.shape is (2, 40); expected (5, 40)"),
        (tensor(x, rank=-1), tensor(x), Status.WRONG_SHAPE, "y.ndim is -1"),
        (tensor(x, rank=65), tensor(x), Status.WRONG_SHAPE, "y.ndim is 65"),
        (None, tensor(x), Status.BAD_ARGUMENT, "y is null"),
        (tensor(x, data=None), tensor(x), Status.BAD_ARGUMENT, "the data of y is null"),
        (tensor(x, device_type=8), tensor(x), Status.DEVICE_ERROR, "DLPack device (8, 0)"),
        (tensor(x, device_type=2, device_id=1), tensor(x), Status.DEVICE_ERROR, "y is on cuda:1"),
    ]:
        api.fails(api.axpy_dlpack(api.ctx, tensor(two), tensor(x), y, out), status, message)
    on_gpu = tensor(two, device_type=2)
    status = api.axpy_dlpack(api.ctx, on_gpu, *[tensor(x)] * 3)
    api.fails(status, Status.BAD_ARGUMENT, "a is a scalar")
    assert_same(api.read(x), X)


def test_tensors_must_be_on_the_gpu_of_their_context():
    api = Api("cuda")
    x = api.array(X.astype(np.int8))
    assert api.context_set_device(api.ctx, b"cuda:1", None) == 0
    status = api.twice_dlpack(api.ctx, tensor(x), tensor(x))
    api.fails(status, Status.DEVICE_ERROR, "on cuda:0, but the context is for cuda:1")


def test_shapes_are_told_without_the_arrays(api):
    first, second = Shape(), Shape()
    assert api.weigh_shapes(tensor(X, data=None), byref(first), byref(second)) == 0
    for shape in (first, second):
        assert (shape.dtype[:], shape.shape[: shape.ndim]) == ([2, 32, 1, 0], [5, 40])
    two = tensor(np.array(2, np.float32))
    assert api.axpy_shapes(two, tensor(X[:, None]), tensor(X[:3]), byref(first)) == 0
    assert first.shape[: first.ndim] == [5, 3, 40]
    status = api.weigh_shapes(tensor(X.T), byref(first), byref(second))
    api.fails(status, Status.WRONG_SHAPE, "x.shape[1] is 5; expected 40")
    api.fails(
        api.weigh_shapes(tensor(X), byref(first), None), Status.BAD_ARGUMENT, "out[1] is null"
    )


class Allocator:
    """On the host it aligns badly on purpose."""

    def __init__(self, api, budget=99, shift=None):
        self.api, self.live, self.budget, self.made = api, {}, budget, 0
        self.shift = (0 if api.gpu else 4) if shift is None else shift
        self.functions = (
            CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_void_p)(self.allocate),
            CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)(self.release),
        )
        words = [ctypes.cast(function, c_void_p) for function in self.functions]
        assert api.context_set_allocator(api.ctx, (c_void_p * 3)(*words, 1234)) == 0

    def allocate(self, user, size, stream):
        if self.made == self.budget or user != 1234:
            return None
        self.made += 1
        memory = self.api.array(np.zeros(size + self.shift, np.uint8))
        self.live[pointer := address(memory).value + self.shift] = memory
        return pointer

    def release(self, user, pointer, stream):
        self.api.context_synchronize(self.api.ctx)
        del self.live[pointer]


def weigh_through_memrefs(api):
    """The words of both results."""
    x, results = api.array(X), (c_int64 * 14)()
    given = (c_int64 * 7)(0, address(x).value, 0, 5, 40, 40, 1)
    api.dll._mlir_ciface_device_kernels_weigh(results, api.ctx, given)
    return results[:]


def test_results_and_temporaries_come_from_the_callers_allocator(api):
    allocator = Allocator(api)
    results = weigh_through_memrefs(api)
    assert allocator.made > 2 and set(allocator.live) == {results[0], results[7]}
    stored = api.read(allocator.live[results[0]])[allocator.shift :]
    assert_same(stored.view(np.float32).reshape(X.shape), spec.weigh(X)[0])
    for pointer in (results[0], results[7], None):
        api.free(api.ctx, c_void_p(pointer))
    assert not allocator.live
    for budget in range(allocator.made):
        short = Allocator(api, budget)
        assert not any(weigh_through_memrefs(api)) and not short.live
        api.fails(api.last_status(), Status.NO_MEMORY, "cannot allocate")


def test_a_bad_allocator_is_refused():
    api = Api("cuda")
    status = api.context_set_allocator(api.ctx, (c_void_p * 3)(1, None, None))
    api.fails(status, Status.BAD_ARGUMENT, "both of its functions")
    allocator = Allocator(api, shift=4)
    assert not any(weigh_through_memrefs(api)) and not allocator.live
    api.fails(api.last_status(), Status.BAD_ARGUMENT, "not aligned to 256")


def test_the_exports_are_those_of_the_manifest(cpu):
    with (cpu.folder / "libdevice_kernels.so").open("rb") as stream:
        symbols = ELFFile(stream).get_section_by_name(".dynsym").iter_symbols()
        exported = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    assert exported == abi.exported_symbols(json.loads((cpu.folder / "manifest.json").read_text()))


def run_program(tmp_path, compiler, *arguments):
    source, program = support.ROOT / "tests/c/every_entry.c", tmp_path / "program"
    strict = "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{DLPACK_H.parent}"
    subprocess.run([*compiler, *strict, source, "-xnone", *arguments, "-o", program], check=True)
    done = subprocess.run([program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_gcc
@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-std=c++17", "-xc++"]])
@pytest.mark.parametrize("dlpack_h", ["BEFORE", "AFTER", "NEVER"])
def test_the_header_works_beside_dlpack_h_or_without_it(cpu, tmp_path, compiler, dlpack_h):
    folder = cpu.folder
    flags = f"-I{folder}", f"-L{folder}", "-ldevice_kernels", f"-Wl,-rpath,{folder}"
    output = run_program(tmp_path, compiler, f"-DDLPACK_{dlpack_h}", *flags)
    assert output == "3 6 9 12\n" + "2 2 2 4 10 16 22\n" * (dlpack_h != "NEVER")


@needs_gcc
def test_two_static_archives_link_into_one_program(tmp_path):
    other = tmp_path / "other.py"
    other.write_text('import kernelkiln as kk\n@kk.kernel("i8[n]")\ndef flip(x):\n    return -x\n')
    output = support.BUILDS / "static"
    for source in (SPEC, other):
        done = support.kernelkiln(
            "build", source, "--static", "-o", output, f"--target={support.LEVELS[0]}"
        )
        assert done.returncode == 0, done.stderr
    flags = [f"-I{output / name}" for name in ("device_kernels", "other")]
    flags += [output / name / f"lib{name}.a" for name in ("device_kernels", "other")]
    flags += ["-DDLPACK_NEVER", "-DWITH_OTHER", "-pthread", "-ldl"]
    assert run_program(tmp_path, ["gcc"], *flags) == "3 6 9 12\n-7\n"
