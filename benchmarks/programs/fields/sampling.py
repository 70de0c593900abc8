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


def sigma_clip(samples, sigmas):
    """Drops outliers until there are none. Gives what is left."""
    kept = samples[np.isfinite(samples)]
    while True:
        is_near = np.abs(kept - np.median(kept)) < sigmas * kept.std()
        if is_near.all():
            return kept
        kept = kept[is_near]


def sigma_clip_inputs(rng):
    samples = 10 + rng.standard_t(3, 40_000)
    samples[::97] = np.nan
    return samples, 3.0


PROGRAMS = [
    Program(
        resample_particles,
        "f64[n, d], f64[n], f64",
        lambda rng: (rng.standard_normal((80_000, 4)), rng.exponential(1, 80_000), 0.37),
        fault=((np.ones((3, 2)), np.ones(3), 1.5), AssertionError),
    ),
    Program(sigma_clip, "f64[n], f64", sigma_clip_inputs),
]
