"""Library functions whose GPU code has needs of its own. The exhaustive tests have the rest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelkiln as kk
from matrices import normal

pytestmark = [pytest.mark.slow, pytest.mark.gpu_only]


@kk.kernel("f64[b, 8, 8]")
def inverses(a):
    return np.linalg.inv(a)


@kk.kernel("c128[40, 2]")
def triangle(a):
    return np.linalg.qr(a, "r")


@kk.kernel("c64[m, 12]")
def spectra(x):
    return np.fft.fft(x)


def test_each_thread_loops_over_a_matrix_of_its_own(lib, rng):
    a = normal(rng, (3, 8, 8)) + 4 * np.eye(8)
    assert_allclose(lib.inverses(a), inverses(a), atol=1e-13)


def test_a_launch_takes_a_complex_scalar_from_the_one_before(lib, rng):
    a = normal(rng, (40, 2), complex)
    assert_allclose(lib.triangle(a), triangle(a), atol=1e-13)


def test_the_lanes_of_a_transform_are_threads(lib, rng):
    x = normal(rng, (33, 12), np.complex64)
    assert_allclose(lib.spectra(x), spectra(x), atol=1e-5)
