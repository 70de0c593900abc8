"""Geometry."""

import numpy as np

from benchmarks.programs.program import Program


def inside_polygon(points, corners):
    """The even-odd rule."""
    inside = np.zeros(len(points), dtype=np.bool_)
    for i in range(len(points)):
        x, y = points[i]
        x0, y0 = corners[-1]
        for x1, y1 in corners:
            if (y0 > y) != (y1 > y) and x < x0 + (y - y0) / (y1 - y0) * (x1 - x0):
                inside[i] = not inside[i]
            x0, y0 = x1, y1
    return inside


def polygon_inputs(rng):
    angles, radii = np.sort(rng.uniform(0, 2 * np.pi, 100)), rng.uniform(0.4, 1, 100)
    corners = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1)
    return rng.uniform(-1, 1, (16_000, 2)), corners


def turn(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def lower_hull(points):
    """The lower half of the convex hull, by Andrew's monotone chain."""
    ordered = points[np.argsort(points[:, 0])]
    hull = np.empty_like(ordered)
    size = 0
    for point in ordered:
        while size >= 2 and turn(hull[size - 2], hull[size - 1], point) <= 0:
            size -= 1
        hull[size] = point
        size += 1
    return hull[:size]


PROGRAMS = [
    Program(inside_polygon, "f64[n, 2], f64[k, 2]", polygon_inputs),
    Program(lower_hull, "f64[n, 2]", lambda rng: (rng.standard_normal((40_000, 2)),)),
]
