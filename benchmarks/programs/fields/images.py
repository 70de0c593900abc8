"""Images."""

import math

import numpy as np

from benchmarks.programs.program import Program


def pixel(image, row, column):
    """Beyond the edge, the nearest pixel."""
    height, width = image.shape
    return float(image[min(max(row, 0), height - 1), min(max(column, 0), width - 1)])


def sobel(image, out):
    """Writes the gradient's magnitude to `out`."""
    for r in range(image.shape[0]):
        for c in range(image.shape[1]):
            across = down = 0.0
            for d in range(-1, 2):
                weight = 2 - abs(d)
                across += weight * (pixel(image, r + d, c + 1) - pixel(image, r + d, c - 1))
                down += weight * (pixel(image, r + 1, c + d) - pixel(image, r - 1, c + d))
            out[r, c] = math.hypot(across, down)


def escape_times(width, height, limit):
    """The Mandelbrot set, by the number of steps that each point survives."""
    steps = np.zeros((height, width), dtype=np.int32)
    for row, y in enumerate(np.linspace(-1.13, 1.17, height)):
        for column, x in enumerate(np.linspace(-1.97, 0.61, width)):
            c, z = complex(x, y), 0j
            n = 0
            while n < limit and z.real**2 + z.imag**2 <= 4:
                z = z * z + c
                n += 1
            steps[row, column] = n
    return steps


def equalize(image, bins):
    """Histogram equalization."""
    counts, edges = np.histogram(image.ravel(), bins)
    below = np.cumsum(counts) / image.size
    centres = (edges[:-1] + edges[1:]) / 2
    return np.interp(image.ravel(), centres, below).reshape(image.shape)


PROGRAMS = [
    Program(
        sobel,
        "u8[h, w], f32[h, w]",
        lambda rng: (rng.integers(0, 256, (300, 400), np.uint8), np.zeros((300, 400), np.float32)),
    ),
    Program(escape_times, "i64, i64, i64", lambda rng: (int(rng.integers(300, 320)), 240, 30)),
    Program(equalize, "f64[h, w], i64", lambda rng: (rng.beta(2, 5, (300, 400)), 256)),
]
