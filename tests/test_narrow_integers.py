"""Arithmetic on widened bytes gives NumPy's answer for every pair, done in 16 bits or not."""

import random

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.dialects import arith
from kernelkiln.dialects.builtin import parse_module
from support import assert_same

pytestmark = pytest.mark.cpu_only

STEPS = [
    lambda a, b, c: a + b * c,
    lambda a, b, c: a - b - c,
    lambda a, b, c: abs(a - b),
    lambda a, b, c: (a - b) ** 2,
    lambda a, b, c: -a * b,
    lambda a, b, c: a // (c + 1),
    lambda a, b, c: a >> c % 9,
    lambda a, b, c: b << c % 9,
    lambda a, b, c: (a & c) ^ b,
    lambda a, b, c: np.clip(a, c, 255),
    lambda a, b, c: np.where(a < b + c, a, b),
]
SEEDS = range(24)


def program(seed):
    def compute(x, y):
        chance = random.Random(seed)
        wide = chance.choice([np.int32, np.int32, np.int64, np.uint32])
        a, b = x.astype(wide), y.astype(wide)
        for _ in range(3):
            a, b = chance.choice(STEPS)(a, b, chance.choice([1, 3, 8, 77, 128, 255])), a
        return a.astype(chance.choice([np.uint8, np.int16, wide]))

    return kk.kernel(f"u8[n], {'iu'[seed % 3 > 0]}8[n]")(compute)


globals().update({f"program_{seed}": program(seed) for seed in SEEDS})


@pytest.mark.parametrize("seed", SEEDS)
def test_every_pair_of_bytes_gives_numpys_answer(lib, seed):
    x, y = np.indices((256, 256), np.uint8).reshape(2, -1)
    y = y if seed % 3 else y.view(np.int8)
    assert_same(getattr(lib, f"program_{seed}")(x, y), program(seed)(x, y))


def test_some_of_those_programs_are_narrowed_and_some_are_not(request):
    def is_narrow(unit):
        module = parse_module(unit.text)
        for name in ("simplify", "fuse", "narrow-integers"):
            pipeline.PASSES[name](module)
        steps = [op for op in module.region.find(arith.Elementwise) if op.name != "math.cast"]
        return all(op.result.element.size <= 2 for op in steps)

    units = read_library("t", [request.path], ["x86-64"], {}).units
    assert len(SEEDS) // 4 <= sum(map(is_narrow, units)) <= len(SEEDS) * 3 // 4
