"""A block of thousands of instructions is compiled in pieces, and computes the same."""

import llvmlite.binding as llvm
import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.backend import long_blocks
from support import assert_same


@kk.kernel("f32[n], f32[n]")
def chain(x, y):
    is_ahead = x > y
    for k in range(550):
        x = np.abs(x * (1 + k / 65536) + y) - k / 1024
    return np.where(is_ahead, x, -x)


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


@pytest.mark.cpu_only
def test_values_and_masks_pass_from_piece_to_piece(lib, rng):
    x, y = rng.standard_normal((2, 37), np.float32)
    assert_same(lib.chain(x, y), chain(x, y))


def test_only_long_blocks_are_cut_and_their_phis_follow():
    short, long = loop_of(1500), loop_of(3500)
    assert not long_blocks.are_in(short) and long_blocks.are_in(short + long)
    module = llvm.parse_assembly(long_blocks.cut(short + long))
    module.verify()
    assert [len(list(function.blocks)) for function in module.functions] == [3, 6]
