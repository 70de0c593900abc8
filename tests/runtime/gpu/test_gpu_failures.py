"""Each call of a driver or a BLAS, and each allocation, fails in turn. Libraries are unloaded."""

import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import device_programs as spec
import kernelkiln as kk
import support
from device_arrays import Gpu, WithInterface
from kernelkiln.backend.link import RUNTIME
from support import assert_same

DLPACK_H = next(Path(find_spec("cuda.core").origin).parent.rglob("dlpack.h"))
ARGUMENTS = np.arange(15.0).reshape(5, 3), np.array([4, -5, 2]), np.ones((3, 4))
# If these fail, nothing can be done about it.
RELEASES = "Free|Destroy|Unload|Release|Pop|Exchange"


def fallible_functions(vendor):
    text = "".join((RUNTIME / "gpu" / name).read_text() for name in (f"{vendor}.c", "blas.c"))
    names = re.findall(rf'\{{"({vendor.removesuffix("da")}\w+)", &', text)
    return [name for name in names if not re.search(f"{RELEASES}|GetError|Status", name)]


@pytest.fixture(params=support.GPUS)
def gpu(request):
    return Gpu(request.param)


def test_each_driver_call_may_fail_and_the_next_call_works(gpu):
    """From a library's first use on, with host arrays and then with a stream's own."""
    stream, expected = gpu.stream(), spec.embed(*ARGUMENTS)
    arrays = [WithInterface(gpu, array, stream) for array in ARGUMENTS]
    out = WithInterface(gpu, expected, stream)

    def use(lib):
        assert_same(lib.embed(*ARGUMENTS), expected)
        lib.embed(*arrays, out=out)
        lib.synchronize(stream=stream)

    def held():
        return gpu.driver.faults, gpu.driver.live_allocations, gpu.handles()

    copies = []

    def fresh_copy():
        """It is kept, or a later load would unload it, and so change what the driver holds."""
        copies.append(gpu.with_blas(spec))
        return copies[-1]

    def cost(name="", code=0, step=0):
        before, lib, has_failed = held(), fresh_copy(), False
        gpu.driver.fail_next(name, code, after=step)
        try:
            use(lib)
        except (kk.DeviceError, MemoryError):
            has_failed = True
        gpu.driver.fail_next("", 0)
        out.write(0 * expected)
        use(lib)
        assert_same(out.read(), expected)
        return tuple(np.subtract(held(), before)), has_failed

    usual, _ = cost()
    before = {name: gpu.driver.calls(name) for name in fallible_functions(gpu.vendor)}
    use(fresh_copy())
    counts = {name: gpu.driver.calls(name) - calls for name, calls in before.items()}
    survived = set()
    for name, count in counts.items():
        for step in range(count):
            kept, has_failed = cost(name, 2, step)
            assert kept == usual, (name, step)
            survived |= set() if has_failed else {name}
    assert sum(counts.values()) > 60
    # For these the runtime has another way, or can do without the answer.
    harmless = "StreamIsCapturing|PointerGetAttribute|cuModuleLoadData|cuCtxGetDevice"
    assert not [name for name in survived if not re.search(harmless, name)]


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_allocations_may_fail_and_unloading_gives_everything_back(tmp_path):
    folder = support.library_on("cuda", spec.__file__).library._file.parent
    program, source = tmp_path / "program", support.ROOT / "tests/c/unloading_gpus.c"
    subprocess.run(
        ["gcc", source, f"-I{folder}", f"-I{DLPACK_H.parent}", "-o", program], check=True
    )
    environment = {k: v for k, v in os.environ.items() if not k.endswith("BLAS")}
    command = "simulate", folder, "--", program, folder / "libdevice_programs.so"
    done = support.kernelkiln(*command, env=environment)
    assert done.returncode == 0, done.stderr
    assert [int(failures) >= 3 for failures in done.stdout.split()] == [True, True]
