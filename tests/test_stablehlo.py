"""StableHLO text as a spec: its semantics, and what is said about text that is wrong."""

import random
import re
from contextlib import suppress

import numpy as np
import pytest

import support
from kernelkiln.build.library import read_library
from kernelkiln.diagnostics import CompileError
from support import assert_same, f32

PROGRAMS = support.ROOT / "tests/stablehlo/programs.mlir"
LOWEST = -(2**31)


@pytest.fixture(scope="module")
def lib(machine):
    return support.library_on(machine, PROGRAMS)


def i32(*values):
    return np.array(values, np.int32)


def test_integer_ops_have_xlas_corner_cases(lib):
    results = lib.integers(i32(-7, 7, LOWEST, -1, 0), i32(2, 0, -1, 32, 5))
    expected = [
        i32(-3, -1, LOWEST, 0, 0),
        i32(-1, 7, 0, -1, 0),
        i32(2**30 - 2, 7, 0, 0, 0),
        i32(-2, 7, -1, -1, 0),
        i32(30, 3, 1, 32, 0),
        i32(0, 29, 0, 0, 32),
    ]
    assert_same(np.stack(results), np.stack(expected))


def test_float_ops_tell_the_zeros_apart(lib):
    a, b = f32(0.0, -0.0, -2.5, 0.49999997, np.nan), f32(-0.0, 0.0, -2, np.nan, np.inf)
    larger, sign, rounded, is_before = lib.floats(a, b)
    assert_same(larger, f32(0.0, 0.0, -2, np.nan, np.nan))
    assert_same(sign, f32(0.0, -0.0, -1, 1, np.nan))
    assert_same(rounded, f32(0.0, -0.0, -3, 0, np.nan))
    assert_same(is_before, [False, True, True, True, False])


def test_extents_that_must_agree_are_checked_at_each_call(lib):
    with pytest.raises(ValueError, match="arg1_dim0 and arg0_dim0 must be equal"):
        lib.floats(f32(1, 2), f32(1, 2, 3))


def test_constants_may_be_hexadecimal(lib):
    assert_same(np.stack(lib.constants(f32(10, 20))), f32([11, 22], [-np.inf, 19.75]))


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_a_reductions_initial_value_counts_once(lib, rng, length):
    x = rng.integers(-9, 9, (3, length), np.int32)
    plain, counting = lib.sums(x, np.int32(100))
    assert_same(plain, x.sum(1, np.int32) + 100)
    assert_same(counting, plain + length)


def test_a_gather_clamps_its_indices(lib):
    indices = np.array([1, 3, 2**63, 2**64 - 1], np.uint64)
    assert_same(lib.take(f32(5, 6, 7), indices), f32(6, 7, 7, 7))
    assert_same(lib.take(f32(), indices), f32(0, 0, 0, 0))


def test_a_scatter_drops_each_update_that_is_out_of_range(lib):
    starts = np.array([[1], [1], [-1], [3], [2**63 - 1], [-(2**63)]])
    x, pairs = f32(0, 0, 0, 0), 2 ** np.arange(12, dtype=np.float32).reshape(6, 2)
    assert_same(lib.add_pairs(x, starts, pairs), f32(32, 1 + 4, 2 + 8, 64))
    assert not x.any()


def test_dynamic_slices_are_pushed_back_inside(lib):
    assert_same(lib.move_pair(f32(1, 2, 3, 4, 5), np.int32(99), np.int32(-3)), f32(4, 5, 3, 4, 5))
    with pytest.raises(ValueError, match="a window of 2 does not fit"):
        lib.move_pair(f32(1), np.int32(0), np.int32(0))


@pytest.mark.parametrize(
    ("turns", "doubles", "factor"), [(3, True, 8), (3, False, -1), (-2, True, 1)]
)
def test_a_loop_may_hold_a_branch(lib, turns, doubles, factor):
    count, result = lib.double_or_negate(f32(1, 2), np.int32(turns), np.bool_(doubles))
    assert count == max(turns, 0)
    assert_same(result, f32(1, 2) * factor)


