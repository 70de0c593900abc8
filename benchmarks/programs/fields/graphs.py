"""Graphs."""

import numpy as np

from benchmarks.programs.program import Program


def shortest_paths(weights, start):
    """Dijkstra's algorithm on a dense graph, where 0 means no edge."""
    n = weights.shape[0]
    distance = np.full(n, np.inf)
    settled = np.zeros(n, dtype=np.bool_)
    distance[start] = 0.0
    for _ in range(n):
        nearest, least = -1, np.inf
        for v in range(n):
            if not settled[v] and distance[v] < least:
                nearest, least = v, distance[v]
        if nearest < 0:
            break
        settled[nearest] = True
        for v, weight in enumerate(weights[nearest]):
            if weight == 0 or settled[v]:
                continue
            distance[v] = min(distance[v], least + weight)
    return distance


def dense_graph_inputs(rng):
    n = 900
    weights = rng.uniform(1, 10, (n, n)) * (rng.random((n, n)) < 0.05)
    weights[:, -5:] = 0  # These cannot be reached.
    return weights, 3


def hop_counts(offsets, neighbours, start):
    """Breadth-first search of a graph in compressed rows."""
    n = len(offsets) - 1
    hops = np.full(n, -1, dtype=np.int32)
    queue = np.empty(n, dtype=np.int32)
    hops[start] = 0
    queue[0] = start
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for other in neighbours[offsets[node] : offsets[node + 1]]:
            if hops[other] < 0:
                hops[other] = hops[node] + 1
                queue[tail] = other
                tail += 1
    return hops


def sparse_graph_inputs(rng):
    n = 80_000
    offsets = np.concatenate(([0], np.cumsum(rng.integers(1, 10, n))))
    return offsets, rng.integers(0, n, offsets[-1], dtype=np.int32), 0


PROGRAMS = [
    Program(shortest_paths, "f64[n, n], i64", dense_graph_inputs),
    Program(hop_counts, "i64[p], i32[e], i64", sparse_graph_inputs),
]
