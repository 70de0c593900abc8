"""Seeded scatters, gathers and dynamic slices with stray indices, compared with JAX itself.

`KERNELKILN_TEST_SEEDS=100:400` runs other seeds.
"""

import os
import random
from functools import cache

import jax
import numpy as np
import pytest
from jax import export, lax

import support
from stablehlo_support import kernels_on

SEEDS = range(*map(int, os.environ.get("KERNELKILN_TEST_SEEDS", "0:16").split(":")))
INDEX_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
CPU = support.LEVELS[-1]
SHARES = {CPU: SEEDS, "cuda": SEEDS[::2], "hip": SEEDS[1::2], "interpreter": SEEDS[::3]}


class Program:
    """One of each op, on an array whose first axis may be a batch that the indices share."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.name, self.dtype = f"stray_{seed}", np.dtype(INDEX_TYPES[seed % len(INDEX_TYPES)])
        self.batch = [0] * (seed % 3 == 0)
        self.is_dynamic = chance.random() < 0.5
        self.shape = [chance.randint(3, 6) for _ in range(len(self.batch) + chance.randint(1, 3))]
        free = range(len(self.batch), len(self.shape))
        self.indexed = chance.sample(free, chance.randint(1, len(free)))
        self.dropped = [n for n in free if n != self.indexed[0] and chance.random() < 0.4]
        self.kept = [n for n in free if n not in self.dropped]
        self.sizes = [chance.randint(2, 3) if n in self.kept else 1 for n in range(len(self.shape))]
        rank = len(self.batch) + 1 + len(self.kept)
        self.window = sorted(chance.sample(range(rank), len(self.kept)))
        self.scatter = chance.choice([lax.scatter_add, lax.scatter_max, lax.scatter])
        self.has_constants = chance.random() < 0.4

    def indices(self, rng, shape):
        """Most are near an end of the axis, and some at an end of their type."""
        limits = np.iinfo(self.dtype)
        far = np.array([limits.min, limits.max, limits.max - 1, limits.max // 2 + 1], self.dtype)
        near = rng.integers(-2, 6, shape).astype(self.dtype)
        return np.where(rng.random(shape) < 0.15, rng.choice(far, shape), near)

    def arguments(self, seed):
        rng = np.random.default_rng(seed)
        shape = [size + seed % 3 * self.is_dynamic for size in self.shape]
        listed = (*shape[: len(self.batch)], 24, len(self.indexed))
        x = rng.integers(-99, 99, shape).astype(np.float32)
        starts = self.indices(np.random.default_rng(1) if self.has_constants else rng, len(shape))
        return x, self.indices(rng, listed), starts

    def __call__(self, x, at, starts):
        axes = map(tuple, (self.window, self.dropped, self.indexed, self.batch, self.batch))
        axes, unchecked = list(axes), {"mode": "promise_in_bounds"}
        read = lax.gather(x, at, lax.GatherDimensionNumbers(*axes), self.sizes, **unchecked)
        written = self.scatter(x, at, read + 1, lax.ScatterDimensionNumbers(*axes), mode="drop")
        places = {"start_indices": list(starts), "allow_negative_indices": False}
        window = lax.dynamic_slice(x, slice_sizes=self.sizes, **places)
        return read, written, window, lax.dynamic_update_slice(x, -window, **places)

    def text(self):
        x, at, starts = (jax.ShapeDtypeStruct(a.shape, a.dtype) for a in self.arguments(0))
        if self.is_dynamic:
            shape = export.symbolic_shape(", ".join(f"{n} + 2" for n in "abcd"[: x.ndim]))
            listed = shape[: len(self.batch)] + at.shape[len(self.batch) :]
            x, at = x.update(shape=shape), at.update(shape=listed)

        # Only here are they constants, since XLA folds a huge unsigned one as if it were negative.
        def function(x, at, starts):
            return self(x, at, self.arguments(0)[2] if self.has_constants else starts)

        with jax.enable_x64():
            return export.export(jax.jit(function, keep_unused=True))(x, at, starts).mlir_module()

    @cache  # noqa: B019
    def expected(self, seed):
        with jax.enable_x64():
            return list(map(np.asarray, self._jitted()(*self.arguments(seed))))

    @cache  # noqa: B019
    def _jitted(self):
        return jax.jit(self, compiler_options={"xla_backend_optimization_level": 0})


program = cache(Program)


@cache
def kernels(machine):
    texts = {program(seed).name: program(seed).text() for seed in SHARES[machine]}
    return kernels_on(machine, "out_of_range", texts)


@pytest.mark.parametrize(("machine", "seed"), [(m, seed) for m in SHARES for seed in SHARES[m]])
def test_stray_windows_are_clamped_or_dropped_as_in_jax(machine, seed):
    own = program(seed)
    for draw in (0, 1, 3):
        results = kernels(machine)[own.name](*own.arguments(draw))
        for actual, wanted in zip(results, own.expected(draw), strict=True):
            support.assert_same(actual, wanted)
