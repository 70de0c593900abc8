"""Conjugate gradients: a whole iterative solver as one kernel, which decides when to stop.

kernelkiln build examples/solver.py
python examples/solver.py generated/solver
"""

import sys

import numpy as np

import kernelkiln as kk


@kk.kernel("f64[n, n], f64[n], f64, i64")
def conjugate_gradients(a, b, tolerance, most_steps):
    """x with a @ x = b, for a symmetric positive definite a, and the number of steps taken."""
    goal = tolerance * tolerance * (b @ b)

    def is_unfinished(state):
        _, _, _, squared_norm, steps = state
        return (squared_norm > goal) & (steps < most_steps)

    def step(state):
        x, residual, direction, squared_norm, steps = state
        image = a @ direction
        length = squared_norm / (direction @ image)
        residual = residual - length * image
        next_norm = residual @ residual
        next_direction = residual + next_norm / squared_norm * direction
        return x + length * direction, residual, next_direction, next_norm, steps + 1

    start = np.zeros_like(b), b, b, b @ b, np.int64(0)
    x, *_, steps = kk.while_loop(is_unfinished, step, start)
    return x, steps


if __name__ == "__main__":
    # A chain of springs, each also tied to the ground.
    n = 200
    a = 2.1 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    b = np.linspace(0, 1, n)
    x, steps = kk.load(sys.argv[1]).conjugate_gradients(a, b, 1e-10, 1000)
    print(f"{steps} steps; the largest residual is {abs(a @ x - b).max():.1e}")
