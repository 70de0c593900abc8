import gc
import os

import numpy as np
import pytest

import support


def pytest_configure(config):
    # A test module is also a spec, and other processes that run it need its helpers.
    paths = [str(support.ROOT / "tests"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["KERNELKILN_CACHE_DIR"] = str(support.BUILDS / "cache")
    # Products run the generated kernel, except where a test asks for the stand-in BLAS.
    os.environ.update(KERNELKILN_CUBLAS="0", KERNELKILN_HIPBLAS="0")
    # Otherwise each process that a test starts makes NumPy's threads, which spin for a while.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    config.addinivalue_line("markers", "cpu_only: leave out the simulated GPUs")
    config.addinivalue_line("markers", "gpu_only: leave out the CPU's ISA levels")


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        machine = item.callspec.params.get("machine") if hasattr(item, "callspec") else None
        excluding = "cpu_only" if machine in support.GPU_MACHINES else "gpu_only"
        return machine is None or not item.get_closest_marker(excluding)

    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Hides earlier objects from the collector, which takes half a second over JAX and PyTorch."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module", params=support.LEVELS + support.GPUS)
def machine(request):
    """Each way to run a kernel here. The GPUs are simulated."""
    return request.param


@pytest.fixture(scope="module")
def lib(request, machine):
    """The kernels of the test's own module, on each machine."""
    return support.library_on(machine, request.path)


@pytest.fixture(scope="module")
def fused(machine):
    return support.load_on(machine, support.FUSED)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The references overflow and divide by zero on purpose."""
    with np.errstate(all="ignore"):
        yield
