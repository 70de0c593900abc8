"""Times the block of examples/transformer beside `jax.jit`, on the CPU.

Each contender has a process of its own, since each keeps threads that would disturb the other's.
The processes take turns, and each shape keeps its best time. Compilation is not timed.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks.timing import best_times, spelled

SHAPES = ((1, 16), (1, 128), (8, 128), (2, 1024))
CONTENDERS = ("kernelkiln", "jax")
_BUILD = ("build", "examples/transformer/block.mlir", "--name", "transformer")

Measurement = tuple[float, np.ndarray[Any, Any]]


def _call_of(contender: str, arguments: tuple[Any, ...]) -> Callable[[], Any]:
    if contender == "kernelkiln":
        return functools.partial(kk.load("generated/transformer").block, *arguments)
    jax = importlib.import_module("jax")
    block = jax.jit(importlib.import_module("examples.transformer.export").block)
    on_device = jax.device_put(arguments)
    return lambda: block(*on_device).block_until_ready()


def _measure(contender: str) -> list[Measurement]:
    """The time and the result for each shape."""
    example = importlib.import_module("examples.transformer.call")
    calls = [_call_of(contender, example.arguments(*shape)) for shape in SHAPES]
    results = [np.asarray(call()) for call in calls]
    return list(zip(best_times(calls, rounds=5), results, strict=True))


def _measure_apart(contender: str) -> list[Measurement]:
    command = [sys.executable, "-m", __spec__.name, "--measure", contender]
    output = subprocess.check_output(command, env=os.environ | {"JAX_PLATFORMS": "cpu"})
    measurements: list[Measurement] = pickle.loads(output)
    return measurements


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--measure", choices=CONTENDERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        pickle.dump(_measure(options.measure), sys.stdout.buffer)
        return
    subprocess.run([sys.executable, "-m", "kernelkiln", *_BUILD], check=True)
    turns = [list(map(_measure_apart, CONTENDERS)) for _ in range(options.turns)]
    print("| Batch | Length | kernelkiln | jax.jit | JAX's time over ours |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for number, shape in enumerate(SHAPES):
        actual, expected = (measurements[number][1] for measurements in turns[0])
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())
        ours, theirs = (min(turn[side][number][0] for turn in turns) for side in (0, 1))
        cells = *shape, spelled(ours), spelled(theirs), f"{theirs / ours:.2f}x"
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
