"""The end of `./dev build`: call one built kernel, check it, and time it beside NumPy."""

from __future__ import annotations

import sys

import numpy as np
from kernels.fused.rows import softmax

import kernelkiln as kk
from benchmarks.timing import best_times, spelled

TOLERANCE = 2e-6


def main() -> int:
    built = kk.load("generated/fused").softmax
    x = np.random.default_rng(0).standard_normal((256, 1024), np.float32)
    error = np.abs(built(x) / softmax(x.astype(np.float64)) - 1).max()
    ours, numpys = best_times([lambda: built(x), lambda: softmax(x)], rounds=5)
    verdict = "matches" if error <= TOLERANCE else "DOES NOT MATCH"
    print(f"softmax of f32{list(x.shape)} {verdict} NumPy (relative error {error:.1e})")
    print(f"kernelkiln {spelled(ours)}, NumPy {spelled(numpys)}: {numpys / ours:.1f}x")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
