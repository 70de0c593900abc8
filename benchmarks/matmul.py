"""Times matrix products beside NumPy and its BLAS. Fails if a large square one is too slow."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks import duel
from benchmarks.suite.cases import Case, Draw
from benchmarks.suite.contender import Call
from benchmarks.timing import machine, spelled, table

GOAL = 0.9
VERSION = np.__version__


@kk.kernel("T[..., m, k], T[..., k, n]", T="f32 f64 i32 c64")
def product(a: Any, b: Any) -> Any:
    return a @ b


@kk.kernel("f32[m, k], f32[k]")
def matrix_vector(a: Any, v: Any) -> Any:
    return a @ v


@kk.kernel("f32[k], f32[k, n]")
def vector_matrix(v: Any, b: Any) -> Any:
    return v @ b


@kk.kernel("f32[k], f32[k]")
def dot(u: Any, v: Any) -> Any:
    return u @ v


@kk.kernel("f32[m], f32[n]")
def outer(u: Any, v: Any) -> Any:
    return np.outer(u, v)


@kk.kernel("f32[m, k], f32[n, k]")
def linear(x: Any, weights: Any) -> Any:
    return x @ weights.T


@kk.kernel("f32[k, n]")
def gram(x: Any) -> Any:
    return x.T @ x


@kk.kernel("f32[b, 4, 4], f32[b, 4, 4]")
def transforms(a: Any, b: Any) -> Any:
    return a @ b


@kk.kernel("f32[n, 3], f32[3, 3]")
def rotate(points: Any, rotation: Any) -> Any:
    return points @ rotation


@kk.kernel("f32[b, t, h, d], f32[b, t, h, d]")
def scores(queries: Any, keys: Any) -> Any:
    return np.einsum("bqhd,bkhd->bhqk", queries, keys, optimize=True)


def _case(spec: Any, *shapes: tuple[int, ...], dtype: str = "float32") -> Case:
    def make(draw: Draw, size: int) -> tuple[Any, ...]:
        return tuple(draw.between(-9, 9, *shape, dtype=dtype) for shape in shapes)

    label = " by ".join("x".join(map(str, shape)) for shape in shapes)
    return Case(spec, make, suffix=f", {dtype}, {label}", sizes={label: 0})


def _square(side: int, dtype: str = "float32") -> Case:
    return _case(product, (side, side), (side, side), dtype=dtype)


WITH_GOAL = [_square(side, dtype) for dtype in ("float32", "float64") for side in (512, 1024)]
OTHERS = [
    *map(_square, (64, 257, 1000)),
    _square(512, "complex64"),
    _square(256, "int32"),
    _case(product, (16, 1024), (1024, 1024)),
    _case(product, (1, 1000), (1000, 1000)),
    _case(product, (1000, 1000), (1000, 1)),
    _case(product, (1000, 4), (4, 1000)),
    _case(product, (100000, 16), (16, 16)),
    _case(product, (10000, 4, 4), (10000, 4, 4)),
    _case(product, (1000, 16, 64), (1000, 64, 16)),
    _case(matrix_vector, (1000, 1000), (1000,)),
    _case(vector_matrix, (1000,), (1000, 1000)),
    _case(dot, (1000000,), (1000000,)),
    _case(outer, (1000,), (1000,)),
    _case(linear, (16, 1024), (1024, 1024)),
    _case(gram, (100000, 64)),
    _case(transforms, (10000, 4, 4), (10000, 4, 4)),
    _case(rotate, (100000, 3), (3, 3)),
    _case(scores, (8, 128, 4, 64), (8, 128, 4, 64)),
]
CASES = {case.name: case for case in WITH_GOAL + OTHERS}


def prepare(case: Case, arguments: tuple[Any, ...]) -> Call:
    built = duel.library()
    return partial(getattr(built, case.kernel) if built else case.spec.__wrapped__, *arguments)


def main() -> int:
    arguments, rows, missed = duel.parse_arguments(__doc__), [], []
    built = duel.build(Path(__file__))
    for case, ours, theirs in duel.times(__spec__.name, built, CASES.values(), arguments):
        rows.append(
            [*case.name.split(", "), spelled(ours), spelled(theirs), f"{theirs / ours:.2f}"]
        )
        if case in WITH_GOAL and theirs / ours < GOAL:
            missed.append(f"missed: {case.name} is below {GOAL} of NumPy's speed")
    header = ["Kernel", "Type", "Shapes", "kernelkiln", "NumPy", "Speed-up"]
    print(table(header, rows, left=3), f"\n{machine()}; NumPy {VERSION}", *missed, sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
