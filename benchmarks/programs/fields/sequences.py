"""Dynamic programming and sorting."""

import numpy as np

from benchmarks.programs.program import Program


def edit_distance(a, b):
    """Levenshtein's distance, in two rows."""
    previous = np.arange(len(b) + 1)
    current = np.empty_like(previous)
    for i, left in enumerate(a):
        current[0] = i + 1
        for j, right in enumerate(b):
            cost = 0 if left == right else 1
            current[j + 1] = min(previous[j + 1] + 1, current[j] + 1, previous[j] + cost)
        previous, current = current, previous
    return previous[-1]


def sift_down(heap, root, end):
    while True:
        child = 2 * root + 1
        if child >= end:
            return
        if child + 1 < end and heap[child + 1] > heap[child]:
            child += 1
        if heap[root] >= heap[child]:
            return
        heap[root], heap[child] = heap[child], heap[root]
        root = child


def heapsort(values):
    """Sorts `values` in place."""
    n = len(values)
    for root in range(n // 2 - 1, -1, -1):
        sift_down(values, root, n)
    for end in range(n - 1, 0, -1):
        values[0], values[end] = values[end], values[0]
        sift_down(values, 0, end)


PROGRAMS = [
    Program(
        edit_distance,
        "u8[m], u8[n]",
        lambda rng: (rng.integers(97, 103, 1200, np.uint8), rng.integers(97, 103, 1400, np.uint8)),
    ),
    Program(heapsort, "f64[n]", lambda rng: (rng.standard_normal(30_000),)),
]
