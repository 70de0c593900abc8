import gc
import os
from functools import cache

import numpy as np
import pytest

import support
from kernelkiln.loader.builds import unload_idle_builds
from running_order import EXHAUSTIVE_ON_GPUS, LONGEST_FIRST, SLOW, SLOW_ON_GPUS

TESTS = support.ROOT / "tests"


def pytest_configure(config):
    # A test module is also a spec, and other processes that run it need its helpers.
    paths = [str(TESTS), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["KERNELKILN_CACHE_DIR"] = str(support.BUILDS / "cache")
    # Products run the generated kernel, except where a test asks for the stand-in BLAS.
    os.environ.update(KERNELKILN_CUBLAS="0", KERNELKILN_HIPBLAS="0")
    # Otherwise each process that a test starts makes NumPy's threads, which spin for a while.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    config.addinivalue_line("markers", "cpu_only: leave out the simulated GPUs")
    config.addinivalue_line("markers", "gpu_only: leave out the CPU's ISA levels")
    config.addinivalue_line("markers", "slow: `./dev test` leaves it out; see running_order.py")
    config.addinivalue_line("markers", "exhaustive: a slow test that `.ci/run` leaves out")
    listed = LONGEST_FIRST + SLOW_ON_GPUS + EXHAUSTIVE_ON_GPUS
    if gone := [entry for entry in listed if not (TESTS / entry).exists()]:
        raise pytest.UsageError(f"tests/running_order.py names what is not there: {gone}")


def pytest_collection_modifyitems(items):
    items[:] = sorted(filter(is_wanted, items), key=lambda item: place(item.path, *LONGEST_FIRST))
    for item in items:
        on_gpu = machine_of(item) in support.GPU_MACHINES
        if is_among(item, SLOW) or (on_gpu and is_among(item, SLOW_ON_GPUS)):
            item.add_marker("slow")
        if on_gpu and item.get_closest_marker("slow") and is_among(item, EXHAUSTIVE_ON_GPUS):
            item.add_marker("exhaustive")


def is_among(item, entries):
    return place(item.path, *entries) < len(entries)


def machine_of(item):
    return item.callspec.params.get("machine") if hasattr(item, "callspec") else None


def is_wanted(item):
    excluding = "cpu_only" if machine_of(item) in support.GPU_MACHINES else "gpu_only"
    return machine_of(item) is None or not item.get_closest_marker(excluding)


@cache
def place(file, *entries):
    """Of the first entry that holds the file. If none does, it comes after them all."""
    holding = (n for n, entry in enumerate(entries) if file.is_relative_to(TESTS / entry))
    return next(holding, len(entries))


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Hides earlier objects from the collector, which takes half a second over JAX and PyTorch."""
    gc.collect()
    unload_idle_builds()  # Or a test that counts what a driver holds would see them go.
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
