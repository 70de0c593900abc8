"""A block of thousands of instructions is compiled in pieces, and computes the same."""

from itertools import accumulate

import llvmlite.binding as llvm
import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln import pipeline
from kernelkiln.backend.llvm import quadratic
from kernelkiln.build.library import read_library
from kernelkiln.dialects import builtin, fuse
from support import ROOT, assert_same


@kk.kernel("f32[n], f32[n]")
def chain(x, y):
    is_ahead = x > y
    for k in range(550):
        x = np.abs(x * (1 + k / 65536) + y) - k / 1024
    return np.where(is_ahead, x, -x)


@kk.kernel("f32[n]")
def tree(x):
    terms = [x * (1 + k / 1024) for k in range(512)]
    while len(terms) > 1:
        terms = [b - a for a, b in zip(terms[::2], terms[1::2], strict=True)]
    return terms[0]


def loop_of(steps):
    body = "".join(f"  %v{n + 1} = mul i64 %v{n}, %x\n" for n in range(steps))
    return f"""define i64 @power{steps}(i64 %x) {{
entry:
  br label %loop
loop:
  %v0 = phi i64 [ 1, %entry ], [ %v{steps}, %loop ]
{body}  %more = icmp slt i64 %v{steps}, 0
  br i1 %more, label %loop, label %done
done:
  %result = phi i64 [ %v0, %loop ]
  ret i64 %result
}}
"""


@pytest.mark.slow
@pytest.mark.cpu_only
def test_values_and_masks_pass_from_piece_to_piece(lib, rng):
    x, y = rng.standard_normal((2, 37), np.float32)
    assert_same(lib.chain(x, y), chain(x, y))


def test_only_long_blocks_are_cut_and_their_phis_follow():
    short, long = loop_of(1500), loop_of(3500)
    assert not quadratic.has_long_blocks(short) and quadratic.has_long_blocks(short + long)
    cut = quadratic.cut_long_blocks(short + long)
    llvm.parse_assembly(cut).verify()
    assert cut.startswith(short) and not quadratic.has_long_blocks(cut)


def test_constants_are_counted_once_and_for_each_function():
    def scaling(first, count):
        body = "".join(
            f"  %v{n} = mul <4 x i32> %x, splat (i32 {first + n % count})\n" for n in range(900)
        )
        return f"define void @f{first}(<4 x i32> %x) {{\nentry:\n{body}  ret void\n}}\n"

    assert not quadratic.has_many_constants(scaling(0, 300) + scaling(300, 300))
    assert quadratic.has_many_constants(scaling(0, 300) + scaling(300, 600))


@pytest.mark.slow
@pytest.mark.cpu_only
def test_a_wide_tree_computes_the_same_in_its_new_order(lib, rng):
    x = rng.standard_normal(37, np.float32)
    assert_same(lib.tree(x), tree(x))


def test_a_wide_tree_uses_its_leaves_as_it_goes():
    units = read_library("t", [ROOT / __file__], ["x86-64"], {}).units
    (module,) = (builtin.parse_module(unit.text) for unit in units if unit.name == "tree")
    pipeline.PASSES["fuse"](module)
    (fused,) = module.region.find(fuse.Fused)
    change = {"arith.mul": 1, "arith.sub": -1}
    waiting = accumulate(change.get(op.name, 0) for op in fused.region.ops)
    assert 0 < max(waiting) <= 10
