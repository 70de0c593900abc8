"""The ordinary programs of benchmarks/programs, at small sizes on the simulated GPUs."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.programs.catalog import PROGRAMS

import support
from device_arrays import Gpu


def system(rng, n):
    matrix = rng.permutation(rng.uniform(-1, 1, (n, n)) + n * np.eye(n))
    return matrix, matrix @ rng.uniform(1, 2, n)


def sparse_graph(rng, n):
    offsets = np.concatenate(([0], np.cumsum(rng.integers(1, 4, n))))
    return offsets, rng.integers(0, n, offsets[-1], dtype=np.int32), 0


def letters(rng, *lengths):
    return [rng.integers(0, 4, length, np.uint8) for length in lengths]


def first(name, count):
    """The program's own arguments, each array cut to so many rows."""
    return lambda rng: [a[:count] if np.ndim(a) else a for a in PROGRAMS[name].make_inputs(rng)]


SMALL = {
    "diffuse": lambda rng: (rng.uniform(1, 2, (9, 12)), 0.2, 4),
    "relax_poisson": lambda rng: (np.ones((7, 8)), rng.uniform(0, 0.01, (7, 8)), 1.5, 1e-6),
    "solve_tridiagonal": first("solve_tridiagonal", 50),
    "eliminate": lambda rng: system(rng, 9),
    "shortest_paths": lambda rng: (rng.uniform(1, 9, (20, 20)) * (rng.random((20, 20)) < 0.1), 3),
    "hop_counts": lambda rng: sparse_graph(rng, 60),
    "edit_distance": lambda rng: letters(rng, 21, 30),
    "heapsort": first("heapsort", 70),
    "local_alignment": lambda rng: (*letters(rng, 20, 25), 2),
    "count_kmers": lambda rng: (rng.integers(0, 5, 300, np.uint8), 3),
    "biquad_cascade": first("biquad_cascade", 40),
    "smoothed_peaks": first("smoothed_peaks", 200),
    "sobel": lambda rng: (rng.integers(0, 256, (9, 15), np.uint8), np.zeros((9, 15), np.float32)),
    "equalize": lambda rng: (rng.beta(2, 5, (9, 15)), 8),
    "escape_times": lambda rng: (15, 11, 30),
    "sigma_clip": first("sigma_clip", 200),
    "resample_particles": first("resample_particles", 90),
    "american_put": lambda rng: (95.0, 100.0, 0.05, 0.3, 1.0, 20),
    "implied_volatilities": first("implied_volatilities", 110),
    "inside_polygon": first("inside_polygon", 100),
    "lower_hull": first("lower_hull", 80),
    "lennard_jones": first("lennard_jones", 30),
}


@pytest.fixture(params=support.GPUS)
def gpu(request):
    yield from Gpu(request.param).without_faults()


def library_of(name, vendor):
    spec = support.BUILDS / "programs" / f"on_gpu_{name}.py"
    spec.parent.mkdir(parents=True, exist_ok=True)
    if not spec.exists() or spec.read_text() != PROGRAMS[name].spec:
        spec.write_text(PROGRAMS[name].spec)
    return support.library_on(vendor, spec)


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_does_what_python_does_and_raises_what_python_raises(name, gpu):
    program = replace(PROGRAMS[name], make_inputs=lambda rng: tuple(SMALL[name](rng)))
    program.check(getattr(library_of(name, gpu.vendor), name))
