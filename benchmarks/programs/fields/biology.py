"""Bioinformatics."""

import numpy as np

from benchmarks.programs.program import Program


def substitution(a, b):
    return 2 if a == b else -1


def local_alignment(first, second, gap):
    """Smith and Waterman's best score, and where it ends."""
    score = np.zeros((len(first) + 1, len(second) + 1), dtype=np.int32)
    best, best_i, best_j = 0, 0, 0
    for i in range(1, len(first) + 1):
        for j in range(1, len(second) + 1):
            paired = score[i - 1, j - 1] + substitution(first[i - 1], second[j - 1])
            score[i, j] = max(0, paired, score[i - 1, j] - gap, score[i, j - 1] - gap)
            if score[i, j] > best:
                best, best_i, best_j = score[i, j], i, j
    return best, best_i, best_j


def count_kmers(bases, k):
    """How often each word of k bases occurs. A base above 3 is unknown, and breaks a word."""
    assert 1 <= k <= 12, "k is out of range"
    counts = np.zeros(4**k, dtype=np.int64)
    mask = (1 << 2 * k) - 1
    word = length = 0
    for base in bases:
        if base > 3:
            length = 0
            continue
        word = (word << 2 | int(base)) & mask
        length += 1
        if length >= k:
            counts[word] += 1
    return counts


def kmer_inputs(rng):
    bases = rng.integers(0, 4, 2_000_000, np.uint8)
    bases[rng.random(bases.size) < 0.01] = 4
    return bases, 6


PROGRAMS = [
    Program(
        local_alignment,
        "u8[m], u8[n], i64",
        lambda rng: (rng.integers(0, 4, 800, np.uint8), rng.integers(0, 4, 900, np.uint8), 2),
    ),
    Program(
        count_kmers, "u8[n], i64", kmer_inputs, fault=((np.zeros(9, np.uint8), 0), AssertionError)
    ),
]
