"""Molecular dynamics."""

import numpy as np

from benchmarks.programs.program import Program


def lennard_jones(positions, forces, box, cutoff):
    """Writes the forces in a periodic box, and gives the potential energy."""
    forces[:] = 0.0
    energy = 0.0
    delta = np.empty(3)
    for i in range(len(positions)):
        for j in range(i):
            r2 = 0.0
            for axis in range(3):
                d = positions[i, axis] - positions[j, axis]
                delta[axis] = d - box * round(d / box)
                r2 += delta[axis] ** 2
            if r2 > cutoff**2:
                continue
            inverse6 = r2**-3
            energy += 4 * inverse6 * (inverse6 - 1)
            push = 24 * inverse6 * (2 * inverse6 - 1) / r2 * delta
            forces[i] += push
            forces[j] -= push
    return energy


def lattice_inputs(rng):
    sites = np.indices((9, 9, 9)).reshape(3, -1).T * 1.2
    positions = np.ascontiguousarray(sites + rng.uniform(-0.1, 0.1, sites.shape))
    return positions, np.ones_like(positions), 9 * 1.2, 2.5


PROGRAMS = [
    Program(lennard_jones, "f64[n, 3], f64[n, 3], f64, f64", lattice_inputs),
]
