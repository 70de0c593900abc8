import numpy as np
import pytest

import support


@pytest.fixture(scope="module", params=support.LEVELS)
def machine(request):
    """Each way to run a kernel here."""
    return request.param


@pytest.fixture(scope="module")
def lib(request, machine):
    """The kernels of the test's own module, on each machine."""
    return support.load_with(support.build(request.path), KERNELKILN_CPU=machine)


@pytest.fixture(scope="module")
def fused(machine):
    return support.load_with(support.FUSED, KERNELKILN_CPU=machine)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The references overflow and divide by zero on purpose."""
    with np.errstate(all="ignore"):
        yield