def test_main_is_named_after_the_file_and_may_stretch_a_dynamic_axis(lib):
    assert_same(lib.programs(f32(7), f32(0, 0, 0)), f32(7, 7, 7))
    assert_same(lib.programs(f32(7, 8), f32(0, 0)), f32(7, 8))
    with pytest.raises(ValueError, match="must be 1 or"):
        lib.programs(f32(7, 8), f32(0, 0, 0))


def read(tmp_path, contents):
    (tmp_path / "f.mlir").write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )
    return read_library("f", [tmp_path / "f.mlir"], support.LEVELS[:1], {})


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (
            "stablehlo.fft %x, type = FFT, length = [4] : (T) -> T",
            "'stablehlo.fft' is refused: FFT",
        ),
        ('"stablehlo.triangular_solve"(%x, %x) : (T, T) -> T', "triangular_solve' is refused"),
        ("stablehlo.rng_bit_generator %x, algorithm = PHILOX", "random-bit generation"),
        ('"stablehlo.all_reduce"(%x) ({', "all_reduce' is refused: collectives"),
        ("stablehlo.abs %x : tensor<4x!quant.uniform<i8:f32, 1.0>>", "quantised type"),
        ("stablehlo.abs %x : tensor<4xf8E5M2>", "f8E5M2 is not supported (in 'stablehlo.abs')"),
        ("stablehlo.frobnicate %x : T", "'stablehlo.frobnicate' is not supported"),
        ("stablehlo.custom_call @lapack(%x) : (T) -> T", "custom call '@lapack' is not supported"),
        ("stablehlo.add %x, %y : T", "'stablehlo.add' uses %y, which is not defined"),
        ("stablehlo.add %x : T", "'stablehlo.add': it takes 2 operands"),
        ("stablehlo.add %x, %x T", "found 'tensor' (in 'stablehlo.add')"),
        ("stablehlo.not %x : T", "'stablehlo.not': it does not take f32"),
        ("stablehlo.abs %x : tensor<5xf32>", "a tensor<4xf32> is declared as tensor<5xf32>"),
        ("stablehlo.slice %x [1:5] : (T) -> T", "1:5:1 is no slice of an axis of 4"),
        ("stablehlo.reshape %x : (T) -> tensor<5xf32>", "the extents 4 and 5 must be equal"),
        ("stablehlo.reverse %x, dims = [1] : T", "must name different axes below 1"),
        ("stablehlo.constant dense<[1.0, 2.0]> : T", "not a constant of tensor<4xf32>"),
        ("stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> T", "not on their data"),
        ("call @main(%x, %n) : (T, tensor<1xi32>) -> T", "@main calls itself"),
    ],
)
def test_bad_text_gets_a_position_and_a_cause(tmp_path, line, complaint):
    text = f"func.func @main(%x: T, %n: tensor<1xi32>) -> T {{\n  %0 = {line}\n  return %0 : T\n}}"
    with pytest.raises(CompileError, match=re.escape(complaint)) as caught:
        read(tmp_path, re.sub(r"\bT\b", "tensor<4xf32>", text))
    assert caught.value.location.line == 2


def test_bytecode_is_told_how_to_become_text(tmp_path):
    with pytest.raises(CompileError, match=r"(?s)is MLIR bytecode.*mlir_module\(\)"):
        read(tmp_path, b"ML\xefR\x0dStableHLO_v1")


def test_damaged_text_never_crashes_the_front_end(tmp_path):
    words, chance = re.findall(r"\s+|\w+|.", PROGRAMS.read_text()), random.Random(0)
    for _ in range(100):
        damaged = list(words)
        damaged[chance.randrange(len(words))] = chance.choice(["", *words[::40]])
        with suppress(CompileError):
            read(tmp_path, "".join(damaged))
