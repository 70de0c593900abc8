"""A long elementwise body is compiled once, for whole vectors and for the last part of one."""

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.dialects.builtin import parse_module
from support import ROOT, assert_same

STEPS = 110


@kk.kernel("f32[m, n], u8[n]")
def chain(x, y):
    for k in iter(range(STEPS)):  # A range itself would stay a loop.
        x = np.abs(x * 0.75 + y) - k
    return x, x > 400


@pytest.mark.cpu_only
@pytest.mark.parametrize("n", [1, 3, 4, 7, 8, 9, 16, 31, 1029])
def test_every_element_is_written_and_none_beyond(lib, rng, n):
    x, y = rng.standard_normal((3, n), np.float32), rng.integers(0, 256, n, np.uint8)
    padded = np.full((3, n + 20), -1, np.float32), np.ones((3, n + 20), bool)
    lib.chain(x, y, out=tuple(each[:, :n] for each in padded))
    for actual, expected, filling in zip(padded, chain(x, y), (-1, True), strict=True):
        assert_same(actual[:, :n], expected)
        assert (actual[:, n:] == filling).all()


def test_each_function_holds_one_copy_of_the_body():
    (unit,) = read_library("t", [ROOT / __file__], ["x86-64-v3"], {}).units
    pipeline.lower(module := parse_module(unit.text))
    kernels = [function.region for function in module.functions if function.level]
    assert {sum(op.name == "arith.abs" for op in body.walk()) for body in kernels} == {STEPS}
