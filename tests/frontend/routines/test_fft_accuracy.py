"""Built transforms, against NumPy's in `long double`."""

import numpy as np
import pytest

import kernelkiln as kk
from support import GPUS, LEVELS, folder_for, load_with

pytestmark = pytest.mark.slow

EVERY_RADIX = [1, 2, 3, 4, 5, 7, 8, 16, 23, 30, 49, 64, 97, 360, 1001]
PADDED = [101, 206, 257, 641]
LONG = [2 * 97 * 89, 10_007, 3**9, 1 << 16, 100_000, 101 * 103]


@kk.kernel("c128[..., n]")
def fft(x):
    return np.fft.fft(x)


@kk.kernel("f32[m, n], i64")
def rfft(x, n):
    return np.fft.rfft(x, n, norm="ortho")


@kk.kernel("c128[m, n], i64")
def irfft(x, n):
    return np.fft.irfft(x, n, axis=0)


@kk.kernel("c64[..., 6, 10]")
def ifft2(x):
    return np.fft.ifft2(x)


def noise(rng, shape, dtype):
    x = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return (x if np.dtype(dtype).kind == "c" else x.real).astype(dtype)


def assert_accurate(lib, spec, x, *rest):
    """Within twice NumPy's own error, or two epsilons, in the Euclidean norm."""
    actual, usual = getattr(lib, spec.__name__)(x, *rest), spec(x, *rest)
    exact = spec(x.astype(np.result_type(x, np.longdouble)), *rest)
    assert (actual.dtype, actual.shape) == (usual.dtype, usual.shape)
    ours, numpys = (np.linalg.norm((y - exact).ravel()) for y in (actual, usual))
    floor = np.finfo(usual.dtype).eps * np.linalg.norm(exact.ravel())
    assert ours <= 2 * max(numpys, floor), (x.shape, rest, ours / floor)


def shapes_for(machine):
    """Counts of rows and lengths. A GPU's threads are simulated one by one."""
    if machine in GPUS:
        return [(1, 1), (2, 7), (1, 120), (33, 14), (2, 101), (1, 202)]
    short = [(rows, n) for rows in (1, 3, 21) for n in EVERY_RADIX + PADDED]
    return [*short, *((2, n) for n in LONG), (1, 1 << 18), (700, 64), (9, 2050)]


def test_complex_rows(lib, machine, rng):
    for shape in shapes_for(machine):
        assert_accurate(lib, fft, noise(rng, shape, np.complex128))


def test_real_rows_that_are_cut_or_padded(lib, machine, rng):
    for rows, n in shapes_for(machine):
        assert_accurate(lib, rfft, noise(rng, (rows, n + rng.integers(-1, 2)), np.float32), n)


def test_real_columns_from_their_spectra(lib, machine, rng):
    for rows, n in shapes_for(machine):
        shape = n // 2 + rng.integers(1, 3) - (n > 3), rows
        assert_accurate(lib, irfft, noise(rng, shape, np.complex128), n)


@pytest.mark.parametrize("lead", [(), (0,), (2, 3)])
def test_two_static_axes(lib, rng, lead):
    assert_accurate(lib, ifft2, noise(rng, (*lead, 6, 10), np.complex64))


def test_any_strides(lib, rng):
    x = noise(rng, (60, 3, 4), np.complex128)
    assert_accurate(lib, fft, x[::-2].T)
    assert_accurate(lib, rfft, x.real.astype(np.float32)[::2, 0].T, 30)


@pytest.mark.parametrize("n", [12, 101])
def test_a_nan_stays_in_its_row(lib, rng, n):
    x = noise(rng, (5, n), np.complex128)
    x[2, 3] = np.nan
    assert list(np.isnan(lib.fft(x)).all(1)) == list(np.isnan(lib.fft(x)).any(1)) == [0, 0, 1, 0, 0]


def test_bad_lengths_raise(lib):
    with pytest.raises(ValueError, match="at least one data point"):
        lib.fft(np.zeros((2, 0), np.complex128))
    with pytest.raises(ValueError, match="at least one data point"):
        lib.rfft(np.zeros((2, 3), np.float32), -5)
    assert lib.rfft(np.zeros((0, 3), np.float32), 1 << 40).shape == (0, (1 << 39) + 1)


def test_the_bits_do_not_depend_on_the_threads(rng):
    folder, x = folder_for(LEVELS[-1], __file__), noise(rng, (3, 20_011), np.complex128)
    one, three = (load_with(folder, KERNELKILN_NUM_THREADS=count).fft(x) for count in "13")
    assert one.tobytes() == three.tobytes()
