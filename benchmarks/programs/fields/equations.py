"""Partial differential equations."""

import math

import numpy as np

from benchmarks.programs.program import Program


def diffuse(u, rate, steps):
    """Explicit Euler for the heat equation, with fixed edges. Changes `u`."""
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        inner += rate * (around - 4 * inner)


def relax_poisson(u, source, omega, tolerance):
    """Successive over-relaxation. Changes `u`, and gives the number of sweeps."""
    rows, columns = u.shape
    sweeps = 0
    change = math.inf
    while change > tolerance:
        change = 0.0
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                target = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + source[i, j]) / 4
                step = omega * (target - u[i, j])
                u[i, j] += step
                change = max(change, abs(step))
        sweeps += 1
    return sweeps


PROGRAMS = [
    Program(diffuse, "f64[m, n], f64, i64", lambda rng: (rng.uniform(1, 2, (160, 200)), 0.2, 60)),
    Program(
        relax_poisson,
        "f64[m, n], f64[m, n], f64, f64",
        lambda rng: (np.ones((50, 60)), rng.uniform(0, 0.01, (50, 60)), 1.9, 1e-6),
    ),
]
