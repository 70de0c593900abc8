"""StableHLO text as people save it, text that is wrong, and text that is too large."""

import os
import random
import re

import pytest

import support
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects.builtin import parse_module

SAMPLES = [
    path.read_text() for path in sorted((support.ROOT / "tests/frontend/stablehlo").glob("*.mlir"))
]


def read(tmp_path, contents):
    (tmp_path / "f.mlir").write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )
    return read_library("f", [tmp_path / "f.mlir"], support.LEVELS[:1], {})


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("stablehlo.fft %x, type = FFT, length = [4] : (T) -> T", "FFT does not take f32"),
        ('"stablehlo.triangular_solve"(%x, %x) : (T, T) -> T', "the attribute 'transpose_a'"),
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
        ("stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<3x2xi8>", "another shape"),
        ("stablehlo.constant dense<256> : tensor<i8>", "256 is not a value of i8"),
        ("stablehlo.constant dense_resource<__elided__> : T", "does not hold the resource"),
        ("stablehlo.reverse %x, dims = [0.5] : T", "dimensions must hold integers"),
        ("stablehlo.get_tuple_element %x[0] : (T) -> T", "needs a tuple and an index"),
        ("stablehlo.transpose %x, %x, dims = [0] : T", "not of the number and kind that it takes"),
        ("stablehlo.abs %x : tensor<" + "1x" * 65 + "f32>", "at most 64 axes"),
        ("stablehlo.constant dense<0> : tensor<4294967296x4294967296xi8>", "tensor has at most"),
        ("stablehlo.reverse %x {dims = dense<0> : tensor<99999999999xi64>} : T", "too long"),
        ("stablehlo.abs %x {a = " + "array<i8: " * 999, "nesting is deeper"),
        ("stablehlo.abs %x : " + "tuple<" * 999, "nesting is deeper"),
        ("call @main(%x, %n) : (T, tensor<1xi32>) -> T", "@main calls itself"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_text_gets_a_position_and_a_cause(tmp_path, line, complaint):
    text = f"func.func @main(%x: T, %n: tensor<1xi32>) -> T {{\n  %0 = {line}\n  return %0 : T\n}}"
    with pytest.raises(CompileError, match=re.escape(complaint)) as caught:
        read(tmp_path, re.sub(r"\bT\b", "tensor<4xf32>", text))
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\t").rstrip().encode(),
        lambda text: text.replace("%x", "%größe").replace("@plus", '@"和"').encode(),
    ],
    ids=["CRLF and a mark", "UTF-16", "CR", "tabs", "names"],
)
def test_how_the_text_was_saved_changes_nothing(tmp_path, saved):
    for text in SAMPLES:
        assert read(tmp_path, saved(text)).key == read(tmp_path, text).key


def test_text_in_another_encoding_is_told_where(tmp_path):
    with pytest.raises(CompileError, match=r"(?s)f\.mlir:2:6: error: this is not UTF-8"):
        read(tmp_path, "\n// größe".encode("latin-1"))


def chain(depth, calls):
    """Each function calls the next so many times."""
    lines = "".join(f"%{n + 1} = call @f{{1}}(%{n}) : (T) -> T\n" for n in range(calls))
    function = "func.func private @f{0}(%0: T) -> T {{\n" + lines + f"return %{calls} : T\n}}}}\n"
    text = "".join(function.format(n, n + 1) for n in range(depth)).replace("private", "", 1)
    text += f"func.func private @f{depth}(%0: T) -> T {{ return %0 : T }}"
    return text.replace("T", "tensor<f32>")


def test_calls_may_nest_but_not_without_bound(tmp_path):
    assert read(tmp_path, chain(63, 1)).units
    with pytest.raises(CompileError, match="nest at most 64 deep"):
        read(tmp_path, chain(2000, 1))


def test_calls_that_double_at_each_level_are_stopped(tmp_path):
    with pytest.raises(CompileError, match="at most 100,000 operations"):
        read(tmp_path, chain(60, 2))


def test_a_splat_takes_no_memory(tmp_path):
    text = "func.func @main() -> T { %0 = stablehlo.constant dense<1.5> : T return %0 : T }"
    (unit,) = read(tmp_path, text.replace("T", f"tensor<{10**15}xf32>")).units
    assert len(unit.text) < 2000


def damaged(chance):
    """A sample with one function left public, in which a word or a line is changed."""
    text = chance.choice(SAMPLES)
    public = list(re.finditer(r"func\.func (?:public )?@", text))
    kept = chance.choice(public)
    end = next((other.start() for other in public if other.start() > kept.start()), len(text))
    own = text[kept.start() : end]
    words = re.findall(r"\s+|[%@]?\w+|." if chance.random() < 0.8 else r".*\n", own)
    at = chance.choice([n for n, word in enumerate(words) if word.strip()])
    if words[at][0].isdigit():
        number = chance.choice([0, 1, 2, 3, -1, 64, 2**31, 2**63, 10**30, 0.5])
        words[at] = re.sub(r"^\d+", str(number), words[at])
    else:
        kin = [word for word in words if word[0] == words[at][0] and word != words[at]] or [""]
        words[at] = chance.choice(["", chance.choice(words), *chance.choices(kin, k=4)])
    parts = [text[: kept.start()], "".join(words), text[end:]]
    for n in (0, 2):
        parts[n] = re.sub(r"func\.func (?:public )?@", "func.func private @", parts[n])
    return "".join(parts)


def test_damaged_text_is_refused_in_our_words_or_compiles(tmp_path):
    errors, rounds = [], 8 * int(os.getenv("KERNELKILN_FUZZ_CASES", "20"))
    for seed in range(rounds):
        try:
            units = read(tmp_path, damaged(random.Random(seed))).units
        except CompileError as error:
            errors.append(error)
        else:
            if seed % 4 == 0:
                pipeline.lower(parse_module(units[-1].text))
    assert rounds // 2 < len(errors) < rounds
    for error in errors:
        assert error.location.file.endswith("f.mlir"), error
        assert not re.search(r"\wError|Warning", error.message), error
