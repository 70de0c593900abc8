"""Statistics."""

import numpy as np

from benchmarks.programs.program import Program


def resample_particles(particles, weights, offset):
    """Systematic resampling, as in a particle filter."""
    assert 0 <= offset < 1
    n = len(weights)
    bounds = np.cumsum(weights / weights.sum())
    chosen = np.searchsorted(bounds, (np.arange(n) + offset) / n)
    return particles[np.minimum(chosen, n - 1)]


PROGRAMS = [
    Program(
        resample_particles,
        "f64[n, d], f64[n], f64",
        lambda rng: (rng.standard_normal((80_000, 4)), rng.exponential(1, 80_000), 0.37),
        fault=((np.ones((3, 2)), np.ones(3), 1.5), AssertionError),
    ),
]
