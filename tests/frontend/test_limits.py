"""Inputs that are too large are refused, and damaged ones give only our own errors."""

import io
import os
import random
import re
from dataclasses import replace

import pytest

from kernelkiln import CompileError, limits, pipeline
from kernelkiln.build.library import read_library
from kernelkiln.cli import main
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.frontend.signature import parse_signature
from kernelkiln.ir.printer import print_ir
from support import ROOT

CASES = int(os.getenv("KERNELKILN_FUZZ_CASES", "20"))


def read(tmp_path, signature, body, settings=""):
    head = "import numpy as np, kernelkiln as kk"
    lines = [head, f"@kk.kernel({signature!r}{settings})", "def f(x):", *body.split("; ")]
    (tmp_path / "spec.py").write_text("\n".join(lines[:3]) + "\n " + "\n ".join(lines[3:]))
    return read_library("demo", [tmp_path / "spec.py"], ["x86-64", "sm_90"], {})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return x[(None,) * 64]", "at most 64 axes"),
        ("return (x,) * 1025", "1,024 parameters"),
        ("return list(kk.zeros(10**12))", "100,000 operations"),
        ("return x.sum() + np.broadcast_to(1.0, (10**6, 10**6))", "a constant has at most"),
        ("return x * (m + n + 1) ** 200", "1,000 names and numbers"),
        ("return x * n ** 10**12", "1,000 names and numbers"),
        ("for _ in range(99): n = n + n // 3; return x", "1,000 names and numbers"),
        ("for _ in [0] * 999: n = n // m; return x", "deeper than 100"),
        ("for _ in range(999): n = n * 1000; return x", "256 bits"),
        ("g = lambda: kk.cond(x.sum() > 0, g, g); return g()", "calls itself"),
    ],
)
def test_a_spec_beyond_a_limit_is_refused_at_its_line(tmp_path, body, words):
    with pytest.raises(CompileError, match=words) as caught:
        read(tmp_path, "f32[m, n]", f"m, n = x.shape; {body}")
    assert caught.value.location.file.endswith("spec.py")


def test_an_endless_python_loop_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OPS", replace(limits.OPS, most=100))
    with pytest.raises(CompileError, match=r"(?s)spec.py:4.*100 operations.*unrolled"):
        read(tmp_path, "f32[n]", "for _ in iter(int, 1): x = x + 1")


@pytest.mark.parametrize(
    ("signature", "settings", "words"),
    [
        (f"f32[{'1,' * 65}]", "", "at most 64 axes"),
        ("f32," * 1025, "", "1,024 parameters"),
        (f"f32[{2**40}, {2**40}]", "", "more elements than any array"),
        (",".join("ABCDEFGHIJKLM"), "".join(f", {v}='i8 u8'" for v in "ABCDEFGHIJKLM"), "4,096"),
    ],
    ids=["rank", "parameters", "elements", "variants"],
)
def test_a_signature_beyond_a_limit_is_refused(tmp_path, signature, settings, words):
    with pytest.raises(CompileError, match=words):
        read(tmp_path, signature, "return x", settings)


@pytest.mark.parametrize(
    ("attribute", "words"),
    [
        ("[" * 5000, "deeper than 100"),
        (f"#kk<{'min(' * 5000}", "deeper than 100"),
        (f"#kk<{' * '.join(f'min(n{i}, m)' for i in range(5000))}>", "1,000 names"),
        (f"#kk<{' + '.join(f'n{i}' for i in range(5000))}>", "1,000 names"),
        (f"#kk<{'999 * ' * 5000} n>", "256 bits"),
        (f"tensor<{'1x' * 65}f32>", "64 axes"),
    ],
    ids=["lists", "calls", "product", "sum", "number", "rank"],
)
def test_ir_beyond_a_limit_is_refused_at_its_position(attribute, words):
    with pytest.raises(CompileError, match=f"big.mlir:1:.*{words}"):
        parse_module(f"module attributes {{a = {attribute}}} {{}}", "big.mlir")


def test_a_file_is_read_no_further_than_the_limit(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(limits, "FILE_BYTES", replace(limits.FILE_BYTES, most=1000))
    assert main(["opt", "/dev/zero"]) == 1
    assert "/dev/zero: error: a file has at most 1,000 bytes" in capsys.readouterr().err
    with pytest.raises(CompileError, match=r"spec\.py: error: a file has at most"):
        read(tmp_path, "f32", "return x" + " " * 1000)


def test_the_manual_states_every_limit():
    manual = (ROOT / "docs/limits.md").read_text()
    for name, limit in vars(limits).items():
        if isinstance(limit, limits.Limit):
            assert re.search(rf"\| ({limit.most:,}|{limit.most >> 20} MiB) \|", manual), name


ODDITIES = [
    *"()[]{}<>,:=*?x-#@^%$\"\\\0\n.é",
    *("0", "-1", "64", "1e999", "9" * 19, "0x", "...", "true", "[]", "{}", '""', '"\\FF"'),
    *("f32", "i1", "complex<f32>", "tensor<f32>", "vector<0xf32>", "!llvm.ptr", "lead(", "%r:0"),
]  # fmt: skip


def mutated(text, chance):
    """Most changes swap a word for another of its kind, so that the text still parses."""
    words = re.findall(r"%?[\w.]+|\s+|.", text)
    for at in chance.choices(
        [n for n, word in enumerate(words) if word.strip()], k=chance.randint(1, 2)
    ):
        kind, odd = words[at][:1], chance.choice(ODDITIES)
        alike = [w for w in words if w[:1] == kind or (w.isdigit() and kind.isdigit())]
        words[at] = chance.choice([*chance.choices(alike, k=3), odd, words[at] + odd, ""])
    return "".join(words)


def test_a_damaged_signature_gives_only_our_own_errors():
    chance, accepted = random.Random(0), 0
    for _ in range(100 * CASES):
        text = mutated("f32, T[..., n], i64[m, 3], bool[]", chance)
        try:
            parameters = parse_signature(text, ["T"])
        except CompileError:
            continue
        accepted += 1
        assert len(parameters) == len(re.sub(r"\[[^]]*]", "", text).strip().rstrip(",").split(","))
    assert 5 * CASES < accepted < 95 * CASES


@pytest.mark.parametrize("name", pipeline.PASSES)
def test_opt_gives_only_our_own_errors_for_damaged_ir(name, monkeypatch, capsys):
    (file,) = ROOT.glob(f"tests/passes/*/{name}.mlir")
    module = parse_module(file.read_text())
    for earlier in re.match(r"// AFTER:(.*)", file.read_text())[1].split():
        pipeline.PASSES[earlier](module)
    text = print_ir(module)
    for seed in range(CASES):
        data = mutated(text, random.Random(f"{name} {seed}")).encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        has_failed = main(["opt", "-", "--pass", name])
        printed, complaint = capsys.readouterr()
        assert "error: " in complaint if has_failed else parse_module(printed), seed
