"""Times the block of examples/transformer beside `jax.jit`. Fails if it is ever slower."""

from __future__ import annotations

import importlib
import sys
from functools import partial
from importlib.metadata import version
from typing import Any

from benchmarks import duel
from benchmarks.suite.cases import Case, Draw
from benchmarks.suite.contender import ROOT, Call
from benchmarks.timing import machine, spelled, table

SHAPES = ((1, 16), (1, 128), (8, 128), (2, 1024))
VERSION = version("jax")


def block(batch: int, length: int, draw: Draw, size: int) -> tuple[Any, ...]:
    return tuple(importlib.import_module("examples.transformer.call").arguments(batch, length))


_CASES = [Case(block, partial(block, *s), suffix=f" {s[0]} {s[1]}", sizes={"": 0}) for s in SHAPES]
CASES = {case.name: case for case in _CASES}


def prepare(case: Case, arguments: tuple[Any, ...]) -> Call:
    if built := duel.library():
        return partial(built.block, *arguments)
    jax = importlib.import_module("jax")
    # Handing a call to another thread only adds to its time, as each one is waited for.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    compiled = jax.jit(importlib.import_module("examples.transformer.export").block)
    placed = jax.device_put(arguments)
    return lambda: compiled(*placed).block_until_ready()


def main() -> int:
    arguments = duel.parse_arguments(__doc__)
    built = duel.build(ROOT / "examples" / "transformer" / "block.mlir")
    times = list(duel.times(__spec__.name, built, CASES.values(), arguments))
    rows = [
        [*case.suffix.split(), spelled(ours), spelled(theirs), f"{theirs / ours:.2f}"]
        for case, ours, theirs in times
    ]
    print(table(["Batch", "Length", "kernelkiln", "jax.jit", "Speed-up"], rows, left=0))
    print(f"\n{machine()}; JAX {VERSION}")
    return 1 if any(ours > theirs for _, ours, theirs in times) else 0


if __name__ == "__main__":
    sys.exit(main())
