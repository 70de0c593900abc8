import contextlib
import random
import re

import numpy as np
import pytest

from kernelkiln import CompileError, pipeline
from kernelkiln.build.library import read_library
from kernelkiln.diagnostics import Location
from kernelkiln.dialects import arith
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.ir.attribute_parser import AttributeParser
from kernelkiln.ir.printer import format_attribute, print_ir
from kernelkiln.ir.rewriter import convert_fully, convert_partially
from kernelkiln.ir.verifier import verify
from support import ROOT

NEGATE = """\
builtin.module {
  func.func @f(%x: f32) -> f32 {
    %0 = arith.neg %x : f32
    %1 = math.exp %0 : f32
    func.return %1 : f32
  }
}
"""


@pytest.fixture(scope="module")
def stages():
    """The text of one stitched kernel after every pass."""
    library = read_library("t", [ROOT / "kernels/fused/rows.py"], ["x86-64", "sm_90", "gfx942"], {})
    module, texts = parse_module(library.units[0].text), [library.units[0].text]
    pipeline.lower(module, lambda name: texts.append(print_ir(module, locations=True)))
    return list(dict.fromkeys(texts))


def test_the_text_of_every_stage_reads_back_unchanged(stages):
    for text in stages:
        module = parse_module(text)
        verify(module)
        # An op that had no position has gained its place in the text.
        assert re.sub(r' loc\("<text>".*', "", print_ir(module, locations=True)) == text


def test_the_generic_form_holds_the_same_ir(stages):
    for text in (stages[0], stages[4], stages[-1]):
        module = parse_module(text)
        assert print_ir(parse_module(print_ir(module, generic=True))) == print_ir(module)


def test_lowered_ops_still_point_at_the_users_line(stages):
    divisions = [op for op in parse_module(stages[-1]).region.walk() if op.name == "arith.div"]
    lines = (ROOT / "kernels/fused/rows.py").read_text().splitlines()
    assert {lines[op.location.line - 1].strip() for op in divisions} == {
        "return e / e.sum(-1, keepdims=True)"
    }


@pytest.mark.parametrize(
    "value",
    [np.float32(0.1), np.float32(-0.0), np.float32("nan"), np.float64("-inf"), np.float32(1e-45),
     np.float64(1e300), np.uint64(2**64 - 1), np.int8(-128), np.bool_(True),
     np.arange(6, dtype=np.int16).reshape(2, 3), np.empty((0, 2), np.float32)],
)  # fmt: skip
def test_a_constant_keeps_its_bits(value):
    back = AttributeParser(format_attribute(value), "").attribute()
    assert (back.dtype, back.shape, back.tobytes()) == (value.dtype, value.shape, value.tobytes())


def test_a_string_keeps_every_character():
    text = 'é "quoted" \\ \n\t\0 名'
    assert AttributeParser(format_attribute(text), "").attribute() == text


def test_several_results_may_share_one_name():
    text = """func.func @f(%c: i1, %x: f32) -> f32 {
      %r:2 = scf.if %c -> (f32, f32) { scf.yield %x, %x : f32, f32 }
             else { scf.yield %x, %x : f32, f32 }
      func.return %r#1 : f32
    }"""
    (function,) = parse_module(text).functions
    assert function.region.yielded == function.region.ops[0].results[1:]


@pytest.mark.parametrize(
    ("old", "new", "position", "complaint"),
    [
        ("arith.neg", "arith.negate", (3, 10), "unknown op 'arith.negate'"),
        ("math.exp %0", "math.exp %7", (4, 19), "%7 is not defined"),
        ("%1 = math", "%0 = math", (4, 5), "%0 is defined twice"),
        ("%x : f32", "%x : f64", (3, 25), r"types are \(f32\)"),
        ("%x : f32", "%x : f33", (3, 25), "expected a type, found 'f33'"),
        ("arith.neg %x", "arith.add %x", (3, 5), "takes 2 operands"),
        ("arith.neg", "arith.not", (3, 5), "does not take f32"),
        ("-> f32 {", "-> f64 {", (2, 25), "does not return the types"),
        ("(%x: f32)", "(%x: tensor<?xf32>)", (2, 27), "disagree"),
        ("    func.return %1 : f32\n", "", (2, 3), "must end in one 'func.return'"),
    ],
)
def test_faulty_text_is_refused_at_its_position(old, new, position, complaint):
    with pytest.raises(CompileError, match=complaint) as caught:
        verify(parse_module(NEGATE.replace(old, new), "bad.mlir"))
    assert caught.value.location == Location("bad.mlir", *position)


def test_a_function_cannot_use_a_value_from_outside():
    text = "%c = arith.constant 1 : i32\nfunc.func @f() -> i32 { func.return %c : i32 }"
    with pytest.raises(CompileError, match="not defined before it"):
        verify(parse_module(text))


def test_damaged_text_gives_only_our_own_errors(stages):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        words = chance.choice(stages[:6]).split(" ")
        for _ in range(chance.randint(1, 2)):
            words[chance.randrange(len(words))] = chance.choice(words)
        refused += 1
        with contextlib.suppress(CompileError):
            verify(parse_module(" ".join(words)))
            refused -= 1
    assert refused > 150


def neg_to_sub(op):
    if op.name != "arith.neg":
        return None
    return [arith.elementwise("arith.sub", arith.constant(0, op.result.element), *op.operands)]


def test_partial_conversion_leaves_other_ops_and_keeps_positions():
    module = parse_module(NEGATE)
    convert_partially(module, {arith.Elementwise: neg_to_sub})
    verify(module)
    body = module.functions[0].region.body
    assert [(op.name, op.location.line) for op in body] == [
        ("arith.constant", 3),
        ("arith.sub", 3),
        ("math.exp", 4),
    ]


def test_what_a_pattern_builds_is_rewritten_too():
    def lower(op):
        if op.name == "math.exp":
            return [arith.elementwise("arith.neg", *op.operands)]
        return neg_to_sub(op)

    module = parse_module(NEGATE)
    convert_fully(module, {arith.Elementwise: lower}, ["func", "arith.constant", "arith.sub"], "")
    assert print_ir(module).count("arith.sub") == 2


def test_full_conversion_names_the_op_that_is_left_and_its_line():
    with pytest.raises(CompileError, match=r"f.mlir:4:5: error: 'math.exp' has no lowering here"):
        convert_fully(parse_module(NEGATE, "f.mlir"), {}, ["func", "arith"], "here")
